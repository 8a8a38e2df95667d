"""The distances of `kinds`, and the rule for when two distances are equal.

Terms are gathered in column order, for one pair as for many. So duplicates are at exactly 0, the matrix of a set with
itself is exactly symmetric, and no entry depends on the other rows.
"""

from typing import Any

import numpy as np

from sweep.arrays import Floats
from sweep.kernels.jit import inner, kernel, part
from sweep.kernels.kinds import (
    CANBERRA,
    CHEBYSHEV,
    EUCLIDEAN,
    HALF_SQUARE,
    HAMMING,
    MANHATTAN,
    ROOT_OF_SQUARES,
    SQUARES,
)
from sweep.kernels.lanes import LANES, Lanes, aligned, filled, load, store

# A distance above `snapped * SLACK` cannot snap to `snapped` or below.
SLACK = 1 + 2.0**-31
# Below this, a distance may have lost digits to squares that underflowed.
TINY = 2.0**-450
SCALE_UP, SCALE_DOWN = 2.0**600, 2.0**-600  # for distances whose squares underflow, or overflow
UNDERFLOW = 1e-290  # more than a sum of squares can lose near 0
_BAND = 128  # rows that pass by one block of columns while it is in the cache


@kernel
def snap(distance: float) -> float:
    """Round to 33 significant bits (Veltkamp's split), so that distances equal but for rounding tie."""
    scaled = distance * (2.0**20 + 1)
    return scaled - (scaled - distance)


@part
def _rescaled(row: Floats, other: Floats, scale: float) -> float:
    """One distance, with the differences scaled by a power of two, which changes no digit."""
    total = 0.0
    for p in range(len(row)):
        difference = (row[p] - other[p]) * scale
        total += difference * difference
    return float(np.sqrt(total) / scale)


@part
def gathered(kind: int, total: Any, a: Any, b: Any) -> Any:
    """The total with one more column's term, of floats or of lanes."""
    if kind <= SQUARES:
        return total + (a - b) * (a - b)
    if kind == MANHATTAN:
        return total + abs(a - b)
    if kind == CHEBYSHEV:
        return max(abs(a - b), total)
    if kind == CANBERRA:
        size = abs(a) + abs(b)
        return total + abs(a - b) / (size + (size == 0.0))
    return total + (a != b)


@part
def _totals(kind: int, row: Floats, block: Floats, start: int, stride: int) -> Lanes:
    total = filled(0.0)
    for p in range(len(row)):
        total = gathered(kind, total, row[p], load(block, start + p * stride))
    return total


@part
def totals(kind: int, row: Floats, block: Floats, start: int, stride: int) -> Lanes:
    """From a row to `LANES` others, whose values in column p begin at `start + p * stride`."""
    if kind <= SQUARES:  # a constant takes the choice out of the loop
        return _totals(SQUARES, row, block, start, stride)
    if kind == MANHATTAN:
        return _totals(MANHATTAN, row, block, start, stride)
    return _totals(kind, row, block, start, stride)


@part
def finished(kind: int, total: float, width: int) -> float:
    """The distance, unless `is_extreme`."""
    if kind == HALF_SQUARE:
        return float(0.5 * (np.sqrt(total) * np.sqrt(total)))
    return float(np.sqrt(total) if kind <= ROOT_OF_SQUARES else total / width if kind == HAMMING else total)


@part
def is_extreme(kind: int, total: float) -> bool:
    return (kind <= HALF_SQUARE) & ((total < TINY * TINY) | (total == np.inf))


@part
def distance_of(kind: int, total: float, row: Floats, other: Floats) -> float:
    if not is_extreme(kind, total):
        return finished(kind, total, len(row))
    distance = _rescaled(row, other, SCALE_UP if total < 1 else SCALE_DOWN)
    return distance if kind == EUCLIDEAN else 0.5 * (distance * distance)


@part
def greatest_total(kind: int, key: float, width: int) -> float:
    """It exceeds the total of every distance that snaps to `key` or below."""
    reach = key * SLACK if key < 1e299 else np.inf
    factor = 2.0 if kind == HALF_SQUARE else reach if kind <= ROOT_OF_SQUARES else width if kind == HAMMING else 1.0
    return reach * factor + UNDERFLOW


@part
def one_distance(kind: int, row: Floats, other: Floats) -> float:
    total = 0.0
    for p in range(len(row)):
        total = gathered(kind, total, row[p], other[p])
    return distance_of(kind, total, row, other)


@inner
def _fill(kind: int, rows: Floats, columns_transposed: Floats, result: Floats, block: Floats) -> None:
    width, n = columns_transposed.shape
    for top in range(0, len(rows), _BAND):
        bottom = min(top + _BAND, len(rows))
        for side in range(0, n, LANES):
            size = min(LANES, n - side)
            for p in range(width):
                if size == LANES:
                    store(block, p * LANES, load(columns_transposed, p * n + side))
                for j in range(size % LANES):
                    block[p, j] = columns_transposed[p, side + j]
            for i in range(top, bottom):
                found = totals(kind, rows[i], block, 0, LANES)
                if size == LANES:
                    store(result, i * n + side, found)
                    continue
                store(block, width * LANES, found)
                for j in range(size):
                    result[i, side + j] = block[width, j]
        for i in range(top, bottom if kind <= ROOT_OF_SQUARES or kind == HAMMING else top):
            _finish(kind, rows[i], columns_transposed, result[i])


@part
def _finish(kind: int, row: Floats, columns_transposed: Floats, out: Floats) -> None:
    if kind == HAMMING:
        for j in range(len(out)):
            out[j] = finished(HAMMING, out[j], len(row))
        return
    for side in range(0, len(out), 2 * LANES):
        some, n_extreme = out[side : side + 2 * LANES], 0
        for j in range(len(some)):
            n_extreme += is_extreme(kind, some[j])
        for j in range(len(some) if n_extreme else 0):
            some[j] = distance_of(kind, some[j], row, columns_transposed[:, side + j])
        for j in range(0 if n_extreme else len(some)):
            some[j] = finished(kind, some[j], len(row))


def pairwise(kind: int, rows: Floats, columns: Floats) -> Floats:
    """Distances of shape (len(rows), len(columns))."""
    result, block = np.empty((len(rows), len(columns))), aligned(rows.shape[1] + 1)
    _fill(kind, contiguous(rows), contiguous(columns.T), result, block)
    return result


def contiguous(values: Any) -> Floats:
    """Any other layout, or a read-only array, would be compiled for anew."""
    return np.require(values, np.float64, ["C", "W", "A"])
