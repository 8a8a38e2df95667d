"""An estimator class, or a function that returns an estimator, as a learner."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np

from sweep.arrays import TASKS, Floats, Ints, Labels, Task, is_only_sparse
from sweep.errors import InputError, near_miss, warn
from sweep.methods.distances import needs_dense
from sweep.methods.learners.base import Learner, Predictions, Problem, linear_cost
from sweep.methods.learners.estimator import inputs_of, predictions_of
from sweep.methods.method import Cost, Needs, Params, Record, Size, Unsuited
from sweep.methods.space import FEWER_COLUMNS_ADVICE, Space, matrix_cost
from sweep.plugins import parts
from sweep.plugins.class_parameters import Translator
from sweep.plugins.code import CLASS_CODES, Code, declared_parameters

_TASKS: dict[str | None, tuple[Task, ...]] = {"classifier": ("classification",), "regressor": ("regression",)}
_GUESSED_COST = linear_cost(0.02, 1e-4)
_XGBOOST_ON_HOLES = "Invalid classes inferred from unique values"
_CLUSTERS = (
    "it predicts the numbers of clusters, which are no classes or targets. For clusters as prototypes, set "
    'selector = "kmeans". If your class does learn the labels, its first base should be ClassifierMixin or '
    "RegressorMixin."
)
_UNSUPERVISED: dict[str | None, str] = {
    "clusterer": _CLUSTERS,
    "density_estimator": _CLUSTERS,
    "outlier_detector": "it is an outlier detector, which ignores the labels and predicts −1 or 1. To drop the "
    "outliers before another learner, name as the `filter` a function of `X` that returns "
    "`detector.fit_predict(X) == 1`.",
}
_Answer = tuple[Labels, Floats | None, Record]  # the test rows' labels and class scores, and the estimator's record


def examined(traits_of: Callable[[Any], dict[str, Any]], code: Code, settings: Iterable[Params]) -> list[Code]:
    """Build the estimator, transformer or sampler with each setting, to refuse bad ones and to learn what it needs.

    `traits_of` checks it for its role, and gives the fields of the code that depend on that.
    """
    codes, unchecked = [], dict[str, str]()
    with code.imported() as target:
        for params in settings:
            estimator = made(code, target, code.arguments(params))
            traits = traits_of(estimator)
            parts.refuse_fitted_parts(estimator)
            _check_parameters(estimator, params)
            takes_distances = parts.takes_distances(estimator)
            traits |= {
                "takes_distances": takes_distances,
                "positive_only": not takes_distances and _input_tag(estimator, "positive_only"),
                "takes_sparse": _input_tag(estimator, "sparse"),
                "picks_columns": parts.how_columns_are_picked(estimator),
                "last_position": parts.last_position(estimator),
                "corrections": code.corrections + parts.corrections_of(estimator),
            }
            codes.append(_variant(code, **traits))
            unchecked |= _undeclared(estimator, params)
    for name, hint in unchecked.items():
        warn(f"{code.path} takes any key, but declares no parameter {name!r}, which may have no effect. {hint}".strip())
    return codes


def learner_traits(estimator: Any) -> dict[str, Any]:
    tasks = tasks_of(estimator)
    if kind := _UNSUPERVISED.get(getattr(_tags(estimator), "estimator_type", None)):
        raise InputError(kind)
    # A stack of classifiers shows its `predict` only once it is fitted.
    predicts = hasattr(estimator, "predict") or (tasks != TASKS and hasattr(type(estimator), "predict"))
    if not (hasattr(estimator, "fit") and predicts):
        raise InputError("a learner needs the methods `fit` and `predict`.")
    return {"tasks": tasks}


_variant: Callable[..., Code] = lru_cache(256)(replace)  # so that settings with the same traits share one


def _check_parameters(estimator: Any, params: Params) -> None:
    """scikit-learn's own check, which it otherwise makes only in `fit`. Also of the parts that `params` reach."""
    parts = estimator.get_params() if hasattr(estimator, "get_params") and any("__" in name for name in params) else {}
    for part in (estimator, *(parts.get(name.rpartition("__")[0]) for name in params)):
        if part is not None and hasattr(part, "_parameter_constraints") and hasattr(part, "_validate_params"):
            part._validate_params()


