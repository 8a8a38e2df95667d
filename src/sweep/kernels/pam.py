"""Partitioning around medoids, with the eager swap of Schubert and Rousseeuw (FasterPAM, 2021)."""

import numpy as np

from sweep.arrays import Floats, Ints
from sweep.kernels.jit import inner, part
from sweep.kernels.medoids import (
    Affected,
    Assignment,
    Distances,
    central_row,
    forget_changes,
    next_candidate,
    precedes,
    price_distance,
    search_medoids,
    settle,
    shortens,
    swap,
)
from sweep.kernels.reach import Known, gather


def pam_swap(distances: Distances, start: Ints, first_candidate: int = 0) -> Ints:
    """Swap medoids until no single swap lowers the summed distance to the nearest medoid.

    Candidates are tried in row order, round and round. Each is priced against all medoids in one pass over the
    rows within its reach, and replaces the best one at once if that helps; of equally good ones, the lowest row goes.

    Parameters
    ----------
    distances : (n, n) symmetric array with a zero diagonal, or ListedDistances
        The swaps are the same for both.
    start : (K,) array of distinct rows
    first_candidate : int

    Returns
    -------
    (K,) array of rows, ascending
    """
    if len(start) == 1:
        return np.array([central_row(distances, np.arange(len(distances)))])
    return search_medoids(distances, start, _advance, first_candidate)


@part
def _cheapest(costs: Floats, medoids: Ints) -> int:
    best, least = 0, costs[0]
    for slot in range(1, len(costs)):
        if costs[slot] <= least and precedes(costs[slot], medoids[slot], least, medoids[best]):
            best, least = slot, costs[slot]
    return best


@inner
def _advance(known: Known, state: Assignment, affected: Affected) -> None:
    medoids, first, costs, savings = state.entered_as, state.first, state.costs, affected.savings
    while settle(known, state):
        forget_changes(state)
        cheapest = _cheapest(costs, medoids)
        while True:
            candidate = next_candidate(known, state)
            if candidate < 0:
                return
            count = gather(known, candidate, state.reach, affected.rows, affected.distances)
            change = price_distance(state, known.row_of[candidate], affected, count)
            # Savings only lower costs, so no medoid without any can beat the cheapest one.
            best, best_cost = cheapest, costs[cheapest]
            for i in range(count):
                slot = first[affected.rows[i]]
                if precedes(costs[slot] - savings[slot], medoids[slot], best_cost, medoids[best]):
                    best, best_cost = slot, costs[slot] - savings[slot]
                savings[slot] = 0.0
            if shortens(state, change + best_cost, best):
                swap(known, state, best, candidate, affected, count)
                break
