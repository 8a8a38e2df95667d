"""The greedy start of SPAM (after Eick, Zeidat and Zhao, 2004)."""

import numpy as np

from sweep.arrays import Floats, Ints, Labels
from sweep.kernels.distances import SLACK
from sweep.kernels.jit import kernel
from sweep.kernels.medoids import TO_SELF, central_row, medoid_distance, precedes
from sweep.kernels.purity import IMPURITY_TOLERANCE, PurityTarget, as_target, better, joint_purity
from sweep.kernels.reach import within_reach


def spam_build(distances: Floats, y: Labels, n_medoids: int) -> Ints:
    """Start from the medoid of the largest class (of all rows, for numbers), then always add the row
    that leaves the lowest (impurity, summed distance).

    Ties go to the class that appears first and to the lowest row. Costs O(K n²).

    Returns
    -------
    (K,) array of rows, in the order they were added
    """
    target = as_target(y)
    largest = target.column[np.bincount(target.column)[target.column].argmax()]
    return _build(distances, target, central_row(distances, np.flatnonzero(target.column == largest)), n_medoids)


@kernel
def _build(distances: Floats, target: PurityTarget, seed_row: int, n_medoids: int) -> Ints:
    n = len(distances)
    column, amount, size_column, numeric = target
    medoids, slot_of = np.full(n_medoids, seed_row), np.zeros(n, np.int64)
    near, reach = np.full(n, np.inf), np.full(n, np.inf)
    totals, change = np.zeros((n_medoids, size_column + 1)), np.zeros((n_medoids, size_column + 1))
    purities, rows = np.zeros(n_medoids), np.empty(n, np.int64)
    for slot in range(1, n_medoids):
        newest = medoids[slot - 1]
        totals[:] = 0.0
        for row in range(n):
            distance = medoid_distance(row, newest, distances[newest, row])
            if precedes(distance, newest, near[row], medoids[slot_of[row]]):
                slot_of[row], near[row], reach[row] = slot - 1, distance, distance * SLACK
            totals[slot_of[row], column[row]] += amount[row]
            totals[slot_of[row], size_column] += 1
        for cluster in range(slot):
            purities[cluster] = joint_purity(totals, cluster, change, cluster, numeric)

        best, best_gain, best_cost = 0, -np.inf, np.inf
        for candidate in range(n):
            if near[candidate] == TO_SELF:
                continue
            count = within_reach(distances[candidate], reach, rows)
            cost = 0.0
            for i in range(count):
                row = rows[i]
                distance = medoid_distance(row, candidate, distances[candidate, row])
                if precedes(distance, candidate, near[row], medoids[slot_of[row]]):
                    cost += max(distance, 0.0) - near[row]
                    change[slot_of[row], column[row]] -= amount[row]
                    change[slot_of[row], size_column] -= 1
                    change[slot, column[row]] += amount[row]
                    change[slot, size_column] += 1
            gain = 0.0
            for i in range(count + 1):
                cluster = slot_of[rows[i]] if i < count else slot
                if change[cluster, size_column] != 0:
                    gain += joint_purity(totals, cluster, change, cluster, numeric) - purities[cluster]
                    for j in range(size_column + 1):
                        change[cluster, j] = 0.0
            if better(gain, cost, candidate, best_gain, best_cost, best, IMPURITY_TOLERANCE * n):
                best, best_gain, best_cost = candidate, gain, cost
        medoids[slot] = best
    return medoids
