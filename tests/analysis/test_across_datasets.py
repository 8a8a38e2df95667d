"""`rank --reference`, `robustness --across-datasets` and `table`."""

from itertools import product

import baycomp
import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

import sweep
from sweep.schema import Status

CLEAN = {"ratio": 1, "noise": "none"}
OTHERS = ["knn-k3", "knn-k5"]
# The AUC of C4.5 without and with its parameter m tuned, from Table 2 of Demšar (2006).
C45 = np.array([763, 599, 954, 628, 882, 936, 661, 583, 775, 1000, 940, 619, 972, 957]) / 1000
C45_TUNED = np.array([768, 591, 971, 661, 888, 931, 668, 583, 838, 1000, 962, 666, 981, 978]) / 1000
pytestmark = pytest.mark.filterwarnings("ignore:.*cells are missing")


def means(cube, algorithm, metric="accuracy", **at):
    return cube[metric].sel(algorithm=algorithm, **CLEAN | at).mean("split").to_numpy()


def set_scores(cube, algorithm, scores):
    cube["accuracy"].loc[:, :, 1, algorithm, "none"] = np.array(scores)[:, None]


def fail(cube, algorithm, datasets, splits=slice(None), noise="none"):
    cube["status"].loc[datasets, splits, 1, algorithm, noise] = Status.FAILED


def wilcoxon(first, second):
    """By a count of all signs."""
    gains = (first - second).round(12)
    gains = gains[gains != 0]
    ranks = stats.rankdata(np.abs(gains))
    return np.mean(np.abs(np.array(list(product([-1, 1], repeat=len(gains)))) @ ranks) >= abs(np.sign(gains) @ ranks))


def notes(table):
    return " ".join(table.attrs["notes"])


def test_each_against_the_reference_agrees_with_scipy_and_statsmodels(benchmark, suite):
    table = sweep.rank(suite, where=CLEAN, reference="knn-k1")
    assert table["algorithm"].tolist() == OTHERS and "knn-k1 stands for knn-random-k1" in notes(table)
    for row in table.itertuples():
        gains = (means(suite, row.algorithm) - means(suite, "knn-k1")).round(12)
        assert (row.wins, row.ties, row.losses) == ((gains > 0).sum(), (gains == 0).sum(), (gains < 0).sum())
        assert row.r_plus == stats.wilcoxon(gains, alternative="greater").statistic
        assert row.r_minus == stats.wilcoxon(-gains, alternative="greater").statistic
        assert row.p == pytest.approx(wilcoxon(gains, 0))
    np.testing.assert_allclose(table["p_adjusted"], multipletests(table["p"], method="holm")[1])
    by_error = sweep.rank(benchmark, "error_rate", CLEAN | {"dataset!=": "copy"}, reference="knn-k1")
    of_the_metric = ["metric", "effect", "ci_low", "ci_high"]
    assert by_error.drop(columns=of_the_metric).equals(table.drop(columns=of_the_metric))
    np.testing.assert_allclose(by_error[["effect", "ci_high", "ci_low"]], -table[["effect", "ci_low", "ci_high"]])
    assert sweep.rank(suite, where=CLEAN, reference="knn-k1", correction="none")["p_adjusted"].equals(table["p"])


def test_demsars_example(suite):
    set_scores(suite, "knn-k1", C45)
    set_scores(suite, "knn-k3", C45_TUNED)
    (row,) = sweep.rank(suite, where=CLEAN | {"algorithm": "knn-k3"}, reference="knn-k1").itertuples()
    assert (row.wins, row.ties, row.losses, row.verdict) == (10, 2, 2, "better")
    # He gives the two ties ranks 1 and 2, half to each side, which raises every other rank by 2.
    assert (row.r_plus + 2 * row.wins + 1.5, row.r_minus + 2 * row.losses + 1.5) == (93, 12)
    assert row.p == pytest.approx(wilcoxon(C45_TUNED, C45))
    (row,) = sweep.rank(suite, where=CLEAN | {"algorithm": "knn-k1"}, reference="knn-k3").itertuples()
    assert (row.wins, row.losses, row.verdict) == (2, 10, "worse")


