"""k nearest neighbours among the prototypes."""

import numpy as np

from sweep.arrays import Labels, Task, task_of
from sweep.methods.learners.base import BATCHED_COST, Learner, Predictions, Problem
from sweep.methods.learners.voting import inverse_weights, vote
from sweep.methods.method import Needs, Parameter, Params


def _weighs_distances(params: Params, task: Task) -> bool:
    return bool(params["weights"] == "distance" or (params["weights"] == "auto" and task == "regression"))


def predict(problem: Problem, labels: Labels, k: int, weights: str) -> Predictions:
    assert problem.neighbours
    nearest, distances = problem.neighbours.nearest(k)
    their_labels = problem.prototypes.labels(labels)[:, nearest]
    weight = np.ones_like(distances)
    if _weighs_distances({"weights": weights}, task_of(labels)):
        weight = inverse_weights(problem.space.magnitudes(distances))
    if problem.n_classes:
        return vote(their_labels, weight, problem.n_classes)
    return Predictions((their_labels * weight).sum(axis=2) / weight.sum(axis=1))


KNN = Learner(
    description="k nearest neighbours among the prototypes",
    revision=1,
    parameters={"k": Parameter(5, least=1), "weights": Parameter("uniform", options=("uniform", "distance", "auto"))},
    predict=predict,
    needs=lambda params: Needs(neighbours=params["k"]),
    weighs_distances=_weighs_distances,
    cost=BATCHED_COST,
)
