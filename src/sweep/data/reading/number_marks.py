"""Which marks a table's numbers have between thousands and before their decimals."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace

from sweep.data.dataset import Source
from sweep.data.reading.columns import GROUPED, THOUSANDS_MARKS
from sweep.data.reading.plain_lines import ParsedSegment
from sweep.data.reading.roles import ColumnRoles
from sweep.data.reading.table import Table, as_written, segment_texts
from sweep.data.text import is_number
from sweep.errors import warn

_MAYBE_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")


def with_number_marks(source: Source, table: Table, roles: ColumnRoles) -> Table:
    """Without the marks between thousands, and with the spec's decimal mark or the one that a spreadsheet shows."""
    undeclared = [i for i in (*roles.inputs, roles.target) if i not in roles.categorical]
    if source.thousands:
        table = _without_thousands(table, undeclared, source.thousands)
    return replace(
        table, decimal=source.decimal_mark or decimal_mark(table, undeclared if table.is_spreadsheet else [])
    )


def _without_thousands(table: Table, positions: list[int], key: str) -> Table:
    """With the marks taken out of those numbers in which they stand where they should."""
    removal = str.maketrans("", "", THOUSANDS_MARKS[key])

    def plain(text: str) -> str:
        return GROUPED[key].sub(lambda number: number[0].translate(removal), text)

    cells = list(table.cells)
    for i in positions:
        cells[i] = [plain(segment) if isinstance(segment, str) else segment for segment in map(as_written, cells[i])]
    marks = table.missing_values
    return replace(table, cells=cells, missing_values=marks and (*marks, *map(plain, marks)))


def decimal_mark(table: Table, positions: list[int]) -> str:
    """A comma if some number can only be read with a decimal comma, and none only with a decimal point."""

    def marked(mark: str, among: Collection[int] = positions) -> Iterator[str]:
        written = (cells for i in among for cells in table.cells[i] if isinstance(cells, str | ParsedSegment))
        segments = (cells for cells in written if mark in cells)
        return (
            text for segment in segments for text in set(segment_texts(segment)) if mark in text and is_number(text)
        )

    def unambiguous(mark: str, among: Collection[int] = positions) -> bool:
        return not all(map(_MAYBE_THOUSANDS.fullmatch, marked(mark, among)))

    def ambiguous(mark: str, i: int) -> bool:
        if not any(marked(mark, [i])) or unambiguous(mark, [i]):
            return False
        if mark == ",":  # where commas separate, one column's decimal comma says little about another's
            return table.sep == ","
        return table.sep == ";" or (table.sep not in (None, ",") and any(map(str.isdigit, table.texts(i))))

    if unambiguous("."):
        return "."
    mark, word = (",", "comma") if unambiguous(",") else (".", "point")
    for i in positions:
        if ambiguous(mark, i):
            warn(
                f"{table.where}, column {table.names[i]!r}: the {word} in numbers such as {min(marked(mark, [i]))} "
                f'is read as a decimal mark. If it stands between thousands, set thousands = "{mark}"; '
                f'if not, decimal = "{mark}".'
            )
            break
    return mark
