from functools import cache

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from sweep.data.dataset import Dataset
from sweep.methods import sequences
from sweep.methods.distances import VECTOR_DISTANCES
from sweep.methods.space import Space
from sweep.trial.ahead import with_matrix


def inputs(name, n):
    values = np.random.default_rng(n).random((n, 6))
    if VECTOR_DISTANCES[name].takes == "bits":
        return np.column_stack([values < 0.5, np.ones(n)])
    return values * [1, 2, 3, 40, 5, 6]


@pytest.mark.parametrize("name", VECTOR_DISTANCES)
def test_distances_are_scipys_with_statistics_from_the_training_rows(name):
    train, test = inputs(name, 30), inputs(name, 7)
    options = {
        "mahalanobis": {"VI": np.linalg.pinv(np.cov(train.T))},
        "seuclidean": {"V": train.var(axis=0, ddof=1)},
    }.get(name, {})
    space, theirs = Space(train, test, name), name.replace("manhattan", "cityblock")
    np.testing.assert_allclose(space.train, cdist(train, train, theirs, **options), atol=1e-12)
    np.testing.assert_allclose(space.test, cdist(test, train, theirs, **options), atol=1e-12)


@pytest.mark.parametrize("name", VECTOR_DISTANCES)
def test_duplicates_and_rows_of_zeros_give_a_proper_matrix(name):
    rows = np.vstack([inputs(name, 9), np.zeros_like(inputs(name, 1))])
    rows = np.column_stack([rows, rows[:, 0], np.zeros(10)])  # a singular covariance
    space = Space(np.vstack([rows, rows]), rows, name)
    assert np.isfinite(space.train).all() and (space.train >= 0).all() and space.train.any()
    np.testing.assert_array_equal(space.train, space.train.T)
    np.testing.assert_array_equal(space.test, space.train[:10])
    assert not np.diagonal(space.train, 10).any() and not np.diagonal(space.train).any()
    assert not Space(rows[[1, 1, 1]], rows[:1], name).train.any()


@pytest.mark.parametrize("name", VECTOR_DISTANCES)
def test_a_search_gives_the_same_with_and_without_the_whole_matrix(name):
    train, test = (
        np.random.default_rng(0).integers(0, 2 if VECTOR_DISTANCES[name].takes == "bits" else 4, (2, 600, 5)) * 1.0
    )
    banded, whole = Space(train, test, name), Space(train, test, name)
    whole, among = Space.of_matrices(whole.train, whole.test), np.flatnonzero(np.arange(600) % 50)
    for search in (Space.graph, Space.test_neighbours):
        np.testing.assert_array_equal(search(banded, among, 4), search(whole, among, 4))
    assert "train" not in vars(banded)


def test_jensen_shannon_is_the_greater_of_scipys_two_orders():
    rng = np.random.default_rng(0)
    amounts = rng.random((60, 40)) * (rng.random((60, 40)) < 0.7)
    amounts = np.concatenate([amounts, 3 * amounts, 1e-300 * amounts**9])  # some sums round below 0
    one_way = cdist(amounts, amounts, "jensenshannon")
    expected = np.fmax(np.fmax(one_way, one_way.T), 0)
    found = VECTOR_DISTANCES["jensenshannon"].between(amounts, amounts)
    np.testing.assert_allclose(found**2, expected**2, rtol=0, atol=1e-14)  # versions of SciPy differ by as much
    np.testing.assert_array_equal(found, found.T)


def dataset(n, **fields):
    fields = {"inputs": np.empty((n, 0))} | fields
    return Dataset(name="d", categories={}, target=np.zeros(n), classes=(), source_rows=np.arange(n), **fields)


def literal_dtw(a, b, window):
    @cache
    def cost(i, j):
        if i < 0 or j < 0:
            return 0 if i == j else np.inf
        if window is not None and not min(0, len(a) - len(b)) - window <= i - j <= max(0, len(a) - len(b)) + window:
            return np.inf
        return (a[i] - b[j]) ** 2 + min(cost(i - 1, j), cost(i, j - 1), cost(i - 1, j - 1))

    return cost(len(a) - 1, len(b) - 1) ** 0.5


@pytest.mark.parametrize("window", [None, 0, 1, 3, 50])
def test_dtw_is_the_cheapest_warping_path(window):
    padded = np.random.default_rng(1).normal(size=(9, 12))
    padded[2, 8:] = padded[5, 1:] = padded[6, 10:] = np.nan
    padded[7] = padded[0]
    series = [row[~np.isnan(row)] for row in padded]
    expected = [[literal_dtw(a, b, window) for b in series] for a in series]
    data = dataset(9, inputs=padded, distance="dtw", window=window)
    np.testing.assert_allclose(with_matrix(data, np.arange(9)).matrix, expected)


@pytest.mark.parametrize("window", [None, 0, 4])
@pytest.mark.parametrize("shortest", [1, 30])
def test_dtw_is_that_of_dtaidistance(window, shortest):
    from dtaidistance import dtw

    rng = np.random.default_rng(2)
    padded = np.where(np.arange(30) < rng.integers(shortest, 31, (70, 1)), rng.normal(size=(70, 30)), np.nan)
    series, options = [row[~np.isnan(row)] for row in padded], {} if window is None else {"window": window + 1}
    expected = dtw.distance_matrix_fast(series, use_pruning=False, parallel=False, **options)
    np.testing.assert_allclose(sequences.distances(padded, padded, window), expected, rtol=1e-15)


@pytest.mark.parametrize("count", [1, 2, 3, 100])
def test_edit_distances_do_not_depend_on_the_bands(count, monkeypatch):
    monkeypatch.setattr("sweep.trial.ahead._ROWS_AT_ONCE", count)
    data = dataset(5, texts=("kitten", "sitting", "", "Kitten", "käse" * 100), distance="levenshtein")
    assert with_matrix(data, np.arange(5)).matrix.tolist() == [
        [0, 3, 6, 1, 398],
        [3, 0, 7, 3, 399],
        [6, 7, 0, 6, 400],
        [1, 3, 6, 0, 399],
        [398, 399, 400, 399, 0],
    ]
