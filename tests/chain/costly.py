"""A selector that chooses its own size, works on the neighbour graph, and declares a high cost."""

import numpy as np

from sweep.methods.method import Cost, Needs, Parameter
from sweep.methods.selectors.base import Selector

CALLS = []


def select(request, k):
    CALLS.append(request.space.n_train)
    neighbours = request.graph.nearest(k).positions
    return np.flatnonzero(2 * (request.y[neighbours] == request.y[:, None]).sum(axis=1) > k)


COSTLY = Selector(
    description="The rows that most of their neighbours agree with",
    revision=1,
    tasks=("classification",),
    parameters={"k": Parameter(3, least=1)},
    select=select,
    chooses_size=True,
    needs=lambda params: Needs(labels=True, graph=params["k"]),
    cost=lambda size, params: Cost(seconds=size.n_train, floats=1e6 * size.n_train),
)
