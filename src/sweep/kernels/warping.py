"""Dynamic time warping of one series against `LANES` others at once."""

import numpy as np

from sweep.arrays import Floats, Ints
from sweep.kernels.jit import inner
from sweep.kernels.lanes import LANES, aligned, filled, load, store


def warping_distances(rows: Floats, columns: Floats, window: int | None) -> Floats:
    """The root of the least summed squares along a path that keeps within `window` of the diagonals.

    NaN fills the end of shorter series. A block of columns costs as much as its longest, so they go by length.
    """
    rows, width = np.array(rows, order="C"), rows.shape[1]
    lengths, their_lengths = (width - np.isnan(series).sum(axis=1) for series in (rows, columns))
    result, order = np.empty((len(rows), len(columns))), np.argsort(their_lengths, kind="stable")
    block, sums, barriers, found = aligned(width), aligned(width + 1), aligned(2 * width), np.empty((len(rows), LANES))
    for side in range(0, len(columns), LANES):
        some = order[side : side + LANES]
        full = np.resize(some, LANES)
        block[:] = np.nan_to_num(columns[full].T)
        reach = width if window is None else min(window, width)
        _warp(rows, lengths, block, their_lengths[full], reach, sums, barriers, found)
        result[:, some] = found[:, : len(some)]
    return result


@inner
def _warp(
    rows: Floats, lengths: Ints, block: Floats, ends: Ints, window: int, sums: Floats, barriers: Floats, found: Floats
) -> None:
    """`sums[j + 1]` is the least sum up to step j of each column. `barriers` are infinite on the diagonals j − i that
    lie outside a column's own window."""
    shortest, longest, width = ends[0], ends[0], len(block)
    for end in ends:
        shortest, longest = min(shortest, end), max(longest, end)
    for row in range(len(rows)):
        length = lengths[row]
        lowest, highest = min(0, shortest - length) - window, max(0, longest - length) + window
        has_barriers = shortest < longest and window < width
        for diagonal in range(max(lowest, -width), min(highest + 1, width) if has_barriers else -width):
            for lane in range(LANES):
                is_inside = min(0, ends[lane] - length) - window <= diagonal <= max(0, ends[lane] - length) + window
                barriers[width + diagonal, lane] = 0.0 if is_inside else np.inf
        for j in range(longest + 1):
            store(sums, j * LANES, filled(np.inf))
        for i in range(length):
            first, value = max(0, i + lowest), rows[row, i]
            left, corner = filled(np.inf), load(sums, first * LANES) if i else filled(0.0)
            for j in range(first, min(longest, i + highest + 1)):
                above, difference = load(sums, (j + 1) * LANES), load(block, j * LANES) - value
                cost = difference * difference
                if has_barriers:
                    cost = cost + load(barriers, (width + j - i) * LANES)
                left, corner = cost + min(left, min(corner, above)), above
                store(sums, (j + 1) * LANES, left)
        for lane in range(LANES):
            found[row, lane] = np.sqrt(sums[ends[lane], lane])
