"""A scikit-learn estimator as a learner: fitted on the prototypes' scaled inputs, one label set at a time."""

from typing import Any

import numpy as np

from sweep.arrays import Labels
from sweep.methods.learners.base import Predictions, Problem
from sweep.methods.outside import returns


def nothing_shared(problem: Problem) -> None:
    pass


def fit_predict(estimator: Any, problem: Problem, labels: Labels) -> Predictions:
    (y,) = labels
    space, rows = problem.space, problem.prototypes
    _seed(estimator, problem)
    estimator.fit(space.train_inputs[rows], y[rows])
    values = returns.labels(estimator.predict(space.test_inputs.copy()), len(space.test_inputs), problem.n_classes)
    if not (problem.n_classes and hasattr(estimator, "predict_proba") and hasattr(estimator, "classes_")):
        return Predictions(values[None])
    scores = np.zeros((len(values), problem.n_classes))
    scores[:, estimator.classes_] = estimator.predict_proba(space.test_inputs.copy())
    return Predictions(values[None], scores[None])


def _seed(estimator: Any, problem: Problem) -> None:
    """Fill in every `random_state` that is None, also those inside a pipeline."""
    params = estimator.get_params() if hasattr(estimator, "get_params") else vars(estimator)
    unset = [name for name, value in params.items() if name.rpartition("__")[2] == "random_state" and value is None]
    for name in unset:
        state = int(problem.seed.child(name).rng().random() * 2**31)
        if hasattr(estimator, "set_params"):
            estimator.set_params(**{name: state})
        else:
            setattr(estimator, name, state)
