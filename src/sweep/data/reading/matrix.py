"""Distances that the user computed: a square matrix, or one for each pair."""

from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from sweep.arrays import Floats, Ints
from sweep.data.dataset import Source
from sweep.data.reading import columns, files
from sweep.data.reading.columns import LARGEST, Column
from sweep.data.reading.formats.delimited import headerless_rows, headerless_separator
from sweep.data.reading.table import Table
from sweep.data.text import is_number
from sweep.errors import InputError

# Of the largest entry: a little more than single precision loses.
_ROUNDING = 1e-6


def read(source: Source, rows: Table, kept: Ints) -> Floats:
    """The distances among the kept rows, exactly symmetric."""
    path = source.matrix
    assert path is not None
    if files.matches(path) != [path]:
        raise files.not_found(f"Dataset {source.name!r}", path)
    matrix = _npy(path, rows) if path.suffix.lower() == ".npy" else _delimited(path, source, rows)
    matrix = np.asarray(matrix[np.ix_(kept, kept)], np.float64)

    def entry(i: int, j: int) -> str:
        return f"row {kept[i] + 1}, column {kept[j] + 1} is {float(matrix[i, j])!r}"

    for i, row in enumerate(matrix):
        if not (valid := (row >= 0) & (row <= LARGEST)).all():
            raise InputError(
                f"{path}: {entry(i, int(valid.argmin()))}, but a distance is a number from 0 to {LARGEST:g}."
            )
    slack = _ROUNDING * matrix.max()
    for i, row in enumerate(matrix):
        if row[i] > slack:
            raise InputError(f"{path}: {entry(i, i)}, but a row's distance to itself is 0. Are these similarities?")
        if (differs := np.abs(row[i:] - matrix[i:, i]) > slack).any():
            j = i + int(differs.argmax())
            raise InputError(f"{path} is not symmetric: {entry(i, j)}, but {entry(j, i)}.")
        row[i:] = matrix[i:, i] = (row[i:] + matrix[i:, i]) / 2
        row[i] = 0
    return matrix


def _check_shape(path: Path, shape: tuple[int, ...], rows: Table) -> None:
    size = " × ".join(f"{n:,}" for n in shape)
    if len(shape) != 2 or shape[0] != shape[1]:
        raise InputError(f"{path} is not a square matrix: its shape is {size or 'empty'}.")
    if shape[0] != rows.n_rows:
        raise InputError(f"{path} is {size}, but {rows.where} has {rows.n_rows:,} rows.")


def _npy(path: Path, rows: Table) -> Floats:
    with files.library_errors(path, "an array of numbers"):
        matrix = np.lib.format.open_memmap(path, mode="r")  # which never unpickles
    if matrix.dtype.kind not in "biuf":
        raise InputError(f"{path} holds values of type {matrix.dtype}, not real numbers.")
    if matrix.ndim == 1:
        return _from_pairs(path, matrix, rows)
    _check_shape(path, matrix.shape, rows)
    return matrix


def _from_pairs(path: Path, pairs: Floats, rows: Table) -> Floats:
    """The condensed form, as SciPy's and MATLAB's `pdist` and R's `dist` give it."""
    from scipy.spatial.distance import squareform

    if len(pairs) != (n_pairs := rows.n_rows * (rows.n_rows - 1) // 2):
        raise InputError(
            f"{path} is a vector of {len(pairs):,} distances, but the {rows.n_rows:,} rows of {rows.where} "
            f"make {n_pairs:,} pairs."
        )
    return squareform(np.asarray(pairs, np.float64), checks=False)


def _delimited(path: Path, source: Source, rows: Table) -> Floats:
    lines = enumerate(files.lines(path, source.encoding), 1)
    found = headerless_rows(path, headerless_separator(path, source.encoding), lines)
    head, second = next(found, None), next(found, None)
    if head is None or second is None:
        raise InputError(f"{path} is not a square matrix: it has fewer than two rows.")
    if len(head[1]) == len(second[1]) - 1:  # R leaves out the corner
        head[1].insert(0, "")
    table = Table(str(path), [str(i + 1) for i in range(len(head[1]))]).filled(chain([head, second], found))
    if len(table.names) > 1 and not any(table.texts(-1)):  # a separator ends each line
        del table.names[-1], table.segments[-1], head[1][-1]
    if len(table.names) == 1:
        return _from_pairs(path, columns.numbers(Column(table, 0), "Save the distances without a header."), rows)
    table = _without_names(table, [text.strip() for text in head[1]], rows)
    _check_shape(path, (table.n_rows, len(table.names)), rows)
    table.decimal = columns.decimal_mark(table, list(range(len(table.names))))
    matrix = np.empty((table.n_rows, table.n_rows), order="F")
    for i in range(table.n_rows):
        matrix[:, i] = columns.numbers(Column(table, i), "")
    return matrix


def _are_names(texts: list[str]) -> bool:
    counts = ([str(i + start) for i in range(len(texts))] for start in (0, 1))
    return not any(map(is_number, texts)) or texts in counts


def _without_names(table: Table, top: list[str], rows: Table) -> Table:
    """Numbers are names only if they count the rows, or stand beside a corner that is no number."""
    side = list(table.texts(0))
    both = len(top) == len(side) and not is_number(top[0]) and (len(top) > rows.n_rows or top[1:] == side[1:])
    has_top = both or (len(side) == len(top) + 1 and _are_names(top))
    has_side = both or (len(top) == len(side) + 1 and _are_names(side))
    if has_top and has_side:
        _check_order(table, rows, top[1:], side[1:])
    elif has_top or has_side:
        _check_order(table, rows, top if has_top else side)
    if has_side:
        table = replace(table, names=table.names[1:], segments=table.segments[1:])
    return table.take(np.arange(1, table.n_rows)) if has_top else table


def _check_order(table: Table, rows: Table, names: list[str], row_names: list[str] | None = None) -> None:
    others = [("its row names", row_names)] if row_names else []
    if not any(map(is_number, names)):
        others += [(f"column {name!r} of {rows.where}", list(rows.texts(i))) for i, name in enumerate(rows.names)]
    for what, other in others:
        if other != names and sorted(other) == sorted(names):
            raise InputError(f"{table.where} has the same names as {what}, but in another order. Sort them alike.")
