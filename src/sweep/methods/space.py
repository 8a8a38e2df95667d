"""The prepared inputs of one split, with the distances among them and their nearest neighbours.

Ties between equally near rows go by the *tie order*, a seeded order of the training rows, so neither labels nor the
order of a file decide them. A test row takes the earliest. A training row takes the next after itself, going round,
so that copies of a row are each other's neighbours equally often.
"""

from copy import copy
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweep import kernels
from sweep.arrays import Floats, Inputs, Ints, Labels, SparseRows, dense, is_only_sparse
from sweep.methods.distances import (
    VECTOR_DISTANCES,
    Lookup,
    Points,
    bounded_across,
    bounded_search,
    has_bounded_search,
    needs_dense,
    vector_points,
)
from sweep.methods.method import Cost, Unsuited
from sweep.seeds import Seed, tie_places

# A search among more distances than this goes without their whole matrix, a band at a time.
_SMALL = 2**18
_BAND = 2**22
# A space has ties if one of this many rows has any among this many nearest.
_ROWS_PROBED, _DEPTH_PROBED = 250, 10
# Seconds for one pair of rows, and for each input column of it.
_EUCLIDEAN_MATRIX_SECONDS = 2e-9, 2e-10
_EUCLIDEAN_SEARCH_SECONDS = 8e-10, 1.5e-11
_OTHER_DISTANCE_SECONDS = 2e-9, 1e-9
_EUCLIDEAN_KIND = {name for name, distance in VECTOR_DISTANCES.items() if has_bounded_search(distance.between)}

FEWER_COLUMNS_ADVICE = 'Give it fewer columns, as with space.transform = "sklearn.decomposition.TruncatedSVD"'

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

    def reordered(self, order: Ints) -> "Neighbours":
        """Of a graph: the same one, once its rows are put into this order."""
        return Neighbours(np.argsort(order)[self.positions[order]], self.distances[order])


class HeldInputs(NamedTuple):
    train: Inputs
    test: Inputs


class Columns(NamedTuple):
    """Where prepared inputs come from. A category has a column for each value, and a constant column has none."""

    names: tuple[str, ...]  # of the dataset's input columns
    origins: Ints  # for each prepared column, its position among those


