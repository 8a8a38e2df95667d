"""k nearest neighbours among the prototypes."""

from functools import partial

import numpy as np

from sweep.arrays import Labels
from sweep.methods.learners.base import Fitted, Learner, Predictions, Problem
from sweep.methods.learners.neighbours import Neighbours, inverse_weights, search, vote
from sweep.methods.parameters import Parameter


def predict(neighbours: Neighbours, problem: Problem, labels: Labels, k: int, weights: str) -> Predictions:
    theirs, distances = labels[:, neighbours.rows[:, :k]], neighbours.distances[:, :k]
    by_distance = weights == "distance" or (weights == "auto" and not problem.n_classes)
    weight = inverse_weights(distances) if by_distance else np.ones_like(distances)
    if problem.n_classes:
        return vote(theirs, weight, problem.n_classes)
    return Predictions((theirs * weight).sum(axis=2) / weight.sum(axis=1))


def _fitted(labels: Labels, k: int, weights: str, problem: Problem) -> Predictions:
    return predict(search(problem), problem, labels, k, weights)


def fit(problem: Problem, labels: Labels, k: int, weights: str) -> Fitted:
    return partial(_fitted, labels[:, problem.prototypes], k, weights)


KNN = Learner(
    description="k nearest neighbours among the prototypes",
    revision=1,
    parameters={"k": Parameter(5, least=1), "weights": Parameter("uniform", options=("uniform", "distance", "auto"))},
    prepare=search,
    predict=predict,
    fit=fit,
    least_prototypes=lambda params: int(params["k"]),
)
