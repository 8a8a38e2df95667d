"""Herding (Welling, 2009), as iCaRL picks its exemplars (Rebuffi et al., 2017)."""

import numpy as np

from sweep.arrays import Ints
from sweep.methods.method import Cost, Needs
from sweep.methods.selectors.base import Selector, SelectorRequest

_TIE = 1e-12  # of the greatest squared length
_SECONDS_PER_VALUE = 5e-10


def rank(request: SelectorRequest) -> Ints:
    """With x centred and s the sum of those chosen, the best row has the least |x|²/2 + x · s."""
    order, inputs = request.space.tie_order, request.space.train_inputs
    centred = np.asfortranarray(inputs[order] - inputs.mean(axis=0))
    centred /= np.abs(centred).max() or 1.0
    halves, total = np.square(centred).sum(axis=1) / 2, np.zeros(centred.shape[1])
    ranking, tie = np.empty(request.n_prototypes, np.int64), _TIE * halves.max()
    for place in range(len(ranking)):
        scores = centred @ total + halves
        best = ranking[place] = (scores <= scores.min() + tie).argmax()
        total += centred[best]
        halves[best] = np.inf
    return order[ranking]


HERDING = Selector(
    description="In turn, the row that brings the mean of those chosen nearest to the mean of all",
    revision=1,
    select=rank,
    ranks=True,
    takes_means=True,
    needs=Needs(inputs=True),
    cost=lambda size, params: Cost(
        _SECONDS_PER_VALUE * size.n_prototypes * size.n_train * (size.width + 4), 2 * size.n_train * size.width
    ),
)
