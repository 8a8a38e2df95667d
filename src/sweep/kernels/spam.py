"""Supervised partitioning around medoids (after Eick, Zeidat and Zhao, 2004), with an eager swap."""

from typing import NamedTuple

import numpy as np

from sweep.arrays import Floats, Ints, Labels, Mask
from sweep.kernels.jit import inner, kernel
from sweep.kernels.medoids import (
    TO_SELF,
    TOLERANCE,
    Assignment,
    assign,
    medoid_distance,
    precedes,
    price_distance,
    removal_costs,
    swap,
    within_reach,
)
from sweep.kernels.pam import pam_swap
from sweep.kernels.purity import IMPURITY_TOLERANCE, PurityTarget, as_target, better, joint_purity


def spam_swap(distances: Floats, y: Labels, start: Ints) -> Ints:
    """Swap medoids until no single swap lowers the pair (impurity, summed distance).

    Candidates come in the order of `pam_swap`. Pricing one takes O(n) compares, then O(C) work for
    each pair of neighbouring clusters around it.

    Parameters
    ----------
    distances : (n, n) symmetric array with a zero diagonal
    y : (n,) array of class codes (integers) or numbers (floats)
    start : (K,) array of distinct rows

    Returns
    -------
    (K,) array of rows, ascending
    """
    if len(start) == 1:  # one cluster has the same impurity around any medoid
        return pam_swap(distances, start)
    return np.sort(_search(distances, as_target(y), start))


class ClusterTotals(NamedTuple):
    """Totals of the target per slot, and per edge: the rows that share their nearest and second-nearest medoid.

    Removing a medoid sends each of its edges to that second medoid, so its gain is a sum over edges.
    """

    totals: Floats  # one more slot, for the candidate's cluster, is all zero
    purities: Floats
    gains: Floats  # purity gained by removing each medoid
    edge_of: Ints  # by row
    ends: Ints  # (edges, 2): the slot that an edge leaves and the one it enters
    edge_totals: Floats
    edge_gains: Floats
    # Linked lists of the rows in each slot (0) and of the edges that enter it (1).
    head: Ints
    following: Ints


@inner
def _recount(state: Assignment, target: PurityTarget, clusters: ClusterTotals) -> float:
    """Rebuild the clusters, and return the total purity."""
    totals, purities, gains, edge_of, ends, edge_totals, edge_gains, head, following = clusters
    column, amount, size_column, numeric = target
    first, second, spare = state.first, state.second, len(gains)
    totals.fill(0.0)
    head.fill(-1)
    for row in range(len(first)):
        following[0, row], head[0, first[row]] = head[0, first[row]], row
    n_edges, total = 0, 0.0
    for slot in range(spare):
        row = head[0, slot]
        while row >= 0:
            edge = head[1, second[row]]
            if edge < 0 or ends[edge, 0] != slot:
                following[1, n_edges], head[1, second[row]], edge = edge, n_edges, n_edges
                ends[edge, 0], ends[edge, 1] = slot, second[row]
                _copy(totals, spare, edge_totals, edge)
                n_edges += 1
            edge_of[row] = edge
            _add(totals, slot, column[row], amount[row], size_column, 1)
            _add(edge_totals, edge, column[row], amount[row], size_column, 1)
            row = following[0, row]
        purities[slot] = joint_purity(totals, slot, totals, spare, numeric)
        gains[slot] = -purities[slot]
        total += purities[slot]
    for edge in range(n_edges):
        edge_gains[edge] = joint_purity(totals, ends[edge, 1], edge_totals, edge, numeric) - purities[ends[edge, 1]]
        gains[ends[edge, 0]] += edge_gains[edge]
    return total


@inner
def _add(totals: Floats, place: int, column: int, amount: float, size_column: int, sign: int) -> None:
    totals[place, column] += sign * amount
    totals[place, size_column] += sign


@inner
def _copy(source: Floats, i: int, destination: Floats, j: int) -> None:
    for column in range(source.shape[1]):
        destination[j, column] = source[i, column]


@inner
def _append_once(item: int, listed: Mask, items: Ints, count: int) -> int:
    """Append an item unless it is listed, and return the new count."""
    items[count] = item
    count += not listed[item]
    listed[item] = True
    return count


@inner
def _best_removal(gains: Floats, costs: Floats, medoids: Ints, excluded: Mask, tolerance: float) -> int:
    best, gain, cost, medoid = -1, -np.inf, np.inf, 0
    for slot in range(len(gains)):
        if not excluded[slot] and better(gains[slot], costs[slot], medoids[slot], gain, cost, medoid, tolerance):
            best, gain, cost, medoid = slot, gains[slot], costs[slot], medoids[slot]
    return best


