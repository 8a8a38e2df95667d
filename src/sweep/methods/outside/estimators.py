"""An estimator class, or a function that returns an estimator, as a learner."""

from collections.abc import Iterable
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np

from sweep.arrays import TASKS, Floats, Labels, Task, is_only_sparse
from sweep.errors import InputError, near_miss, warn
from sweep.methods.distances import needs_dense
from sweep.methods.learners.base import Learner, Predictions, Problem, linear_cost
from sweep.methods.learners.estimator import fit_predict
from sweep.methods.method import Needs, Params, Unsuited
from sweep.methods.outside.class_parameters import Translator
from sweep.methods.outside.code import CLASS_CODES, Code, declared_parameters
from sweep.methods.raw_inputs import how_columns_are_picked
from sweep.methods.space import FEWER_COLUMNS_ADVICE, Space
from sweep.seeds import seed_global_generators

_TASKS: dict[str | None, tuple[Task, ...]] = {"classifier": ("classification",), "regressor": ("regression",)}
_GUESSED_COST = linear_cost(0.02, 1e-4)
_XGBOOST_ON_HOLES = "Invalid classes inferred from unique values"


def examined(code: Code, settings: Iterable[Params]) -> list[Code]:
    """Build the estimator with each setting, to refuse bad ones early and to learn what it needs."""
    variants: dict[tuple[object, ...], Code] = {}
    codes = []
    unchecked: dict[str, str] = {}
    with code.imported() as target:
        for params in settings:
            estimator = made(code, target, code.arguments(params))
            tasks = tasks_of(estimator)
            # A stack of classifiers shows its `predict` only once it is fitted.
            predicts = hasattr(estimator, "predict") or (tasks != TASKS and hasattr(type(estimator), "predict"))
            if not (hasattr(estimator, "fit") and predicts):
                raise InputError("a learner needs the methods `fit` and `predict`.")
            check_parameters(estimator, params)
            unchecked |= _undeclared(estimator, params)
            positive, picks = refuses_negative_inputs(estimator), how_columns_are_picked(estimator)
            sparse = takes_sparse_inputs(estimator)
            variant = replace(code, tasks=tasks, positive_only=positive, picks_columns=picks, takes_sparse=sparse)
            codes.append(variants.setdefault((tasks, positive, picks, sparse), variant))
    for name, hint in unchecked.items():
        warn(f"{code.path} takes any key, but declares no parameter {name!r}, which may have no effect. {hint}".strip())
    return codes


def check_parameters(estimator: Any, params: Params) -> None:
    """scikit-learn's own check, which it otherwise makes only in `fit`. Also of the parts that `params` reach."""
    parts = estimator.get_params() if hasattr(estimator, "get_params") and any("__" in name for name in params) else {}
    for part in (estimator, *(parts.get(name.rpartition("__")[0]) for name in params)):
        if part is not None and hasattr(part, "_parameter_constraints") and hasattr(part, "_validate_params"):
            part._validate_params()


def tasks_of(estimator: Any) -> tuple[Task, ...]:
    return _TASKS.get(getattr(_tags(estimator), "estimator_type", None), TASKS)


def _tags(estimator: Any) -> Any:
    return estimator.__sklearn_tags__() if hasattr(estimator, "__sklearn_tags__") else None


def refuses_negative_inputs(estimator: Any) -> bool:
    return _input_tag(estimator, "positive_only")


def takes_sparse_inputs(estimator: Any) -> bool:
    return _input_tag(estimator, "sparse")


def check_takes(code: Code, space: Space) -> None:
    """Before a run, that is known only of inputs that no transform has made."""
    if is_only_sparse(space.held.train) and not code.takes_sparse:
        raise Unsuited(needs_dense(code.path, FEWER_COLUMNS_ADVICE))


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


def _predict(code: Code, problem: Problem, labels: Labels, /, **params: Any) -> Predictions:
    check_takes(code, problem.prototypes.space)
    classes = problem.classes
    seed_global_generators(problem.seed.rng())
    values, scores = _in_dataset_codes(code, params, problem, classes.to_dataset(problem.prototypes.labels(labels)[0]))
    return Predictions(
        classes.to_split(values)[None], None if scores is None else scores[None, :, classes.dataset_codes]
    )


def _in_dataset_codes(code: Code, params: Params, problem: Problem, y: Labels) -> tuple[Labels, Floats | None]:
    """The estimator gets these codes too, unless a class is lacking and the hole would do harm."""
    names = problem.classes.names
    present = np.isin(np.arange(len(names)), y)
    present_first = np.argsort(~present, kind="stable")
    translator = Translator([names[dataset_code] for dataset_code in present_first], int(present.sum()))
    estimator = built(code, code.load(), params, translator if names else None)
    # An ensemble closes holes before it passes the labels on, which would shift a parameter to another class.
    if not translator.used:
        try:
            return fit_predict(estimator, problem, y, len(names))
        except ValueError as error:
            if _XGBOOST_ON_HOLES not in str(error):
                raise
        estimator = built(code, code.load(), params)
    consecutive = np.argsort(present_first)
    values, scores = fit_predict(estimator, problem, consecutive[y], len(names))
    return present_first[values], None if scores is None else scores[:, consecutive]


@lru_cache(256)
def as_learner(code: Code, raw_inputs: bool) -> Learner:
    return Learner(
        description=code.path,
        revision=code.revision,
        corrections=(CLASS_CODES,),
        tasks=code.tasks,
        load=code.load,
        predict=partial(_predict, code),
        batched=False,
        needs=Needs(inputs=True, raw_inputs=raw_inputs, takes_sparse=code.takes_sparse),
        cost=_GUESSED_COST,
    )
