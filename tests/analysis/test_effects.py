"""Effects against a literal computation from the single cells, and their intervals against a known truth."""

import io
import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.formula.api import ols
from statsmodels.stats.anova import anova_lm
from statsmodels.stats.multitest import multipletests

import sweep
from sweep.reporting.tables.effects import estimate_text
from tests.support import cli, toml

pytestmark = pytest.mark.filterwarnings("ignore:(With \\d+ datasets|.*n is lower|Testing at):sweep.SweepWarning")
COLUMNS = "factor level reference metric n_datasets effect ci_low ci_high p p_adjusted verdict".split()  # noqa: SIM905


def single_cells(cube, metric):
    return cube[metric].to_dataframe().reset_index().dropna(subset=metric).rename(columns={metric: "score"})


def literal_gaps(cells, factor, level, reference, held, ratio=False):
    """One number for each dataset."""
    keys = ["dataset", "split", *held]
    own, other = (cells[cells[factor] == one].groupby(keys)["score"].mean() for one in (level, reference))
    means = pd.concat([own, other], axis=1, keys=["own", "other"]).dropna().groupby("dataset").mean()
    return np.log(means["own"] / means["other"]) if ratio else means["own"] - means["other"]


def literal_estimate(gaps):
    """The interval holds the shifts that SciPy's exact test does not reject."""
    means = np.sort([(a + b) / 2 for a, b in itertools.combinations_with_replacement(gaps, 2)])
    between = (means[1:] + means[:-1]) / 2
    kept = np.flatnonzero(stats.wilcoxon(np.array(gaps) - between[:, None], axis=1, method="exact").pvalue >= 0.05)
    return [np.median(means), means[kept[0]], means[kept[-1] + 1]]


def randomised(cube, seed, missing=0.0):
    """With scores that never tie, and some cells failed."""
    rng, done = np.random.default_rng(seed), cube["status"] == 1
    failed = done & (rng.random(done.shape) < missing)
    scores = cube["accuracy"].fillna(0) + rng.normal(0, 0.05, done.shape)
    return cube.assign(accuracy=scores.where(done & ~failed), status=cube["status"].where(~failed, 2))


@pytest.mark.parametrize(
    ("factor", "reference", "held"),
    [
        ("ratio", 1.0, ["algorithm", "noise"]),
        ("noise", "none", ["ratio", "algorithm"]),
        ("noise_rate", 0.0, ["ratio", "algorithm"]),
        ("k", 1, ["ratio", "selector", "noise"]),
        ("algorithm", "knn-k1", ["ratio", "noise"]),
        ("selector", "none", ["ratio", "k", "noise"]),
    ],
)
def test_effects_of_an_unbalanced_grid_with_missing_cells(suite, factor, reference, held):
    cube = randomised(suite, 0, missing=0.15)
    table, cells = sweep.effects(cube, factor=factor), single_cells(cube, "accuracy")
    assert list(table)[: len(COLUMNS)] == COLUMNS
    assert set(table["reference"]) == {reference}
    assert set(table["level"]) == set(cells[factor]) - {reference}
    for row in table.itertuples():
        gaps = literal_gaps(cells, factor, row.level, reference, held)
        assert row.n_datasets == len(gaps)
        assert [row.effect, row.ci_low, row.ci_high] == pytest.approx(literal_estimate(gaps))
        assert row.p == pytest.approx(stats.wilcoxon(gaps).pvalue)
    np.testing.assert_allclose(table["p_adjusted"], multipletests(table["p"], method="holm")[1])
    direction = np.where(table["effect"] > 0, "better", "worse")
    assert table["verdict"].tolist() == np.where(table["p_adjusted"] < 0.05, direction, "tie").tolist()


