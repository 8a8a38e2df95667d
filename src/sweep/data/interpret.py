"""From tables of text to a checked dataset."""

import numpy as np

from sweep.arrays import Floats, Labels, Mask
from sweep.data import columns, matrix
from sweep.data.columns import Column
from sweep.data.dataset import Dataset, Source
from sweep.data.table import Table, fold
from sweep.errors import InputError, counted, warn
from sweep.methods.distances import MATRIX_DISTANCES

MAX_CATEGORIES = 1_000
MAX_MATRIX_ROWS = 20_000
# An integer target with at most this many values could be either task.
_FEW_VALUES = 30


def interpret(source: Source, table: Table, test: Table | None = None) -> Dataset:
    by_index = _columns(table, test)
    target = table.column(source.target, "target") if source.target is not None else table.target
    assert target is not None
    dropped = {table.column(name, "drop") for name in source.drop}
    if target in dropped:
        raise InputError(f"{table.path}: `drop` names the target, {table.names[target]!r}.")
    used = [i for i in range(len(table.names)) if i not in dropped | table.unused | {target}]
    n_rows = len(by_index[target].texts)
    if source.distance in MATRIX_DISTANCES and n_rows > MAX_MATRIX_ROWS:
        raise InputError(f"{table.path} has {n_rows:,} rows; the limit for {source.distance} is {MAX_MATRIX_ROWS:,}.")
    texts = []
    if source.distance == "levenshtein":
        if source.text is None and len(used) != 1:
            raise InputError(f"{table.path}: say which column holds the texts, with `text`.")
        texts, used = by_index[used[0] if source.text is None else table.column(source.text, "text")].texts, []
    elif not used and source.matrix is None:
        raise InputError(f"{table.path} has no input column beside the target.")
    forced = {table.column(name, "categorical") for name in source.categorical} | set(table.nominal)
    unsettled = [by_index[i] for i in (*used, target) if i not in forced and table.commas_may_be_decimal]
    decimal = source.decimal or columns.decimal_mark(unsettled)

    y, classes = _target(by_index[target], source, table, target, decimal, target in forced)
    inputs = np.empty((len(y), len(used)))
    categories = {}
    for position, i in enumerate(used):
        column = by_index[i]
        if i in forced or (i not in table.numeric and not columns.holds_numbers(column, decimal)):
            inputs[:, position], categories[position] = columns.categories(column, decimal, table.nominal.get(i))
            advice = f'If it is an identifier, a date or free text, set drop = ["{column.name}"].'
            _check_categories(table, column, categories[position], "categories", advice)
        else:
            way_out = "If the column holds categories, list it in `categorical`."
            inputs[:, position] = columns.numbers(column, decimal, way_out)

    if source.distance == "dtw":
        for position in categories:
            raise by_index[used[position]].error(0, "is not a number, as a series needs. List the column in `drop`.")
        ended = np.logical_and.accumulate(np.isnan(inputs)[:, ::-1], axis=1)[:, ::-1]
        ended[:, 0] = False
        for row, position in np.argwhere(np.isnan(inputs) & ~ended).tolist():
            raise by_index[used[position]].error(row, "is a gap in a series; only its end may be empty.")
    checked = inputs[:, :0] if source.distance == "dtw" else inputs
    kept = _usable_rows(source, table, [by_index[i] for i in (*used, target)], checked, y)
    labels: Labels = y[kept]
    if classes:
        present, labels = np.unique(labels, return_inverse=True)
        classes = tuple(classes[int(code)] for code in present)
        if len(classes) < 2:
            raise InputError(f"{table.path}: the target {table.names[target]!r} has only one class, {classes[0]!r}.")
    return Dataset(
        name=source.name,
        inputs=inputs[kept],
        categories=categories,
        target=labels,
        classes=classes,
        source_rows=np.flatnonzero(kept),
        n_given_test=int(kept[len(table.rows) :].sum()),
        scale=source.scale,
        distance=source.distance,
        window=source.window,
        texts=tuple(text for text, keep in zip(texts, kept, strict=False) if keep),
        matrix=matrix.read(source.matrix, n_rows, np.flatnonzero(kept)) if source.matrix else None,
    )


