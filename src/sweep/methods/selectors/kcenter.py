"""Farthest-first traversal (Gonzalez, 1985), the core-set of Sener and Savarese (2018)."""

import numpy as np

from sweep import kernels
from sweep.arrays import Ints
from sweep.methods.selectors.base import Selector, SelectorRequest
from sweep.methods.space import search_cost
from sweep.seeds import shuffled

_SHORTLIST = 256


def rank(request: SelectorRequest) -> Ints:
    """A row's distance only falls. So the farthest rows are ranked among themselves, until another could be next."""
    space, everyone = request.space, np.arange(request.space.n_train)
    ranking, n_measured = [shuffled(space.n_train, request.rng)[0]], 0
    reach = np.full(space.n_train, np.inf)  # to the nearest that is chosen
    while len(ranking) < request.n_prototypes:
        added, n_measured = np.sort(ranking[n_measured:]), len(ranking)
        np.minimum(reach, kernels.snapped(space.train_neighbours(everyone, added, 1).distances[:, 0]), out=reach)
        reach[added] = -np.inf
        least = np.partition(reach, -min(_SHORTLIST, len(reach)))[-min(_SHORTLIST, len(reach))]
        listed = space.tie_order[reach[space.tie_order] >= least]
        listed = listed[np.argsort(-reach[listed], kind="stable")[:_SHORTLIST]]
        bar, listed = (least, -space.places[listed[-1]]), listed[np.argsort(space.places[listed])]
        among, left = kernels.snapped(space.distances(listed, listed)), reach[listed]
        while len(ranking) < request.n_prototypes and (left[best := left.argmax()], -space.places[listed[best]]) >= bar:
            ranking.append(listed[best])
            np.minimum(left, among[best], out=left)
            left[best] = -np.inf
    return np.array(ranking)


KCENTER = Selector(
    description="In turn, the row farthest from those chosen (greedy k-center)",
    revision=1,
    select=rank,
    ranks=True,
    cost=lambda size, params: search_cost(4 * size.n_train, size.n_prototypes, size.width, size.distance),
)