def test_a_parameter_that_one_side_lacks_is_averaged_and_errors_are_ratios(results):
    cells = single_cells(results, "mse")
    (row,) = sweep.effects(results, "mse", "learner=rbfn", reference="learner=knn").itertuples()
    # Only `random` selects for both, and knn has two values of k.
    gaps = literal_gaps(cells, "learner", "rbfn", "knn", ["ratio", "selector", "noise"], ratio=True)
    assert (row.level, row.scale) == ("rbfn", "ratio")
    assert row.effect == pytest.approx(
        np.exp(np.median([(a + b) / 2 for a, b in itertools.combinations_with_replacement(gaps, 2)]))
    )
    assert (row.ci_low, row.ci_high) == (0, np.inf)  # three datasets exclude nothing


def test_a_missing_cell_takes_the_cells_that_it_is_averaged_with_along(results):
    where = {"dataset": "size40", "ratio": 0.3, "noise": "none", "learner": "rbfn"}
    cell = {"dataset": "size40", "ratio": 0.3, "noise": "none", "algorithm": "knn-random-k7", "split": "r0-f0"}
    with pytest.warns(sweep.SweepWarning, match="One dataset"):
        without_split = sweep.effects(results.drop_sel(split="r0-f0"), "mse", where, reference="learner=knn")
    results["mse"].loc[cell], results["status"].loc[cell] = np.nan, 2
    with pytest.warns(sweep.SweepWarning, match="One dataset"):
        table = sweep.effects(results, "mse", where, reference="learner=knn")
    assert table["effect"].item() == pytest.approx(without_split["effect"].item())
    assert table["verdict"].item() == "untested"


def test_noise_models_are_compared_at_equal_rates_and_parameters(results):
    table = sweep.effects(results, "mse", reference="noise_model=gaussian").set_index("level")
    held = ["ratio", "algorithm", "noise_rate", "noise_sigma"]
    gaps = literal_gaps(single_cells(results, "mse"), "noise_model", "hubness", "gaussian", held, ratio=True)
    walsh = [(a + b) / 2 for a, b in itertools.combinations_with_replacement(gaps, 2)]
    assert table.loc["hubness", "effect"] == pytest.approx(np.exp(np.median(walsh)))


def test_copies_of_a_dataset_count_once(benchmark):
    assert set(sweep.effects(benchmark, factor="noise")["n_datasets"]) == {14}


@pytest.mark.parametrize(("by", "test"), [("ratio", stats.wilcoxon), ("noise", stats.friedmanchisquare)])
def test_by_repeats_the_effect_and_tests_whether_it_changes(suite, by, test):
    cube = randomised(suite, 1)
    factor, level, reference = ("noise", "uniform-0.3", "none") if by == "ratio" else ("k", 5, 1)
    table = sweep.effects(cube, where={factor: level}, reference={factor: reference}, by=by)
    cells, gaps = single_cells(cube, "accuracy"), []
    held = {"noise": ["ratio", "algorithm"], "k": ["ratio", "selector", "noise"]}[factor]
    for row in table.to_dict("records"):
        gaps.append(literal_gaps(cells[cells[by] == row[by]], factor, level, reference, held))
        assert row["effect"] == pytest.approx(literal_estimate(gaps[-1])[0])
    assert len(gaps) == cube.sizes[by]
    # Our Friedman's test is exact, and SciPy's is not.
    assert table[f"p_by_{by}"].tolist() == pytest.approx([test(*gaps).pvalue] * len(gaps), rel=0.2, abs=1e-3)


def test_by_a_parameter_that_the_reference_lacks(results):
    table = sweep.effects(results, "mse", "learner=knn", reference="learner=rbfn", by="k")
    alone = sweep.effects(results, "mse", "algorithm=knn-random-k7", reference="algorithm=rbfn-random")
    assert table["k"].tolist() == [1, 7]
    assert table["effect"][1] == pytest.approx(alone["effect"].item())


