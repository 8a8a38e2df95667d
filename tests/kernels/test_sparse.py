"""The sparse kernels against the dense ones, to the last digit."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from sweep import kernels
from sweep.arrays import SparseRows
from sweep.kernels import kinds
from sweep.methods.distances import vector_points


def awkward(kind, n=130, width=60):
    """With duplicates, rows of zeros, a full row and a full column."""
    rng = np.random.default_rng(5)
    values = {
        "bits": np.ones((n, width)),
        "counts": rng.integers(1, 4, (n, width)) / 10,
        "signed": rng.normal(size=(n, width)),
        "tiny": rng.normal(size=(n, width)) * 1e-170,
        "huge": rng.normal(size=(n, width)) * 1e160,
        "mixed": rng.normal(size=(n, width)) * 10.0 ** rng.integers(-200, 150, (n, 1)),
        "offset": rng.integers(1, 4, (n, width)) / 10,
    }[kind]
    X = values * (rng.random((n, width)) < 0.05)
    if kind == "offset":  # the products cancel
        X[:, 7] = 1e8
    X[3] = values[3]
    X[[10, 11, n - 1]] = 0
    X[40:60] = X[n - 30 : n - 10] = X[20]
    return np.asfortranarray(X)


@pytest.mark.parametrize("distance", ["euclidean", "cosine", "cityblock"])
@pytest.mark.parametrize("kind", ["bits", "counts", "signed", "tiny", "huge", "mixed", "offset"])
def test_sparse_rows_have_the_distances_and_neighbours_of_dense_ones(kind, distance, monkeypatch):
    monkeypatch.setattr("sweep.kernels.sparse._BLOCK", 16)
    X = awkward(kind)
    dense = vector_points(distance, X[:105], X[105:])
    sparse = vector_points(distance, SparseRows.of(X[:105]), SparseRows.of(X[105:]))
    among, between = dense.between(dense.train, dense.train), dense.between(dense.test, dense.train)
    np.testing.assert_array_equal(sparse.between(sparse.train, sparse.train), among)
    np.testing.assert_array_equal(sparse.between(sparse.test, sparse.train), between)
    np.testing.assert_array_equal(sparse.between(sparse.train, dense.test), between.T)
    everyone, starts = np.arange(105), np.linspace(0, 104, 25).astype(int)
    for k in (1, 25, 104):
        graph = kernels.sparse_nearest(sparse.between.kind, None, sparse.train, k, everyone)[:2]
        np.testing.assert_array_equal(graph, kernels.nearest(among, everyone, k, everyone, everyone))
        found = kernels.sparse_nearest(sparse.between.kind, sparse.test, sparse.train, k, starts)[:2]
        np.testing.assert_array_equal(found, kernels.nearest(between, everyone, k, np.full(25, -1), starts))


@pytest.mark.parametrize("distance", ["euclidean", "cosine", "cityblock"])
def test_sparse_distances_are_scipys(distance):
    X = awkward("signed", 100)
    X = X[X.any(axis=1)]
    points = vector_points(distance, SparseRows.of(X), SparseRows.of(X[:0]))
    np.testing.assert_allclose(points.between(points.train, points.train), cdist(X, X, distance), atol=1e-13)
    assert points.between(points.test, points.train).shape == (0, len(X))


@pytest.mark.parametrize("distance", ["euclidean", "cosine", "cityblock"])
def test_rows_that_share_no_column_tie_without_being_measured(distance):
    n, k = 1000, 5
    rows = SparseRows.of(np.kron(np.eye(n), [[0.1, 0.7, 0.3]]))
    points = vector_points(distance, rows, rows[:0])
    positions, _, n_measured = kernels.sparse_nearest(points.between.kind, None, points.train, k, np.arange(n))
    assert (positions == (np.arange(n)[:, None] + np.arange(1, k + 1)) % n).all()
    assert k * n <= n_measured <= 2 * k * n


def test_too_few_rows_are_refused():
    with pytest.raises(ValueError, match="fewer than k"):
        kernels.sparse_nearest(kinds.EUCLIDEAN, None, SparseRows.of(np.eye(3)), 3, np.arange(3))
