"""The k nearest columns of a distance matrix."""

import numpy as np

from sweep.arrays import Floats, Ints
from sweep.kernels.distances import snap
from sweep.kernels.jit import kernel

# Greater distances count as this one: `snap` would overflow, and infinity marks an empty place.
FARTHEST = 1e300


@kernel
def nearest(distances: Floats, columns: Ints, k: int, excluded: Ints) -> tuple[Ints, Floats]:
    """For each row, the k nearest of `columns`, nearest first; the earlier column wins a tie.

    Parameters
    ----------
    distances : (m, n) array
    columns : (K,) array
        The candidates. At least k must remain for each row.
    excluded : (m,) array
        The column that each row must leave out, or -1.

    Returns
    -------
    positions : (m, k) array of positions in `columns`
    distances : (m, k) array
    """
    positions = np.empty((len(distances), k), np.int64)
    found = np.empty((len(distances), k))
    keys = np.empty(k)
    for i in range(len(distances)):
        row = distances[i]
        keys[:] = np.inf
        limit = np.inf
        for position in range(len(columns)):
            distance = min(row[columns[position]], FARTHEST)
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
