"""Merging lists of neighbours that were found among different columns."""

import numpy as np

from sweep.arrays import Floats, Ints
from sweep.kernels.distances import snap
from sweep.kernels.jit import kernel
from sweep.kernels.neighbours import precedes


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
