import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from tests.methods.learning import learn

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

POINTS = np.random.default_rng(0).normal(size=(70, 3))
TRAIN, TEST, ROWS = POINTS[:60], POINTS[60:], np.arange(0, 60, 2)
# Whole numbers, so that rounding decides none of the ties between scikit-learn's splits.
NUMBERS = np.round(5000 + 300 * (TRAIN[:, 0] + TRAIN[:, 1] ** 2))
# Class 1 is among the training rows, but not among the prototypes.
CLASSES = np.where(np.arange(60) == 1, 1, np.array([0, 2, 3])[TRAIN.argmax(axis=1)])
# What the empty seed gives for `random_state`, and for that of a wrapped regressor.
STATE, INNER_STATE = 488019282, 1347552875
NETWORK = {"hidden_layer_sizes": [7], "alpha": 0.5, "max_iter": 20}


@pytest.mark.parametrize(
    ("name", "params", "estimator"),
    [
        ("tree", {}, DecisionTreeClassifier(random_state=STATE)),
        ("tree", {}, DecisionTreeRegressor(random_state=STATE)),
        ("tree", {"max_depth": 1}, DecisionTreeClassifier(max_depth=1, random_state=STATE)),
        ("tree", {"min_samples_leaf": 6}, DecisionTreeRegressor(min_samples_leaf=6, random_state=STATE)),
        ("mlp", {}, MLPClassifier(random_state=STATE)),
        ("mlp", {"hidden": 7, "alpha": 0.5, "epochs": 20}, MLPClassifier(**NETWORK, random_state=STATE)),
        ("linear", {}, LogisticRegression()),
        ("linear", {}, LinearRegression()),
        ("dummy", {}, DummyClassifier()),
        ("dummy", {}, DummyRegressor()),
    ],
)
def test_a_baseline_is_scikit_learn_on_the_prototypes(name, params, estimator):
    y = CLASSES if is_classifier(estimator) else NUMBERS
    found = learn(name, TRAIN, y, TEST, ROWS, **params)
    assert_allclose(found.values[0], estimator.fit(TRAIN[ROWS], y[ROWS]).predict(TEST))
    if is_classifier(estimator):
        assert_allclose(found.scores[0], np.insert(estimator.predict_proba(TEST), 1, 0, axis=1))


def test_the_network_learns_a_standardised_target():
    y = NUMBERS[ROWS]
    network = MLPRegressor(**NETWORK, random_state=INNER_STATE).fit(TRAIN[ROWS], (y - y.mean()) / y.std())
    found = learn("mlp", TRAIN, NUMBERS, TEST, ROWS, hidden=7, alpha=0.5, epochs=20)
    assert_allclose(found.values[0], network.predict(TEST) * y.std() + y.mean())


@pytest.mark.parametrize("name", ["tree", "mlp", "linear", "dummy"])
@pytest.mark.parametrize("y", [CLASSES, NUMBERS], ids=["classes", "numbers"])
def test_one_prototype_gives_its_label(name, y):
    assert learn(name, TRAIN, y, TEST, [1]).values.tolist() == [[y[1]] * len(TEST)]


@pytest.mark.parametrize("name", ["tree", "mlp", "linear", "dummy", "knn", "ecknn", "ewknn", "ewcknn"])
@pytest.mark.parametrize(("factor", "offset"), [(1, 1e8), (1e-8, 0), (1e100, 0), (1e-100, 0)])
def test_predictions_follow_the_targets_units(name, factor, offset):
    y = TRAIN[:, 0] + TRAIN[:, 1] ** 2
    moved = learn(name, TRAIN, y * factor + offset, TEST).values
    assert_allclose((moved - offset) / factor, learn(name, TRAIN, y, TEST).values, atol=1e-5)
