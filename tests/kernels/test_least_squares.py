import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from sweep import kernels
from sweep.kernels import least_squares
from tests import oracles


def matrix(n, width, condition=10.0):
    rng, rank = np.random.default_rng(0), min(n, width)
    left, right = (np.linalg.qr(rng.normal(size=(size, rank)))[0] for size in (n, width))
    return left * np.geomspace(1, 1 / condition, rank) @ right.T


REPEATS = [0, 1, 2, 0, 3, 4, 4, 0, 5]
CASES = {
    "one entry": ("lu", np.array([[2.0]])),
    "square": ("lu", matrix(30, 30)),
    "square, condition 1e7": ("lu", matrix(30, 30, 1e7)),
    "square but for equal rows": ("lu", matrix(6, 6)[REPEATS]),
    "square but for equal rows and columns": ("lu", matrix(6, 6)[REPEATS][:, REPEATS]),
    # These rows and columns all have the same sum of bits, and yet differ.
    "circulant": ("lu", np.array([np.roll([1.0, 2.0, 5.0], shift) for shift in range(3)])),
    "one column": ("cholesky", matrix(30, 1)),
    "tall": ("cholesky", matrix(60, 12)),
    "tall, equal columns": ("cholesky", matrix(60, 6)[:, REPEATS]),
    "tall, condition 1e5": ("cholesky", matrix(60, 12, 1e5)),
    "tall, condition 1e6": ("cholesky", matrix(60, 12, 1e6)),
    "tall, condition 1e8": ("svd", matrix(60, 12, 1e8)),
    "wide": ("svd", matrix(6, 9)),
    "tall, dependent columns": ("svd", matrix(60, 5) @ matrix(5, 12)),
    "square, dependent columns": ("svd", matrix(12, 5) @ matrix(5, 12)),
    "equal and dependent columns": ("svd", (matrix(60, 3) @ matrix(3, 6))[:, REPEATS]),
    "zero": ("svd", np.zeros((4, 2))),
}


@pytest.fixture
def routes(monkeypatch):
    """The names of the factorisations that accept a matrix."""
    taken = []
    for name in ("interpolation", "lu", "cholesky", "svd"):
        original = getattr(least_squares, f"_by_{name}")

        def spy(*given, name=name, original=original):
            solve = original(*given)
            if solve:
                taken.append(name)
            return solve

        monkeypatch.setattr(least_squares, f"_by_{name}", spy)
    return taken


def assert_solves(design, centres=None):
    targets = np.random.default_rng(1).normal(size=(len(design), 3))
    expected, inputs = oracles.pinv(design) @ targets, (design.copy(), targets.copy())
    assert_allclose(
        kernels.factorise(design, centres).solve(targets), expected, rtol=0, atol=1e-8 * abs(expected).max()
    )
    # The design may be the shared distance matrix itself, which LAPACK must not overwrite.
    assert_array_equal(design, inputs[0])
    assert_array_equal(targets, inputs[1])


@pytest.mark.parametrize("layout", ["C", "F"])
@pytest.mark.parametrize(("route", "design"), CASES.values(), ids=CASES)
def test_each_route_gives_the_weights_of_the_pseudo_inverse(route, design, layout, routes):
    assert_solves(np.array(design, order=layout))
    assert routes == [route]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [(12, 12), (60, 12), (6, 9)])
def test_the_unit_of_the_design_does_not_matter(shape):
    for power in [-250, *range(-165, -145), *range(150, 158), 250]:
        assert_solves(matrix(*shape, condition=1e3) * 10.0**power)


POINTS = np.random.default_rng(0).normal(size=(60, 3))
WITH_COPIES = POINTS[[*range(56), 0, 0, 30, 55]]


@pytest.mark.parametrize(
    ("route", "points", "metric", "n_centres"),
    [
        ("interpolation", POINTS, "euclidean", 60),
        ("interpolation", POINTS, "euclidean", 45),
        ("interpolation", POINTS[:, :1], "euclidean", 50),
        ("interpolation", POINTS[:2], "euclidean", 2),
        ("interpolation", WITH_COPIES, "euclidean", 60),
        ("interpolation", WITH_COPIES, "euclidean", 50),
        ("cholesky", POINTS, "euclidean", 30),
        ("lu", POINTS, "chebyshev", 60),
        ("svd", POINTS, "sqeuclidean", 60),
        ("svd", np.concatenate([POINTS, POINTS[:1] + 1e-15]), "euclidean", 61),
    ],
)
def test_distances_to_most_rows_give_those_weights_by_interpolation(route, points, metric, n_centres, routes):
    centres = np.sort(np.random.default_rng(0).permutation(len(points))[:n_centres])
    assert_solves(cdist(points, points[centres], metric), centres)
    assert routes == [route]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("power", [-300, -160, 160, 300])
def test_the_unit_of_distances_does_not_matter(power):
    assert_solves(cdist(POINTS, POINTS[:50]) * 10.0**power, np.arange(50))
