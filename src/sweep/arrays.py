"""Names for the array types and the two tasks."""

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


def task_of(labels: Labels) -> Task:
    return "regression" if labels.dtype.kind == "f" else "classification"


def by_first_appearance(values: NDArray[Any]) -> tuple[Ints, NDArray[Any]]:
    """Codes and distinct values in order of first appearance, which no renaming can change."""
    distinct, first, codes = np.unique(values, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return np.argsort(order)[codes], distinct[order]
