"""What the text in a column means: numbers, categories or nothing. Ambiguity is an error."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sweep.arrays import Floats, Ints
from sweep.data import cells
from sweep.data.cells import JOINT, Part
from sweep.data.table import Table, as_seen
from sweep.errors import InputError, quoted, warn

_MISSING = frozenset({"", "?", "<null>", "na", "n/a", "#n/a", "nan", "null"})
# Beyond this, squares of differences overflow.
LARGEST = 1e150
TOTAL = re.compile(r"(grand |sub-?)?(totals?|sum|summe|gesamt|average|mean)\b", re.IGNORECASE)
_COMMA_NUMBER = re.compile(r"[-+−]?\d*,\d+([eE][+-]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
_PRINTED = re.compile(r"-?\d\.\d+[eE][-+]\d+")  # as programs print a number, and nobody spells a code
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

    def is_missing(self, text: str) -> bool:
        own = self.table.missing_values
        if own is None:
            return text.lower() in _MISSING
        return not text or text in own or number(text, self.decimal) in self._missing_numbers

    @cached_property
    def _missing_numbers(self) -> list[float]:
        """Such as -999, which a file may spell -999.0."""
        return [number(text.replace(",", "."), ".") for text in self.table.missing_values or () if is_number(text)]

    @cached_property
    def distinct(self) -> set[str]:
        """The texts that are not missing."""
        return {text for text in set(self.texts()) if not self.is_missing(text)}

    @cached_property
    def values(self) -> Floats:
        """The column's numbers, with NaN for all else."""
        values = np.concatenate([_parsed(part, self.decimal) for part in self.table.cells[self.position]])
        for code in self._missing_numbers:
            values[values == code] = np.nan
        return values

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
    """A comma if some number can only be read with a decimal comma, and none only with a decimal point."""

    def marked(mark: str, among: Collection[int] = positions) -> Iterator[str]:
        parts = (part for i in among for part in table.cells[i] if isinstance(part, str) and mark in part)
        return (text for part in parts for text in set(cells.unpacked(part)) if mark in text and is_number(text))

    def certain(mark: str, among: Collection[int] = positions) -> bool:
        return not all(map(_MAYBE_THOUSANDS.fullmatch, marked(mark, among)))

    def doubtful(mark: str, i: int) -> bool:
        if not any(marked(mark, [i])) or certain(mark, [i]):
            return False
        if mark == ",":  # where commas separate, one column's decimal comma says little about another's
            return table.sep == ","
        return table.sep == ";" or (table.sep not in (None, ",") and any(map(str.isdigit, Column(table, i).texts())))

    if certain("."):
        return "."
    mark, called = (",", "comma") if certain(",") else (".", "point")
    for i in positions:
        if doubtful(mark, i):
            warn(
                f"{table.where}, column {table.names[i]!r}: the {called} in numbers such as {min(marked(mark, [i]))} "
                f'is read as a decimal mark. If it stands between thousands, remove it; if not, set decimal = "{mark}".'
            )
            break
    return mark


def holds_numbers(column: Column) -> bool:
    """Whether any value is a number, or all look like one. `numbers` then insists on the rest."""
    return not np.isnan(column.values).all() or all(map(_DRESSED_NUMBER.fullmatch, column.distinct))


def numbers(column: Column, way_out: str) -> Floats:
    values = column.values
    odd = np.flatnonzero(~(np.abs(values) <= LARGEST))
    for row, text in zip(odd.tolist(), column.texts(odd), strict=True):
        if column.is_missing(text):
            continue
        if not np.isnan(values[row]):
            raise column.error(row, f"is infinite or beyond {LARGEST:g}.")
        if _COMMA_NUMBER.fullmatch(text):
            way_out = 'If the comma is a decimal mark, set decimal = ","; remove marks between thousands.'
        elif column.decimal == "," and _MAYBE_THOUSANDS.fullmatch(text):
            way_out = "The decimal mark is a comma, so remove the points between thousands."
        elif _DRESSED_NUMBER.fullmatch(text):
            way_out = f"Write plain numbers, without units or marks between thousands. {way_out}"
        elif TOTAL.match(text):
            way_out = "If the row sums up the others, remove it."
        elif text == column.name:
            way_out = "If the header is repeated here, remove it."
        elif not any(map(str.isalnum, text)) or text.lower() in _MISSING:
            listed = ", ".join(map(quoted, [*(column.table.missing_values or ()), text[:40]]))
            way_out = f"If it marks a missing value, set missing_values = [{listed}]. {way_out}"
        elif sum(not column.is_missing(own) for own in column.texts(odd)) == 1:
            units = ", or remove the line if it holds units" if row == 0 else ""
            way_out = f"It is the only such value: mend it{units}. {way_out}"
        raise column.error(row, f"is not a number. {way_out}".strip())
    return values


def categories(column: Column) -> tuple[Floats, tuple[str, ...]]:
    """Codes, with NaN where missing, and their sorted names. `1` and `1.0` are one category."""
    declared, seen = set(column.table.nominal.get(column.position) or ()), set(column.texts())
    spared = declared if column.table.missing_values is None else ()
    present = {text for text in seen if not column.is_missing(text) or text in spared}
    numeric = all(abs(number(text, column.decimal)) < 1e15 for text in present | declared)
    name = _code_names(present, declared, column.decimal) if numeric else {text: text for text in present | declared}
    if declared and not numeric:
        spellings = {as_seen(text): text for text in sorted(declared)}
        name |= {text: spellings.get(as_seen(text), text) for text in present - declared}
    allowed = {name[text] for text in declared or present}
    if strangers := {text for text in present if name[text] not in allowed}:
        row = next(row for row, text in enumerate(column.texts()) if text in strangers)
        raise column.error(row, "is not among the values that the header declares.")
    names = (in_order if numeric else sorted)({name[text] for text in present})
    position = {own: i for i, own in enumerate(names)}
    code = {text: position[name[text]] if text in present else np.nan for text in seen}
    return np.fromiter(map(code.__getitem__, column.texts()), np.float64), tuple(names)


def in_order(names: Collection[str]) -> list[str]:
    """By value, if all are numbers."""
    numeric = all(abs(number(name, ".")) < 1e15 for name in names)
    return sorted(sorted(names), key=lambda name: number(name, ".") if numeric else 0)


def _code_names(present: set[str], declared: set[str], decimal: str) -> dict[str, str]:
    """A number is named by its value, unless the column spells that in two ways, as with the codes 1.1 and 1.10."""
    value = {text: number(text, decimal) + 0.0 for text in present | declared}
    plain = {text: repr(own).removesuffix(".0") for text, own in value.items()}

    def spelled(text: str) -> str:
        own = re.sub(r"\.0*$", "", text.replace(decimal, ".").replace("−", "-"))
        return plain[text] if own in ("", "-0") or _PRINTED.fullmatch(own) else own

    ways = Counter({spelled(text): value[text] for text in declared or present}.values())
    return {text: spelled(text) if ways[own] > 1 else plain[text] for text, own in value.items()}
