"""A cell's value depends on its own labels and its training rows, and on nothing else."""

import numpy as np
import pandas as pd
import pytest

import sweep
from tests.support import assert_same, cli, frames

GIVEN = {
    "datasets": '[{ name = "d", path = "train.csv", test_path = "test.csv", target = "%s" }]',
    "splits": '{ kind = "given" }',
    "noise": '[{ model = "none" }, { model = "hubness", rate = 0.2 }]',
}


@pytest.mark.parametrize(
    ("dataset", "algorithm", "noise"),
    [
        ('{ path = "sizes.csv", target = "size" }', '{ learner = "rbfn", selector = "spam" }', "gaussian"),
        ('{ path = "kinds.csv", target = "kind" }', '{ learner = "rbfn", selector = "spam" }', "hubness"),
        ('{ path = "kinds.csv", target = "kind" }', '{ learner = "knn", selector = "random", k = 1 }', "hubness"),
    ],
)
def test_a_cell_alone_equals_the_cell_in_a_grid(run, reference, dataset, algorithm, noise):
    alone = run(ratios="0.3", datasets=dataset, algorithms=algorithm, noise=f'{{ model = "{noise}", rate = 0.2 }}')
    assert (alone["status"] == 1).all()
    assert_same("cube.zarr", reference, whole=False)


def test_reordering_the_spec_changes_no_value(run, reference):
    run(
        ratios="[1.0, 0.3]",
        datasets='[{ path = "sizes.csv", target = "size" }, { path = "kinds.csv", target = "kind" }]',
        algorithms='[{ k = [3, 1], learner = "knn", selector = "random" }, '
        '{ learner = "rbfn", selector = ["spam", "pam"] }]',
        noise='[{ model = ["hubness", "gaussian"], rate = 0.2 }, { model = "none" }]',
    )
    assert_same("cube.zarr", reference)


def test_two_workers_give_the_cube_of_one(project, reference):
    assert "on 2 worker threads" in cli("run", "small.toml", "--workers", 2).stderr
    assert_same("store/small.zarr", reference)


@pytest.mark.parametrize("frame", frames(), ids=["classes", "numbers"])
def test_nothing_is_learned_from_test_rows(run, frame):
    target, test = frame.columns[-1], frame[35:].copy()
    frame[:35].to_csv("train.csv", index=False)

    def predicted(store, test):
        test.to_csv("test.csv", index=False)
        run(store, **GIVEN | {"datasets": GIVEN["datasets"] % target})
        return sweep.predictions(store).set_index("row")["predicted"]

    plain = predicted("plain", test)
    odd = "acacia" if target == "kind" else 1e6
    pd.testing.assert_series_equal(predicted("labels", test.assign(**{target: [odd, *test[target][1:]]})), plain)
    moved = predicted("inputs", test.assign(a=[1e3, *test["a"][1:]]))
    pd.testing.assert_series_equal(moved.drop(35), plain.drop(35))
    assert (moved[35] != plain[35]).any()


def test_renaming_classes_changes_no_result(run, reference):
    names = {"ash": "z", "elm": "a", "oak": "m"}
    kinds = frames()[0]
    kinds.assign(kind=kinds["kind"].map(names)).to_csv("kinds.csv", index=False)
    np.testing.assert_allclose(run()["f1_macro"], sweep.open(reference)["f1_macro"], rtol=1e-12)
    for table, column in ((sweep.predictions, "predicted"), (sweep.corrupted, "label")):
        renamed, plain = (table(store, {"dataset": "kinds"}) for store in ("cube.zarr", reference))
        assert renamed["row"].tolist() == plain["row"].tolist()
        assert renamed[column].tolist() == plain[column].map(names).tolist()
