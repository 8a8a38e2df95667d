"""Partitioning around medoids, by FasterPAM's eager swaps (Schubert and Rousseeuw, 2021)."""

import numpy as np

from sweep import kernels
from sweep.arrays import Ints
from sweep.methods.method import TIES, always
from sweep.methods.selectors import medoid_distances
from sweep.methods.selectors.base import Selector, SelectorRequest
from sweep.methods.selectors.sample import select_random

_SECONDS_PER_PAIR = 1.2e-8  # with a matrix
_SECONDS_PER_ENTRY = 2.5e-7  # of the lists
_PASSES = 5


def select(request: SelectorRequest) -> Ints:
    return kernels.pam_swap(medoid_distances.of_request(request), select_random(request))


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
