import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sweep import kernels
from tests import oracles
from tests.kernels.test_least_squares import CASES, REPEATS, matrix

equal_at_first = matrix(60, 6)[:, REPEATS]
equal_at_first[-1, 3] += 1
TALL = {name: case for name, case in CASES.items() if case[1].shape[0] > case[1].shape[1]} | {
    "columns that differ in the last band only": ("cholesky", equal_at_first),
    "a different pair of columns is equal in each band": ("cholesky", np.kron(np.eye(3), np.ones((7, 1)))),
}


def in_bands(design, height, ridge=0.0, n_penalised=0):
    def passes():
        return [(slice(top, top + height), design[top : top + height]) for top in range(0, len(design), height)]

    return kernels.factorise_in_bands(passes, design.shape[1], ridge, n_penalised)


@pytest.mark.parametrize("height", [1, 7, 100])
@pytest.mark.parametrize(("route", "design"), TALL.values(), ids=TALL)
def test_bands_give_the_weights_of_the_pseudo_inverse(route, design, height):
    targets = np.random.default_rng(1).normal(size=(len(design), 3))
    expected, inputs = oracles.pinv(design) @ targets, (design.copy(), targets.copy())
    solver = in_bands(design, height)
    assert solver.well_conditioned == (route != "svd")
    weights, first_alone = solver.solve_each([targets.__getitem__, targets[:, :1].__getitem__])
    assert_allclose(weights, expected, rtol=0, atol=1e-8 * abs(expected).max())
    assert_array_equal(first_alone, solver.solve_each([targets[:, :1].__getitem__])[0])
    assert_array_equal(design, inputs[0])
    assert_array_equal(targets, inputs[1])


@pytest.mark.parametrize(("ridge", "condition"), [(1e-3, 10), (1e-15, 1e9)])
@pytest.mark.parametrize("n_penalised", [11, 12])
def test_ridge_is_least_squares_with_further_rows(ridge, condition, n_penalised):
    design, targets = matrix(60, 12, condition), np.random.default_rng(1).normal(size=(60, 2))
    root = np.sqrt(ridge * np.square(design[:, :n_penalised]).sum() / n_penalised)
    expected = oracles.pinv(np.vstack([design, root * np.eye(n_penalised, 12)]))[:, :60] @ targets
    solver = in_bands(design, 5, ridge, n_penalised)
    assert solver.well_conditioned == (condition == 10)
    assert_allclose(solver.solve_each([targets.__getitem__])[0], expected, rtol=0, atol=1e-7 * abs(expected).max())


@pytest.mark.filterwarnings("error")
def test_the_unit_of_the_design_does_not_matter():
    design, targets = matrix(60, 12, 1e3), np.random.default_rng(1).normal(size=(60, 2))
    expected = oracles.pinv(design) @ targets
    for power in [-250, *range(-165, -145), *range(150, 158), 250]:
        (weights,) = in_bands(design * 10.0**power, 16).solve_each([targets.__getitem__])
        assert_allclose(weights * 10.0**power, expected, rtol=0, atol=1e-8 * abs(expected).max())
