"""Exact neighbours without a matrix of all distances. Every way gives the result of `nearest`.

Where a tree does not pay, all pairs pass by in tiles, and those of a graph only once. A tile holds their distances or,
if those sum squares, lower bounds from a single-precision product. Pairs that a bound cannot rule out are measured.
"""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Floats, Ints
from sweep.kernels.distances import SLACK, contiguous, greatest_total, one_distance, pairwise
from sweep.kernels.jit import inner, part, trailing_zeros
from sweep.kernels.kinds import EUCLIDEAN, SQUARES
from sweep.kernels.lanes import LANES, filled, load, not_above
from sweep.kernels.neighbours import FARTHEST, Lists, enters, offer
from sweep.kernels.tree import Tree

Singles = NDArray[np.float32]
Share = tuple[int, int]  # of the tiles: which, of how many

_TILE = 512  # rows and columns
_UNDERFLOW, _OVERFLOW = 1e-30, 1e30  # well within single precision
_AS_GIVEN = -1  # in place of a kind, if the tiles hold the distances
# A tree is grown for so many columns, once so many rows have asked for each squared input. A few rows then try it, and
# it wins if each of their steps saves that many pairs.
_LEAST_COLUMNS, _ROWS_PER_SQUARED_INPUT, _ROWS_TRIED, _PAIRS_PER_STEP = 1024, 16, 32, 30


