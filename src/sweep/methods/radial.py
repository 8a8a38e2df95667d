"""The radial functions of `rbfn`, which `ols` selects centres for."""

import numpy as np

from sweep.arrays import Floats
from sweep.methods.method import Parameter

PARAMETERS = {"kernel": Parameter("multiquadric", options=("multiquadric", "gaussian")), "c": Parameter(0.0)}


def activations(distances: Floats, kernel: str, c: float, bias: bool) -> Floats:
    if kernel == "gaussian":
        with np.errstate(over="ignore"):
            values = np.exp(-0.5 * np.square(distances / c))
    else:
        values = np.hypot(distances, c) if c else distances
    return np.column_stack([values, np.ones(len(values))]) if bias else values
