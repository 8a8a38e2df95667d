"""Supervised partitioning around medoids (after Eick, Zeidat and Zhao, 2004), with an eager swap."""

from typing import NamedTuple

import numpy as np

from sweep.arrays import Floats, Ints, Labels
from sweep.kernels.jit import kernel
from sweep.kernels.medoids import (
    OWN,
    TOLERANCE,
    Assignment,
    ahead,
    assign,
    price_distance,
    removal_costs,
    seen_from,
    swap,
    within_reach,
)
from sweep.kernels.pam import pam_swap
from sweep.kernels.purity import IMPURITY_TOLERANCE, Target, as_target, better, purity

# What a candidate is to a row.
FAR, NEAREST, SECOND = 0, 1, 2


def spam_swap(distances: Floats, y: Labels, start: Ints) -> Ints:
    """Swap medoids until no single swap lowers the pair (impurity, summed distance).

    Candidates come in the order of `pam_swap`. Pricing one takes O(n) compares, then O(C) work for
    each row in the clusters around it.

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


class Clusters(NamedTuple):
    """Totals per slot, with one more slot for the candidate's cluster."""

    totals: Floats
    purities: Floats
    # Linked lists of the rows whose nearest (0) or second-nearest (1) medoid is in a slot.
    head: Ints
    following: Ints
    role: Ints
    # Scratch space; `change` is all zero between calls.
    change: Floats
    receivers: Ints


@kernel
def _removal_gain(slot: int, second: Ints, target: Target, clusters: Clusters) -> float:
    """Purity gained when a medoid's rows move on, to the candidate or their second-nearest medoid."""
    totals, purities, head, following, role, change, receivers = clusters
    column, amount, size_column, numeric = target
    count = 0
    row = head[0, slot]
    while row >= 0:
        if role[row] != NEAREST:
            receiver = len(purities) - 1 if role[row] == SECOND else second[row]
            if change[receiver, size_column] == 0:
                receivers[count] = receiver
                count += 1
            change[receiver, column[row]] += amount[row]
            change[receiver, size_column] += 1
        row = following[0, row]
    gain = -purities[slot]
    for i in range(count):
        receiver = receivers[i]
        gain += purity(totals, change, receiver, numeric) - purities[receiver]
        for j in range(size_column + 1):
            change[receiver, j] = 0.0
    return float(gain)


@kernel
def _recount(state: Assignment, target: Target, clusters: Clusters, gains: Floats) -> float:
    """Rebuild the totals and each medoid's removal gain; return the total purity."""
    totals, purities, head, following, _, change, _ = clusters
    first, second = state.first, state.second
    totals[:] = 0.0
    head[:] = -1
    for row in range(len(first)):
        totals[first[row], target.column[row]] += target.amount[row]
        totals[first[row], target.width] += 1
        following[0, row], head[0, first[row]] = head[0, first[row]], row
        following[1, row], head[1, second[row]] = head[1, second[row]], row
    total = 0.0
    for slot in range(len(purities)):
        purities[slot] = purity(totals, change, slot, target.numeric)
        total += purities[slot]
    for slot in range(len(gains)):
        gains[slot] = _removal_gain(slot, second, target, clusters)
    return total


@kernel
def _best_removal(gains: Floats, costs: Floats, medoids: Ints, barred: Ints, tolerance: float) -> int:
    best, gain, cost, medoid = -1, -np.inf, np.inf, 0
    for slot in range(len(gains)):
        if not barred[slot] and better(gains[slot], costs[slot], medoids[slot], gain, cost, medoid, tolerance):
            best, gain, cost, medoid = slot, gains[slot], costs[slot], medoids[slot]
    return best


