"""Distances in the form in which they are compared, and the pass of Hart's condensing."""

import numpy as np

from sweep.arrays import Floats, Ints, Mask
from sweep.kernels.distances import snap
from sweep.kernels.jit import kernel
from sweep.kernels.neighbours import FARTHEST


def snapped(distances: Floats) -> Floats:
    """Of any shape. Those that tie in a search for neighbours become equal."""
    return _snapped(np.ascontiguousarray(distances).ravel()).reshape(distances.shape)


@kernel
def _snapped(distances: Floats) -> Floats:
    result = np.empty(len(distances))
    for i in range(len(distances)):
        result[i] = snap(min(distances[i], FARTHEST))
    return result


@kernel
def absorb(rows: Ints, among: Floats, y: Floats, tolerated: Floats, members: Ints, distances: Floats) -> Mask:
    """Which of the rows join, if each does so at once when its nearest member's label is too far from its own.

    Parameters
    ----------
    rows : (b,) array
        In the order of their turns.
    among : (b, b) array
        The snapped distances among them.
    y, tolerated : (n,) arrays
        Each training row's label, and the greatest difference from it that is not wrong.
    members, distances : (b,) arrays
        For each of the rows, its nearest member so far and the snapped distance to it. They are overwritten.
    """
    joins = np.zeros(len(rows), np.bool_)
    for i in range(len(rows)):
        row = rows[i]
        if abs(y[row] - y[members[i]]) > tolerated[row]:
            joins[i] = True
            for j in range(i + 1, len(rows)):
                if among[j, i] < distances[j] or (among[j, i] == distances[j] and row < members[j]):
                    members[j], distances[j] = row, among[j, i]
    return joins
