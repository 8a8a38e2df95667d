"""From a table to a checked dataset."""

import re
import textwrap
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from sweep.arrays import Floats, Inputs, Ints, Labels, Mask, SparseRows, by_first_appearance, is_worth_keeping_sparse
from sweep.data import limits
from sweep.data.dataset import ColumnMark, Dataset, Fold, ReadSummary, Source
from sweep.data.findings import Reading, ask, remark, taken
from sweep.data.reading import columns, matrix
from sweep.data.reading.columns import Column
from sweep.data.reading.roles import ColumnRoles
from sweep.data.reading.segments import Numbers, sparse_rows
from sweep.data.reading.table import Table
from sweep.data.text import class_meant, is_coded_by_spelling, sorted_categories, spellings
from sweep.errors import InputError, choices, counted, listing, quoted, warn
from sweep.methods.distances import MATRIX_DISTANCES
from sweep.methods.mixed_distances import MIXED_DISTANCES

NUMERIC_INPUT_ADVICE = "If the column holds categories, list it in `categorical`; if it is no input, in `drop`."
NUMERIC_TARGET_ADVICE = 'If it is a number, write it without units and set task = "regression".'
# An integer target with at most this many values could be either task.
_FEW_VALUES = 30
_TEXTS_ADVICE = 'Free text needs a pipeline with inputs = "raw", or distance = "levenshtein".'
_CREDIT_CHARACTERS = 250


def interpret(source: Source, table: Table, roles: ColumnRoles, n_test: int, folds: dict[int, Fold]) -> Dataset:
    """The last `n_test` rows came from test files."""
    target_name = table.names[roles.target]
    y, classes = _target(Column(table, roles.target), source, roles)
    inputs, categories = _inputs(source, table, roles)
    texts = [] if roles.text is None else list(table.texts(roles.text))
    kept, incomplete = _usable_rows(source, table, roles, _gaps(source, inputs, texts), y)
    is_imputed = incomplete[kept] & (not texts)
    rows = np.flatnonzero(kept)
    labels: Labels = y[kept]
    if classes:
        present, labels = np.unique(labels, return_inverse=True)
        classes = tuple(classes[int(code)] for code in present)
        if len(classes) < 2:
            raise InputError(f"{table.where}: the target {target_name!r} has only one class, {classes[0]!r}.")
    renumbered = np.cumsum(kept) - 1
    data = Dataset(
        name=source.name,
        inputs=inputs if kept.all() else inputs[kept],
        categories=categories,
        target=labels,
        classes=classes,
        other_labels={
            name: _other_labels(Column(table, i), classes, source, rows) for name, i in roles.other_labels.items()
        },
        source_rows=rows,
        n_given_test=int(kept[len(kept) - n_test :].sum()),
        folds={i: Fold(*(renumbered[side[kept[side]]] for side in fold)) for i, fold in folds.items()},
        groups=None if roles.group is None else _groups(Column(table, roles.group), rows, source.group_pattern, roles),
        scale=source.scale or "zscore",
        distance=source.distance,
        window=source.window,
        texts=tuple(texts[row] for row in rows) if texts else (),
        matrix=matrix.read(source, table, rows) if source.matrix else None,
        reading=ReadSummary(
            target=target_name,
            inputs=tuple(table.names[i] for i in roles.inputs),
            nominal=tuple(table.names[i] for i in roles.inputs if i in roles.nominal),
            text="" if roles.text is None else table.names[roles.text],
            left_out=tuple(table.names[i] for i in roles.left_out),
            without_target=int(np.isnan(y).sum()),
            incomplete_dropped=int(incomplete.sum()) if source.missing == "drop" else 0,
            imputed=int(is_imputed.sum()),
            credit=", ".join(textwrap.shorten(text, _CREDIT_CHARACTERS) for text in table.credit if text.strip()),
        ),
    )
    widest = sorted(categories, key=lambda i: -len(categories[i]))[:3]
    advice = f"Drop columns of many categories, such as {', '.join(quoted(data.reading.inputs[i]) for i in widest)}."
    encoded = f"After one-hot encoding, {table.where}", data.n_rows, data.encoded_width
    if not isinstance(data.inputs, SparseRows):
        limits.check_shape(*encoded, advice)
        return data
    limits.check_sparse_shape(*encoded, data.inputs.matrix.nnz + data.n_rows * len(categories), advice)
    return replace(data, inputs=replace(data.inputs, only_sparse=not limits.fits_dense(*encoded[1:])))


