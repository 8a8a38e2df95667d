"""Columns that are mostly 0, on their way from a reader through a table to a dataset's inputs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Floats, Ints, SparseRows


@dataclass(slots=True, eq=False)
class SparseSegment:
    """A column of a CSC matrix without duplicates. It serves as the array of its values, which it makes on demand."""

    matrix: Any
    column: int

    def __len__(self) -> int:
        return int(self.matrix.shape[0])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        matrix = self.matrix
        values, span = np.zeros(len(self), dtype or matrix.dtype), slice(*matrix.indptr[self.column : self.column + 2])
        values[matrix.indices[span]] = matrix.data[span]
        return values

    def __getitem__(self, rows: Ints) -> NDArray[Any]:
        return np.asarray(self)[rows]

    def tolist(self) -> Any:
        return np.asarray(self).tolist()


def zeros(n_rows: int) -> SparseSegment:
    from scipy.sparse import csc_array

    return SparseSegment(csc_array((n_rows, 1)), 0)


def gathered(
    shape: tuple[int, int], sparse: Iterable[tuple[int, Sequence[Any]]], others: Iterable[tuple[int, Floats]]
) -> SparseRows:
    """From columns with their positions: some as sparse segments, which are taken a matrix at a time, and others."""
    from scipy.sparse import csr_array

    picks: dict[tuple[int, int], tuple[Any, list[int], list[int]]] = {}  # by matrix and first row
    for position, segments in sparse:
        start = 0
        for segment in segments:
            if (key := (id(segment.matrix), start)) not in picks:
                picks[key] = segment.matrix, [], []
            picks[key][1].append(segment.column)
            picks[key][2].append(position)
            start += len(segment)
    entries = []
    for (_, start), (matrix, columns, positions) in picks.items():
        part = matrix[:, columns]
        entries.append(
            (part.data, part.indices + start, np.repeat(np.array(positions, np.int32), np.diff(part.indptr)))
        )
    for position, column in others:
        filled = np.flatnonzero(column).astype(np.int32)
        entries.append((column[filled], filled, np.full(len(filled), position, np.int32)))
    values, *places = map(np.concatenate, zip(*entries, strict=True))
    matrix = csr_array((values.astype(np.float64, copy=False), tuple(places)), shape)
    matrix.eliminate_zeros()
    return SparseRows(matrix)
