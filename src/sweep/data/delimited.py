"""CSV and its relatives."""

from contextlib import suppress
from itertools import islice
from pathlib import Path

from sweep.data.dataset import Source
from sweep.data.table import Table, fold, read_text, records
from sweep.errors import InputError, choices, warn

_SEPARATORS = (",", ";", "\t", "|")
_HEADER_WITHIN = 30  # rows; what comes before the header is a title


def read(path: Path, source: Source) -> Table:
    if source.target is None:
        raise InputError(f"{path}: say which column to predict, with `target`.")
    text = read_text(path, source.encoding)
    if not text.strip():
        raise InputError(f"{path} is empty.")
    separators = (source.sep,) if source.sep else _SEPARATORS
    heads = {sep: _head(path, text, sep) for sep in _fitting(text, separators)}
    if not any(heads.values()):  # then no separator is to blame, so let the error out
        next(records(path, text, next(iter(heads))), None)
    sep, header_line, names = _header(path, heads, source.target) if source.header else _numbered(path, heads)
    table = Table(path, names, [], [], commas_may_be_decimal=True)
    for line, row in records(path, text, sep):
        if line > header_line:
            table.add(line, row)
        elif line < header_line and len(row) == len(names) and all(row):
            warn(f"{path}: line {line} is left out, as it comes before the header on line {header_line}.")
    for column, name in enumerate(names):
        if not name and not any(row[column] for row in table.rows):  # a spreadsheet's padding
            table.unused.add(column)
        names[column] = name or f"column{column + 1}"
        if not name and column not in table.unused and names[column] not in source.drop:
            raise InputError(
                f"{path}, line {header_line}: column {column + 1} has no name. If it numbers the rows, "
                f'set drop = ["{names[column]}"]; if it is an input, name it.'
            )
    return table


def _fitting(text: str, separators: tuple[str, ...]) -> list[str]:
    return [sep for sep in separators if sep in text] or [separators[0]]


def _head(path: Path, text: str, sep: str) -> list[tuple[int, list[str]]]:
    """The first rows, as far as they can be read: a wrong separator makes errors of its own."""
    rows = []
    with suppress(InputError):
        for row in islice(records(path, text[: 2**22], sep), _HEADER_WITHIN):
            rows.append(row)
    return rows


Heads = dict[str, list[tuple[int, list[str]]]]


def _header(path: Path, heads: Heads, target: str) -> tuple[str, int, list[str]]:
    """The header is the row that names the target, which also tells the separator."""
    found = [
        (line, sum(map(bool, row)), sep, row)
        for sep, rows in heads.items()
        for line, row in rows
        if fold(target) in map(fold, row)
    ]
    if found:
        # A title may name the target, and so may a row of data, which is one wider if row numbers have no name.
        most = max(width for _, width, _, _ in found)
        line, _, sep, row = min(found, key=lambda one: (one[1] < max(2, most - 1), one[0], -one[1]))
        return sep, line, row
    widest = max((row for rows in heads.values() for _, row in rows[:1]), key=len, default=[])
    raise InputError(
        f"{path}: target = {target!r} is not a column. {choices(target, widest)} "
        "If these are not the columns' names, set `sep` or `header = false`."
    )


def _numbered(path: Path, heads: Heads) -> tuple[str, int, list[str]]:
    widths = {sep: {len(row) for _, row in rows} for sep, rows in heads.items()}
    even = [sep for sep in heads if len(widths[sep]) == 1 and widths[sep] != {1}]
    fitting = even or [sep for sep in heads if heads[sep]]
    if len(fitting) != 1:
        raise InputError(f"{path}: cannot tell what separates the values. Set `sep`.")
    return fitting[0], 0, [f"column{i + 1}" for i in range(len(heads[fitting[0]][0][1]))]
