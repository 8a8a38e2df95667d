"""A scikit-learn transformer as a part of a space. No test row sees another in it."""

import inspect
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import pairwise
from typing import Any

import numpy as np

from sweep.arrays import Floats, Inputs, Ints, Labels, SparseRows, dense, is_only_sparse, stored_values
from sweep.errors import InputError
from sweep.methods.classes import Classes
from sweep.methods.method import Cost, Method, Needs, Params, Size
from sweep.methods.raw_inputs import RawInputs
from sweep.methods.space import Space, handed_over
from sweep.plugins import parts
from sweep.plugins.class_parameters import Translator
from sweep.plugins.code import Code
from sweep.plugins.estimators import built, check_takes, distances_to, tasks_of
from sweep.seeds import Seed

# Their transformers ignore labels, unless their tags ask for them. A tag alone does not tell: SelectKBest has none.
_UNSUPERVISED_MODULES = (
    *("cluster", "compose", "decomposition", "feature_extraction", "feature_selection._variance_threshold", "impute"),
    *("kernel_approximation", "manifold", "pipeline", "preprocessing", "random_projection"),
)
# What these make of a row depends on no other row of the call. Not so NMF, which stops when all rows have converged,
# or those that search neighbours, whose metric may take its scale from the call.
_ROW_BY_ROW = re.compile(
    r"sklearn\.(preprocessing|feature_selection|feature_extraction\.text|random_projection|kernel_approximation"
    r"|cross_decomposition|discriminant_analysis|impute\._base|neighbors\._nca|cluster\._kmeans"
    r"|decomposition\._(pca|incremental_pca|kernel_pca|truncated_svd|fastica|factor_analysis))\b"
)
_ROWS_IN_A_BATCH = 1024
_EQUAL_OUTPUTS = 1e-10  # of the largest
_GUESSED_SECONDS_PER_ROW, _GUESSED_SECONDS_PER_VALUE = 2e-4, 1e-7
_COPIES_OF_INPUTS = 3


@dataclass(frozen=True, kw_only=True)
class Transform(Method):
    # From (space, raw inputs or None, y or None, groups or None, classes, seed, **params) to the new space.
    transform: Callable[..., Space]


def transformer_traits(transformer: Any) -> dict[str, Any]:
    if not (hasattr(transformer, "fit") and hasattr(transformer, "transform")):
        raise InputError("a transform needs the methods `fit` and `transform`, to place rows that it never saw.")
    return {"tasks": tasks_of(transformer), "reads_labels": True} if _reads_labels(transformer) else {}


def _reads_labels(transformer: Any) -> bool:
    """As in a pipeline it gets them, unless it is known to ignore them. One fit then serves every noise setting."""
    if len(inspect.signature(transformer.fit).parameters) < 2:
        return False
    modules = tuple(f"sklearn.{name}" for name in _UNSUPERVISED_MODULES)
    return not all(
        type(part).__module__.startswith(modules) and not part.__sklearn_tags__().target_tags.required
        for part in parts.parts_of(transformer)
    )


def _transform(
    code: Code,
    space: Space,
    raw: RawInputs | None,
    y: Labels | None,
    groups: Ints | None,
    classes: Classes,
    seed: Seed,
    /,
    **params: Any,
) -> Space:
    if not (code.takes_distances or raw):
        check_takes(code, space)
    with code.called(seed.rng()) as target:
        transformer = built(code, target, params, Translator(classes.names) if classes.names else None)
        parts.prepare_for_fit(transformer, seed, is_regression=not classes.names)
        order = parts.row_order(transformer, space, np.arange(space.n_train), gets_raw_inputs=bool(raw))
        y = None if y is None else classes.to_dataset(y)
        if (np.diff(order) > 0).all():
            train, test = _transformed(code, transformer, space, raw, y, groups)
        else:
            y, groups = (None if values is None else values[order] for values in (y, groups))
            raw = raw and raw._replace(train=raw.train[order])
            train, test = _transformed(code, transformer, space.subset(order), raw, y, groups)
            train = train[np.argsort(order)]
    transformed = space.derived(train, test)
    transformed.record = parts.record_of(transformer)
    return transformed