def could_be_classes(column: Column) -> Floats | None:
    """The distinct values of a numeric target, if they leave the task open."""
    distinct = np.unique(column.values[np.isfinite(column.values)])
    few = 0 < len(distinct) <= _FEW_VALUES and not (distinct % 1).any()
    return distinct if few and column.position not in column.table.numeric else None


def _target(column: Column, source: Source, roles: ColumnRoles) -> tuple[Floats, tuple[str, ...]]:
    table = column.table
    task = source.task or (table.task if column.position == table.target else None)
    if task is None and (roles.target in roles.categorical or not columns.holds_numbers(column)):
        task = "classification"
    if task == "classification":
        codes, names = _categories(column, "classes", NUMERIC_TARGET_ADVICE)
        known = {
            *names,
            *(name for i in roles.other_labels.values() for name in columns.categories(Column(table, i))[1]),
        }
        if unknown := [name for name, _ in source.rename_classes if name not in known]:
            raise InputError(f"{column.where} has no class {unknown[0]!r} to rename. {choices(unknown[0], names)}")
        return _spelled_alike(column, *_renamed(codes, names, dict(source.rename_classes)), roles)
    if source.rename_classes:
        raise InputError(f'{column.where} holds numbers, so `rename_classes` needs task = "classification".')
    y = columns.numbers(column, 'If the target holds classes, set task = "classification".')
    if task is None and (distinct := could_be_classes(column)) is not None:
        raise InputError(
            f"{table.where}: the target {column.name!r} holds {counted(len(distinct), 'whole number')}, which could be "
            'classes or amounts. Set task = "classification" or task = "regression".'
        )
    return y, ()


def _other_labels(column: Column, classes: tuple[str, ...], source: Source, rows: Ints) -> Floats:
    """A second labelling of the rows, in the target's codes."""
    if not classes:
        return columns.numbers(column, "The noise takes labels from it, which must be numbers as the target's are.")[
            rows
        ]
    coded, names = _renamed(*columns.categories(column), dict(source.rename_classes))
    codes = np.nan_to_num(coded[rows], nan=-1).astype(int)
    meant = np.array([*(class_meant(name, classes) for name in names), None], np.float64)
    if unknown := [names[code] for code in np.unique(codes[codes >= 0]) if np.isnan(meant[code])]:
        example = f"rename_classes = {{ {quoted(unknown[0])} = {quoted(classes[0])} }}"
        marks = [ColumnMark(column.name, name) for name in unknown[:5]]
        ask(
            f"{column.where} has {listing(map(repr, unknown), 5)}, and the target's classes are {listing(classes, 8)}",
            Reading(f"If that stands for a class, say which, as in {example}"),
            Reading("If it means no label", {"missing_values": marks}),
        )
    return np.asarray(meant[codes])


def _renamed(codes: Floats, classes: tuple[str, ...], new_names: dict[str, str]) -> tuple[Floats, tuple[str, ...]]:
    """Classes that get one name become one."""
    if not new_names:
        return codes, classes
    names = [new_names.get(name, name) for name in classes]
    merged, known = sorted_categories(set(names)), ~np.isnan(codes)
    codes[known] = np.array([merged.index(name) for name in names])[codes[known].astype(int)]
    return codes, tuple(merged)


def _spelled_alike(
    column: Column, codes: Floats, names: tuple[str, ...], roles: ColumnRoles
) -> tuple[Floats, tuple[str, ...]]:
    """Names that differ only in their spelling become the commonest of them."""
    if column.position in roles.kept or len(names) > limits.MAX_CATEGORIES or not (variants := spellings(names)):
        return codes, names
    if is_coded_by_spelling(names, variants):
        remark(f"in {column.name!r}, {listing(map(repr, variants[0]), 5)} are different values")
        return codes, names
    sizes = dict(zip(names, np.bincount(codes[~np.isnan(codes)].astype(int), minlength=len(names)), strict=True))
    new_names = {name: max(alike, key=sizes.__getitem__) for alike in variants for name in alike}
    changes = listing((f"{old!r} as {new!r}" for old, new in new_names.items() if old != new), 3)
    taken(f"{column.where} has values that differ only in spelling: read {changes}", {"keep": [column.name]})
    return _renamed(codes, names, new_names)


