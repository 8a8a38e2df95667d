"""Euclidean distances, and the rule for when two distances are equal."""

import numpy as np

from sweep.arrays import Floats
from sweep.kernels.jit import inner, kernel

# A distance above `snapped * SLACK` cannot snap to `snapped` or below.
SLACK = 1 + 2.0**-31
# Below this, a distance may have lost digits to squares that underflowed.
TINY = 2.0**-450
SCALE_UP, SCALE_DOWN = 2.0**600, 2.0**-600  # for distances whose squares underflow, or overflow


@kernel
def snap(distance: float) -> float:
    """Round to 33 significant bits (Veltkamp's split), so that distances equal but for rounding tie."""
    scaled = distance * (2.0**20 + 1)
    return scaled - (scaled - distance)


@inner
def _rescaled(row: Floats, other: Floats, scale: float) -> float:
    """One distance, with the differences scaled by a power of two, which changes no digit."""
    total = 0.0
    for p in range(len(row)):
        difference = (row[p] - other[p]) * scale
        total += difference * difference
    return float(np.sqrt(total) / scale)


@inner
def one_distance(rows: Floats, i: int, columns: Floats, j: int) -> float:
    """One entry of `euclidean`, to the last digit."""
    total = 0.0
    for p in range(rows.shape[1]):
        total += (rows[i, p] - columns[j, p]) * (rows[i, p] - columns[j, p])
    distance = float(np.sqrt(total))
    if distance < TINY or distance == np.inf:
        return _rescaled(rows[i], columns[j], SCALE_UP if distance < TINY else SCALE_DOWN)
    return distance


@kernel
def _euclidean(rows: Floats, columns_transposed: Floats) -> Floats:
    n_inputs, n_columns = columns_transposed.shape
    result = np.zeros((len(rows), n_columns))
    n_in_fours = n_inputs - n_inputs % 4
    for i in range(len(rows)):
        out = result[i]
        for p in range(0, n_in_fours, 4):  # the same sum in the same order, with a quarter of the stores
            a, b, c, d = rows[i, p], rows[i, p + 1], rows[i, p + 2], rows[i, p + 3]
            four = columns_transposed[p : p + 4]
            for j in range(n_columns):
                total = out[j] + (a - four[0, j]) ** 2 + (b - four[1, j]) ** 2
                out[j] = total + (c - four[2, j]) ** 2 + (d - four[3, j]) ** 2
        for p in range(n_in_fours, n_inputs):
            value, others = rows[i, p], columns_transposed[p]
            for j in range(n_columns):
                out[j] += (value - others[j]) * (value - others[j])
        n_extreme = 0
        for j in range(n_columns):
            out[j] = np.sqrt(out[j])
            n_extreme += (out[j] < TINY) | (out[j] == np.inf)
        for j in range(n_columns if n_extreme else 0):
            if out[j] < TINY or out[j] == np.inf:
                out[j] = _rescaled(rows[i], columns_transposed[:, j], SCALE_UP if out[j] < TINY else SCALE_DOWN)
    return result


def euclidean(rows: Floats, columns: Floats) -> Floats:
    """Distances of shape (len(rows), len(columns)).

    Summed from differences in column order: duplicates are at exactly 0, the matrix of a set with
    itself is exactly symmetric, and no entry depends on the other rows. Squares that under- or
    overflow do no harm.
    """
    return _euclidean(np.array(rows, np.float64, order="C"), np.require(columns.T, np.float64, ["C", "W", "A"]))
