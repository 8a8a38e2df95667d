"""Euclidean distances and neighbours of sparse rows, with the very digits that dense rows give.

A column in which both rows are 0 adds nothing to the sum of `euclidean`, so the others are summed in the same order.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Floats, Ints, SparseRows
from sweep.kernels.distances import SCALE_DOWN, SCALE_UP, SLACK, TINY, snap
from sweep.kernels.jit import inner, kernel
from sweep.kernels.neighbours import FARTHEST

_BLOCK = 512  # rows whose sums grow together
_BEYOND = np.int32(2**31 - 1)  # all columns
_LANES = 32  # bounds that are tested together, by vector compares
# A distance of at least `snapped * _TIED` cannot snap to less than `snapped`.
_TIED = 1 - 2.0**-35
_UNDERFLOW = 1e-290  # more than a sum of squares can lose near 0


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


def sparse_euclidean(rows: SparseRows, columns: SparseRows) -> Floats:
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
        out[done:, first : first + size] = _to_block(stream, done, others, first, size, entries)
        if done:
            out[:done, first : first + size] = out[first : first + size, :done].T
    return result


def sparse_nearest(
    rows: SparseRows, columns: SparseRows | None, k: int, starts: Ints, half_square: bool = False
) -> tuple[Ints, Floats]:
    """As `euclidean_nearest`. Products over the shared columns bound each distance, and about k a row are measured."""
    return counted_search(rows, columns, k, starts, half_square)[:2]


def counted_search(
    rows: SparseRows, columns: SparseRows | None, k: int, starts: Ints, half_square: bool
) -> tuple[Ints, Floats, int]:
    """With the number of pairs that were measured."""
    within, columns = columns is None, rows if columns is None else columns
    if k > len(columns) - within:
        raise ValueError("a row has fewer than k candidate neighbours")
    left, right = _compressed(rows), _compressed(columns)
    most_terms = np.diff(left.starts).max(initial=0) + np.diff(right.starts).max(initial=0)
    shrink = 1 - (float(most_terms) + 8) * 2.0**-51  # by all that rounding can add to a bound, or take from a distance
    by_column = _compressed(SparseRows(columns.matrix.T.tocsr()))
    return _search(left, right, by_column, shrink, k, starts, within, half_square)


def _compressed(rows: SparseRows) -> _Compressed:
    matrix = rows.matrix
    return _Compressed(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False), matrix.data)


@inner
def _scaled_distance(left: _Compressed, i: int, right: _Compressed, j: int, scale: float) -> float:
    a, a_end, b, b_end = left.starts[i], left.starts[i + 1], right.starts[j], right.starts[j + 1]
    total = 0.0
    while a < a_end or b < b_end:
        takes_a = b == b_end or (a < a_end and left.columns[a] <= right.columns[b])
        takes_b = a == a_end or (b < b_end and right.columns[b] <= left.columns[a])
        difference = ((left.values[a] if takes_a else 0.0) - (right.values[b] if takes_b else 0.0)) * scale
        total += difference * difference
        a += takes_a
        b += takes_b
    return float(np.sqrt(total) / scale)


@kernel
def _measured(left: _Compressed, i: int, right: _Compressed, j: int, half_square: bool) -> float:
    distance = _scaled_distance(left, i, right, j, 1.0)
    if distance < TINY or distance == np.inf:
        distance = _scaled_distance(left, i, right, j, SCALE_UP if distance < TINY else SCALE_DOWN)
    return 0.5 * (distance * distance) if half_square else distance


@kernel
def _to_block(rows: _Compressed, top: int, others: _Compressed, first: int, size: int, block: _Entries) -> Floats:
    """From the rows from `top` on, to `size` others from `first` on. Each row walks once through the block."""
    columns, owners, values = block
    result, facing = np.zeros((len(rows.starts) - 1 - top, size)), np.zeros(size)
    for i in range(len(result)):
        sums, entry = result[i], np.uint64(0)
        for position in range(rows.starts[top + i], rows.starts[top + i + 1]):
            column, value = rows.columns[position], rows.values[position]
            while columns[entry] < column:
                sums[owners[entry]] += values[entry] * values[entry]
                entry += np.uint64(1)
            shared = entry
            while columns[entry] == column:
                facing[owners[entry]] = values[entry]
                entry += np.uint64(1)
            for j in range(size):
                sums[j] += (value - facing[j]) * (value - facing[j])
            for filled in range(shared, entry):
                facing[owners[filled]] = 0.0
        for rest in range(entry, np.uint64(len(values))):
            sums[owners[rest]] += values[rest] * values[rest]
        for j in range(size):
            sums[j] = np.sqrt(sums[j])
        for j in range(size):
            if sums[j] < TINY or sums[j] == np.inf:
                sums[j] = _measured(rows, top + i, others, first + j, False)
    return result


@kernel
def _squared_lengths(rows: _Compressed, shrink: float) -> Floats:
    """NaN where a bound could overflow, since that rules out nothing."""
    lengths = np.empty(len(rows.starts) - 1)
    for i in range(len(lengths)):
        total = 0.0
        for position in range(rows.starts[i], rows.starts[i + 1]):
            total += rows.values[position] * rows.values[position]
        lengths[i] = total * shrink if total < FARTHEST else np.nan
    return lengths


@inner
def _limit(distance: float, half_square: bool) -> float:
    """On the scale of the bounds."""
    return (2 * distance if half_square else distance * distance) + _UNDERFLOW


@inner
def _next_below(bounds: Floats, start: int, limit: float) -> int:
    """The first position from `start` on whose bound does not rule it out, or the length."""
    while start + _LANES <= len(bounds):
        found = False
        for offset in range(_LANES):
            found |= not bounds[np.uint64(start + offset)] >= limit
        if found:
            break
        start += _LANES
    while start < len(bounds) and bounds[start] >= limit:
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
    half_square: bool,
) -> tuple[Ints, Floats, int]:
    lengths, their_lengths = _squared_lengths(rows, shrink), _squared_lengths(others, shrink)
    positions, distances = np.zeros((len(lengths), k), np.int64), np.empty((len(lengths), k))
    bounds, keys, n_measured = np.empty(len(their_lengths)), np.empty(k), 0
    known, known_to = np.empty(len(bounds)), np.full(len(bounds), -1)  # a distance, and the row that it is to
    for i in range(len(lengths)):
        length = lengths[i]
        for j in range(len(bounds)):
            bounds[j] = length + their_lengths[j]
        for position in range(rows.starts[i], rows.starts[i + 1]):
            column, twice = rows.columns[position], 2 * rows.values[position]
            for entry in range(np.uint64(by_column.starts[column]), np.uint64(by_column.starts[column + 1])):
                bounds[np.uint64(by_column.columns[entry])] -= twice * by_column.values[entry]
        # The k least bounds show how far the search must reach.
        limit, excluded = np.inf, i if within else -1
        if _least(bounds, excluded, keys, positions[i]):
            reach = 0.0
            for j in positions[i]:
                known[j], known_to[j] = _measured(rows, i, others, j, half_square), i
                reach = max(reach, known[j])
            limit = _limit(reach * SLACK * SLACK, half_square)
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
                known[j] = _measured(rows, i, others, j, half_square)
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
            limit = min(limit, _limit(keys[k - 1] * _TIED, half_square))
    return positions, distances, n_measured
