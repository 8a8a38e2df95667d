"""RSP3's groups: splitting rows between their two farthest."""

import numpy as np

from sweep.arrays import Floats, Ints
from sweep.kernels.distances import snap
from sweep.kernels.jit import kernel
from sweep.kernels.neighbours import FARTHEST


@kernel
def split_until_pure(distances: Floats, y: Ints) -> Ints:
    """For each row, the lowest row of its final group, which has one class or no distance above 0."""
    groups, waiting = np.empty(len(y), np.int64), [np.arange(len(y))]
    while waiting:
        rows = waiting.pop()
        if (y[rows] != y[rows[0]]).any():
            first, second = _farthest(distances, rows)
            nearer_second = np.array([_key(distances[second, row]) < _key(distances[first, row]) for row in rows])
            if nearer_second.any():
                waiting.extend([rows[nearer_second], rows[~nearer_second]])
                continue
        groups[rows] = rows[0]
    return groups


@kernel
def _key(distance: float) -> float:
    return snap(min(distance, FARTHEST))


@kernel
def _farthest(distances: Floats, rows: Ints) -> tuple[int, int]:
    """The lowest pair wins a tie."""
    first, second, greatest = rows[0], rows[0], 0.0
    for position, row in enumerate(rows):
        for other in rows[position + 1 :]:
            if distances[row, other] > greatest and _key(distances[row, other]) > greatest:
                first, second, greatest = row, other, _key(distances[row, other])
    return first, second
