import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.interpolate import RBFInterpolator
from scipy.spatial.distance import cdist
from sklearn.linear_model import LinearRegression
from threadpoolctl import threadpool_limits

from sweep.estimators import RBFNRegressor
from sweep.methods.learners import centre_distances
from tests import oracles
from tests.methods.learning import learn

SHAPES = [{}, {"c": 0.1}, {"c": 1.0}, {"kernel": "gaussian", "c": 0.2}, {"kernel": "gaussian", "c": 1.0}]


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    """On matrices this small, BLAS threads only wait for each other."""
    with threadpool_limits(1):
        yield


def by_pinv(train, targets, test, kept, bias=False, **params):
    mean, has_column = targets.mean(axis=0) if bias else 0, bias and len(kept) < len(train)
    design, activations = (oracles.radial_basis(rows, train[kept], bias=has_column, **params) for rows in (train, test))
    return mean + activations @ (oracles.pinv(design) @ (targets - mean))


def condition(train, kept, **params):
    """Of the part of the design that the pseudo-inverse keeps."""
    design = oracles.radial_basis(train, train[kept], **params)
    return np.linalg.norm(design, 2) * np.linalg.norm(oracles.pinv(design), 2)


def assert_agrees(train, y, test, kept, **params):
    values = learn("rbfn", train, y, test, kept, **params).values[0]
    assert_allclose(values, by_pinv(train, y, test, kept, **params), rtol=0, atol=1e-6 * (y.std() or 1))


def sample(n, width):
    rng = np.random.default_rng(0)
    return rng.uniform(-1, 1, (n, width)), rng.normal(size=n), rng.uniform(-0.8, 0.8, (20, width))


@pytest.mark.parametrize("bias", [False, True])
@given(oracles.splits(), st.sampled_from(SHAPES))
def test_numbers_and_classes_agree_with_the_pseudo_inverse(bias, split, shape):
    train, test, kept, rng = split
    # Beyond this, the reference's own rounding nears the tolerance; such designs have their own tests.
    assume(condition(train, kept, bias=bias, **shape) < 1e7)
    assert_agrees(train, rng.normal(5, 2, len(train)), test, kept, bias=bias, **shape)

    y = rng.integers(0, 3, len(train))
    expected = by_pinv(train, np.eye(y.max() + 1)[y], test, kept, bias=bias, **shape)
    values, scores, _ = learn("rbfn", train, y, test, kept, bias=bias, **shape)
    assert_allclose(scores[0], expected, rtol=0, atol=1e-6)
    assert_allclose(expected[np.arange(len(test)), values[0]], expected.max(axis=1), rtol=0, atol=1e-6)


@given(oracles.splits(least=2), st.sampled_from(SHAPES), st.booleans(), st.sampled_from([1e-6, 1e-2, 10.0]))
def test_ridge_solves_the_penalised_normal_equations_and_spares_the_bias(split, shape, bias, ridge):
    train, test, kept, rng = split
    y, design = rng.normal(50, 2, len(train)), oracles.radial_basis(train, train[kept], bias=bias, **shape)
    penalty = ridge * np.square(design[:, : len(kept)]).sum() / len(kept)
    assume(penalty > 0)
    gram = design.T @ design + np.diag([penalty] * len(kept) + [0] * bias)
    expected = oracles.radial_basis(test, train[kept], bias=bias, **shape) @ np.linalg.solve(gram, design.T @ y)
    assert_allclose(learn("rbfn", train, y, test, kept, bias=bias, ridge=ridge, **shape).values[0], expected, atol=1e-4)


@pytest.mark.parametrize("in_bands", [False, True])
@pytest.mark.parametrize("n_centres", [1, 30, 79, 80])
@pytest.mark.parametrize(
    "params", [{}, {"c": 2.0}, {"kernel": "gaussian"}, {"kernel": "gaussian", "c": 20.0}, {"ridge": 1e-3}], ids=str
)
def test_with_a_bias_a_constant_added_to_the_target_only_shifts_the_answers(params, n_centres, in_bands, monkeypatch):
    if in_bands:
        for name, value in {"MATRIX_ROWS": 0, "HELD_FLOATS": 50, "BAND_ROWS": 32}.items():
            monkeypatch.setattr(centre_distances, name, value)
    train, y, test = sample(80, 3)
    train[1], y = train[0], np.round(y * 64) / 64  # so that adding loses no digit
    labels = y + np.array([[0], [1000], [-1e6]])
    plain, *shifted = learn("rbfn", train, labels, test, np.arange(n_centres), bias=True, **params).values
    assert_allclose(shifted, [plain + 1000, plain - 1e6], rtol=0, atol=1e-4)


def test_with_fewer_centres_than_rows_a_bias_makes_it_a_linear_regression_on_the_distances():
    train, y, test = sample(60, 3)
    expected = LinearRegression().fit(cdist(train, train[:20]), y + 1000).predict(cdist(test, train[:20]))
    assert_allclose(learn("rbfn", train, y + 1000, test, np.arange(20), bias=True).values[0], expected, atol=1e-8)


def test_with_every_row_a_centre_a_bias_is_as_good_as_scipys_interpolation_even_beside_near_copies():
    train, noise, test = sample(200, 3)
    train[1:20:2] = train[:20:2] + 1e-6
    y = 1000 + train.sum(axis=1) + 0.1 * noise
    expected = RBFInterpolator(train, y, kernel="linear", degree=0)(test)
    assert_allclose(RBFNRegressor(bias=True).fit(train, y).predict(test), expected, rtol=0, atol=0.01)


