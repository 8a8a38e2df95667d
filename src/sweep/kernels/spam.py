"""Supervised partitioning around medoids (after Eick, Zeidat and Zhao, 2004), with an eager swap."""

from functools import partial
from typing import NamedTuple

import numpy as np

from sweep.arrays import Floats, Ints, Labels, Mask
from sweep.kernels.cluster_totals import ENTERING, ClusterTotals, add_row, copy_totals, recount
from sweep.kernels.jit import inner, part
from sweep.kernels.medoids import (
    Affected,
    Assignment,
    Distances,
    append_once,
    medoid_distance,
    next_candidate,
    precedes,
    price_distance,
    search_medoids,
    settle,
    shortens,
    swap,
)
from sweep.kernels.pam import pam_swap
from sweep.kernels.purity import IMPURITY_TOLERANCE, PurityTarget, as_target, better, joint_purity
from sweep.kernels.reach import Known, gather


def spam_swap(distances: Distances, y: Labels, start: Ints) -> Ints:
    """Swap medoids until no single swap lowers the pair (impurity, summed distance).

    Candidates come in the order of `pam_swap`. Pricing one takes a pass over the rows within its reach, then O(C)
    work for each pair of neighbouring clusters around it.

    Parameters
    ----------
    distances : (n, n) symmetric array with a zero diagonal, or ListedDistances
        The swaps are the same for both.
    y : (n,) array of class codes (integers) or numbers (floats)
    start : (K,) array of distinct rows

    Returns
    -------
    (K,) array of rows, ascending
    """
    if len(start) == 1:  # one cluster has the same impurity around any medoid
        return pam_swap(distances, start)
    n, k, target = len(y), len(start), as_target(y)
    clusters, changes, highest = ClusterTotals.empty(n, k, target), _Changes.none(n, k, target), np.full(1, -np.inf)
    return search_medoids(distances, start, partial(_advance, target, clusters, changes, highest))


class _Changes(NamedTuple):
    """What one candidate changes. All of it is zero again before the next."""

    gain_change: Floats
    purity_change: Floats
    taken: Floats
    if_removed: Floats  # the rows that join it only if their medoid goes
    edge_taken: Floats
    repriced: Ints  # slots whose removal has another price
    is_repriced: Mask
    donors: Ints  # slots that lose rows to it
    is_donor: Mask
    touched: Ints  # edges
    is_touched: Mask

    @classmethod
    def none(cls, n: int, k: int, target: PurityTarget) -> "_Changes":
        return cls(
            gain_change=np.zeros(k),
            purity_change=np.zeros(k),
            taken=np.zeros((k + 1, target.width + 1)),
            if_removed=np.zeros((k + 1, target.width + 1)),
            edge_taken=np.zeros((n, target.width + 1)),
            repriced=np.empty(k + 1, np.int64),
            is_repriced=np.zeros(k, bool),
            donors=np.empty(k + 1, np.int64),
            is_donor=np.zeros(k, bool),
            touched=np.empty(n + 1, np.int64),
            is_touched=np.zeros(n, bool),
        )


@part
def _best_removal(gains: Floats, costs: Floats, medoids: Ints, excluded: Mask, tolerance: float) -> int:
    best, gain, cost, medoid = -1, -np.inf, np.inf, 0
    for slot in range(len(gains)):
        if gain - gains[slot] > tolerance or excluded[slot]:
            continue
        if better(gains[slot], costs[slot], medoids[slot], gain, cost, medoid, tolerance):
            best, gain, cost, medoid = slot, gains[slot], costs[slot], medoids[slot]
    return best


@inner
def _advance(
    target: PurityTarget,
    clusters: ClusterTotals,
    changes: _Changes,
    highest: Floats,
    known: Known,
    state: Assignment,
    affected: Affected,
) -> None:
    """`highest` holds the highest purity so far. Measured from it, ties within the tolerance cannot drift and cycle."""
    tolerance = IMPURITY_TOLERANCE * len(state.first)
    while settle(known, state):
        total = recount(state, target, clusters)
        highest[0] = max(highest[0], total)
        best_alone = _best_removal(clusters.gains, state.costs, state.medoids, changes.is_repriced, tolerance)
        while True:
            candidate = next_candidate(known, state)
            if candidate < 0:
                return
            count = gather(known, candidate, state.reach, affected.rows, affected.distances)
            added_cost = price_distance(state, candidate, affected, count)
            added_gain, best, best_gain, best_cost = _price_purity(
                state, target, clusters, changes, candidate, affected, count, best_alone
            )
            over_highest = total + added_gain + best_gain - highest[0]
            if over_highest > tolerance or (
                over_highest >= -tolerance and shortens(state, added_cost + best_cost, best)
            ):
                swap(known, state, best, candidate, affected, count)
                break


