"""The tables of several files as one."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from sweep.arrays import Ints
from sweep.data import cells
from sweep.data.limits import check_shape
from sweep.data.table import Origin, Table, fold
from sweep.errors import InputError, listing


def joined(tables: Iterable[Table]) -> Table:
    """Rows follow on, and columns are matched by name. The first table is used up."""
    whole, *others = _within_limits(tables)
    for other in others:
        if whole.filler is not None:
            _widen(whole, other.names)
            _widen(other, whole.names)
        for i, own in _matched(whole, other):
            whole.cells[i] += other.cells[own]
            if (declared := whole.nominal.get(i)) is not None:
                whole.nominal[i] = list(dict.fromkeys([*declared, *(other.nominal.get(own) or ())]))
        whole.origins += other.origins
    return whole


def _within_limits(tables: Iterable[Table]) -> list[Table]:
    found: list[Table] = []
    n_rows = width = 0
    for table in tables:
        n_rows, width = n_rows + table.n_rows, max(width, len(table.names))
        check_shape(f"With the files before it, {table.where}", n_rows, width)
        found.append(table)
    return [table for table in found if table.n_rows] or found[:1]


def _widen(table: Table, names: list[str]) -> None:
    known = set(table.names)
    lacking = [name for name in names if name not in known]
    table.names += lacking
    table.cells += [[np.broadcast_to(np.float64(table.filler), table.n_rows)] for _ in lacking]


def _matched(whole: Table, other: Table) -> list[tuple[int, int]]:
    ours, theirs = list(map(fold, whole.names)), list(map(fold, other.names))
    if sorted(ours) != sorted(theirs):
        odd = sorted(set(ours) ^ set(theirs) or {name for name in ours if ours.count(name) != theirs.count(name)})
        raise InputError(f"{other.where} and {whole.where} differ in their columns: {listing(odd)}.")
    # Columns that share a name keep their order.
    orders = (sorted(range(len(ours)), key=lambda i: (names[i], i)) for names in (ours, theirs))
    return list(zip(*orders, strict=True))


def cut(table: Table, rows: Ints) -> Table:
    """Only these rows, which are ascending."""
    origins, start = [], 0
    for prefix, numbers in table.origins:
        origins.append(Origin(prefix, numbers[rows[(start <= rows) & (rows < start + len(numbers))] - start]))
        start += len(numbers)
    return replace(table, cells=[list(cells.picked(parts, rows)) for parts in table.cells], origins=origins)
