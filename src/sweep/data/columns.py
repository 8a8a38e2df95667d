"""What the text in a column means: numbers, categories or nothing. Ambiguity is an error."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sweep.arrays import Floats, Ints
from sweep.data import cells
from sweep.data.cells import JOINT, Part
from sweep.data.table import Table, as_seen
from sweep.errors import InputError, warn

MISSING = frozenset({"", "?", "<null>", "na", "n/a", "#n/a", "nan", "null"})
# Beyond this, squares of differences overflow.
LARGEST = 1e150
TOTAL = re.compile(r"(grand |sub-?)?(totals?|sum|summe|gesamt|average|mean)\b", re.IGNORECASE)
_COMMA_NUMBER = re.compile(r"[-+−]?\d*,\d+([eE][+-]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
_DRESSED_NUMBER = re.compile(r"[-+−(]?[$€£¥]?\s?[-−]?\d[\d\s.,'’_]*[%$€£¥)-]?")  # noqa: RUF001


@dataclass(frozen=True)
class Column:
    """Made for one use, since what it caches takes more memory than the table."""

    table: Table
    position: int
    decimal: str = "."

    @property
    def name(self) -> str:
        return self.table.names[self.position]

    def texts(self, rows: Ints | None = None) -> Iterator[str]:
        parts = self.table.cells[self.position]
        for part in parts if rows is None else cells.picked(parts, rows):
            yield from cells.unpacked(part)

    def text(self, row: int) -> str:
        return next(self.texts(np.array([row])))

    @cached_property
    def distinct(self) -> set[str]:
        """The texts that are not missing."""
        return {text for text in set(self.texts()) if text.lower() not in MISSING}

    @cached_property
    def values(self) -> Floats:
        """The column's numbers, with NaN for all else."""
        return np.concatenate([_parsed(part, self.decimal) for part in self.table.cells[self.position]])

    def error(self, row: int, problem: str) -> InputError:
        return InputError(f"{self.table.place(row)}: {self.text(row)[:40]!r} in column {self.name!r} {problem}")


def number(text: str, decimal: str) -> float:
    if "_" in text or (decimal == "," and "." in text):
        return np.nan
    try:
        return float(text.replace(decimal, ".").replace("−", "-"))
    except ValueError:
        return np.nan


def is_number(text: str) -> bool:
    """With either decimal mark."""
    return not np.isnan(number(text, "," if "," in text else "."))


def _parsed(part: Part, decimal: str) -> Floats:
    if not isinstance(part, str):
        return np.asarray(part, np.float64)
    if "_" not in part and (decimal == "." or "." not in part):
        with suppress(ValueError):
            return np.fromiter(map(float, part.replace(decimal, ".").split(JOINT)), np.float64)
    texts = cells.unpacked(part)
    known = {text: number(text, decimal) for text in set(texts)}
    return np.fromiter(map(known.__getitem__, texts), np.float64)


def decimal_mark(table: Table, positions: list[int]) -> str:
    """A comma if some number can only be read with a decimal comma and none has a point."""

    def holding(mark: str) -> Iterator[str]:
        parts = (part for i in positions for part in table.cells[i] if isinstance(part, str) and mark in part)
        return (text for part in parts for text in set(cells.unpacked(part)) if mark in text)

    def pointed() -> Iterator[str]:
        return (text for text in holding(".") if not np.isnan(number(text, ".")))

    example = next(pointed(), None)
    if example is None:
        certain = (_COMMA_NUMBER.fullmatch(text) and not _MAYBE_THOUSANDS.fullmatch(text) for text in holding(","))
        return "," if any(certain) else "."
    if table.points_may_group and all(map(_MAYBE_THOUSANDS.fullmatch, pointed())):
        warn(
            f"{table.where}: the point in numbers such as {min(pointed())} is read as a decimal mark. "
            'If it stands between thousands, remove it; if not, set decimal = ".".'
        )
    return "."


def holds_numbers(column: Column) -> bool:
    """Whether any value is a number, or all look like one. `numbers` then insists on the rest."""
    return not np.isnan(column.values).all() or all(map(_DRESSED_NUMBER.fullmatch, column.distinct))


def numbers(column: Column, way_out: str) -> Floats:
    values = column.values
    odd = np.flatnonzero(~(np.abs(values) <= LARGEST))
    for row, text in zip(odd.tolist(), column.texts(odd), strict=True):
        if text.lower() in MISSING:
            continue
        if not np.isnan(values[row]):
            raise column.error(row, f"is infinite or beyond {LARGEST:g}.")
        if _COMMA_NUMBER.fullmatch(text):
            way_out = 'If the comma is a decimal mark, set decimal = ","; remove marks between thousands.'
        elif _DRESSED_NUMBER.fullmatch(text):
            way_out = f"Write plain numbers, without units or marks between thousands. {way_out}"
        elif TOTAL.match(text):
            way_out = "If the row sums up the others, remove it."
        elif text == column.name:
            way_out = "If the header is repeated here, remove it."
        raise column.error(row, f"is not a number. {way_out}".strip())
    return values


def categories(column: Column) -> tuple[Floats, tuple[str, ...]]:
    """Codes, with NaN where missing, and their sorted names. `1` and `1.0` are one category."""
    declared, seen = set(column.table.nominal.get(column.position) or ()), set(column.texts())
    present = {text for text in seen if text.lower() not in MISSING or text in declared}
    numeric = all(abs(number(text, column.decimal)) < 1e15 for text in present | declared)
    name = {
        text: repr(number(text, column.decimal) + 0.0).removesuffix(".0") if numeric else text
        for text in present | declared
    }
    if declared and not numeric:
        spellings = {as_seen(text): text for text in sorted(declared)}
        name |= {text: spellings.get(as_seen(text), text) for text in present - declared}
    allowed = {name[text] for text in declared or present}
    if strangers := {text for text in present if name[text] not in allowed}:
        row = next(row for row, text in enumerate(column.texts()) if text in strangers)
        raise column.error(row, "is not among the values that the header declares.")
    names = sorted({name[text] for text in present}, key=float if numeric else str)
    position = {own: i for i, own in enumerate(names)}
    code = {text: position[name[text]] if text in present else np.nan for text in seen}
    return np.fromiter(map(code.__getitem__, column.texts()), np.float64), tuple(names)
