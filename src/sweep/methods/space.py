"""The prepared inputs of one split, with the distances among them and their nearest neighbours."""

import time
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweep import kernels
from sweep.arrays import Floats, Ints, Labels
from sweep.methods.distances import Lookup, Points, euclidean, vector_points
from sweep.methods.method import Cost, Unsuited

# A search among more distances than this goes without their whole matrix, a band at a time.
_SMALL = 2**18
_BAND = 2**22
# Seconds for one pair of rows, and for each input column of it.
_EUCLIDEAN_MATRIX_SECONDS = 2e-9, 2e-10
_EUCLIDEAN_SEARCH_SECONDS = 8e-10, 1.5e-11
_OTHER_DISTANCE_SECONDS = 2e-9, 1e-9

Side = Literal["train", "test"]


class Neighbours(NamedTuple):
    """For each of some rows, its nearest among others, the nearest first."""

    positions: Ints  # (rows, depth), among those that were searched
    distances: Floats

    @property
    def depth(self) -> int:
        return int(self.positions.shape[1])

    def nearest(self, k: int) -> "Neighbours":
        return Neighbours(self.positions[:, :k], self.distances[:, :k])


@dataclass
class Stopwatch:
    seconds: float = 0.0


class Space:
    """Distances among the training inputs (n, p), and from the test inputs (m, p) to them.

    Under a hubness reduction, searches and `distances` give values that only rank as the distances do. `magnitudes`
    converts them, and `train` and `test` are converted.
    """

    def __init__(self, train_inputs: Floats, test_inputs: Floats, distance: str | Points = "euclidean") -> None:
        self.points = vector_points(distance, train_inputs, test_inputs) if isinstance(distance, str) else distance
        self.train_inputs = train_inputs
        self.test_inputs = test_inputs
        self.n_train = len(train_inputs)
        self.rows = np.arange(self.n_train)  # their positions in the split, of which a filter leaves only some
        self.generated_labels: Labels | None = None  # if its training rows are generated points
        self.stopwatch = Stopwatch()  # of the time spent on distances
        self._matrices: dict[Side, Floats] = {}

    @classmethod
    def of_matrices(cls, train: Floats, test: Floats) -> "Space":
        """From (n, n) and (m, n) distances, without inputs."""
        return cls(train[:, :0].copy(), test[:, :0].copy()).with_matrices(train, test)

    def with_matrices(self, train: Floats, test: Floats) -> "Space":
        """With the same inputs, and these (n, n) and (m, n) distances."""
        matrix, n = np.concatenate([train, test]), self.n_train
        rows = np.arange(len(matrix))
        space = Space(self.train_inputs, self.test_inputs, Points(rows[:n], rows[n:], Lookup(matrix)))
        space._matrices = {"train": matrix[:n], "test": matrix[n:]}
        return space

    def inner_split(self, train: Ints, test: Ints) -> "Space":
        """With some training rows as its training rows, and others as its test rows."""
        points = self.points._replace(train=self.points.train[train], test=self.points.train[test])
        return Space(self.train_inputs[train], self.train_inputs[test], points)

    def subset(self, rows: Ints) -> "Space":
        """With only these training rows."""
        space = self._with_training_rows(self.train_inputs[rows], self.points.train[rows])
        space.rows = self.rows[rows]
        if self.generated_labels is not None:
            space.generated_labels = self.generated_labels[rows]
        return space

    def of_points(self, inputs: Floats, labels: Labels | None = None) -> "Space":
        """With generated points as its training rows, under the distance that the real ones have taught."""
        space = self._with_training_rows(inputs, self.embedded(inputs))
        space.generated_labels = labels
        return space

    def embedded(self, inputs: Floats) -> Floats:
        """New points in the form of `points.train`."""
        if self.points.embed is None:
            raise Unsuited("the selector makes new points, which this distance cannot place")
        return self.points.embed(inputs)

    def labels(self, y: Labels) -> Labels:
        """Those of its training rows, given those of the split's."""
        return y[self.rows] if self.generated_labels is None else self.generated_labels

    def _with_training_rows(self, inputs: Floats, points: NDArray[Any]) -> "Space":
        space = Space(inputs, self.test_inputs, self.points._replace(train=points))
        space.stopwatch = self.stopwatch
        return space

    @cached_property
    def train(self) -> Floats:
        """(n, n) distances."""
        return self.magnitudes(self._matrix("train"))

    @cached_property
    def test(self) -> Floats:
        """(m, n) distances."""
        return self.magnitudes(self._matrix("test"))

    def magnitudes(self, distances: Floats) -> Floats:
        return self.points.magnitude(distances) if self.points.magnitude else distances

    def train_to(self, other: "Space") -> Floats:
        """The distances from its training rows to those of a space that was made from it."""
        return self._between(self.points.train, other.points.train)

    def distances(self, rows: Ints, columns: Ints, side: Side = "train") -> Floats:
        """A new array, from some rows to some training rows. It counts toward the caller's time."""
        if side not in self._matrices:
            return self.points.between(getattr(self.points, side)[rows], self.points.train[columns])
        matrix = self._matrices[side]
        return matrix[rows] if np.array_equal(columns, np.arange(self.n_train)) else matrix[np.ix_(rows, columns)]

    def distances_within(self, groups: Ints) -> Floats:
        """For (g, k) training rows, the (g, k, k) distances within each group."""
        if "train" in self._matrices:
            return self._matrices["train"][groups[:, :, None], groups[:, None, :]]
        return np.array([self.distances(rows, rows) for rows in groups]).reshape(*groups.shape, groups.shape[1])

    def train_neighbours(self, rows: Ints, among: Ints, k: int) -> Neighbours:
        """For each of these training rows, its k nearest among those. A row that is among them finds itself."""
        return Neighbours(*self._search("train", rows, among, k))

    def nearest_point(self, rows: Ints, inputs: Floats) -> tuple[Ints, Floats]:
        """For each of these training rows, the nearest of some new points, and the distance to it."""
        to_points = self.points._replace(train=self.embedded(inputs), test=self.points.train[rows])
        positions, distances = Space(inputs, self.train_inputs[rows], to_points).test_neighbours(
            np.arange(len(inputs)), 1
        )
        return positions[:, 0], distances[:, 0]

    def test_neighbours(self, among: Ints, k: int, rows: Ints | None = None) -> Neighbours:
        """For each test row, or for some, its k nearest among these training rows."""
        return Neighbours(*self._search("test", np.arange(len(self.test_inputs)) if rows is None else rows, among, k))

    def graph(self, among: Ints, k: int) -> Neighbours:
        """For each of these training rows, its k nearest others among them."""
        if k == 0:
            return Neighbours(np.empty((len(among), 0), np.int64), np.empty((len(among), 0)))
        return Neighbours(*self._search("train", among, among, k, within=True))

    def _matrix(self, side: Side) -> Floats:
        if side not in self._matrices:
            self._matrices[side] = self._between(getattr(self.points, side), self.points.train)
        return self._matrices[side]

    def _between(self, rows: NDArray[Any], columns: NDArray[Any]) -> Floats:
        started = time.perf_counter()
        distances = self.points.between(rows, columns)
        self.stopwatch.seconds += time.perf_counter() - started
        return distances

    def _search(self, side: Side, rows: Ints, among: Ints, k: int, within: bool = False) -> tuple[Ints, Floats]:
        """From ascending rows of one side. If they are those `among` which it searches, each leaves itself out."""
        points = getattr(self.points, side)
        none = np.full(len(rows), -1)
        if side in self._matrices or len(points) * self.n_train <= _SMALL:
            whole = self._matrix(side)
            return kernels.nearest(
                whole if len(rows) == len(whole) else whole[rows], among, k, rows if within else none
            )
        columns, positions = self.points.train[among], np.arange(len(among))
        if self.points.between is euclidean:
            return kernels.euclidean_nearest(columns if within else points[rows], None if within else columns, k)
        step, excluded = max(1, _BAND // len(among)), positions if within else none
        bands = [
            kernels.nearest(self._between(points[rows[band]], columns), positions, k, excluded[band])
            for band in (slice(start, start + step) for start in range(0, len(rows), step))
        ]
        return np.concatenate([band[0] for band in bands]), np.concatenate([band[1] for band in bands])


def matrix_cost(n_pairs: int, width: int, distance: str) -> Cost:
    per_pair, per_column = _EUCLIDEAN_MATRIX_SECONDS if distance == "euclidean" else _OTHER_DISTANCE_SECONDS
    return Cost(n_pairs * (per_pair + per_column * width), floats=n_pairs)


def search_cost(n_pairs: int, width: int, distance: str) -> Cost:
    per_pair, per_column = _EUCLIDEAN_SEARCH_SECONDS if distance == "euclidean" else _OTHER_DISTANCE_SECONDS
    return Cost(n_pairs * (per_pair + per_column * width))


def warm_up() -> None:
    distances = kernels.euclidean(np.eye(2), np.eye(2))
    kernels.nearest(distances, np.arange(2), 1, np.arange(2))
    kernels.euclidean_nearest(distances, None, 1)