def _columns(table: Table, test: Table | None) -> list[Column]:
    """The columns of the table, followed by those of the same names in the test table."""
    for part in filter(None, (table, test)):
        if not part.rows:
            raise InputError(f"{part.path} has no rows of data.")
    texts = [list(column) for column in zip(*table.rows, strict=True)]
    if test:
        ours, theirs = list(map(fold, table.names)), list(map(fold, test.names))
        if sorted(ours) != sorted(theirs):
            odd = sorted(set(ours) ^ set(theirs))
            raise InputError(f"{test.path} and {table.path} differ in their columns: {', '.join(odd)}.")
        for i, column in enumerate(texts):
            own = i if ours == theirs else test.column(table.names[i], "column")
            column.extend(row[own] for row in test.rows)

    def place(row: int) -> str:
        part, row = (test, row - len(table.rows)) if test and row >= len(table.rows) else (table, row)
        return f"{part.path}, line {part.lines[row]}"

    return [Column(name, column, place) for name, column in zip(table.names, texts, strict=True)]


def _target(
    column: Column, source: Source, table: Table, index: int, decimal: str, categorical: bool
) -> tuple[Floats, tuple[str, ...]]:
    task = source.task
    if task is None and (categorical or not columns.holds_numbers(column, decimal)):
        task = "classification"
    if task == "classification":
        codes, classes = columns.categories(column, decimal, table.nominal.get(index))
        advice = 'If it is a number, write it without units and set task = "regression".'
        _check_categories(table, column, classes, "classes", advice)
        return codes, classes
    y = columns.numbers(column, decimal, 'If the target holds classes, set task = "classification".')
    distinct = np.unique(y[~np.isnan(y)])
    if task is None and index not in table.numeric and 0 < len(distinct) <= _FEW_VALUES and not (distinct % 1).any():
        raise InputError(
            f"{table.path}: the target {column.name!r} holds {counted(len(distinct), 'whole number')}, which could be "
            'classes or amounts. Set task = "classification" or task = "regression".'
        )
    return y, ()


def _check_categories(table: Table, column: Column, names: tuple[str, ...], noun: str, advice: str) -> None:
    found = f"{table.path}: column {column.name!r} has {len(names):,} {noun}"
    if len(names) > MAX_CATEGORIES:
        raise InputError(f"{found}; the limit is {MAX_CATEGORIES:,}. {advice}")
    if len(names) > max(10, len(column.texts) / 2):
        warn(f"{found} in {len(column.texts):,} rows. {advice}")
    spellings: dict[str, str] = {}
    for name in names:
        if (other := spellings.setdefault(fold(name), name)) != name:
            warn(f"{found}, among them both {other!r} and {name!r}. If they mean the same, spell them alike.")
            break


def _usable_rows(source: Source, table: Table, used: list[Column], inputs: Floats, y: Floats) -> Mask:
    kept = ~np.isnan(y)
    if not kept.all():
        first = used[0].place(int(kept.argmin()))
        warn(f"{source.name}: dropped {counted(int((~kept).sum()), 'row')} without a target (first: {first}).")
    gaps = np.isnan(inputs) & kept[:, None]
    if gaps.any():
        row, position = map(int, np.argwhere(gaps)[0])
        if source.missing == "error":
            raise used[position].error(row, 'is a missing value, and missing = "error".')
        incomplete = gaps.any(axis=1)
        action = "dropped" if source.missing == "drop" else "imputing inputs in"
        warn(
            f"{source.name}: {action} {counted(int(incomplete.sum()), 'row')} with missing values "
            f"(first: {used[0].place(row)}, column {used[position].name!r})."
        )
        if source.missing == "drop":
            kept &= ~incomplete
    if kept.sum() < 2:
        raise InputError(f"{table.path} has {counted(int(kept.sum()), 'usable row')}; at least 2 are needed.")
    return np.asarray(kept)
