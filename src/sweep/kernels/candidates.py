"""Exact neighbours from lists of candidates that were drawn up in a slightly different space."""

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Floats, Ints, Mask
from sweep.kernels.distances import gathered, greatest_total, one_distance
from sweep.kernels.jit import inner
from sweep.kernels.kinds import SQUARES
from sweep.kernels.neighbours import Lists, merge, offer

_ROUNDING = 2.0**-20  # more than single precision changes a value or a bound


@inner
def measure_strays(
    kind: int, points: Floats, reference: NDArray[np.float32], factors: Floats, shifts: Floats, strays: Floats
) -> None:
    """At most how far each point is from where the factors and shifts take its reference, before that was rounded."""
    for i in range(len(points)):
        total = 0.0
        for p in range(len(factors)):
            scaled = factors[p] * reference[i, p]
            rounding = _ROUNDING * (abs(scaled) + abs(points[i, p]) + 1e-30 * factors[p])
            total = gathered(kind, total, abs(points[i, p] - scaled - shifts[p]) + rounding, 0.0)
        strays[i] = np.sqrt(total) if kind <= SQUARES else total


def nearest_candidates(
    kind: int,
    points: Floats,
    candidates: tuple[NDArray[np.int32], Floats],
    shrink: float,
    rows: Ints,
    slack: Floats,
    positions: Ints,
    k: int,
    starts: Ints,
) -> tuple[Ints, Floats, Mask]:
    """For each of the rows its k nearest, itself included, and whether its candidates were enough to prove that.

    A distance is at least `shrink` times its bound, less the row's `slack`. Bounds ascend, and a row's last holds for
    all points beyond its list. `positions` has each point's among those that are searched, or −1.
    """
    lists, is_settled = Lists.empty(starts, k), np.zeros(len(rows), bool)
    _refine(kind, points, *candidates, shrink * (1 - _ROUNDING), rows, slack, positions, lists, is_settled)
    return lists.positions, lists.distances, is_settled


@inner
def _refine(
    kind: int,
    points: Floats,
    candidates: NDArray[np.int32],
    bounds: Floats,
    shrink: float,
    rows: Ints,
    slack: Floats,
    positions: Ints,
    lists: Lists,
    is_settled: Mask,
) -> None:
    for i, row in enumerate(rows):
        if positions[row] >= 0:
            offer(lists, i, positions[row], 0.0)
        for place, other in enumerate(candidates[row]):
            merge(lists, i)
            least = shrink * bounds[row, place] - slack[i]
            limit = greatest_total(kind, lists.last_keys[i], points.shape[1])
            is_settled[i] = least > 0 and gathered(kind, 0.0, least, 0.0) > limit
            if is_settled[i] or bounds[row, place] == bounds[row, -1]:
                break
            if positions[other] >= 0 and other != row:
                offer(lists, i, positions[other], one_distance(kind, points[row], points[other]))
