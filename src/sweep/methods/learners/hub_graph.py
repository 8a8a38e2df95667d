"""What the hubness-aware learners share. All rows here are positions among the prototypes."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from sweep.arrays import Floats, Ints, Labels, Task
from sweep.methods import hubness
from sweep.methods.learners.base import Fitted, Learner, Predictions, Problem
from sweep.methods.parameters import Parameter


def _graph(problem: Problem, k: int) -> Ints:
    return problem.space.graph(problem.prototypes, max(k, problem.graph_k))[0][:, :k]


class HubGraph:
    """For one k: the prototypes' neighbours among themselves, and the test rows' among them."""

    def __init__(self, problem: Problem, k: int, graph: Ints | None = None) -> None:
        self._space, self._among, self.k = problem.space, problem.prototypes, k
        self.graph = _graph(problem, k) if graph is None else graph
        self._deep, distances = self._space.test_neighbours(self._among, problem.largest_k)
        self.nearest, self.distances = self._deep[:, :k], distances[:, :k]

    @cached_property
    def nearest_occurring(self) -> Ints:
        """The test rows' k nearest once the rows with N_k = 0 are removed. More than k always remain."""
        occurs = hubness.occurrences(self.graph) > 0
        first = np.argsort(~occurs[self._deep], axis=1, kind="stable")[:, : self.k]
        nearest = np.take_along_axis(self._deep, first, axis=1)
        short = np.flatnonzero(~occurs[nearest[:, -1]])
        if len(short):
            kept = np.flatnonzero(occurs)
            nearest[short] = kept[self._space.test_neighbours(self._among[kept], self.k, short)[0]]
        return nearest


def relative_exp(logarithms: Floats) -> Floats:
    """exp, scaled so that each row's largest is 1 and nothing under- or overflows."""
    return np.asarray(np.exp(logarithms - logarithms.max(axis=-1, keepdims=True)))


# From the graph, the prototypes' labels and C to the predictions for that one label set.
Rule = Callable[[HubGraph, Labels, int], Predictions]


def _predict(rule: Rule, graph: HubGraph, problem: Problem, labels: Labels) -> Predictions:
    values, scores = zip(*(rule(graph, y[problem.prototypes], problem.n_classes) for y in labels), strict=True)
    return Predictions(np.stack(values), np.stack(scores) if problem.n_classes else None)


def _fitted(rule: Rule, graph: Ints, labels: Labels, problem: Problem) -> Predictions:
    return _predict(rule, HubGraph(problem, graph.shape[1], graph), problem, labels)


def _fit(rule: Rule, problem: Problem, labels: Labels, k: int) -> Fitted:
    return partial(_fitted, rule, _graph(problem, k), labels[:, problem.prototypes])


def hub_learner(description: str, task: Task, rule: Rule) -> Learner:
    return Learner(
        description=description,
        revision=1,
        tasks=(task,),
        parameters={"k": Parameter(5, least=1)},
        prepare=HubGraph,
        prepared_by=("k",),
        predict=partial(_predict, rule),
        fit=partial(_fit, rule),
        needs_graph=True,
        least_prototypes=lambda params: int(params["k"]) + 1,
    )
