"""What copies of a dataset have in common, so that they count once as evidence.

A fingerprint changes with anything that changes a result. The content is the same in any order of rows and columns,
any spelling of the classes, any partition and any precision from single up. Cubes hold it, so it never changes.
"""

import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Floats, SparseRows
from sweep.data.dataset import Dataset

_Hashes = NDArray[np.uint64]
_VALUES_AT_ONCE = 2**16
_BITS_BEYOND_SINGLE = 29
# Published editions of the same cases, which differ in rounding, coding or a few columns.
_EDITIONS = {
    "0f0c80a51ae459ed": "6c6d8307f99bab60",  # sklearn-breast-cancer is wdbc
    "a318a84c6b230131": "607c9ff30b221790",  # uci-forestfires is forestFires
    "647e39663494b601": "875ea147d24c6c68",  # autoMPG6 is autoMPG8
}


def content_of(data: Dataset) -> str:
    """Sums ignore order. Each column and class is first known by the sum of its values, and each row by those."""
    # The first ready-made fold has every row once.
    n_rows = sum(map(len, data.folds[min(data.folds)])) if data.folds else data.n_rows
    by_row = _hashed(np.array(list(map(_number_for, data.texts[:n_rows]))) if data.texts else np.zeros(n_rows))
    columns: Any = np.uint64(0)
    for rows, values in _blocks(data, n_rows):
        columns = columns + np.ones(values.shape[0], np.uint64) @ values
        by_row[rows] += values @ np.ones(values.shape[1], np.uint64)
    target = data.target[:n_rows]
    if data.classes:
        classes = np.zeros(len(data.classes), np.uint64)
        np.add.at(classes, target, _mixed(by_row + 1))
        by_row += classes[target]
    else:
        by_row += _mixed(_hashed(target))
    weights, refined = _mixed(columns), np.zeros_like(columns)
    for rows, values in _blocks(data, n_rows):
        by_row[rows] = _mixed(by_row[rows] + values @ weights + 1)
        refined += by_row[rows] @ values
    content = f"{_mixed(np.append(refined, by_row.sum())).sum():016x}"
    return _EDITIONS.get(content, content)


def _blocks(data: Dataset, n_rows: int) -> Iterator[tuple[slice, Any]]:
    """Some rows and their hashed values, which are 0 for 0: dense and sparse inputs give the same sums."""
    inputs = data.matrix if data.distance == "precomputed" and data.matrix is not None else data.inputs
    numbers = {i: np.array([*map(_number_for, names), np.nan]) for i, names in data.categories.items()}

    def decoded(i: int, codes: Floats) -> Floats:
        return np.asarray(numbers[i][np.nan_to_num(codes, nan=-1).astype(int)])

    if isinstance(inputs, SparseRows):
        matrix = inputs.with_columns((i, decoded(i, inputs.column(i))) for i in numbers).matrix[:n_rows]
        matrix.data = _hashed(matrix.data)
        yield slice(n_rows), matrix
        return
    step = max(1, _VALUES_AT_ONCE // max(inputs.shape[1], 1), min(len(numbers), 1024))
    for start in range(0, n_rows, step):
        rows = slice(start, min(start + step, n_rows))
        values = inputs[rows].copy()
        for i in numbers:
            values[:, i] = decoded(i, values[:, i])
        yield rows, _hashed(values)


def _number_for(text: str) -> float:
    """A column of numbers has the same content whether or not it is read as categories."""
    try:
        return float(text)
    except ValueError:
        return float(zlib.crc32(text.encode(errors="surrogatepass")))


def _hashed(values: Any) -> _Hashes:
    bits = np.where(np.isnan(values), np.inf, values + 0.0).view(np.uint64)
    bits += 2 ** (_BITS_BEYOND_SINGLE - 1)
    return _mixed(bits >> _BITS_BEYOND_SINGLE)


def _mixed(bits: NDArray[Any]) -> _Hashes:
    """The last step of SplitMix64, which keeps 0."""
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB
    return np.asarray(bits ^ (bits >> 31))
