import warnings

import baycomp
import numpy as np
import pytest
import xarray as xr
from scipy import stats
from statsmodels.stats.multitest import multipletests

import sweep
from sweep.reporting.tables.layouts import display, display_effects
from sweep.reporting.tables.notebook import result_behind

EDITED = {"ratio": 0.3, "noise": "none"}
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def splits_of(cube, row, **instead):
    place = {axis: getattr(row, axis) for axis in ("dataset", "ratio", "algorithm", "noise")} | instead
    return cube[row.metric].sel(place).to_numpy()


def compared(table):
    return table[table["verdict"] != "reference"]


def typed(cube, reference=None, where=None, test="corrected", correction="holm"):
    """The result behind `compare` or, without a reference, behind `robustness`."""
    options = {"where": where, "test": test, "correction": correction}
    with warnings.catch_warnings(action="ignore", category=sweep.SweepWarning):
        return result_behind(
            sweep.compare(cube, reference, **options) if reference else sweep.robustness(cube, **options)
        )


def one(table, dataset, algorithm):
    return table.set_index(["dataset", "algorithm"]).loc[dataset, algorithm]


def test_the_table_agrees_with_query_scipy_and_statsmodels(study, results):
    table = sweep.compare(study, "rbfn-pam", where=EDITED, test="paired", alpha=0.1)
    summary = sweep.query(study, where=EDITED)
    assert list(table)[:12] == [*summary, "statistic", "p", "p_adjusted", "verdict"]
    np.testing.assert_allclose(table[["mean", "sd", "n"]], summary[["mean", "sd", "n"]])
    rest = compared(table)
    expected = [
        stats.ttest_rel(splits_of(results, r), splits_of(results, r, algorithm="rbfn-pam")) for r in rest.itertuples()
    ]
    np.testing.assert_allclose(rest[["statistic", "p"]], expected)
    rejected, adjusted, *_ = multipletests(rest["p"], 0.1, "holm")
    np.testing.assert_allclose(rest["p_adjusted"], adjusted)
    worse = (rest["mean"] < rest["reference_mean"]) == (rest["metric"] == "accuracy")
    assert rest["verdict"].tolist() == np.where(rejected, np.where(worse, "worse", "better"), "tie").tolist()
    assert 0 < rejected.sum() < len(rest)
    assert sum(own["losses"] for own in table.attrs["record"].values()) == (rejected & worse).sum()
    assert "Paired t-test, two-sided, n = 6 splits, α = 0.1. Holm's correction over the 21" in table.attrs["notes"][0]


def test_the_default_and_bayes_agree_with_baycomp_with_a_relative_rope_for_errors(results):
    default, bayes = (
        compared(sweep.compare(results, "knn-random-k1", where=EDITED, **options))
        for options in ({}, {"test": "bayes", "rope": 0.05})
    )
    for row, p in zip(bayes.itertuples(), default["p"], strict=True):
        own, other = splits_of(results, row), splits_of(results, row, algorithm="knn-random-k1")
        sides, rope = ((own, other), 0.05 * other.mean()) if row.metric == "mse" else ((other, own), 0.05)
        chances = baycomp.two_on_single(*sides, rope, runs=2)
        np.testing.assert_allclose([row.p_worse, row.p_equivalent, row.p_better], chances, atol=1e-12)
        assert row.verdict == (["worse", "equivalent", "better"][np.argmax(chances)] if max(chances) > 0.95 else "tie")
        assert p == pytest.approx(2 * min(baycomp.two_on_single(*sides, runs=2)))


@pytest.mark.parametrize("reference", ["knn-k1", None])
def test_the_reference_can_come_from_another_ratio(results, reference):
    table = sweep.compare(results, reference, where=EDITED, reference_at="ratio=1")
    assert set(compared(table)["ratio"]) == {0.3}
    for row in compared(table).itertuples():
        other = splits_of(results, row, ratio=1, algorithm=reference or row.algorithm)
        assert row.difference == pytest.approx((splits_of(results, row) - other).mean())
        assert row.reference == f"{reference or row.algorithm} at ratio=1"


