"""k nearest neighbours among the prototypes."""

import numpy as np

from sweep.arrays import Labels
from sweep.methods.learners.base import BATCHED_COST, Learner, Predictions, Problem
from sweep.methods.learners.voting import inverse_weights, vote
from sweep.methods.method import Needs, Parameter


def predict(problem: Problem, labels: Labels, k: int, weights: str) -> Predictions:
    assert problem.neighbours
    nearest, distances = problem.neighbours.nearest(k)
    their_labels = problem.prototypes.labels(labels)[:, nearest]
    by_distance = weights == "distance" or (weights == "auto" and not problem.n_classes)
    weight = inverse_weights(distances) if by_distance else np.ones_like(distances)
    if problem.n_classes:
        return vote(their_labels, weight, problem.n_classes)
    return Predictions((their_labels * weight).sum(axis=2) / weight.sum(axis=1))


KNN = Learner(
    description="k nearest neighbours among the prototypes",
    revision=1,
    parameters={"k": Parameter(5, least=1), "weights": Parameter("uniform", options=("uniform", "distance", "auto"))},
    predict=predict,
    needs=lambda params: Needs(neighbours=params["k"]),
    cost=BATCHED_COST,
)