@pytest.mark.slow
def test_intervals_cover_the_true_effect_though_cells_are_missing(suite):
    """Noise costs 0.1 on average, while datasets, splits and algorithms differ by far more than that."""
    rng, covered = np.random.default_rng(2), []
    cube = suite[["status", "accuracy"]].sel(noise=["none", "uniform-0.3"])
    done, (n, n_splits, n_ratios, n_algorithms, _) = (cube["status"] == 1).to_numpy(), cube["status"].shape
    for _ in range(300):
        scores = rng.normal(0, 1, (n, n_splits, 1, 1, 1)) + rng.normal(0, 1, (n, 1, n_ratios, n_algorithms, 1))
        scores = scores + rng.normal(0, 0.03, done.shape) - rng.normal(0.1, 0.05, (n, 1, 1, 1, 1)) * [0, 1]
        # Noisy cells fail where the score would be low, which would flatter the noise in a plain mean.
        failed = done & (rng.random(done.shape) < np.where((scores < 0) & np.array([False, True]), 0.5, 0.1))
        simulated = cube.copy(
            data={"accuracy": np.where(done & ~failed, scores, np.nan), "status": cube["status"].where(~failed, 2)}
        )
        row = sweep.effects(simulated, factor="noise").iloc[0]
        covered.append(row["ci_low"] <= -0.1 <= row["ci_high"])
    assert 0.92 <= np.mean(covered) <= 0.985


def test_shares_are_those_of_an_analysis_of_variance(suite):
    cube = randomised(suite, 3)
    table, found = sweep.effects(cube, shares=True), []
    axes = ["dataset", "ratio", "selector", "k", "noise"]
    for _, means in single_cells(cube, "accuracy").groupby(axes)["score"].mean().reset_index().groupby("dataset"):
        fits = [ols(f"score ~ 1 {''.join(f'+ C({one})' for one in axes[1:n])}", means).fit() for n in range(1, 6)]
        squares = anova_lm(*fits)["ss_diff"][1:]
        found.append(np.append(squares, fits[-1].ssr) / fits[0].ssr)
    expected = pd.Series(np.mean(found, axis=0), [*axes[1:], "interactions"])
    np.testing.assert_allclose(table["share"], expected[table["factor"]])
    assert table["share"][:-1].is_monotonic_decreasing


@pytest.mark.parametrize("metric", ["accuracy", "mse"])
def test_rank_against_a_reference_has_the_same_estimate(results, metric):
    where = {"ratio": 0.3, "noise": "none"}
    ranks = sweep.rank(results, metric, where, reference="rbfn-pam").set_index("algorithm")
    effects = sweep.effects(results, metric, where, reference="algorithm=rbfn-pam").set_index("level")
    columns = ["effect", "ci_low", "ci_high", "scale", "p"]
    pd.testing.assert_frame_equal(ranks[columns], effects[columns], check_names=False, check_index_type=False)


def test_readers_get_the_references_side(suite):
    table = sweep.rank(suite, where={"noise": "uniform-0.3", "algorithm": "knn-k1"}, reference="knn-k5")
    (row,) = table.itertuples()
    assert (row.verdict, row.effect < 0) == ("worse", True)
    (line,) = (line for line in sweep.to_markdown(table).splitlines() if line.startswith("|") and "ours" in line)
    shown = [cell.strip() for cell in line.split("|")[2:-1]]
    assert shown[:3] == [str(row.losses), str(row.ties), str(row.wins)]
    numbers = [float(word.strip("[],\\").replace("−", "-")) for word in shown[5].split()]
    assert numbers == pytest.approx([-row.effect, -row.ci_high, -row.ci_low], abs=0.005)
    assert shown[-1] == "better"


@pytest.mark.parametrize(
    ("reference", "where", "widened"),
    [
        ("selector=random", ["selector!=random"], []),
        ("noise=none", ["noise_model=hubness"], ["noise_model=hubness,none"]),
        ("algorithm=rbfn-pam", ["learner=knn"], ["algorithm=knn-*,rbfn-pam"]),
        ("learner=knn", ["learner=rbfn", "k=0,1"], ["k=0,1"]),
        ("algorithm=rbfn-pam", ["algorithm=knn-random-k1@0.3"], ["algorithm=knn-random-k1,rbfn-pam", "ratio=0.3"]),
    ],
)
def test_where_need_not_select_the_reference(results, reference, where, widened):
    assert sweep.effects(results, "mse", where, reference=reference).equals(
        sweep.effects(results, "mse", widened, reference=reference)
    )