def tasks_of(estimator: Any) -> tuple[Task, ...]:
    return _TASKS.get(getattr(_tags(estimator), "estimator_type", None), TASKS)


def _tags(estimator: Any) -> Any:
    return estimator.__sklearn_tags__() if hasattr(estimator, "__sklearn_tags__") else None


def check_takes(code: Code, space: Space) -> None:
    """That it can work on the space's inputs. Before a run, that is known only of the dataset's as a whole."""
    if is_only_sparse(space.held.train) and not code.takes_sparse:
        raise Unsuited(needs_dense(code.path, FEWER_COLUMNS_ADVICE))
    if code.picks_columns == "position" and space.columns:
        names, origins = space.columns
        moved = np.flatnonzero(np.bincount(origins, minlength=len(names)) != 1)
        if len(moved) and moved[0] <= code.last_position:
            raise Unsuited(moved_columns(code, names[moved[0]]))


def moved_columns(code: Code, first: str) -> str:
    return (
        f"{code.path} picks columns by position, but the prepared inputs have them elsewhere from {first!r} on, since "
        'categories are encoded and constant columns dropped. Pick them by name or, for a learner, set inputs = "raw"'
    )


def _input_tag(estimator: Any, name: str) -> bool:
    """Of a pipeline, that of its first step."""
    with suppress(AttributeError, TypeError):
        first = estimator.steps[0][1] if hasattr(estimator, "steps") else estimator
        return bool(getattr(_tags(first).input_tags, name))
    return False


def _undeclared(estimator: Any, params: Params) -> dict[str, str]:
    """The keys that it has swallowed as `**kwargs`, each with the name that may have been meant."""
    declared = declared_parameters(type(estimator))
    if not declared:
        return {}
    swallowed = estimator.get_params(deep=False).keys() - set(declared)
    return {name: near_miss(name, declared) for name in params if name in swallowed}


def nested_parameters(code: Code) -> list[str] | None:
    """Such as `svc__C`, of the estimator that a function or a class makes. None if its arguments must tell."""
    if code.required:
        return None
    with code.imported() as target:
        estimator = made(code, target, {})
        return [name for name in estimator.get_params() if "__" in name] if hasattr(estimator, "get_params") else []


def made(code: Code, target: Any, arguments: dict[str, Any]) -> Any:
    """An estimator, transformer or sampler that shares nothing with any other."""
    afterwards = {name: value for name, value in arguments.items() if code.sets_afterwards(name)}
    given = {name: value for name, value in arguments.items() if name not in afterwards}
    estimator = _unshared(target if code.is_made else target(**given))
    parts.let_catboost_be_cloned()
    if parts.holds_fitted_catboost(estimator):
        from sklearn.base import clone

        estimator = clone(estimator)
    if afterwards:
        estimator.set_params(**afterwards)
    return estimator


def built(code: Code, target: Any, params: Params, translator: Translator | None = None) -> Any:
    """As `made`, but its parameters name classes by their codes."""
    hides_parameters = isinstance(target, type) and not hasattr(target, "get_params")
    if translator is None or hides_parameters:
        return made(code, target, code.arguments(params, translator))
    estimator = made(code, target, code.arguments(params))
    translator.estimator(estimator)
    if translator.used:
        from sklearn.base import clone

        return clone(estimator, safe=False)  # a constructor may have passed the names on
    # A function may have put an argument that names a class where no parameter shows it.
    arguments = code.arguments(params, translator)
    return made(code, target, arguments) if translator.used else estimator


def _unshared(estimator: Any) -> Any:
    """A function may return one object every time, and a default argument may be a list that `fit` changes."""
    try:
        return deepcopy(estimator)
    except (TypeError, ValueError, RuntimeError):  # it holds a lock, a module or a pointer
        return estimator


