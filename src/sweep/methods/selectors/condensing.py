"""Condensing grows a selection until the nearest member of each other row has a label that is right for it."""

import numpy as np

from sweep import kernels
from sweep.arrays import Floats, Inputs, Ints, SparseRows
from sweep.methods.distances import has_coordinates
from sweep.methods.method import TIES, Cost, Needs, Parameter, Params, Size
from sweep.methods.selectors import editing
from sweep.methods.selectors.base import Selector, SelectorRequest
from sweep.methods.selectors.bins import for_classes
from sweep.methods.selectors.kmeans import cluster_means
from sweep.methods.selectors.local_sets import BAND, bands
from sweep.methods.space import Space, matrix_cost, search_cost
from sweep.seeds import shuffled

_BATCH = 256  # rows whose turns share one search
_TYPICAL_SHARE_KEPT = 0.4
_TYPICAL_PASSES, _TYPICAL_ROUNDS = 3, 30
_SECONDS_PER_ROW_AND_ROUND = 1e-7
_FLOATS_PER_ROW = 10


class _NearestMembers:
    """For each row, the nearest of the members that it has met, and the snapped distance to it."""

    def __init__(self, space: Space) -> None:
        self._space = space
        self.members, self.distances = np.full(space.n_train, -1), np.full(space.n_train, np.inf)

    def meet(self, rows: Ints, new_members: Ints) -> None:
        if not len(rows) or not len(new_members):
            return
        rows, new_members = np.sort(rows), np.sort(new_members)
        found = self._space.train_neighbours(rows, new_members, 1, as_test_rows=True)  # as 1-NN will meet them
        members, distances = new_members[found.positions[:, 0]], kernels.snapped(found.distances[:, 0])
        so_far = self.distances[rows]
        nearer = (distances < so_far) | ((distances == so_far) & (members < self.members[rows]))
        self.members[rows[nearer]], self.distances[rows[nearer]] = members[nearer], distances[nearer]


def _condense(space: Space, y: Floats, tolerated: Floats, order: Ints) -> Ints:
    """Hart's passes, where a member is wrong for a row if their labels differ by more than the row tolerates."""
    nearest, members = _NearestMembers(space), order[:1]
    batches = [order[start : start + _BATCH] for start in range(1, len(order), _BATCH)]
    n_met = [0] * len(batches)  # of the members, which stand in the order in which they joined
    while any(count < len(members) for count in n_met):
        for number, rows in enumerate(batches):
            nearest.meet(rows, members[n_met[number] :])
            n_met[number] = len(members)
            if (np.abs(y[rows] - y[nearest.members[rows]]) > tolerated[rows]).any():
                among = kernels.snapped(space.distances(rows, rows))
                joins = kernels.absorb(rows, among, y, tolerated, nearest.members[rows], nearest.distances[rows])
                members, batches[number] = np.concatenate([members, rows[joins]]), rows[~joins]
    return np.sort(members)


def cnn(request: SelectorRequest) -> Ints:
    """Hart (1968)."""
    n = len(request.y)
    return _condense(request.space, request.y.astype(np.float64), np.zeros(n), shuffled(n, request.rng))


def regcnn(request: SelectorRequest, k: int, alpha: float) -> Ints:
    """Kordos and Blachnik (2012)."""
    assert request.graph
    y = editing.rescaled(request.y)
    tolerated = kernels.thresholds(y, np.ascontiguousarray(request.graph.nearest(k).positions), alpha)
    return _condense(request.space, y, tolerated, shuffled(len(y), request.rng))


def fcnn(request: SelectorRequest) -> Ints:
    """FCNN1 of Angiulli (2007)."""
    space, y = request.space, request.y
    nearest, is_member = _NearestMembers(space), np.zeros(len(y), bool)
    joining = _central_rows(space, y)
    while len(joining):
        is_member[joining] = True
        rows = np.flatnonzero(~is_member)
        nearest.meet(rows, joining)
        wrong = rows[y[rows] != y[nearest.members[rows]]]
        wrong = wrong[np.argsort(nearest.distances[wrong], kind="stable")]
        joining = wrong[np.unique(nearest.members[wrong], return_index=True)[1]]  # the nearest of each member's
    return np.flatnonzero(is_member)


