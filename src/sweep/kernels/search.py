"""Exact Euclidean neighbours without a matrix of all distances.

Single-precision products, a tile at a time, give a lower bound on each squared distance. Only pairs that
the bound cannot rule out are measured, as `euclidean` measures them, so the result is that of `nearest`.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Floats, Ints
from sweep.kernels.distances import SLACK, one_distance, snap
from sweep.kernels.jit import inner, kernel, trailing_zeros
from sweep.kernels.neighbours import FARTHEST, precedes

Singles = NDArray[np.float32]

_TILE = 512  # rows and columns of one matrix product
_LANES = 32  # bounds that are tested together, by vector compares
_UNDERFLOW = 1e-30  # more than single precision can lose near 0
_EMPTY = 4 * FARTHEST  # the distance in a place that is not filled yet
_PLACES_PER_WAITING = 6
_NO_LIMITS = np.full(_TILE, -np.inf, np.float32)  # of columns that have no lists


class _Best(NamedTuple):
    """Each row's list. Columns wait, sorted, until several can enter together, so a deep list is seldom moved."""

    positions: Ints
    distances: Floats
    waiting_positions: Ints
    waiting_distances: Floats
    n_waiting: Ints
    last_keys: Floats  # the last distance of each list, snapped
    limits: Singles  # on the scale of the bounds: beyond it a column cannot enter the row's list
    starts: Ints  # which decide ties

    @classmethod
    def empty(cls, starts: Ints, k: int) -> "_Best":
        n_rows = len(starts)
        waiting = n_rows, 1 + k // _PLACES_PER_WAITING
        return cls(
            positions=np.zeros((n_rows, k), np.int64),
            distances=np.full((n_rows, k), _EMPTY),
            waiting_positions=np.empty(waiting, np.int64),
            waiting_distances=np.empty(waiting),
            n_waiting=np.zeros(n_rows, np.int64),
            last_keys=np.full(n_rows, np.inf),
            limits=np.full(n_rows, np.inf, np.float32),
            starts=starts,
        )


def euclidean_nearest(
    rows: Floats, columns: Floats | None, k: int, starts: Ints, half_square: bool = False
) -> tuple[Ints, Floats]:
    """For each row its k nearest columns, or without `columns` its k nearest other rows, in O(m n p).

    With `half_square`, the distance is half the squared one, as the cosine distance is between unit vectors.
    """
    within = columns is None
    rows = np.array(rows, np.float64, order="C", copy=None)
    columns = rows if columns is None else np.array(columns, np.float64, order="C", copy=None)
    if k > len(columns) - within:
        raise ValueError("a row has fewer than k candidate neighbours")
    left, right, scale = _factored(rows, columns)
    best = _Best.empty(starts, k)
    for top in range(0, len(rows), _TILE):
        for side in range(top if within else 0, len(columns), _TILE):
            bounds = left[top : top + _TILE] @ right[side : side + _TILE].T
            their_limits = best.limits[side : side + _TILE] if within else _NO_LIMITS
            _scan(bounds, top, side, rows, columns, within, half_square, scale, best, their_limits)
    _merge_all(best)
    return best.positions, best.distances


def euclidean_across(
    points: Floats, n_first: int, k: int, reach: Floats, half_square: bool = False
) -> tuple[Ints, Floats]:
    """For each of the first points its k nearest among the rest, and the reverse. Each pair is seen once.

    Each point starts at itself. A list may leave out points beyond its `reach`, and is then filled up with
    distances that exceed any other.
    """
    points = np.array(points, np.float64, order="C", copy=None)
    left, right, scale = _factored(points[:n_first], points[n_first:])
    best = _Best.empty(np.arange(len(points)), k)
    _limit_all(best, reach, half_square, scale)
    for top in range(0, n_first, _TILE):
        for start in range(0, len(right), _TILE):
            bounds, side = left[top : top + _TILE] @ right[start : start + _TILE].T, n_first + start
            _scan(bounds, top, side, points, points, True, half_square, scale, best, best.limits[side : side + _TILE])
    _merge_all(best)
    return best.positions, best.distances


def _factored(rows: Floats, columns: Floats) -> tuple[Singles, Singles, float]:
    """Both factors of the bounds, and the scale that keeps them within single precision."""
    centre = (columns / len(columns)).sum(axis=0)
    extent = max(np.abs(np.array([x.min(axis=0), x.max(axis=0)]) / 2 - centre / 2).max() for x in (rows, columns))
    scale = float(np.ldexp(1.0, np.clip(-np.frexp(extent)[1], -1000, 1000)))
    return _factors(rows, centre, scale, True), _factors(columns, centre, scale, False), scale


