"""Selectors built on local sets. That of a row holds the other rows that are strictly nearer than its nearest enemy.

Together the sets can hold nearly n² rows, so they are counted a band at a time and never stored.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sweep import kernels
from sweep.arrays import Floats, Ints, Mask
from sweep.methods.enemies import nearest_enemies
from sweep.methods.method import Cost, Needs, Parameter, Size
from sweep.methods.selectors import editing
from sweep.methods.selectors.base import Selector, SelectorRequest
from sweep.methods.selectors.bins import for_classes
from sweep.methods.space import Space, matrix_cost, search_cost

BAND = 64  # rows whose distances are held at once
_TYPICAL_SHARE_OF_FRIENDS = 0.4  # among all pairs of rows
_TYPICAL_ICF_COUNTS, _TYPICAL_LSBO_COUNTS = 1.3, 2.0  # in counts of the local sets of all rows


def bands(rows: Ints) -> Iterator[Ints]:
    return (rows[start : start + BAND] for start in range(0, len(rows), BAND))


class LocalSets(NamedTuple):
    """Among some rows. Each array has an entry for every training row, which is 0 for the others."""

    radius: Floats  # the snapped distance to the nearest enemy, infinite without one
    size: Ints  # of the row's local set
    usefulness: Ints  # how many local sets hold the row
    harmfulness: Ints  # how many rows have it as their nearest enemy


def local_sets(space: Space, y: Ints, rows: Ints) -> LocalSets:
    enemies, distances = nearest_enemies(space, y, rows)
    radius, size, usefulness = np.zeros(len(y)), np.zeros(len(y), np.int64), np.zeros(len(y), np.int64)
    radius[rows] = np.where(enemies >= 0, kernels.snapped(distances), np.inf)
    for friends in _by_class(y, rows):  # no enemy is nearer than the nearest
        for band in bands(friends):
            holds = _holds(space, radius, band, friends)
            size[band] = holds.sum(axis=1, dtype=np.int32)
            usefulness[friends] += holds.sum(axis=0, dtype=np.int32)
    return LocalSets(radius, size, usefulness, np.bincount(rows[enemies[enemies >= 0]], minlength=len(y)))


def _by_class(y: Ints, rows: Ints) -> Iterator[Ints]:
    classes = y[rows]
    return (rows[classes == label] for label in np.unique(classes))


def _holds(space: Space, radius: Floats, rows: Ints, columns: Ints) -> Mask:
    """Whether each row's local set holds each column."""
    nearer = kernels.snapped(space.distances(rows, columns)) < radius[rows, None]
    return np.asarray(nearer & (rows[:, None] != columns))


def lssm(request: SelectorRequest, count_self: bool) -> Ints:
    """The local set-based smoother of Leyva, González and Pérez (2015)."""
    sets = local_sets(request.space, request.y, np.arange(len(request.y)))
    return np.flatnonzero(sets.usefulness + int(count_self) >= sets.harmfulness)


def lsbo(request: SelectorRequest) -> Ints:
    """Their local set border selector."""
    space, y = request.space, request.y
    rows = lssm(request, count_self=False)
    sets, taken = local_sets(space, y, rows), np.zeros(len(y), bool)
    for friends in _by_class(y, rows):
        for band in bands(friends[np.argsort(sets.size[friends], kind="stable")]):
            covered = _holds(space, sets.radius, band, friends[taken[friends]]).any(axis=1)
            candidates = band[~covered]
            for row, holds in zip(candidates, _holds(space, sets.radius, candidates, candidates), strict=True):
                taken[row] = not taken[candidates[holds]].any()
    return np.flatnonzero(taken)


def icf(request: SelectorRequest, k: int) -> Ints:
    """The iterative case filtering of Brighton and Mellish (2002), who call the two counts reachable and coverage."""
    rows: Ints = editing.enn(request, k).rows
    while True:
        sets = local_sets(request.space, request.y, rows)
        stays = sets.size[rows] <= sets.usefulness[rows]
        if stays.all():
            return rows
        rows = rows[stays]


def _cost(size: Size, n_counts: float) -> Cost:
    n_friends = round(_TYPICAL_SHARE_OF_FRIENDS * size.n_train**2)
    among_friends = matrix_cost(n_friends, size.width, size.distance)
    among_enemies = search_cost(size.n_train - n_friends / size.n_train, size.n_train, size.width, size.distance)
    return Cost(n_counts * (among_friends.seconds + among_enemies.seconds), 3 * BAND * size.n_train)


def _warm_up() -> None:
    kernels.snapped(np.ones(1))


def _warm_up_icf() -> None:
    _warm_up()
    editing.warm_up_votes()


LSSM = for_classes(
    Selector(
        description="Removes the rows that are more often a nearest enemy than in a local set",
        revision=1,
        parameters={"count_self": Parameter(False)},
        select=lssm,
        chooses_size=True,
        needs=Needs(labels=True),
        cost=lambda size, params: _cost(size, 1),
        warm_up=_warm_up,
    )
)
LSBO = for_classes(
    Selector(
        description="LSSm, then the border: each row whose local set holds none taken so far, smallest sets first",
        revision=1,
        select=lsbo,
        visits_rows=True,
        chooses_size=True,
        needs=Needs(labels=True),
        cost=lambda size, params: _cost(size, _TYPICAL_LSBO_COUNTS),
        warm_up=_warm_up,
    )
)
ICF = for_classes(
    Selector(
        description="ENN, then removes the rows whose local set outnumbers the local sets that hold them, repeatedly",
        revision=1,
        parameters={"k": editing.K_FOR_CLASSES},
        select=icf,
        chooses_size=True,
        needs=editing.needs_graph,
        cost=lambda size, params: _cost(size, _TYPICAL_ICF_COUNTS),
        warm_up=_warm_up_icf,
    )
)
