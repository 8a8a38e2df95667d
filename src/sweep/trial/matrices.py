"""The matrix of a distance that depends on no split, in bands that different workers can compute."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from sweep.arrays import Floats, dense
from sweep.data.dataset import Dataset
from sweep.methods import sequences


def lacks_matrix(data: Dataset) -> bool:
    return data.matrix is None and data.distance in sequences.PACKAGES


def bands(data: Dataset, count: int) -> list[range]:
    """At most `count` runs of rows, with about equally many pairs of a row and a later one."""
    edges = np.unique(((data.n_rows - 1) * (1 - np.sqrt(np.linspace(1, 0, count + 1)))).round()).astype(int)
    return [range(start, stop) for start, stop in pairwise(edges.tolist())]


def band(data: Dataset, rows: range) -> Floats:
    if data.distance == "dtw":
        return np.concatenate(sequences.dtw_to_later(dense(data.inputs), rows, data.window))
    return np.concatenate(sequences.levenshtein_to_later(data.texts, rows))


def assembled(data: Dataset, *parts: Floats) -> Dataset:
    from scipy.spatial.distance import squareform

    return replace(data, matrix=squareform(np.concatenate(parts)))


def with_matrix(data: Dataset) -> Dataset:
    """All in this process."""
    return assembled(data, *(band(data, rows) for rows in bands(data, 16))) if lacks_matrix(data) else data
