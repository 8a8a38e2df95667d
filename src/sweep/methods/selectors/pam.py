"""Partitioning around medoids, by FasterPAM's eager swaps (Schubert and Rousseeuw, 2021)."""

import numpy as np

from sweep import kernels
from sweep.arrays import Ints
from sweep.methods.method import Cost, Needs, always
from sweep.methods.selectors.base import Selector, SelectorRequest
from sweep.methods.selectors.sample import select_random

_SECONDS_PER_PAIR = 1.2e-8


def select(request: SelectorRequest) -> Ints:
    return kernels.pam_swap(request.space.train, select_random(request))


PAM = Selector(
    description="Medoids of least summed distance (FasterPAM)",
    revision=1,
    select=select,
    needs=Needs(matrix=True),
    weighs_distances=always,
    cost=lambda size, params: Cost(_SECONDS_PER_PAIR * size.n_train**2),
    warm_up=lambda: kernels.pam_swap(1 - np.eye(2), np.arange(2)),
)
