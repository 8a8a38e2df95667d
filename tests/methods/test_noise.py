from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.spatial.distance import cdist

from sweep.methods.space import Space
from tests import oracles
from tests.methods.learning import corrupt

FORMS = [("gaussian", float), ("hubness", float), ("uniform", int), ("hubness", int)]
LEVEL = 1e-3


def space_of(n):
    points = np.random.default_rng(0).normal(size=(n, 6))
    return Space(points, points[:1])


def hit(name, space, y, rate, seed=0, **params):
    return frozenset(np.flatnonzero(corrupt(name, space, y, rate, seed, **params) != y).tolist())


@settings(max_examples=60)
@given(oracles.splits(least=6), st.sampled_from(FORMS), st.integers(2, 5), st.integers(0, 999))
def test_the_count_is_exact_and_a_higher_rate_only_adds_changes(split, form, n_classes, seed):
    (train, test, _, rng), (name, kind) = split, form
    y = (rng.permutation(len(train)) % n_classes).astype(kind)
    y.setflags(write=False)
    rates = [0, 0.01, 0.1, 0.25, 0.5, 0.7, 0.99, 1]
    noisy = [corrupt(name, Space(train, test), y, rate, seed) for rate in rates]
    assert [(labels != y).sum() for labels in noisy] == [round(rate * len(y)) for rate in rates]
    assert noisy[-1].dtype == y.dtype
    for lower, higher in pairwise(noisy):
        assert_array_equal(higher[lower != y], lower[lower != y])


@pytest.mark.parametrize(("name", "kind"), [("gaussian", float), ("uniform", int)])
def test_models_differ_only_in_who_is_hit(name, kind):
    space, y = space_of(200), (np.arange(200) % 5).astype(kind)
    evenly, by_hubness = corrupt(name, space, y, 0.5), corrupt("hubness", space, y, 0.4, k=3)
    both = (evenly != y) & (by_hubness != y)
    assert 20 < both.sum() < 60
    assert_array_equal(evenly[both], by_hubness[both])


@pytest.mark.parametrize(("name", "kind"), FORMS)
def test_the_seed_decides_the_noise(name, kind):
    space, y = space_of(50), (np.arange(50) % 5).astype(kind)
    assert_array_equal(corrupt(name, space, y, 0.5, seed=1), corrupt(name, space_of(50), y, 0.5, seed=1))
    assert hit(name, space, y, 0.5, seed=1) != hit(name, space, y, 0.5, seed=2)
    assert (corrupt(name, space, y, 1, seed=1) != corrupt(name, space, y, 1, seed=2)).any()


@pytest.mark.parametrize("name", ["gaussian", "hubness"])
def test_numeric_errors_are_normal_with_sigma_times_the_population_sd(name):
    # With few rows the sample sd would be 8% larger.
    space, y = space_of(7), np.array([3.0, 40, -7, 12, 100, 5, 5])
    errors = np.array([corrupt(name, space, y, 1, seed, sigma=0.3) - y for seed in range(1500)]) / (0.3 * np.std(y))
    assert errors.std() == pytest.approx(1, abs=0.025)
    assert stats.kstest(errors.ravel(), "norm").pvalue > LEVEL
    assert abs(np.corrcoef(errors.T) - np.eye(7)).max() < 0.1


@pytest.mark.parametrize("unit", [1e-200, 1, 1e150])
def test_sigma_and_the_unit_of_the_labels_only_scale_the_errors(unit):
    space, y = space_of(30), np.arange(30.0)
    errors = corrupt("gaussian", space, y * unit, 0.5, sigma=3.0) - y * unit
    assert_allclose(errors / unit, 3 * (corrupt("gaussian", space, y, 0.5) - y))


@pytest.mark.parametrize("name", ["uniform", "hubness"])
def test_the_new_class_is_uniform_among_the_others_however_rare(name):
    space, y = space_of(100), np.repeat([0, 1, 2, 3], [70, 15, 10, 5])
    noisy = np.array([corrupt(name, space, y, 1, seed) for seed in range(100)])
    for old in range(4):
        counts = np.bincount(noisy[:, y == old].ravel(), minlength=4)
        assert len(counts) == 4 and counts[old] == 0
        assert stats.chisquare(np.delete(counts, old)).pvalue > LEVEL


@pytest.mark.parametrize(("name", "kind"), [("gaussian", float), ("hubness", int)])
def test_rows_are_hit_as_by_successive_weighted_draws(name, kind):
    # A centre with four satellites and an outlier: N_1 is 4, 2, 0, 0, 0, 0.
    points = np.array([[0, 0], [1, 0], [0, 1.1], [-1.2, 0], [0, -1.3], [5, 0]])
    space, y, rng = Space(points, points), (np.arange(6) % 2).astype(kind), np.random.default_rng(0)
    params, counts = {"k": 1} if name == "hubness" else {}, np.array(oracles.occurrences(cdist(points, points), 1))
    ours = Counter(hit(name, space, y, 0.5, seed, **params) for seed in range(3000))

    def p_value(weights):
        literal = Counter(frozenset(oracles.weighted_draws(weights.tolist(), 3, rng)) for _ in range(5000))
        return stats.chi2_contingency([[ours[rows], literal[rows]] for rows in ours | literal]).pvalue

    right, wrong = (counts + 1, counts + 2) if name == "hubness" else (np.ones(6), counts + 1)
    assert p_value(right) > LEVEL
    assert p_value(wrong) < 1e-9


@pytest.mark.parametrize(
    ("name", "y"),
    [("none", np.arange(7)), ("uniform", np.zeros(7, int)), ("gaussian", np.full(7, 0.1))],
    ids=["no noise", "one class", "a constant whose computed sd is not 0"],
)
def test_labels_that_cannot_change_stay(name, y):
    assert not hit(name, space_of(7), y, 1)
