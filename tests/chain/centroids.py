"""A generator: the mean of each class."""

import numpy as np

from sweep.methods.method import Needs
from sweep.methods.selectors.base import GeneratedPoints, Selector


def select(request):
    labels = np.unique(request.y)
    return GeneratedPoints(np.array([request.space.train_inputs[request.y == c].mean(axis=0) for c in labels]), labels)


CENTROIDS = Selector(
    description="The mean of each class",
    revision=1,
    tasks=("classification",),
    select=select,
    chooses_size=True,
    generates=True,
    needs=Needs(labels=True, inputs=True),
)
