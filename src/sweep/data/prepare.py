"""Imputing, encoding and scaling, all learned from the training rows alone."""

from dataclasses import replace

import numpy as np

from sweep.arrays import (
    Floats,
    Inputs,
    Ints,
    Mask,
    SparseRows,
    by_first_appearance,
    column_ranges,
    columns_with_gaps,
    dense,
    stored_values,
)
from sweep.chain.settings import UNSCALED_WITH_EMPTY_COLUMNS
from sweep.data.dataset import Dataset
from sweep.data.density import scale_keeps_zeros

SCALES = ("zscore", "minmax", "none")
_REVISIONS = {"impute": 1, "one-hot": 1, "zscore": 1, "minmax": 1}
# A column is constant if its range is within this share of its largest magnitude.
_CONSTANT = 16 * np.finfo(np.float64).eps


def revisions(data: Dataset) -> dict[str, int]:
    """The revisions of the steps that this dataset goes through."""
    applies = {"impute": np.isnan(stored_values(data.inputs)).any(), "one-hot": bool(data.categories), data.scale: True}
    return {step: revision for step, revision in _REVISIONS.items() if applies.get(step)}


def scale_revisions(scale: str | None) -> dict[str, int]:
    return {step: revision for step, revision in _REVISIONS.items() if step == scale}


def prepare(data: Dataset, train: Ints, test: Ints) -> tuple[Inputs, Inputs]:
    """Sparse inputs get the same values, and stay sparse unless the scale moves 0."""
    inputs = data.inputs[np.concatenate([train, test])]
    if isinstance(inputs, SparseRows):
        inputs = _prepared_sparse(data, inputs, len(train))
    else:
        if data.categories or np.isnan(inputs).any():
            encoded = [_encoded(column, len(train), i in data.categories) for i, column in enumerate(inputs.T)]
            inputs = np.column_stack(encoded)
        inputs = _scaled(inputs, len(train), data.scale)
    return inputs[: len(train)], inputs[len(train) :]


def _prepared_sparse(data: Dataset, read: SparseRows, n_train: int) -> Inputs:
    special = {*data.categories, *columns_with_gaps(read).tolist()}
    encoded = read.with_columns((i, _encoded(read.column(i), n_train, i in data.categories)) for i in special)
    low, high = column_ranges(encoded[:n_train])
    kept = _kept(low, high, data.scale)
    if not kept.any():
        return np.zeros((len(encoded), 1))
    inputs, low, high = replace(encoded, matrix=encoded.matrix[:, kept]), low[kept], high[kept]
    if not scale_keeps_zeros(data, data.scale):
        return _scaled(dense(inputs, "F"), n_train, data.scale)
    if data.scale != "minmax":
        return inputs
    shifted = inputs.with_columns(
        (i, inputs.column(i) - low[i]) for i in np.flatnonzero(low).tolist()
    )  # no training row has 0
    shifted.matrix.data /= (high - low)[shifted.matrix.indices]
    shifted.matrix.eliminate_zeros()
    return SparseRows(shifted.matrix, inputs.only_sparse)


def _encoded(column: Floats, n_train: int, categorical: bool) -> Floats:
    """Fill gaps with the mean or the most frequent category; give each training category a column."""
    known = column[:n_train][~np.isnan(column[:n_train])]
    if not len(known):
        return np.zeros(len(column))
    if not categorical:
        return np.where(np.isnan(column), known.mean(), column)
    codes, seen = by_first_appearance(known)
    filled = np.where(np.isnan(column), seen[np.bincount(codes).argmax()], column)
    return np.asarray(filled[:, None] == seen, np.float64)


def _kept(low: Floats, high: Floats, scale: str) -> Mask:
    varies = high - low > _CONSTANT * np.maximum(np.abs(low), np.abs(high))
    return np.asarray(varies | ((low == 0) & (high == 0)) if scale == UNSCALED_WITH_EMPTY_COLUMNS else varies)


def _scaled(inputs: Floats, n_train: int, scale: str) -> Floats:
    low, high = column_ranges(inputs[:n_train])
    kept = _kept(low, high, scale)
    inputs, low, high = inputs[:, kept], low[kept], high[kept]
    if not kept.any():
        return np.zeros((len(inputs), 1))
    if scale == "minmax":
        return np.asarray((inputs - low) / (high - low))
    if scale == "zscore":
        # A power of two changes no digit, and keeps the squares of tiny columns from vanishing.
        inputs = np.ldexp(inputs, -np.frexp(high - low)[1])
        return np.asarray((inputs - inputs[:n_train].mean(axis=0)) / inputs[:n_train].std(axis=0))
    return inputs
