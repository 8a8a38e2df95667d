"""Recognising inputs like word counts, whose distances z-scores ruin. docs/data.md has the measurements."""

from typing import Any, NamedTuple

import numpy as np

from sweep.arrays import Mask, SparseRows
from sweep.data.dataset import Dataset
from sweep.methods.distances import MATRIX_DISTANCES

_LEAST_COLUMNS = 200
_LEAST_ZERO_SHARE = 0.85
_SAMPLED_ROWS = 5_000
# Of the rows, those with a 1 in a group of one-hot columns. It is not all if the first category has no column.
_LEAST_ONE_HOT_COVER = 0.5
# Of the sum of all squares, above which the columns that are mostly filled leave the sparse ones no say.
_DOMINANT_SHARE = 0.95

HARM = "z-scores blow up the rarest columns, which then decide the distances"


class SparseCounts(NamedTuple):
    n_columns: int
    zero_share: float
    are_dwarfed: bool  # by other columns, such as a year or a price

    @property
    def finding(self) -> str:
        return f"{self.n_columns:,} columns are {self.zero_share:.1%} zeros, like word counts"

    @property
    def fitting_scale(self) -> str:
        return "minmax" if self.are_dwarfed else "none"


def sparse_counts(data: Dataset) -> SparseCounts | None:
    """Of the numeric columns that are not all 0. Categories do not count, nor do those that came one-hot encoded."""
    if data.distance in MATRIX_DISTANCES or data.inputs.shape[1] - len(data.categories) < _LEAST_COLUMNS:
        return None
    sample = data.inputs[:: 1 + data.n_rows // _SAMPLED_ROWS]
    if isinstance(sample, np.ndarray) and (np.abs(sample) > 0).all():
        return None  # ordinary data is spared the conversion
    matrix = SparseRows.of(sample).matrix.tocsc()
    matrix.data[np.isnan(matrix.data)] = 0
    matrix.eliminate_zeros()
    n_filled = np.diff(matrix.indptr)
    counts = n_filled > 0
    counts[list(data.categories)] = False
    counts[counts] = ~_one_hot(matrix[:, counts])
    if counts.sum() < _LEAST_COLUMNS:
        return None
    filled_shares, squares = n_filled[counts] / len(sample), matrix.power(2).sum(axis=0)[counts]
    zero_share = 1 - float(filled_shares.mean())
    if zero_share < _LEAST_ZERO_SHARE:
        return None
    are_dwarfed = squares[filled_shares > 0.5].sum() > _DOMINANT_SHARE * squares.sum()
    return SparseCounts(int(counts.sum()), zero_share, bool(are_dwarfed))


def _one_hot(matrix: Any) -> Mask:
    """The columns of a CSC matrix that lie in runs of bits that exclude each other and cover most rows."""
    (n_rows, width), starts, rows = matrix.shape, matrix.indptr, matrix.indices
    one_hot, are_bits, start = np.zeros(width, bool), (matrix == 1).sum(axis=0) == np.diff(starts), 0
    while start < width:
        covered, end = np.zeros(n_rows, bool), start
        while end < width and are_bits[end] and not covered[filled := rows[starts[end] : starts[end + 1]]].any():
            covered[filled] = True
            end += 1
        if end - start > 1 and covered.mean() >= _LEAST_ONE_HOT_COVER:
            one_hot[start:end] = True
        start = max(end, start + 1)
    return one_hot
