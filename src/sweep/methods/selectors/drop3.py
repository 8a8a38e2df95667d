"""DROP3 (Wilson and Martinez, 2000) and its form for numbers (Arnaiz-González et al., 2016).

Both edit first. Then they drop each row that its associates, which have it among their k nearest, can do without.
"""

import numpy as np

from sweep import kernels
from sweep.arrays import Floats, Ints, Labels, task_of
from sweep.methods.enemies import nearest_enemies
from sweep.methods.method import Cost, Parameter, Params, Size
from sweep.methods.selectors import editing, shortlists
from sweep.methods.selectors.base import Selector, SelectorRequest
from sweep.methods.selectors.bins import for_classes
from sweep.methods.selectors.local_sets import BAND, bands
from sweep.methods.selectors.shortlists import Shortlists
from sweep.methods.space import Space, matrix_cost, search_cost

_JUDGES = Parameter("all", options=("all", "kept"))  # whether the rows that editing removed can be associates
_TYPICAL_SEARCHES = 2  # each counted as of all rows among all
_SECONDS_PER_NEIGHBOUR = 1e-6
_COPIES_OF_SHORTLISTS = 6


def drop3(request: SelectorRequest, k: int, judges: str) -> Ints:
    y, lists = request.y, Shortlists(request, k)
    rows = editing.enn(request, k)
    lists.kept[:] = np.isin(np.arange(len(y)), rows)
    _, to_enemy = nearest_enemies(request.space, y, rows)
    return _drop(lists, y, kernels.snapped(to_enemy), judges)


def drop3re(request: SelectorRequest, k: int, alpha: float, judges: str) -> Ints:
    y, lists = editing.rescaled(request.y), Shortlists(request, k)
    rows = editing.edit_numbers(lists, y, alpha)
    tolerated = np.zeros(len(y))
    tolerated[rows] = kernels.thresholds(y, np.ascontiguousarray(lists.nearest(rows)), alpha)
    to_enemy = [_to_other_numbers(request.space, y, tolerated, band, rows) for band in bands(rows)]
    return _drop(lists, y, np.concatenate(to_enemy), judges)


def _to_other_numbers(space: Space, y: Floats, tolerated: Floats, rows: Ints, among: Ints) -> Floats:
    """For each row, the snapped distance to the nearest whose label differs by more than it tolerates."""
    is_enemy = np.abs(y[among] - y[rows, None]) > tolerated[rows, None]
    return kernels.snapped(np.where(is_enemy, space.distances(rows, among), np.inf).min(axis=1))


def _drop(lists: Shortlists, y: Labels, to_enemy: Floats, judges: str) -> Ints:
    """Try the kept rows once each, the farthest from an enemy first."""
    rows = np.flatnonzero(lists.kept)
    order, judging = rows[np.argsort(-to_enemy, kind="stable")], np.arange(len(y)) if judges == "all" else rows
    classes, numbers = (y, np.empty(0)) if task_of(y) == "classification" else (np.empty(0, np.int64), y)
    while len(order):
        lists.refill(judging, lists.k + 1)
        n_tried = kernels.drop_rows(classes, numbers, lists.rows, lists.lengths, lists.kept, order, judging, lists.k)
        order = order[n_tried:]
    return np.flatnonzero(lists.kept)


def _cost(size: Size, params: Params) -> Cost:
    searches = search_cost(_TYPICAL_SEARCHES * size.n_train**2, size.width, size.distance)
    n_neighbours = size.n_train * min(shortlists.depth_for(params["k"]), size.n_train)
    return Cost(searches.seconds + _SECONDS_PER_NEIGHBOUR * n_neighbours, _COPIES_OF_SHORTLISTS * n_neighbours)


def _cost_for_numbers(size: Size, params: Params) -> Cost:
    dropping, enemies = _cost(size, params), matrix_cost(size.n_train**2, size.width, size.distance)
    return Cost(dropping.seconds + enemies.seconds, dropping.floats + 3 * BAND * size.n_train)


def _warm_up_dropping() -> None:
    rows, lengths = np.arange(2), np.ones(2, np.int64)
    kernels.drop_rows(rows, np.empty(0), np.array([[1], [0]]), lengths, np.ones(2, bool), rows, rows, 1)
    kernels.snapped(np.ones(1))
    shortlists.warm_up()


def _warm_up_for_classes() -> None:
    editing.warm_up_votes()
    _warm_up_dropping()


def _warm_up_for_numbers() -> None:
    editing.warm_up_regenn()
    kernels.thresholds(np.ones(2), np.array([[1], [0]]), 1.0)
    _warm_up_dropping()


DROP3 = for_classes(
    Selector(
        description="ENN, then drops each row without which as many of its associates are classified correctly",
        revision=1,
        parameters={"k": editing.K_FOR_CLASSES, "judges": _JUDGES},
        select=drop3,
        chooses_size=True,
        needs=editing.needs_shortlists,
        cost=_cost,
        warm_up=_warm_up_for_classes,
    )
)
DROP3RE = Selector(
    description="RegENN, then drops each row without which its associates' summed error is no greater",
    revision=1,
    tasks=("regression",),
    parameters={"k": editing.K_FOR_NUMBERS, "alpha": editing.ALPHA, "judges": _JUDGES},
    select=drop3re,
    chooses_size=True,
    needs=editing.needs_shortlists,
    cost=_cost_for_numbers,
    warm_up=_warm_up_for_numbers,
)
