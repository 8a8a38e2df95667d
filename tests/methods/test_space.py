import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from sweep.methods import space as space_module
from sweep.methods.space import Space
from tests import oracles
from tests.methods.learning import occurrences


@given(oracles.splits(least=2), st.sampled_from([1, 50, 100, 10**6]), st.booleans())
def test_searches_are_literal_in_bands_of_any_size(split, band, looked_up):
    train, test, among, rng = split
    space, k, to_among = Space(train, test), rng.integers(1, len(among) + 1), cdist(test, train[among])
    if looked_up:
        space = Space.of_matrices(cdist(train, train), cdist(test, train))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(space_module, "_SMALL", band)
        patch.setattr("sweep.kernels.search._TILE", 1 + band // 16)
        patch.setattr("sweep.methods.distances._LOOKED_UP_AT_ONCE", band)
        positions, distances = space.test_neighbours(among, k)
        for own_k in (1, len(train) // 2, len(train) - 1):
            assert occurrences(space, own_k).tolist() == oracles.occurrences(cdist(train, train), own_k)
    assert positions.tolist() == [oracles.neighbours(row, k) for row in to_among]
    assert_allclose(distances, np.take_along_axis(to_among, positions, axis=1), rtol=1e-14)


def test_a_banded_search_never_builds_a_whole_matrix(monkeypatch):
    sizes = []
    monkeypatch.setattr("sweep.kernels.search._TILE", 5)
    monkeypatch.setattr(space_module, "_SMALL", 100)
    space = Space(*np.random.default_rng(0).normal(size=(2, 25, 3)), "manhattan")
    between = space.points.between
    space.points = space.points._replace(between=lambda a, b: sizes.append(len(a) * len(b)) or between(a, b))
    occurrences(space, 3)
    space.test_neighbours(np.arange(25), 3)
    assert max(sizes) == 25
    assert sum(sizes) == 25 * 30 / 2 + 25 * 25  # a graph takes each pair once


def test_duplicates_are_each_others_neighbours_equally_often():
    assert occurrences(Space(np.ones((5, 2)), np.ones((1, 2))), 2).tolist() == [2] * 5
