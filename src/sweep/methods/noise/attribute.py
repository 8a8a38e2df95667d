"""Noise in the inputs (Sáez et al., 2013 and 2014): each column is hit by itself."""

import numpy as np

from sweep.arrays import TASKS, Floats, by_first_appearance
from sweep.methods.method import Cost, Needs, Parameter, Params
from sweep.methods.mixed_distances import MixedDistance
from sweep.methods.noise.base import NoiseModel, NoiseRequest, other_codes, uniform_in_range
from sweep.seeds import normal, shuffled

_DEFAULT_C = 0.2
_SECONDS_PER_VALUE = 1e-7


def _perturbed(values: Floats, is_categorical: bool, draw: str, c: float, rng: np.random.Generator) -> Floats:
    """What each value of a column becomes if it is hit."""
    if is_categorical:
        codes, categories = by_first_appearance(values)
        return np.asarray(categories[other_codes(codes, rng)])
    if draw == "uniform":
        return uniform_in_range(values, rng)
    return np.asarray(values + c * np.ptp(values) * normal(len(values), rng))


def corrupt(request: NoiseRequest, draw: str, c: float) -> Floats:
    inputs = request.inputs
    assert inputs is not None
    # A distance that cannot place new points only asks which values are equal, or are 0. Bits must stay bits.
    points = request.space.points
    all_categorical = points.embed is None and not isinstance(points.between, MixedDistance)
    for i, column in enumerate(inputs.T):
        known = np.flatnonzero(~np.isnan(column))
        hit = shuffled(len(known), request.model_seed.child(i).rng())[: round(request.rate * len(known))]
        if len(hit):
            is_categorical, rng = all_categorical or i in request.categorical, request.split_seed.child(i).rng()
            column[known[hit]] = _perturbed(column[known], is_categorical, draw, c, rng)[hit]
    return inputs


def check(params: Params) -> None:
    if params["draw"] == "uniform" and params["c"] != _DEFAULT_C:
        raise ValueError('`c` is for draw = "normal" only. Set that, and give draw = "uniform" a table of its own.')


ATTRIBUTE = NoiseModel(
    description="In each input, the rate's share of the values redrawn, or given normal errors of c × its range",
    revision=1,
    parameters={"draw": Parameter("uniform", options=("uniform", "normal")), "c": Parameter(_DEFAULT_C)},
    check=check,
    corrupt=corrupt,
    changes_inputs=True,
    needs=Needs(inputs=True),
    cost=lambda size, params: Cost(_SECONDS_PER_VALUE * size.n_train * size.width, size.n_train * size.width),
    control=dict.fromkeys(TASKS, "none"),
)
