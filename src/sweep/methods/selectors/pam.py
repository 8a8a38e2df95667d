"""Partitioning around medoids, by FasterPAM's eager swaps (Schubert and Rousseeuw, 2021)."""

import numpy as np

from sweep import kernels
from sweep.arrays import Ints, by_first_appearance
from sweep.methods.method import TIES, always
from sweep.methods.selectors import medoid_distances
from sweep.methods.selectors.base import Selector, SelectorRequest
from sweep.methods.selectors.sample import select_random

_SECONDS_PER_PAIR = 1.2e-8  # with a matrix
_SECONDS_PER_ENTRY = 2.5e-7  # of the lists
_PASSES = 5
_FILLED_BY_COPIES = 0.01  # the share of lists above which a second search, among distinct rows, saves time
_SURE_GAIN = 2e-12  # of the loss: twice the tolerance of a swap


def select(request: SelectorRequest) -> Ints:
    start = select_random(request)
    medoids = _among_copies(request, start)
    return kernels.pam_swap(medoid_distances.of_request(request), start) if medoids is None else medoids


def _among_copies(request: SelectorRequest, start: Ints) -> Ints | None:
    """The same swaps from lists of the distinct rows. None if copies fill few lists, or others nearly coincide."""
    space, points, graph, k = request.space, request.space.points.train, request.graph, len(start)
    if graph is None or k == 1 or not isinstance(points, np.ndarray) or points.ndim != 2:
        return None
    if (graph.nearest(medoid_distances.list_depth(len(points), k)).distances[:, -1] == 0).mean() < _FILLED_BY_COPIES:
        return None
    points = np.ascontiguousarray(points + 0)  # which turns −0 into 0
    row_of = by_first_appearance(points.view(f"V{points[0].nbytes}").ravel())[0]
    kept = np.unique(row_of, return_index=True)[1]
    distinct, depth = space.subset(kept), min(medoid_distances.list_depth(len(kept), k), len(kept) - 1)
    graph = distinct.graph(np.arange(len(kept)), depth)
    most_loss = space.magnitudes(space.distances(start[:1], np.arange(len(points)))).sum()
    if not (distinct.magnitudes(graph.distances[:, :1]) > _SURE_GAIN * most_loss).all():
        return None
    # A medoid with a copy among the medoids costs nothing to lose, so the lowest goes for each row that has none.
    start = np.sort(start)[::-1]
    leaving = np.delete(start, np.unique(row_of[start], return_index=True)[1])[::-1]
    entering = np.delete(kept, row_of[start])[: len(leaving)]
    medoids = np.union1d(np.setdiff1d(start, leaving[: len(entering)]), entering)
    if len(medoids) >= len(kept):
        return medoids
    distances = medoid_distances.listed(distinct, graph, row_of=row_of)
    return kernels.pam_swap(distances, medoids, int(entering.max(initial=-1) + 1) % len(row_of))


PAM = Selector(
    description="Medoids of least summed distance (FasterPAM)",
    revision=1,
    select=select,
    corrections=(TIES,),
    visits_rows=True,
    sized_needs=medoid_distances.sized_needs,
    weighs_distances=always,
    cost=lambda size, params: medoid_distances.cost(size, _SECONDS_PER_PAIR, _SECONDS_PER_ENTRY, _PASSES),
    warm_up=lambda: kernels.pam_swap(medoid_distances.of_three_rows(), np.arange(2)),
)
