"""Exact Euclidean neighbours without a matrix of all distances.

Single-precision products, a tile at a time, give a lower bound on each squared distance. Only pairs that
the bound cannot rule out are measured, as `euclidean` measures them, so the result is that of `nearest`.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Floats, Ints
from sweep.kernels.distances import SLACK, one_distance, snap
from sweep.kernels.jit import kernel
from sweep.kernels.neighbours import FARTHEST

Singles = NDArray[np.float32]

_TILE = 512  # rows and columns of one matrix product
_LANES = 32  # bounds that are tested together, by vector compares
_UNDERFLOW = 1e-30  # more than single precision can lose near 0


class _Best(NamedTuple):
    positions: Ints
    distances: Floats
    keys: Floats
    limits: Singles  # on the scale of the bounds: beyond it a column cannot enter the row's list


def euclidean_nearest(rows: Floats, columns: Floats | None, k: int, half_square: bool = False) -> tuple[Ints, Floats]:
    """For each row its k nearest columns, or without `columns` its k nearest other rows, in O(m n p).

    With `half_square`, the distance is half the squared one, as the cosine distance is between unit vectors.
    """
    within = columns is None
    rows = np.array(rows, np.float64, order="C", copy=None)
    columns = rows if columns is None else np.array(columns, np.float64, order="C", copy=None)
    if k > len(columns) - within:
        raise ValueError("a row has fewer than k candidate neighbours")
    centre = (columns / len(columns)).sum(axis=0)
    extent = max(np.abs(np.array([x.min(axis=0), x.max(axis=0)]) / 2 - centre / 2).max() for x in (rows, columns))
    scale = float(np.ldexp(1.0, np.clip(-np.frexp(extent)[1], -1000, 1000)))
    left, right = _factors(rows, centre, scale, True), _factors(columns, centre, scale, False)
    shape = len(rows), k
    best = _Best(np.zeros(shape, np.int64), np.empty(shape), np.full(shape, np.inf), np.full(len(rows), np.inf, "f4"))
    for top in range(0, len(rows), _TILE):
        for side in range(top if within else 0, len(columns), _TILE):
            bounds = left[top : top + _TILE] @ right[side : side + _TILE].T
            _scan(bounds, top, side, rows, columns, within, half_square, scale, best)
    return best.positions, best.distances


@kernel
def _factors(points: Floats, centre: Floats, scale: float, left: bool) -> Singles:
    """(−2a, |a|², 1) or (b, 1, |b|²), with the squares lessened by all that rounding can add to their product."""
    n, p = points.shape
    factors = np.ones((n, p + 2), np.float32)
    shrink = 1 - (2 * p + 16) * 2.0**-23
    for i in range(n):
        total = 0.0
        for j in range(p):
            value = points[i, j] * scale - centre[j] * scale
            factors[i, j] = -2 * value if left else value
            total += value * value
        factors[i, p if left else p + 1] = total * shrink
    return factors


@kernel
def _scan(
    bounds: Singles,
    top: int,
    side: int,
    rows: Floats,
    columns: Floats,
    within: bool,
    half_square: bool,
    scale: float,
    best: _Best,
) -> None:
    """Within one set, a pair is seen once and offered to both rows. Each row meets its columns in order."""
    positions, distances, keys, limits = best
    width, last = bounds.shape[1], keys.shape[1] - 1
    their_limits = limits[side : side + width] if within else np.full(width, -np.inf, np.float32)
    for i in range(len(bounds)):
        row = top + i
        for start in range(max(0, row + 1 - side) if within else 0, width, _LANES):
            if start + _LANES <= width:
                found, limit = False, limits[row]
                for offset in range(_LANES):
                    index = np.uint64(start + offset)
                    found |= (bounds[i, index] < limit) | (bounds[i, index] < their_limits[index])
                if not found:
                    continue
            for j in range(start, min(start + _LANES, width)):
                if not (bounds[i, j] < limits[row] or bounds[i, j] < their_limits[j]):
                    continue
                distance = one_distance(rows, row, columns, side + j)
                distance = min(0.5 * (distance * distance) if half_square else distance, FARTHEST)
                key = snap(distance)
                for turn in range(1 + within):
                    this, other = (side + j, row) if turn else (row, side + j)
                    if key >= keys[this, last]:
                        continue
                    place = last
                    while place > 0 and keys[this, place - 1] > key:
                        keys[this, place], distances[this, place] = keys[this, place - 1], distances[this, place - 1]
                        positions[this, place] = positions[this, place - 1]
                        place -= 1
                    keys[this, place], distances[this, place], positions[this, place] = key, distance, other
                    reach = (np.sqrt(2 * keys[this, last]) if half_square else keys[this, last]) * SLACK * scale
                    limits[this] = reach * reach * (1 + 2.0**-20) + _UNDERFLOW if keys[this, last] > 0 else -np.inf
