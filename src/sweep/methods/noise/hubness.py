"""Hubness-proportional noise (for classes, after Tomašev and Buza, 2015)."""

from sweep.arrays import Labels
from sweep.methods.noise.base import NoiseModel, Request, corrupt_by_weight
from sweep.methods.parameters import Parameter


def corrupt(request: Request, k: int, sigma: float) -> Labels:
    return corrupt_by_weight(request, request.space.occurrences(k) + 1, sigma)


HUBNESS = NoiseModel(
    description="Another class or a normal error, on rows drawn with weight N_k + 1",
    revision=1,
    parameters={"k": Parameter(5, least=1), "sigma": Parameter(1.0)},
    corrupt=corrupt,
    least_rows=lambda params: int(params["k"]) + 1,
)
