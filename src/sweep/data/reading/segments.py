"""A column is a list of segments, each with the texts or the numbers of consecutive rows.

No value is a Python object of its own, so a table takes about as much memory as its file.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Floats, Ints, SparseRows
from sweep.data.text import parse_number

NUL = "\0"  # which no text file holds
_POINT_IN_A_NUMBER = re.compile(r"\.(\d|(?<=\d\.))")


@dataclass(slots=True, eq=False)
class Texts:
    joined: str  # by NUL
    size: int

    @classmethod
    def of(cls, texts: Sequence[str]) -> Self:
        return cls(NUL.join(texts), len(texts))

    @classmethod
    def of_objects(cls, values: Iterable[object]) -> Self:
        """None is the empty text."""
        return cls.of(["" if value is None else str(value).replace(NUL, "\ufffd") for value in values])

    def texts(self) -> list[str]:
        return list(map(str.strip, self.joined.split(NUL)))

    def numbers(self, decimal: str) -> Floats:
        """With NaN for all else."""
        if (plain := self.plain_numbers(decimal)) is not None:
            return plain
        texts = self.texts()
        known = {text: parse_number(text, decimal) for text in set(texts)}
        return np.fromiter(map(known.__getitem__, texts), np.float64)

    def plain_numbers(self, decimal: str) -> Floats | None:
        """None unless all values are numbers."""
        if "_" not in self.joined and (decimal == "." or "." not in self.joined) and not self.joined[:1].isalpha():
            with suppress(ValueError):
                return np.array(self.joined.replace(decimal, ".").split(NUL), np.float64)
        return None

    def spelling(self, mark: str = "") -> "Texts | None":
        """How the file spells the values. None if it has no texts, or none of them holds the mark."""
        return self if mark in self.joined else None

    def take(self, rows: Ints) -> "Texts":
        return self.of([*map(self.joined.split(NUL).__getitem__, rows.tolist())])


@dataclass(slots=True, eq=False)
class Numbers:
    array: Any  # or a CSC matrix without duplicates
    position: int = 0  # of the column, in that matrix or in the lines
    lines: "Lines | None" = None  # if the numbers were parsed

    @property
    def size(self) -> int:
        return int(self.array.shape[0])

    @property
    def is_sparse(self) -> bool:
        return self.array.ndim == 2  # type: ignore[no-any-return]

    def texts(self) -> list[str]:
        if spelling := self.spelling():
            return spelling.texts()
        return ["" if value != value else str(value) for value in self._dense().tolist()]

    def numbers(self, decimal: str) -> Floats:
        if decimal != "." and (spelling := self.spelling(".")):
            return spelling.numbers(decimal)
        return np.asarray(self._dense(), np.float64)

    def spelling(self, mark: str = "") -> Texts | None:
        if self.lines and (not mark or (mark == "." and self.lines.have_points)):
            return self.lines.columns[self.position].spelling(mark)
        return None

    def take(self, rows: Ints) -> "Segment":
        return spelling.take(rows) if (spelling := self.spelling()) else Numbers(self._dense()[rows])

    def _dense(self) -> NDArray[Any]:
        if not self.is_sparse:
            return np.asarray(self.array)
        matrix = self.array
        values, span = np.zeros(self.size, matrix.dtype), slice(*matrix.indptr[self.position : self.position + 2])
        values[matrix.indices[span]] = matrix.data[span]
        return values


Segment = Texts | Numbers


class Lines:
    """Lines of one row each. NumPy parses their numbers, whose spelling is split off only if it is asked for."""

    def __init__(self, lines: list[str], sep: str | None, quote: str) -> None:
        self._text, self._sep, self._quote = "\n".join(lines), sep, quote

    @classmethod
    def split(cls, lines: list[str], sep: str | None, quote: str, are_numeric: Sequence[bool]) -> list[Segment] | None:
        """By column. None unless each line is a full row, not blank, with a number in each numeric column.

        Without `sep`, white space separates the values.
        """
        self = cls(lines, sep, quote)
        if not lines[0].strip() or (sep and self._has_spaces_before_a_quote(sep)):
            return None
        kinds = np.dtype([(str(i), np.float64 if numeric else object) for i, numeric in enumerate(are_numeric)])
        try:  # a quote that the last line leaves open swallows the extra line
            rows = self._parsed([*lines, lines[0]], kinds).ravel()[:-1]
        except ValueError:
            return None
        if len(rows) != len(lines) or not (any(are_numeric) or all(map(str.strip, rows["0"]))):
            return None
        return [
            Numbers(rows[str(i)].copy(), i, self) if numeric else Texts.of(rows[str(i)].tolist())
            for i, numeric in enumerate(are_numeric)
        ]

    @cached_property
    def have_points(self) -> bool:
        return not self._text or bool(_POINT_IN_A_NUMBER.search(self._text))

    @cached_property
    def columns(self) -> list[Texts]:
        lines, self._text = self._text.split("\n"), ""  # the columns take its place
        return list(map(Texts.of, self._parsed(lines, object).T.tolist()))

    def _has_spaces_before_a_quote(self, sep: str) -> bool:
        """To NumPy, such a quote is an ordinary character."""
        spaced = re.compile(rf" (?<![^{re.escape(sep)}\n] ) *+{self._quote}")
        return self._quote in self._text and bool(spaced.search(self._text))

    def _parsed(self, lines: list[str], kinds: Any) -> NDArray[Any]:
        return np.loadtxt(lines, kinds, comments=None, delimiter=self._sep, quotechar=self._quote, ndmin=2)


def in_rows(segments: Iterable[Segment], rows: Ints) -> Iterator[Segment]:
    """A column in these ascending rows."""
    start = 0
    for segment in segments:
        wanted = offsets(rows, start, segment.size)
        if len(wanted) == segment.size and not is_sparse(segment):
            yield segment
        elif len(wanted):
            yield segment.take(wanted)
        start += segment.size


def offsets(rows: Ints, start: int, size: int) -> Ints:
    """Those of the ascending rows that lie in a range, counted from its start."""
    return rows[slice(*np.searchsorted(rows, [start, start + size]))] - start


def is_sparse(segment: Segment) -> bool:
    return isinstance(segment, Numbers) and segment.is_sparse


def sparse_rows(columns: Sequence[Sequence[Any]]) -> SparseRows:
    """From columns of sparse segments. Neighbours that lie in the same matrices are taken from them at once."""
    from scipy.sparse import hstack, vstack

    runs = (run for _, run in groupby(columns, lambda column: [id(segment.array) for segment in column]))
    blocks = [
        vstack([band[0].array[:, [segment.position for segment in band]] for band in zip(*run, strict=True)])
        for run in runs
    ]
    return SparseRows.of(hstack(blocks))