def _transformed(
    code: Code, transformer: Any, space: Space, raw: RawInputs | None, y: Labels | None, groups: Ints | None
) -> tuple[Inputs, Inputs]:
    keeps_sparse = is_only_sparse(space.held.train) and not code.takes_distances
    if code.takes_distances:
        space = Space(*distances_to(space, np.arange(space.n_train)))
    train_inputs, test_inputs = space.held if keeps_sparse else (space.train_inputs, space.test_inputs)
    copy_of: Callable[[Any], Any] = (lambda rows: handed_over(rows).copy()) if keeps_sparse else np.copy
    if raw:
        train_inputs, test_inputs, copy_of = raw.train, raw.test, raw.table
    data = (copy_of(train_inputs),) if y is None else (copy_of(train_inputs), y)
    with parts.passing_groups(transformer, groups, y) as further:
        if hasattr(transformer, "fit_transform"):
            returned = transformer.fit_transform(*data, **further)
        else:
            transformer.fit(*data, **further)
            returned = transformer.transform(copy_of(train_inputs))
    train = _columns(returned, space.n_train, keeps_sparse=keeps_sparse)
    width, step = train.shape[1], _ROWS_IN_A_BATCH if _treats_rows_alone(transformer) else 1
    batches = (test_inputs[top : top + step] for top in range(0, space.n_test, step))
    outputs = ((transformer.transform(copy_of(batch)), len(batch)) for batch in batches)
    if isinstance(train, SparseRows):
        return train, _stacked(train, (_checked(SparseRows.of(rows), n, width) for rows, n in outputs))
    test = np.concatenate([train[:0], *(dense(_columns(rows, n, width)) for rows, n in outputs)])
    _equalise_duplicates(space, train, test)
    return train, test


def _treats_rows_alone(fitted: Any) -> bool:
    """Whether it is known to. A subclass is not, since it has another module."""
    if fitted is None or isinstance(fitted, str):  # a step that passes its columns on, or drops them
        return True
    module, held = type(fitted).__module__, getattr(fitted, "__dict__", {})
    if "transform" in held or not module.startswith("sklearn."):
        return False
    if steps := held.get("steps") or held.get("transformer_list") or held.get("transformers_"):
        return all(_treats_rows_alone(step[1]) for step in steps)
    if (function := held.get("func")) is not None:  # FunctionTransformer's
        return isinstance(function, np.ufunc) and function.signature is None
    return bool(_ROW_BY_ROW.match(module))


def _columns(returned: Any, n_rows: int, width: int | None = None, keeps_sparse: bool = False) -> Inputs:
    """With `keeps_sparse`, a large sparse result stays so."""
    if keeps_sparse and hasattr(returned, "tocsr") and (rows := SparseRows.unplanned(returned)).only_sparse:
        return _checked(rows, n_rows, width)
    inputs = np.array(returned.toarray() if hasattr(returned, "toarray") else returned, np.float64, order="C")
    return _checked(inputs, n_rows, width)


def _checked(inputs: Inputs, n_rows: int, width: int | None) -> Inputs:
    shape = inputs.shape
    if len(shape) != 2 or shape[0] != n_rows or not shape[1] or width not in (None, shape[1]):
        raise ValueError("returned no table with a row for each row, and the same columns for all, one at least")
    if not np.isfinite(stored_values(inputs)).all():
        raise ValueError("returned NaN or infinity. It may be given test rows one at a time")
    return inputs


def _stacked(like: SparseRows, rows: Iterable[Inputs]) -> SparseRows:
    from scipy.sparse import vstack

    return replace(like, matrix=vstack([like.matrix[:0], *(SparseRows.of(row).matrix for row in rows)], format="csr"))


def _equalise_duplicates(space: Space, train: Floats, test: Floats) -> None:
    """BLAS rounds a row by its place. A training row's duplicates get its very values, and so stay at distance 0."""
    first_rows: dict[bytes, int] = {}
    for i, row in enumerate(_row_bytes(space.held.train)):
        first_rows.setdefault(row, i)
    slack = _EQUAL_OUTPUTS * np.abs(train).max()
    for inputs, outputs in zip(space.held, (train, test), strict=True):
        firsts = np.array([first_rows.get(row, -1) for row in _row_bytes(inputs)], np.int64)
        equal = (firsts >= 0) & (np.abs(outputs - train[firsts]).max(axis=1) <= slack)
        outputs[equal] = train[firsts[equal]]


def _row_bytes(inputs: Inputs) -> Iterator[bytes]:
    if not isinstance(inputs, SparseRows):
        return (row.tobytes() for row in inputs)
    columns, values = inputs.matrix.indices.astype(np.int64), inputs.matrix.data
    return (columns[a:b].tobytes() + values[a:b].tobytes() for a, b in pairwise(inputs.matrix.indptr))


def _transform_cost(size: Size, params: Params) -> Cost:
    n_values = (size.n_train + size.n_test) * size.width
    seconds = _GUESSED_SECONDS_PER_ROW * size.n_test + _GUESSED_SECONDS_PER_VALUE * n_values
    return Cost(seconds, _COPIES_OF_INPUTS * n_values)


@lru_cache(256)
def as_transform(code: Code) -> Transform:
    return Transform(
        **code.method_fields,
        needs=Needs(
            inputs=not code.takes_distances,
            matrix=code.takes_distances,
            raw_inputs=code.picks_columns == "name",
            labels=code.reads_labels,
            takes_sparse=code.takes_sparse,
        ),
        cost=_transform_cost,
        transform=partial(_transform, code),
    )
