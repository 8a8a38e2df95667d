"""A scikit-learn transformer as a part of a space. Test rows reach it one at a time, so none sees another."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

import numpy as np

from sweep.arrays import TASKS, Floats, Labels
from sweep.errors import InputError
from sweep.methods.classes import Classes
from sweep.methods.learners.estimator import seed_random_states
from sweep.methods.method import Cost, Method, Needs, Params, Size
from sweep.methods.outside.class_parameters import Translator
from sweep.methods.outside.code import Code
from sweep.methods.outside.estimators import built, check_parameters, made, refuses_negative_inputs, tasks_of
from sweep.methods.raw_inputs import RawInputs, how_columns_are_picked
from sweep.methods.space import Space
from sweep.seeds import Seed, seed_global_generators

# Their transformers ignore labels, unless their tags ask for them. A tag alone does not tell: SelectKBest has none.
_UNSUPERVISED_MODULES = (
    *("cluster", "compose", "decomposition", "feature_extraction", "feature_selection._variance_threshold", "impute"),
    *("kernel_approximation", "manifold", "pipeline", "preprocessing", "random_projection"),
)
_EQUAL_OUTPUTS = 1e-10  # of the largest
_GUESSED_SECONDS_PER_ROW, _GUESSED_SECONDS_PER_VALUE = 2e-4, 1e-7
_COPIES_OF_INPUTS = 3


@dataclass(frozen=True, kw_only=True)
class Transform(Method):
    # From (space, raw inputs or None, y or None, classes, seed, **params) to the space's new inputs.
    transform: Callable[..., tuple[Floats, Floats]]


def examined_transformers(code: Code, settings: Iterable[Params]) -> list[Code]:
    """Build the transformer with each setting, to refuse bad ones early and to learn what it needs."""
    codes = []
    with code.imported() as target:
        for params in settings:
            transformer = made(code, target, code.arguments(params))
            if not (hasattr(transformer, "fit") and hasattr(transformer, "transform")):
                raise InputError(
                    "a transform needs the methods `fit` and `transform`, to place rows that it never saw."
                )
            check_parameters(transformer, params)
            reads_labels = _reads_labels(transformer)
            tasks = tasks_of(transformer) if reads_labels else TASKS
            positive_only = refuses_negative_inputs(transformer)
            variant = replace(code, tasks=tasks, reads_labels=reads_labels, positive_only=positive_only)
            codes.append(replace(variant, picks_columns=how_columns_are_picked(transformer)))
    return codes


def _reads_labels(transformer: Any) -> bool:
    """As in a pipeline it gets them, unless it is known to ignore them. One fit then serves every noise setting."""
    if len(inspect.signature(transformer.fit).parameters) < 2:
        return False
    nested = transformer.get_params().values() if hasattr(transformer, "get_params") else []
    modules = tuple(f"sklearn.{name}" for name in _UNSUPERVISED_MODULES)
    return not all(
        type(part).__module__.startswith(modules) and not part.__sklearn_tags__().target_tags.required
        for part in (transformer, *nested)
        if hasattr(part, "fit")
    )


def _transform(
    code: Code, space: Space, raw: RawInputs | None, y: Labels | None, classes: Classes, seed: Seed, /, **params: Any
) -> tuple[Floats, Floats]:
    seed_global_generators(seed.rng())
    transformer = built(code, code.load(), params, Translator(classes.names) if classes.names else None)
    seed_random_states(transformer, seed)
    train_inputs, test_inputs = (raw.train, raw.test) if raw else (space.train_inputs, space.test_inputs)
    handed_over: Callable[[Floats], Any] = raw.table if raw else np.copy
    data = (handed_over(train_inputs),) if y is None else (handed_over(train_inputs), classes.to_dataset(y))
    if hasattr(transformer, "fit_transform"):
        train = _columns(transformer.fit_transform(*data), space.n_train)
    else:
        transformer.fit(*data)
        train = _columns(transformer.transform(handed_over(train_inputs)), space.n_train)
    test = np.empty((len(space.test_inputs), train.shape[1]))
    for i, row in enumerate(test_inputs):
        test[i : i + 1] = _columns(transformer.transform(handed_over(row[None])), 1, train.shape[1])
    _equalise_duplicates(space, train, test)
    return train, test


def _columns(returned: Any, n_rows: int, width: int | None = None) -> Floats:
    inputs = np.array(returned.toarray() if hasattr(returned, "toarray") else returned, np.float64, order="C")
    if inputs.ndim != 2 or len(inputs) != n_rows or not inputs.shape[1] or width not in (None, inputs.shape[1]):
        raise ValueError("returned no table with a row for each row, and the same columns for all, one at least")
    if not np.isfinite(inputs).all():
        raise ValueError("returned NaN or infinity. Test rows are transformed one at a time")
    return inputs


def _equalise_duplicates(space: Space, train: Floats, test: Floats) -> None:
    """BLAS rounds a row by its place. A training row's duplicates get its very values, and so stay at distance 0."""
    first_rows: dict[bytes, int] = {}
    for i, row in enumerate(space.train_inputs):
        first_rows.setdefault(row.tobytes(), i)
    slack = _EQUAL_OUTPUTS * np.abs(train).max()
    for inputs, outputs in ((space.train_inputs, train), (space.test_inputs, test)):
        firsts = np.array([first_rows.get(row.tobytes(), -1) for row in inputs], np.int64)
        equal = (firsts >= 0) & (np.abs(outputs - train[firsts]).max(axis=1) <= slack)
        outputs[equal] = train[firsts[equal]]


def _transform_cost(size: Size, params: Params) -> Cost:
    n_values = (size.n_train + size.n_test) * size.width
    seconds = _GUESSED_SECONDS_PER_ROW * size.n_test + _GUESSED_SECONDS_PER_VALUE * n_values
    return Cost(seconds, _COPIES_OF_INPUTS * n_values)


@lru_cache(256)
def as_transform(code: Code) -> Transform:
    return Transform(
        description=code.path,
        revision=code.revision,
        tasks=code.tasks,
        load=code.load,
        needs=Needs(inputs=True, raw_inputs=code.picks_columns == "name", labels=code.reads_labels),
        cost=_transform_cost,
        transform=partial(_transform, code),
    )
