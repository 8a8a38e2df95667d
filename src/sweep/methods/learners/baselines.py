"""scikit-learn's tree, network, linear model and constant, under one name for both tasks."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from sweep.arrays import Floats, Labels
from sweep.methods.learners.base import Learner, Predictions, Problem, linear_cost
from sweep.methods.learners.estimator import fit_predict
from sweep.methods.method import TIES, Correction, Cost, Needs, Parameter, Params, Size

_TARGET_STEPS = 2.0**32
_FLOATS_PER_NODE = 8  # of a tree, beside one for each class
_BATCH_ROWS, _COPIES_OF_WEIGHTS = 200, 7  # in scikit-learn's training of a network


class _RegressionTree:
    """scikit-learn's, whose splits depend on the target's units: its sums cancel, and its tolerance is absolute.

    The splits are found on a centred target in whole steps, whose sums are exact. The leaves hold the true means.
    """

    def __init__(self, **options: Any) -> None:
        self._options = options
        self.random_state: int | None = None

    def fit(self, inputs: Floats, y: Floats, sample_weight: Floats | None = None) -> None:
        from sklearn.tree import DecisionTreeRegressor

        centred = y - np.median(y)
        steps = np.round(centred / np.abs(centred).max() * _TARGET_STEPS)
        self._tree = DecisionTreeRegressor(**self._options, random_state=self.random_state)
        leaves = self._tree.fit(inputs, steps, sample_weight).apply(inputs)
        totals = np.bincount(leaves, sample_weight)
        self._means = np.bincount(leaves, y if sample_weight is None else y * sample_weight) / np.where(
            totals, totals, 1
        )

    def predict(self, inputs: Floats) -> Floats:
        return np.asarray(self._means[self._tree.apply(inputs)])


def _tree(classes: bool, max_depth: int, min_samples_leaf: int) -> Any:
    from sklearn.tree import DecisionTreeClassifier

    make = DecisionTreeClassifier if classes else _RegressionTree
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


def _predict(make: Callable[..., Any], problem: Problem, labels: Labels, **params: Any) -> Predictions:
    (y,), classes = problem.prototypes.labels(labels), bool(problem.n_classes)
    # Some of these refuse a single class, which few prototypes can leave.
    estimator = _dummy(classes) if y.min() == y.max() else make(classes, **params)
    values, scores = fit_predict(estimator, problem, y, problem.n_classes, reads_inputs=make is not _dummy)
    if make is _tree and scores is not None:
        is_best = scores == scores.max(axis=1, keepdims=True)
        if is_best.sum() > len(values) and problem.space.has_ties:  # copies of a row leave its leaf undecided
            values = problem.winners(is_best)
    return Predictions(values[None], None if scores is None else scores[None])


def _tree_cost(size: Size, params: Params) -> Cost:
    n_leaves = size.n_prototypes / params["min_samples_leaf"]
    if params["max_depth"]:
        n_leaves = min(n_leaves, 2 ** min(params["max_depth"], 62))
    return Cost(linear_cost(2e-3, 1e-5)(size, params).seconds, 2 * n_leaves * (_FLOATS_PER_NODE + size.n_classes))


def _mlp_cost(size: Size, params: Params) -> Cost:
    n_activations = max(size.n_test, 3 * min(_BATCH_ROWS, size.n_prototypes))
    per_hidden_unit = _COPIES_OF_WEIGHTS * (size.width + size.n_classes) + n_activations
    return Cost(linear_cost(0.02, 4e-4)(size, params).seconds, params["hidden"] * per_hidden_unit)


def _linear_model_cost(size: Size, params: Params) -> Cost:
    return Cost(linear_cost(2e-3, 2e-6)(size, params).seconds, 2 * size.n_prototypes * size.n_classes)


def _baseline(description: str, make: Callable[..., Any], module: str, **declared: Any) -> Learner:
    return Learner(
        description=description,
        revision=1,
        packages=("sklearn",),
        load=partial(import_module, f"sklearn.{module}"),
        warm_up=partial(import_module, f"sklearn.{module}"),
        predict=partial(_predict, make),
        batched=False,
        takes_weights=True,
        needs=Needs(inputs=make is not _dummy, takes_sparse=True),
        **declared,
    )


TREE = _baseline(
    "A CART tree",
    _tree,
    "tree",
    parameters={"max_depth": Parameter(0), "min_samples_leaf": Parameter(1, least=1)},
    corrections=(
        Correction("regression", 2, "the splits of `tree` no longer depend on the target's units"),
        TIES._replace(task="classification"),
    ),
    cost=_tree_cost,
)
MLP = _baseline(
    "A network with one hidden layer and a standardised target",
    _mlp,
    "neural_network",
    parameters={"hidden": Parameter(100, least=1), "alpha": Parameter(1e-4), "epochs": Parameter(200, least=1)},
    cost=_mlp_cost,
)
LINEAR = _baseline("Least squares, or logistic regression", _linear, "linear_model", cost=_linear_model_cost)
DUMMY = _baseline("The mean, or the most frequent class", _dummy, "dummy", cost=linear_cost(1e-3, 0))
