"""A column's values as they were read, in about as much memory as the file takes."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Ints

# A run of rows: an array of numbers, or texts joined by NUL, which no text file holds.
Part = str | NDArray[Any]
JOINT = "\0"


def packed(values: Iterable[object]) -> str:
    """Any values as text, with None as a gap."""
    return JOINT.join("" if value is None else str(value).replace(JOINT, "\ufffd") for value in values)


def unpacked(part: Part) -> list[str]:
    if isinstance(part, str):
        return list(map(str.strip, part.split(JOINT)))
    return ["" if value != value else str(value) for value in part.tolist()]


def picked(parts: list[Part], rows: Ints) -> Iterator[Part]:
    """The parts cut down to these rows, which are ascending."""
    start = 0
    for part in parts:
        size = part.count(JOINT) + 1 if isinstance(part, str) else len(part)
        own = rows[slice(*np.searchsorted(rows, [start, start + size]))] - start
        if len(own):
            yield JOINT.join(map(part.split(JOINT).__getitem__, own.tolist())) if isinstance(part, str) else part[own]
        start += size
