"""What the hubness-aware learners share. All rows here are positions among the prototypes."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from sweep.arrays import Floats, Ints, Labels, Task
from sweep.methods import hubness
from sweep.methods.learners.base import BATCHED_COST, Learner, Predictions, Problem
from sweep.methods.method import TIES, Cost, Needs, Parameter, Params, Size

_COPIES = 3  # of the graph, and of each prototype's counts by class


class HubGraph:
    """For one k: the prototypes' neighbours among themselves, and the test rows' among them."""

    def __init__(self, problem: Problem, k: int) -> None:
        assert problem.graph and problem.neighbours
        self._space, self._among = problem.prototypes.space, problem.prototypes.rows
        self._deep, self.k = problem.neighbours.positions, k
        self.graph = problem.graph.nearest(k).positions
        self.nearest, distances = problem.neighbours.nearest(k)
        self.distances = self._space.magnitudes(distances)

    @cached_property
    def nearest_occurring(self) -> Ints:
        """The test rows' k nearest once the rows with N_k = 0 are removed. More than k always remain."""
        occurs = hubness.occurrences(self.graph) > 0
        first = np.argsort(~occurs[self._deep], axis=1, kind="stable")[:, : self.k]
        nearest = np.take_along_axis(self._deep, first, axis=1)
        short = np.flatnonzero(~occurs[nearest[:, -1]])
        if len(short):
            kept = np.flatnonzero(occurs)
            nearest[short] = kept[self._space.test_neighbours(self._among[kept], self.k, short).positions]
        return nearest


def relative_exp(logarithms: Floats) -> Floats:
    """exp, scaled so that each row's largest is 1 and nothing under- or overflows."""
    return np.asarray(np.exp(logarithms - logarithms.max(axis=-1, keepdims=True)))


# From the graph, the prototypes' labels and C to the predictions for that one label set.
Rule = Callable[[HubGraph, Labels, int], Predictions]


def _predict(rule: Rule, graph: HubGraph, problem: Problem, labels: Labels) -> Predictions:
    label_sets = problem.prototypes.labels(labels)
    values, scores, _ = zip(*(rule(graph, y, problem.n_classes) for y in label_sets), strict=True)
    return Predictions(np.stack(values), np.stack(scores) if problem.n_classes else None)


def _cost(size: Size, params: Params) -> Cost:
    k = min(params["k"], size.n_prototypes)
    floats = _COPIES * size.n_prototypes * (k + size.n_classes) + size.n_test * k * (_COPIES + size.n_classes)
    return Cost(BATCHED_COST(size, params).seconds, floats)


def hub_learner(description: str, task: Task, rule: Rule) -> Learner:
    return Learner(
        description=description,
        revision=1,
        corrections=(TIES,),
        tasks=(task,),
        parameters={"k": Parameter(5, least=1)},
        prepare=HubGraph,
        prepared_by=("k",),
        predict=partial(_predict, rule),
        needs=lambda params: Needs(graph=params["k"], neighbours=params["k"] + 1),
        cost=_cost,
    )