def test_an_interval_is_not_rounded_onto_no_effect():
    row = {"effect": -0.024, "ci_low": -0.047, "ci_high": -0.0003, "scale": "difference"}
    assert estimate_text(row) == "−0.0240 [−0.0470, −0.0003]"
    assert estimate_text({"effect": 0.85, "ci_low": 0.74, "ci_high": 0.998, "scale": "ratio"}).endswith("0.998]")


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (sweep.effects, {"reference": "noise=none", "by": "ratio", "alpha": np.float64(0.1)}),
        (sweep.rank, {"reference": "rbfn-pam"}),
        (sweep.robustness, {"across_datasets": True}),
        (sweep.compare, {"reference_at": {"ratio": 1}}),
        (sweep.query, {"pivot": "algorithm"}),
        (sweep.cells, {}),
    ],
)
@pytest.mark.filterwarnings("ignore::sweep.SweepWarning")
def test_a_cube_in_memory_cites_a_call_that_runs(results, function, options):
    table = function(results, metric="mse", where={"selector!=": "none", "ratio": 0.3}, **options)
    assert eval(table.attrs["command"], {"sweep": sweep, "cube": results}).equals(table)
    assert "--format" not in sweep.to_latex(table)


def test_tuning_is_set_against_the_mean_of_the_fixed_values(project, client):
    algorithms = '[{ learner = "knn", k = [1, 5] }, { learner = "knn", tune = { k = [1, 5] } }]'
    Path("tuned.toml").write_text(toml(algorithms=algorithms))
    cube = sweep.run("tuned.toml", "tuned.zarr", client)
    with pytest.warns(sweep.SweepWarning, match="One dataset"):
        table = sweep.effects(cube, "mse").set_index("factor")
    cells = single_cells(cube, "mse")
    assert table["effect"]["tune"] == pytest.approx(
        cells["score"][cells["k"] == 0].mean() / cells["score"][cells["k"] > 0].mean()
    )


def test_algorithms_without_a_part_in_common_are_compared_whole(results):
    table = sweep.effects(results, "mse", "algorithm=rbfn-pam,knn-random-k1")
    assert table["factor"].unique().tolist() == ["ratio", "noise", "algorithm"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"factor": "dataset"}, "Use --by dataset"),
        ({"factor": "fold"}, "mean over the splits"),
        ({"factor": "nois"}, "no such dimension or coordinate.*noise"),
        ({"reference": "knn-k1"}, "write KEY=VALUE"),
        ({"reference": "k=1,3"}, "give one level"),
        ({"reference": "k=2"}, "no such value"),
        ({"reference": "algorithm=knn-k1@1"}, "at the same ratio.*rank --reference knn-k1@1"),
        ({"factor": "k", "by": "k"}, "the factor itself"),
        ({"factor": "learner"}, "no two levels"),
        ({"shares": True, "by": "k"}, "--shares takes no"),
    ],
)
def test_refusals(suite, options, message):
    with pytest.raises(sweep.InputError, match=message):
        sweep.effects(suite, **options)


def test_the_command_saves_the_table_and_draws_it(benchmark, tmp_path):
    done = cli("effects", benchmark, "--reference", "k=3", "--format", "csv", "--plot", tmp_path / "effects.pdf")
    printed, table = pd.read_csv(io.StringIO(done.stdout)), sweep.effects(benchmark, reference="k=3")
    np.testing.assert_allclose(printed[COLUMNS[4:-1]], table[COLUMNS[4:-1]])
    assert "--reference k=3" in table.attrs["command"]
    assert (tmp_path / "effects.pdf").read_bytes().startswith(b"%PDF")


def test_the_figure_has_each_interval_in_its_place(suite):
    table, axes = sweep.effects(suite), sweep.effects_figure(suite).axes[0]
    ends = np.array([line.get_xdata() for line in axes.lines if line.get_gid() == "interval"]).ravel()
    assert np.corrcoef(ends, table[["ci_low", "ci_high"]].to_numpy().ravel())[0, 1] == pytest.approx(1)
