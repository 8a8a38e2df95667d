"""Which marks a table's numbers have between thousands and before their decimals."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, product, zip_longest

from sweep.data.dataset import ColumnMark, Source
from sweep.data.findings import Reading, ask, taken
from sweep.data.reading.columns import GROUPED, THOUSANDS_MARKS, Column, could_mark_a_gap
from sweep.data.reading.roles import ColumnRoles
from sweep.data.reading.segments import Numbers, Segment, Texts
from sweep.data.reading.table import Table
from sweep.data.text import is_number

_MAYBE_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
_MORE_THAN_A_NUMBER = re.compile(r"[.,]\d{3}[.,]\d|[\s'\u2019](?<=\d.)\d{3}")  # quick to look for
_STARTS_WITH_WORDS = re.compile(r"\D{200}")


def with_number_marks(source: Source, table: Table, roles: ColumnRoles) -> Table:
    """Without the marks between thousands, and with those for decimals and for the gaps of single columns."""
    column_marks: dict[int, tuple[str, ...]] = {}
    for column, mark in (one for one in source.missing_values or () if isinstance(one, ColumnMark)):
        for i in table.positions(column, "missing_values"):
            column_marks[i] = (*column_marks.get(i, ()), mark)
    table = replace(table, column_marks=column_marks)
    undeclared = [i for i in (*roles.inputs, roles.target) if i not in roles.categorical]
    if table.is_spreadsheet and not source.thousands:
        source = replace(source, thousands=_thousands_mark(table, undeclared, source.decimal))
    if source.thousands:
        table = without_thousands(table, undeclared, source.thousands)
    return replace(
        table, decimal=source.decimal_mark or decimal_mark(table, undeclared if table.is_spreadsheet else [])
    )


def _thousands_mark(table: Table, positions: list[int], decimal: str | None) -> str | None:
    """The mark in a number such as 1,718.82, which has one reading, unless it is a decimal mark elsewhere."""
    for i in positions:
        runs = (texts for texts in table.unparsed(i) if not _STARTS_WITH_WORDS.match(texts))
        if not any(map(_MORE_THAN_A_NUMBER.search, runs)):
            continue
        column = Column(table, i)
        texts = [text for text in column.distinct if not (is_number(text) or could_mark_a_gap(text))]
        mark = next((key for key, grouped in GROUPED.items() if texts and all(map(grouped.fullmatch, texts))), None)
        if mark and mark != decimal and not (mark == "." and not table.sep) and not _is_decimal(mark, table, positions):
            taken(f"{column.where} has numbers such as {min(texts)}, so {mark!r} stands between thousands")
            return mark
    return None


def _marked(mark: str, table: Table, positions: list[int]) -> Iterator[str]:
    """The numbers that have the mark. Those of the first rows come first, as they mostly settle what it is."""
    segments = chain.from_iterable(zip_longest(*(table.segments[i] for i in positions)))
    marked = (spelling for segment in segments if segment and (spelling := segment.spelling(mark)))
    return (text for spelling in marked for text in set(spelling.texts()) if mark in text and is_number(text))


def _is_decimal(mark: str, table: Table, positions: list[int]) -> bool:
    """Whether some number can be read in no other way."""
    return not all(map(_MAYBE_THOUSANDS.fullmatch, _marked(mark, table, positions)))


def without_thousands(table: Table, positions: list[int], key: str) -> Table:
    """With the marks taken out of those numbers in which they stand where they should."""
    removal = str.maketrans("", "", THOUSANDS_MARKS[key])

    def plain(text: str) -> str:
        return GROUPED[key].sub(lambda number: number[0].translate(removal), text)

    def rewritten(segment: Segment) -> Segment:
        spelling = segment.spelling(key) if isinstance(segment, Numbers) else segment
        return Texts(plain(spelling.joined), segment.size) if spelling else segment

    segments = list(table.segments)
    for i in positions:
        segments[i] = list(map(rewritten, segments[i]))
    marks, own = table.missing_values, {i: (*own, *map(plain, own)) for i, own in table.column_marks.items()}
    return replace(table, segments=segments, missing_values=marks and (*marks, *map(plain, marks)), column_marks=own)


def decimal_mark(table: Table, positions: list[int]) -> str:
    """A comma if some number can only be read with a decimal comma, and none only with a decimal point."""

    def has_whole_numbers(i: int) -> bool:
        return any(map(str.isdigit, table.texts(i)))

    def ambiguous(mark: str, i: int) -> bool:
        if not any(_marked(mark, table, [i])) or _is_decimal(mark, table, [i]):
            return False
        if mark == ",":  # where commas separate, one column's decimal comma says little about another's
            return table.sep == "," or decimal != ","
        return decimal == "." and (table.sep == ";" or (table.sep not in (None, ",") and has_whole_numbers(i)))

    if _is_decimal(".", table, positions):
        return "."
    decimal = "," if _is_decimal(",", table, positions) else "."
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
            example = min(_marked(mark, table, [i]))
            ask(
                f"{table.where}, column {table.names[i]!r}: numbers such as {example} can be read in two ways",
                *readings,
            )
            return mark
    return decimal