class Space:
    """Distances among the training inputs (n, p), and from the test inputs (m, p) to them.

    Under a hubness reduction, searches and `distances` give values that only rank as the distances do. `magnitudes`
    converts them, and `train` and `test` are converted.

    Sparse inputs stay so in `held`. Only a method that declares a need for inputs may ask for `train_inputs`.
    """

    def __init__(
        self, train_inputs: Inputs, test_inputs: Inputs, distance: str | Points = "euclidean", seed: Seed | None = None
    ) -> None:
        self.points = vector_points(distance, train_inputs, test_inputs) if isinstance(distance, str) else distance
        self.held = HeldInputs(train_inputs, test_inputs)
        self.n_train, self.n_test, self.width = len(train_inputs), len(test_inputs), int(train_inputs.shape[1])
        self.rows = np.arange(self.n_train)  # their positions in the split, of which a filter leaves only some
        self.seed, self.places = seed, tie_places(self.n_train, seed)  # their places in the tie order
        self.is_generated = False  # its training rows are new points
        self.own_labels: Labels | None = None  # of such points, or as a selector has corrected them
        self.weights: Floats | None = None  # of its training rows, if a selector has given any
        self.columns: Columns | None = None  # unless a transform has made its inputs
        self._matrices: dict[Side, Floats] = {}

    @classmethod
    def of_matrices(cls, train: Floats, test: Floats, seed: Seed | None = None) -> "Space":
        """From (n, n) and (m, n) distances, without inputs."""
        return cls(train[:, :0].copy(), test[:, :0].copy(), seed=seed).with_matrices(train, test)

    @cached_property
    def train_inputs(self) -> Floats:
        """(n, p). Of sparse inputs, a dense copy."""
        return _made_dense(self.held.train)

    @cached_property
    def test_inputs(self) -> Floats:
        return _made_dense(self.held.test)

    def derived(self, train_inputs: Inputs, test_inputs: Inputs, distance: str | Points = "euclidean") -> "Space":
        """The same rows, with other inputs or another distance."""
        space = Space(train_inputs, test_inputs, distance, self.seed)
        space.rows, space.places = self.rows, self.places
        space.columns = self.columns if train_inputs is self.held.train else None
        return space

    def with_matrices(self, train: Floats, test: Floats) -> "Space":
        """With the same inputs, and these (n, n) and (m, n) distances."""
        matrix, n = np.concatenate([train, test]), self.n_train
        rows = np.arange(len(matrix))
        space = self.derived(*self.held, Points(rows[:n], rows[n:], Lookup(matrix)))
        space._matrices = {"train": matrix[:n], "test": matrix[n:]}
        return space

    def inner_split(self, train: Ints, test: Ints) -> "Space":
        """With some training rows as its training rows, and others as its test rows. Both are of the split."""
        train, test = np.searchsorted(self.rows, train), np.searchsorted(self.rows, test)
        points = self.points._replace(train=self.points.train[train], test=self.points.train[test])
        space = Space(self.held.train[train], self.held.train[test], points, self.seed)
        space.columns = self.columns
        return space

    def subset(self, rows: Ints) -> "Space":
        """With only these training rows."""
        space = self._with_training_rows(self.held.train[rows], self.points.train[rows])
        space.rows, space.places = self.rows[rows], self.places[rows]
        space.is_generated = self.is_generated
        space.own_labels = None if self.own_labels is None else self.own_labels[rows]
        space.weights = None if self.weights is None else self.weights[rows]
        return space

    def revised(self, labels: Labels | None, weights: Floats | None) -> "Space":
        """With other labels, and its weights multiplied by these."""
        if labels is None and weights is None:
            return self
        space = copy(self)  # which shares the matrices
        vars(space).pop("_in_tie_order", None)
        if labels is not None:
            space.own_labels = labels
        if weights is not None:
            space.weights = weights if self.weights is None else self.weights * weights
        return space

    @cached_property
    def tie_order(self) -> Ints:
        return np.argsort(self.places)

    @property
    def for_visiting(self) -> "Space":
        """For a method that goes through the rows in turn, and lets the lower row win: in the tie order if there are
        ties to win, and else the space itself."""
        return self._in_tie_order if self.has_ties else self

    @cached_property
    def _in_tie_order(self) -> "Space":
        return self.subset(self.tie_order)

    @cached_property
    def has_ties(self) -> bool:
        everyone, probed = np.arange(self.n_train), np.sort(self.tie_order[:_ROWS_PROBED])
        found = self._search("train", probed, everyone, min(_DEPTH_PROBED + 1, self.n_train))
        keys = kernels.snapped(found.distances)
        return bool((keys[:, 1:] == keys[:, :-1]).any())

    def of_points(self, inputs: Floats, labels: Labels | None = None) -> "Space":
        """With generated points as its training rows, under the distance that the real ones have taught."""
        space = self._with_training_rows(inputs, self.embedded(inputs))
        space.is_generated, space.own_labels = True, labels
        space.places = tie_places(len(inputs), self.seed)
        return space

    def embedded(self, inputs: Floats) -> Floats:
        """New points in the form of `points.train`."""
        if self.points.embed is None:
            raise Unsuited("the selector makes new points, which this distance cannot place")
        return self.points.embed(inputs)

    def labels(self, y: Labels) -> Labels:
        """Those of its training rows, given those of the split's."""
        return y[self.rows] if self.own_labels is None else self.own_labels

    def of_rows(self, values: Ints | None) -> Ints | None:
        """Likewise, for such as groups. Generated points have none."""
        return None if values is None or self.is_generated else values[self.rows]

    def _with_training_rows(self, inputs: Inputs, points: NDArray[Any] | SparseRows) -> "Space":
        space = Space(inputs, self.held.test, self.points._replace(train=points))
        space.seed, space.columns = self.seed, self.columns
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

    def distances(self, rows: Ints, columns: Ints, side: Side = "train") -> Floats:
        """A new array, from some rows to some training rows."""
        if side not in self._matrices:
            return self.points.between(getattr(self.points, side)[rows], self.points.train[columns])
        matrix = self._matrices[side]
        return matrix[rows] if np.array_equal(columns, np.arange(self.n_train)) else matrix[np.ix_(rows, columns)]

    def distances_within(self, groups: Ints) -> Floats:
        """For (g, k) training rows, the (g, k, k) distances within each group."""
        if "train" in self._matrices:
            return self._matrices["train"][groups[:, :, None], groups[:, None, :]]
        return np.array([self.distances(rows, rows) for rows in groups]).reshape(*groups.shape, groups.shape[1])

    def train_neighbours(self, rows: Ints, among: Ints, k: int, as_test_rows: bool = False) -> Neighbours:
        """For each of these training rows, its k nearest among those. A row that is among them finds itself."""
        return self._search("train", rows, among, k, go_round=not as_test_rows)

    def nearest_point(self, rows: Ints, inputs: Floats) -> tuple[Ints, Floats]:
        """For each of these training rows, the nearest of some new points, and the distance to it."""
        to_points = self.points._replace(train=self.embedded(inputs), test=self.points.train[rows])
        positions, distances = Space(inputs, self.held.train[rows], to_points).test_neighbours(
            np.arange(len(inputs)), 1
        )
        return positions[:, 0], distances[:, 0]

    def test_neighbours(self, among: Ints, k: int, rows: Ints | None = None) -> Neighbours:
        """For each test row, or for some, its k nearest among these training rows."""
        return self._search("test", np.arange(self.n_test) if rows is None else rows, among, k)

    def graph(self, among: Ints, k: int) -> Neighbours:
        """For each of these training rows, its k nearest others among them."""
        if k == 0:
            return Neighbours(np.empty((len(among), 0), np.int64), np.empty((len(among), 0)))
        return self._search("train", among, among, k, go_round=True, within=True)

    def across(self, first: Ints, second: Ints, k: int, reach: Floats) -> Neighbours:
        """For the `first` training rows and then the later `second` ones, the k nearest in the other set, as rows.

        The space must be in its tie order. A list may leave out rows beyond its `reach`, and is then filled up with
        distances that exceed any other.
        """
        rows, points = np.concatenate([first, second]), self.points
        if has_bounded_search(points.between) and not isinstance(points.train, SparseRows):
            positions, distances = bounded_across(points.between, points.train[rows], len(first), k, reach)
            return Neighbours(rows[positions], distances)
        one, other = self.train_neighbours(first, second, k), self.train_neighbours(second, first, k)
        return Neighbours(
            np.concatenate([second[one.positions], first[other.positions]]),
            np.concatenate([one.distances, other.distances]),
        )

    def _matrix(self, side: Side) -> Floats:
        if side not in self._matrices:
            self._matrices[side] = self.points.between(getattr(self.points, side), self.points.train)
        return self._matrices[side]

    def _search(
        self, side: Side, rows: Ints, among: Ints, k: int, go_round: bool = False, within: bool = False
    ) -> Neighbours:
        """From ascending rows of one side. `within` says that they are those `among`, and each leaves itself out."""
        order = np.argsort(self.places[among])
        columns, points = among[order], getattr(self.points, side)
        starts, nobody = np.zeros(len(rows), np.int64), np.full(len(rows), -1)
        if go_round:
            starts = np.searchsorted(self.places[columns], self.places[rows]) % len(among)
        if side in self._matrices or len(points) * self.n_train <= _SMALL:
            matrix = self._matrix(side)
            matrix = matrix if len(rows) == len(matrix) else matrix[rows]
            positions, distances = kernels.nearest(matrix, columns, k, rows if within else nobody, starts)
        elif not has_bounded_search(self.points.between):
            positions, distances = self._search_in_bands(points[rows], columns, k, starts if within else nobody, starts)
        elif within:
            positions, distances = bounded_search(self.points.between, points[columns], None, k, starts[order])
            positions, distances = positions[starts], distances[starts]
        else:
            others = self.points.train[columns]
            positions, distances = bounded_search(self.points.between, points[rows], others, k, starts)
        return Neighbours(order[positions], distances)

    def _search_in_bands(self, points: Any, among: Ints, k: int, excluded: Ints, starts: Ints) -> tuple[Ints, Floats]:
        columns, positions, step = self.points.train[among], np.arange(len(among)), max(1, _BAND // len(among))
        bands = [
            kernels.nearest(self.points.between(points[band], columns), positions, k, excluded[band], starts[band])
            for band in (slice(start, start + step) for start in range(0, len(points), step))
        ]
        return np.concatenate([band[0] for band in bands]), np.concatenate([band[1] for band in bands])


def _made_dense(inputs: Inputs) -> Floats:
    if is_only_sparse(inputs):
        raise Unsuited(needs_dense("one of its methods", FEWER_COLUMNS_ADVICE))
    return dense(inputs, "F")


def handed_over(inputs: Inputs) -> Any:
    """For code that takes SciPy's matrices too. The form may change its results, so it gets an array if it can."""
    if not (isinstance(inputs, SparseRows) and inputs.only_sparse):
        return dense(inputs)
    from scipy.sparse import csr_matrix

    matrix = inputs.matrix  # much of scikit-learn takes only indices of 32 bits
    return csr_matrix((matrix.data, matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)), matrix.shape)


def matrix_cost(n_pairs: int, width: int, distance: str) -> Cost:
    per_pair, per_column = _EUCLIDEAN_MATRIX_SECONDS if distance in _EUCLIDEAN_KIND else _OTHER_DISTANCE_SECONDS
    return Cost(n_pairs * (per_pair + per_column * width), floats=n_pairs)


def search_cost(n_pairs: int, width: int, distance: str) -> Cost:
    per_pair, per_column = _EUCLIDEAN_SEARCH_SECONDS if distance in _EUCLIDEAN_KIND else _OTHER_DISTANCE_SECONDS
    return Cost(n_pairs * (per_pair + per_column * width))


def warm_up() -> None:
    distances = kernels.euclidean(np.eye(2), np.eye(2))
    kernels.nearest(kernels.snapped(distances), np.arange(2), 1, np.arange(2), np.arange(2))
    kernels.euclidean_nearest(distances, None, 1, np.arange(2))


def warm_up_sparse() -> None:
    rows = SparseRows.of(np.eye(2))
    kernels.sparse_euclidean(rows, rows)
    kernels.sparse_nearest(rows, None, 1, np.arange(2))
