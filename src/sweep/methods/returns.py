"""Checking what outside code returns, before it can reach a score."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Floats, Ints, Labels
from sweep.methods.method import Record, joined_records

_MOST_RECORDS = 100  # each is an array of the cube


def _numbers(returned: Any, what: str) -> NDArray[Any]:
    array = np.asarray(returned)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.dtype.kind not in "biuf" or array.ndim != 1:
        found = f"an array of {array.dtype} with shape {array.shape}" if array.ndim else repr(returned)[:60]
        raise ValueError(f"returned {found}, not a list of {what}")
    return array


def rows(returned: Any, n: int, n_prototypes: int | None) -> Ints:
    """Ascending rows, from indices in any order or from a mask."""
    array = _numbers(returned, "row indices")
    if array.dtype.kind == "b" and len(array):
        array = np.flatnonzero(_for_each_row(array, n, "booleans"))
    if not len(array):
        if n_prototypes is None:  # a result like any other, which skips the cell
            return np.empty(0, np.int64)
        raise ValueError("returned no rows")
    if array.dtype.kind not in "iu":
        raise ValueError(f"returned {array.dtype} values, not row indices")
    if array.min() < 0 or array.max() >= n:
        raise ValueError("returned an index that is negative or past the last training row")
    distinct = np.unique(array).astype(np.int64)
    if len(distinct) < len(array):
        raise ValueError("returned a row more than once")
    if n_prototypes not in (None, len(array)):
        raise ValueError("returned another number of rows than n_prototypes; to choose the size, drop that argument")
    return distinct


def are_points(returned: Any) -> bool:
    return isinstance(returned, tuple | list) and len(returned) == 2 and np.ndim(returned[0]) == 2


def points(returned: Any, width: int) -> Floats:
    array = np.asarray(returned)
    if array.dtype.kind not in "biuf" or array.shape[1:] != (width,):
        raise ValueError(f"returned points that are not rows of {width} numbers, as those of X are")
    if not np.isfinite(array).all():
        raise ValueError("returned points that are NaN or infinite")
    return np.array(array, np.float64, order="C")


def _for_each_row(returned: Any, n: int, what: str) -> NDArray[Any]:
    array = _numbers(returned, what)
    if len(array) != n:
        raise ValueError(f"returned {'more' if len(array) > n else 'fewer'} {what} than there are rows")
    return array


def weights(returned: Any, n: int) -> Floats:
    array = _for_each_row(returned, n, "weights").astype(np.float64)
    if not (np.isfinite(array) & (array >= 0)).all():
        raise ValueError("returned weights that are negative, NaN or infinite")
    return array


def suspicion(returned: Any, n: int) -> Floats:
    array = _for_each_row(returned, n, "suspicions").astype(np.float64)
    if np.isnan(array).any():
        raise ValueError("returned suspicions that are NaN")
    return array


def record(returned: Any) -> Record:
    if not isinstance(returned, Mapping) or len(returned) > _MOST_RECORDS:
        raise ValueError(f"a record is a dict of up to {_MOST_RECORDS} numbers, such as {{'iterations': 7}}")
    for name, value in returned.items():
        if not (isinstance(name, str) and re.fullmatch(r"\w{1,100}", name, re.ASCII)):
            raise ValueError(f"recorded {name!r}, but a record's name has only ASCII letters, digits and underscores")
        if isinstance(value, list | tuple) or np.ndim(value) or np.asarray(value).dtype.kind not in "biuf":
            raise ValueError(f"recorded {name!r} as {type(value).__name__}, and not as one number")
    return joined_records({name: float(value) for name, value in returned.items()})


def labels(returned: Any, n: int, n_classes: int) -> Labels:
    """Class codes or, if `n_classes` is 0, finite numbers."""
    array = _for_each_row(returned, n, "labels")
    if not np.isfinite(array).all():
        raise ValueError("returned labels that are NaN or infinite")
    if n_classes and (array.clip(0, n_classes - 1).astype(np.int64) != array).any():
        raise ValueError("returned a label that is not the code of a class")
    return array.astype(np.int64 if n_classes else np.float64)
