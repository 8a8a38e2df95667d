"""The controls: samples, all rows, and the rows that the noise has spared."""

import numpy as np

from sweep.arrays import Ints, Labels, task_of
from sweep.methods.method import Correction, Needs, Parameter
from sweep.methods.selectors.base import Selector, SelectorRequest, prototype_count
from sweep.seeds import shuffled

_STRATA_OF_NUMBERS = 10
_COMES_FIRST = Correction(None, 2, "scaling, the space and tuning now see only the rows that `sample` or `clean` keeps")


def select_random(request: SelectorRequest) -> Ints:
    return np.sort(shuffled(request.space.n_train, request.rng)[: request.n_prototypes])


def select_all(request: SelectorRequest) -> Ints:
    return np.arange(request.space.n_train)


def _strata(y: Labels) -> Ints:
    if task_of(y) == "classification":
        return y
    return np.argsort(np.argsort(y, kind="stable")) * _STRATA_OF_NUMBERS // len(y)


def select_share(request: SelectorRequest, share: float) -> Ints:
    """The start of one order of all rows, in which each stratum is evenly spread (Sainte-Laguë's rule)."""
    assert request.clean_y is not None
    order = shuffled(request.space.n_train, request.rng)
    strata, turns = _strata(request.clean_y)[order], np.empty(len(order))
    for stratum in np.unique(strata):
        members = np.flatnonzero(strata == stratum)
        turns[members] = (np.arange(len(members)) + 0.5) / len(members)
    return np.sort(order[np.argsort(turns, kind="stable")][: prototype_count(share, len(order))])


def select_clean(request: SelectorRequest) -> Ints:
    assert request.corrupted is not None
    return np.flatnonzero(~request.corrupted)


RANDOM = Selector(description="A uniform sample", revision=1, select=select_random)
NONE = Selector(description="All training rows; ratio 1 only", revision=1, select=select_all, only_at_ratio_one=True)
SAMPLE = Selector(
    description="A stratified share of the rows, each inside the larger ones, for learning curves",
    revision=1,
    parameters={"share": Parameter(1.0, least=1e-9, most=1)},
    select=select_share,
    corrections=(_COMES_FIRST,),
    needs=Needs(clean_labels=True),
    chooses_size=True,
    only_as_filter=True,
)
CLEAN = Selector(
    description="Removes exactly the corrupted rows, as a control",
    revision=1,
    select=select_clean,
    corrections=(_COMES_FIRST,),
    needs=Needs(corrupted=True),
    chooses_size=True,
    only_as_filter=True,
)
