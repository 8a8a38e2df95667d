"""k nearest neighbours among the prototypes."""

import numpy as np

from sweep.arrays import Labels, Task, task_of
from sweep.methods.learners.base import BATCHED_COST, Learner, Predictions, Problem, joined
from sweep.methods.learners.voting import inverse_weights, vote
from sweep.methods.method import TIES, Cost, Needs, Parameter, Params, Size

_MOST_VOTES = 2**22  # for which label sets go together
_COPIES_OF_VOTES = 4


def _weighs_distances(params: Params, task: Task) -> bool:
    return bool(params["weights"] == "distance" or (params["weights"] == "auto" and task == "regression"))


def predict(problem: Problem, labels: Labels, k: int, weights: str) -> Predictions:
    assert problem.neighbours
    if len(labels) > 1 and len(labels) * len(problem.neighbours.positions) * k > _MOST_VOTES:
        return joined([predict(problem, y[None], k, weights) for y in labels], axis=0)
    nearest, distances = problem.neighbours.nearest(k)
    their_labels = problem.prototypes.labels(labels)[:, nearest]
    weight = np.ones_like(distances)
    if _weighs_distances({"weights": weights}, task_of(labels)):
        weight = inverse_weights(problem.space.magnitudes(distances))
    if problem.n_classes:
        return vote(their_labels, weight, problem.n_classes)
    return Predictions((their_labels * weight).sum(axis=2) / weight.sum(axis=1))


def cost(size: Size, params: Params) -> Cost:
    n_votes = size.n_test * min(params["k"], size.n_prototypes)
    return Cost(BATCHED_COST(size, params).seconds, _COPIES_OF_VOTES * n_votes)


KNN = Learner(
    description="k nearest neighbours among the prototypes",
    revision=1,
    corrections=(TIES,),
    parameters={"k": Parameter(5, least=1), "weights": Parameter("uniform", options=("uniform", "distance", "auto"))},
    predict=predict,
    needs=lambda params: Needs(neighbours=params["k"]),
    weighs_distances=_weighs_distances,
    cost=cost,
)
