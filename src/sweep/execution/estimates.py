"""Rough needs of a block, for ordering and cutting work, the time left, and `sweep plan`."""

import numpy as np

from sweep.arrays import Floats, Mask
from sweep.data.dataset import Dataset
from sweep.methods.selectors.base import prototype_count
from sweep.spec.load import Spec
from sweep.spec.settings import TUNING_FOLDS, Algorithm

_IDLE_WORKER_BYTES = 250e6


def _width(data: Dataset) -> int:
    return int(data.inputs.shape[1]) + sum(len(names) - 1 for names in data.categories.values())


def _cell_seconds(algorithm: Algorithm, n_prototypes: int) -> float:
    one_fit = 1e-4 if algorithm.learner.method.batched else 2e-3 + 2e-5 * n_prototypes
    return one_fit * (1 + TUNING_FOLDS * len(algorithm.candidates))


def seconds_by_ratio(spec: Spec, data: Dataset, n: int, todo: Mask) -> Floats:
    """Seconds for each ratio of a block with n training rows."""
    seconds = np.zeros(len(spec.ratios))
    for i in np.flatnonzero(todo.any(axis=(1, 2))):
        count = prototype_count(spec.ratios[i], n)
        selections, factorisations = set(), set()
        for position in np.flatnonzero(todo[i].any(axis=1)):
            algorithm = spec.algorithms[position]
            selector = algorithm.selector.method
            noises = np.flatnonzero(todo[i, position]).tolist() if selector.reads_labels else [-1]
            selects = count < n or selector.chooses_size
            keys = {(algorithm.selector.key, noise) for noise in noises} if selects else {("", -1)}
            if selector.needs_matrix and selects:
                selections |= keys
            if algorithm.learner.method.needs_matrix:
                factorisations |= {(key, algorithm.learner.key) for key in keys}
        seconds[i] = (
            (todo[i].sum(axis=1) * [_cell_seconds(own, count) for own in spec.algorithms]).sum()
            + 3e-10 * data.n_rows * n * _width(data) / len(spec.ratios)
            + 2e-8 * n * n * len(selections)
            + (1e-8 * n * count + 3e-11 * n * count * count) * len(factorisations)
        )
    return seconds


def worker_bytes(spec: Spec, data: Dataset, n: int, todo: Mask) -> float:
    """Peak memory of a worker on a block with n training rows."""
    n_test = data.n_rows - n
    floats = 0
    for i, position in np.argwhere(todo.any(axis=2)).tolist():
        count, algorithm = prototype_count(spec.ratios[i], n), spec.algorithms[position]
        if algorithm.learner.method.needs_matrix:
            floats = max(floats, data.n_rows * n + n * count + count * count)
        elif algorithm.selector.method.needs_matrix and count < n:
            floats = max(floats, n * n)
        if algorithm.selector.code or any(noise.model.code for noise in spec.noises):
            floats = max(floats, 2 * n * n)  # outside code gets a copy
    results = 3 * int(todo.sum()) * n_test * (1 + len(data.classes))
    return _IDLE_WORKER_BYTES + 8.0 * (floats + 4 * data.n_rows * _width(data) + results)


def stored_bytes(spec: Spec, data: Dataset, n: int, n_cells: int) -> float:
    """Size on disk of a dataset's cells, after typical compression."""
    per_test_row = 2.5 * len(data.classes) if data.classes else 7
    return n_cells * (40 + spec.predictions * ((data.n_rows - n) * per_test_row + 0.1 * n))
