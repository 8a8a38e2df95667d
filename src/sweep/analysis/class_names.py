"""Classes as a user's metric gets them: by name, also where the names are numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


class _NumberNames(np.ndarray[Any, Any]):
    """Text that also equals its number. In a plain array of text, `true == 1` would be false everywhere."""

    def __eq__(self, other: object) -> Any:
        names, values = np.asarray(self), np.asarray(other)
        return (names.astype(float) if values.dtype.kind in "biuf" else names) == values

    def __ne__(self, other: object) -> Any:
        return ~(self == other)

    def __array_wrap__(self, array: NDArray[Any], context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else np.asarray(array)


def class_names(classes: Sequence[str]) -> NDArray[np.str_]:
    names = np.array(classes, str)
    try:
        names.astype(float)
    except ValueError:
        return names
    return names.view(_NumberNames)


def sort_differently_as_text(classes: Sequence[str]) -> bool:
    """As 2 and 10 do. scikit-learn's metrics expect the columns of scores in the order of the sorted labels."""
    return list(classes) != sorted(classes)