def _predict(code: Code, inputs: str, problem: Problem, labels: Labels, /, **params: Any) -> Predictions:
    if inputs == "prepared":
        check_takes(code, problem.prototypes.space)
    classes = problem.classes
    y = classes.to_dataset(problem.prototypes.labels(labels)[0])
    with code.called(problem.seed.rng()) as target:
        build, fit = partial(built, code, target, params), partial(_fit_predict, inputs, problem)
        values, scores, record = _in_dataset_codes(build, fit, classes.names, y)
    return Predictions(
        classes.to_split(values)[None], None if scores is None else scores[None, :, classes.dataset_codes], record
    )


def _in_dataset_codes(
    build: Callable[..., Any], fit: Callable[[Any, Labels], _Answer], names: Sequence[str], y: Labels
) -> _Answer:
    """The estimator gets these codes too, unless a class is lacking and the hole would do harm."""
    present = np.bincount(y, minlength=len(names)) > 0 if names else np.zeros(0, bool)
    present_first = np.argsort(~present, kind="stable")
    translator = Translator([names[dataset_code] for dataset_code in present_first], int(present.sum()))
    estimator = build(translator if names else None)
    # An ensemble closes holes before it passes the labels on, which would shift a parameter to another class.
    if not translator.used:
        try:
            return fit(estimator, y)
        except ValueError as error:
            if _XGBOOST_ON_HOLES not in str(error):
                raise
        estimator = build()
    consecutive = np.argsort(present_first)
    values, scores, record = fit(estimator, consecutive[y])
    return present_first[values], None if scores is None else scores[:, consecutive], record


def _fit_predict(inputs: str, problem: Problem, estimator: Any, y: Labels) -> _Answer:
    (space, rows, *_), n_classes = problem.prototypes, len(problem.classes.names)
    groups = space.of_rows(problem.groups)

    def inputs_in(order: Ints | slice) -> tuple[Any, Any]:
        if inputs == "distances":
            return distances_to(space, rows[order])
        return inputs_of(replace(problem, prototypes=problem.prototypes._replace(rows=rows[order])))

    parts.prepare_for_fit(estimator, problem.seed, is_regression=not n_classes)
    order = parts.row_order(estimator, space, rows, gets_raw_inputs=inputs == "raw")
    parts.keep_folds(estimator, order, lambda: inputs_in(slice(None))[0], y, None if groups is None else groups[rows])
    (train, test), y = inputs_in(order), y[order]
    with parts.passing_groups(estimator, None if groups is None else groups[rows[order]], y) as further:
        weights = None if space.weights is None else space.weights[rows[order]]
        estimator.fit(train, y, **further, **parts.passing_weights(estimator, weights))
    return *predictions_of(estimator, problem, test, n_classes), parts.record_of(estimator)


def distances_to(space: Space, rows: Ints) -> tuple[Floats, Floats]:
    """To these training rows, from themselves and from the test rows."""
    train = space.magnitudes(space.distances(rows, rows))
    test = space.magnitudes(space.distances(np.arange(space.n_test), rows, "test"))
    if not (np.isfinite(train).all() and np.isfinite(test).all()):
        raise Unsuited("some distances are infinite, which an estimator does not take")
    return train, test


def _cost(inputs: str, size: Size, params: Params) -> Cost:
    seconds, floats = _GUESSED_COST(size, params)
    if inputs != "distances":
        return Cost(seconds, floats)
    matrices = matrix_cost(size.n_prototypes * (size.n_prototypes + size.n_test), size.width, size.distance)
    return Cost(seconds + matrices.seconds, 2 * matrices.floats)  # it makes a copy


@lru_cache(256)
def as_learner(code: Code, inputs: str) -> Learner:
    """`inputs` is "prepared", "raw" or "distances"."""
    on_distances = inputs == "distances"
    return Learner(
        **code.method_fields,
        corrections=(CLASS_CODES,),
        predict=partial(_predict, code, inputs),
        batched=False,
        takes_weights=True,  # or else it says so when it is built
        needs=Needs(inputs=not on_distances, raw_inputs=inputs == "raw", takes_sparse=code.takes_sparse),
        weighs_distances=lambda params, task: on_distances,
        cost=partial(_cost, inputs),
    )
