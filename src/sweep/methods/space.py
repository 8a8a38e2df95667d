"""The distances of one split, each computed at most once and only when asked for."""

import time
from collections.abc import Callable
from functools import cached_property

import numpy as np

from sweep import kernels
from sweep.arrays import Floats, Ints

DISTANCE_REVISIONS = {"euclidean": 1}
# Neighbour searches go through the distances this many at a time, so they need no whole matrix.
_BAND = 2**22


class Space:
    """Distances among the training inputs (n, p), and from the test inputs (m, p) to them."""

    def __init__(self, train_inputs: Floats, test_inputs: Floats) -> None:
        self.train_inputs = train_inputs
        self.test_inputs = test_inputs
        self.n_train = len(train_inputs)
        self.seconds = 0.0  # spent on the matrices so far
        self._occurrences: dict[int, Ints] = {}

    @cached_property
    def train(self) -> Floats:
        """(n, n) distances."""
        return self._from(self.train_inputs)

    @cached_property
    def test(self) -> Floats:
        """(m, n) distances."""
        return self._from(self.test_inputs)

    def test_neighbours(self, among: Ints, k: int) -> tuple[Ints, Floats]:
        """Each test row's k nearest, as positions in `among` and as distances."""
        return self._search(self.test_inputs, lambda: self.test, among, k, np.full(len(self.test_inputs), -1))

    def occurrences(self, k: int) -> Ints:
        """N_k: how many other training rows have each training row among their k nearest."""
        if k not in self._occurrences:
            rows = np.arange(self.n_train)
            neighbours, _ = self._search(self.train_inputs, lambda: self.train, rows, k, rows)
            self._occurrences[k] = np.bincount(neighbours.ravel(), minlength=self.n_train)
        return self._occurrences[k]

    def _from(self, inputs: Floats) -> Floats:
        euclidean, started = kernels.euclidean, time.perf_counter()
        distances = euclidean(inputs, self.train_inputs)
        self.seconds += time.perf_counter() - started
        return distances

    def _search(
        self, inputs: Floats, whole: Callable[[], Floats], among: Ints, k: int, own: Ints
    ) -> tuple[Ints, Floats]:
        step = max(1, _BAND // self.n_train)
        if len(inputs) <= step:
            return kernels.nearest(whole(), among, k, own)
        bands = [
            kernels.nearest(self._from(inputs[start : start + step]), among, k, own[start : start + step])
            for start in range(0, len(inputs), step)
        ]
        return np.concatenate([band[0] for band in bands]), np.concatenate([band[1] for band in bands])