@kernel
def _search(distances: Floats, target: Target, start: Ints) -> Ints:
    n, n_slots = len(distances), len(start)
    column, amount, size_column, numeric = target
    tolerance = IMPURITY_TOLERANCE * n
    state = assign(distances, start)
    medoids, first, second, near, far, reach = state
    clusters = Clusters(
        np.zeros((n_slots + 1, size_column + 1)),
        np.zeros(n_slots + 1),
        np.empty((2, n_slots), np.int64),
        np.empty((2, n), np.int64),
        np.zeros(n, np.int64),
        np.zeros((n_slots + 1, size_column + 1)),
        np.empty(n_slots + 1, np.int64),
    )
    totals, purities, head, following, role, no_change, _ = clusters
    gains, costs, relief = np.empty(n_slots), np.empty(n_slots), np.zeros(n_slots)
    rows, affected = np.empty(n, np.int64), np.empty(n_slots, np.int64)
    is_affected = np.zeros(n_slots, np.int64)
    donors, is_donor = np.empty(n_slots, np.int64), np.zeros(n_slots, np.int64)
    saved_totals, saved_purities = totals.copy(), purities.copy()

    total = record = _recount(state, target, clusters, gains)
    loss = removal_costs(state, costs)
    favourite = _best_removal(gains, costs, medoids, is_affected, tolerance)
    candidate, since_swap = n - 1, 0
    while since_swap < n:
        candidate = candidate + 1 if candidate + 1 < n else 0
        since_swap += 1
        if near[candidate] == OWN:
            continue
        to_candidate = distances[candidate]
        count = within_reach(to_candidate, reach, rows)
        added_cost = price_distance(to_candidate, candidate, rows, count, state, relief)

        # Add the candidate's cluster in the spare slot, noting the clusters that give rows to it.
        n_affected = n_donors = 0
        for i in range(count):
            row = rows[i]
            slot = first[row]
            if not is_affected[slot]:
                is_affected[slot], affected[n_affected] = 1, slot
                n_affected += 1
            distance = seen_from(row, candidate, to_candidate[row])
            if ahead(distance, candidate, near[row], medoids[slot]):
                role[row] = NEAREST
                if not is_donor[slot]:
                    is_donor[slot], donors[n_donors] = 1, slot
                    n_donors += 1
                    for j in range(size_column + 1):
                        saved_totals[slot, j] = totals[slot, j]
                totals[slot, column[row]] -= amount[row]
                totals[slot, size_column] -= 1
                totals[n_slots, column[row]] += amount[row]
                totals[n_slots, size_column] += 1
            elif ahead(distance, candidate, far[row], medoids[second[row]]):
                role[row] = SECOND
        added_gain = purities[n_slots] = purity(totals, no_change, n_slots, numeric)
        for i in range(n_donors):
            donor = donors[i]
            saved_purities[donor], purities[donor] = (purities[donor], purity(totals, no_change, donor, numeric))
            added_gain += purities[donor] - saved_purities[donor]
            # Removing a medoid whose rows would fall back on a donor has a new price too.
            row = head[1, donor]
            while row >= 0:
                if not is_affected[first[row]]:
                    is_affected[first[row]], affected[n_affected] = 1, first[row]
                    n_affected += 1
                row = following[1, row]

        # All other medoids keep the price they had without a candidate.
        best, best_gain, best_cost = favourite, -np.inf, np.inf
        if is_affected[best]:
            best = _best_removal(gains, costs, medoids, is_affected, tolerance)
        if best >= 0:
            best_gain, best_cost = gains[best], costs[best]
        for i in range(n_affected):
            slot = affected[i]
            gain, cost = _removal_gain(slot, second, target, clusters), costs[slot] - relief[slot]
            if better(gain, cost, medoids[slot], best_gain, best_cost, medoids[best], tolerance):
                best, best_gain, best_cost = slot, gain, cost
            is_affected[slot], relief[slot] = 0, 0.0

        for i in range(count):
            role[rows[i]] = FAR
        for i in range(n_donors):
            donor = donors[i]
            is_donor[donor], purities[donor] = 0, saved_purities[donor]
            for j in range(size_column + 1):
                totals[donor, j] = saved_totals[donor, j]
        for j in range(size_column + 1):
            totals[n_slots, j] = 0.0

        # Measured from the record, so that ties within the tolerance cannot drift and cycle.
        over_record = total + added_gain + best_gain - record
        shorter = added_cost + best_cost < n * OWN - TOLERANCE * (loss + costs[best])
        if over_record > tolerance or (over_record >= -tolerance and shorter):
            swap(distances, state, best, candidate)
            total = _recount(state, target, clusters, gains)
            record = max(record, total)
            loss = removal_costs(state, costs)
            favourite = _best_removal(gains, costs, medoids, is_affected, tolerance)
            since_swap = 0
    return medoids