def test_no_overall_test_hides_a_difference(suite):
    gains = np.array([-1, -2, -3, -4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14]) / 100
    set_scores(suite, "knn-k1", [0.5] * 14)
    set_scores(suite, "knn-k3", 0.5 + gains)
    where = CLEAN | {"algorithm": ["knn-k1", "knn-k3"]}
    pairs = sweep.rank(suite, where=where, posthoc="wilcoxon", pairs=True)
    assert "--reference" in notes(pairs)
    pair = pairs.iloc[0]
    row = sweep.rank(suite, where=where, reference="knn-k1").iloc[0]
    assert row["p"] == pair["p"] < 0.01 and (pair["verdict"], row["verdict"]) == ("tie", "better")


def test_the_bayesian_test_has_baycomps_sides(suite):
    set_scores(suite, "knn-k1", C45)
    set_scores(suite, "knn-k3", C45_TUNED)
    options = {"where": CLEAN | {"algorithm": "knn-k3"}, "reference": "knn-k1", "test": "bayes"}
    row = sweep.rank(suite, rope=0.0101, **options).iloc[0]
    expected = baycomp.SignedRankTest.probs(C45, C45_TUNED, 0.0101, nsamples=10_000, random_state=0)
    np.testing.assert_allclose(row[["p_worse", "p_equivalent", "p_better"]].astype(float), expected, atol=0.02)
    assert row["verdict"] == "tie" and np.isnan(row["p"])
    verdicts = [sweep.rank(suite, rope=rope, **options)["verdict"][0] for rope in (0, 0.05)]
    assert verdicts == ["better", "equivalent"]


@pytest.mark.filterwarnings("ignore::sweep.SweepWarning")
@pytest.mark.parametrize("test", ["wilcoxon", "bayes"])
def test_the_unit_of_a_target_changes_nothing(results, test):
    options = {"where": {"ratio": 0.3, "noise": "none", "task": "regression"}, "reference": "rbfn-pam", "test": test}
    before = sweep.rank(results, **options)
    results["mse"].loc["size40"] *= 2.0**40
    results["mse"].loc["size60"] /= 2.0**40
    assert sweep.rank(results, **options).equals(before) and "relative differences" in notes(before)
    assert sweep.table(results, where=options["where"])["overall_mean"].isna().all()


def test_copies_count_once_with_the_mean_of_their_scores(benchmark, suite):
    whole = sweep.open(benchmark)
    suite["accuracy"].loc["kind20"] = whole["accuracy"].sel(dataset=["kind20", "copy"]).mean("dataset")
    table = sweep.rank(whole, where=CLEAN, reference="knn-k1")
    assert table.equals(sweep.rank(suite, where=CLEAN, reference="knn-k1"))
    assert "copy holds the same data as kind20" in notes(table)
    foot = ["overall_mean", "mean_rank", "wins"]
    with_copy, merged = (sweep.table(cube, where=CLEAN) for cube in (whole, suite))
    assert with_copy["dataset"].nunique() == 15
    np.testing.assert_allclose(with_copy[foot][:3], merged[foot][:3])


def test_one_algorithms_failures_cost_no_other_anything(suite):
    before = sweep.rank(suite, where=CLEAN, reference="knn-k1").set_index("algorithm")
    fail(suite, "knn-k3", ["kind20", "kind21"])
    fail(suite, "knn-k3", "kind22", "r0-f0")
    table = sweep.rank(suite, where=CLEAN, reference="knn-k1").set_index("algorithm")
    assert table.loc["knn-k5", :"p"].equals(before.loc["knn-k5", :"p"])
    suite["accuracy"].loc["kind22", "r0-f0"] = np.nan
    assert table.loc["knn-k3", "n_datasets"] == 12
    assert table.loc["knn-k3", "p"] == pytest.approx(wilcoxon(means(suite, "knn-k3")[2:], means(suite, "knn-k1")[2:]))
    assert "knn-k3 on kind20, kind21." in notes(table) and "one side lacks: knn-k3 on kind22." in notes(table)


def test_a_failed_reference_or_rival_is_named(suite):
    fail(suite, "knn-k1", "kind20")
    fail(suite, "knn-k3", slice(None))
    with pytest.warns(sweep.SweepWarning, match="Untested.*: knn-k3"):
        table = sweep.rank(suite, where=CLEAN, reference="knn-k1")
    assert table["n_datasets"].tolist() == [0, 13] and table["verdict"][0] == "untested"
    assert table["p_adjusted"][1] == table["p"][1] and "knn-k1 has no score there: kind20." in notes(table)
    with pytest.raises(sweep.InputError, match=r"knn-k3 has no score.*failed"):
        sweep.rank(suite, where=CLEAN, reference="knn-k3")


