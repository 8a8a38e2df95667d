"""The distances and neighbours of one split, each computed at most once and only when asked for."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweep import kernels
from sweep.arrays import Floats, Ints
from sweep.methods.distances import Lookup, Points, euclidean, vector_points

# A search among more distances than this goes without their whole matrix, a band at a time.
_SMALL = 2**18
_BAND = 2**22


class _Found(NamedTuple):
    among: Ints
    positions: Ints
    distances: Floats
    seconds: float


class Space:
    """Distances among the training inputs (n, p), and from the test inputs (m, p) to them.

    A search is kept, and serves later ones among the same rows with the same or a smaller k.
    """

    def __init__(self, train_inputs: Floats, test_inputs: Floats, distance: str | Points = "euclidean") -> None:
        self._points = vector_points(distance, train_inputs, test_inputs) if isinstance(distance, str) else distance
        self.train_inputs = train_inputs
        self.test_inputs = test_inputs
        self.n_train = len(train_inputs)
        self.graph_k = 1  # the largest k that anything will ask of the graph of all rows
        self.shared_work: Callable[[], AbstractContextManager[None]] = nullcontext  # around distances and searches
        self.seconds = 0.0  # spent on distances so far
        self.seconds_saved = 0.0  # by searches that were kept
        self._found: dict[tuple[bool, bool], _Found] = {}

    @classmethod
    def of_matrices(cls, train: Floats, test: Floats) -> "Space":
        """From (n, n) and (m, n) distances, without inputs."""
        rows, none = np.arange(len(train) + len(test)), np.empty((len(train) + len(test), 0))
        points = Points(rows[: len(train)], rows[len(train) :], Lookup(np.concatenate([train, test])))
        return cls(none[: len(train)], none[len(train) :], points)

    def part(self, train: Ints, test: Ints) -> "Space":
        """The space of an inner split of the training rows."""
        points = self._points._replace(train=self._points.train[train], test=self._points.train[test])
        return Space(self.train_inputs[train], self.train_inputs[test], points)

    @cached_property
    def train(self) -> Floats:
        """(n, n) distances."""
        return self._between(self._points.train, self._points.train)

    @cached_property
    def test(self) -> Floats:
        """(m, n) distances."""
        return self._between(self._points.test, self._points.train)

    def test_neighbours(self, among: Ints, k: int, rows: Ints | None = None) -> tuple[Ints, Floats]:
        """The k nearest of each test row, or of some, as positions in `among` and as distances."""
        if rows is not None:
            return self._search(False, rows, among, k)
        return self._kept(False, among, k, lambda: self._search(False, np.arange(len(self.test_inputs)), among, k))

    def graph(self, among: Ints, k: int) -> tuple[Ints, Floats]:
        """For each of `among`, its k nearest others there, as positions in `among` and as distances."""
        depth = max(k, min(self.graph_k, self.n_train - 1)) if len(among) == self.n_train else k
        return self._kept(True, among, k, lambda: self._search(True, among, among, depth))

    def occurrences(self, k: int) -> Ints:
        """N_k: how many other training rows have each training row among their k nearest."""
        return np.bincount(self.graph(np.arange(self.n_train), k)[0].ravel(), minlength=self.n_train)

    def _kept(
        self, within: bool, among: Ints, k: int, search: Callable[[], tuple[Ints, Floats]]
    ) -> tuple[Ints, Floats]:
        key = within, len(among) == self.n_train
        found = self._found.get(key)
        if found and found.positions.shape[1] >= k and np.array_equal(found.among, among):
            self.seconds_saved += found.seconds
        else:
            started = time.perf_counter() - self.seconds
            with self.shared_work():
                found = self._found[key] = _Found(among, *search(), time.perf_counter() - self.seconds - started)
        return found.positions[:, :k], found.distances[:, :k]

    def _between(self, rows: NDArray[Any], columns: NDArray[Any]) -> Floats:
        started = time.perf_counter()
        with self.shared_work():
            distances = self._points.between(rows, columns)
        self.seconds += time.perf_counter() - started
        return distances

    def _search(self, within: bool, rows: Ints, among: Ints, k: int) -> tuple[Ints, Floats]:
        """From the training rows `among` (`within`), each leaving itself out, or from test rows."""
        side, points = ("train", self._points.train) if within else ("test", self._points.test)
        none = np.full(len(rows), -1)
        if side in vars(self) or len(points) * self.n_train <= _SMALL:
            whole = getattr(self, side)
            return kernels.nearest(
                whole if len(rows) == len(whole) else whole[rows], among, k, rows if within else none
            )
        columns, positions = self._points.train[among], np.arange(len(among))
        if self._points.between is euclidean:
            return kernels.euclidean_nearest(columns if within else points[rows], None if within else columns, k)
        step, own = max(1, _BAND // len(among)), positions if within else none
        bands = [
            kernels.nearest(
                self._between(points[rows[start : start + step]], columns), positions, k, own[start : start + step]
            )
            for start in range(0, len(rows), step)
        ]
        return np.concatenate([band[0] for band in bands]), np.concatenate([band[1] for band in bands])