def test_the_layout_has_the_reference_first_and_the_best_in_bold(results):
    table = sweep.compare(results, "knn-random-k7", where=EDITED | {"learner": "rbfn"}, correction="none")
    sheet = display(typed(results, "knn-random-k7", EDITED | {"learner": "rbfn"}, correction="none"))
    assert sheet.header == ["dataset", "metric", "knn-random-k7", "rbfn-pam", "rbfn-random"]
    assert sheet.title == "For ratio = 0.3, noise = none." and len(sheet.rows) == 6
    for dataset, metric, *cells in sheet.rows:
        means = results[metric.text].sel(dataset=dataset.text, algorithm=sheet.header[2:], **EDITED).mean("split")
        best = means.max() if metric.text == "accuracy" else means.min()
        assert [cell.bold for cell in cells] == np.isclose(means, best).tolist()
        np.testing.assert_allclose([float(cell.text.split()[0]) for cell in cells], means, rtol=2e-3)
    wins = (table["verdict"][table["algorithm"] == "rbfn-pam"] == "better").sum()
    assert wins == sum(row[3].detail.startswith("▲") for row in sheet.rows) > 0
    assert sheet.footer[0][3].text == f"{wins}/{6 - wins}/0"


def test_missing_cells_are_named_and_only_common_splits_are_paired(results):
    results["status"].loc["size40", "r0-f0", 0.3, "rbfn-pam", "none"] = 2
    results["status"].loc["size40", "r0-f1", 0.3, "knn-random-k7", "none"] = 0
    results["status"].loc["size50", :, 0.3, "rbfn-pam", "none"] = 0
    with pytest.warns(sweep.SweepWarning) as caught:
        table = sweep.compare(results, "knn-random-k7", where=EDITED, test="paired")
    told = " ".join(str(own.message) for own in caught)
    assert "1 cell failed (size40/r0-f0/0.3/rbfn-pam/none)" in told and "7 cells pending" in told
    row = one(table, "size40", "rbfn-pam")
    sides = results["mse"].sel(dataset="size40", algorithm=["rbfn-pam", "knn-random-k7"], **EDITED)[2:].to_numpy()
    assert (row["n"], row["n_pairs"], row["p"]) == (5, 4, pytest.approx(stats.ttest_rel(*sides.T).pvalue))
    assert one(table, "size50", "rbfn-pam")["verdict"] == "untested"
    assert table.attrs["record"]["rbfn-pam"]["untested"] == 1 and "n = 0 to 6 splits" in table.attrs["notes"][0]
    sheet = display(typed(results, "knn-random-k7", EDITED, "paired"))
    cell = next(row for row in sheet.rows if row[0].text == "size40")[3]
    assert cell.text.endswith("(n=5)") and not cell.bold


@pytest.mark.parametrize("test", ["corrected", "wilcoxon", "bayes"])
def test_one_split_gets_a_plain_message(results, test):
    with pytest.warns(sweep.SweepWarning, match="A test needs at least 2 splits"):
        table = sweep.compare(results, "rbfn-pam", where=EDITED | {"split": "r0-f0"}, test=test)
    assert set(table["verdict"]) == {"reference", "untested"} and table["mean"].notna().all()
    assert "no comparison in this table can be tested" in table.attrs["notes"][0]
    result = typed(results, "rbfn-pam", EDITED | {"split": "r0-f0"}, test)
    assert "nan" not in str([display(result).rows, display_effects(result).rows])


