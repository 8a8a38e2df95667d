"""The array types, and the two tasks."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]
# Class codes are int64 and numeric targets float64, so the dtype tells the task.
Labels = NDArray[Any]

Task = Literal["classification", "regression"]
TASKS: tuple[Task, ...] = ("classification", "regression")


# With a greater share of values that are not 0, or with fewer values in all, an array is as fast as sparse rows.
_MOST_FILLED, _LEAST_VALUES = 0.1, 100_000
# Of sparse inputs that come from no dataset, so that no plan has counted their memory.
_MOST_VALUES_MADE_DENSE = 50 * 10**6
_VALUES_IN_A_BAND, _LEAST_ROWS_IN_A_BAND = 2**15, 32


@dataclass(frozen=True, eq=False)
class SparseRows:
    """Inputs that are mostly 0. Unlike a SciPy matrix it has a length, so code that only picks rows takes either."""

    matrix: Any  # a csr_array of float64, with ascending columns in each row and no stored 0
    only_sparse: bool = False  # they, or the rows that they were picked from, are too large to be made dense

    @classmethod
    def of(cls, values: Any) -> "SparseRows":
        """From an array or any SciPy matrix, which is copied."""
        if isinstance(values, SparseRows):
            return values
        from scipy.sparse import csr_array

        matrix = csr_array(values, dtype=np.float64, copy=True)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        return cls(matrix)

    @classmethod
    def unplanned(cls, values: Any) -> "SparseRows":
        """As `of`, for a matrix from outside code. Only a small one may be made dense."""
        rows = cls.of(values)
        return replace(rows, only_sparse=len(rows) * rows.shape[1] > _MOST_VALUES_MADE_DENSE)

    @property
    def shape(self) -> tuple[int, int]:
        return int(self.matrix.shape[0]), int(self.matrix.shape[1])

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Ints | Mask | list[int] | slice) -> "SparseRows":
        return replace(self, matrix=self.matrix[rows])

    @cached_property
    def by_column(self) -> Any:
        """The matrix as a csc_array."""
        return self.matrix.tocsc()

    def __getstate__(self) -> dict[str, Any]:
        return {"matrix": self.matrix, "only_sparse": self.only_sparse}

    def column(self, position: int) -> Floats:
        matrix, values = self.by_column, np.zeros(len(self))
        span = slice(*matrix.indptr[position : position + 2])
        values[matrix.indices[span]] = matrix.data[span]
        return values

    def with_columns(self, replacements: Iterable[tuple[int, Floats]]) -> "SparseRows":
        """With some columns replaced, each by one column or by a table of several."""
        from scipy.sparse import csc_array, hstack

        blocks = {position: csc_array(values.reshape(len(self), -1)) for position, values in replacements}
        if not blocks:
            return self
        kept = np.delete(np.arange(self.shape[1]), list(blocks))
        places = np.concatenate([kept, np.repeat(list(blocks), [block.shape[1] for block in blocks.values()])])
        matrix = hstack([self.by_column[:, kept], *blocks.values()], format="csc")
        return replace(self, matrix=matrix[:, np.argsort(places, kind="stable")].tocsr())


Inputs = Floats | SparseRows


def is_worth_keeping_sparse(n_rows: int, n_columns: int, n_stored: int) -> bool:
    return n_rows * n_columns >= _LEAST_VALUES and n_stored <= _MOST_FILLED * n_rows * n_columns


def dense(inputs: Inputs, order: Literal["C", "F"] = "C") -> Floats:
    """An array stays as it is, whatever its order."""
    return np.asarray(inputs.matrix.toarray(order=order)) if isinstance(inputs, SparseRows) else inputs


def in_bands(values: NDArray[Any]) -> list[slice]:
    """Runs of rows that fit the cache, so that several passes need no large temporary array. None is a lone row."""
    count = max(1, len(values) // max(_LEAST_ROWS_IN_A_BAND, _VALUES_IN_A_BAND // max(1, values.shape[1])))
    return [slice(len(values) * band // count, len(values) * (band + 1) // count) for band in range(count)]


def stored_values(inputs: Inputs) -> Floats:
    """All values but, perhaps, some zeros."""
    return np.asarray(inputs.matrix.data) if isinstance(inputs, SparseRows) else inputs


def columns_with_gaps(inputs: Inputs) -> Ints:
    if isinstance(inputs, SparseRows):
        return np.unique(inputs.matrix.indices[np.isnan(inputs.matrix.data)]).astype(np.int64)
    return np.flatnonzero(np.isnan(inputs).any(axis=0))


def column_ranges(inputs: Inputs) -> tuple[Floats, Floats]:
    """The least and the greatest value of each."""
    if isinstance(inputs, SparseRows):
        return inputs.by_column.min(axis=0).toarray().ravel(), inputs.by_column.max(axis=0).toarray().ravel()
    return inputs.min(axis=0), inputs.max(axis=0)


def varies(low: Floats, high: Floats) -> Mask:
    """Whether columns of these ranges differ by more than rounding."""
    return np.asarray(high - low > 16 * np.finfo(np.float64).eps * np.maximum(np.abs(low), np.abs(high)))


def is_only_sparse(inputs: Inputs) -> bool:
    return isinstance(inputs, SparseRows) and inputs.only_sparse


def task_of(labels: Labels) -> Task:
    return "regression" if labels.dtype.kind == "f" else "classification"


def by_first_appearance(values: NDArray[Any]) -> tuple[Ints, NDArray[Any]]:
    """Codes and distinct values in order of first appearance, which no renaming can change."""
    distinct, first, codes = np.unique(values, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return np.argsort(order)[codes], distinct[order]
