"""Supervised partitioning around medoids (after Eick, Zeidat and Zhao, 2004)."""

import numpy as np

from sweep import kernels
from sweep.arrays import Ints
from sweep.methods.method import Cost, Needs, Parameter, always
from sweep.methods.selectors.base import Selector, SelectorRequest

_SECONDS_PER_PAIR = 2e-8


def select(request: SelectorRequest, start: str) -> Ints:
    distances, y = request.space.train, request.y
    medoids = request.start.rows if request.start else kernels.spam_build(distances, y, request.n_prototypes)
    return kernels.spam_swap(distances, y, medoids)


SPAM = Selector(
    description="Medoids of least label impurity (supervised PAM)",
    revision=1,
    parameters={"start": Parameter("pam", options=("pam", "build"))},
    select=select,
    starts_from=lambda params: "pam" if params["start"] == "pam" else None,
    needs=Needs(labels=True, matrix=True),
    weighs_distances=always,
    cost=lambda size, params: Cost(_SECONDS_PER_PAIR * size.n_train**2),
    warm_up=lambda: kernels.spam_swap(1 - np.eye(2), np.arange(2), np.arange(2)),
)
