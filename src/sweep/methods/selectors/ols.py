"""Orthogonal least squares (Chen, Cowan and Grant, 1991): the centres that a radial basis network gains most from."""

import numpy as np

from sweep import kernels
from sweep.arrays import Ints, task_of
from sweep.methods import radial
from sweep.methods.method import TIES, Cost, Needs, Params, Size, always
from sweep.methods.selectors.base import Selector, SelectorRequest

_SECONDS_PER_PAIR_AND_CENTRE = 2.5e-10
_LEAST_SCALE = 1e-100  # of Φ, at which its squares are safe


def rank(request: SelectorRequest, kernel: str, c: float) -> Ints:
    design, y = radial.activations(request.space.train, kernel, c, bias=False), request.y
    if task_of(y) == "classification":
        targets = np.asarray(y[:, None] == np.unique(y), np.float64)
    else:
        targets = (y[:, None] - y[0]) / (np.ptp(y) or 1.0)
    if not _LEAST_SCALE < (scale := design.max() or 1.0) < 1 / _LEAST_SCALE:
        design = design / scale
    # Centred, a target that is constant is exactly 0, and rounding picks nothing.
    return kernels.forward_selection(design, targets - targets.mean(axis=0), request.n_prototypes)


def check(params: Params) -> None:
    if params["kernel"] == "gaussian" and params["c"] == 0:
        raise ValueError("a Gaussian kernel needs a width c above 0, since the automatic one depends on the centres.")


def caution(params: Params, learner_params: Params) -> str | None:
    is_network = "ridge" in learner_params and radial.PARAMETERS.keys() <= learner_params.keys()
    if is_network and any(params[name] != learner_params[name] for name in radial.PARAMETERS):
        return "`ols` picks the centres for another kernel or c than the network's. Set both in selector_params too."
    return None


def _cost(size: Size, params: Params) -> Cost:
    """Φ is the matrix of distances unless c is set, and is copied if some rows are equal."""
    n, k = size.n_train, size.n_prototypes
    return Cost(_SECONDS_PER_PAIR_AND_CENTRE * n * n * k, floats=(2 if params["c"] else 1) * n * n + 2 * n * k)


OLS = Selector(
    description="Centres picked in turn for the least squared error of a network (orthogonal least squares)",
    revision=1,
    parameters=radial.PARAMETERS,
    check=check,
    select=rank,
    corrections=(TIES,),
    visits_rows=True,
    ranks=True,
    needs=Needs(labels=True, matrix=True),
    weighs_distances=always,
    cost=_cost,
    caution=caution,
)
