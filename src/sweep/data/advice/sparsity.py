"""Recognising inputs like word counts, whose distances z-scores ruin. docs/own-data.md has the measurements."""

from typing import NamedTuple

import numpy as np

from sweep.arrays import Floats, Mask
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
    inputs = data.inputs[:: 1 + data.n_rows // _SAMPLED_ROWS]
    filled = np.abs(inputs) > 0
    counts = np.asarray(filled.any(axis=0))
    counts[list(data.categories)] = False
    counts[counts] = ~_one_hot(filled.T[counts], ~(filled & (inputs != 1)).any(axis=0)[counts])
    if counts.sum() < _LEAST_COLUMNS:
        return None
    filled_shares = filled.mean(axis=0)[counts]
    zero_share = 1 - float(filled_shares.mean())
    if zero_share < _LEAST_ZERO_SHARE:
        return None
    return SparseCounts(int(counts.sum()), zero_share, _dominate(inputs[:, counts], filled_shares > 0.5))


def _one_hot(filled: Mask, are_bits: Mask) -> Mask:
    """The columns in runs of bits that exclude each other and cover most rows. `filled` is (columns, rows)."""
    one_hot, start = np.zeros(len(filled), bool), 0
    while start < len(filled):
        covered, end = np.zeros(filled.shape[1], bool), start
        while end < len(filled) and are_bits[end] and not (covered & filled[end]).any():
            covered |= filled[end]
            end += 1
        if end - start > 1 and covered.mean() >= _LEAST_ONE_HOT_COVER:
            one_hot[start:end] = True
        start = max(end, start + 1)
    return one_hot


def _dominate(inputs: Floats, columns: Mask) -> bool:
    squares = np.nansum(np.square(inputs), axis=0)
    return bool(squares[columns].sum() > _DOMINANT_SHARE * squares.sum())
