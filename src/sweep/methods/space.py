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
from sweep.kernels import kinds
from sweep.methods.candidates import Candidates, SplitCandidates
from sweep.methods.distances import VECTOR_DISTANCES, ByColumn, Lookup, Points, needs_dense, vector_points
from sweep.methods.method import NO_RECORD, Cost, Record, Unsuited
from sweep.methods.mixed_distances import MIXED_DISTANCES, MixedDistance
from sweep.seeds import Seed, tie_places

# A search among more distances than this goes without their whole matrix.
_SMALL = 2**18
# A space has ties if one of this many rows has any among this many nearest.
_ROWS_PROBED, _DEPTH_PROBED = 250, 10
# Seconds for one pair of rows, and for each input column of it.
_MATRIX_SECONDS, _PRODUCT_SECONDS, _LANES_SECONDS, _SLOW_SECONDS = (2e-9, 6e-11), (5e-10, 1e-11), (6e-10, 5e-11), 1e-8
# A tree costs each row as much as so many pairs, times this factor for each input column of independent values.
_PAIRS_IN_A_TREE, _GROWTH_IN_A_TREE = 600, 1.55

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


class Served(NamedTuple):
    """A search of the whole dataset, and where a space's rows are in that."""

    by: SplitCandidates
    train: Ints
    test: Ints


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
        self.record: Record = NO_RECORD  # of the transformer that has just made its inputs
        self.served: Served | None = None
        self.found: dict[Side, Neighbours] = {}  # ahead of the block, among all training rows; for those, the graph
        self._matrices: dict[Side, Floats] = {}
        self._kept: _Searched | None = None  # all training rows, if one set of test rows follows another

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

    def serve_by(self, shared: Candidates, train: Ints, test: Ints) -> None:
        """Let its searches begin with a search of the dataset, in which its rows are these."""
        points, columns = self.points, self.columns
        assert isinstance(points.between, ByColumn) and columns
        dropped = np.flatnonzero(~np.isin(shared.origins, columns.origins))
        if points.train.shape[1] + len(dropped) == shared.points.shape[1]:
            sides = (train, dense(points.train)), (test, dense(points.test))
            self.served = Served(SplitCandidates(shared, points.between.kind, sides, dropped), train, test)

    def with_test_rows(self, inputs: Inputs, points: NDArray[Any] | SparseRows) -> "Space":
        """With other test rows, in a time that does not grow with the training rows. Searches share their index."""
        self._kept = self._kept or _Searched(self.points, np.arange(self.n_train), self.places)
        space = copy(self)
        space.points, space.held = self.points._replace(test=points), self.held._replace(test=inputs)
        space.n_test, space._matrices = len(inputs), {}
        return space

    def inner_split(self, train: Ints, test: Ints) -> "Space":
        """With some training rows as its training rows, and others as its test rows. Both are of the split."""
        train, test = np.searchsorted(self.rows, train), np.searchsorted(self.rows, test)
        points = self.points._replace(train=self.points.train[train], test=self.points.train[test])
        space = Space(self.held.train[train], self.held.train[test], points, self.seed)
        space.columns = self.columns
        space.served = self.served and Served(self.served.by, self.served.train[train], self.served.train[test])
        return space

    def subset(self, rows: Ints) -> "Space":
        """With only these training rows."""
        space = self._with_training_rows(self.held.train[rows], self.points.train[rows])
        space.rows, space.places = self.rows[rows], self.places[rows]
        space.served = self.served and self.served._replace(train=self.served.train[rows])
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

    def _matrix(self, side: Side) -> Floats:
        if side not in self._matrices:
            self._matrices[side] = self.points.between(getattr(self.points, side), self.points.train)
        return self._matrices[side]

    def _search(
        self, side: Side, rows: Ints, among: Ints, k: int, go_round: bool = False, within: bool = False
    ) -> Neighbours:
        """From ascending rows of one side. `within` says that they are those `among`, and each leaves itself out."""
        found = self.found.get(side) if len(among) == self.n_train and within == (side == "train") else None
        if found and k <= found.depth:
            return Neighbours(found.positions[rows, :k], found.distances[rows, :k])
        points, is_kept = getattr(self.points, side), self._kept is not None and len(among) == self.n_train
        searched = self._kept if self._kept and is_kept else _Searched(self.points, among, self.places)
        starts = np.zeros(len(rows), np.int64)
        if go_round:
            starts = np.searchsorted(self.places[searched.rows], self.places[rows]) % len(among)
        excluded = rows if within else np.full(len(rows), -1)
        if side in self._matrices or (len(points) * self.n_train <= _SMALL and not is_kept):
            matrix = self._matrix(side)
            matrix = matrix if len(rows) == len(matrix) else matrix[rows]
            positions, distances = kernels.nearest(matrix, searched.rows, k, excluded, starts)
        elif served := self._search_served(side, rows, searched, k, starts, within):
            positions, distances = served
        elif within:
            positions, distances = searched.nearest(None, k, np.arange(len(rows)))
            positions, distances = positions[starts], distances[starts]
        else:
            positions, distances = searched.nearest(points if len(rows) == len(points) else points[rows], k, starts)
        return Neighbours(searched.order[positions], distances)

    def _search_served(
        self, side: Side, rows: Ints, searched: "_Searched", k: int, starts: Ints, within: bool
    ) -> tuple[Ints, Floats] | None:
        """None if the dataset's search is of too little use."""
        k += within  # a row first finds itself
        if not self.served or not self.served.by.are_enough(len(searched.rows), k):
            return None
        asking, among = getattr(self.served, side)[rows], self.served.train[searched.rows]
        positions, distances, is_settled = self.served.by.nearest(asking, among, k, starts)
        if within and is_settled.mean() < 0.5:  # a graph takes each pair once
            return None
        if len(left := np.flatnonzero(~is_settled)):
            positions[left], distances[left] = searched.nearest(getattr(self.points, side)[rows[left]], k, starts[left])
        return positions[:, int(within) :], distances[:, int(within) :].copy()


