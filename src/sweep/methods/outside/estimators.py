"""An estimator class, or a function that returns an estimator, as a learner."""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

from sweep.arrays import TASKS, Labels, Task
from sweep.errors import InputError
from sweep.methods.learners.base import Learner, Predictions, Problem
from sweep.methods.learners.estimator import fit_predict, nothing_shared
from sweep.methods.outside.code import Code, imported
from sweep.methods.parameters import Params
from sweep.seeds import seed_global_generators

_TASKS: dict[str | None, tuple[Task, ...]] = {"classifier": ("classification",), "regressor": ("regression",)}


def examined(code: Code, settings: Iterable[Params]) -> list[Code]:
    """Build the estimator with each setting, to refuse bad ones early and to learn its task."""
    by_tasks: dict[tuple[Task, ...], Code] = {}
    codes = []
    with imported(code.path, code.files) as make:
        for params in settings:
            estimator = make(**params)
            if not (hasattr(estimator, "fit") and hasattr(estimator, "predict")):
                raise InputError("a learner needs the methods `fit` and `predict`.")
            # scikit-learn's own check, which it otherwise makes only in `fit`.
            if hasattr(estimator, "_parameter_constraints") and hasattr(estimator, "_validate_params"):
                estimator._validate_params()
            tags = estimator.__sklearn_tags__() if hasattr(estimator, "__sklearn_tags__") else None
            tasks = _TASKS.get(getattr(tags, "estimator_type", None), TASKS)
            codes.append(by_tasks.setdefault(tasks, replace(code, tasks=tasks)))
    return codes


def _predict(code: Code, shared: None, problem: Problem, labels: Labels, /, **params: Any) -> Predictions:
    seed_global_generators(problem.seed.rng())
    return fit_predict(code.load()(**params), problem, labels)


@lru_cache(256)
def as_learner(code: Code) -> Learner:
    return Learner(
        description=code.path,
        revision=code.revision,
        tasks=code.tasks,
        load=code.load,
        prepare=nothing_shared,
        predict=partial(_predict, code),
        batched=False,
        needs_inputs=True,
    )
