"""Neighbour-wise noise (Garcia et al., 2019): rows take the class of their nearest enemy."""

import numpy as np

from sweep.arrays import Floats, Ints
from sweep.methods.enemies import nearest_enemies
from sweep.methods.method import TIES, Parameter
from sweep.methods.noise.base import NoiseModel, NoiseRequest, rows_hit
from sweep.methods.space import Space, search_cost

# Ratios this close are tied, so that the rounding of distances does not decide which row is hit.
_TIE = 1e-9


def _ratios(space: Space, y: Ints, to_enemy: Floats) -> Floats:
    """Each row's distance to the nearest of its class, over that to its nearest enemy."""
    to_friend = np.full(len(y), np.inf)
    for label in np.unique(y):
        members = np.flatnonzero(y == label)
        if len(members) > 1:
            to_friend[members] = space.graph(members, 1).distances[:, 0]
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return np.where(to_friend == to_enemy, 1.0, to_friend / to_enemy)


def _largest_first(ratios: Floats, tie_places: Ints) -> Ints:
    order = np.argsort(-ratios, kind="stable")
    is_smaller = ratios[order[1:]] < ratios[order[:-1]] * (1 - _TIE)
    ranks = np.concatenate([[0], np.cumsum(is_smaller)])
    return order[np.lexsort((tie_places[order], ranks))]


def corrupt(request: NoiseRequest, rows: str) -> Ints:
    space, y, labels = request.space, request.y, request.y.copy()
    if not request.n_hit or y.min() == y.max():
        return labels
    enemies, to_enemy = nearest_enemies(space, y, np.arange(len(y)))
    if rows == "uniform":
        hit = rows_hit(request)
    else:
        hit = _largest_first(_ratios(space, y, to_enemy), space.places)[: request.n_hit]
    labels[hit] = y[enemies[hit]]
    return labels


BOUNDARY = NoiseModel(
    description="The nearest enemy's class, on the rows nearest to a border between classes or on uniformly drawn ones",
    revision=1,
    corrections=(TIES,),
    parameters={"rows": Parameter("border", options=("border", "uniform"))},
    corrupt=corrupt,
    cost=lambda size, params: search_cost(size.n_train, size.n_train, size.width, size.distance),
    tasks=("classification",),
    control={"classification": "uniform"},
)
