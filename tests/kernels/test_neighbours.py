import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_array_equal

from sweep import kernels
from tests import oracles


def order(distances, k):
    everyone = np.arange(len(distances))
    return kernels.nearest(np.array([distances]), everyone, k, np.array([-1]), np.array([0]))[0][0].tolist()


@given(oracles.problems())
def test_every_k_gives_the_start_of_one_order_by_distance_then_row(problem):
    distances, _, start = problem
    columns = np.sort(start)
    expected = np.array([oracles.neighbours(row[columns], len(columns)) for row in distances])
    for k in range(1, len(columns) + 1):
        positions, found = kernels.nearest(
            distances, columns, k, np.full(len(distances), -1), np.zeros(len(distances), int)
        )
        assert_array_equal(positions, expected[:, :k])
        assert_array_equal(found, np.take_along_axis(distances, columns[positions], axis=1))


@given(oracles.problems())
def test_a_row_is_left_out_by_index_and_its_ties_go_round_from_there(problem):
    distances, _, start = problem
    columns, rows = np.sort(start), np.arange(len(distances))
    expected = [[j for j in oracles.neighbours(distances[i], len(rows), i) if j in columns] for i in rows]
    for k in range(1, len(columns)):
        positions, _ = kernels.nearest(distances, columns, k, rows, np.searchsorted(columns, rows) % len(columns))
        assert columns[positions].tolist() == [found[:k] for found in expected]


@pytest.mark.parametrize("k", [1, 2, 3])
def test_distances_equal_but_for_rounding_tie_and_others_do_not(k):
    assert order([0.1 + 0.2, 0.3, 0.7 - 0.4], k) == [0, 1, 2][:k]
    assert order([0.3 + 1e-9, 0.3, 0.3 - 1e-9], k) == [2, 1, 0][:k]


def test_huge_and_infinite_distances_come_last():
    assert order([1e305, np.inf, 2.0, np.inf, 1.0], 5) == [4, 2, 0, 1, 3]


def test_too_few_candidates_are_refused():
    with pytest.raises(ValueError, match="fewer than k"):
        kernels.nearest(np.zeros((3, 3)), np.arange(3), 3, np.arange(3), np.arange(3))
