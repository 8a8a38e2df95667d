"""What a reader gives: named columns, where each row came from, and what the format declares."""

import re
import unicodedata
from array import array
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple, Self

import numpy as np

from sweep.arrays import Ints, Task
from sweep.data.cells import JOINT, Part
from sweep.data.limits import check_shape
from sweep.errors import InputError, choices, counted

Record = tuple[int, list[str]]  # a line number and the values on it
_VALUES_AT_ONCE, _ROWS_AT_LEAST = 20_000, 64


class Origin(NamedTuple):
    """Consecutive rows from one file."""

    prefix: str  # such as "houses.csv, line"
    numbers: Ints


@dataclass
class Table:
    where: str  # for messages
    names: list[str]
    cells: list[list[Part]] = field(default_factory=list)  # by column
    origins: list[Origin] = field(default_factory=list)
    # What the format itself declares. A nominal column may list its values.
    nominal: dict[int, list[str] | None] = field(default_factory=dict)
    numeric: set[int] = field(default_factory=set)
    unused: set[int] = field(default_factory=set)
    target: int | None = None
    task: Task | None = None  # of that target
    # If the files of one set may differ in width, the value of the columns that one lacks.
    filler: float | None = None
    # What only spreadsheets and their exports have.
    typed_by_hand: bool = False
    sep: str | None = None
    unnamed: dict[int, str] = field(default_factory=dict)  # columns without a name, with the header's place
    missing_values: tuple[str, ...] | None = None  # the spec's, in place of the usual ones

    @property
    def n_rows(self) -> int:
        return sum(len(origin.numbers) for origin in self.origins)

    def place(self, row: int) -> str:
        for prefix, numbers in self.origins:
            if row < len(numbers):
                return f"{prefix} {numbers[row]}"
            row -= len(numbers)
        raise IndexError(row)

    def positions(self, name: str, key: str) -> list[int]:
        found = [i for i, own in enumerate(self.names) if own == name]
        found = found or [i for i, own in enumerate(self.names) if fold(own) == fold(name)]
        if not found:
            raise InputError(f"{self.where}: {key} = {name!r} is not a column. {choices(name, self.names)}")
        if len({self.names[i] for i in found}) > 1:
            raise InputError(f"{self.where}: {key} = {name!r} fits {len(found)} columns. Spell it as the file does.")
        return found

    def position(self, name: str, key: str) -> int:
        first, *others = self.positions(name, key)
        if others:
            raise InputError(
                f"{self.where}: {key} = {name!r} fits {len(others) + 1} columns. Give them distinct names."
            )
        return first

    def filled(self, records: Iterable[Record], unit: str = "line") -> Self:
        """Take in rows of text, a few at a time."""
        width, numbers, records = len(self.names), array("q"), iter(records)
        self.cells = [[] for _ in self.names]
        check_shape(self.where, 0, width)
        while batch := list(islice(records, max(_ROWS_AT_LEAST, _VALUES_AT_ONCE // width))):
            lines, rows = zip(*batch, strict=True)
            if set(map(len, rows)) != {width}:
                line, row = next(record for record in batch if len(record[1]) != width)
                found = f"{counted(len(row), 'value')} for {counted(width, 'column')}"
                found += f", starting with {row[0].strip()[:40]!r}."
                if self.sep == "," and len(row) > width and re.search(r"\d,\d", ",".join(row)):
                    found += (
                        " A decimal comma, or one between thousands, splits a number in two: quote such numbers, "
                        "or save the file with semicolons. Otherwise, give every column a name."
                    )
                raise InputError(f"{self.where}, {unit} {line}: {found}")
            numbers.extend(lines)
            check_shape(self.where, len(numbers), width)
            for parts, texts in zip(self.cells, zip(*rows, strict=True), strict=True):
                parts.append(JOINT.join(texts))
        self.origins = [Origin(f"{self.where}, {unit}", np.array(numbers, np.int64))]
        return self


def counted_rows(where: object, n_rows: int) -> list[Origin]:
    """The origin of rows that have no lines."""
    return [Origin(f"{where}, row", np.arange(1, n_rows + 1))]


def as_seen(text: str) -> str:
    """Without the differences that the eye misses."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def fold(name: str) -> str:
    return as_seen(name).casefold()
