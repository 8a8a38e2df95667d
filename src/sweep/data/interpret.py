"""From a table to a checked dataset."""

from collections.abc import Iterable

import numpy as np

from sweep.arrays import Floats, Ints, Labels, Mask, by_first_appearance
from sweep.data import columns, limits, matrix, roles, suspects
from sweep.data.columns import Column
from sweep.data.dataset import Dataset, Fold, Reading, Source
from sweep.data.roles import Roles
from sweep.data.table import Table
from sweep.errors import InputError, counted, listing, quoted, warn
from sweep.methods.distances import MATRIX_DISTANCES

# An integer target with at most this many values could be either task.
_FEW_VALUES = 30


def interpret(source: Source, table: Table, n_test: int = 0, folds: dict[int, Fold] | None = None) -> Dataset:
    """The last `n_test` rows came from test files."""
    if source.distance in MATRIX_DISTANCES and table.n_rows > limits.MAX_MATRIX_ROWS:
        raise InputError(
            f'{table.where} has {table.n_rows:,} rows; the limit under distance = "{source.distance}" '
            f"is {limits.MAX_MATRIX_ROWS:,}. Use a sample of its rows."
        )
    role = roles.assign(source, table)
    decimal = decimal_of(source, table, role)
    y, classes = _target(Column(table, role.target, decimal), source, role.target in role.categorical)
    inputs, categories = _inputs(source, table, role, decimal)
    texts = [] if role.text is None else list(Column(table, role.text).texts())
    kept, n_incomplete = _usable_rows(source, table, role, _gaps(source, inputs, texts), y)
    rows = np.flatnonzero(kept)
    labels: Labels = y[kept]
    if classes:
        present, labels = np.unique(labels, return_inverse=True)
        classes = tuple(classes[int(code)] for code in present)
        if len(classes) < 2:
            raise InputError(
                f"{table.where}: the target {table.names[role.target]!r} has only one class, {classes[0]!r}."
            )
    renumbered = np.cumsum(kept) - 1
    data = Dataset(
        name=source.name,
        inputs=inputs if kept.all() else inputs[kept],
        categories=categories,
        target=labels,
        classes=classes,
        source_rows=rows,
        n_given_test=int(kept[len(kept) - n_test :].sum()),
        folds={i: Fold(*(renumbered[own[kept[own]]] for own in fold)) for i, fold in (folds or {}).items()},
        groups=None if role.group is None else _groups(Column(table, role.group, decimal), rows),
        scale=source.scale,
        distance=source.distance,
        window=source.window,
        texts=tuple(texts[row] for row in rows) if texts else (),
        matrix=matrix.read(source, table, rows) if source.matrix else None,
        reading=Reading(
            target=table.names[role.target],
            inputs=tuple(table.names[i] for i in role.inputs),
            left_out=tuple(table.names[i] for i in role.left_out),
            without_target=int(np.isnan(y).sum()),
            incomplete_dropped=n_incomplete if source.missing == "drop" else 0,
            imputed=n_incomplete if source.missing == "impute" and not texts else 0,
            newest_first=suspects.newest_first(table, [*role.left_out, *(role.inputs[i] for i in categories)]),
        ),
    )
    _check_encoded_shape(table, data)
    if source.path is not None or source.data is not None:  # the catalogue's sets are known
        suspects.warn_of(source, table, role, data, decimal)
    return data


def decimal_of(source: Source, table: Table, role: Roles) -> str:
    unsettled = [i for i in (*role.inputs, role.target) if i not in role.categorical and table.typed_by_hand]
    return source.decimal or columns.decimal_mark(table, unsettled)


def could_be_classes(column: Column) -> Floats | None:
    """The distinct values of a numeric target, if they leave the task open."""
    distinct = np.unique(column.values[np.isfinite(column.values)])
    few = 0 < len(distinct) <= _FEW_VALUES and not (distinct % 1).any()
    return distinct if few and column.position not in column.table.numeric else None


def _target(column: Column, source: Source, categorical: bool) -> tuple[Floats, tuple[str, ...]]:
    table = column.table
    task = source.task or (table.task if column.position == table.target else None)
    if task is None and (categorical or not _is_numeric(column)):
        task = "classification"
    if task == "classification":
        codes, classes = columns.categories(column)
        _check_count(column, classes, "classes", suspects.NUMERIC_TARGET)
        return codes, classes
    y = columns.numbers(column, 'If the target holds classes, set task = "classification".')
    if task is None and (distinct := could_be_classes(column)) is not None:
        raise InputError(
            f"{table.where}: the target {column.name!r} holds {counted(len(distinct), 'whole number')}, which could be "
            'classes or amounts. Set task = "classification" or task = "regression".'
        )
    return y, ()


def _is_numeric(column: Column) -> bool:
    return column.position in column.table.numeric or columns.holds_numbers(column)


