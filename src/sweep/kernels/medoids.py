"""Each row's nearest and second-nearest medoid, the cache that PAM and SPAM price swaps from.

Medoids sit in slots. Among equally near medoids the lowest row wins, but a medoid is nearest to itself.
"""

from typing import NamedTuple

import numpy as np

from sweep.arrays import Floats, Ints
from sweep.kernels.distances import SLACK, snap
from sweep.kernels.jit import inner, kernel, trailing_zeros

# A row's distance to itself: before any duplicate in comparisons, and nothing in sums.
TO_SELF = -1e-300
# A swap must gain more than this share of the sums it was priced from, or rounding could cycle.
TOLERANCE = 1e-12


class Assignment(NamedTuple):
    """The medoid in each slot and, for each row, the slots of its two nearest medoids and their distances."""

    medoids: Ints
    first: Ints
    second: Ints
    first_distance: Floats
    second_distance: Floats
    reach: Floats  # a candidate farther than this from a row cannot matter to it


@kernel
def medoid_distance(row: int, medoid: int, distance: float) -> float:
    return TO_SELF if row == medoid else snap(distance)


@kernel
def precedes(value: float, row: int, other_value: float, other_row: int) -> bool:
    return value < other_value or (value == other_value and row < other_row)


@inner
def _search(distances: Floats, state: Assignment, row: int) -> None:
    medoids, to_row = state.medoids, distances[row]
    first = second = 0
    near = far = limit = np.inf
    for slot in range(len(medoids)):
        medoid = medoids[slot]
        if to_row[medoid] > limit:
            continue
        distance = medoid_distance(row, medoid, to_row[medoid])
        if precedes(distance, medoid, near, medoids[first]):
            second, far, first, near = first, near, slot, distance
        elif precedes(distance, medoid, far, medoids[second]):
            second, far = slot, distance
        limit = far * SLACK
    state.first[row], state.first_distance[row] = first, near
    state.second[row], state.second_distance[row], state.reach[row] = second, far, limit


@kernel
def assign(distances: Floats, medoids: Ints) -> Assignment:
    """Build the cache for at least two medoids."""
    n = len(distances)
    state = Assignment(
        medoids.copy(), np.empty(n, np.int64), np.empty(n, np.int64), np.empty(n), np.empty(n), np.empty(n)
    )
    for row in range(n):
        _search(distances, state, row)
    return state


@inner
def swap(distances: Floats, state: Assignment, slot: int, candidate: int) -> None:
    medoids, first, second, near, far, reach = state
    to_candidate = distances[candidate]
    medoids[slot] = candidate
    for row in range(len(first)):
        if first[row] == slot or second[row] == slot:
            _search(distances, state, row)
        elif to_candidate[row] <= reach[row]:
            distance = medoid_distance(row, candidate, to_candidate[row])
            if precedes(distance, candidate, near[row], medoids[first[row]]):
                second[row], far[row] = first[row], near[row]
                first[row], near[row] = slot, distance
            elif precedes(distance, candidate, far[row], medoids[second[row]]):
                second[row], far[row] = slot, distance
            reach[row] = far[row] * SLACK


@inner
def within_reach(to_candidate: Floats, reach: Floats, rows: Ints) -> int:
    """Fill `rows` with the rows that a candidate can affect, and return their number.

    With many medoids they are few, so vector compares fill a word with bits, and only those that are set are visited.
    """
    n, count = len(reach), 0
    for start in range(0, n - 63, 64):
        bits = np.uint64(0)
        for offset in range(64):
            index = np.uint64(start + offset)
            bits |= np.uint64(to_candidate[index] <= reach[index]) << np.uint64(offset)
        while bits:
            rows[np.uint64(count)] = start + np.int64(trailing_zeros(bits))
            count += 1
            bits &= bits - np.uint64(1)
    for row in range(n - n % 64, n):
        rows[np.uint64(count)] = row
        count += to_candidate[np.uint64(row)] <= reach[np.uint64(row)]
    return count


@inner
def removal_costs(state: Assignment, costs: Floats) -> float:
    """Fill in what losing each medoid adds to the summed distance, and return that sum."""
    _, first, _, near, far, _ = state
    costs.fill(0.0)
    loss = 0.0
    for row in range(len(first)):
        costs[first[row]] += far[row] - near[row]
        loss += near[row]
    return max(loss, 0.0)


@inner
def price_distance(
    to_candidate: Floats, candidate: int, rows: Ints, count: int, state: Assignment, savings: Floats
) -> float:
    """Return the change in summed distance from adding a candidate; add to `savings`, per slot, how
    much cheaper the candidate makes that medoid's removal."""
    _, first, _, near, far, _ = state
    change = 0.0
    for i in range(count):
        row = rows[i]
        distance = medoid_distance(row, candidate, to_candidate[row])
        change += min(distance - near[row], 0.0)
        savings[first[row]] += max(far[row] - max(distance, near[row]), 0.0)
    return change


@kernel
def central_row(distances: Floats, rows: Ints) -> int:
    """The one of `rows` with the least summed distance to the others; the first wins a tie."""
    best, least = rows[0], np.inf
    for candidate in rows:
        total = 0.0
        for row in rows:
            total += snap(distances[candidate, row])
        if total < least * (1 - TOLERANCE):
            best, least = candidate, total
    return int(best)
