"""The k nearest columns of a distance matrix, and the rule for ties that every search follows.

Each row has a *start* among the columns. Of equally near columns, that one wins which comes first from there on, going
round. If every row started at the same column, the first of many copies would be the neighbour of them all.
"""

from typing import NamedTuple

import numpy as np

from sweep.arrays import Floats, Ints
from sweep.kernels.distances import snap
from sweep.kernels.jit import inner, kernel, part

# Greater distances count as this one: `snap` would overflow, and infinity marks an empty place.
FARTHEST = 1e300
_EMPTY = 4 * FARTHEST  # the distance in a place of `Lists` that is not filled yet
_PLACES_PER_WAITING = 6


@part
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


def snapped(distances: Floats) -> Floats:
    """Of any shape. Those that tie in a search for neighbours become equal."""
    return _snapped(np.ascontiguousarray(distances).ravel()).reshape(distances.shape)


@kernel
def _snapped(distances: Floats) -> Floats:
    result = np.empty(len(distances))
    for i in range(len(distances)):
        result[i] = snap(min(distances[i], FARTHEST))
    return result


class Lists(NamedTuple):
    """Each row's nearest so far, for a search that meets the columns in any order.

    Columns wait, sorted, until several can enter together, so a deep list is seldom moved.
    """

    positions: Ints
    distances: Floats
    waiting_positions: Ints
    waiting_distances: Floats
    n_waiting: Ints
    last_keys: Floats  # the last distance of each list, snapped
    starts: Ints

    @classmethod
    def empty(cls, starts: Ints, k: int) -> "Lists":
        n_rows = len(starts)
        waiting = n_rows, 1 + k // _PLACES_PER_WAITING
        return cls(
            positions=np.zeros((n_rows, k), np.int64),
            distances=np.full((n_rows, k), _EMPTY),
            waiting_positions=np.empty(waiting, np.int64),
            waiting_distances=np.empty(waiting),
            n_waiting=np.zeros(n_rows, np.int64),
            last_keys=np.full(n_rows, np.inf),
            starts=np.array(starts, np.int64),
        )

    def finished(self) -> tuple[Ints, Floats]:
        _merge_all(self)
        return self.positions, self.distances


@part
def enters(lists: Lists, row: int, column: int, key: float) -> bool:
    return precedes(key, column, lists.last_keys[row], lists.positions[row, -1], lists.starts[row])


@part
def offer(lists: Lists, row: int, column: int, distance: float) -> bool:
    """Returns whether the end of the list has changed."""
    distance = min(distance, FARTHEST)
    key, place, start = snap(distance), lists.n_waiting[row], lists.starts[row]
    if not enters(lists, row, column, key):
        return False
    positions, distances = lists.waiting_positions, lists.waiting_distances
    while place > 0 and precedes(key, column, snap(distances[row, place - 1]), positions[row, place - 1], start):
        positions[row, place], distances[row, place] = positions[row, place - 1], distances[row, place - 1]
        place -= 1
    positions[row, place], distances[row, place] = column, distance
    lists.n_waiting[row] += 1
    if lists.n_waiting[row] < distances.shape[1]:
        return False
    merge(lists, row)
    return True


@part
def merge(lists: Lists, row: int) -> None:
    """Move a row's waiting columns into its list, from the far end."""
    positions, distances = lists.positions[row], lists.distances[row]
    k, start = len(positions), lists.starts[row]
    listed = k  # entries that have not moved
    for waiting in range(lists.n_waiting[row] - 1, -1, -1):
        column, distance = lists.waiting_positions[row, waiting], lists.waiting_distances[row, waiting]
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
    lists.n_waiting[row], lists.last_keys[row] = 0, snap(distances[k - 1])


@inner
def _merge_all(lists: Lists) -> None:
    for row in range(len(lists.starts)):
        merge(lists, row)
