"""PAM and SPAM from neighbour lists make the swaps that they make from the matrix."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from sweep import kernels
from sweep.kernels import reach
from tests import oracles


class Counted:
    """Distances on demand, from a matrix."""

    def __init__(self, matrix):
        self.matrix, self.pairs, self.largest = matrix, 0, 0

    def __call__(self, rows, columns):
        self.pairs += len(rows) * len(columns)
        self.largest = max(self.largest, len(rows) * len(columns))
        return self.matrix[np.ix_(rows, columns)]

    def listed(self, depth, spare):
        others = self.matrix + np.diag(np.full(len(self.matrix), np.inf))
        nearest = np.argsort(others, axis=1, kind="stable")[:, :depth]
        distances = np.take_along_axis(self.matrix, nearest, axis=1)
        return kernels.ListedDistances(nearest, distances, distances[:, -1], self, spare)


def points(kind, n, rng):
    inputs = rng.normal(size=(n, 3))
    if kind == "ties":
        return np.round(3 * inputs) / 10  # equal but for rounding
    if kind == "duplicates":
        return inputs[rng.zipf(1.5, n) % n]
    if kind == "all equal":
        return 0 * inputs
    return inputs * np.exp(4 * rng.normal(size=(n, 1))) if kind == "heavy tails" else inputs


@given(oracles.problems(whole=True, most=14).filter(lambda p: len(p[2]) > 1), st.integers(1, 13), st.integers(0, 40))
def test_lists_take_the_documented_path(problem, depth, spare):
    distances, y, start = problem
    n, source = len(y), Counted(distances)
    assert kernels.pam_swap(source.listed(min(depth, n - 1), spare), start).tolist() == oracles.eager_search(
        n, start, lambda medoids: oracles.loss(distances, medoids)
    )
    assert kernels.spam_swap(source.listed(min(depth, n - 1), spare), y, start).tolist() == oracles.eager_search(
        n, start, lambda medoids: (oracles.impurity(distances, y, medoids), oracles.loss(distances, medoids))
    )


@pytest.mark.parametrize("kind", ["normal", "ties", "duplicates", "all equal", "heavy tails"])
@pytest.mark.parametrize("n_medoids", [1, 2, 12, 60, 290])
def test_any_lists_give_the_medoids_of_the_matrix(kind, n_medoids, monkeypatch):
    monkeypatch.setattr(reach, "_MOST_CANDIDATES", 37)
    monkeypatch.setattr(reach, "_PAIRS_AT_ONCE", 1)
    n, rng = 300, np.random.default_rng(n_medoids)
    inputs, start = points(kind, n, rng), rng.permutation(n)[:n_medoids]
    source = Counted(cdist(inputs, inputs))
    targets = rng.integers(4, size=n), np.exp(6 * rng.normal(size=n))  # the second has gains within the tolerance
    medoids = kernels.pam_swap(source.matrix, start)
    supervised = [kernels.spam_swap(source.matrix, y, start) for y in targets]
    for depth, spare in (1, 0), (3, 900), (10, n * n), (n - 1, 0):
        assert np.array_equal(kernels.pam_swap(source.listed(depth, spare), start), medoids)
        for y, expected in zip(targets, supervised, strict=True):
            assert np.array_equal(kernels.spam_swap(source.listed(depth, spare), y, start), expected)


def test_rows_that_outrun_their_lists_are_measured_once_and_not_in_every_pass():
    n, rng = 1500, np.random.default_rng(0)
    inputs, y, start = rng.normal(size=(n, 5)), rng.normal(size=n), np.arange(n // 5)
    matrix, shares = cdist(inputs, inputs), {}
    for depth, spare in (100, 0), (20, n * n), (20, 0):
        source = Counted(matrix)
        kernels.spam_swap(source.listed(depth, spare), y, start)
        shares[depth, spare] = source.pairs / n**2
    assert shares[100, 0] == 0
    assert 0 < shares[20, n * n] < 0.8 and shares[20, 0] > 4 * shares[20, n * n]


def test_a_mass_of_duplicates_is_measured_in_bands(monkeypatch):
    monkeypatch.setattr(reach, "_PAIRS_AT_ONCE", 2**16)
    inputs = np.random.default_rng(0).normal(size=(1500, 2))
    inputs[300:] = 0
    source, start = Counted(cdist(inputs, inputs)), np.arange(0, 1500, 10)
    assert np.array_equal(kernels.pam_swap(source.listed(30, 10_000), start), kernels.pam_swap(source.matrix, start))
    assert 0 < source.largest <= 2**16
