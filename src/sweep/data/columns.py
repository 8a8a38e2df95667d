"""What the text in a column means: numbers, categories or nothing. Ambiguity is an error."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sweep.arrays import Floats
from sweep.errors import InputError

MISSING = frozenset({"", "?", "<null>", "na", "n/a", "#n/a", "nan", "null"})
# Beyond this, squares of differences overflow.
LARGEST = 1e150
_COMMA_NUMBER = re.compile(r"[-+−]?\d*,\d+([eE][+-]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
_DRESSED_NUMBER = re.compile(r"[-+−(]?[$€£¥]?\s?[-−]?\d[\d\s.,'’_]*[%$€£¥)-]?")  # noqa: RUF001


@dataclass(frozen=True)
class Column:
    name: str
    texts: list[str]
    place: Callable[[int], str]  # from a row to its file and line

    def error(self, row: int, problem: str) -> InputError:
        return InputError(f"{self.place(row)}: {self.texts[row][:40]!r} in column {self.name!r} {problem}")


def _number(text: str, decimal: str) -> float:
    if "_" in text or (decimal == "," and "." in text):
        return np.nan
    try:
        return float(text.replace(decimal, ".").replace("−", "-"))
    except ValueError:
        return np.nan


def parse(column: Column, decimal: str) -> Floats:
    """The column's numbers, with NaN for all else."""
    return np.array([_number(text, decimal) for text in column.texts])


def decimal_mark(columns: list[Column]) -> str:
    """A comma if some number can only be read with a decimal comma and none has a point."""
    with_comma = [text for column in columns for text in column.texts if "," in text]
    certain = any(_COMMA_NUMBER.fullmatch(text) and not _MAYBE_THOUSANDS.fullmatch(text) for text in with_comma)
    pointed = ("." in text and not np.isnan(_number(text, ".")) for column in columns for text in column.texts)
    return "," if certain and not any(pointed) else "."


def holds_numbers(column: Column, decimal: str) -> bool:
    """Whether any value is a number, or all look like one. `numbers` then insists on the rest."""
    texts = {text for text in column.texts if text.lower() not in MISSING}
    return any(not np.isnan(_number(text, decimal)) for text in texts) or all(map(_DRESSED_NUMBER.fullmatch, texts))


def numbers(column: Column, decimal: str, way_out: str) -> Floats:
    values = parse(column, decimal)
    for row in map(int, np.flatnonzero(~(np.abs(values) <= LARGEST))):
        text = column.texts[row]
        if text.lower() in MISSING:
            continue
        if not np.isnan(values[row]):
            raise column.error(row, f"is infinite or beyond {LARGEST:g}.")
        if _COMMA_NUMBER.fullmatch(text):
            way_out = 'If the comma is a decimal mark, set decimal = ","; remove marks between thousands.'
        elif _DRESSED_NUMBER.fullmatch(text):
            way_out = f"Write plain numbers, without units or marks between thousands. {way_out}"
        raise column.error(row, f"is not a number. {way_out}".strip())
    return values


def categories(column: Column, decimal: str, declared: list[str] | None) -> tuple[Floats, tuple[str, ...]]:
    """Codes, with NaN where missing, and their sorted names. `1` and `1.0` are one category."""
    present = {text for text in column.texts if text.lower() not in MISSING or text in (declared or ())}
    value = {text: _number(text, decimal) for text in (*present, *(declared or ()))}
    numeric = all(abs(number) < 1e15 for number in value.values())
    name = {text: repr(number + 0.0).removesuffix(".0") if numeric else text for text, number in value.items()}
    allowed = {name[text] for text in declared or present}
    for row, text in enumerate(column.texts):
        if text in present and name[text] not in allowed:
            raise column.error(row, "is not among the values that the header declares.")
    names = sorted({name[text] for text in present}, key=float if numeric else str)
    code = {own: float(i) for i, own in enumerate(names)}
    return np.array([code[name[text]] if text in present else np.nan for text in column.texts]), tuple(names)