@part
def _price_purity(
    state: Assignment,
    target: PurityTarget,
    clusters: ClusterTotals,
    changes: _Changes,
    candidate: int,
    affected: Affected,
    count: int,
    best_alone: int,
) -> tuple[float, int, float, float]:
    """The purity that adding a candidate gains; then the best slot to remove, with the gain and the cost of that."""
    medoids, first, second, costs = state.medoids, state.first, state.second, state.costs
    near, far, savings = state.first_distance, state.second_distance, affected.savings
    column, amount, size_column, numeric = target
    totals, purities, gains, edge_of, ends, edge_totals, edge_gains, head, following, _ = clusters
    gain_change, purity_change, taken, if_removed, edge_taken = changes[:5]
    repriced, is_repriced, donors, is_donor, touched, is_touched = changes[5:]
    spare, tolerance = len(medoids), IMPURITY_TOLERANCE * len(first)

    n_repriced = n_donors = n_touched = 0
    for i in range(count):
        row = affected.rows[i]
        slot = first[row]
        n_repriced = append_once(slot, is_repriced, repriced, n_repriced)
        distance = medoid_distance(row, candidate, affected.distances[i])
        if precedes(distance, candidate, near[row], medoids[slot]):
            n_donors = append_once(slot, is_donor, donors, n_donors)
            add_row(taken, slot, column[row], amount[row], size_column, -1)
            add_row(taken, spare, column[row], amount[row], size_column, 1)
        elif precedes(distance, candidate, far[row], medoids[second[row]]):
            add_row(if_removed, slot, column[row], amount[row], size_column, 1)
        else:
            continue
        n_touched = append_once(edge_of[row], is_touched, touched, n_touched)
        add_row(edge_taken, edge_of[row], column[row], amount[row], size_column, -1)
    added_gain = candidate_purity = joint_purity(taken, spare, totals, spare, numeric)
    for i in range(n_donors):
        donor = donors[i]
        purity_change[donor] = joint_purity(totals, donor, taken, donor, numeric) - purities[donor]
        added_gain += purity_change[donor]
        edge = head[ENTERING, donor]
        while edge >= 0:
            n_touched = append_once(edge, is_touched, touched, n_touched)
            edge = following[ENTERING, edge]
    for i in range(n_touched):
        edge = touched[i]
        slot, receiver = ends[edge, 0], ends[edge, 1]
        n_repriced = append_once(slot, is_repriced, repriced, n_repriced)
        for j in range(size_column + 1):
            edge_taken[edge, j] += edge_totals[edge, j] + taken[receiver, j]
        joined = joint_purity(totals, receiver, edge_taken, edge, numeric)
        gain_change[slot] += joined - purities[receiver] - purity_change[receiver] - edge_gains[edge]
        copy_totals(totals, spare, edge_taken, edge)
        is_touched[edge] = False

    # All other medoids keep the price they had without a candidate.
    best, best_gain, best_cost = best_alone, -np.inf, np.inf
    if is_repriced[best]:
        best = _best_removal(gains, costs, medoids, is_repriced, tolerance)
    if best >= 0:
        best_gain, best_cost = gains[best], costs[best]
    for i in range(n_repriced):
        slot = repriced[i]
        gain, cost = gains[slot] + gain_change[slot] - purity_change[slot], costs[slot] - savings[slot]
        if if_removed[slot, size_column]:
            gain += joint_purity(taken, spare, if_removed, slot, numeric) - candidate_purity
            copy_totals(totals, spare, if_removed, slot)
        if better(gain, cost, medoids[slot], best_gain, best_cost, medoids[best], tolerance):
            best, best_gain, best_cost = slot, gain, cost
        is_repriced[slot], savings[slot], gain_change[slot], purity_change[slot] = False, 0.0, 0.0, 0.0
    for i in range(n_donors):
        is_donor[donors[i]] = False
        copy_totals(totals, spare, taken, donors[i])
    copy_totals(totals, spare, taken, spare)
    return added_gain, best, best_gain, best_cost
