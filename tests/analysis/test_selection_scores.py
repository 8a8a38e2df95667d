"""The scores of a choice of prototypes, against sets of row numbers."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics

import sweep
from sweep.metrics import SELECTION_METRICS
from sweep.schema import DIMENSIONS
from tests.sized import NOISY, rows_by_cell, values_by_cell
from tests.support import frames

pytestmark = pytest.mark.filterwarnings("ignore::sweep.SweepWarning")
FORMATS = Path(__file__).parents[1] / "store" / "formats"
N_ROWS = {"kind45": 45, "kind60": 60, "kinds": 45, "sizes": 45, "minmax": 45}
OF_ROWS = [name for name, metric in SELECTION_METRICS.items() if metric.needs_rows]


def share(part, whole):
    return len(part) / len(whole) if whole else np.nan


def by_sets(store):
    """By metric and cell, for the cells whose prototypes are rows."""
    kept, hit, tested = (rows_by_cell(table(store)) for table in (sweep.prototypes, sweep.corrupted, sweep.predictions))
    expected = {name: {} for name in SELECTION_METRICS}
    for cell, prototypes in kept.items():
        train, corrupted = set(range(N_ROWS[cell[0]])) - tested[cell], hit.get(cell, set())
        removed = train - prototypes
        found = {
            "kept": share(prototypes, train),
            "reduction_rate": share(removed, train),
            "filter_precision": share(removed & corrupted, removed) if corrupted else np.nan,
            "filter_recall": share(removed & corrupted, corrupted),
            "filter_f1": 2 * share(removed & corrupted, [*removed, *corrupted]) if corrupted else np.nan,
            "clean_lost": share(removed - corrupted, train - corrupted),
            "residual_noise": share(prototypes & corrupted, prototypes),
        }
        for name, value in found.items():
            expected[name][cell] = value
    return expected


def assert_agrees_with_sets(store):
    for name, expected in by_sets(store).items():
        found = values_by_cell(store, name)
        np.testing.assert_allclose([found[cell] for cell in expected], list(expected.values()), err_msg=name)
        assert np.nanstd(list(expected.values())) > 0


def warnings_of(table):
    return " ".join(table.attrs["warnings"])


@pytest.mark.slow
def test_every_score_agrees_with_the_sets_of_rows(sized):
    assert_agrees_with_sets(sized)
    control = sweep.query(sweep.open(sized), OF_ROWS, {"filter": "clean", "noise_rate": 0.25}, by="filter")
    assert dict(zip(control["metric"], control["mean"], strict=True)) == dict(
        zip(OF_ROWS, [1, 1, 1, 0, 0], strict=True)
    )


@pytest.mark.parametrize("algorithm", ["knn-kmeans-k1", "knn-filter_rsp3-random-k1"])
def test_generated_points_have_a_size_but_no_rows(sized, algorithm):
    where = {"algorithm": algorithm, "ratio": 0.2, "noise": NOISY, "dataset": "kind45"}
    assert sweep.query(sized, "kept", where)["mean"].item() == pytest.approx(6 / 30)
    for metric in ("residual_noise", lambda prototypes: len(prototypes)):
        table = sweep.query(sized, metric, where)
        assert table["n"].item() == 0 and "generated points" in warnings_of(table)


@pytest.mark.parametrize("metric", ["filter_precision", "filter_recall", "filter_f1"])
def test_clean_labels_have_no_score_and_lower_no_mean(sized, metric):
    where = {"algorithm": "knn-enn-k1", "ratio": 1}
    clean, noisy, both = (
        sweep.query(sized, metric, where | {"noise": noise}, by="algorithm")
        for noise in ("none", NOISY, ["none", NOISY])
    )
    assert clean["mean"].isna().all() and clean["n"].tolist() == [0]
    assert both.equals(noisy) and noisy["mean"].item() > 0 and not warnings_of(both)
    assert f"{metric} is undefined where no row was corrupted" in " ".join(both.attrs["notes"])


def test_clean_labels_make_no_comparison_of_filters(sized):
    where = {"algorithm": "knn-enn-k1", "ratio": 1}
    table = sweep.compare(sized, "knn-k1", "filter_f1", where | {"noise": ["none", NOISY]})
    assert set(table["noise"]) == {NOISY} and not warnings_of(table)
    with pytest.raises(sweep.InputError, match="undefined where no row was corrupted"):
        sweep.compare(sized, "knn-k1", "filter_f1", where | {"noise": "none"})


def test_to_remove_nothing_has_no_precision_and_finds_nothing(sized):
    table = sweep.query(sized, OF_ROWS[:3], {"algorithm": "knn-k1", "noise": NOISY}, by="algorithm")
    means = dict(zip(table["metric"], table["mean"], strict=True))
    assert np.isnan(means["filter_precision"]) and means["filter_recall"] == means["filter_f1"] == 0
    assert "undefined where no row was removed" in " ".join(table.attrs["notes"])


def test_a_second_stage_is_explained(sized):
    told = [
        "whether the filter or the selector" in " ".join(sweep.query(sized, "clean_lost", where).attrs["notes"])
        for where in (["filter=enn", "ratio=0.2"], ["filter=enn", "ratio=1"], ["filter=none", "ratio=0.2"])
    ]
    assert told == [True, False, False]


@pytest.mark.parametrize(
    ("metric", "winner"),
    {
        "kept": "knn-drop3-k1",
        "reduction_rate": "knn-drop3-k1",
        "clean_lost": "knn-k1",
        "filter_recall": "knn-drop3-k1",
        "filter_f1": "knn-drop3-k1",
        "residual_noise": "knn-enn-k1",
    }.items(),
)
def test_ranks_and_verdicts_know_the_direction(sized, metric, winner):
    loser = "knn-drop3-k1" if winner == "knn-k1" else "knn-k1"
    where = {"algorithm": [winner, loser], "ratio": 1, "noise": NOISY}
    assert sweep.rank(sized, metric, where)["algorithm"].tolist() == [winner, loser]
    verdicts = sweep.compare(sized, loser, metric, where, test="paired", correction="none", alpha=0.2)["verdict"]
    assert "better" in set(verdicts) and "worse" not in set(verdicts)


def test_a_filters_score_is_ranked_under_noise_unless_told(sized):
    assert set(sweep.rank(sized, "filter_recall")["noise"]) == {NOISY}


def test_more_residual_noise_is_a_loss(sized):
    table = sweep.robustness(sized, "residual_noise", {"algorithm": "knn-k1", "noise": NOISY})
    np.testing.assert_allclose(table["loss"], 0.25, atol=0.02)


@pytest.mark.slow
def test_a_released_cube_is_scored_from_its_lists_also_beside_new_cells(project, client):
    shutil.unpack_archive(FORMATS / "1.zip", "released.zarr")
    assert_agrees_with_sets("released.zarr")
    in_memory = sweep.query(sweep.open("released.zarr"), "residual_noise")
    assert in_memory.equals(sweep.query("released.zarr", "residual_noise"))
    assert sweep.tradeoff(sweep.open("released.zarr"), where="noise=none")["front"].any()
    assert len(sweep.query("released.zarr", where="filter=none")) == len(sweep.query("released.zarr"))

    Path("grown.toml").write_text((FORMATS / "golden.toml").read_text().replace("repeats = 2", "repeats = 3"))
    grown = sweep.run("grown.toml", "released.zarr", client, keep_results=True)
    counts = grown["n_corrupted_kept"].to_numpy()[grown["status"].to_numpy() == 1]
    assert (counts == -1).any() and (counts > 0).any()
    assert_agrees_with_sets("released.zarr")


@pytest.mark.slow
def test_a_cube_without_lists_has_the_same_scores(run, reference):
    run(predictions="false")
    for name in SELECTION_METRICS:
        np.testing.assert_array_equal(sweep.cells("cube.zarr", name)["value"], sweep.cells(reference, name)["value"])
    with pytest.raises(sweep.InputError, match="predictions = false"):
        sweep.query("cube.zarr", lambda prototypes: len(prototypes))


def test_a_function_gets_the_rows_that_it_names(sized):
    def spoiled(prototypes, corrupted):
        found = np.isin(prototypes, corrupted).mean()
        prototypes[:] = corrupted[:] = 0  # other cells share these lists
        return found

    def errors_per_row(true, predicted, n_train):
        return (true != predicted).mean() / n_train

    where = {"selector": ["enn", "pam"], "dataset": "kind45"}
    expected = values_by_cell(sized, "residual_noise", where)
    assert values_by_cell(sized, spoiled, where) == pytest.approx(expected)
    errors = {cell: error / 30 for cell, error in values_by_cell(sized, "error_rate", where).items()}
    assert values_by_cell(sized, errors_per_row, where) == pytest.approx(errors)


def test_log_loss_and_brier_agree_with_scikit_learn_or_say_why_not(sized):
    where = {"dataset": "kind60", "k": 3, "noise": NOISY}
    classes = sorted(set(frames(60)[0]["kind"]))
    for name, oracle in {"log_loss": metrics.log_loss, "brier": metrics.brier_score_loss}.items():
        expected = {
            cell: oracle(rows["true"], rows[[f"score_{one}" for one in classes]], labels=classes)
            for cell, rows in sweep.predictions(sized, where).groupby(list(DIMENSIONS))
        }
        assert values_by_cell(sized, name, where) == pytest.approx(expected)
        table = sweep.query(sized, name, "learner=rbfn")
        assert not table["n"].any() and "raw outputs" in warnings_of(table)


@pytest.mark.slow
def test_brier_for_two_classes_and_margins_that_are_no_probabilities(project, client):
    table = frames()[0]
    table.assign(kind=table["kind"] == "elm").to_csv("two.csv", index=False)
    learners = {"sklearn.naive_bayes.GaussianNB": "bayes", "sklearn.linear_model.RidgeClassifier": "ridge"}
    spec = {
        "datasets": [{"path": "two.csv", "target": "kind"}],
        "splits": {"kind": "kfold", "folds": 2},
        "algorithms": [{"learner": learner, "name": name} for learner, name in learners.items()],
    }
    sweep.run(spec, "two.zarr", client)
    rows = sweep.predictions("two.zarr", {"algorithm": "bayes", "fold": 0})
    positive = rows.columns[-1]
    expected = metrics.brier_score_loss(rows["true"] == positive.removeprefix("score_"), rows[positive])
    found = sweep.query("two.zarr", "brier", "fold=0", by="algorithm")
    np.testing.assert_allclose(found["mean"], [expected, np.nan])
    assert "no probabilities" in warnings_of(found)