def test_too_few_datasets_are_called_so(suite):
    for algorithm, score in (("knn-k1", 0.5), ("knn-k3", 0.7), ("knn-k5", 0.9)):
        set_scores(suite, algorithm, score + np.arange(14) * score / 1000)

    def verdicts(n, **options):
        return set(sweep.rank(suite.isel(dataset=slice(n)), where=CLEAN, reference="knn-k1", **options)["verdict"])

    with pytest.warns(sweep.SweepWarning, match="at least 2 of them"):
        assert verdicts(1) == {"untested"}
    with pytest.warns(sweep.SweepWarning, match="at least 7 datasets, or fewer algorithms"):
        assert verdicts(6) == {"tie"}
    assert verdicts(7) == {"better"}
    with pytest.warns(sweep.SweepWarning, match="verdicts with caution: knn-k3, knn-k5"):
        assert verdicts(3, test="bayes") == {"better"}


def test_a_reference_at_another_ratio(suite):
    with pytest.raises(sweep.InputError, match=r"Use --where ratio=1, or --reference knn-k3@1\."):
        sweep.rank(suite, where=CLEAN | {"ratio": 0.5}, reference="knn-k3")
    (row,) = sweep.rank(suite, where=CLEAN | {"ratio": 0.5}, reference="knn-k3@1").itertuples()
    assert (row.algorithm, row.ratio, row.reference_kept) == ("knn-random-k1@0.5", 0.5, 1)
    assert row.kept == pytest.approx(0.5, abs=0.02)
    assert row.p == pytest.approx(wilcoxon(means(suite, "knn-random-k1", ratio=0.5), means(suite, "knn-k3")))
    with pytest.raises(sweep.InputError, match="runs at several ratios"):
        sweep.rank(suite, where="noise=none", reference="knn-random-k1", across_ratios=True)


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        ("rank", {"test": "bayes"}, "--test is for the tests against one algorithm"),
        ("rank", {"reference": "knn-k1", "test": "paired"}, "not a test across datasets"),
        ("rank", {"reference": "knn-k1", "rope": 0.1}, "--rope is for --test bayes"),
        ("rank", {"reference": "knn-k1", "pairs": True}, "--pairs is for the ranks of all"),
        ("rank", {"reference": "knn-k1", "posthoc": "nemenyi"}, "--posthoc is for the ranks of all"),
        ("rank", {"reference": "knn-1"}, "Did you mean 'knn-k1'"),
        ("rank", {"reference": "knn-k1", "where": CLEAN | {"k": 1}}, "no other algorithm.*stands for"),
        ("robustness", {"pairs": True}, "Add --across-datasets"),
        ("robustness", {"across_datasets": True, "where": CLEAN}, "needs a noise setting"),
    ],
)
def test_options_that_do_not_fit_are_refused(suite, function, options, message):
    with pytest.raises(sweep.InputError, match=message):
        getattr(sweep, function)(suite, **options)


def relative_losses(cube, algorithms, noises=("uniform-0.1", "uniform-0.3")):
    scores = cube["accuracy"].sel(ratio=1, algorithm=algorithms).mean("split")
    return (1 - scores.sel(noise=list(noises)).mean("noise") / scores.sel(noise="none")).to_numpy().round(12)


def test_who_loses_least_is_tested_with_one_loss_for_each_dataset(suite):
    names = ["knn-k1", *OTHERS]
    losses = relative_losses(suite, names)
    table = sweep.robustness(suite, where="ratio=1", across_datasets=True).set_index("algorithm").loc[names]
    np.testing.assert_allclose(table["mean_rank"], stats.rankdata(losses, axis=1).mean(axis=0))
    np.testing.assert_allclose(table["median_loss"], np.median(losses, axis=0), atol=1e-11)
    assert table["friedman_chi2"].iloc[0] == pytest.approx(stats.friedmanchisquare(*losses.T).statistic)

    losses = relative_losses(suite, names, ["uniform-0.3"])
    table = sweep.robustness(suite, where={"ratio": 1, "noise_rate": 0.3}, reference="knn-k1")
    assert table["wins"].tolist() == (losses[:, 1:] < losses[:, :1]).sum(axis=0).tolist()
    np.testing.assert_allclose(table["p"], [wilcoxon(losses[:, i], losses[:, 0]) for i in (1, 2)])


