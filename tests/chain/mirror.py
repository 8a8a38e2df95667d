"""A noise model on inputs."""

from sweep.methods.method import Needs
from sweep.methods.noise.base import NoiseModel


def corrupt(request):
    request.inputs[: round(request.rate * len(request.y))] *= -1
    return request.inputs


MIRROR = NoiseModel(
    description="The first rows' inputs, negated",
    revision=1,
    corrupt=corrupt,
    changes_inputs=True,
    needs=Needs(inputs=True),
)
