"""Columns and rows that can be read, but are probably not meant as data."""

from collections.abc import Iterator

import numpy as np

from sweep.arrays import Floats
from sweep.data.dataset import Dataset
from sweep.data.reading.columns import TOTAL, Column
from sweep.data.reading.roles import ColumnRoles
from sweep.data.reading.table import Table
from sweep.data.text import caseless, is_number
from sweep.errors import warn

_SUM_TOLERANCE = 1e-6


def _text_columns(roles: ColumnRoles, data: Dataset) -> list[int]:
    """The positions of the columns that were left out, and of the categorical inputs."""
    return [*roles.left_out, *(roles.inputs[i] for i in data.categories)]


def warn_of_issues(table: Table, roles: ColumnRoles, data: Dataset) -> None:
    for kind in _totals, _repeated_header:
        for message in kind(table, roles, data):
            warn(message)


def _repeated_header(table: Table, roles: ColumnRoles, data: Dataset) -> Iterator[str]:
    """Where no column holds numbers; elsewhere it is an error."""
    name = data.reading.target
    if table.is_spreadsheet and roles.inputs and name in data.classes and not is_number(name):
        rows = data.source_rows[data.target == data.classes.index(name)]
        for i in roles.inputs:
            alike = [caseless(text.lstrip("\ufeff")) == caseless(table.names[i]) for text in table.texts(i, rows)]
            rows = rows[np.array(alike, bool)]
        if len(rows):
            yield f"{table.place(int(rows[0]))} repeats the header, and is read as data. Remove it."


def _totals(table: Table, roles: ColumnRoles, data: Dataset) -> Iterator[str]:
    """The last row of each file, if it has a label such as Total or holds the sums of the rows above."""
    if not table.is_spreadsheet:
        return
    numeric = [data.column(i) for i in range(len(roles.inputs)) if i not in data.categories]
    textual = _text_columns(roles, data)
    if data.classes:
        textual.append(roles.target)
    else:
        numeric.append(data.target)
    if roles.group is not None:
        textual.append(roles.group)
    start = 0
    for end in np.searchsorted(data.source_rows, np.cumsum([len(file.numbers) for file in table.origins])).tolist():
        if end - start > 2:
            row = int(data.source_rows[end - 1])
            labelled = any(_is_lone_total(Column(table, i), row, len(table.origins)) for i in textual)
            filled = [values[start:end] for values in numeric if not np.isnan(values[end - 1])]
            if labelled or 2 * sum(map(_ends_in_sum, filled)) > len(filled):
                yield f"{table.place(row)} looks like a total of the rows above, and is read as data. Remove it."
        start = end


def _is_lone_total(column: Column, row: int, n_files: int) -> bool:
    text = column.text(row)
    return bool(TOTAL.match(text)) and sum(other == text for other in column.texts()) <= n_files


def _ends_in_sum(values: Floats) -> bool:
    above, last = values[:-1], values[-1]
    return bool(
        np.count_nonzero(above) > 3 and last != 0 and abs(np.nansum(above) - last) <= _SUM_TOLERANCE * abs(last)
    )
