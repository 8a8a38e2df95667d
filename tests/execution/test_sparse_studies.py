"""Whole studies on sparse data, against the same on a dense copy."""

import warnings

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import sparse

import sweep
from sweep.errors import SweepWarning
from sweep.methods.reductions import REDUCTIONS
from sweep.methods.selectors import SELECTORS
from tests.support import BOOKKEEPING
from tests.word_counts import scattered, word_counts

X, Y = word_counts()
FOR_CLASSES = [name for name, method in SELECTORS.items() if "classification" in method.tasks]
SVD = {"transform": "sklearn.decomposition.TruncatedSVD", "transform_params": {"n_components": 4}}
ALGORITHMS = [
    {"learner": "knn", "k": 1, "selector": [name for name in FOR_CLASSES if name not in ("sample", "clean")]},
    {"learner": ["hwknn", "rbfn", "dummy", "linear", "sklearn.naive_bayes.GaussianNB"]},
    {"learner": "knn", "space": {"hubness_reduction": list(REDUCTIONS)}},
    {"learner": "knn", "space": {"distance": ["euclidean", "correlation"], "scale": ["minmax", "zscore"]}},
    {"learner": "knn", "filter": "enn", "tune": {"k": [1, 3]}},
    {"learner": "knn", "selector": "kmeans", "space": SVD},
]
NOISE = [{"model": "none"}, {"model": ["hubness", "attribute"], "rate": 0.2}]


def spec(inputs, algorithms=ALGORITHMS, noise=NOISE):
    dataset = {"name": "words", "data": (inputs, Y), "task": "classification", "scale": "none", "distance": "cosine"}
    axes = {"ratios": [0.3, 1.0], "algorithms": algorithms, "noise": noise}
    return {"datasets": [dataset], "splits": {"kind": "holdout", "repeats": 1}, **axes}


def results(inputs, store):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", SweepWarning)
        sweep.run(spec(inputs), store=store, workers=1)
    cube = sweep.open(store).drop_vars(BOOKKEEPING, errors="ignore").reset_coords(drop=True).load()
    return cube, "\n".join(str(warning.message) for warning in caught)


@pytest.fixture(scope="module")
def of_array(tmp_path_factory):
    store = tmp_path_factory.mktemp("dense") / "cube.zarr"
    return store, results(X, store)[0]


@pytest.mark.slow
def test_a_sparse_copy_gives_the_very_same_cube(of_array, tmp_path):
    store, expected = of_array
    cube, _ = results(sparse.csr_array(X), tmp_path / "cube.zarr")
    assert sweep.status(store)["failed"].sum() == 0
    xr.testing.assert_equal(cube, expected)
    for table in (sweep.predictions, sweep.prototypes):
        pd.testing.assert_frame_equal(table(tmp_path / "cube.zarr"), table(store), check_exact=True)


@pytest.mark.slow
def test_on_data_too_wide_to_be_dense_a_method_gives_the_same_or_says_why_not(of_array, tmp_path):
    cube, said = results(scattered(X), tmp_path / "cube.zarr")
    expected, done = of_array[1], cube["status"] == 1
    assert sweep.status(tmp_path / "cube.zarr")["failed"].sum() == 0
    labels = cube["algorithm"].values
    lost = (expected["status"] == 1).any(["dataset", "split", "ratio", "noise"]) & ~done.any(
        ["dataset", "split", "ratio", "noise"]
    )
    dense_only = ("kmeans", "lvq", "rsp3", "herding", "GaussianNB", "zscore", "correlation")
    is_transformed = np.array(["SVD" in label for label in labels])
    assert lost.values.tolist() == [
        any(word in label for word in dense_only) and "SVD" not in label for label in labels
    ]
    for reason in ("kmeans", "GaussianNB", "attribute", 'scale = "zscore"', 'distance = "correlation"'):
        assert f"{reason} needs dense inputs" in said
    with warnings.catch_warnings(action="error", category=SweepWarning):
        notes = " ".join(sweep.query(tmp_path / "cube.zarr", where={"ratio": 1.0}).attrs["notes"])
    assert "too large for that: attribute-0.2 on words" in notes
    assert "as kmeans needs dense inputs, and these are too large for that: knn-kmeans-k1 on words" in notes
    assert "too few rows" not in notes
    # scikit-learn's code rounds otherwise on a sparse matrix, and draws for each column.
    same = {"algorithm": labels[~is_transformed & (labels != "linear")]}
    xr.testing.assert_equal(*(one.where(done).sel(same) for one in (cube, expected)))
    linear = [one["accuracy"].sel(algorithm="linear", noise="none", ratio=1.0).item() for one in (cube, expected)]
    assert linear[0] == linear[1]


def test_a_transform_may_keep_wide_inputs_sparse(monkeypatch):
    monkeypatch.setattr("sweep.arrays._MOST_VALUES_MADE_DENSE", 1000)
    space = {"transform": "sklearn.feature_extraction.text.TfidfTransformer"}
    study = [{"learner": "knn", "weights": "distance", "space": space}], [{"model": "none"}]
    wide, array = (sweep.cell(spec(inputs, *study), {"ratio": 1.0}) for inputs in (scattered(X), X))
    assert sparse.issparse(wide.space.train_inputs) and sparse.issparse(wide.selector.inputs)
    np.testing.assert_allclose(wide.space.test_distances, array.space.test_distances, atol=1e-14)


def test_the_hubness_of_wide_data_is_that_of_its_filled_columns():
    keys = {
        "task": "classification",
        "scale": "none",
        "distance": ["cosine", "euclidean"],
        "hubness_reduction": ["none", "nicdm"],
    }
    wide, array = (sweep.hubness((inputs, Y), **keys) for inputs in (scattered(X), X))
    pd.testing.assert_frame_equal(wide, array, check_exact=True)
