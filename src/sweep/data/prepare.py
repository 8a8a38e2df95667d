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
    in_bands,
    stored_values,
    varies,
)
from sweep.chain.settings import UNSCALED_WITH_EMPTY_COLUMNS
from sweep.data.dataset import Dataset
from sweep.data.density import scale_keeps_zeros

SCALES = ("zscore", "minmax", "none")
_REVISIONS = {"impute": 1, "one-hot": 1, "zscore": 1, "minmax": 1}


def revisions(data: Dataset) -> dict[str, int]:
    """The revisions of the steps that this dataset goes through."""
    applies = {"impute": np.isnan(stored_values(data.inputs)).any(), "one-hot": bool(data.categories), data.scale: True}
    return {step: revision for step, revision in _REVISIONS.items() if applies.get(step)}


def scale_revisions(scale: str | None) -> dict[str, int]:
    return {step: revision for step, revision in _REVISIONS.items() if step == scale}


def prepare(data: Dataset, train: Ints, test: Ints) -> tuple[Inputs, Inputs]:
    return prepare_with_origins(data, train, test)[:2]


def prepare_with_origins(data: Dataset, train: Ints, test: Ints) -> tuple[Inputs, Inputs, Ints]:
    """With the dataset's column behind each prepared one.

    Sparse inputs get the same values, and stay sparse unless the scale moves 0.
    """
    rows, n_train = np.concatenate([train, test]), len(train)
    inputs = data.inputs[rows] if isinstance(data.inputs, SparseRows) else _by_column(data.inputs, rows)
    widths, raw_only = np.ones(inputs.shape[1], np.int64), data.raw_only

    def encoded(i: int, column: Floats) -> Floats:
        block = np.zeros(len(column)) if i in raw_only else _encoded(column, n_train, i in data.categories)
        widths[i] = block.shape[1] if block.ndim == 2 else 1
        return block

    if isinstance(inputs, SparseRows):
        read, special = inputs, {*data.categories, *columns_with_gaps(inputs).tolist()}
        inputs = read.with_columns((i, encoded(i, read.column(i))) for i in special)
    elif data.categories or np.isnan(inputs).any():
        inputs = np.asfortranarray(np.column_stack([encoded(i, column) for i, column in enumerate(inputs.T)]))
    low, high = column_ranges(inputs[:n_train])
    kept = _kept(low, high, data.scale)
    if not kept.any():
        inputs = np.zeros((len(inputs), 1))
    elif isinstance(inputs, SparseRows):
        inputs = _scaled_sparse(data, replace(inputs, matrix=inputs.matrix[:, kept]), n_train, low[kept], high[kept])
    else:
        inputs = _scaled(inputs if kept.all() else inputs[:, kept], n_train, data.scale, low[kept], high[kept])
    return inputs[:n_train], inputs[n_train:], np.repeat(np.arange(len(widths)), widths)[kept]


def _by_column(inputs: Floats, rows: Ints) -> Floats:
    """A copy of the rows with each column in one piece. The last digit of a sum depends on that."""
    columns = np.empty((len(rows), inputs.shape[1]), order="F")
    for band in in_bands(columns):
        columns[band] = inputs[rows[band]]
    return columns


def _scaled_sparse(data: Dataset, inputs: SparseRows, n_train: int, low: Floats, high: Floats) -> Inputs:
    if not scale_keeps_zeros(data, data.scale):
        return _scaled(dense(inputs, "F"), n_train, data.scale, low, high)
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
    return np.asarray(varies(low, high) | ((low == 0) & (high == 0) & (scale == UNSCALED_WITH_EMPTY_COLUMNS)))


def _scaled(inputs: Floats, n_train: int, scale: str, low: Floats, high: Floats) -> Floats:
    """In place."""
    for band in in_bands(inputs.T):
        some, spans = inputs[:, band], high[band] - low[band]
        if scale == "minmax":
            some -= low[band]
            some /= spans
        elif scale == "zscore":
            # A power of two changes no digit, and keeps the squares of tiny columns from vanishing.
            np.ldexp(some, -np.frexp(spans)[1], out=some)
            spreads = some[:n_train].std(axis=0)
            some -= some[:n_train].mean(axis=0)
            some /= spreads
    return inputs