def test_identical_scores_tie_and_a_constant_gap_is_flagged(results):
    at = {"dataset": "size40", "ratio": 1, "noise": "none"}
    results["mse"].loc[at | {"algorithm": "knn-k1"}] = results["mse"].sel(at | {"algorithm": "rbfn-pam"}).data + 0.1
    with pytest.warns(sweep.SweepWarning, match="1 comparison degenerate"):
        table = sweep.compare(results, "rbfn-pam", where=at)
    assert one(table, "size40", "rbfn-random")[["p", "verdict", "flag"]].tolist() == [1, "tie", "identical"]
    assert one(table, "size40", "knn-k1")[["verdict", "flag"]].tolist() == ["degenerate", "degenerate"]
    assert "over the 5 comparisons" in table.attrs["notes"][0]


def test_a_loss_of_the_same_rows_in_folds_of_unequal_size_has_the_variance_of_those_rows(results):
    at, splits = {"dataset": "kind40", "ratio": 1, "noise": "none"}, ["r0-f0", "r0-f1", "r0-f2"]
    n_test = xr.DataArray([1695, 1695, 1696], {"split": splits})
    cells = at | {"split": splits}
    results["n_test"].loc[cells], results["n_train"].loc[cells] = n_test, 5086 - n_test
    for algorithm, right in (("rbfn-pam", 1519), ("knn-k1", 1500)):
        results["accuracy"].loc[cells | {"algorithm": algorithm}] = right / n_test
    table = sweep.compare(results, "rbfn-pam", where=cells | {"algorithm": "knn-k1"})
    error = np.sqrt(20 * (1 - 20 / 1697) * (1 / 3 + 1 / 2))  # in rows
    assert one(table, "kind40", "knn-k1")["p"] == pytest.approx(2 * stats.t.sf(19 / error, 2), rel=0.01)
    assert "least variance" in " ".join(table.attrs["notes"])


@pytest.mark.parametrize(
    ("options", "told"),
    [
        ({}, "(2 × 3-fold), one of two equal learners gets p < α about 6%"),
        ({"alpha": 0.1, "where": EDITED | {"repeat": 1}}, "(3-fold), one of two equal learners gets p < α about 9%"),
        ({"alpha": 0.02}, "is unknown"),
        ({"where": EDITED | {"split": ["r0-f0", "r0-f1", "r1-f0"]}}, "is unknown"),
    ],
)
def test_the_corrected_test_says_how_often_it_errs(results, options, told):
    assert told in sweep.compare(results, "rbfn-pam", **{"where": EDITED} | options).attrs["notes"][1]


def test_a_reference_that_is_skipped_for_a_task_is_explained(results):
    with pytest.warns(sweep.SweepWarning, match="ecknn-random-k3 is skipped.*: kind40, kind50, kind60"):
        assert set(sweep.compare(results, "ecknn-random-k3", where=EDITED)["metric"]) == {"mse"}


def test_wilcoxon_says_when_it_cannot_find_anything(results):
    with pytest.warns(sweep.SweepWarning, match="With 6 splits, no gap is large enough"):
        sweep.compare(results, "rbfn-pam", where=EDITED, test="wilcoxon")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"reference": "rbfn-pm"}, "Did you mean 'rbfn-pam'"),
        ({"reference": None}, "Name the algorithm"),
        ({"reference": "knn-k1", "where": EDITED}, "add --reference-at ratio=1"),
        ({"reference": "ecknn-random-k3", "where": "task=classification"}, "nothing to compare.*is skipped"),
        ({"where": "algorithm=rbfn-pam"}, "only the reference"),
        ({"reference_at": "ratio=0.3,1"}, "one ratio"),
        ({"reference_at": "ratio=2"}, "--reference-at ratio=2: no such value"),
        ({"reference_at": "dataset=size40"}, "not the dataset"),
        ({"test": "wilcox"}, "Did you mean 'wilcoxon'"),
        ({"correction": "fdr"}, "Allowed: holm, none"),
        ({"alpha": 5}, "such as 0.05"),
        ({"rope": 0.1}, "for --test bayes only"),
        ({"rope": -1, "test": "bayes"}, "from 0"),
        ({"metric": "n_prototypes"}, "Add --better"),
        ({"metric": "mse", "better": "higher"}, "contradicts"),
    ],
)
def test_mistakes_are_explained(results, arguments, message):
    with pytest.raises(sweep.InputError, match=message):
        sweep.compare(results, **{"reference": "rbfn-pam"} | arguments)


