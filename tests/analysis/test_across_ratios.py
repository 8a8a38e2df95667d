"""Algorithms at different ratios in one table: the trade-off, ranks and comparisons."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from typer.testing import CliRunner

import sweep
from sweep.analysis.tradeoffs import dominators
from sweep.cli.commands import app
from tests.sized import DATASETS, NOISY

pytestmark = pytest.mark.filterwarnings("ignore::sweep.SweepWarning")


@pytest.fixture
def opened(sized):
    return sweep.open(sized)


def dominates(one, other):
    """Of pairs (kept, loss)."""
    return one[0] <= other[0] and one[1] <= other[1] and one != other


def on_front(kept, losses):
    points = list(zip(np.round(kept, 10).tolist(), np.round(losses, 10).tolist(), strict=True))
    return [not any(dominates(other, point) for other in points) for point in points]


def cells_of(cube, entrant, noise="none"):
    label, _, ratio = entrant.partition("@")
    return cube.sel(algorithm=label, ratio=float(ratio or 1), noise=noise)


@given(st.lists(st.tuples(st.integers(1, 5), st.integers(-3, 3)), min_size=1, max_size=12))
def test_a_dominated_point_names_one_on_the_front_that_beats_it(points):
    kept, losses = np.array(points, float).T
    beaten_by, front = dominators(kept, losses), on_front(kept, losses)
    assert (beaten_by < 0).tolist() == front
    assert all(front[j] and dominates(points[j], points[i]) for i, j in enumerate(beaten_by) if j >= 0)


@pytest.mark.slow
@pytest.mark.parametrize(("metric", "sign"), [("accuracy", -1), ("error_rate", 1)])
def test_the_fronts_agree_with_the_cube(sized, opened, metric, sign):
    overall, each = (sweep.tradeoff(sized, metric, f"noise={NOISY}", per_dataset=flag) for flag in (False, True))
    assert {"knn-drop3-k1", "knn-pam-k1@0.2", "knn-k1", "rbfn-pam@1"} < set(overall["algorithm"])
    assert "knn-pam-k1@1" not in set(overall["algorithm"])
    for table, column in [(overall, "score"), *((rows, "mean") for _, rows in each.groupby("dataset"))]:
        datasets = list(set(table.get("dataset", DATASETS)))
        cells = [cells_of(opened, name, NOISY).sel(dataset=datasets) for name in table["algorithm"]]
        kept = [float((one["n_prototypes"] / one["n_train"]).mean()) for one in cells]
        accuracy = np.array([float(one["accuracy"].mean()) for one in cells])
        scores = accuracy if metric == "accuracy" else 1 - accuracy
        np.testing.assert_allclose(table[["kept", column]].T, [kept, scores])
        assert table["front"].tolist() == on_front(kept, sign * scores)
    assert overall.set_index("algorithm")["n_fronts"].to_dict() == each.groupby("algorithm")["front"].sum().to_dict()


def test_errors_in_different_units_are_combined_as_ratios(results):
    where = {"noise": "none", "task": "regression", "learner": "rbfn", "ratio": 0.3}
    results["mse"].loc[{"dataset": "size40"}] *= 1e6
    means = results["mse"].sel(dataset=["size40", "size50", "size60"], ratio=0.3, noise="none").mean("split")
    table = sweep.tradeoff(results, "mse", where)
    means = means.sel(algorithm=[name.removesuffix("@0.3") for name in table["algorithm"]])
    np.testing.assert_allclose(table["score"], stats.gmean(means / means.min("algorithm"), axis=0))


def test_an_algorithm_that_lacks_a_split_is_on_no_front_and_is_named(opened):
    at = {"algorithm": "knn-drop3-k1", "ratio": 1}
    opened["accuracy"].loc[at] = 1
    assert sweep.tradeoff(opened).set_index("algorithm")["front"]["knn-drop3-k1"]
    opened["status"].loc[at | {"dataset": "kind45", "split": "r0-f0"}] = 2
    overall, each = sweep.tradeoff(opened), sweep.tradeoff(opened, per_dataset=True)
    assert overall.attrs["left_out"] == {"accuracy": ["knn-drop3-k1"]} and "knn-drop3-k1" not in set(
        overall["algorithm"]
    )
    rows = each[each["algorithm"] == "knn-drop3-k1"]
    assert rows["front"].tolist() == [False, True] and rows["flag"].tolist() == ["fewer splits", ""]


def test_compare_pairs_the_splits_of_two_ratios(opened):
    where = {"algorithm": "knn-drop3-k1", "noise": "none", "dataset": "kind60"}
    row = sweep.compare(opened, "knn-pam-k1@0.2", where=where, test="paired").set_index("algorithm").loc["knn-drop3-k1"]
    drop3, pam = (cells_of(opened, name).sel(dataset="kind60") for name in ("knn-drop3-k1", "knn-pam-k1@0.2"))
    expected = stats.ttest_rel(drop3["accuracy"], pam["accuracy"])
    assert (row["statistic"], row["p"]) == pytest.approx((expected.statistic, expected.pvalue))
    assert (row["kept"], row["reference_kept"]) == pytest.approx((float(drop3["n_prototypes"].mean()) / 40, 0.2))
    with pytest.raises(sweep.InputError, match=r"several ratios.*knn-pam-k1@0\.2"):
        sweep.compare(opened, "knn-pam-k1", across_ratios=True)
    with pytest.raises(sweep.InputError, match="no such algorithm at such a ratio"):
        sweep.compare(opened, "knn-pam-k1@0.5")


def test_rank_sets_ratios_against_each_other(opened):
    names = ["knn-drop3-k1", "knn-pam-k1@0.2", "rbfn-pam@0.2", "rbfn-pam@1"]
    table = sweep.rank(opened, where={"algorithm": names, "noise": "none"}).set_index("algorithm")
    means = np.array([cells_of(opened, name)["accuracy"].mean("split") for name in names]).round(10)
    np.testing.assert_allclose(table["mean_rank"][names], stats.rankdata(-means, axis=0).mean(axis=1))
    assert table["ratio"][names].tolist() == [1, 0.2, 0.2, 1]
    notes = " ".join(sweep.rank(opened, where=["ratio=0.2", "noise=none"]).attrs["notes"])
    assert "knn-drop3-k1" in notes and "--across-ratios with --where ratio=0.2,1" in notes


def test_selectors_that_keep_all_that_a_filter_leaves_count_once(opened):
    where = {"ratio": 1, "noise": NOISY, "algorithm": ["knn-filter_enn-pam-k1", "knn-filter_enn-random-k1", "knn-k1"]}
    assert set(sweep.rank(opened, where=where)["algorithm"]) == {"knn-filter_enn-pam-k1", "knn-k1"}
    notes = sweep.compare(opened, "knn-filter_enn-pam-k1", where=where).attrs["notes"]
    assert "2 comparisons at ratio 1 can only be a tie" in " ".join(notes)


def test_each_noise_model_meets_its_control(opened):
    where = {"algorithm": "knn-k1", "dataset": "kind60"}
    means = opened["accuracy"].sel(where).sel(ratio=1).mean("split").to_series()
    controls = {"boundary-0.25": NOISY, "attribute-0.25": "none"}
    table = sweep.robustness(opened, where=where, against="control").set_index("noise")
    assert table["reference"].to_dict() == controls
    np.testing.assert_allclose(table["loss"], [means[controls[noise]] - means[noise] for noise in table.index])
    uniform = sweep.robustness(opened, where=where, against="uniform")
    assert uniform["noise"].tolist() == ["boundary-0.25"] and "attribute-0.25" in " ".join(uniform.attrs["notes"])


@pytest.mark.slow
def test_the_commands_print_and_draw(sized, tmp_path):
    def printed(*words):
        return CliRunner().invoke(app, [words[0], str(sized), *map(str, words[1:])], catch_exceptions=False).stdout

    where = ["--where", "filter=none", "--where", "noise=none"]
    records = json.loads(printed("tradeoff", *where, "--format", "json", "--plot", tmp_path / "front.svg"))
    assert [row["algorithm"] for row in records] == sweep.tradeoff(sized, where=where[1::2])["algorithm"].tolist()
    assert not any("filter" in row["algorithm"] for row in records)
    assert 'id="front"' in (tmp_path / "front.svg").read_text()
    assert printed("tradeoff", *where).count("  on the front") == sum(row["front"] for row in records)
    assert "20.0%" in printed("rank", *where, "--across-ratios", "--plot", tmp_path / "ranks.svg")
    assert "knn-pam-k1@0.2" in (tmp_path / "ranks.svg").read_text()
    assert "each at its own size" in sweep.rank_figure(sized, where=where[1::2], across_ratios=True).caption
