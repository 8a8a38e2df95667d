"""One search of a dataset's rows that serves all its splits.

It lists each row's candidates, with lower bounds on their distances. A split's space is another, since it is scaled by
other rows. So the split measures how much nearer that can bring two rows, and then measures candidates until the bounds
prove that no other row is as near. A row for which they do not is searched anew. Results never depend on the lists.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweep import kernels
from sweep.arrays import Floats, Ints, Mask, in_bands
from sweep.kernels import kinds

# For each kind of distance that can share a search, the norm that it grows with.
NORMS = dict.fromkeys(range(kinds.SQUARES + 1), kinds.EUCLIDEAN) | {
    kind: kind for kind in (kinds.MANHATTAN, kinds.CHEBYSHEV)
}
_ROWS_COMPARED = 1024


class Candidates(NamedTuple):
    """All by the dataset's rows."""

    points: NDArray[np.float32]  # the space of the search
    origins: Ints  # the dataset's column behind each of its first inputs
    rows: NDArray[np.int32]  # (rows, depth)
    bounds: Floats  # ascending. A row's last holds for all that it does not list.


@dataclass(frozen=True)
class SplitCandidates:
    shared: Candidates
    kind: int
    sides: tuple[tuple[Ints, Floats], ...]  # the split's training and test rows in the dataset, with their points
    dropped: Ints  # the shared columns that are constant in its training rows

    def are_enough(self, n_searched: int, k: int) -> bool:
        """For most rows, if those searched are a fair sample."""
        return bool(k * len(self.sides[0][0]) < n_searched * self.shared.rows.shape[1])

    def nearest(self, rows: Ints, among: Ints, k: int, starts: Ints) -> tuple[Ints, Floats, Mask]:
        """As `kernels.nearest_candidates`, of rows of the dataset."""
        points, shrink, strays = self._compared
        positions = np.full(len(points), -1)
        positions[among] = np.arange(len(among))
        lists, slack = (self.shared.rows, self.shared.bounds), strays[rows] + strays[among].max()
        return kernels.nearest_candidates(self.kind, points, lists, shrink, rows, slack, positions, k, starts)

    @cached_property
    def _compared(self) -> tuple[Floats, float, Floats]:
        """The split's points as the shared ones stand, the least factor by which it stretches a column, and how far
        each point strays from that stretching. A column that the split has dropped is 0, which adds to no distance."""
        reference, dropped, train = self.shared.points, self.dropped, self.sides[0][0]
        points, strays = np.zeros(reference.shape), np.empty(len(reference))
        columns = np.delete(np.arange(reference.shape[1]), dropped)
        for rows, values in self.sides:
            for band in in_bands(values):
                points[(rows[band, None], columns) if len(dropped) else rows[band]] = values[band]
        sample = train[:: 1 + len(train) // _ROWS_COMPARED]
        own, shared = points[sample], reference[sample].astype(np.float64)
        with np.errstate(all="ignore"):  # beyond single precision, no row is settled
            factors = np.ptp(own, axis=0) / np.ptp(shared, axis=0)
            is_known = np.isfinite(factors) & (factors > 0)
            shrink = float(factors[is_known].min()) if is_known.any() else 1.0
            factors[~is_known] = shrink
            shifts = np.nan_to_num((own - factors * shared).mean(axis=0))
        kernels.measure_strays(NORMS[self.kind], points, reference, factors, shifts, strays)
        return points, shrink, strays