@kernel
def _search(distances: Floats, target: PurityTarget, start: Ints) -> Ints:
    n, spare = len(distances), len(start)
    column, amount, size_column, numeric = target
    tolerance = IMPURITY_TOLERANCE * n
    state = assign(distances, start)
    medoids, first, second, near, far, reach = state
    totals, edge_totals = np.zeros((spare + 1, size_column + 1)), np.zeros((n, size_column + 1))
    purities, gains, edge_gains = np.zeros(spare + 1), np.empty(spare), np.empty(n)
    edge_of, ends = np.empty(n, np.int64), np.empty((n, 2), np.int64)
    head, following = np.empty((2, spare), np.int64), np.empty((2, n), np.int64)
    clusters = ClusterTotals(totals, purities, gains, edge_of, ends, edge_totals, edge_gains, head, following)
    costs, rows = np.empty(spare), np.empty(n, np.int64)

    # What one candidate changes. All of it is zero again before the next.
    savings, gain_change, purity_change = np.zeros(spare), np.zeros(spare), np.zeros(spare)
    taken, if_removed, edge_taken = np.zeros_like(totals), np.zeros_like(totals), np.zeros_like(edge_totals)
    is_affected, is_donor, is_touched = np.zeros(spare, np.bool_), np.zeros(spare, np.bool_), np.zeros(n, np.bool_)
    affected, donors, touched = np.empty(n + 1, np.int64), np.empty(n + 1, np.int64), np.empty(n + 1, np.int64)

    total = highest = _recount(state, target, clusters)
    loss = removal_costs(state, costs)
    best_unaffected = _best_removal(gains, costs, medoids, is_affected, tolerance)
    candidate, since_swap = n - 1, 0
    while since_swap < n:
        candidate = candidate + 1 if candidate + 1 < n else 0
        since_swap += 1
        if near[candidate] == TO_SELF:
            continue
        to_candidate = distances[candidate]
        count = within_reach(to_candidate, reach, rows)
        added_cost = price_distance(to_candidate, candidate, rows, count, state, savings)

        # Donors are the clusters that lose rows to the candidate. Rows that join it only if their medoid goes
        # are counted in `if_removed`.
        n_affected = n_donors = n_touched = 0
        for i in range(count):
            row = rows[i]
            slot = first[row]
            n_affected = _append_once(slot, is_affected, affected, n_affected)
            distance = medoid_distance(row, candidate, to_candidate[row])
            if precedes(distance, candidate, near[row], medoids[slot]):
                n_donors = _append_once(slot, is_donor, donors, n_donors)
                _add(taken, slot, column[row], amount[row], size_column, -1)
                _add(taken, spare, column[row], amount[row], size_column, 1)
            elif precedes(distance, candidate, far[row], medoids[second[row]]):
                _add(if_removed, slot, column[row], amount[row], size_column, 1)
            else:
                continue
            n_touched = _append_once(edge_of[row], is_touched, touched, n_touched)
            _add(edge_taken, edge_of[row], column[row], amount[row], size_column, -1)
        added_gain = candidate_purity = joint_purity(taken, spare, totals, spare, numeric)
        for i in range(n_donors):
            donor = donors[i]
            purity_change[donor] = joint_purity(totals, donor, taken, donor, numeric) - purities[donor]
            added_gain += purity_change[donor]
            edge = head[1, donor]
            while edge >= 0:
                n_touched = _append_once(edge, is_touched, touched, n_touched)
                edge = following[1, edge]
        for i in range(n_touched):
            edge = touched[i]
            slot, receiver = ends[edge, 0], ends[edge, 1]
            n_affected = _append_once(slot, is_affected, affected, n_affected)
            for j in range(size_column + 1):
                edge_taken[edge, j] += edge_totals[edge, j] + taken[receiver, j]
            joined = joint_purity(totals, receiver, edge_taken, edge, numeric)
            gain_change[slot] += joined - purities[receiver] - purity_change[receiver] - edge_gains[edge]
            _copy(totals, spare, edge_taken, edge)
            is_touched[edge] = False

        # All other medoids keep the price they had without a candidate.
        best, best_gain, best_cost = best_unaffected, -np.inf, np.inf
        if is_affected[best]:
            best = _best_removal(gains, costs, medoids, is_affected, tolerance)
        if best >= 0:
            best_gain, best_cost = gains[best], costs[best]
        for i in range(n_affected):
            slot = affected[i]
            gain, cost = gains[slot] + gain_change[slot] - purity_change[slot], costs[slot] - savings[slot]
            if if_removed[slot, size_column]:
                gain += joint_purity(taken, spare, if_removed, slot, numeric) - candidate_purity
                _copy(totals, spare, if_removed, slot)
            if better(gain, cost, medoids[slot], best_gain, best_cost, medoids[best], tolerance):
                best, best_gain, best_cost = slot, gain, cost
            is_affected[slot], savings[slot], gain_change[slot], purity_change[slot] = False, 0.0, 0.0, 0.0
        for i in range(n_donors):
            is_donor[donors[i]] = False
            _copy(totals, spare, taken, donors[i])
        _copy(totals, spare, taken, spare)

        # Measured from the highest purity so far, so that ties within the tolerance cannot drift and cycle.
        over_highest = total + added_gain + best_gain - highest
        shorter = added_cost + best_cost < n * TO_SELF - TOLERANCE * (loss + costs[best])
        if over_highest > tolerance or (over_highest >= -tolerance and shorter):
            swap(distances, state, best, candidate)
            total = _recount(state, target, clusters)
            highest = max(highest, total)
            loss = removal_costs(state, costs)
            best_unaffected = _best_removal(gains, costs, medoids, is_affected, tolerance)
            since_swap = 0
    return medoids
