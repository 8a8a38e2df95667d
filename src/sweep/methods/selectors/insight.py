"""INSIGHT (Buza, Nanopoulos and Schmidt-Thieme, 2011): the rows that are most often a good neighbour."""

import numpy as np

from sweep.arrays import Ints
from sweep.methods.method import Needs, Parameter
from sweep.methods.selectors.base import Selector, SelectorRequest
from sweep.methods.selectors.bins import for_classes
from sweep.seeds import shuffled


def rank(request: SelectorRequest, k: int, merit: str) -> Ints:
    assert request.graph
    y, nearest = request.y, request.graph.nearest(k).positions
    agrees = y[nearest] == y[:, None]
    good, bad = (np.bincount(nearest[kind], minlength=len(y)) for kind in (agrees, ~agrees))
    merits = {"good": good, "relative": good / (good + bad + 1), "xi": good - 2 * bad}[merit]
    # Most scores tie, and the order of the file must not decide.
    order = shuffled(len(y), request.rng)
    return order[np.argsort(-merits[order], kind="stable")]


INSIGHT = for_classes(
    Selector(
        description="The rows that are most often among the k nearest of their own class",
        revision=1,
        parameters={"k": Parameter(1, least=1), "merit": Parameter("good", options=("good", "relative", "xi"))},
        select=rank,
        ranks=True,
        needs=lambda params: Needs(labels=True, graph=params["k"]),
    )
)
