"""Exact neighbours from a k-d tree, under any of the `kinds`.

No column's term falls as the values move apart, so the nearest point of a node's box bounds all that it holds.
Copies of a row share one leaf, where they stand in the order that decides their ties.
"""

from typing import NamedTuple

import numpy as np

from sweep.arrays import Floats, Ints
from sweep.kernels.distances import distance_of, gathered, greatest_total, one_distance, totals
from sweep.kernels.jit import inner, part, trailing_zeros
from sweep.kernels.lanes import LANES, filled, not_above, store
from sweep.kernels.neighbours import Lists, offer

_LEAF = 2 * LANES
_SAMPLE = 15  # values whose median divides a node
_FORK, _MIXED, _COPIES = 0, -1, -2  # above `_FORK`, the number of the first of its two children


class Tree(NamedTuple):
    points: Floats
    order: Ints  # of the points, so that each node has a run of them, ascending within a leaf
    nodes: Ints  # the start and the stop of that run, and what kind of node it is
    boxes: Floats  # for each node the least and the greatest values, shape (nodes, 2, p)
    blocks: Floats  # flat: for each leaf its points, transposed

    @classmethod
    def of(cls, points: Floats) -> "Tree":
        n, width = points.shape
        room = 1 + n // 4  # several times what is usual; without more, leaves stay large
        nodes, boxes = np.empty((room, 3), np.int64), np.empty((room, 2, width))
        tree = cls(points, np.arange(n), nodes, boxes, np.zeros(n * width + LANES))
        n_nodes = _grow(tree, np.empty(n, np.int64), np.empty(room, np.int64), np.empty(_SAMPLE))
        return tree._replace(nodes=nodes[:n_nodes].copy(), boxes=boxes[:n_nodes].copy())

    def nearest(self, kind: int, rows: Floats, k: int, starts: Ints) -> tuple[Ints, Floats, int]:
        """With the work that it took: the boxes and the blocks of `LANES` points that were measured."""
        lists, room = Lists.empty(starts, k), len(self.nodes)
        n_steps = _search(self, kind, rows, lists, np.empty(room, np.int64), np.empty(room), np.empty(LANES))
        return *lists.finished(), n_steps


@inner
def _grow(tree: Tree, spare: Ints, stack: Ints, sample: Floats) -> int:
    points, order, nodes, boxes, blocks = tree
    width, n_nodes, n_open = points.shape[1], 1, 1
    nodes[0, 0], nodes[0, 1], stack[0] = 0, len(order), 0
    while n_open:
        n_open -= 1
        node = stack[n_open]
        start, stop, low, high = nodes[node, 0], nodes[node, 1], boxes[node, 0], boxes[node, 1]
        members, widest = order[start:stop], 0
        for p in range(width):
            low[p], high[p] = np.inf, -np.inf
        for member in members:
            for p in range(width):
                low[p], high[p] = min(low[p], points[member, p]), max(high[p], points[member, p])
        for p in range(width):
            widest = p if high[p] - low[p] > high[widest] - low[widest] else widest
        varies = low[widest] < high[widest]
        if varies and len(members) > _LEAF and n_nodes + 2 <= len(nodes):
            middle = start + _divide(points[:, widest], members, low[widest], spare, sample)
            nodes[n_nodes, 0], nodes[n_nodes, 1] = start, middle
            nodes[n_nodes + 1, 0], nodes[n_nodes + 1, 1] = middle, stop
            nodes[node, 2], stack[n_open], stack[n_open + 1] = n_nodes, n_nodes + 1, n_nodes
            n_nodes, n_open = n_nodes + 2, n_open + 2
            continue
        nodes[node, 2] = _MIXED if varies else _COPIES
        for i in range(len(members)):
            for p in range(width):
                blocks[start * width + p * len(members) + i] = points[members[i], p]
    return n_nodes


@part
def _divide(values: Floats, members: Ints, least: float, spare: Ints, sample: Floats) -> int:
    """Put about half of them first, keeping their order and equal values together. Returns how many."""
    for i in range(_SAMPLE):
        value, place = values[members[i * len(members) // _SAMPLE]], i
        while place > 0 and sample[place - 1] > value:
            sample[place] = sample[place - 1]
            place -= 1
        sample[place] = value
    median, n_first, n_second = sample[_SAMPLE // 2], 0, 0
    for i in range(len(members)):
        member = members[n_first] = spare[n_second] = members[i]
        is_first = (values[member] < median) | (values[member] == least)
        n_first, n_second = n_first + is_first, n_second + 1 - is_first
    for i in range(n_second):
        members[n_first + i] = spare[i]
    return n_first


@inner
def _search(tree: Tree, kind: int, rows: Floats, lists: Lists, stack: Ints, bounds: Floats, found: Floats) -> int:
    points, order, nodes, boxes, blocks = tree
    width, n_steps = points.shape[1], 0
    for i in range(len(rows)):
        row, limit, n_open = rows[i], np.inf, 1
        stack[0], bounds[0] = 0, 0.0
        while n_open:
            n_open -= 1
            if bounds[n_open] > limit:
                continue
            start, stop, child = nodes[stack[n_open], 0], nodes[stack[n_open], 1], nodes[stack[n_open], 2]
            if child > _FORK:
                one = other = 0.0
                for p in range(width):
                    one = gathered(kind, one, row[p], min(max(row[p], boxes[child, 0, p]), boxes[child, 1, p]))
                    nearest = min(max(row[p], boxes[child + 1, 0, p]), boxes[child + 1, 1, p])
                    other = gathered(kind, other, row[p], nearest)
                near, far = n_open + (one <= other), n_open + 1 - (one <= other)
                stack[near], bounds[near], stack[far], bounds[far] = child, one, child + 1, other
                n_open, n_steps = n_open + 2, n_steps + 2
            elif child == _COPIES:
                _offer_copies(lists, i, order[start:stop], one_distance(kind, row, points[order[start]]))
                limit = greatest_total(kind, lists.last_keys[i], width)
            else:
                for first in range(start, stop, LANES):
                    lanes = totals(kind, row, blocks, start * width + first - start, stop - start)
                    store(found, 0, lanes)
                    bits = not_above(lanes, filled(limit)) & ((1 << min(LANES, stop - first)) - 1)
                    n_steps += 1
                    while bits:
                        lane, bits = trailing_zeros(bits), bits & (bits - 1)
                        if found[lane] > limit:
                            continue
                        column = order[first + lane]
                        if offer(lists, i, column, distance_of(kind, found[lane], row, points[column])):
                            limit = greatest_total(kind, lists.last_keys[i], width)
    return n_steps


@part
def _offer_copies(lists: Lists, row: int, copies: Ints, distance: float) -> None:
    """Only the first from the row's start on can win."""
    first, stop = 0, len(copies)
    while first < stop:
        middle = (first + stop) // 2
        first, stop = (middle + 1, stop) if copies[middle] < lists.starts[row] else (first, middle)
    for turn in range(first, first + min(len(copies), lists.positions.shape[1])):
        offer(lists, row, copies[turn % len(copies)], distance)
