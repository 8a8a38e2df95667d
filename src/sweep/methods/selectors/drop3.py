"""DROP3 (Wilson and Martinez, 2000) and its form for numbers (Arnaiz-González et al., 2016).

Both edit first. Then they drop each row that its associates, which have it among their k nearest, can do without.
"""

import numpy as np

from sweep import kernels
from sweep.arrays import Floats, Ints, Labels, task_of
from sweep.methods.enemies import nearest_enemies
from sweep.methods.method import TIES, Cost, Parameter, Params, Size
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
    space, y, lists = request.space, request.y, Shortlists(request, k)
    rows, to_enemy = editing.enn(request, k).rows, np.zeros(len(y))
    lists.kept[:] = np.isin(np.arange(len(y)), rows)
    to_enemy[rows] = kernels.snapped(nearest_enemies(space, y, rows)[1])
    judging = np.arange(len(y)) if judges == "all" else rows
    # As the inside of a class empties, its rows need new neighbours over and over. So the rows are tried in halves
    # of those that wait, each without the judges whose vote cannot go wrong meanwhile. That changes no result.
    waiting, safe = rows[np.argsort(-to_enemy[rows], kind="stable")], rows
    while len(waiting):
        half, waiting = np.split(waiting, [(len(waiting) + 1) // 2])
        safe = _shielded(space, safe, to_enemy, np.sort(waiting), lists.k)
        _drop(lists, y, half, np.setdiff1d(judging, safe, assume_unique=True))
    return np.flatnonzero(lists.kept)


def _shielded(space: Space, rows: Ints, to_enemy: Floats, staying: Ints, k: int) -> Ints:
    """Those of the rows that have k + 1 others among `staying` that are nearer than any enemy."""
    depth = k + 2  # a row may find itself
    if not len(rows) or len(staying) < depth:
        return rows[:0]
    return rows[kernels.snapped(space.train_neighbours(rows, staying, depth).distances[:, -1]) < to_enemy[rows]]


def drop3re(request: SelectorRequest, k: int, alpha: float, judges: str) -> Ints:
    y, lists = editing.rescaled(request.y), Shortlists(request, k)
    rows = editing.edit_numbers(lists, y, alpha)
    tolerated = kernels.thresholds(y, np.ascontiguousarray(lists.nearest(rows)), alpha)
    order = rows[np.argsort(-_to_other_numbers(request.space, rows, y[rows], tolerated), kind="stable")]
    _drop(lists, y, order, np.arange(len(y)) if judges == "all" else rows)
    return np.flatnonzero(lists.kept)


def _to_other_numbers(space: Space, rows: Ints, labels: Floats, tolerated: Floats) -> Floats:
    """For each row, the snapped distance to the nearest of them whose label differs by more than it tolerates."""
    distances = np.full(len(rows), np.inf)
    has_enemy = np.maximum(labels.max() - labels, labels - labels.min()) > tolerated
    # Rows of like labels have much the same enemies, so a band of them needs few distances.
    by_label = np.argsort(labels, kind="stable")
    for band in bands(by_label[has_enemy[by_label]]):
        is_enemy = np.abs(labels - labels[band, None]) > tolerated[band, None]
        columns = np.flatnonzero(is_enemy.any(axis=0))
        to_columns = space.distances(rows[band], rows[columns])
        distances[band] = np.where(is_enemy[:, columns], to_columns, np.inf).min(axis=1)
    return kernels.snapped(distances)


def _drop(lists: Shortlists, y: Labels, order: Ints, judges: Ints) -> None:
    """Try the rows in `order` once each, and remove from the shortlists those that the judges can do without."""
    classes, numbers = (y, np.empty(0)) if task_of(y) == "classification" else (np.empty(0, np.int64), y)
    while len(order):
        lists.refill(judges, lists.k + 1)
        n_tried = kernels.drop_rows(classes, numbers, lists.rows, lists.lengths, lists.kept, order, judges, lists.k)
        order = order[n_tried:]


def _cost(size: Size, params: Params) -> Cost:
    searches = search_cost(_TYPICAL_SEARCHES * size.n_train, size.n_train, size.width, size.distance)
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
        visits_rows=True,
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
    corrections=(TIES,),
    visits_rows=True,
    chooses_size=True,
    needs=editing.needs_shortlists,
    cost=_cost_for_numbers,
    warm_up=_warm_up_for_numbers,
)
