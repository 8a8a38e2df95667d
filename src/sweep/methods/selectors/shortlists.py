"""Each row's nearest among the rows that a selector has not yet removed, without a matrix of distances."""

import numpy as np

from sweep import kernels
from sweep.arrays import Ints
from sweep.methods.selectors.base import SelectorRequest

_LEAST_SPARE = 12


def depth_for(k: int) -> int:
    """Of the graph that starts the shortlists. Its spare neighbours save searches, and change no result."""
    return k + max(k, _LEAST_SPARE)


class Shortlists:
    """For each row, the nearest others that were kept at its last search, the nearest first.

    Attributes
    ----------
    kept : (n,) mask
        The caller clears it to remove rows.
    rows, lengths : (n, depth) and (n,) arrays
        The lists, and how many places of each are in use.
    k : int
        The selector's, or n − 1 if that is less.
    """

    def __init__(self, request: SelectorRequest, k: int) -> None:
        assert request.graph
        self._space = request.space
        self.rows = np.array(request.graph.nearest(depth_for(k)).positions, order="C")
        n, depth = self.rows.shape
        self.lengths, self.kept, self.k = np.full(n, depth), np.ones(n, bool), min(k, n - 1)

    def nearest(self, rows: Ints) -> Ints:
        """For each of these ascending kept rows, its k nearest kept others, or all if there are no more."""
        self.refill(rows, self.k)
        return self.rows[rows, : min(self.k, max(0, int(self.kept.sum()) - 1))]

    def refill(self, rows: Ints, least: int) -> None:
        """Make the lists of these ascending rows hold kept rows only: `least` or more, or all that there are."""
        kernels.strike_out_all(self.rows, self.lengths, rows, self.kept)
        among, depth = np.flatnonzero(self.kept), self.rows.shape[1]
        lengths = self.lengths[rows]
        has_more = lengths < len(among) - self.kept[rows]
        if not (has_more & (lengths < least)).any():
            return
        # One search for many rows is far cheaper than one for each, so those that will soon run short join in.
        short = rows[has_more & (lengths < (least + depth + 1) // 2)]
        found = among[self._space.train_neighbours(short, among, min(depth + 1, len(among))).positions]
        is_itself = found == short[:, None]
        others_first = np.take_along_axis(found, np.argsort(is_itself, axis=1, kind="stable"), axis=1)[:, :depth]
        self.rows[short, : others_first.shape[1]] = others_first
        self.lengths[short] = np.minimum(depth, found.shape[1] - is_itself.sum(axis=1))


def warm_up() -> None:
    kernels.strike_out_all(np.array([[1], [0]]), np.ones(2, np.int64), np.arange(2), np.ones(2, bool))
