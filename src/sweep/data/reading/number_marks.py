"""Which marks a table's numbers have between thousands and before their decimals."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import product

from sweep.data.dataset import Source
from sweep.data.findings import Reading, ask
from sweep.data.reading.columns import GROUPED, THOUSANDS_MARKS
from sweep.data.reading.plain_lines import ParsedSegment
from sweep.data.reading.roles import ColumnRoles
from sweep.data.reading.table import Table, as_written, segment_texts
from sweep.data.text import is_number

_MAYBE_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")


def with_number_marks(source: Source, table: Table, roles: ColumnRoles) -> Table:
    """Without the marks between thousands, and with the spec's decimal mark or the one that a spreadsheet shows."""
    undeclared = [i for i in (*roles.inputs, roles.target) if i not in roles.categorical]
    if source.thousands:
        table = without_thousands(table, undeclared, source.thousands)
    return replace(
        table, decimal=source.decimal_mark or decimal_mark(table, undeclared if table.is_spreadsheet else [])
    )


def without_thousands(table: Table, positions: list[int], key: str) -> Table:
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

    def has_whole_numbers(i: int) -> bool:
        return any(map(str.isdigit, table.texts(i)))

    def ambiguous(mark: str, i: int) -> bool:
        if not any(marked(mark, [i])) or unambiguous(mark, [i]):
            return False
        if mark == ",":  # where commas separate, one column's decimal comma says little about another's
            return table.sep == "," or decimal != ","
        return decimal == "." and (table.sep == ";" or (table.sep not in (None, ",") and has_whole_numbers(i)))

    if unambiguous("."):
        return "."
    decimal = "," if unambiguous(",") else "."
    for i, (mark, word) in product(positions, ((".", "point"), (",", "comma"))):
        if ambiguous(mark, i):
            as_decimal = Reading(f"If the {word} is a decimal mark", {"decimal": mark})
            as_thousands = Reading("If it stands between thousands", {"thousands": mark})
            readings = [as_decimal, as_thousands]
            if mark == decimal == ",":
                readings[1] = Reading("If it stands between thousands, remove it, as other columns have decimal commas")
            elif has_whole_numbers(i) or table.sep == ",":
                readings = [
                    Reading(f"If the {word} stands between thousands", as_thousands.keys),
                    Reading("If it is a decimal mark", as_decimal.keys),
                ]
            example = min(marked(mark, [i]))
            ask(
                f"{table.where}, column {table.names[i]!r}: numbers such as {example} can be read in two ways",
                *readings,
            )
            return mark
    return decimal
