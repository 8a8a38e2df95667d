"""Each row's nearest and second-nearest medoid, the cache that PAM and SPAM price swaps from.

Medoids sit in slots. Among equally near medoids the lowest row wins, but a medoid is nearest to itself.
A swap recounts only the slots that it changes, each from nothing and in row order, so no sum drifts.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Floats, Ints, Mask
from sweep.kernels.distances import SLACK, snap
from sweep.kernels.jit import inner, kernel, part, trailing_zeros
from sweep.kernels.reach import Known, ListedDistances, whole

Distances = Floats | ListedDistances

# A row's distance to itself: before any duplicate in comparisons, and nothing in sums.
TO_SELF = -1e-300
# A swap must gain more than this share of the sums it was priced from, or rounding could cycle.
TOLERANCE = 1e-12
# The places in `Assignment.counts`.
CANDIDATE, SINCE_SWAP, N_CHANGED, N_ORPHANS = range(4)


class Assignment(NamedTuple):
    """The medoid in each slot and, for each row, the slots of its two nearest medoids and their distances."""

    medoids: Ints
    entered_as: Ints  # by slot, the candidate that brought it in
    copies: Floats  # by row, how many candidates it stands for
    slot_of: Ints  # by row; −1 unless it is a medoid
    first: Ints
    second: Ints
    first_distance: Floats
    second_distance: Floats
    reach: Floats  # a candidate farther than this from a row cannot matter to it
    costs: Floats  # what losing each medoid adds to the summed distance
    # Linked lists of the rows in each slot, descending.
    last_row: Ints
    previous_row: Ints
    # What a swap leaves to do: slots to recount, their rows as bits, and rows that have lost one of their two medoids.
    changed: Ints
    is_changed: Mask
    row_bits: NDArray[np.uint64]
    orphans: Ints
    counts: Ints
    loss_bound: Floats  # one number, above the summed distance


class Affected(NamedTuple):
    """The rows within reach of one candidate, and its distances to them."""

    rows: Ints
    distances: Floats
    savings: Floats  # by slot, how much cheaper it makes that medoid's removal; zero between candidates


def search_medoids(
    distances: Distances, start: Ints, advance: Callable[[Known, Assignment, Affected], None], first_candidate: int = 0
) -> Ints:
    """The medoids at the end of a search, ascending. `advance` swaps for as long as it knows the distances it needs."""
    known = distances.known if isinstance(distances, ListedDistances) else whole(distances)
    n, k = len(distances), len(start)
    state = Assignment(
        medoids=known.row_of[start],
        entered_as=np.array(start, np.int64),
        copies=np.bincount(known.row_of).astype(np.float64),
        slot_of=np.full(n, -1),
        first=np.empty(n, np.int64),
        second=np.empty(n, np.int64),
        first_distance=np.empty(n),
        second_distance=np.empty(n),
        reach=np.empty(n),
        costs=np.zeros(k),
        last_row=np.full(k, -1),
        previous_row=np.empty(n, np.int64),
        changed=np.empty(k + 1, np.int64),
        is_changed=np.zeros(k, bool),
        row_bits=np.zeros(n // 64 + 1, np.uint64),
        orphans=np.arange(n),
        counts=np.array([first_candidate, 0, 0, n]),
        loss_bound=np.zeros(1),
    )
    state.slot_of[state.medoids] = np.arange(k)
    affected = Affected(np.empty(n + 1, np.int64), np.empty(n + 1), np.zeros(k))
    if not isinstance(distances, ListedDistances):
        advance(known, state, affected)
        return np.sort(state.entered_as)
    while state.counts[SINCE_SWAP] < len(known.row_of):
        advance(distances.known, state, affected)
        for orphans, to_medoids in distances.in_bands(state.orphans[: state.counts[N_ORPHANS]], state.medoids):
            _assign_measured(state, orphans, to_medoids)
        state.counts[N_ORPHANS] = 0
        distances.prepare(int(state.counts[CANDIDATE]), state.reach)
    return np.sort(state.entered_as)


@kernel
def medoid_distance(row: int, medoid: int, distance: float) -> float:
    return TO_SELF if row == medoid else snap(distance)


@kernel
def precedes(value: float, row: int, other_value: float, other_row: int) -> bool:
    return value < other_value or (value == other_value and row < other_row)


@part
def append_once(item: int, listed: Mask, items: Ints, count: int) -> int:
    """Append an item unless it is listed, and return the new count."""
    items[count] = item
    count += not listed[item]
    listed[item] = True
    return count


@part
def _mark_slot(state: Assignment, slot: int) -> None:
    state.counts[N_CHANGED] = append_once(slot, state.is_changed, state.changed, state.counts[N_CHANGED])


@part
def _mark_row(row_bits: NDArray[np.uint64], row: int) -> None:
    row_bits[row >> 6] |= np.uint64(1) << np.uint64(row & 63)


TwoNearest = tuple[int, float, int, float]  # the slot and the distance of the nearest, then of the second


@part
def _offered(medoids: Ints, row: int, slot: int, distance: float, nearest: TwoNearest) -> TwoNearest:
    first, near, second, far = nearest
    medoid = medoids[slot]
    distance = medoid_distance(row, medoid, distance)
    if precedes(distance, medoid, near, medoids[first]):
        return slot, distance, first, near
    if precedes(distance, medoid, far, medoids[second]):
        return first, near, slot, distance
    return nearest


@part
def _assign(state: Assignment, row: int, nearest: TwoNearest) -> None:
    state.first[row], state.first_distance[row], state.second[row], state.second_distance[row] = nearest
    state.reach[row] = nearest[3] * SLACK
    _mark_slot(state, nearest[0])
    _mark_row(state.row_bits, row)


@inner
def _assign_measured(state: Assignment, rows: Ints, to_medoids: Floats) -> None:
    medoids = state.medoids
    for i in range(len(rows)):
        nearest = 0, np.inf, 0, np.inf
        for slot in range(len(medoids)):
            if to_medoids[i, slot] <= nearest[3] * SLACK:
                nearest = _offered(medoids, rows[i], slot, to_medoids[i, slot], nearest)
        _assign(state, rows[i], nearest)


@part
def _assign_orphans(known: Known, state: Assignment) -> None:
    """Those whose lists do not show their two nearest medoids remain orphans."""
    medoids, lists, n_left = state.medoids, known.lists, 0
    for i in range(state.counts[N_ORPHANS]):
        row, nearest, limit = state.orphans[i], (0, np.inf, 0, np.inf), np.inf
        if known.is_matrix:
            to_row = known.band[row]
            for slot in range(len(medoids)):
                if to_row[np.uint64(medoids[slot])] <= limit:
                    nearest = _offered(medoids, row, slot, to_row[medoids[slot]], nearest)
                    limit = nearest[3] * SLACK
        else:
            for entry in range(lists.starts[row], lists.stops[row]):
                if lists.distances[entry] <= limit and state.slot_of[lists.rows[entry]] >= 0:
                    nearest = _offered(medoids, row, state.slot_of[lists.rows[entry]], lists.distances[entry], nearest)
                    limit = nearest[3] * SLACK
        if known.is_matrix or limit < known.radius[row]:
            _assign(state, row, nearest)
        else:
            state.orphans[n_left] = row
            n_left += 1
    state.counts[N_ORPHANS] = n_left


@part
def settle(known: Known, state: Assignment) -> bool:
    """Finish the start or a swap: assign the orphans, then list the rows and sum the costs of each changed slot.

    False if some orphans must be measured first.
    """
    _assign_orphans(known, state)
    if state.counts[N_ORPHANS]:
        return False
    first, near, far = state.first, state.first_distance, state.second_distance
    costs, last_row, previous_row, row_bits = state.costs, state.last_row, state.previous_row, state.row_bits
    for i in range(state.counts[N_CHANGED]):
        slot = state.changed[i]
        row, last_row[slot], costs[slot] = last_row[slot], -1, 0.0
        while row >= 0:
            _mark_row(row_bits, row)
            row = previous_row[row]
    their_loss = 0.0
    for word in range(len(row_bits)):
        bits, row_bits[word] = row_bits[word], 0
        while bits:
            row = 64 * word + np.int64(trailing_zeros(bits))
            bits &= bits - np.uint64(1)
            previous_row[row], last_row[first[row]] = last_row[first[row]], row
            costs[first[row]] += state.copies[row] * (far[row] - near[row])
            their_loss += state.copies[row] * max(near[row], 0.0)
    state.loss_bound[0] += 2 * their_loss
    return True


@part
def forget_changes(state: Assignment) -> None:
    for i in range(state.counts[N_CHANGED]):
        state.is_changed[state.changed[i]] = False
    state.counts[N_CHANGED] = 0


@part
def next_candidate(known: Known, state: Assignment) -> int:
    """The next row that is no medoid, round and round; −1 at the end of the band, or of the search."""
    n, counts = len(known.row_of), state.counts
    while counts[SINCE_SWAP] < n and 0 <= counts[CANDIDATE] - known.band_start < len(known.band):
        candidate = int(counts[CANDIDATE])
        counts[CANDIDATE] = candidate + 1 if candidate + 1 < n else 0
        counts[SINCE_SWAP] += 1
        if state.slot_of[known.row_of[candidate]] < 0:
            return candidate
    return -1


@part
def price_distance(state: Assignment, candidate: int, affected: Affected, count: int) -> float:
    """Return the change in summed distance from adding a candidate, and add to the savings."""
    first, near, far = state.first, state.first_distance, state.second_distance
    change = 0.0
    for i in range(count):
        row = affected.rows[i]
        distance = medoid_distance(row, candidate, affected.distances[i])
        change += state.copies[row] * min(distance - near[row], 0.0)
        affected.savings[first[row]] += state.copies[row] * max(far[row] - max(distance, near[row]), 0.0)
    return change


@part
def shortens(state: Assignment, change: float, slot: int) -> bool:
    """Whether a change in summed distance passes the tolerance. The sum is taken only if its bounds leave that open."""
    of_medoids, cost = len(state.first) * TO_SELF, state.costs[slot]
    if not change < of_medoids - TOLERANCE * cost:
        return False
    if change < of_medoids - TOLERANCE * (state.loss_bound[0] + cost):
        return True
    loss = 0.0
    for row in range(len(state.first)):
        loss += state.copies[row] * state.first_distance[row]
    return bool(change < of_medoids - TOLERANCE * (max(loss, 0.0) + cost))


@part
def _orphan_if_it_has(state: Assignment, row: int, slot: int) -> None:
    if state.first[row] == slot or state.second[row] == slot:
        _mark_slot(state, state.first[row])
        state.first[row] = state.second[row] = -1
        state.orphans[state.counts[N_ORPHANS]] = row
        state.counts[N_ORPHANS] += 1


@part
def swap(known: Known, state: Assignment, slot: int, candidate: int, affected: Affected, count: int) -> None:
    """Put a candidate into a slot. `settle` must follow."""
    medoids, first, removed = state.medoids, state.first, state.medoids[slot]
    medoids[slot], state.entered_as[slot] = known.row_of[candidate], candidate
    state.slot_of[removed], state.slot_of[medoids[slot]] = -1, slot
    state.counts[SINCE_SWAP] = 0
    if known.is_matrix:
        for row in range(len(first)):
            _orphan_if_it_has(state, row, slot)
    else:
        for entry in range(known.reverse.starts[removed], known.reverse.stops[removed]):
            _orphan_if_it_has(state, known.reverse.rows[entry], slot)
        for row in known.outrunning:
            _orphan_if_it_has(state, row, slot)
    for i in range(count):
        row = affected.rows[i]
        if first[row] >= 0:
            _mark_slot(state, first[row])
            nearest = first[row], state.first_distance[row], state.second[row], state.second_distance[row]
            _assign(state, row, _offered(medoids, row, slot, affected.distances[i], nearest))


def central_row(distances: Distances, rows: Ints) -> int:
    """The one of `rows` with the least summed distance to the others; the first wins a tie."""
    if isinstance(distances, ListedDistances):
        bands = (band for _, band in distances.in_bands(rows, rows))
        totals = np.concatenate([_summed(band, np.arange(len(band)), np.arange(len(rows))) for band in bands])
    else:
        totals = _summed(distances, rows, rows)
    best, least = rows[0], np.inf
    for row, total in zip(rows.tolist(), totals.tolist(), strict=True):
        if total < least * (1 - TOLERANCE):
            best, least = row, total
    return int(best)


@kernel
def _summed(distances: Floats, rows: Ints, columns: Ints) -> Floats:
    totals = np.zeros(len(rows))
    for i in range(len(rows)):
        total = 0.0
        for column in columns:
            total += snap(distances[rows[i], column])
        totals[i] = total
    return totals