def _inputs(source: Source, table: Table, role: Roles, decimal: str) -> tuple[Floats, dict[int, tuple[str, ...]]]:
    inputs, categories = np.empty((table.n_rows, len(role.inputs))), {}
    for position, i in enumerate(role.inputs):
        column = Column(table, i, decimal)
        drop = f"set drop = [{quoted(column.name)}]"
        if source.distance == "dtw":
            if i in role.categorical:
                raise InputError(
                    f"{table.where}: column {column.name!r} is categorical, so no part of a series: {drop}."
                )
            inputs[:, position] = columns.numbers(column, f"If the column is no part of the series, {drop}.")
        elif i in role.categorical or not _is_numeric(column):
            inputs[:, position], categories[position] = columns.categories(column)
            advice = f"If it is an identifier, a date or free text, {drop}."
            _check_count(column, categories[position], "categories", advice)
        else:
            way_out = "If the column holds categories, list it in `categorical`; if it is no input, in `drop`."
            inputs[:, position] = columns.numbers(column, way_out)
    return inputs, categories


def _check_count(column: Column, names: tuple[str, ...], noun: str, advice: str) -> None:
    if len(names) > limits.MAX_CATEGORIES:
        raise InputError(
            f"{column.table.where}: column {column.name!r} has {len(names):,} {noun}; "
            f"the limit is {limits.MAX_CATEGORIES:,}. {advice}"
        )


def _check_encoded_shape(table: Table, data: Dataset) -> None:
    widest = sorted(data.categories, key=lambda i: -len(data.categories[i]))[:3]
    names = ", ".join(quoted(data.reading.inputs[i]) for i in widest)
    advice = f"Drop columns of many categories, such as {names}."
    limits.check_shape(f"After one-hot encoding, {table.where}", data.n_rows, data.encoded_width, advice)


def _gaps(source: Source, inputs: Floats, texts: list[str]) -> Mask:
    """By row and input, or by row and the one text. A series may end early, though not at once."""
    if texts:
        return np.array([[not text] for text in texts])
    gaps = np.isnan(inputs)
    if source.distance == "dtw":
        gaps[:, 1:] &= ~np.logical_and.accumulate(gaps[:, :0:-1], axis=1)[:, ::-1]
    return np.asarray(gaps)


def _usable_rows(source: Source, table: Table, role: Roles, gaps: Mask, y: Floats) -> tuple[Mask, int]:
    """Which rows to keep, and how many of those with a target have gaps."""
    kept = ~np.isnan(y)
    if not kept.any():
        raise InputError(f"{table.where}: the target {table.names[role.target]!r} has no values.")
    if not kept.all():
        first = table.place(int(kept.argmin()))
        marks = _marks(Column(table, role.target).texts(np.flatnonzero(~kept)))
        warn(f"{source.name}: dropped {counted(int((~kept).sum()), 'row')} without a target (first: {first}).{marks}")
    incomplete = gaps.any(axis=1) & kept
    if incomplete.any():
        row = int(incomplete.argmax())
        column = Column(table, role.inputs[gaps[row].argmax()] if role.text is None else role.text)
        if source.missing != "impute" and role.text is None:
            for name in (table.names[role.inputs[i]] for i in np.flatnonzero(gaps.all(axis=0))):
                raise InputError(f"{table.where}: column {name!r} has no values. Set drop = [{quoted(name)}].")
        if source.missing == "error":
            raise column.error(row, 'is a missing value, and missing = "error".')
        if source.missing == "drop":
            kept &= ~incomplete
        elif source.distance == "dtw":
            raise column.error(row, 'is a gap in a series, of which only the end may be empty. Set missing = "drop".')
        holed = np.flatnonzero(gaps.any(axis=0)) if role.text is None else ()
        marks = _marks(text for i in holed for text in Column(table, role.inputs[i]).texts(np.flatnonzero(gaps[:, i])))
        action = "imputing inputs in" if role.text is None else "keeping an empty text in"
        warn(
            f"{source.name}: {'dropped' if source.missing == 'drop' else action} "
            f"{counted(int(incomplete.sum()), 'row')} with missing values "
            f"(first: {table.place(row)}, column {column.name!r}).{marks}"
        )
    if kept.sum() < 2:
        raise InputError(f"{table.where} has {counted(int(kept.sum()), 'usable row')}; at least 2 are needed.")
    return np.asarray(kept), int(incomplete.sum())


def _marks(gaps: Iterable[str]) -> str:
    """A sentence on the texts that were taken for gaps, since NA may be a region."""
    marks = listing(map(repr, sorted(set(gaps) - {""})), 5)
    return marks and f" Read as missing: {marks}; `missing_values` sets which texts are."


def _groups(column: Column, rows: Ints) -> Ints:
    codes = columns.categories(column)[0][rows]
    if np.isnan(codes).any():
        row = int(rows[np.isnan(codes).argmax()])
        raise column.error(row, f"is a missing value, but every row needs a `group`.{_marks([column.text(row)])}")
    return by_first_appearance(codes)[0]