def _central_rows(space: Space, y: Ints) -> Ints:
    """Of each class, the row nearest its mean or, where the distance cannot place a mean, its medoid."""
    central = []
    for label in range(y.max() + 1):
        rows = np.flatnonzero(y == label)
        if space.points.embed is None:
            sums = [space.magnitudes(space.distances(band, rows)).sum(axis=1) for band in bands(rows)]
            remoteness = np.concatenate(sums)
        else:
            _, remoteness = space.nearest_point(rows, _mean_row(space.held.train[rows]))
        central.append(rows[kernels.snapped(remoteness).argmin()])
    return np.array(central)


def _mean_row(inputs: Inputs) -> Floats:
    """Of shape (1, p). Sparse rows give the same digits: only where the first is not 0 do their zeros enter the sum."""
    one_cluster = np.zeros(len(inputs), np.int64)
    if not isinstance(inputs, SparseRows):
        return cluster_means(inputs, one_cluster)
    matrix = inputs.matrix
    mean = np.bincount(matrix.indices, matrix.data, inputs.shape[1]) / len(inputs)
    for column in matrix.indices[: matrix.indptr[1]]:
        mean[column] = cluster_means(inputs.column(column)[:, None], one_cluster)[0, 0]
    return mean[None]


def _meeting_seconds(size: Size) -> float:
    """Of every row's search among the members."""
    return search_cost(_TYPICAL_SHARE_KEPT * size.n_train, size.n_train, size.width, size.distance).seconds


def _cnn_cost(size: Size, params: Params) -> Cost:
    batch = min(_BATCH, size.n_train)
    within_batches = matrix_cost(_TYPICAL_PASSES * size.n_train * batch, size.width, size.distance)
    return Cost(_meeting_seconds(size) + within_batches.seconds, _FLOATS_PER_ROW * size.n_train)


def _fcnn_cost(size: Size, params: Params) -> Cost:
    rounds = _TYPICAL_ROUNDS * _SECONDS_PER_ROW_AND_ROUND * size.n_train
    band = 0 if has_coordinates(size.distance) else BAND  # for the classes' medoids
    return Cost(_meeting_seconds(size) + rounds, (_FLOATS_PER_ROW + band) * size.n_train)


def _warm_up_cnn() -> None:
    rows, ones = np.arange(2), np.ones(2)
    kernels.absorb(rows, kernels.snapped(np.eye(2)), ones, ones, rows, ones)


def _warm_up_regcnn() -> None:
    _warm_up_cnn()
    kernels.thresholds(np.ones(2), np.array([[1], [0]]), 1.0)


CNN = for_classes(
    Selector(
        description="Adds each row that 1-NN on those so far gets wrong (condensed nearest neighbours)",
        revision=1,
        select=cnn,
        visits_rows=True,
        chooses_size=True,
        needs=Needs(labels=True),
        cost=_cnn_cost,
        warm_up=_warm_up_cnn,
    )
)
FCNN = for_classes(
    Selector(
        description="From the classes' centres, adds the nearest row that each member gets wrong (fast CNN)",
        revision=1,
        select=fcnn,
        visits_rows=True,
        chooses_size=True,
        needs=Needs(labels=True),
        cost=_fcnn_cost,
        warm_up=lambda: kernels.snapped(np.ones(1)),
    )
)
REGCNN = Selector(
    description="Adds each row whose number is over alpha sds from that of the nearest so far",
    revision=1,
    tasks=("regression",),
    parameters={"k": editing.K_FOR_NUMBERS, "alpha": Parameter(0.25)},
    select=regcnn,
    corrections=(TIES,),
    visits_rows=True,
    chooses_size=True,
    needs=editing.needs_graph,
    cost=_cnn_cost,
    warm_up=_warm_up_regcnn,
)
