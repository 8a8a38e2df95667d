"""Partitioning around medoids, with the eager swap of Schubert and Rousseeuw (FasterPAM, 2021)."""

import numpy as np

from sweep.arrays import Floats, Ints
from sweep.kernels.jit import inner, kernel
from sweep.kernels.medoids import (
    TO_SELF,
    TOLERANCE,
    assign,
    central_row,
    precedes,
    price_distance,
    removal_costs,
    swap,
    within_reach,
)


def pam_swap(distances: Floats, start: Ints) -> Ints:
    """Swap medoids until no single swap lowers the summed distance to the nearest medoid.

    Candidates are tried in row order, round and round. Each is priced against all medoids in one O(n)
    pass and replaces the best one at once if that helps; of equally good ones, the lowest row goes.

    Parameters
    ----------
    distances : (n, n) symmetric array with a zero diagonal
    start : (K,) array of distinct rows

    Returns
    -------
    (K,) array of rows, ascending
    """
    if len(start) == 1:
        return np.array([central_row(distances, np.arange(len(distances)))])
    return np.sort(_search(distances, start))


@inner
def _cheapest(costs: Floats, medoids: Ints) -> int:
    best = 0
    for slot in range(1, len(costs)):
        if precedes(costs[slot], medoids[slot], costs[best], medoids[best]):
            best = slot
    return best


@kernel
def _search(distances: Floats, start: Ints) -> Ints:
    n = len(distances)
    state = assign(distances, start)
    medoids, first = state.medoids, state.first
    costs, savings, rows = np.empty(len(start)), np.zeros(len(start)), np.empty(n, np.int64)
    loss = removal_costs(state, costs)
    cheapest = _cheapest(costs, medoids)
    candidate, since_swap = n - 1, 0
    while since_swap < n:
        candidate = candidate + 1 if candidate + 1 < n else 0
        since_swap += 1
        if state.first_distance[candidate] == TO_SELF:
            continue
        count = within_reach(distances[candidate], state.reach, rows)
        change = price_distance(distances[candidate], candidate, rows, count, state, savings)
        # Savings only lower costs, so no medoid without any can beat the cheapest one.
        best, best_cost = cheapest, costs[cheapest]
        for i in range(count):
            slot = first[rows[i]]
            if precedes(costs[slot] - savings[slot], medoids[slot], best_cost, medoids[best]):
                best, best_cost = slot, costs[slot] - savings[slot]
            savings[slot] = 0.0
        if change + best_cost < n * TO_SELF - TOLERANCE * (loss + costs[best]):
            swap(distances, state, best, candidate)
            loss = removal_costs(state, costs)
            cheapest = _cheapest(costs, medoids)
            since_swap = 0
    return medoids