def test_a_loss_is_against_the_algorithms_own_clean_score_and_positive_where_noise_hurts(results):
    table = sweep.robustness(results, where={"ratio": 1, "algorithm": ["knn-k1", "rbfn-pam"]}, test="paired")
    assert len(table) == 2 * (3 * 4 + 3 * 5) and table["loss"].mean() > 0
    for row in table.itertuples():
        noisy, clean = splits_of(results, row), splits_of(results, row, noise="none")
        sides = (noisy, clean) if row.metric == "mse" else (clean, noisy)
        expected, loss = stats.ttest_rel(*sides), np.subtract(*sides).mean()
        own = [row.loss, row.relative_loss, row.p, row.ci_low, row.ci_high]
        np.testing.assert_allclose(
            own, [loss, loss / clean.mean(), expected.pvalue, *expected.confidence_interval()], atol=1e-12
        )
    sheet = display(typed(results, where={"ratio": 1, "algorithm": ["knn-k1", "rbfn-pam"]}, test="paired"))
    assert sheet.header[-3:] == ["clean", "loss at 0.1", "loss at 0.3"]
    assert {row[2].text for row in sheet.rows} == {
        "uniform",
        "gaussian",
        "hubness",
        "gaussian-sigma2",
        "hubness-sigma2",
    }


def test_noise_on_hubs_is_paired_with_uniform_noise_of_the_same_rate_and_sigma(results):
    with pytest.warns(sweep.SweepWarning, match="uniform counterpart was not run: hubness-0.1"):
        table = sweep.robustness(results, where={"algorithm": "knn-k1"}, against="uniform")
    assert set(zip(table["metric"], table["noise"], table["reference"], strict=True)) == {
        ("accuracy", "hubness-0.3", "uniform-0.3"),
        ("accuracy", "hubness-0.3-sigma2", "uniform-0.3"),
        ("mse", "hubness-0.3", "gaussian-0.3"),
        ("mse", "hubness-0.3-sigma2", "gaussian-0.3-sigma2"),
    }
    for row in table.itertuples():
        gap = (splits_of(results, row) - splits_of(results, row, noise=row.reference)).mean()
        assert row.loss == pytest.approx(gap if row.metric == "mse" else -gap)


@pytest.mark.parametrize("against", ["clean", "uniform"])
def test_robustness_names_the_noise_that_it_needs(results, against):
    for noise in ("none", "hubness-0.3"):
        with pytest.raises(sweep.InputError, match="This table needs"):
            sweep.robustness(results.sel(noise=noise), against=against)


@pytest.mark.filterwarnings("ignore::sweep.SweepWarning")
@pytest.mark.parametrize(("test", "estimate"), [("wilcoxon", "the Hodges-Lehmann estimate"), ("paired", "the mean")])
def test_the_notes_name_the_estimate(results, test, estimate):
    losses, gaps = typed(results, test=test), typed(results, "rbfn-pam", test=test)
    for sheet in (display(losses), display_effects(losses), display_effects(gaps)):
        assert f" is {estimate} of " in sheet.notes[0]


def test_ties_by_construction_are_counted_apart_from_those_by_chance(results):
    results["mse"][:] = 1
    notes = [
        sweep.compare(results, "rbfn-pam", "mse", {"noise": "none", "ratio": own}).attrs["notes"] for own in (1, 0.3)
    ]
    assert "3 comparisons at ratio 1 can only be a tie" in " ".join(notes[0]) and "can only be a tie" not in " ".join(
        notes[1]
    )