class _Searched:
    """Some training rows in the tie order, in which the kernels take them."""

    def __init__(self, points: Points, among: Ints, places: Ints) -> None:
        self.order = np.argsort(places[among])
        self.rows, self._all, self._between = among[self.order], points.train, points.between

    @cached_property
    def _points(self) -> Any:
        return self._all[self.rows]

    @cached_property
    def _index(self) -> "kernels.Index":
        assert isinstance(self._between, ByColumn)
        return kernels.Index(self._between.kind, self._points)

    def nearest(self, points: Any, k: int, starts: Ints) -> tuple[Ints, Floats]:
        """Without `points`, of each of its own."""
        between = self._between
        if isinstance(between, Lookup | MixedDistance):
            return between.nearest(points, self._points, k, starts)
        if not isinstance(between, ByColumn):
            return kernels.nearest_in_tiles(between, points, self._points, k, starts)
        if isinstance(points, SparseRows) or isinstance(self._all, SparseRows):
            others = None if points is None else SparseRows.of(points)
            return kernels.sparse_nearest(between.kind, others, SparseRows.of(self._points), k, starts)[:2]
        return self._index.nearest(points, k, starts)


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
    per_pair, per_column = _MATRIX_SECONDS
    return Cost(n_pairs * (per_pair + (_SLOW_SECONDS if distance == "jensenshannon" else per_column) * width), n_pairs)


def kind_of(distance: str) -> int | None:
    between = VECTOR_DISTANCES[distance].between if distance in VECTOR_DISTANCES else None
    return between.kind if isinstance(between, ByColumn) else None


def has_tree(n_columns: int, width: int) -> bool:
    """Whether one wins even if the inputs are independent. It may win with many more that are not."""
    return _pairs_in_a_tree(width) < n_columns


def _pairs_in_a_tree(width: int) -> float:
    return float(_PAIRS_IN_A_TREE * _GROWTH_IN_A_TREE ** min(width, 100))


def search_cost(n_rows: float, n_columns: int, width: int, distance: str) -> Cost:
    if distance in MIXED_DISTANCES:
        return Cost(2 * n_rows * n_columns * (_PRODUCT_SECONDS[0] + _PRODUCT_SECONDS[1] * width))
    if (kind := kind_of(distance)) is None:
        return Cost(matrix_cost(round(n_rows * n_columns), width, distance).seconds)
    per_pair, per_column = _PRODUCT_SECONDS if kind <= kinds.SQUARES else _LANES_SECONDS
    return Cost(n_rows * min(n_columns, _pairs_in_a_tree(width)) * (per_pair + per_column * width))


def warm_up() -> None:
    distances = kernels.pairwise(kinds.EUCLIDEAN, np.eye(2), np.eye(2))
    kernels.nearest(kernels.snapped(distances), np.arange(2), 1, np.arange(2), np.arange(2))
    kernels.Index(kinds.EUCLIDEAN, distances).nearest(None, 1, np.arange(2))


def warm_up_mixed() -> None:
    distance = MixedDistance.of("heom", np.eye(2))
    distance(*[distance.points(np.eye(2))] * 2)


def warm_up_sparse() -> None:
    rows = SparseRows.of(np.eye(2))
    kernels.sparse_pairwise(kinds.EUCLIDEAN, rows, rows)
    kernels.sparse_nearest(kinds.EUCLIDEAN, None, rows, 1, np.arange(2))
