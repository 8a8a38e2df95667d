"""The k nearest columns of a distance matrix, and the rule for ties that every search follows.

Each row has a *start* among the columns. Of equally near columns, that one wins which comes first from there on, going
round. If every row started at the same column, the first of many copies would be the neighbour of them all.
"""

import numpy as np

from sweep.arrays import Floats, Ints
from sweep.kernels.distances import snap
from sweep.kernels.jit import inner, kernel

# Greater distances count as this one: `snap` would overflow, and infinity marks an empty place.
FARTHEST = 1e300


@inner
def precedes(key: float, column: int, other_key: float, other_column: int, start: int) -> bool:
    """Given two snapped distances. Unsigned, the columns before the start come last."""
    return key < other_key or (key == other_key and bool(np.uint64(column - start) < np.uint64(other_column - start)))


@kernel
def nearest(distances: Floats, columns: Ints, k: int, excluded: Ints, starts: Ints) -> tuple[Ints, Floats]:
    """For each row, the k nearest of `columns`, nearest first.

    Parameters
    ----------
    distances : (m, n) array
    columns : (K,) array
        The candidates. At least k must remain for each row.
    excluded : (m,) array
        The column that each row must leave out, or -1.
    starts : (m,) array
        Positions in `columns`.

    Returns
    -------
    positions : (m, k) array of positions in `columns`
    distances : (m, k) array
    """
    positions = np.empty((len(distances), k), np.int64)
    found = np.empty((len(distances), k))
    keys, copied = np.empty(k), np.empty(distances.shape[1])
    for i in range(len(distances)):
        row = distances[i]
        if 8 * len(columns) > len(row):  # the columns are shuffled, and memory is read much faster in order
            for column in range(len(row)):
                copied[column] = row[column]
            row = copied
        keys[:] = np.inf
        limit = np.inf
        for turn in range(starts[i], starts[i] + len(columns)):
            position = np.uint64(turn if turn < len(columns) else turn - len(columns))
            distance = min(row[np.uint64(columns[position])], FARTHEST)
            if distance >= limit or columns[position] == excluded[i]:
                continue
            key = snap(distance)
            if key >= limit:
                continue
            place = k - 1
            while place > 0 and keys[place - 1] > key:
                keys[place] = keys[place - 1]
                positions[i, place] = positions[i, place - 1]
                found[i, place] = found[i, place - 1]
                place -= 1
            keys[place], positions[i, place], found[i, place] = key, position, distance
            limit = keys[k - 1]
        if limit == np.inf:
            raise ValueError("a row has fewer than k candidate neighbours")
    return positions, found


@kernel
def merge_nearest(
    positions: Ints, distances: Floats, other_positions: Ints, other_distances: Floats, starts: Ints
) -> None:
    """Leave each row's k nearest of both lists in the first. All are (m, k), ordered as `nearest` orders them."""
    k = positions.shape[1]
    own_positions, own_distances = np.empty(k, np.int64), np.empty(k)
    for row in range(len(positions)):
        for place in range(k):
            own_positions[place], own_distances[place] = positions[row, place], distances[row, place]
        own = other = 0
        for place in range(k):
            own_key, other_key = snap(own_distances[own]), snap(other_distances[row, other])
            if precedes(own_key, own_positions[own], other_key, other_positions[row, other], starts[row]):
                positions[row, place], distances[row, place] = own_positions[own], own_distances[own]
                own += 1
            else:
                positions[row, place], distances[row, place] = other_positions[row, other], other_distances[row, other]
                other += 1


def snapped(distances: Floats) -> Floats:
    """Of any shape. Those that tie in a search for neighbours become equal."""
    return _snapped(np.ascontiguousarray(distances).ravel()).reshape(distances.shape)


@kernel
def _snapped(distances: Floats) -> Floats:
    result = np.empty(len(distances))
    for i in range(len(distances)):
        result[i] = snap(min(distances[i], FARTHEST))
    return result
