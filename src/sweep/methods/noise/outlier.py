"""Numeric labels that are replaced by uniform draws over their range (Martín, Sáez and Corchado, 2021)."""

from sweep.arrays import Floats
from sweep.methods.noise.base import NoiseModel, NoiseRequest, rows_hit, uniform_in_range


def corrupt(request: NoiseRequest) -> Floats:
    hit, labels = rows_hit(request), request.y.copy()
    labels[hit] = uniform_in_range(request.y, request.split_seed.rng())[hit]
    return labels


OUTLIER = NoiseModel(
    description="A uniform draw over the labels' range, on uniformly drawn rows",
    revision=1,
    corrupt=corrupt,
    tasks=("regression",),
    control={"regression": "gaussian"},
)
