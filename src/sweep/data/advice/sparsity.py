"""Recognising inputs like word counts, whose distances z-scores ruin. docs/data.md has the measurements."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sweep.arrays import Floats, Ints, Mask, SparseRows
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
    columns = _of_sparse(sample) if isinstance(sample, SparseRows) else _of_dense(sample)
    counts = columns.n_filled > 0
    counts[list(data.categories)] = False
    counts[counts] = ~_one_hot(columns, np.flatnonzero(counts), len(sample))
    if counts.sum() < _LEAST_COLUMNS:
        return None
    filled_shares, squares = columns.n_filled[counts] / len(sample), columns.squares[counts]
    zero_share = 1 - float(filled_shares.mean())
    if zero_share < _LEAST_ZERO_SHARE:
        return None
    are_dwarfed = squares[filled_shares > 0.5].sum() > _DOMINANT_SHARE * squares.sum()
    return SparseCounts(int(counts.sum()), zero_share, bool(are_dwarfed))


class _Columns(NamedTuple):
    n_filled: Ints  # with neither 0 nor NaN
    are_bits: Mask
    squares: Floats  # summed
    filled_rows: Callable[[int], Ints]


def _of_dense(inputs: Floats) -> _Columns:
    filled = np.abs(inputs) > 0
    are_bits, squares = ~(filled & (inputs != 1)).any(axis=0), np.nansum(np.square(inputs), axis=0)
    return _Columns(filled.sum(axis=0), np.asarray(are_bits), squares, lambda i: np.flatnonzero(filled[:, i]))


def _of_sparse(inputs: SparseRows) -> _Columns:
    matrix = inputs.matrix.tocsc()
    matrix.data[np.isnan(matrix.data)] = 0
    matrix.eliminate_zeros()
    starts, rows = matrix.indptr, matrix.indices
    are_bits = (matrix == 1).sum(axis=0) == np.diff(starts)
    return _Columns(np.diff(starts), are_bits, matrix.power(2).sum(axis=0), lambda i: rows[starts[i] : starts[i + 1]])


def _one_hot(columns: _Columns, among: Ints, n_rows: int) -> Mask:
    """Of some columns, those in runs of bits that exclude each other and cover most rows."""
    one_hot, are_bits, start = np.zeros(len(among), bool), columns.are_bits[among], 0
    while start < len(among):
        covered, end = np.zeros(n_rows, bool), start
        while end < len(among) and are_bits[end] and not covered[rows := columns.filled_rows(among[end])].any():
            covered[rows] = True
            end += 1
        if end - start > 1 and covered.mean() >= _LEAST_ONE_HOT_COVER:
            one_hot[start:end] = True
        start = max(end, start + 1)
    return one_hot
