"""Every kind of distance through a whole run."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from distributed import get_task_stream
from scipy.spatial.distance import cdist

import sweep
from sweep.trial import ahead
from tests.support import frames

ALGORITHMS = [
    {"learner": ["knn", "rbfn", "ewcknn", "hiknn", "dummy", "tree"], "selector": ["spam", "random"]},
    {"learner": "knn", "selector": "pam", "tune": {"k": [1, 3]}},
]


def run(client, store, **dataset):
    spec = {
        "ratios": [0.5, 1.0],
        "datasets": [{"name": "d", **dataset}],
        "splits": {"kind": "kfold", "folds": 3},
        "algorithms": ALGORITHMS,
        "noise": [{"model": "hubness", "rate": 0.2}],
    }
    cube = sweep.run(spec, store, client)[["status", "accuracy", "mse", "hubness_skewness", "tuned_k"]]
    assert not (cube["status"] == 2).any()
    return cube


def assert_same_as_matrix(client, cube, target, matrix):
    np.save("matrix.npy", matrix)
    target.to_csv("target.csv", index=False)
    given = run(
        client, "given.zarr", path="target.csv", target=target.name, distance="precomputed", matrix="matrix.npy"
    )
    on_distances = (cube["learner"] != "tree").to_numpy()
    assert (given["status"].isel(algorithm=~on_distances) == 3).all()
    assert (given["status"] == 1).sum() == 3 * 2 * 9
    xr.testing.assert_allclose(given.isel(algorithm=on_distances), cube.isel(algorithm=on_distances), rtol=1e-7)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "scipys"), [("manhattan", "cityblock"), ("cosine", "cosine"), ("dtw", "euclidean")])
def test_a_distance_gives_the_cube_of_its_matrix(project, client, name, scipys):
    frame = frames()[1]
    keys = {"window": 0} if name == "dtw" else {"scale": "none"}
    cube = run(client, "cube.zarr", path="sizes.csv", target="size", distance=name, **keys)
    assert_same_as_matrix(client, cube, frame["size"], cdist(frame.iloc[:, :3], frame.iloc[:, :3], scipys))


@pytest.mark.slow
def test_edit_distances_are_computed_once(project, client):
    lengths, kinds = np.arange(45) * 7 % 31 + 1, frames()[0]["kind"]
    pd.DataFrame({"word": ["a" * n for n in lengths], "kind": kinds}).to_csv("words.csv", index=False)
    with get_task_stream(client) as stream:
        cube = run(client, "cube.zarr", path="words.csv", target="kind", distance="levenshtein")
    assert sum(str(task["key"]).startswith("distances-") for task in stream.data) == 1
    assert_same_as_matrix(client, cube, kinds, np.abs(lengths[:, None] - lengths))


@pytest.mark.parametrize(("name", "need"), [("jaccard", "all 0 or 1.*another"), ("braycurtis", "not negative.*minmax")])
def test_a_distance_that_does_not_suit_the_inputs_is_refused(project, name, need):
    with pytest.raises(sweep.InputError, match=f"{name}.* {need}"):
        run(None, "cube.zarr", path="sizes.csv", target="size", distance=name)
    assert not (project / "cube.zarr").exists()


@pytest.mark.slow
def test_another_window_outdates_the_cells(project, client):
    run(client, "cube.zarr", path="sizes.csv", target="size", distance="dtw")
    with pytest.raises(sweep.InputError, match="window was not set and is now 1"):
        run(client, "cube.zarr", path="sizes.csv", target="size", distance="dtw", window=1)


def test_an_error_in_the_matrix_is_no_methods_failure(project, client, monkeypatch):
    monkeypatch.setattr(ahead.Matrix, "part", lambda *given: 1 / 0)
    spec = {"datasets": {"path": "sizes.csv", "target": "size", "distance": "dtw"}, "algorithms": {"learner": "knn"}}
    with pytest.raises(sweep.RunError, match=r"stay pending: .*\(ZeroDivisionError: division by zero\)"):
        sweep.run(spec, "cube.zarr", client)
    assert (sweep.open("cube.zarr")["status"] == 0).all()