@inner
def _limit(key: float, half_square: bool, scale: float) -> float:
    """It exceeds the bound of every distance that snaps to `key` or below."""
    reach = (np.sqrt(2 * key) if half_square else key) * SLACK * scale
    return float(reach * reach * (1 + 2.0**-20) + _UNDERFLOW)


@kernel
def _limit_all(best: _Best, reach: Floats, half_square: bool, scale: float) -> None:
    for row in range(len(reach)):
        if reach[row] < FARTHEST:
            best.limits[row] = _limit(snap(reach[row]), half_square, scale)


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


@inner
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
    their_limits: Singles,
) -> None:
    """Within one set, a pair is seen once and offered to both rows. Each row meets its columns in order."""
    width, limits = bounds.shape[1], best.limits
    for i in range(len(bounds)):
        row = top + i
        for start in range(max(0, row + 1 - side) if within else 0, width, _LANES):
            bits, limit = np.uint64(0), limits[row]
            if start + _LANES <= width:
                found = False
                for offset in range(_LANES):
                    index = np.uint64(start + offset)
                    found |= (bounds[i, index] < limit) | (bounds[i, index] < their_limits[index])
                if not found:
                    continue
            for offset in range(min(_LANES, width - start)):
                index = np.uint64(start + offset)
                is_near = (bounds[i, index] < limit) | (bounds[i, index] < their_limits[index])
                bits |= np.uint64(is_near) << np.uint64(offset)
            while bits:
                j = start + int(np.int64(trailing_zeros(bits)))
                bits &= bits - np.uint64(1)
                if not (bounds[i, j] < limits[row] or bounds[i, j] < their_limits[j]):
                    continue
                if not (_enters(best, row, side + j, 0.0) or (within and _enters(best, side + j, row, 0.0))):
                    continue  # among many copies, most would lose the tie
                distance = one_distance(rows, row, columns, side + j)
                distance = min(0.5 * (distance * distance) if half_square else distance, FARTHEST)
                key = snap(distance)
                for turn in range(1 + within):
                    this, other = (side + j, row) if turn else (row, side + j)
                    if _enters(best, this, other, key):
                        _offer(best, this, other, distance, half_square, scale)


@inner
def _enters(best: _Best, row: int, column: int, key: float) -> bool:
    return precedes(key, column, best.last_keys[row], best.positions[row, -1], best.starts[row])


@inner
def _offer(best: _Best, row: int, column: int, distance: float, half_square: bool, scale: float) -> None:
    positions, distances = best.waiting_positions, best.waiting_distances
    key, place, start = snap(distance), best.n_waiting[row], best.starts[row]
    while place > 0 and precedes(key, column, snap(distances[row, place - 1]), positions[row, place - 1], start):
        positions[row, place], distances[row, place] = positions[row, place - 1], distances[row, place - 1]
        place -= 1
    positions[row, place], distances[row, place] = column, distance
    best.n_waiting[row] += 1
    if best.n_waiting[row] == distances.shape[1]:
        _merge(best, row)
        key = best.last_keys[row] = snap(best.distances[row, -1])
        if key < _EMPTY / 2:
            is_final = key == 0 and best.positions[row, -1] >= start  # later columns would lose the tie
            best.limits[row] = -np.inf if is_final else _limit(key, half_square, scale)


@inner
def _merge(best: _Best, row: int) -> None:
    """Move a row's waiting columns into its list, from the far end."""
    positions, distances = best.positions[row], best.distances[row]
    k, start = len(positions), best.starts[row]
    listed = k  # entries that have not moved
    for waiting in range(best.n_waiting[row] - 1, -1, -1):
        column, distance = best.waiting_positions[row, waiting], best.waiting_distances[row, waiting]
        key = snap(distance)
        while listed > 0:
            source, target = np.uint64(listed - 1), np.uint64(listed + waiting)
            if not precedes(key, column, snap(distances[source]), positions[source], start):
                break
            if listed + waiting < k:
                positions[target], distances[target] = positions[source], distances[source]
            listed -= 1
        if listed + waiting < k:
            positions[listed + waiting], distances[listed + waiting] = column, distance
    best.n_waiting[row] = 0


@kernel
def _merge_all(best: _Best) -> None:
    for row in range(len(best.limits)):
        _merge(best, row)