def _inputs(source: Source, table: Table, roles: ColumnRoles) -> tuple[Inputs, dict[int, tuple[str, ...]]]:
    categories: dict[int, tuple[str, ...]] = {}

    def values_at(position: int) -> Floats:
        column = Column(table, i := roles.inputs[position])
        drop = f"set drop = [{quoted(column.name)}]"
        if source.distance == "dtw":
            if i in roles.categorical:
                raise InputError(f"{column.where} is categorical, so no part of a series: {drop}.")
            return columns.numbers(column, f"If the column is no part of the series, {drop}.")
        if i in roles.categorical or not columns.holds_numbers(column):
            advice = f"If it is an identifier or a date, {drop}. {_TEXTS_ADVICE}"
            coded = columns.categories(column) if source.takes_texts else _categories(column, "categories", advice)
            codes, categories[position] = _spelled_alike(column, *coded, roles)
            if i in roles.missing_as_category:
                codes, categories[position] = _with_gaps_as_category(codes, categories[position])
            return codes
        return columns.numbers(column, NUMERIC_INPUT_ADVICE)

    shape = table.n_rows, len(roles.inputs)
    is_sparse = _sparse_inputs(source, table, roles)
    if not any(is_sparse):
        inputs = np.empty(shape)
        for position in range(shape[1]):
            inputs[:, position] = values_at(position)
        return inputs, categories
    from scipy.sparse import csc_array

    rows = sparse_rows(
        [
            table.segments[i] if is_sparse[position] else [Numbers(csc_array(values_at(position)[:, None]))]
            for position, i in enumerate(roles.inputs)
        ]
    )
    stored, positions = rows.matrix.data, rows.matrix.indices
    stored[np.isin(stored, _marks_of_all(table)) & np.array(is_sparse)[positions]] = np.nan
    if (too_large := np.abs(stored) > columns.LARGEST).any():
        values_at(int(positions[too_large].min()))  # which names the line
    return rows, categories


def _marks_of_all(table: Table) -> list[float]:
    return Column(replace(table, column_marks={}), 0).missing_numbers


def _sparse_inputs(source: Source, table: Table, roles: ColumnRoles) -> list[bool]:
    """For each input, whether to take its sparse segments as they are. Empty if the inputs are to be dense."""
    shape = table.n_rows, len(roles.inputs)
    if table.n_stored is None:
        return []
    if source.distance in MATRIX_DISTANCES:
        limits.check_shape(table.where, *shape, f'distance = "{source.distance}" needs dense inputs.')
        return []
    if 0 in _marks_of_all(table):
        limits.check_shape(table.where, *shape, "It is not sparse while `missing_values` holds 0.")
        return []
    is_sparse = [
        i not in roles.categorical and i not in table.column_marks and table.is_sparse(i) for i in roles.inputs
    ]
    n_stored = table.n_stored + table.n_rows * is_sparse.count(False)
    advice = "Categories are not sparse: list fewer in `categorical`."
    if not any(is_sparse) or (limits.fits_dense(*shape) and not is_worth_keeping_sparse(*shape, n_stored)):
        limits.check_shape(table.where, *shape, advice)
        return []
    limits.check_sparse_shape(table.where, *shape, n_stored, advice)
    return is_sparse


def _categories(column: Column, noun: str, advice: str) -> tuple[Floats, tuple[str, ...]]:
    codes, names = columns.categories(column)
    if len(names) > limits.MAX_CATEGORIES:
        raise InputError(f"{column.where} has {len(names):,} {noun}; the limit is {limits.MAX_CATEGORIES:,}. {advice}")
    return codes, names


def _with_gaps_as_category(codes: Floats, names: tuple[str, ...]) -> tuple[Floats, tuple[str, ...]]:
    """Its name is the empty text, which no other category has."""
    is_gap = np.isnan(codes)
    if not is_gap.any():
        return codes, names
    position = {name: i for i, name in enumerate(sorted({"", *names}))}
    recoded = np.array([*map(position.__getitem__, names), position[""]], np.float64)
    return recoded[np.where(is_gap, -1, codes).astype(int)], tuple(position)


