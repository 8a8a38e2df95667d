"""Distances between time series and between texts."""

from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep import kernels
from sweep.arrays import Floats

DISTANCES = ("dtw", "levenshtein")


def lacks_package(distance: str) -> bool:
    return distance == "levenshtein" and find_spec("rapidfuzz") is None


def distances(rows: NDArray[Any], columns: NDArray[Any], window: int | None = None) -> Floats:
    """Of texts, or of series whose ends NaN fills."""
    if rows.dtype != object:
        return kernels.warping_distances(rows, columns, window)
    from rapidfuzz import process
    from rapidfuzz.distance import Levenshtein

    return np.asarray(process.cdist(rows.tolist(), columns.tolist(), scorer=Levenshtein.distance), np.float64)
