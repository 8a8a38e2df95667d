"""Editing removes the rows whose labels their neighbours contradict. It needs only the graph of nearest neighbours."""

import numpy as np

from sweep import kernels
from sweep.arrays import Floats, Ints, Mask
from sweep.methods.method import TIES, Cost, Needs, Parameter, Params, Size
from sweep.methods.selectors import shortlists
from sweep.methods.selectors.base import Selection, Selector, SelectorRequest
from sweep.methods.selectors.bins import for_classes
from sweep.methods.selectors.shortlists import Shortlists

K_FOR_CLASSES = Parameter(3, least=1)
K_FOR_NUMBERS = Parameter(9, least=2)  # a sample sd takes two labels
ALPHA = Parameter(5.0)

_SECONDS_PER_ROW, _SECONDS_PER_NEIGHBOUR = 4e-8, 6e-9
_TYPICAL_ROUNDS = 5


def outvoted(y: Ints, rows: Ints, neighbours: Ints) -> Mask:
    """For each of the rows, whether its neighbours vote for another class. Without any, they do not."""
    winners = kernels.votes(y, np.ascontiguousarray(neighbours), len(y))
    return np.asarray((winners >= 0) & (winners != y[rows]))


def enn(request: SelectorRequest, k: int) -> Selection:
    """Wilson (1972)."""
    assert request.graph
    y, rows, nearest = request.y, np.arange(len(request.y)), request.graph.nearest(k).positions
    share_against = (y[nearest] != y[:, None]).sum(axis=1) / max(nearest.shape[1], 1)
    return Selection(rows[~outvoted(y, rows, nearest)], suspicion=share_against)


def repeated_enn(request: SelectorRequest, k: int) -> Ints:
    """Tomek (1976)."""
    lists = Shortlists(request, k)
    while True:
        rows = np.flatnonzero(lists.kept)
        removed = rows[outvoted(request.y, rows, lists.nearest(rows))]
        if not len(removed):
            return rows
        lists.kept[removed] = False


def all_knn(request: SelectorRequest, k: int) -> Ints:
    """Tomek (1976). Every vote is taken among all training rows."""
    assert request.graph
    rows = np.arange(len(request.y))
    for depth in range(1, min(k, request.graph.depth) + 1):
        rows = rows[~outvoted(request.y, rows, request.graph.positions[rows, :depth])]
    return rows


def without_tomek_links(request: SelectorRequest) -> Ints:
    """Tomek (1976). Each row is tried with its nearest, and they are a link unless that has a strictly nearer one."""
    assert request.graph
    y, rows = request.y, np.arange(len(request.y))
    if not request.graph.depth:
        return rows
    nearest, distances = request.graph.positions[:, 0], kernels.snapped(request.graph.distances[:, 0])
    is_link = (distances[nearest] == distances) & (y[nearest] != y)
    return np.setdiff1d(rows[~is_link], nearest[is_link])


def rescaled(y: Floats) -> Floats:
    """By a power of two, which changes no digit, to where squares neither overflow nor vanish."""
    return np.asarray(np.ldexp(y, -np.frexp(np.abs(y).max())[1]))


def edit_numbers(lists: Shortlists, y: Floats, alpha: float) -> Ints:
    """The rows that RegENN keeps. It removes the others from the shortlists."""
    row = 0
    while (row := kernels.edit_numbers(y, lists.rows, lists.lengths, lists.kept, row, lists.k, alpha)) < len(y):
        lists.refill(np.arange(row, len(y)), lists.k)
    return np.flatnonzero(lists.kept)


def regenn(request: SelectorRequest, k: int, alpha: float) -> Selection:
    """Kordos and Blachnik (2012). The suspicion is taken before any row is removed."""
    assert request.graph
    y, nearest = request.y, request.graph.nearest(k).positions
    error = np.abs((y[nearest] - y[:, None]).sum(axis=1)) / max(nearest.shape[1], 1)
    return Selection(edit_numbers(Shortlists(request, k), rescaled(y), alpha), suspicion=error)


def needs_graph(params: Params) -> Needs:
    return Needs(labels=True, graph=params["k"])


def needs_shortlists(params: Params) -> Needs:
    return Needs(labels=True, graph=shortlists.depth_for(params["k"]))


def _reading_cost(size: Size, depth: int, times: float = 1) -> Cost:
    """Of going through each row's neighbours."""
    n_neighbours = size.n_train * min(depth, size.n_train)
    return Cost(times * (_SECONDS_PER_ROW * size.n_train + _SECONDS_PER_NEIGHBOUR * n_neighbours), 2 * n_neighbours)


def warm_up_votes() -> None:
    kernels.votes(np.arange(2), np.array([[1], [0]]), 2)


def _warm_up_renn() -> None:
    warm_up_votes()
    shortlists.warm_up()


def warm_up_regenn() -> None:
    kernels.edit_numbers(np.ones(2), np.array([[1], [0]]), np.ones(2, np.int64), np.ones(2, bool), 0, 1, 1.0)
    shortlists.warm_up()


ENN = for_classes(
    Selector(
        description="Removes the rows whose k nearest vote for another class (edited nearest neighbours)",
        revision=1,
        parameters={"k": K_FOR_CLASSES},
        select=enn,
        chooses_size=True,
        needs=needs_graph,
        cost=lambda size, params: _reading_cost(size, params["k"]),
        warm_up=warm_up_votes,
    )
)
RENN = for_classes(
    Selector(
        description="ENN, repeated until it removes nothing",
        revision=1,
        parameters={"k": K_FOR_CLASSES},
        select=repeated_enn,
        chooses_size=True,
        needs=needs_shortlists,
        cost=lambda size, params: _reading_cost(size, shortlists.depth_for(params["k"]), _TYPICAL_ROUNDS),
        warm_up=_warm_up_renn,
    )
)
ALLKNN = for_classes(
    Selector(
        description="Keeps the rows whose 1, 2, … and k nearest all vote for their class",
        revision=1,
        parameters={"k": K_FOR_CLASSES},
        select=all_knn,
        chooses_size=True,
        needs=needs_graph,
        cost=lambda size, params: _reading_cost(size, params["k"], min(params["k"], size.n_train) / 2),
        warm_up=warm_up_votes,
    )
)
TOMEK = for_classes(
    Selector(
        description="Removes the pairs of different classes that are each other's nearest (Tomek links)",
        revision=1,
        select=without_tomek_links,
        chooses_size=True,
        needs=Needs(labels=True, graph=1),
        cost=lambda size, params: _reading_cost(size, 1),
    )
)
REGENN = Selector(
    description="Removes the rows whose number is over alpha sds from the mean of their k nearest",
    revision=1,
    tasks=("regression",),
    parameters={"k": K_FOR_NUMBERS, "alpha": ALPHA},
    select=regenn,
    corrections=(TIES,),
    visits_rows=True,
    chooses_size=True,
    needs=needs_shortlists,
    cost=lambda size, params: _reading_cost(size, shortlists.depth_for(params["k"])),
    warm_up=warm_up_regenn,
)