def _gaps(source: Source, inputs: Inputs, texts: list[str]) -> Any:
    """A mask of missing values, as sparse as the inputs: by row and input, or by row and the one text.

    A series may end early, but not be empty.
    """
    if texts:
        return np.array([[not text] for text in texts])
    if isinstance(inputs, SparseRows):
        marked = inputs.matrix.copy()
        marked.data = np.isnan(marked.data)
        marked.eliminate_zeros()
        return marked.tocsc()
    gaps = np.isnan(inputs)
    if source.distance == "dtw":
        gaps[:, 1:] &= ~np.logical_and.accumulate(gaps[:, :0:-1], axis=1)[:, ::-1]
    return np.asarray(gaps)


def _usable_rows(source: Source, table: Table, roles: ColumnRoles, gaps: Any, y: Floats) -> tuple[Mask, Mask]:
    """Which rows to keep, and which of those with a target have gaps."""
    kept = ~np.isnan(y)
    if not kept.any():
        raise InputError(f"{table.where}: the target {table.names[roles.target]!r} has no values.")
    if not kept.all():
        first = table.place(int(kept.argmin()))
        marks = _missing_marks(table.texts(roles.target, np.flatnonzero(~kept)))
        warn(f"{source.name}: dropped {counted(int((~kept).sum()), 'row')} without a target (first: {first}).{marks}")
    incomplete = (gaps.sum(axis=1) > 0) & kept
    if incomplete.any():
        row = int(incomplete.argmax())
        by_column, first_gap = gaps.sum(axis=0), gaps[[row]].nonzero()[1].min()
        column = Column(table, roles.inputs[first_gap] if roles.text is None else roles.text)
        if source.missing != "impute" and roles.text is None and (is_empty := by_column == len(y)).any():
            empty = Column(table, roles.inputs[is_empty.argmax()])
            raise InputError(f"{empty.where} has no values. Set drop = [{quoted(empty.name)}].")
        if source.missing == "error":
            raise column.error(row, 'is a missing value, and missing = "error".')
        if source.missing == "drop":
            kept &= ~incomplete
        elif source.distance == "dtw":
            raise column.error(row, 'is a gap in a series, of which only the end may be empty. Set missing = "drop".')
        with_gaps = [i for i in np.flatnonzero(by_column) if roles.text is None and _has_texts(table, roles.inputs[i])]
        texts = (text for i in with_gaps for text in table.texts(roles.inputs[i], gaps[:, [i]].nonzero()[0]))
        action = "imputing inputs in" if roles.text is None else "keeping an empty text in"
        if source.distance in MIXED_DISTANCES:
            action = f"{source.distance} takes the gaps as they are; for other methods, {action}"
        warn(
            f"{source.name}: {'dropped' if source.missing == 'drop' else action} "
            f"{counted(int(incomplete.sum()), 'row')} with missing values "
            f"(first: {table.place(row)}, column {column.name!r}).{_missing_marks(texts)}"
        )
    if kept.sum() < 2:
        raise InputError(f"{table.where} has {counted(int(kept.sum()), 'usable row')}; at least 2 are needed.")
    return np.asarray(kept), np.asarray(incomplete)


def _has_texts(table: Table, position: int) -> bool:
    """Whether a gap in the column may be spelled as anything but NaN."""
    return bool(Column(table, position).marks) or not table.is_sparse(position)


def _missing_marks(gaps: Iterable[str]) -> str:
    """A sentence on the texts that were read as missing, since NA may be a region."""
    marks = listing(map(repr, sorted(set(gaps) - {""})), 5)
    return marks and f" Read as missing: {marks}; `missing_values` sets which texts are."


def _groups(column: Column, rows: Ints, pattern: str | None, roles: ColumnRoles) -> Ints:
    codes = _spelled_alike(column, *columns.categories(column), roles)[0][rows]
    if np.isnan(codes).any():
        row = int(rows[np.isnan(codes).argmax()])
        marks = _missing_marks([column.text(row)])
        raise column.error(row, f"is a missing value, but every row needs a `group`.{marks}")
    if pattern is None:
        return by_first_appearance(codes)[0]
    parts = [match[1] if match else None for match in map(re.compile(pattern).search, column.texts(rows))]
    if None in parts:
        raise column.error(int(rows[parts.index(None)]), f"does not match group_pattern = {quoted(pattern)}.")
    numbers: dict[str | None, int] = {}
    return np.array([numbers.setdefault(part, len(numbers)) for part in parts], np.int64)
