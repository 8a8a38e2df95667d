"""Hubness-proportional noise (for classes, after Tomašev and Buza, 2015)."""

from sweep.arrays import Labels
from sweep.methods.hubness import occurrences
from sweep.methods.method import TIES, Needs, Parameter
from sweep.methods.noise.base import NoiseModel, NoiseRequest, corrupt_by_weight


def corrupt(request: NoiseRequest, k: int, sigma: float) -> Labels:
    assert request.graph
    return corrupt_by_weight(request, occurrences(request.graph.nearest(k).positions) + 1, sigma)


HUBNESS = NoiseModel(
    description="Another class or a normal error, on rows drawn with weight N_k + 1",
    revision=1,
    corrections=(TIES,),
    parameters={"k": Parameter(5, least=1), "sigma": Parameter(1.0)},
    corrupt=corrupt,
    needs=lambda params: Needs(graph=params["k"]),
    control={"classification": "uniform", "regression": "gaussian"},
)
