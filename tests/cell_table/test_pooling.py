"""`--pooled` against scikit-learn's scores of the joined predictions."""

import numpy as np
import pytest
from sklearn import metrics

import sweep
from tests.store.harness import Sweep
from tests.support import cli, frames

SETTING = ["dataset", "ratio", "algorithm", "noise"]


def g_mean(true, predicted):
    recalls = metrics.recall_score(true, predicted, labels=np.unique(true), average=None)
    return np.prod(recalls) ** (1 / len(recalls))


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """Two rows of `yew` leave most folds without that class."""
    folder, (kinds, sizes) = tmp_path_factory.mktemp("pooled"), frames(47)
    kinds.loc[:1, ["a", "kind"]] = [3.0, "yew"]
    kinds.to_csv(folder / "kinds.csv", index=False)
    sizes.to_csv(folder / "sizes.csv", index=False)
    return Sweep(
        datasets=[
            {"path": str(folder / "kinds.csv"), "target": "kind"},
            {"path": str(folder / "sizes.csv"), "target": "size"},
        ],
        ratios=[0.5, 1.0],
        splits={"kind": "kfold", "folds": 4, "repeats": 3},
        algorithms=[{"learner": "knn", "k": [1, 3], "selector": "random"}, {"learner": "knn", "selector": "enn"}],
        noise=[{"model": "none"}, {"model": "hubness", "rate": 0.2}],
    ).run(folder / "pooled.zarr")


def literal(store, score, where):
    rows = sweep.predictions(store, where)
    rows["split"] = rows["split"].str.partition("-")[0]
    return rows.groupby([*SETTING, "split"]).apply(lambda own: score(own["true"].tolist(), own["predicted"].tolist()))


@pytest.mark.parametrize(
    ("metric", "score", "where"),
    [
        ("balanced_accuracy", metrics.balanced_accuracy_score, {"dataset": "kinds"}),
        ("g_mean", g_mean, {"dataset": "kinds"}),
        (g_mean, g_mean, {"dataset": "kinds", "fold": [0, 2, 3], "repeat": [0, 2]}),
        ("r2", metrics.r2_score, {"dataset": "sizes", "selector": "random"}),
    ],
)
def test_a_repeat_is_scored_as_one_split(store, metric, score, where):
    expected = literal(store, score, where)
    for cube in (store, sweep.open(store)):
        found = sweep.cells(cube, metric, where, pooled=True).set_index([*SETTING, "split"])["value"]
        assert len(found) == len(expected)
        np.testing.assert_allclose(found[expected.index], expected)


def test_class_scores_are_joined_too(store):
    def brier(true, scores, classes):
        assert len(true) == 47
        return np.square(scores - (true[:, None] == classes)).sum(axis=1).mean()

    folds = sweep.cells(store, ["brier", "n_test"], "dataset=kinds").pivot(
        index=[*SETTING, "split"], columns="metric", values="value"
    )
    expected = (folds["brier"] * folds["n_test"]).groupby(SETTING).sum() / (47 * 3)
    for metric in ("brier", brier):
        found = sweep.query(store, metric, "dataset=kinds", pooled=True).set_index(SETTING)
        np.testing.assert_allclose(found["mean"][expected.index], expected)
        assert set(found["n"]) == {3}


def test_a_repeat_with_a_failed_fold_has_no_score(store):
    cube, where = sweep.open(store).copy(deep=True), {"dataset": "kinds", "ratio": 1, "noise": "none", "k": 3}
    cube["status"].loc[{"dataset": "kinds", "split": "r1-f2"}] = 2
    with pytest.warns(sweep.SweepWarning, match="failed.*kinds/r1/"):
        table = sweep.query(cube, "g_mean", where, pooled=True)
    assert table["n"].tolist() == [2]
    assert table["mean"].item() == pytest.approx(literal(store, g_mean, where | {"repeat": [0, 2]}).mean())


@pytest.mark.filterwarnings("ignore::sweep.SweepWarning")
def test_tables_across_datasets_take_it(store):
    where = {"dataset": "kinds", "ratio": 1, "noise": "none"}
    means = literal(store, g_mean, where).groupby("algorithm").mean()
    table = sweep.table(store, "g_mean", where, pooled=True)
    np.testing.assert_allclose(table["mean"], means[table["algorithm"]])
    assert "--pooled" in table.attrs["command"]
    gap = means["knn-random-k3"] - means["knn-random-k1"]
    assert sweep.effects(store, "g_mean", where, reference="k=1", pooled=True)["effect"].item() == pytest.approx(gap)
    assert sweep.rank(store, "g_mean", where, reference="knn-random-k1", pooled=True)["effect"][0] == pytest.approx(gap)
    kept = [
        sweep.tradeoff(store, "g_mean", where, pooled=pooled).set_index("algorithm")["kept"] for pooled in (True, False)
    ]
    np.testing.assert_allclose(kept[0], kept[1][kept[0].index], atol=0.005)


def test_refusals(store):
    with pytest.raises(sweep.InputError, match="kept is no score of those alone"):
        sweep.query(store, "kept", pooled=True)
    with pytest.raises(sweep.InputError, match="no test on one dataset"):
        sweep.robustness(store, pooled=True)
    assert "no test on one dataset" in cli("compare", store, "--reference", "knn-random-k1", "--pooled", code=2).stderr
