"""The distances from a split's rows to the prototypes: whole where they are few, else a band of rows at a time."""

from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

import numpy as np

from sweep.arrays import Floats
from sweep.methods.method import Unsuited
from sweep.methods.selectors.base import Prototypes
from sweep.methods.space import Side, Space

Band = TypeVar("Band")

MATRIX_ROWS = 8_000  # up to which the networks of a split share one matrix of all its distances
HELD_FLOATS = 2**24  # of a larger array, only so many are kept from one pass to the next
BAND_ROWS = 1024


class Bands(Generic[Band]):
    """Passes over what `compute` makes of each band of rows. The first bands are kept, and the rest made anew."""

    def __init__(self, compute: Callable[[slice], Band], n_rows: int, n_columns: int) -> None:
        self._compute, self._n_rows, self._n_held_rows = compute, n_rows, HELD_FLOATS // n_columns
        self._held: dict[int, Band] = {}

    def __call__(self) -> Iterator[tuple[slice, Band]]:
        for top in range(0, self._n_rows, BAND_ROWS):
            rows = slice(top, min(top + BAND_ROWS, self._n_rows))
            band = self._held[top] if top in self._held else self._compute(rows)
            if rows.stop <= self._n_held_rows:
                self._held[top] = band
            yield rows, band


def fits_whole(n_rows: int, n_columns: int) -> bool:
    return n_rows * n_columns <= HELD_FLOATS


def shares_matrix(n_train: int, n_rows: int) -> bool:
    """Whether the distances of so many training or test rows come from the matrix that the space keeps."""
    return max(n_train, n_rows) <= MATRIX_ROWS


def to_centres(space: Space, centres: Prototypes, side: Side, band: slice, may_be_infinite: bool = False) -> Floats:
    """From a band of the training or test rows of `space` to the K prototypes. Do not change the result."""
    # Only a reduced distance can be infinite, and a reduced space embeds no points.
    checked = _finite if space.points.embed is None and not may_be_infinite else np.asarray
    points = getattr(space.points, side)
    if centres.space is space and shares_matrix(space.n_train, len(points)):
        distances = checked((space.train if side == "train" else space.test)[band])
        return distances.take(centres.rows, axis=1) if len(centres.rows) < space.n_train else distances
    rows = np.arange(*band.indices(len(points)))
    if centres.space is space:
        distances = space.magnitudes(space.distances(rows, centres.rows, side))
    else:
        distances = space.points.between(points[rows], centres.space.points.train[centres.rows])
    return checked(distances)


def _finite(distances: Floats) -> Floats:
    if distances.max(initial=0) == np.inf:
        raise Unsuited("some reduced distances are infinite, as a row has reduction_k duplicates or more")
    return distances
