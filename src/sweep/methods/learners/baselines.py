"""scikit-learn's tree, network, linear model and constant, under one name for both tasks."""

import warnings
from collections.abc import Callable
from importlib import import_module
from typing import Any

from sweep.arrays import Labels
from sweep.methods.learners.base import Learner, Predictions, Problem
from sweep.methods.learners.estimator import fit_predict, nothing_shared
from sweep.methods.parameters import Parameter


def _tree(classes: bool, max_depth: int, min_samples_leaf: int) -> Any:
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    make = DecisionTreeClassifier if classes else DecisionTreeRegressor
    return make(max_depth=max_depth or None, min_samples_leaf=min_samples_leaf)


def _mlp(classes: bool, hidden: int, alpha: float, epochs: int) -> Any:
    from sklearn.compose import TransformedTargetRegressor
    from sklearn.neural_network import MLPClassifier, MLPRegressor
    from sklearn.preprocessing import StandardScaler

    network = (MLPClassifier if classes else MLPRegressor)(hidden_layer_sizes=[hidden], alpha=alpha, max_iter=epochs)
    return (
        network if classes else TransformedTargetRegressor(network, transformer=StandardScaler(), check_inverse=False)
    )


def _linear(classes: bool) -> Any:
    from sklearn.linear_model import LinearRegression, LogisticRegression

    return LogisticRegression(max_iter=1000) if classes else LinearRegression()


def _dummy(classes: bool) -> Any:
    from sklearn.dummy import DummyClassifier, DummyRegressor

    return DummyClassifier() if classes else DummyRegressor()


def _baseline(description: str, make: Callable[..., Any], module: str, **parameters: Parameter) -> Learner:
    def predict(shared: None, problem: Problem, labels: Labels, **params: Any) -> Predictions:
        from sklearn.exceptions import ConvergenceWarning

        y, classes = labels[0, problem.prototypes], bool(problem.n_classes)
        # Some of these refuse a single class, which few prototypes can leave.
        estimator = _dummy(classes) if y.min() == y.max() else make(classes, **params)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return fit_predict(estimator, problem, labels)

    return Learner(
        description=description,
        revision=1,
        packages=("sklearn",),
        load=lambda: import_module(f"sklearn.{module}"),
        parameters=parameters,
        prepare=nothing_shared,
        predict=predict,
        batched=False,
        needs_inputs=True,
    )


TREE = _baseline("A CART tree", _tree, "tree", max_depth=Parameter(0), min_samples_leaf=Parameter(1, least=1))
MLP = _baseline(
    "A network with one hidden layer and a standardised target",
    _mlp,
    "neural_network",
    hidden=Parameter(100, least=1),
    alpha=Parameter(1e-4),
    epochs=Parameter(200, least=1),
)
LINEAR = _baseline("Least squares, or logistic regression", _linear, "linear_model")
DUMMY = _baseline("The mean, or the most frequent class", _dummy, "dummy")
