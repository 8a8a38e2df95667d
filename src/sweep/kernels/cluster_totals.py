"""The totals of the target in SPAM's clusters, and what removing each medoid would do to their purity."""

from typing import NamedTuple

import numpy as np

from sweep.arrays import Floats, Ints
from sweep.kernels.jit import part
from sweep.kernels.medoids import N_CHANGED, Assignment, append_once, forget_changes
from sweep.kernels.purity import PurityTarget, joint_purity


class ClusterTotals(NamedTuple):
    """Totals per slot, and per edge: the rows that share their nearest and second-nearest medoid.

    Removing a medoid sends each of its edges to that second medoid, so its gain is a sum over edges.
    An edge has the number of its last row.
    """

    totals: Floats  # one more slot, for the candidate's cluster, is all zero
    purities: Floats
    gains: Floats  # purity gained by removing each medoid
    edge_of: Ints  # by row
    ends: Ints  # (edges, 2): the slot that an edge leaves and the one it enters
    edge_totals: Floats
    edge_gains: Floats
    # Linked lists of the edges that leave each slot, descending, and of those that enter it, by descending source.
    head: Ints
    following: Ints
    edge_into: Ints  # by slot, from the one that is being counted; else −1

    @classmethod
    def empty(cls, n: int, k: int, target: PurityTarget) -> "ClusterTotals":
        return cls(
            totals=np.zeros((k + 1, target.width + 1)),
            purities=np.zeros(k + 1),
            gains=np.empty(k),
            edge_of=np.empty(n, np.int64),
            ends=np.empty((n, 2), np.int64),
            edge_totals=np.zeros((n, target.width + 1)),
            edge_gains=np.empty(n),
            head=np.full((2, k), -1),
            following=np.empty((2, n), np.int64),
            edge_into=np.full(k, -1),
        )


LEAVING, ENTERING = 0, 1


@part
def add_row(totals: Floats, place: int, column: int, amount: float, size_column: int, sign: int) -> None:
    totals[place, column] += sign * amount
    totals[place, size_column] += sign


@part
def copy_totals(source: Floats, i: int, destination: Floats, j: int) -> None:
    for column in range(source.shape[1]):
        destination[j, column] = source[i, column]


@part
def _before_entering(clusters: ClusterTotals, source: int, receiver: int) -> int:
    """The edge after which one from this source belongs in the receiver's list, or −1 at its head."""
    before, edge = -1, clusters.head[ENTERING, receiver]
    while edge >= 0 and clusters.ends[edge, 0] > source:
        before, edge = edge, clusters.following[ENTERING, edge]
    return before


@part
def _drop_edges(clusters: ClusterTotals, slot: int) -> None:
    head, following = clusters.head, clusters.following
    edge, head[LEAVING, slot] = head[LEAVING, slot], -1
    while edge >= 0:
        receiver = clusters.ends[edge, 1]
        before = _before_entering(clusters, slot, receiver)
        if before < 0:
            head[ENTERING, receiver] = following[ENTERING, edge]
        else:
            following[ENTERING, before] = following[ENTERING, edge]
        edge = following[LEAVING, edge]


@part
def _count_slot(state: Assignment, target: PurityTarget, clusters: ClusterTotals, slot: int) -> None:
    totals, purities, gains, edge_of, ends, edge_totals, _, head, following, edge_into = clusters
    column, amount, size_column, numeric = target
    spare, newest = len(gains), -1
    copy_totals(totals, spare, totals, slot)
    row = state.last_row[slot]
    while row >= 0:
        receiver = state.second[row]
        if edge_into[receiver] < 0:
            edge_into[receiver], ends[row, 0], ends[row, 1] = row, slot, receiver
            copy_totals(totals, spare, edge_totals, row)
            if newest < 0:
                head[LEAVING, slot] = row
            else:
                following[LEAVING, newest] = row
            newest, following[LEAVING, row] = row, -1
        edge_of[row] = edge_into[receiver]
        add_row(totals, slot, column[row], amount[row], size_column, 1)
        add_row(edge_totals, edge_of[row], column[row], amount[row], size_column, 1)
        row = state.previous_row[row]
    purities[slot] = joint_purity(totals, slot, totals, spare, numeric)
    edge = head[LEAVING, slot]
    while edge >= 0:
        receiver = ends[edge, 1]
        edge_into[receiver], before = -1, _before_entering(clusters, slot, receiver)
        if before < 0:
            following[ENTERING, edge], head[ENTERING, receiver] = head[ENTERING, receiver], edge
        else:
            following[ENTERING, edge], following[ENTERING, before] = following[ENTERING, before], edge
        edge = following[LEAVING, edge]


@part
def recount(state: Assignment, target: PurityTarget, clusters: ClusterTotals) -> float:
    """Bring the changed slots up to date, with the gains of those whose edges enter them. Return the total purity."""
    totals, purities, gains, _, ends, edge_totals, edge_gains, head, following, _ = clusters
    changed, n_changed = state.changed, state.counts[N_CHANGED]
    for i in range(n_changed):
        _drop_edges(clusters, changed[i])
    for i in range(n_changed):
        _count_slot(state, target, clusters, changed[i])
    n_outdated = n_changed
    for i in range(n_changed):
        for side in range(2):
            edge = head[side, changed[i]]
            while edge >= 0:
                source, receiver = ends[edge, 0], ends[edge, 1]
                joined = joint_purity(totals, receiver, edge_totals, edge, target.numeric)
                edge_gains[edge] = joined - purities[receiver]
                n_outdated = append_once(source, state.is_changed, changed, n_outdated)
                edge = following[side, edge]
    for i in range(n_outdated):
        gain, edge = -purities[changed[i]], head[LEAVING, changed[i]]
        while edge >= 0:
            gain += edge_gains[edge]
            edge = following[LEAVING, edge]
        gains[changed[i]] = gain
    state.counts[N_CHANGED] = n_outdated
    forget_changes(state)
    total = 0.0
    for slot in range(len(gains)):
        total += purities[slot]
    return total
