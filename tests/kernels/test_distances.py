import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from sweep.methods.distances import euclidean
from tests import oracles


@given(oracles.splits(widest=12))
def test_agrees_with_scipy(split):
    train, test, _, _ = split
    assert_allclose(euclidean(test, train), cdist(test, train), rtol=1e-14)


@given(oracles.splits(widest=12))
def test_symmetric_and_zero_for_duplicates_alone_even_far_from_the_origin(split):
    points = split[0] + 1e8
    distances = euclidean(points, points)
    assert_array_equal(distances, distances.T)
    assert_array_equal(distances == 0, (points[:, None] == points).all(axis=2))


def test_no_entry_depends_on_the_other_rows_or_the_memory_layout():
    points = np.random.default_rng(0).normal(size=(70, 9))
    whole = euclidean(points, points)
    assert_array_equal(euclidean(points[5:6], points[::3]), whole[5:6, ::3])
    assert_array_equal(euclidean(np.asfortranarray(points), np.asfortranarray(points)), whole)


def test_a_constant_column_contributes_nothing():
    points = np.random.default_rng(0).normal(size=(20, 3))
    padded = np.insert(points, 1, 1e12 / 3, axis=1)
    assert_array_equal(euclidean(padded, padded), euclidean(points, points))


@pytest.mark.parametrize("power", [-900, -530, -450, -100, 100, 511, 900])
def test_distances_survive_where_their_squares_under_or_overflow(power):
    points = np.random.default_rng(0).normal(size=(20, 3))
    scaled = np.ldexp(points, power)
    assert_array_equal(euclidean(scaled, scaled), np.ldexp(euclidean(points, points), power))
