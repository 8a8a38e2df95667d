"""Under the filters `sample` and `clean`, nothing sees the other training rows."""

import numpy as np
import pytest
from scipy.stats import skew
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sweep

RNG = np.random.default_rng(0)
Y = np.arange(160) % 2
X = RNG.normal(size=(160, 12)) * RNG.uniform(0.1, 9, 12) + np.outer(Y, np.arange(12) < 3)
SAMPLE = {"filter": "sample", "filter_params": {"share": 0.2}}


def run(store, client, algorithm, data=(X, Y), **keys):
    dataset = {"name": "d", "data": data, "task": "classification"}
    spec = {"datasets": dataset, "splits": {"repeats": 1, "test_size": 0.3}, "algorithms": algorithm} | keys
    assert (sweep.run(spec, store, client)["status"] == 1).all()
    return sweep.prototypes(store)["row"].to_numpy(), sweep.predictions(store)


@pytest.mark.parametrize("row_filter", [SAMPLE, {"filter": "clean"}])
@pytest.mark.parametrize("transform", [None, PCA(2), LinearDiscriminantAnalysis()])
def test_the_cell_equals_a_pipeline_on_the_same_rows(transform, row_filter, client, tmp_path):
    store, space = tmp_path / "cube.zarr", {"space": {"transform": transform}} if transform else {}
    noise = {"model": "uniform", "rate": 0.4 if row_filter["filter"] == "clean" else 0}
    rows, found = run(store, client, {"learner": "knn", "k": 1, **space, **row_filter}, noise=noise)
    assert len(rows) < 70
    pipeline = make_pipeline(StandardScaler(), transform, KNeighborsClassifier(1)).fit(X[rows], Y[rows])
    np.testing.assert_array_equal(found["predicted"].astype(int), pipeline.predict(X[found["row"]]))


@pytest.mark.parametrize(
    "keys",
    [
        {"tune": {"k": [1, 2, 3, 5, 7, 9]}},
        {"tune": {"k": [1, 3, 5, 7]}, "space": {"transform": LinearDiscriminantAnalysis()}},
        {"space": {"distance": "mahalanobis", "hubness_reduction": "nicdm"}},
    ],
)
def test_the_inputs_of_the_other_rows_change_nothing(keys, client, tmp_path):
    algorithm = {"learner": "knn", **SAMPLE, **keys}
    rows, before = run(tmp_path / "before.zarr", client, algorithm)
    unseen, changed = np.setdiff1d(np.arange(len(X)), [*rows, *before["row"]]), X.copy()
    changed[unseen] = RNG.normal(5, 30, (len(unseen), 12))
    _, after = run(tmp_path / "after.zarr", client, algorithm, (changed, Y))
    assert after.equals(before)


def test_tuning_cannot_pick_more_neighbours_than_folds_of_the_sample_have(client, tmp_path):
    """The sample has 22 rows, so its inner folds have 17 or 18."""
    for k, status in [(17, 1), (18, 3)]:
        algorithm = {"learner": "knn", "tune": {"k": [k, 60]}, **SAMPLE}
        spec = {"datasets": {"name": "d", "data": (X, Y), "task": "classification"}, "algorithms": algorithm}
        cube = sweep.run(spec | {"splits": {"repeats": 3, "test_size": 0.3}}, tmp_path / f"{k}.zarr", client)
        assert (cube["status"] == status).all()


def test_the_hubness_of_the_algorithms_space_is_that_of_the_sample(client, tmp_path):
    rows, _ = run(tmp_path / "cube.zarr", client, {"learner": "knn", **SAMPLE})
    neighbours = NearestNeighbors(n_neighbors=10).fit(StandardScaler().fit_transform(X[rows])).kneighbors()[1]
    found = sweep.query(tmp_path / "cube.zarr", "space_hubness_skewness")["mean"].item()
    assert found == pytest.approx(skew(np.bincount(neighbours.ravel(), minlength=len(rows))))