def test_a_loss_needs_every_noise_setting_and_a_score_to_start_from(suite):
    fail(suite, "knn-k3", "kind20", noise="uniform-0.3")
    fail(suite, "knn-k3", "kind21")
    suite["accuracy"].loc["kind22", :, 1, "knn-k5", "none"] = 0
    table = sweep.robustness(suite, where="ratio=1", reference="knn-k1")
    assert table["n_datasets"].tolist() == [12, 13]
    assert "knn-k3 on kind20, kind21" in notes(table) and "start from: knn-k5 on kind22" in notes(table)
    ranks = sweep.robustness(suite, where="ratio=1", across_datasets=True)
    assert ranks.attrs["left_out"][0] == "kind22" and set(ranks["algorithm"]) == {"knn-k1", "knn-k5"}


def test_an_algorithm_that_lacks_a_noise_setting_is_told_so(suite):
    suite["status"].loc[:, :, :, "knn-k3", "uniform-0.3"] = Status.NOT_REQUESTED
    table = sweep.robustness(suite, where="ratio=1", across_datasets=True)
    assert "knn-k3" in table.attrs["left_out"] and "not run: knn-k3 under uniform-0.3." in notes(table)
    narrowed = sweep.robustness(suite, where=["ratio=1", "noise=uniform-0.1"], across_datasets=True)
    assert "knn-k3" in narrowed["algorithm"].tolist() and "not run" not in notes(narrowed)


@pytest.mark.filterwarnings("ignore::sweep.SweepWarning")
def test_losses_beyond_a_control_are_those_of_the_table_for_each_dataset(results):
    where = {"ratio": 0.3, "noise": "hubness-0.3", "learner": ["knn", "rbfn"]}
    each = sweep.robustness(results, where=where, against="control")
    ranks = sweep.robustness(results, where=where, against="control", across_datasets=True).set_index("algorithm")
    assert ranks.attrs["n_datasets"] == 6
    np.testing.assert_allclose(ranks["median_loss"], each.groupby("algorithm")["relative_loss"].median()[ranks.index])


def test_the_results_table_has_the_means_of_query_and_the_ranks_of_rank(benchmark, suite):
    table, keys = sweep.table(suite, where=CLEAN), ["dataset", "algorithm"]
    expected = table[keys].merge(sweep.query(suite, where=CLEAN), on=keys)
    np.testing.assert_allclose(table[["mean", "sd", "n"]], expected[["mean", "sd", "n"]])
    scores = table.pivot(index="dataset", columns="algorithm", values="mean").round(12)
    best = scores.eq(scores.max(axis=1), axis=0)
    assert scores.shape == (14, 3) and best.to_numpy().sum() > 14  # some datasets have two best
    assert table["best"].tolist() == best.stack().tolist()
    foot = table.drop_duplicates("algorithm").set_index("algorithm")
    assert foot["wins"].to_dict() == best.sum().to_dict()
    np.testing.assert_allclose(foot["overall_mean"], scores.mean())
    assert foot["mean_rank"].to_dict() == dict(sweep.rank(suite, where=CLEAN)[["algorithm", "mean_rank"]].to_numpy())
    assert sweep.table(benchmark, "error_rate", CLEAN | {"dataset!=": "copy"})["best"].equals(table["best"])


def test_gaps_stay_in_the_results_table_and_win_nothing(suite):
    set_scores(suite, "knn-k3", [2] * 14)
    fail(suite, "knn-k3", "kind20")
    fail(suite, "knn-k3", "kind21", "r0-f0")
    table = sweep.table(suite, where=CLEAN)
    gappy = table[table["algorithm"] == "knn-k3"]
    assert gappy["n"].tolist()[:3] == [0, 2, 3] and gappy["best"].tolist() == [False, False] + [True] * 12
    assert gappy[["overall_mean", "mean_rank"]].isna().all(axis=None) and set(gappy["wins"]) == {12}
    assert table["mean_rank"][:3].sum() == pytest.approx(3) and "on some datasets: knn-k3" in notes(table)
    alone = sweep.table(suite, where=CLEAN | {"k": 5})
    assert len(alone) == 14 and alone["mean_rank"].isna().all() and "There are no ranks" in notes(alone)
