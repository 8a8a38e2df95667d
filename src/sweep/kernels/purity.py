"""Cluster purity for classes and numbers alike, from running totals.

Each row adds `amount` to one `column` of its cluster's totals. Summed over clusters, purity is
n · (1 − impurity): the rows in their cluster's most frequent class, or the between-cluster sum of
squares of the standardised target.
"""

from typing import NamedTuple

import numpy as np

from sweep.arrays import Floats, Ints, Labels
from sweep.kernels.jit import inner, kernel

# Impurities closer than this are tied.
IMPURITY_TOLERANCE = 1e-11


class PurityTarget(NamedTuple):
    column: Ints
    amount: Floats
    width: int
    numeric: bool


def as_target(y: Labels) -> PurityTarget:
    if y.dtype.kind != "f":
        return PurityTarget(np.array(y, np.int64), np.ones(len(y)), int(y.max()) + 1, False)
    centred = np.zeros(len(y))
    if y.min() < y.max():
        centred = (y - y.mean()) / (y.max() - y.min())
        centred = (centred - centred.mean()) / centred.std()
    return PurityTarget(np.zeros(len(y), np.int64), centred, 1, True)


@inner
def joint_purity(totals: Floats, i: int, others: Floats, j: int, numeric: bool) -> float:
    """Purity of a cluster with the totals `totals[i] + others[j]`. The last column counts rows."""
    last = totals.shape[1] - 1
    if numeric:
        total, size = totals[i, 0] + others[j, 0], totals[i, last] + others[j, last]
        return float(total * total / size) if size > 0 else 0.0
    most = 0.0
    for column in range(last):
        most = max(most, totals[i, column] + others[j, column])
    return most


@kernel
def better(
    gain: float, cost: float, row: int, best_gain: float, best_cost: float, best_row: int, tolerance: float
) -> bool:
    """Order moves by purity gained, then by distance added, then by row."""
    if abs(gain - best_gain) > tolerance:
        return gain > best_gain
    return cost < best_cost or (cost == best_cost and row < best_row)
