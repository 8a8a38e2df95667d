import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from tests import oracles
from tests.methods.learning import learn

WEIGHTS = ["uniform", "distance"]


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("k", [1, 4, 7, 30])
def test_agrees_with_scikit_learn_where_there_are_no_ties(k, weights):
    rng = np.random.default_rng(k)
    train, test, kept = rng.normal(size=(60, 3)), rng.normal(size=(50, 3)), np.arange(0, 60, 2)
    numbers, classes = rng.normal(size=60), rng.choice(3, 60, p=[0.2, 0.5, 0.3])
    peer = KNeighborsRegressor(k, weights=weights).fit(train[kept], numbers[kept])
    assert_allclose(learn("knn", train, numbers, test, kept, k=k, weights=weights).values[0], peer.predict(test))

    peer = KNeighborsClassifier(k, weights=weights).fit(train[kept], classes[kept])
    shares, (values, scores, _) = (
        peer.predict_proba(test),
        learn("knn", train, classes, test, kept, k=k, weights=weights),
    )
    clear = (shares == shares.max(axis=1, keepdims=True)).sum(axis=1) == 1
    assert clear.sum() >= 25
    assert_array_equal(values[0, clear], peer.predict(test)[clear])
    assert_allclose(scores[0], shares)


@given(oracles.splits(whole=True, widest=1), st.sampled_from([*WEIGHTS, "auto"]), st.booleans())
def test_agrees_with_exact_arithmetic_among_ties_and_duplicates(split, weights, numeric):
    train, test, kept, rng = split
    labels = rng.normal(size=(3, len(train))) if numeric else rng.integers(0, 4, (3, len(train)))
    by_distance = weights == "distance" or (weights == "auto" and numeric)
    for k in {1, int(rng.integers(1, len(kept) + 1)), len(kept)}:
        expected = [[oracles.knn(row, y[kept], k, by_distance) for row in cdist(test, train[kept])] for y in labels]
        for largest_k in (k, len(kept)):
            values = learn("knn", train, labels, test, kept, largest_k, k=k, weights=weights).values
            assert_allclose(values, expected, rtol=0, atol=1e-12)


@given(oracles.splits(whole=True), st.sampled_from(WEIGHTS))
def test_renaming_classes_changes_no_prediction(split, weights):
    train, test, kept, rng = split
    y, names, k = rng.integers(0, 4, len(train)), rng.permutation(4), rng.integers(1, len(kept) + 1)
    before, after = (learn("knn", train, labels, test, kept, k=k, weights=weights).values for labels in (y, names[y]))
    assert_array_equal(names[before], after)


@pytest.mark.parametrize(
    ("train", "y", "weights", "winner"),
    [
        pytest.param([2, 1], [0, 1], "uniform", 1, id="the nearer"),
        pytest.param([1, -1], [1, 0], "uniform", 1, id="equally near: the lower row"),
        pytest.param([1, 2, 3, 4, 5], [0, 2, 1, 1, 2], "uniform", 2, id="the nearest row's class is not tied"),
        pytest.param([3, 5, 15, 15], [1, 0, 0, 0], "distance", 1, id="1/3 = 1/5 + 2/15"),
        pytest.param([1, *[9] * 9], [1, *[0] * 9], "distance", 1, id="nine ninths round to more than 1"),
        pytest.param([0, 0, 1e-9], [1, 0, 0], "distance", 1, id="exact matches"),
    ],
)
def test_a_tied_vote_goes_to_the_tied_class_with_the_nearest_neighbour(train, y, weights, winner):
    assert learn("knn", train, y, [0], k=len(y), weights=weights).values.item() == winner


def test_at_distance_zero_only_the_exact_matches_count_and_equally():
    train = [1e-12, 0, 0, 0, 1]
    assert learn("knn", train, [1e9, 1, 2, 6, 1e9], [0], weights="distance").values.item() == 3
    assert_allclose(learn("knn", train, [2, 0, 1, 1, 2], [0], weights="distance").scores[0, 0], [1 / 3, 2 / 3, 0])


def test_auto_weighs_numbers_by_distance_and_classes_equally():
    assert learn("knn", [1, 4, 4], [0.0, 3.0, 3.0], [0], k=3, weights="auto").values.item() == 1
    assert learn("knn", [1, 4, 4], [0, 1, 1], [0], k=3, weights="auto").values.item() == 1
    assert learn("knn", [1, 4, 4], [0, 1, 1], [0], k=3, weights="distance").values.item() == 0


@pytest.mark.parametrize("unit", [1e-310, 1e-170, 1e170])
def test_weights_neither_under_nor_overflow(unit):
    values = learn("knn", [3 * unit, unit, 9 * unit], [8.0, 4.0, 99.0], [0], k=2, weights="distance").values
    assert values.item() == pytest.approx(5)
