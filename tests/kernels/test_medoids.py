import kmedoids
import numpy as np
import pytest
from hypothesis import given
from scipy.spatial.distance import cdist

from sweep import kernels
from tests import oracles


@given(oracles.problems())
def test_no_single_swap_improves_pam(problem):
    distances, _, start = problem
    medoids = kernels.pam_swap(distances, start).tolist()
    assert len(set(medoids)) == len(start)
    reached = oracles.loss(distances, medoids)
    assert reached <= oracles.loss(distances, start) + 1e-8
    for other in oracles.swaps(len(distances), medoids):
        assert oracles.loss(distances, other) >= reached - 1e-8


@given(oracles.problems(most=14))
def test_no_single_swap_improves_spam(problem):
    distances, y, start = problem
    medoids = kernels.spam_swap(distances, y, start).tolist()
    assert len(set(medoids)) == len(start)
    reached = oracles.impurity(distances, y, medoids)
    assert reached <= oracles.impurity(distances, y, start.tolist())
    for other in oracles.swaps(len(distances), medoids):
        impurity = oracles.impurity(distances, y, other)
        assert impurity >= reached - 1e-10
        if impurity == reached:
            assert oracles.loss(distances, other) >= oracles.loss(distances, medoids) - 1e-8


@given(oracles.problems(whole=True, most=14).filter(lambda problem: len(problem[2]) > 1))
def test_searches_take_the_documented_path(problem):
    distances, y, start = problem
    n = len(y)
    assert kernels.pam_swap(distances, start).tolist() == oracles.eager_search(
        n, start, lambda medoids: oracles.loss(distances, medoids)
    )
    assert kernels.spam_swap(distances, y, start).tolist() == oracles.eager_search(
        n, start, lambda medoids: (oracles.impurity(distances, y, medoids), oracles.loss(distances, medoids))
    )


@pytest.mark.parametrize("n_medoids", [2, 9, 40])
def test_path_on_rows_enough_for_the_vector_scan(n_medoids):
    rng = np.random.default_rng(n_medoids)
    points, y, start = rng.integers(0, 12, (70, 2)), rng.integers(0, 3, 70), rng.permutation(70)[:n_medoids]
    distances = cdist(points, points, "cityblock")
    medoids = kernels.pam_swap(distances, start)
    assert medoids.tolist() == oracles.eager_search(70, start, lambda m: oracles.loss(distances, m))
    if n_medoids < 40:
        assert kernels.spam_swap(distances, y, medoids).tolist() == oracles.eager_search(
            70, medoids, lambda m: (oracles.impurity(distances, y, m), oracles.loss(distances, m))
        )


@given(oracles.problems(whole=True, most=14))
def test_build_always_adds_the_best_row(problem):
    distances, y, start = problem
    rows = list(range(len(y)))
    largest = max(y, key=list(y).count)
    pool = rows if y.dtype.kind == "f" else [row for row in rows if y[row] == largest]
    expected = [min(pool, key=lambda row: distances[row, pool].sum())]
    while len(expected) < len(start):
        expected = min(
            ([*expected, row] for row in rows if row not in expected),
            key=lambda medoids: (oracles.impurity(distances, y, medoids), oracles.loss(distances, medoids)),
        )
    assert kernels.spam_build(distances, y, len(start)).tolist() == expected


@pytest.mark.parametrize("n_medoids", [5, 60, 240])
def test_fasterpam_finds_nothing_to_improve(n_medoids):
    points = np.random.default_rng(0).normal(size=(300, 4))
    distances = cdist(points, points)
    medoids = kernels.pam_swap(distances, np.arange(n_medoids))
    peer = kmedoids.fasterpam(distances, medoids, n_cpu=1)
    assert peer.loss == pytest.approx(oracles.loss(distances, medoids), rel=1e-9)


@pytest.mark.parametrize("unit", [1e-120, 1e120])
def test_the_unit_of_distances_and_labels_does_not_matter(unit):
    rng = np.random.default_rng(1)
    points, y, start = rng.normal(size=(60, 2)), rng.normal(size=60), np.arange(12)
    distances, unit = cdist(points, points), 2.0 ** round(np.log2(unit))
    assert (kernels.pam_swap(distances * unit, start) == kernels.pam_swap(distances, start)).all()
    assert (kernels.spam_swap(distances * unit, y * unit, start) == kernels.spam_swap(distances, y, start)).all()


@pytest.mark.parametrize(("gain", "medoid"), [(0.5e-6, 0), (1.5e-6, 1), (1e-3, 1)])
def test_a_gain_must_pass_a_share_of_the_whole_loss(gain, medoid):
    """Row 1 is better than row 0 by `gain`. Distant pairs bring the loss to 10⁶, so the tolerance is about 10⁻⁶."""
    distances = np.full((203, 203), 2e4)
    distances[:3, :3] = [[0, 1, 1 + gain], [1, 0, 1], [1 + gain, 1, 0]]
    distances[3:, 3:] -= 1e4 * np.kron(np.eye(100), np.ones((2, 2))) + 1e4 * np.eye(200)
    pairs = list(range(3, 203, 2))
    assert kernels.pam_swap(distances, np.array([0, *pairs])).tolist() == [medoid, *pairs]
