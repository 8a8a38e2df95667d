"""An object with `fit_resample`, such as imbalanced-learn's, as a selector."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from sweep.arrays import Floats, Ints, Labels
from sweep.errors import InputError
from sweep.methods import returns
from sweep.methods.learners.estimator import parameters_named
from sweep.methods.method import Cost, Needs
from sweep.methods.selectors.base import GeneratedPoints, Selection, Selector, SelectorRequest
from sweep.methods.space import Columns
from sweep.plugins import parts
from sweep.plugins.class_parameters import Translator
from sweep.plugins.code import Code
from sweep.plugins.estimators import built
from sweep.seeds import Seed

_GUESSED_SECONDS, _GUESSED_SECONDS_PER_PAIR = 5e-3, 5e-9


def sampler_traits(sampler: Any) -> dict[str, Any]:
    if not hasattr(sampler, "fit_resample"):
        raise InputError("it should have an argument `X`, `y` or `distances`, or make an object with `fit_resample`.")
    if any(map(parts.takes_distances, parts.parts_of(sampler))):
        raise InputError(
            'a sampler gets the inputs, so its metric cannot be "precomputed". For the distances, write a '
            "function with an argument `distances`."
        )
    return {"tasks": ("classification",)} if parameters_named(sampler, "sampling_strategy") else {}


def _select(code: Code, request: SelectorRequest, /, **params: Any) -> Selection | GeneratedPoints:
    classes = request.classes
    with code.called(request.rng) as target:
        sampler = built(code, target, params, Translator(classes.names) if classes.names else None)
        parts.prepare_for_fit(sampler, Seed((int(request.rng.random() * 2**53),)), is_regression=not classes.names)
        order = parts.row_order(sampler, request.space, np.arange(len(request.y)))
        inputs: Any = np.ascontiguousarray(request.space.train_inputs[order])
        encoded: Callable[[Any], Floats] = np.asarray
        if code.picks_columns and request.space.columns:
            inputs, encoded = _in_the_files_columns(inputs, request.space.columns)
        y = classes.to_dataset(request.y[order])
        with parts.passing_groups(sampler, None if request.groups is None else request.groups[order], y) as further:
            inputs, labels = sampler.fit_resample(inputs, y, **further)
    stated = np.isin(np.argsort(order), getattr(sampler, "sample_indices_", ()))
    chosen = resampled(request, order, encoded(inputs), labels, None, np.flatnonzero(stated))
    record = parts.record_of(sampler)
    return replace(chosen, record=record) if isinstance(chosen, Selection) else chosen._replace(record=record)


def _in_the_files_columns(inputs: Floats, columns: Columns) -> tuple[Any, Callable[[Any], Floats]]:
    """A DataFrame of prepared numbers and of categories, each in one column, and the way back from such a one."""
    import pandas as pd

    table: dict[str, Any] = {}
    encodings: dict[str, Floats] = {}  # of each category
    blocks = {name: inputs[:, np.flatnonzero(columns.origins == i)] for i, name in enumerate(columns.names)}
    for name, block in blocks.items():
        if block.shape[1] > 1:
            encodings[name], codes = np.unique(block, axis=0, return_inverse=True)
            table[name] = pd.Categorical(codes.ravel())
        else:
            table[name] = block.sum(axis=1)  # 0 for a constant column

    def encoded(returned: Any) -> Floats:
        frame, made = pd.DataFrame(returned, columns=list(table)), []
        for name in (name for name, block in blocks.items() if block.shape[1]):
            values = frame[name].to_numpy(np.float64)
            if name in encodings and not np.isin(values, np.arange(len(encodings[name]))).all():
                raise ValueError(f"made up values between the categories of {name!r}. List it as categorical")
            made.append(encodings[name][values.astype(np.int64)] if name in encodings else values)
        return np.column_stack(made)

    return pd.DataFrame(table), encoded


def resampled(
    request: SelectorRequest, order: Ints, inputs: Any, labels: Any, count: int | None = None, stated_rows: Any = ()
) -> Selection | GeneratedPoints:
    """Rows if that is what the points are, each once. The cube can then list and score them."""
    space, classes = request.space, request.classes
    points = returns.points(inputs, space.train_inputs.shape[1])
    y = classes.to_split(returns.labels(labels, len(points), len(classes.names)))
    if count not in (None, len(points)):
        raise ValueError("returned another number of points than n_prototypes; to choose the size, drop that argument")
    if not len(points):
        return Selection(np.empty(0, np.int64))
    if not len(request.y):
        return GeneratedPoints(points, y)
    is_unchanged = np.array_equal(points, space.train_inputs[order])
    rows = order if is_unchanged else _rows_equal_to(points, y, request, stated_rows)
    if rows is None:
        return GeneratedPoints(points, y)
    corrected = request.y.copy()
    corrected[rows] = y
    return Selection(rows, None if np.array_equal(corrected, request.y) else corrected)


def _rows_equal_to(points: Floats, y: Labels, request: SelectorRequest, stated_rows: Any) -> Ints | None:
    """Of rows with equal inputs, those with the point's label count first, then the stated ones, then the lower."""
    inputs, rows = request.space.train_inputs, np.full(len(points), -1)
    preferred = np.argsort(~np.isin(np.arange(len(inputs)), stated_rows), kind="stable")
    for by_label in (True, False):
        unused: dict[tuple[bytes, Any], list[int]] = defaultdict(list)
        for row in preferred[~np.isin(preferred, rows)][::-1]:
            unused[inputs[row].tobytes(), by_label and request.y[row]].append(row)
        for point in np.flatnonzero(rows < 0):
            if equal := unused[points[point].tobytes(), by_label and y[point]]:
                rows[point] = equal.pop()
    # Copies of a row, as an oversampler makes them, are no other rows relabelled.
    known = {(inputs[row].tobytes(), request.y[row]) for row in rows[request.y[rows] == y]}
    copies = any((points[point].tobytes(), y[point]) in known for point in np.flatnonzero(request.y[rows] != y))
    return None if copies or (rows < 0).any() else rows


def sampler_as_selector(code: Code) -> Selector:
    return Selector(
        **code.method_fields,
        needs=Needs(labels=True, inputs=True),
        cost=lambda size, params: Cost(_GUESSED_SECONDS + _GUESSED_SECONDS_PER_PAIR * size.n_train**2),
        select=partial(_select, code),
        chooses_size=True,
    )
