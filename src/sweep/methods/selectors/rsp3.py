"""Reduction by space partition, RSP3 (Sánchez, 2004): the means of groups that hold one class."""

import numpy as np

from sweep import kernels
from sweep.methods.method import Cost, Needs
from sweep.methods.selectors.base import GeneratedPoints, Selector, SelectorRequest
from sweep.methods.selectors.bins import for_classes
from sweep.methods.selectors.kmeans import cluster_means

_SECONDS_PER_PAIR = 3e-9


def generate(request: SelectorRequest) -> GeneratedPoints:
    space, y = request.space, request.y
    lowest_rows, groups = np.unique(kernels.split_until_pure(space.train, y), return_inverse=True)
    votes = np.zeros((len(lowest_rows), y.max() + 1), np.int64)
    np.add.at(votes, (groups, y), 1)
    # Only duplicates can leave a group mixed. Of tied classes, that of the lowest row wins.
    by_votes = np.lexsort((-votes[groups, y], groups))
    winners = by_votes[np.searchsorted(groups[by_votes], np.arange(len(lowest_rows)))]
    return GeneratedPoints(cluster_means(space.train_inputs, groups), y[winners])


RSP3 = for_classes(
    Selector(
        description="The means of groups, split between their farthest rows until each has one class",
        revision=1,
        select=generate,
        visits_rows=True,
        generates=True,
        chooses_size=True,
        needs=Needs(labels=True, inputs=True, matrix=True),
        cost=lambda size, params: Cost(_SECONDS_PER_PAIR * size.n_train**2),
        warm_up=lambda: kernels.split_until_pure(1 - np.eye(2), np.arange(2)),
    )
)
