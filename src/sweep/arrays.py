"""The array types, and the two tasks."""

from dataclasses import dataclass, replace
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


@dataclass(frozen=True, eq=False)
class SparseRows:
    """Inputs that are mostly 0. Unlike a SciPy matrix it has a length, so code that only picks rows takes either."""

    matrix: Any  # a csr_array of float64, with ascending columns in each row and no stored 0
    only_sparse: bool = False  # they are from a dataset that is too large to be made dense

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

    @property
    def shape(self) -> tuple[int, int]:
        return int(self.matrix.shape[0]), int(self.matrix.shape[1])

    @property
    def nbytes(self) -> int:
        return int(self.matrix.data.nbytes + self.matrix.indices.nbytes + self.matrix.indptr.nbytes)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Ints | Mask | list[int] | slice) -> "SparseRows":
        return replace(self, matrix=self.matrix[rows])

    def columns(self, positions: Ints | list[int]) -> Floats:
        """A few of them, dense."""
        return np.asarray(self.matrix[:, positions].toarray(order="F"))

    def with_columns(self, kept: Ints, added: Floats, places: Ints) -> "SparseRows":
        """Some of its columns and some more, in the order of their places. A kept one's place is its position."""
        from scipy.sparse import csr_array, hstack

        matrix = self.matrix[:, kept]
        if len(places):
            order = np.argsort(np.concatenate([kept, places]), kind="stable")
            matrix = hstack([matrix, csr_array(added)], format="csr")[:, order]
        matrix.sort_indices()
        return replace(self, matrix=matrix)


Inputs = Floats | SparseRows


def dense(inputs: Inputs, order: Literal["C", "F"] = "C") -> Floats:
    """An array stays as it is, whatever its order."""
    return np.asarray(inputs.matrix.toarray(order=order)) if isinstance(inputs, SparseRows) else inputs


def stored_values(inputs: Inputs) -> Floats:
    """All values but, perhaps, some zeros."""
    return np.asarray(inputs.matrix.data) if isinstance(inputs, SparseRows) else inputs


def is_only_sparse(inputs: Inputs) -> bool:
    return isinstance(inputs, SparseRows) and inputs.only_sparse


def task_of(labels: Labels) -> Task:
    return "regression" if labels.dtype.kind == "f" else "classification"


def by_first_appearance(values: NDArray[Any]) -> tuple[Ints, NDArray[Any]]:
    """Codes and distinct values in order of first appearance, which no renaming can change."""
    distinct, first, codes = np.unique(values, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return np.argsort(order)[codes], distinct[order]
