"""The two controls: a uniform sample, and all rows."""

import numpy as np

from sweep.arrays import Ints
from sweep.methods.selectors.base import Selector, SelectorRequest
from sweep.seeds import shuffled


def select_random(request: SelectorRequest) -> Ints:
    return np.sort(shuffled(request.space.n_train, request.rng)[: request.n_prototypes])


def select_all(request: SelectorRequest) -> Ints:
    return np.arange(request.space.n_train)


RANDOM = Selector(description="A uniform sample", revision=1, select=select_random)
NONE = Selector(description="All training rows; ratio 1 only", revision=1, select=select_all, only_at_ratio_one=True)
