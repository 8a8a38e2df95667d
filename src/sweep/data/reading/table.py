"""Columns as they were read, where each row came from, and what the file's format declares."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Ints, Task
from sweep.data.findings import corrected, taken
from sweep.data.limits import check_shape, check_sparse_shape
from sweep.data.reading import sparse
from sweep.data.reading.plain_lines import NUL as NUL
from sweep.data.reading.plain_lines import ParsedSegment
from sweep.data.text import EXCERPT, caseless, is_number
from sweep.errors import InputError, choices, counted, listing

NumberedRow = tuple[int, list[str]]  # a line number and the values on it
# Consecutive values of one column: an array of numbers, or texts joined by NUL, which no text file holds.
# A table thus takes about as much memory as its file.
Segment = str | NDArray[Any] | sparse.SparseSegment | ParsedSegment
WHITESPACE = "whitespace"  # as `sep`: any run of spaces and tabs
_VALUES_AT_ONCE, _ROWS_AT_LEAST = 20_000, 64
_LEADING_ZERO = re.compile(rf"0(?<![^{NUL}]0)[0-9]++(?![^{NUL}])")


class Batch(NamedTuple):
    """Consecutive rows."""

    lines: Ints
    segments: Sequence[Segment]  # by column


class Origin(NamedTuple):
    """Consecutive rows from one file."""

    prefix: str  # such as "houses.csv, line"
    numbers: Ints


@dataclass
class Table:
    """What every format gives: named columns whose values are not yet interpreted."""

    where: str  # for messages
    names: list[str]
    cells: list[list[Segment]] = field(default_factory=list)  # by column
    origins: list[Origin] = field(default_factory=list)
    # What the format itself declares. A nominal column may list its values.
    nominal: dict[int, list[str] | None] = field(default_factory=dict)
    numeric: set[int] = field(default_factory=set)
    unused: set[int] = field(default_factory=set)
    verbatim: set[int] = field(default_factory=set)  # nominal texts such as 01067, which are not their numbers
    absent_categories: set[str] = field(default_factory=set)  # nominal columns that only the folders' names hold
    gap_word: str | None = None  # a usual mark for a missing value in this format alone
    target: int | None = None
    task: Task | None = None  # of that target
    is_series: bool = False  # each row's inputs are one
    # If the files of one set may differ in width, the value of the columns that one lacks.
    fill_value: float | None = None
    n_stored: int | None = None  # if it has sparse segments: their values, and all those of the other segments
    # What only spreadsheets and their exports have.
    is_spreadsheet: bool = False
    sep: str | None = None
    header_line: int | None = None
    has_trailing_separator: bool = False
    unnamed: dict[int, str] = field(default_factory=dict)  # columns without a name, with the header's place
    missing_values: tuple[str, ...] | None = None  # the spec's, in place of the usual ones
    column_marks: dict[int, tuple[str, ...]] = field(default_factory=dict)  # the spec's further ones, by column
    decimal: str = "."
    credit: tuple[str, ...] = ()  # of public data: where it is from, and whom to cite

    @property
    def n_rows(self) -> int:
        return sum(len(origin.numbers) for origin in self.origins)

    def place(self, row: int) -> str:
        for prefix, numbers in self.origins:
            if row < len(numbers):
                return f"{prefix} {numbers[row]}"
            row -= len(numbers)
        raise IndexError(row)

    def texts(self, position: int, rows: Ints | None = None) -> Iterator[str]:
        """A column's values in all rows, or in these ascending ones."""
        segments = self.cells[position] if rows is None else _take(self.cells[position], rows)
        return chain.from_iterable(map(segment_texts, segments))

    def take(self, rows: Ints) -> Self:
        """A table of these ascending rows."""
        origins, start = [], 0
        for prefix, numbers in self.origins:
            origins.append(Origin(prefix, numbers[_offsets(rows, start, len(numbers))]))
            start += len(numbers)
        cells = [list(_take(segments, rows)) for segments in self.cells]
        return replace(self, cells=cells, origins=origins, n_stored=None)

    def positions(self, name: str, key: str) -> list[int]:
        found = [i for i, column in enumerate(self.names) if column == name]
        found = found or [i for i, column in enumerate(self.names) if caseless(column) == caseless(name)]
        if not found:
            raise InputError(f"{self.where}: {key} = {name!r} is not a column. {choices(name, self.names)}")
        if len({self.names[i] for i in found}) > 1:
            raise InputError(f"{self.where}: {key} = {name!r} fits {len(found)} columns. Spell it as the file does.")
        return found

    def position(self, name: str, key: str) -> int:
        found = self.positions(name, key)
        if len(found) > 1:
            raise InputError(f"{self.where}: {key} = {name!r} fits {len(found)} columns. Give them distinct names.")
        return found[0]

    def wrong_length(self, line: int, row: list[str], unit: str = "line") -> InputError:
        found = f"{counted(len(row), 'value')} for {counted(len(self.names), 'column')}"
        found += f", starting with {row[0].strip()[:EXCERPT]!r}."
        if self.sep in (" ", "\t") and len(" ".join(row).split()) == len(self.names):
            found += f' If both spaces and tabs separate values, set sep = "{WHITESPACE}".'
        if self.sep and self.header_line and len(row) == len(self.names) + 1:
            found += (
                " If the header lacks the first column's name, add one, "
                f"or set header = false and skip_lines = {self.header_line}."
            )
        if self.sep == "," and len(row) > len(self.names) and re.search(r"\d,\d", ",".join(row)):
            found += (
                " A decimal comma, or one between thousands, splits a number in two: quote such numbers, "
                "or save the file with semicolons. Otherwise, give every column a name."
            )
        return InputError(f"{self.where}, {unit} {line}: {found}")

    def keep_leading_zeros(self, position: int) -> None:
        """For a column whose type is text: if it holds a code such as 01067, its values are categories as spelled."""
        if any(isinstance(segment, str) and _LEADING_ZERO.search(segment) for segment in self.cells[position]):
            corrected(f"the texts of {self.names[position]!r} keep their leading zeros")
            self.verbatim.add(position)
            self.nominal.setdefault(position, None)

    def is_sparse(self, position: int) -> bool:
        return all(isinstance(segment, sparse.SparseSegment) for segment in self.cells[position])

    def filled(self, records: Iterable[NumberedRow], unit: str = "line") -> Self:
        """Take in rows of text, a few at a time."""
        return self.filled_in_batches(self.batches(records, unit), unit)

    def batches(self, records: Iterable[NumberedRow], unit: str = "line") -> Iterator[Batch]:
        width, records = len(self.names), iter(records)
        while batch := list(islice(records, max(_ROWS_AT_LEAST, _VALUES_AT_ONCE // width))):
            lines, rows = zip(*batch, strict=True)
            if set(map(len, rows)) != {width}:
                uneven = [(line, row) for line, row in batch if len(row) != width]
                for line, row in uneven:
                    if not self.sep or len(row) < width or any(map(str.strip, row[width:])):
                        raise self.wrong_length(line, row, unit)
                if not self.has_trailing_separator:
                    taken(f"{self.where}, {unit} {uneven[0][0]} ends in a separator too many, which is ignored")
                rows, self.has_trailing_separator = tuple(row[:width] for row in rows), True
            yield Batch(np.array(lines, np.int64), [NUL.join(texts) for texts in zip(*rows, strict=True)])

    def filled_in_batches(self, batches: Iterable[Batch], unit: str = "line") -> Self:
        numbers, n_rows = [np.empty(0, np.int64)], 0
        self.cells = [[] for _ in self.names]
        check_shape(self.where, 0, len(self.names))
        for batch in batches:
            numbers.append(batch.lines)
            check_shape(self.where, n_rows := n_rows + len(batch.lines), len(self.names))
            for segments, segment in zip(self.cells, batch.segments, strict=True):
                segments.append(segment)
        self.origins = [Origin(f"{self.where}, {unit}", np.concatenate(numbers))]
        return self


def are_row_names(texts: list[str]) -> bool:
    """Whether they are distinct, and words or whole numbers."""
    return len(set(texts)) == len(texts) and all(text.isdigit() or not is_number(text) for text in texts)


def as_written(segment: Segment) -> str | NDArray[Any] | sparse.SparseSegment:
    return segment.text() if isinstance(segment, ParsedSegment) else segment


def segment_texts(segment: Segment) -> list[str]:
    if isinstance(written := as_written(segment), str):
        return list(map(str.strip, written.split(NUL)))
    return ["" if value != value else str(value) for value in written.tolist()]


def _take(segments: list[Segment], rows: Ints) -> Iterator[Segment]:
    start = 0
    for segment in segments:
        size = segment.count(NUL) + 1 if isinstance(segment, str) else len(segment)
        if len(wanted := _offsets(rows, start, size)) == size and isinstance(segment, str | ParsedSegment):
            yield segment
        elif len(wanted):
            written = as_written(segment)
            if isinstance(written, str):
                yield NUL.join(map(written.split(NUL).__getitem__, wanted.tolist()))
            else:
                yield written[wanted]
        start += size


def _offsets(rows: Ints, start: int, size: int) -> Ints:
    """Those of the ascending rows that lie in a range, counted from its start."""
    return rows[slice(*np.searchsorted(rows, [start, start + size]))] - start


def joined(tables: Iterable[Table]) -> Table:
    """Several files' tables as one: rows follow on, and columns are matched by name. The first table is changed."""
    found: list[Table] = []
    n_rows = width = n_stored = 0
    any_sparse = False
    for table in tables:
        n_rows, width = n_rows + table.n_rows, max(width, len(table.names))
        n_stored += table.n_rows * len(table.names) if table.n_stored is None else table.n_stored
        if any_sparse := any_sparse or table.n_stored is not None:
            check_sparse_shape(f"With the files before it, {table.where}", n_rows, width, n_stored)
        else:
            check_shape(f"With the files before it, {table.where}", n_rows, width)
        found.append(table)
    whole, *others = [table for table in found if table.n_rows] or found[:1]
    for other in others:
        if whole.fill_value is not None:
            _widen(whole, other.names)
            _widen(other, whole.names)
        for i, j in _matched(whole, other):
            whole.cells[i] += other.cells[j]
            if (declared := whole.nominal.get(i)) is not None:
                whole.nominal[i] = list(dict.fromkeys([*declared, *(other.nominal.get(j) or ())]))
            if j in other.verbatim:
                whole.verbatim.add(i)
                whole.nominal.setdefault(i, None)
        whole.origins += other.origins
    whole.n_stored = n_stored if any_sparse else None
    return whole


def _widen(table: Table, names: list[str]) -> None:
    known = set(table.names)
    lacking = [name for name in names if name not in known]
    table.names += lacking
    filling: Segment = np.broadcast_to(np.float64(table.fill_value), table.n_rows)
    if table.fill_value == 0:
        filling = sparse.zeros(table.n_rows)
    table.cells += [[filling] for _ in lacking]


def _matched(whole: Table, other: Table) -> list[tuple[int, int]]:
    if whole.names == other.names:
        return [(i, i) for i in range(len(whole.names))]
    ours, theirs = list(map(caseless, whole.names)), list(map(caseless, other.names))
    if sorted(ours) != sorted(theirs):
        odd = sorted(set(ours) ^ set(theirs) or {name for name in ours if ours.count(name) != theirs.count(name)})
        raise InputError(f"{other.where} and {whole.where} differ in their columns: {listing(odd)}.")
    # Columns that share a name keep their order.
    orders = (sorted(range(len(ours)), key=lambda i: (names[i], i)) for names in (ours, theirs))
    return list(zip(*orders, strict=True))
