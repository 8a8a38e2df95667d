"""Noise models corrupt training labels or inputs. A new one is a file here and a line in the table."""

from sweep.methods.noise import attribute, boundary, column, evenly, hubness, instance, outlier, transition
from sweep.methods.noise.base import NoiseModel

NOISE_MODELS: dict[str, NoiseModel] = {
    "none": evenly.NONE,
    "gaussian": evenly.GAUSSIAN,
    "uniform": evenly.UNIFORM,
    "hubness": hubness.HUBNESS,
    "pair": transition.PAIR,
    "transition": transition.TRANSITION,
    "boundary": boundary.BOUNDARY,
    "attribute": attribute.ATTRIBUTE,
    "outlier": outlier.OUTLIER,
    "instance": instance.INSTANCE,
    "column": column.COLUMN,
}
