from math import exp, log2, sqrt

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from sweep.methods import hubness
from sweep.methods.space import Space
from tests import oracles
from tests.methods import hub_oracles
from tests.methods.hub_oracles import CLASSIFIERS, REGRESSORS
from tests.methods.learning import learn

# With k = 2: R(0) = {1, 2}, R(1) = {0, 2, 3}, R(2) = {0, 1, 3, 4}, R(3) = {4} and R(4) = {}.
LINE = [0, 1, 3, 7, 15]
# The errors are 6, 4, 5, 1 and none, with mean 4 and variance 3.5. The corrected labels are 6, 5, 4, 7, 7.
NUMBERS = np.array([0.0, 3, 9, 6, 7])
# BN_k is 1, 2, 3, 1, 0, with mean 1.4 and variance 1.04. N′ by class is (2, 1), (2, 2), (3, 2), (1, 1), (1, 0).
CLASSES = np.array([0, 0, 1, 1, 0])
ALPHA = log2(5 / 2) / log2(5)  # of row 3


def diagnose(points, y, k):
    points = np.array(points, float).reshape(len(y), -1)
    return hubness.diagnose(*Space(points, points[:0]).graph(np.arange(len(y)), k), y, np.arange(len(y)))


def test_correction_by_hand():
    # At 12 the anti-hub 4 is a neighbour, with its own label. At 4, rows 1 and 3 tie for second place.
    assert learn("ecknn", LINE, NUMBERS, [12, 4, -1], k=2).values.tolist() == [[7, 4.5, 5.5]]


@pytest.mark.parametrize(("name", "third", "second"), [("ewknn", 6, 9), ("ewcknn", 7, 4)])
def test_weighting_by_hand(name, third, second):
    # The anti-hub 4 is nearest to 12, and gives way to rows 3 and 2.
    weights = exp(3 / sqrt(3.5)), exp(-1 / sqrt(3.5))
    expected = (weights[0] * third + weights[1] * second) / sum(weights)
    assert learn(name, LINE, NUMBERS, [12], k=2).values.item() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "at", "scores"),
    [
        ("hwknn", 2.5, [exp(-0.6 / sqrt(1.04)), exp(-1.6 / sqrt(1.04))]),
        ("hfnn", 2.5, [3.001 / 5.002 + 2.001 / 4.002, 2.001 / 5.002 + 2.001 / 4.002]),
        ("nhbnn", 2.5, [0.6 * 3.25 * 2.25 / 7.25**2, 0.4 * 2.25 * 2.25 / 5.25**2]),
        ("hiknn", 12, [log2(5) / 9 + log2(2.5) * (1 - ALPHA) / 2 / 25, log2(2.5) * (1 + ALPHA) / 2 / 25]),
        ("hiknn", 7, [(1 - ALPHA) / 2, (1 + ALPHA) / 2]),
    ],
)
def test_class_scores_by_hand(name, at, scores):
    found = learn(name, LINE, CLASSES, [at], k=2)
    assert_allclose(found.scores[0, 0], np.array(scores) / sum(scores))
    assert found.values.item() == np.argmax(scores)


def test_diagnostics_by_hand():
    # A centre, four satellites, and a far pair of duplicates: N_1 is 4, 1, 0, 0, 0, 1, 1.
    points = [[0, 0], [1, 0], [0, 1.1], [-1.2, 0], [0, -1.3], [9, 9], [9, 9]]
    assert diagnose(points, np.array([0, 0, 1, 1, 1, 0, 0]), 1) == pytest.approx(
        {
            "hubness_skewness": (24 / 7) / (12 / 7) ** 1.5,
            "robin_hood": 3 / 7,
            "hub_share": 1 / 7,
            "antihub_share": 3 / 7,
            "bad_hub_share": 1 / 7,
            "duplicate_share": 1 / 7,
        }
    )
    assert diagnose(points, np.array([0.0, 0, 1, 1, 1, 0, 9]), 1)["bad_hub_share"] == 0


@st.composite
def cases(draw):
    """Training rows, test rows, at least two prototypes, k, the depth of a shared search, and a generator."""
    train, test, prototypes, rng = draw(oracles.splits(least=2))
    prototypes = prototypes if len(prototypes) > 1 else np.arange(len(train))
    k = min(draw(st.sampled_from([1, 2, 3, 5, 99])), len(prototypes) - 1)
    return train, test, prototypes, k, draw(st.integers(k + 1, len(prototypes))), rng


@settings(max_examples=80)
@given(cases())
def test_regressors_equal_the_literal_formulas(case):
    train, test, rows, k, depth, rng = case
    labels = np.array([rng.normal(size=len(train)), rng.integers(0, 3, len(train))])
    for name in REGRESSORS:
        for y, found in zip(labels, learn(name, train, labels, test, rows, depth, k=k).values, strict=True):
            expected = hub_oracles.regress(name, cdist(train[rows], train[rows]), cdist(test, train[rows]), y[rows], k)
            assert_allclose(found, expected, atol=1e-12, err_msg=name)


@settings(max_examples=80)
@given(cases())
def test_classifiers_equal_the_literal_formulas(case):
    train, test, rows, k, depth, rng = case
    labels = np.array([rng.integers(0, n_classes, len(train)) for n_classes in (2, rng.integers(1, 5))])
    distances = cdist(train[rows], train[rows]), cdist(test, train[rows])
    for name in CLASSIFIERS:
        for y, classes, shares in zip(labels, *learn(name, train, labels, test, rows, depth, k=k)[:2], strict=True):
            expected = hub_oracles.classify(name, *distances, y[rows], k, int(labels.max()) + 1)
            assert_array_equal(classes, expected[0], err_msg=name)
            assert_allclose(shares, expected[1], atol=1e-12, err_msg=name)


@settings(max_examples=80)
@given(cases())
def test_diagnostics_equal_the_literal_formulas(case):
    train, _, _, k, _, rng = case
    classes = rng.integers(0, 3, len(train))
    for y in (classes, classes * 1.0, rng.normal(size=len(train))):
        assert diagnose(train, y, k) == pytest.approx(hub_oracles.diagnostics(cdist(train, train), y, k))


@pytest.mark.parametrize("name", REGRESSORS)
@pytest.mark.parametrize("unit", [1e-200, 0.1, 1e150])
def test_the_unit_of_the_labels_does_not_count(name, unit):
    at = [-1, 4, 12]
    assert_allclose(
        learn(name, LINE, NUMBERS * unit, at, k=2).values / unit, learn(name, LINE, NUMBERS, at, k=2).values
    )


def test_errors_that_differ_only_by_rounding_weigh_the_same():
    pairs = np.array([[1], [0], [3], [2]])
    assert hubness.badness(pairs, np.array([0.1, 0.2, 0.7, 0.8])).tolist() == [0, 0, 0, 0]


def test_a_product_of_hundreds_of_likelihoods_does_not_underflow():
    points, y = np.arange(600.0), np.repeat([0, 1], 300)
    found = learn("nhbnn", points, y, [0, 599], k=250)
    assert found.values.tolist() == [[0, 1]] and found.scores[0].round(6).tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize("name", CLASSIFIERS)
@pytest.mark.parametrize("y", [[0, 1, 0, 1], [1, 0, 1, 0]])
def test_a_tie_goes_to_the_nearest_class_whatever_its_code(name, y):
    # By symmetry the classes score the same at 0, where row 0 is nearest by its index.
    found = learn(name, [-1, 1, -2, 2], np.array(y), [0], k=2)
    assert found.values.item() == y[0] and found.scores[0, 0].tolist() == pytest.approx([0.5, 0.5])
