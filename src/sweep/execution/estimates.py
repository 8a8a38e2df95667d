"""Rough needs of a block, for ordering and cutting work, the time left, and `sweep plan`."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Mask
from sweep.data.dataset import Dataset
from sweep.methods.distances import MATRIX_DISTANCES
from sweep.methods.selectors.base import prototype_count
from sweep.spec.load import Spec
from sweep.spec.settings import TUNING_FOLDS, Algorithm

# Of the learners that fit each label set anew: seconds for one fit, and for each of its rows.
_FIT_SECONDS = {"mlp": (0.02, 4e-4), "tree": (2e-3, 1e-5), "linear": (2e-3, 2e-6), "dummy": (1e-3, 0.0)}
_OUTSIDE_FIT_SECONDS = 0.02, 1e-4


def _fit_seconds(algorithm: Algorithm) -> tuple[float, float]:
    if algorithm.learner.method.batched:
        return 1e-4, 5e-8
    return _FIT_SECONDS.get(algorithm.learner.name, _OUTSIDE_FIT_SECONDS)


def _column(values: Iterable[Any]) -> NDArray[Any]:
    """One value for each algorithm, to broadcast against (ratio, algorithm, noise)."""
    return np.array(list(values))[:, None]


def _numbered(keys: Iterable[str]) -> NDArray[Any]:
    return np.unique(list(keys), return_inverse=True)[1][:, None]


class Needs:
    """Of the blocks of one dataset with n training rows and n_test test rows.

    `todo` is a mask of (ratio, algorithm, noise).
    """

    def __init__(self, spec: Spec, data: Dataset, n: int, n_test: int) -> None:
        algorithms, width, self._n_test, self._data = spec.algorithms, data.encoded_width, n_test, data
        shape = len(spec.ratios), len(algorithms), len(spec.noises)
        ratio, _, noise = np.indices(shape)
        count = np.array([prototype_count(own, n) for own in spec.ratios], float)[ratio]
        selectors = [own.selector.method for own in algorithms]
        selects = (count < n) | _column(own.chooses_size for own in selectors)
        swaps = selects & _column(own.needs_matrix for own in selectors)
        factors = _column(own.learner.method.needs_matrix for own in algorithms)
        searches = ~factors & _column(own.learner.method.batched for own in algorithms)
        tuned = _column(len(own.candidates) for own in algorithms)
        # Networks that are likely to need the SVD.
        settings = [own.learner.params for own in algorithms]
        gaussian, bias = (
            _column(own.get("kernel") == "gaussian" for own in settings),
            _column(own.get("bias") is True for own in settings),
        )
        svd = factors & (gaussian | (bias & (count == n)))
        fits = 1 + 0.6 * TUNING_FOLDS * tuned

        labels = noise * _column(own.reads_labels for own in selectors)
        selector = _numbered(own.selector.key for own in algorithms)
        selection = selects * (1 + np.ravel_multi_index((ratio, selector, labels), shape))
        network = selection * len(algorithms) + _numbered(own.learner.key for own in algorithms)
        pair_seconds = 3e-10 + 1.5e-11 * width if data.distance == "euclidean" else 2e-9 + 1e-9 * width
        # Work that cells share: for each cell, the number of the piece and its seconds.
        self._shared = [
            (selection, swaps * 1e-8 * n * n * np.minimum(fits, 4)),
            (ratio, swaps * _column(bool(own.selector.start) for own in algorithms) * 4e-9 * n * n),
            (network, factors * fits * (1e-8 * n * count + np.where(svd, 4e-10, 2.5e-11) * n * count * count)),
            (selection, searches * pair_seconds * count * (count + n_test) * np.minimum(fits, 4)),
            (ratio * 0, (swaps | factors) * (2e-9 + 2e-10 * width) * (n + n_test) * n),
        ]
        once, per_row = np.array(list(map(_fit_seconds, algorithms))).T[..., None]
        self._own = fits * (once + per_row * count)
        self._always = 1e-3 + 3e-8 * data.n_rows * width + bool(data.hubness_k) * pair_seconds * n * n

        # Outside code gets a copy of the distances.
        outside = _column(bool(own.selector.code) for own in algorithms) | [bool(z.model.code) for z in spec.noises]
        copies = np.where(count < n, n * count + count * count, n * n) + n_test * count
        copies = np.where(svd, 4 * n * count + 4 * count * count, copies)
        self._floats = np.maximum(factors * ((n + n_test) * n + copies), np.maximum(swaps, 2.0 * outside) * n * n)

    def seconds(self, todo: Mask) -> float:
        total = self._always + self._own[todo].sum()
        for pieces, seconds in self._shared:
            needed = todo & (seconds > 0)
            total += seconds[needed][np.unique(pieces[needed], return_index=True)[1]].sum()
        return float(total)

    def bytes(self, todo: Mask) -> float:
        """At the peak, beyond what an idle worker holds."""
        data = self._data
        held = 2 * data.n_rows**2 if data.distance in MATRIX_DISTANCES else 0
        results = 3 * int(todo.sum()) * self._n_test * (1 + len(data.classes))
        return 8.0 * float(self._floats[todo].max(initial=0) + held + 5 * data.n_rows * data.encoded_width + results)


def stored_bytes(spec: Spec, data: Dataset, n: int, n_test: int, n_cells: int) -> float:
    """Size on disk of a dataset's cells, after typical compression."""
    per_test_row = 2.5 * len(data.classes) if data.classes else 7
    return n_cells * (40 + spec.predictions * (n_test * per_test_row + 0.1 * n))
