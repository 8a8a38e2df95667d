"""Columns as they were read, where each row came from, and what the file's format declares."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import NamedTuple, Self

import numpy as np

from sweep.arrays import Ints, Mask, Task
from sweep.data.dataset import Source
from sweep.data.findings import corrected, taken
from sweep.data.limits import check_shape, check_sparse_shape
from sweep.data.reading.segments import NUL, Numbers, Segment, Texts, in_rows, is_sparse, offsets
from sweep.data.text import EXCERPT, caseless, is_number
from sweep.errors import InputError, choices, counted, listing

NumberedLine = tuple[int, str]
NumberedRow = tuple[int, list[str]]  # a line number and the values on it
WHITESPACE = "whitespace"  # as `sep`: any run of spaces and tabs
_VALUES_AT_ONCE, _VALUES_IN_BULK, _ROWS_AT_LEAST = 20_000, 2**16, 64
_LEADING_ZERO = re.compile(rf"0(?<![^{NUL}]0)[0-9]++(?![^{NUL}])")


class Origin(NamedTuple):
    """Consecutive rows from one file."""

    prefix: str  # such as "houses.csv, line"
    numbers: Ints


@dataclass
class Table:
    """What every format gives: named columns whose values are not yet interpreted."""

    where: str  # for messages
    names: list[str]
    segments: list[list[Segment]] = field(default_factory=list)  # by column
    origins: list[Origin] = field(default_factory=list)
    n_rows: int = 0
    unit: str = "line"  # what messages call a row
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
    n_stored: int | None = None  # the values of its sparse segments; None if it is to be read dense
    # What only spreadsheets and their exports have.
    is_spreadsheet: bool = False
    sep: str | None = None
    has_header: bool = False
    has_trailing_separator: bool = False
    unnamed: dict[int, str] = field(default_factory=dict)  # columns without a name, with the header's place
    missing_values: tuple[str, ...] | None = None  # the spec's, in place of the usual ones
    column_marks: dict[int, tuple[str, ...]] = field(default_factory=dict)  # the spec's further ones, by column
    decimal: str = "."
    credit: tuple[str, ...] = ()  # of public data: where it is from, and whom to cite

    @property
    def n_files(self) -> int:
        return len({origin.prefix for origin in self.origins})

    def place(self, row: int) -> str:
        for prefix, numbers in self.origins:
            if row < len(numbers):
                return f"{prefix} {numbers[row]}"
            row -= len(numbers)
        raise IndexError(row)

    def texts(self, position: int, rows: Ints | None = None) -> Iterator[str]:
        """A column's values in all rows, or in these ascending ones."""
        segments = self.segments[position] if rows is None else in_rows(self.segments[position], rows)
        return chain.from_iterable(segment.texts() for segment in segments)

    def unparsed(self, position: int) -> Iterator[str]:
        """A column's texts in runs that NUL joins, which are quick to search. Some of its numbers are not in them."""
        return (segment.joined for segment in self.segments[position] if isinstance(segment, Texts))

    def take(self, rows: Ints) -> Self:
        """A table of these ascending rows."""
        origins, start = [], 0
        for prefix, numbers in self.origins:
            origins.append(Origin(prefix, numbers[offsets(rows, start, len(numbers))]))
            start += len(numbers)
        segments = [list(in_rows(column, rows)) for column in self.segments]
        return replace(self, segments=segments, origins=origins, n_rows=len(rows), n_stored=None)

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

    def wrong_length(self, line: int, row: list[str]) -> InputError:
        found = f"{counted(len(row), 'value')} for {counted(len(self.names), 'column')}"
        found += f", starting with {row[0].strip()[:EXCERPT]!r}."
        if self.sep in (" ", "\t") and len(" ".join(row).split()) == len(self.names):
            found += f' If both spaces and tabs separate values, set sep = "{WHITESPACE}".'
        if self.sep == "," and len(row) > len(self.names) and re.search(r"\d,\d", ",".join(row)):
            found += (
                " A decimal comma, or one between thousands, splits a number in two: quote such numbers, "
                "or save the file with semicolons. Otherwise, give every column a name."
            )
        return InputError(f"{self.where}, {self.unit} {line}: {found}")

    def keep_leading_zeros(self, position: int) -> None:
        """For a column whose type is text: if it holds a code such as 01067, its values are categories as spelled."""
        if any(map(_LEADING_ZERO.search, self.unparsed(position))):
            corrected(f"the texts of {self.names[position]!r} keep their leading zeros")
            self.verbatim.add(position)
            self.nominal.setdefault(position, None)

    def is_sparse(self, position: int) -> bool:
        return all(map(is_sparse, self.segments[position]))

    def needs_spelling(self, source: Source) -> Mask:
        """The columns that may be categories; all, where a point is no decimal mark or folds are matched by text."""
        keys = source.target, source.group, source.text, *source.categorical, *source.missing_as_category
        named = {caseless(name) for name in keys if name}
        mask = np.full(len(self.names), source.decimal_mark == "," or bool(source.fold_files))
        mask[[i for i, name in enumerate(self.names) if named and caseless(name) in named]] = True
        mask[list(self.nominal)] = True
        return mask

    def add_column(self, name: str, segments: list[Segment]) -> int:
        """Returns its position."""
        self.names.append(name)
        self.segments.append(segments)
        return len(self.names) - 1

    def widen(self, names: list[str]) -> None:
        """Add those columns that it lacks, with its `fill_value`."""
        filling = np.broadcast_to(np.float64(self.fill_value), self.n_rows)
        if self.fill_value == 0:
            from scipy.sparse import csc_array

            filling = csc_array((self.n_rows, 1))  # type: ignore[assignment]
        known = set(self.names)
        self.names += (lacking := [name for name in names if name not in known])
        self.segments += ([Numbers(filling)] for _ in lacking)

    def numbered(self, numbers: Sequence[int] | Ints) -> Self:
        """With further rows, which messages call by these numbers."""
        self.origins.append(Origin(f"{self.where}, {self.unit}", np.asarray(numbers, np.int64)))
        self.n_rows += len(numbers)
        return self

    def append(self, numbers: Sequence[int] | Ints, segments: Iterable[Segment]) -> None:
        """Rows, with a segment for each column."""
        check_shape(self.where, self.numbered(numbers).n_rows, len(self.names))
        for column, segment in zip(self.segments, segments, strict=True):
            column.append(segment)

    def filled(self, records: Iterable[NumberedRow]) -> Self:
        """Take in rows of text, a few at a time."""
        width, records = len(self.names), iter(records)
        self.segments = self.segments or [[] for _ in self.names]
        while batch := dict(islice(records, max(_ROWS_AT_LEAST, _VALUES_AT_ONCE // width))):
            for line in [line for line, row in batch.items() if len(row) != width]:
                if not self.sep or len(row := batch[line]) < width or any(map(str.strip, row[width:])):
                    raise self.wrong_length(line, batch[line])
                if not self.has_trailing_separator:
                    taken(f"{self.where}, {self.unit} {line} ends in an extra separator, which is ignored")
                batch[line], self.has_trailing_separator = row[:width], True
            self.append(list(batch), map(Texts.of, zip(*batch.values(), strict=True)))
        return self

    def filled_in_bulk(
        self,
        lines: Iterator[NumberedLine],
        split: Callable[[list[str], list[bool]], list[Segment] | None],
        rows: Callable[[Iterator[NumberedLine]], Iterator[NumberedRow]],
        source: Source,
    ) -> Self:
        """`split` takes many lines at once, given which columns are numeric.

        Those that it refuses are read by `rows`, which knows all the format's rules and names a bad line.
        """
        source = source if source.task == "classification" else replace(source, target=None)  # then numbers are amounts
        are_numeric = (~self.needs_spelling(source)).tolist()
        self.segments = self.segments or [[] for _ in self.names]
        while some := list(islice(lines, max(_ROWS_AT_LEAST, _VALUES_IN_BULK // len(self.names)))):
            if segments := split([line for _, line in some], are_numeric):
                self.append([number for number, _ in some], segments)
                continue
            # As many rows as lines take up at least those lines, and end where a row does.
            start = len(self.segments[0])
            self.filled(islice(rows(chain(some, lines)), len(some)))
            pairs = zip(are_numeric, self.segments, strict=True)
            are_numeric = [is_numeric and all(map(_holds_numbers, column[start:])) for is_numeric, column in pairs]
        return self


def _holds_numbers(segment: Segment) -> bool:
    return isinstance(segment, Texts) and segment.joined.isascii() and segment.plain_numbers(".") is not None


def are_row_names(texts: list[str]) -> bool:
    """Whether they are distinct, and words or whole numbers."""
    return len(set(texts)) == len(texts) and all(text.isdigit() or not is_number(text) for text in texts)


def joined(tables: Iterable[Table]) -> Table:
    """Several files' tables as one: rows follow on, and columns are matched by name. The first table is changed."""
    found: list[Table] = []
    n_rows = width = 0
    n_stored: int | None = None
    for table in tables:
        n_rows, width = n_rows + table.n_rows, max(width, len(table.names))
        if table.n_stored is not None:
            n_stored = (n_stored or 0) + table.n_stored
        if n_stored is None:
            check_shape(f"With the files before it, {table.where}", n_rows, width)
        else:
            check_sparse_shape(f"With the files before it, {table.where}", n_rows, width, n_stored)
        found.append(table)
    whole, *others = [table for table in found if table.n_rows] or found[:1]
    for other in others:
        if whole.fill_value is not None:
            whole.widen(other.names)
            other.widen(whole.names)
        for i, j in _matched(whole, other):
            whole.segments[i] += other.segments[j]
            if (declared := whole.nominal.get(i)) is not None:
                whole.nominal[i] = list(dict.fromkeys([*declared, *(other.nominal.get(j) or ())]))
            if j in other.verbatim:
                whole.verbatim.add(i)
                whole.nominal.setdefault(i, None)
        whole.origins += other.origins
    whole.n_rows, whole.n_stored = n_rows, n_stored
    return whole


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
