"""Noise that hits every row with the same chance."""

import numpy as np

from sweep.arrays import Labels
from sweep.methods.method import Parameter
from sweep.methods.noise.base import NoiseModel, NoiseRequest, corrupt_by_weight


def corrupt(request: NoiseRequest, sigma: float = 1.0) -> Labels:
    return corrupt_by_weight(request, np.ones(len(request.y)), sigma)


NONE = NoiseModel(description="Clean labels", revision=1, corrupt=lambda request: request.y, takes_rate=False)
GAUSSIAN = NoiseModel(
    description="Normal errors of sigma × the labels' sd, on uniformly drawn rows",
    revision=1,
    parameters={"sigma": Parameter(1.0)},
    corrupt=corrupt,
    tasks=("regression",),
)
UNIFORM = NoiseModel(
    description="Another class, on uniformly drawn rows", revision=1, corrupt=corrupt, tasks=("classification",)
)
