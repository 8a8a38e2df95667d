"""Lines that need none of CSV's rules, taken in bulk. NumPy parses their numbers; their texts are split on demand."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sweep.arrays import Floats

NUL = "\0"


class _Lines:
    def __init__(self, text: str, sep: str, width: int) -> None:
        self._text, self._sep, self._width = text, sep, width
        self._columns: list[str] = []

    def holds(self, character: str) -> bool:
        return character != self._sep and any(character in text for text in (self._text, *self._columns))

    def column(self, position: int) -> str:
        if not self._columns:
            values = self._text.replace("\n", self._sep).split(self._sep)
            self._columns, self._text = [NUL.join(values[i :: self._width]) for i in range(self._width)], ""
        return self._columns[position]


@dataclass(slots=True, eq=False)
class ParsedSegment:
    """Values that are all numbers with a decimal point, and the lines that spell them."""

    numbers: Floats
    lines: _Lines
    position: int

    def __len__(self) -> int:
        return len(self.numbers)

    def __contains__(self, character: str) -> bool:
        return self.lines.holds(character) and character in self.text()

    def text(self) -> str:
        return self.lines.column(self.position)


def segments(lines: Sequence[str], sep: str, is_numeric: Sequence[bool]) -> list[ParsedSegment | str] | None:
    """One for each column. None unless every line is one full row, with a number in each numeric column."""
    text = "".join(lines).removesuffix("\n")
    if sep.isalnum() or sep in " .+-" or not any(is_numeric) or not text.strip("\n"):
        return None
    if '"' in text:
        ends = re.escape(sep) + "\n"
        if 2 * len(re.findall(f'"(?<![^{ends}]")[^"{ends}]*"(?![^{ends}])', text)) != text.count('"'):
            return None
        text = text.replace('"', "")
        lines = text.split("\n")
    kinds = np.dtype([(str(i), np.float64 if numeric else object) for i, numeric in enumerate(is_numeric)])
    try:
        rows = np.loadtxt(lines, kinds, comments=None, delimiter=sep, ndmin=1)
    except ValueError:
        return None
    if len(rows) != len(lines):  # some are empty
        return None
    spelled = _Lines(text, sep, len(is_numeric))
    return [
        ParsedSegment(rows[str(i)].copy(), spelled, i) if numeric else NUL.join(rows[str(i)].tolist())
        for i, numeric in enumerate(is_numeric)
    ]


def are_numbers(segment: str) -> bool:
    try:
        np.array(segment.split(NUL), np.float64)
    except ValueError:
        return False
    return segment.isascii() and "_" not in segment
