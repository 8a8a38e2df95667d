"""A scikit-learn estimator as a learner: fitted on the prototypes' inputs, one label set at a time."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from sweep.arrays import Floats, Labels
from sweep.methods import returns
from sweep.methods.learners.base import Problem
from sweep.methods.method import Unsuited
from sweep.methods.space import handed_over
from sweep.seeds import Seed

_PARAMETER_NAMES: WeakKeyDictionary[type, tuple[str, ...]] = WeakKeyDictionary()  # of classes whose names are fixed


def fit_predict(
    estimator: Any, problem: Problem, y: Labels, n_classes: int, reads_inputs: bool = True
) -> tuple[Labels, Floats | None]:
    """From the prototypes' labels to the test rows' labels (m,) and class scores (m, n_classes), if it gives any."""
    train, test = inputs_of(problem) if reads_inputs else (np.zeros((len(y), 1)), np.zeros((problem.space.n_test, 1)))
    seed_random_states(estimator, problem.seed)
    weights = problem.prototypes.weights
    estimator.fit(train, y.copy(), **({} if weights is None else {"sample_weight": weights}))
    return predictions_of(estimator, problem, test, n_classes)


def predictions_of(estimator: Any, problem: Problem, test: Any, n_classes: int) -> tuple[Labels, Floats | None]:
    if problem.on_fit:
        problem.on_fit(estimator)
    values = returns.labels(estimator.predict(test.copy()), test.shape[0], n_classes)
    if not n_classes or not hasattr(estimator, "classes_"):
        return values, None
    if hasattr(estimator, "predict_proba"):
        return values, _probabilities(estimator, test.copy(), n_classes)
    if hasattr(estimator, "decision_function"):
        return values, _margins(estimator, test.copy(), n_classes)
    return values, None


def inputs_of(problem: Problem) -> tuple[Any, Any]:
    """Of the prototypes and of the test rows, as arrays, SciPy matrices or DataFrames."""
    raw, prototypes = problem.raw, problem.prototypes
    if raw is None:
        return handed_over(prototypes.inputs), handed_over(problem.space.held.test)
    if prototypes.are_generated:
        raise Unsuited("the learner takes the raw inputs, which generated points do not have")
    return raw.table(raw.train[prototypes.space.rows[prototypes.rows]]), raw.table(raw.test)


def _probabilities(estimator: Any, inputs: Any, n_classes: int) -> Floats:
    scores = np.zeros((inputs.shape[0], n_classes))
    # XGBoost and LightGBM answer with two columns even if they have seen one class.
    scores[:, estimator.classes_] = estimator.predict_proba(inputs) if len(estimator.classes_) > 1 else 1.0
    return scores


def _margins(estimator: Any, inputs: Any, n_classes: int) -> Floats | None:
    """None unless there is one finite score for each class. A class that it never saw scores below all others."""
    seen = estimator.classes_
    by_pair = any(value == "ovo" for value in parameters_named(estimator, "decision_function_shape").values())
    if len(seen) < 2 or (by_pair and len(seen) > 2):
        return None
    margins = np.asarray(estimator.decision_function(inputs), np.float64)
    if margins.ndim == 1:
        margins = np.column_stack([-margins, margins])
    if margins.shape != (inputs.shape[0], len(seen)) or not np.isfinite(margins).all():
        return None
    scores = np.full((inputs.shape[0], n_classes), margins.min() - 1)
    scores[:, seen] = margins
    return scores


def own_parameters(estimator: Any) -> dict[str, Any]:
    """Without those of its parts. scikit-learn's `get_params` would read the constructor's signature every time."""
    if not hasattr(estimator, "get_params"):
        return getattr(estimator, "__dict__", {})
    if (names := _PARAMETER_NAMES.get(type(estimator))) is not None:
        return {name: getattr(estimator, name) for name in names}
    params: dict[str, Any] = estimator.get_params(deep=False)
    if getattr(estimator.get_params, "__module__", None) == "sklearn.base":
        _PARAMETER_NAMES[type(estimator)] = tuple(params)
    return params


def parameters_named(estimator: Any, name: str) -> dict[str, Any]:
    """The parameters of this name, also those inside a pipeline."""
    params = own_parameters(estimator)
    is_flat = type(estimator) in _PARAMETER_NAMES and not any(hasattr(value, "get_params") for value in params.values())
    if hasattr(estimator, "get_params") and not is_flat:
        params = estimator.get_params()
    return {path: value for path, value in params.items() if path.rpartition("__")[2] == name}


def set_parameter(estimator: Any, name: str, value: Any) -> None:
    if hasattr(estimator, "set_params"):
        estimator.set_params(**{name: value})
    else:
        setattr(estimator, name, value)


def seed_random_states(estimator: Any, seed: Seed) -> None:
    for path, state in parameters_named(estimator, "random_state").items():
        if state is None:
            set_parameter(estimator, path, int(seed.child(path).rng().random() * 2**31))
