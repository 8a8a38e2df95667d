"""The three regressors of Buza, Nanopoulos and Nagy (2015): corrected labels, weights by error, and both."""

import numpy as np

from sweep.arrays import Floats
from sweep.methods.hubness import badness, corrected
from sweep.methods.learners.base import Predictions
from sweep.methods.learners.hub_graph import HubGraph, hub_learner, relative_exp


def _weighted_mean(hubs: HubGraph, y: Floats, values: Floats) -> Predictions:
    nearest = hubs.nearest_occurring
    weights = relative_exp(-badness(hubs.graph, y)[nearest])
    return Predictions(np.asarray((weights * values[nearest]).sum(axis=1) / weights.sum(axis=1)))


def ecknn(hubs: HubGraph, y: Floats, n_classes: int) -> Predictions:
    return Predictions(corrected(hubs.graph, y)[hubs.nearest].mean(axis=1))


def ewknn(hubs: HubGraph, y: Floats, n_classes: int) -> Predictions:
    return _weighted_mean(hubs, y, y)


def ewcknn(hubs: HubGraph, y: Floats, n_classes: int) -> Predictions:
    return _weighted_mean(hubs, y, corrected(hubs.graph, y))


ECKNN = hub_learner("kNN regression on labels corrected by their reverse neighbours", "regression", ecknn)
EWKNN = hub_learner("kNN regression weighted by each neighbour's error", "regression", ewknn)
EWCKNN = hub_learner("kNN regression with both error weights and corrected labels", "regression", ewcknn)
