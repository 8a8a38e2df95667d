"""A square matrix of distances that the user computed."""

from pathlib import Path

import numpy as np

from sweep.arrays import Floats, Ints
from sweep.data.columns import LARGEST
from sweep.data.table import read_text, records
from sweep.errors import InputError

# Of the largest entry: a little more than single precision loses.
_ROUNDING = 1e-6


def read(path: Path, n_rows: int, kept: Ints) -> Floats:
    """The distances among the kept rows, exactly symmetric."""
    matrix = _npy(path) if path.suffix.lower() == ".npy" else _delimited(path)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"{path} is not a square matrix: its shape is {' × '.join(map(str, matrix.shape))}.")
    if len(matrix) != n_rows:
        raise InputError(f"{path} is {len(matrix):,} × {len(matrix):,}, but the dataset has {n_rows:,} rows.")
    matrix = np.asarray(matrix[np.ix_(kept, kept)], np.float64)

    def entry(i: int, j: int) -> str:
        return f"row {kept[i] + 1}, column {kept[j] + 1} is {float(matrix[i, j])!r}"

    for i, row in enumerate(matrix):
        for j in np.flatnonzero(~((row >= 0) & (row <= LARGEST))).tolist():
            raise InputError(f"{path}: {entry(i, j)}, but a distance is a number from 0 to {LARGEST:g}.")
    slack = _ROUNDING * matrix.max()
    for i, row in enumerate(matrix):
        if row[i] > slack:
            raise InputError(f"{path}: {entry(i, i)}, but a row's distance to itself is 0. Are these similarities?")
        for j in (i + np.flatnonzero(np.abs(row[i:] - matrix[i:, i]) > slack)).tolist():
            raise InputError(f"{path} is not symmetric: {entry(i, j)}, but {entry(j, i)}.")
        row[i:] = matrix[i:, i] = (row[i:] + matrix[i:, i]) / 2
        row[i] = 0
    return matrix


def _npy(path: Path) -> Floats:
    try:
        matrix = np.lib.format.open_memmap(path, mode="r")
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path} as an array of numbers: {error}") from error
    if matrix.dtype.kind not in "biuf":
        raise InputError(f"{path} holds values of type {matrix.dtype}, not real numbers.")
    return matrix


def _delimited(path: Path) -> Floats:
    text = read_text(path, None)
    rows = [row for _, row in records(path, text, next((sep for sep in "\t;," if sep in text), " "))]
    try:
        return np.array(rows, np.float64)
    except ValueError as error:
        raise InputError(f"{path} is not a matrix of numbers: {error}") from error
