"""Supervised partitioning around medoids (after Eick, Zeidat and Zhao, 2004)."""

import numpy as np

from sweep import kernels
from sweep.arrays import Ints
from sweep.methods.method import TIES, Cost, Needs, Parameter, Params, Size, always
from sweep.methods.selectors import medoid_distances
from sweep.methods.selectors.base import Selector, SelectorRequest

_SECONDS_PER_PAIR = 2e-8  # with a matrix
_SECONDS_PER_ENTRY = 1.5e-6  # of the lists
_PASSES = 15
_BUILDING_SECONDS_PER_PAIR = 2e-10  # for each medoid


def select(request: SelectorRequest, start: str) -> Ints:
    space, y = request.space, request.y
    medoids = request.start.rows if request.start else kernels.spam_build(space.train, y, request.n_prototypes)
    return kernels.spam_swap(medoid_distances.of_request(request), y, medoids)


def _cost(size: Size, params: Params) -> Cost:
    totals = (size.n_classes + 1) * (2 * size.n_train + 3 * size.n_prototypes)  # by edge and by cluster
    if params["start"] == "build":
        return Cost((_SECONDS_PER_PAIR + _BUILDING_SECONDS_PER_PAIR * size.n_prototypes) * size.n_train**2, totals)
    seconds, floats = medoid_distances.cost(size, _SECONDS_PER_PAIR, _SECONDS_PER_ENTRY, _PASSES)
    return Cost(seconds, floats + totals)


SPAM = Selector(
    description="Medoids of least label impurity (supervised PAM)",
    revision=1,
    parameters={"start": Parameter("pam", options=("pam", "build"))},
    select=select,
    corrections=(TIES,),
    visits_rows=True,
    starts_from=lambda params: "pam" if params["start"] == "pam" else None,
    # The greedy start adds medoids one by one, and the first ones reach every row, so no list would do.
    needs=lambda params: Needs(labels=True, matrix=params["start"] == "build"),
    sized_needs=medoid_distances.sized_needs,
    weighs_distances=always,
    cost=_cost,
    warm_up=lambda: kernels.spam_swap(1 - np.eye(2), np.arange(2), np.arange(2)),
)