@pytest.mark.parametrize("n_centres", [1, 40, 160, 200])
@pytest.mark.parametrize("gap", [0, 1e-3, 1e-6])
@pytest.mark.parametrize("bias", [False, True])
def test_coinciding_and_nearly_coinciding_centres(n_centres, gap, bias):
    train, y, test = sample(200, 3)
    train[1:60:2] = train[:60:2] + gap
    assert_agrees(train, y, np.vstack([test, train[:4]]), np.arange(n_centres), bias=bias)


@pytest.mark.parametrize(
    ("kernel", "n_centres", "c"),
    [("multiquadric", 30, 2.0), ("multiquadric", 80, 0.7), ("gaussian", 30, 1.0), ("gaussian", 80, 0.35)],
)
def test_ill_conditioned_designs(kernel, n_centres, c):
    train, y, test = sample(80, 2)
    assert condition(train, np.arange(n_centres), kernel=kernel, c=c) > 1e7
    assert_agrees(train, y, test, np.arange(n_centres), kernel=kernel, c=c)


@pytest.mark.parametrize("kernel", ["multiquadric", "gaussian"])
def test_a_numerically_singular_design_is_as_near_the_pseudo_inverse_as_that_is_to_itself(kernel):
    train, y, test = sample(80, 2)
    params, kept = {"kernel": kernel, "c": 20.0}, np.arange(40)
    expected = by_pinv(train, y, test, kept, **params)
    rounding = abs(by_pinv(train[::-1], y[::-1], test, 79 - kept, **params) - expected).max()
    assert 1e-6 < rounding < 1e-2
    assert_allclose(learn("rbfn", train, y, test, kept, **params).values[0], expected, rtol=0, atol=10 * rounding)


def test_with_every_row_a_centre_it_interpolates_and_averages_duplicates():
    assert_allclose(learn("rbfn", [0, 1, 1, 3], [5.0, 1.0, 2.0, -4.0], [0, 1, 3]).values[0], [5, 1.5, -4])


@pytest.mark.parametrize(("params", "expected"), [({}, 0), ({"bias": True}, 3), ({"kernel": "gaussian"}, 3)])
def test_all_rows_equal(params, expected):
    assert learn("rbfn", [7, 7, 7], [1.0, 2.0, 6.0], [7], **params).values.item() == pytest.approx(expected)


def test_the_default_gaussian_width_is_twice_the_mean_distance_to_the_nearest_centre_elsewhere():
    (train, y, test), kept = sample(40, 3), np.arange(10)
    train[1] = train[0]
    c = 2 * np.mean([min(row[row > 0]) for row in cdist(train, train[kept])])
    values = learn("rbfn", train, y, test, kept, kernel="gaussian").values[0]
    assert_allclose(values, by_pinv(train, y, test, kept, kernel="gaussian", c=c), rtol=0, atol=1e-6)


def test_numbers_far_from_all_gaussian_centres_keep_their_relative_precision():
    (train, y, test), params = sample(10, 3), {"kernel": "gaussian", "c": 0.3}
    expected = by_pinv(train, y, test + 3, np.arange(10), **params)
    assert_allclose(learn("rbfn", train, y, test + 3, **params).values[0], expected, rtol=1e-9)


def test_outputs_tied_but_for_rounding_go_to_the_first_class():
    points, rows = sample(30, 3)[0], np.random.default_rng(0).permutation(60)
    # Every point occurs once in each class, so the two outputs differ only in the order of summation.
    assert_array_equal(learn("rbfn", points[rows % 30], rows // 30, points, np.arange(12)).values, 0)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("c", [0.3, 0.05, 1e-3, 1e-200])
def test_a_narrow_gaussian_still_gives_the_class_of_the_nearest_centre(c):
    values = learn("rbfn", [0, 10, 20], [0, 1, 2], [2, 8, 13, 17, 40], kernel="gaussian", c=c).values
    assert values.tolist() == [[0, 1, 1, 2, 2]]


@pytest.mark.parametrize("params", [{}, {"bias": True}, {"kernel": "gaussian"}, {"c": 5.0}])
@pytest.mark.parametrize("n_centres", [20, 60])
def test_label_sets_predicted_together_equal_each_alone(params, n_centres):
    (train, _, test), kept, rng = sample(60, 2), np.arange(n_centres), np.random.default_rng(1)
    for labels in (rng.normal(size=(4, 60)), rng.integers(0, 3, (4, 60))):
        alone = [learn("rbfn", train, y, test, kept, **params).values[0] for y in labels]
        assert_allclose(learn("rbfn", train, labels, test, kept, **params).values, alone, rtol=1e-9, atol=1e-9)


def test_renaming_classes_permutes_the_outputs():
    (train, _, test), y, names = sample(60, 2), np.arange(60) % 3, np.array([2, 0, 1])
    before, after = (learn("rbfn", train, labels, test, np.arange(15)) for labels in (y, names[y]))
    assert_array_equal(names[before.values], after.values)
    assert_allclose(before.scores, after.scores[..., names], atol=1e-12)


@pytest.mark.parametrize("unit", [1e-200, 1e-158, 1e150])
@pytest.mark.parametrize("kernel", ["multiquadric", "gaussian"])
@pytest.mark.parametrize("n_centres", [10, 40])
def test_the_unit_of_the_inputs_does_not_matter(unit, kernel, n_centres):
    (train, y, test), kept = sample(40, 3), np.arange(n_centres)
    plain, scaled = (learn("rbfn", train * u, y, test * u, kept, kernel=kernel).values for u in (1, unit))
    assert_allclose(scaled, plain, rtol=0, atol=1e-6)
