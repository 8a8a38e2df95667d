"""Euclidean, cosine and Manhattan distances and neighbours of sparse rows, with the digits that dense rows give.

A column in which both rows are 0 adds nothing to the sum of `pairwise`, so the others are summed in the same order.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Floats, Ints, SparseRows
from sweep.kernels.distances import SCALE_DOWN, SCALE_UP, SLACK, UNDERFLOW, finished, is_extreme, snap
from sweep.kernels.jit import inner, kernel, part, trailing_zeros
from sweep.kernels.kinds import EUCLIDEAN, HALF_SQUARE, MANHATTAN
from sweep.kernels.lanes import LANES, filled, load, not_above
from sweep.kernels.neighbours import FARTHEST

_BLOCK = 512  # rows whose sums grow together
_BEYOND = np.int32(2**31 - 1)  # all columns


class _Compressed(NamedTuple):
    """Row i has `values[starts[i]:starts[i + 1]]`, in ascending `columns`."""

    starts: NDArray[np.int64]
    columns: NDArray[np.int32]
    values: Floats


class _Entries(NamedTuple):
    """The values of a block of rows, in ascending `columns`, which end in `_BEYOND`."""

    columns: NDArray[np.int32]
    rows: NDArray[np.uint16]
    values: Floats


def sparse_pairwise(kind: int, rows: SparseRows, columns: SparseRows) -> Floats:
    """Distances of shape (len(rows), len(columns)). A pair costs as much as its rows have values."""
    result = np.empty((len(rows), len(columns)))
    # The blocks have to be sorted, so they are cut from the smaller side.
    blocked, streamed, out = (rows, columns, result.T) if len(rows) < len(columns) else (columns, rows, result)
    others, stream = _compressed(blocked), _compressed(streamed)
    for first in range(0, len(blocked), _BLOCK):
        starts = others.starts[first : first + _BLOCK + 1]
        size, span = len(starts) - 1, slice(starts[0], starts[-1])
        order = np.argsort(others.columns[span], kind="stable")
        owners = np.repeat(np.arange(size, dtype=np.uint16), np.diff(starts))
        entries = _Entries(np.append(others.columns[span][order], _BEYOND), owners[order], others.values[span][order])
        done = first if rows is columns else 0
        out[done:, first : first + size] = _to_block(kind, stream, done, others, first, size, entries)
        if done:
            out[:done, first : first + size] = out[first : first + size, :done].T
    return result


def sparse_nearest(
    kind: int, rows: SparseRows | None, columns: SparseRows, k: int, starts: Ints
) -> tuple[Ints, Floats, int]:
    """As `Index.nearest`, with the number of pairs that were measured.

    The columns that two rows share bound their distance, and about k a row are measured.
    """
    within, rows = rows is None, columns if rows is None else rows
    if k > len(columns) - within:
        raise ValueError("a row has fewer than k candidate neighbours")
    left, right = _compressed(rows), _compressed(columns)
    most_terms = np.diff(left.starts).max(initial=0) + np.diff(right.starts).max(initial=0)
    shrink = 1 - (float(most_terms) + 8) * 2.0**-51  # by all that rounding can add to a bound, or take from a distance
    by_column = _compressed(SparseRows(columns.matrix.T.tocsr()))
    return _search(left, right, by_column, shrink, k, starts, within, kind)


def _compressed(rows: SparseRows) -> _Compressed:
    matrix = rows.matrix
    return _Compressed(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False), matrix.data)


@part
def _term(kind: int, difference: float) -> float:
    return abs(difference) if kind == MANHATTAN else difference * difference


@part
def _overlap(kind: int, a: float, b: float) -> float:
    """Half of what their term is less than the terms of both against 0."""
    if kind != MANHATTAN:
        return a * b
    return min(abs(a), abs(b)) if (a < 0) == (b < 0) else 0.0


@part
def _total(kind: int, left: _Compressed, i: int, right: _Compressed, j: int, scale: float) -> float:
    a, a_end, b, b_end = left.starts[i], left.starts[i + 1], right.starts[j], right.starts[j + 1]
    total = 0.0
    while a < a_end and b < b_end:  # without a branch, which could not be predicted
        one, other = np.uint64(a), np.uint64(b)
        takes_a, takes_b = left.columns[one] <= right.columns[other], right.columns[other] <= left.columns[one]
        total += _term(kind, (left.values[one] * takes_a - right.values[other] * takes_b) * scale)
        a, b = a + takes_a, b + takes_b
    for value in left.values[a:a_end] if a < a_end else right.values[b:b_end]:
        total += _term(kind, value * scale)
    return total


@kernel
def _measured(left: _Compressed, i: int, right: _Compressed, j: int, kind: int) -> float:
    total = _total(kind, left, i, right, j, 1.0)
    if not is_extreme(kind, total):
        return finished(kind, total, 1)
    scale = SCALE_UP if total < 1 else SCALE_DOWN
    distance = float(np.sqrt(_total(kind, left, i, right, j, scale)) / scale)
    return distance if kind == EUCLIDEAN else 0.5 * (distance * distance)


@kernel
def _to_block(
    kind: int, rows: _Compressed, top: int, others: _Compressed, first: int, size: int, block: _Entries
) -> Floats:
    """From the rows from `top` on, to `size` others from `first` on. Each row walks once through the block."""
    columns, owners, values = block
    result, facing = np.zeros((len(rows.starts) - 1 - top, size)), np.zeros(size)
    for i in range(len(result)):
        sums, entry = result[i], np.uint64(0)
        for position in range(rows.starts[top + i], rows.starts[top + i + 1]):
            column, value = rows.columns[position], rows.values[position]
            while columns[entry] < column:
                sums[owners[entry]] += _term(kind, values[entry])
                entry += np.uint64(1)
            shared = entry
            while columns[entry] == column:
                facing[owners[entry]] = values[entry]
                entry += np.uint64(1)
            for j in range(size):
                sums[j] += _term(kind, value - facing[j])
            for faced in range(shared, entry):
                facing[owners[faced]] = 0.0
        for rest in range(entry, np.uint64(len(values))):
            sums[owners[rest]] += _term(kind, values[rest])
        for j in range(size):
            is_lost = is_extreme(kind, sums[j])
            sums[j] = _measured(rows, top + i, others, first + j, kind) if is_lost else finished(kind, sums[j], 1)
    return result


@kernel
def _lengths(kind: int, rows: _Compressed, shrink: float) -> Floats:
    """NaN where a bound could overflow, since that rules out nothing."""
    lengths = np.empty(len(rows.starts) - 1)
    for i in range(len(lengths)):
        total = 0.0
        for position in range(rows.starts[i], rows.starts[i + 1]):
            total += _term(kind, rows.values[position])
        lengths[i] = total * shrink if total < FARTHEST else np.nan
    return lengths


@inner
def _limit(distance: float, kind: int) -> float:
    """On the scale of the bounds."""
    return distance * (distance if kind == EUCLIDEAN else 2.0 if kind == HALF_SQUARE else 1.0) + UNDERFLOW


@part
def _least_tied(key: float) -> float:
    """No distance from here on snaps to less than `key`: it is below by nearly half the step to the last such value."""
    return key - math.ldexp(0.99, math.frexp(key * (1 - 2.0**-40))[1] - 34) if key < np.inf else key


@inner
def _next_below(bounds: Floats, start: int, limit: float) -> int:
    """The first position from `start` on whose bound does not rule it out, or the length."""
    while start + LANES <= len(bounds):
        bits = not_above(load(bounds, start), filled(limit))
        if bits:
            return start + trailing_zeros(bits)
        start += LANES
    while start < len(bounds) and bounds[start] > limit:
        start += 1
    return start


@inner
def _least(bounds: Floats, excluded: int, values: Floats, positions: Ints) -> bool:
    """Fills in the least bounds, and tells whether there were enough."""
    for place in range(len(values)):
        values[place] = np.inf
    limit, j = np.inf, -1
    while True:
        j = _next_below(bounds, j + 1, limit)
        if j == len(bounds):
            return bool(limit < np.inf)
        if bounds[j] < limit and j != excluded:
            place = len(values) - 1
            while place > 0 and values[place - 1] > bounds[j]:
                values[place], positions[place] = values[place - 1], positions[place - 1]
                place -= 1
            values[place], positions[place] = bounds[j], j
            limit = values[len(values) - 1]


@kernel
def _search(
    rows: _Compressed,
    others: _Compressed,
    by_column: _Compressed,
    shrink: float,
    k: int,
    starts: Ints,
    within: bool,
    kind: int,
) -> tuple[Ints, Floats, int]:
    lengths, their_lengths = _lengths(kind, rows, shrink), _lengths(kind, others, shrink)
    positions, distances = np.zeros((len(lengths), k), np.int64), np.empty((len(lengths), k))
    bounds, keys, n_measured = np.empty(len(their_lengths)), np.empty(k), 0
    known, known_to = np.empty(len(bounds)), np.full(len(bounds), -1)  # a distance, and the row that it is to
    for i in range(len(lengths)):
        length = lengths[i]
        for j in range(len(bounds)):
            bounds[j] = length + their_lengths[j]
        for position in range(rows.starts[i], rows.starts[i + 1]):
            column, value = rows.columns[position], rows.values[position]
            for entry in range(np.uint64(by_column.starts[column]), np.uint64(by_column.starts[column + 1])):
                bounds[np.uint64(by_column.columns[entry])] -= 2 * _overlap(kind, value, by_column.values[entry])
        # The k least bounds show how far the search must reach.
        limit, excluded = np.inf, i if within else -1
        if _least(bounds, excluded, keys, positions[i]):
            reach = 0.0
            for j in positions[i]:
                known[j], known_to[j] = _measured(rows, i, others, j, kind), i
                reach = max(reach, known[j])
            limit = _limit(reach * SLACK * SLACK, kind)
            n_measured += k
        keys[:], j, stop = np.inf, starts[i] - 1, len(bounds)
        while True:
            j = _next_below(bounds[:stop], j + 1, limit)
            if j == stop:
                if stop == starts[i]:
                    break
                j, stop = -1, starts[i]  # go round
                continue
            if j == excluded:
                continue
            if known_to[j] != i:
                known[j] = _measured(rows, i, others, j, kind)
                n_measured += 1
            distance = min(known[j], FARTHEST)
            key, place = snap(distance), k - 1
            if key >= keys[place]:
                continue
            while place > 0 and keys[place - 1] > key:
                keys[place], distances[i, place] = keys[place - 1], distances[i, place - 1]
                positions[i, place] = positions[i, place - 1]
                place -= 1
            keys[place], distances[i, place], positions[i, place] = key, distance, j
            if keys[k - 1] == 0:
                break
            # A later row loses a tie. That spares measuring all the rows that share no column with this one.
            limit = min(limit, _limit(_least_tied(keys[k - 1]), kind))
    return positions, distances, n_measured