class Index:
    """Columns, with what is learned in one search of them and serves the next."""

    def __init__(self, kind: int, columns: Floats) -> None:
        self.kind, self.columns, self._n_asked = kind, contiguous(columns), 0

    def nearest(self, rows: Floats | None, k: int, starts: Ints) -> tuple[Ints, Floats]:
        """For each row its k nearest columns. Without `rows`, each column's k nearest others, starting at itself."""
        rows = None if rows is None else contiguous(rows)
        if k > len(self.columns) - (rows is None):
            raise ValueError("a row has fewer than k candidate neighbours")
        if not self.tree_wins(rows, k):
            if self.kind <= SQUARES:
                return self._by_bounds(rows, k, starts, self.kind)
            return nearest_in_tiles(partial(pairwise, self.kind), rows, self._by_input, k, starts)
        # In the order of a tree, each row finds what it needs in the cache. A column first finds itself.
        within, order = int(rows is None), (self._tree if rows is None else Tree.of(rows)).order
        asking, back = (self.columns if rows is None else rows)[order], np.argsort(order)
        positions, distances, _ = self._tree.nearest(self.kind, asking, k + within, starts[order])
        return positions[back, within:], distances[back, within:]

    def tree_wins(self, rows: Floats | None, k: int) -> bool:
        (n, width), asking = self.columns.shape, self.columns if rows is None else rows
        self._n_asked += len(asking)
        if n < _LEAST_COLUMNS or not len(asking) or self._n_asked < _ROWS_PER_SQUARED_INPUT * width**2:
            return False
        tried = asking[:: 1 + len(asking) // _ROWS_TRIED].copy()
        n_steps = self._tree.nearest(self.kind, tried, k, np.zeros(len(tried), np.int64))[2]
        return bool(n_steps * _PAIRS_PER_STEP <= len(tried) * n / (2 if rows is None else 1))

    def least_bounds(self, rows: Floats | None, k: int, share: Share) -> tuple[Ints, Floats]:
        """As `nearest` within a share of the tiles, but by values that only bound the distances from below."""
        rows = None if rows is None else contiguous(rows)
        starts = np.zeros(len(self.columns if rows is None else rows), np.int64)
        if self.kind != EUCLIDEAN:
            return nearest_in_tiles(partial(pairwise, self.kind), rows, self._by_input, k, starts, share)
        positions, squares = self._by_bounds(rows, k, starts, _AS_GIVEN, share)
        return positions, np.sqrt(np.maximum(squares - _UNDERFLOW, 0)) / self._factored[2]

    @cached_property
    def _tree(self) -> Tree:
        return Tree.of(self.columns)

    @cached_property
    def _by_input(self) -> Floats:
        return np.asfortranarray(self.columns)

    @cached_property
    def _factored(self) -> tuple[Singles, Floats, float]:
        """The columns' factors, with the centre and the scale that keep them within single precision."""
        sample = self.columns[:: 1 + len(self.columns) // _TILE]
        centre = (sample / len(sample)).sum(axis=0)
        extent = np.abs(sample / 2 - centre / 2).max(initial=0)
        scale = float(np.ldexp(1.0, np.clip(-np.frexp(extent)[1], -1000, 1000)))
        return _factors(self.columns, centre, scale, False), centre, scale

    def _by_bounds(
        self, rows: Floats | None, k: int, starts: Ints, kind: int, share: Share = (0, 1)
    ) -> tuple[Ints, Floats]:
        within, rows, (right, centre, scale) = rows is None, self.columns if rows is None else rows, self._factored
        lists, limits = Lists.empty(starts, k), np.full(len(rows), np.inf, np.float32)
        for band, sides in _tiles(len(rows), len(right), within, share):
            left = _factors(rows[band], centre, scale, True)
            for side in sides:
                bounds = left @ right[side].T
                _scan(bounds, band.start, side.start, within, lists, limits, kind, rows, self.columns, scale)
        return lists.finished()


def nearest_in_tiles(
    between: Callable[[Any, Any], Floats], rows: Any, columns: Any, k: int, starts: Ints, share: Share = (0, 1)
) -> tuple[Ints, Floats]:
    """As `Index.nearest`, under any symmetric distance."""
    within, rows, unused = rows is None, columns if rows is None else rows, np.empty((0, 0))
    lists, limits = Lists.empty(starts, k), np.full(len(rows), np.inf)
    for band, sides in _tiles(len(rows), len(columns), within, share):
        for side in sides:
            distances = contiguous(between(rows[band], columns[side]))
            _scan(distances, band.start, side.start, within, lists, limits, _AS_GIVEN, unused, unused, 1.0)
    return lists.finished()


def _tiles(n_rows: int, n_columns: int, within: bool, share: Share) -> Iterator[tuple[slice, list[slice]]]:
    """Each row meets its columns in order, and in each share equally many."""
    width = _TILE * (1 if within or share[1] > 1 else max(1, _TILE // max(1, n_rows)))
    for top in range(0, n_rows, _TILE):
        sides = [side for side in range(0, n_columns, width) if (top + side) // _TILE % share[1] == share[0]]
        yield slice(top, top + _TILE), [slice(side, side + width) for side in sides if side >= top or not within]


def _factors(points: Floats, centre: Floats, scale: float, left: bool) -> Singles:
    """(−2a, |a|², 1) or (b, 1, |b|²), with the squares lessened by all that rounding can add to their product.

    Those of a point that is too far out are 0, which rules out nothing.
    """
    values = np.empty((len(points), points.shape[1] + 2), np.float32)
    _fill_factors(points, centre * scale, scale, left, values)
    return values


@inner
def _fill_factors(points: Floats, centre: Floats, scale: float, left: bool, factors: Singles) -> None:
    n, p = points.shape
    shrink, sign = 1 - (2 * p + 16) * 2.0**-23, -2.0 if left else 1.0
    for i in range(n):
        total = 0.0
        for j in range(p):
            value = points[i, j] * scale - centre[j]
            factors[i, j] = sign * value
            total += value * value
        factors[i, p], factors[i, p + 1] = (total * shrink, 1.0) if left else (1.0, total * shrink)
        for j in range(0 if total < _OVERFLOW else p + 2):
            factors[i, j] = 0.0


@part
def _limit(lists: Lists, row: int, kind: int, scale: float) -> float:
    """On the scale of the tiles: beyond it, no later column can enter the row's list."""
    key, wins_ties = lists.last_keys[row], lists.positions[row, -1] >= lists.starts[row]
    if key > FARTHEST / 2:
        return np.inf
    if kind == _AS_GIVEN:
        return float(np.nextafter(key, -np.inf) if wins_ties else key + abs(key) * (SLACK - 1))
    reach = (key * SLACK if kind == EUCLIDEAN else np.sqrt(greatest_total(kind, key, 0))) * scale
    return -np.inf if key == 0 and wins_ties else float(reach * reach * (1 + 2.0**-20) + _UNDERFLOW)


@inner
def _scan(
    tile: NDArray[Any],
    top: int,
    side: int,
    within: bool,
    lists: Lists,
    limits: NDArray[Any],
    kind: int,
    rows: Floats,
    columns: Floats,
    scale: float,
) -> None:
    """Within one set, a pair is seen once and offered to both rows."""
    width, theirs = tile.shape[1], limits[side:]
    for i in range(len(tile)):
        row, values = top + i, tile[i]
        for start in range(max(0, row + 1 - side) if within else 0, width, LANES):
            bits = (1 << min(LANES, width - start)) - 1
            if start + LANES <= width:
                bits = not_above(load(values, start), filled(limits[row]))
                bits |= not_above(load(values, start), load(theirs, start)) if within else 0
            while bits:
                j, bits = start + trailing_zeros(bits), bits & (bits - 1)
                column, distance = side + j, float(np.float64(values[j]))
                if distance > limits[row] and not (within and distance <= theirs[j]):
                    continue
                if kind != _AS_GIVEN:
                    if not (enters(lists, row, column, 0.0) or (within and enters(lists, column, row, 0.0))):
                        continue  # among many copies, most would lose the tie
                    distance = one_distance(kind, rows[row], columns[column])
                for turn in range(1 + within):
                    this, other = (column, row) if turn else (row, column)
                    if offer(lists, this, other, distance):
                        limits[this] = _limit(lists, this, kind, scale)
