"""Noise models corrupt training labels. A new one is a file here and a line in the table."""

from sweep.methods.noise import evenly, hubness
from sweep.methods.noise.base import NoiseModel

NOISE_MODELS: dict[str, NoiseModel] = {
    "none": evenly.NONE,
    "gaussian": evenly.GAUSSIAN,
    "uniform": evenly.UNIFORM,
    "hubness": hubness.HUBNESS,
}
