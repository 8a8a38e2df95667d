"""Hubness reductions: a pair's distance, rescaled by how near each of its rows is to the training rows.

A row's statistics run over the training rows other than itself, so a test row sees no other test row.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweep import kernels
from sweep.arrays import Floats, Ints
from sweep.methods.distances import Between, Points
from sweep.methods.method import TIES, Cost, Method, Needs, Parameter, Params, Size
from sweep.methods.space import Neighbours, Side, Space

_SECONDS_PER_TRIPLE, _SECONDS_PER_RANK = 3e-11, 5e-8
_SECONDS_PER_CENTROID = 2e-5
_PAIRS_AT_ONCE = 2**20
_FLOATS_PER_PAIR_IN_MP = 0.6  # a rank and a count, of two bytes each; a test row has more


class Rows(NamedTuple):
    """The training rows of a space, or its test rows."""

    space: Space
    side: Side
    nearest: Neighbours | None  # each one's k nearest training rows, if the reduction has a k

    @property
    def nearest_distances(self) -> Floats:
        assert self.nearest
        return self.nearest.distances


@dataclass(frozen=True, kw_only=True)
class Reduction(Method):
    """`describe` gives statistics with an entry for each row. `apply` makes the reduced space from those."""

    describe: Callable[[Rows], Floats]
    apply: Callable[[Space, Floats, Floats], Space]  # (space, of its training rows, of its test rows)
    goes_negative: bool = False  # so it can only rank


def _reduced(space: Space, between: Between, magnitude: Callable[[Floats], Floats] | None = None) -> Space:
    """Its points number the training rows, and then the test rows."""
    train, test = np.split(np.arange(space.n_train + space.n_test), [space.n_train])
    return space.derived(*space.held, Points(train, test, between, magnitude=magnitude))


def _are_test_rows(points: Ints, n_train: int) -> bool:
    return bool((points >= n_train).all())


@dataclass(frozen=True)
class _Combined:
    """Reduced distances on demand, so that a search needs no matrix."""

    space: Space
    combine: Callable[[Space, Floats, Floats, Floats], Floats]  # (space, distances, of the rows, of the columns)
    statistics: Floats
    zero_diagonal: bool

    def __call__(self, rows: Ints, columns: Ints) -> Floats:
        n = self.space.n_train
        if _are_test_rows(rows, n):
            distances = self.space.distances(rows - n, columns, "test")
        else:
            distances = self.space.distances(rows, columns)
        reduced = self.combine(self.space, distances, self.statistics[rows], self.statistics[columns])
        if self.zero_diagonal:
            reduced[np.intersect1d(rows, columns, return_indices=True)[1:]] = 0
        return reduced


def _pair_by_pair(
    combine: Callable[[Space, Floats, Floats, Floats], Floats],
    space: Space,
    of_train: Floats,
    of_test: Floats,
    magnitude: Callable[[Floats], Floats] | None = None,
    zero_diagonal: bool = False,
) -> Space:
    return _reduced(space, _Combined(space, combine, np.concatenate([of_train, of_test]), zero_diagonal), magnitude)


def _divided(space: Space, distances: Floats, of_rows: Floats, of_columns: Floats) -> Floats:
    return kernels.divide_by_scales(distances, of_rows, of_columns)


def _lessened(space: Space, distances: Floats, of_rows: Floats, of_columns: Floats) -> Floats:
    return kernels.subtract_offsets(distances, of_rows, of_columns)


def _squares_lessened(space: Space, distances: Floats, of_rows: Floats, of_columns: Floats) -> Floats:
    return kernels.subtract_offsets(_squares(space, distances), of_rows, of_columns)


def _log_tails(space: Space, distances: Floats, of_rows: Floats, of_columns: Floats) -> Floats:
    return kernels.summed_log_tails(distances, of_rows, of_columns)


def _squares(space: Space, distances: Floats) -> Floats:
    """In place. The cosine distance is already a squared Euclidean one, between rows of length 1/√2."""
    return distances if space.points.is_square else np.square(distances, out=distances)


def _saturated(keys: Floats, power: int) -> Floats:
    """1 − exp(−key ** power), without a temporary array."""
    with np.errstate(over="ignore"):
        result = keys**power
    return np.asarray(np.negative(np.expm1(np.negative(result, out=result), out=result), out=result))


def _to_centroid(rows: Rows) -> Floats:
    """The squared distance to the centroid of the k nearest, from distances alone."""
    assert rows.nearest
    space, groups = rows.space, rows.nearest.positions
    among, step = np.empty(len(groups)), max(1, _PAIRS_AT_ONCE // groups.shape[1] ** 2)
    for band in (slice(start, start + step) for start in range(0, len(groups), step)):
        among[band] = _squares(space, space.distances_within(groups[band])).mean(axis=(1, 2))
    return np.asarray(_squares(space, rows.nearest_distances.copy()).mean(axis=1) - among / 2)


class _MutualProximity:
    """A pair costs O(n), so those of each side are computed once, when the first is asked for."""

    def __init__(self, train: Floats, test: Floats) -> None:
        self._train, self._test, self._test_among_train = kernels.distance_ranks(train, test)

    @cached_property
    def _train_counts(self) -> NDArray[np.unsignedinteger]:
        return kernels.counts_not_beyond(self._train, self._train, self._train, True)

    @cached_property
    def _test_counts(self) -> NDArray[np.unsignedinteger]:
        return kernels.counts_not_beyond(self._test, self._train, self._test_among_train, False)

    def __call__(self, rows: Ints, columns: Ints) -> Floats:
        n = len(self._train)
        counts, rows = (self._test_counts, rows - n) if _are_test_rows(rows, n) else (self._train_counts, rows)
        return np.asarray(counts.take(rows[:, None] * n + columns) / n)


def _mutual_proximity(space: Space, train: Floats, test: Floats) -> Space:
    return _reduced(space, _MutualProximity(train, test))


def _warm_up_mp() -> None:
    _MutualProximity(np.eye(2), np.eye(2))(np.arange(2), np.arange(2))


def _mp_cost(size: Size, params: Params) -> Cost:
    n, n_pairs = size.n_train, size.n_train * (size.n_train + size.n_test)
    return Cost(
        _SECONDS_PER_TRIPLE * n * n * (n / 2 + size.n_test) + _SECONDS_PER_RANK * n_pairs,
        _FLOATS_PER_PAIR_IN_MP * n_pairs,
    )


def _all_distances(rows: Rows) -> Floats:
    return rows.space.train if rows.side == "train" else rows.space.test


def _needs_nearest(params: Params) -> Needs:
    return Needs(graph=params["k"], neighbours=params["k"])


def _warm_up(combine: Callable[[Floats, Floats, Floats], Floats]) -> None:
    combine(np.eye(2), np.ones(2), np.ones(2))


def _warm_up_gaussian() -> None:
    moments = kernels.means_and_sds(np.eye(2), True)
    kernels.summed_log_tails(np.eye(2), moments, moments)


_K = {"k": Parameter(10, least=1)}

# Local scaling and Gaussian mutual proximity saturate at 1. Their spaces rank by what is in the exponent.
REDUCTIONS = {
    "mp": Reduction(
        description="Mutual proximity: the share of rows that are not farther from both (Schnitzer et al.)",
        revision=1,
        describe=_all_distances,
        apply=_mutual_proximity,
        needs=Needs(matrix=True),
        cost=_mp_cost,
        warm_up=_warm_up_mp,
    ),
    "mp_gaussian": Reduction(
        description="Mutual proximity, with each row's distances taken to be normal",
        revision=1,
        describe=lambda rows: kernels.means_and_sds(_all_distances(rows), rows.side == "train"),
        apply=partial(_pair_by_pair, _log_tails, magnitude=partial(_saturated, power=1), zero_diagonal=True),
        needs=Needs(matrix=True),
        warm_up=_warm_up_gaussian,
    ),
    "local_scaling": Reduction(
        description="Distances relative to each row's kth nearest (Zelnik-Manor and Perona)",
        revision=1,
        parameters=_K,
        describe=lambda rows: np.sqrt(rows.nearest_distances[:, -1]),
        apply=partial(_pair_by_pair, _divided, magnitude=partial(_saturated, power=2)),
        needs=_needs_nearest,
        warm_up=lambda: _warm_up(kernels.divide_by_scales),
    ),
    "nicdm": Reduction(
        description="Distances relative to each row's mean distance to its k nearest (Jégou et al.)",
        revision=1,
        parameters=_K,
        describe=lambda rows: np.sqrt(rows.nearest_distances.mean(axis=1)),
        apply=partial(_pair_by_pair, _divided),
        needs=_needs_nearest,
        warm_up=lambda: _warm_up(kernels.divide_by_scales),
    ),
    "csls": Reduction(
        description="Twice the distance, less each row's mean distance to its k nearest (Conneau et al.)",
        revision=1,
        parameters=_K,
        describe=lambda rows: rows.nearest_distances.mean(axis=1) / 2,
        apply=partial(_pair_by_pair, _lessened, magnitude=lambda key: 2 * key),
        goes_negative=True,
        needs=_needs_nearest,
        warm_up=lambda: _warm_up(kernels.subtract_offsets),
    ),
    "dissim_local": Reduction(
        description="The squared distance, less each row's to the centroid of its k nearest (Hara et al.)",
        revision=1,
        parameters=_K,
        describe=_to_centroid,
        corrections=(TIES,),
        apply=partial(_pair_by_pair, _squares_lessened),
        goes_negative=True,
        needs=_needs_nearest,
        cost=lambda size, params: Cost(_SECONDS_PER_CENTROID * (size.n_train + size.n_test)),
        warm_up=lambda: _warm_up(kernels.subtract_offsets),
    ),
}
