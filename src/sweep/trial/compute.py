"""Selecting, fitting and predicting for many cells, with each piece of work done once."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import numpy as np

from sweep.arrays import Ints, Mask
from sweep.methods.learners.base import Predictions, Problem
from sweep.methods.selectors import base as selector_base
from sweep.spec.settings import LearnerUse, SelectorUse
from sweep.trial.block import Design
from sweep.trial.ground import Ground, load
from sweep.trial.outcomes import Cell, Failed, Outcome, Predicted, Selection, Skipped
from sweep.trial.steps import Step, StepFailed, Timed


class _Shared(NamedTuple):
    """What learners with the same prototypes and the same preparation have in common."""

    selection: Selection
    problem: Problem
    select_seconds: float
    preparing: Step


class Trial:
    def __init__(self, ground: Ground, design: Design, todo: Mask) -> None:
        self.ground, self.design, self.todo, self.steps = ground, design, todo, ground.steps
        self._labels = cache(ground.labels)

    def outcomes(self) -> Iterator[Outcome]:
        """Every cell of the block, once. A failed step fails only the cells that need it."""
        groups: dict[Selection, dict[str, list[Cell]]] = defaultdict(lambda: defaultdict(list))
        counts = [selector_base.prototype_count(ratio, self.ground.n_train) for ratio in self.design.ratios]
        for cell in map(Cell._make, np.argwhere(self.todo).tolist()):
            algorithm = self.design.algorithms[cell.algorithm]
            selection = self._selection(algorithm.selector, counts[cell.ratio], cell.noise)
            groups[selection][algorithm.learner.key].append(cell)
        for selection, by_learner in groups.items():
            yield from self._on_prototypes(selection, list(by_learner.values()))

    def _selection(self, use: SelectorUse, n_prototypes: int, noise: int) -> Selection:
        if n_prototypes == self.ground.n_train and not use.method.chooses_size:
            return Selection(None, n_prototypes, None)
        return Selection(use.key, n_prototypes, noise if use.method.reads_labels else None)

    def _prototypes(self, use: SelectorUse, n_prototypes: int, noise: int) -> Timed[Ints]:
        selection = self._selection(use, n_prototypes, noise)
        if selection.selector is None:
            return Timed(np.arange(n_prototypes), 0.0)
        space = self.ground.space().value
        y = np.empty(0) if selection.noise is None else self.ground.labels(noise).value
        start = self._prototypes(use.start, n_prototypes, noise) if use.start else None

        def work() -> Ints:
            rng = selector_base.selection_rng(self.ground.seed, use.name, n_prototypes)
            first = start.value if start else None
            request = selector_base.Request(space, y, n_prototypes, rng, first, self.ground.classes)
            return use.method.select(request, **use.params)

        load(self.steps, use, "selector")
        rows, seconds = self.steps.shared(Step(selection, f"selector {use.name}", bool(use.code)), work)
        return Timed(rows, seconds + (start.seconds if start else 0.0))

    def _on_prototypes(self, selection: Selection, groups: list[list[Cell]]) -> Iterator[Outcome]:
        algorithms, first = self.design.algorithms, groups[0][0]
        try:
            prototypes = self._prototypes(algorithms[first.algorithm].selector, selection.n_prototypes, first.noise)
            space = self.ground.space().value
        except StepFailed as failure:
            yield Failed([cell for cells in groups for cell in cells], failure.cause)
            return
        by_preparation = defaultdict(list)
        largest_k = graph_k = 1
        for cells in groups:
            use = algorithms[cells[0].algorithm].learner
            least = use.method.least_prototypes(use.params)
            if least > len(prototypes.value):
                yield Skipped(cells)
                continue
            prepare, values = use.method.prepare, [use.params[name] for name in use.method.prepared_by]
            by_preparation[selection, prepare.__module__, prepare.__name__, repr(values)].append((use, cells))
            largest_k, graph_k = max(largest_k, least), max(graph_k, use.method.needs_graph * (least - 1))
        seed = self.ground.seed.child("learner")
        problem = Problem(space, prototypes.value, self.ground.n_classes, largest_k, seed, graph_k, self.ground.classes)
        for key, members in by_preparation.items():
            shared = _Shared(selection, problem, prototypes.seconds, Step(key, f"learner {members[0][0].name}", True))
            for use, cells in members:
                yield from self._learn(shared, use, cells)
            self.steps.forget(shared.preparing)  # a factorisation is as large as the distances

    def _learn(self, shared: _Shared, use: LearnerUse, cells: list[Cell]) -> Iterator[Outcome]:
        """All noise settings at once if the learner can; else, or if that fails, each by itself."""
        noises = list(dict.fromkeys(cell.noise for cell in cells))
        if use.method.batched and len(noises) > 1:
            with suppress(StepFailed):
                yield self._predicted(shared, use, cells)
                return
        for noise in noises:
            own = [cell for cell in cells if cell.noise == noise]
            try:
                yield self._predicted(shared, use, own)
            except StepFailed as failure:
                yield Failed(own, failure.cause)

    def _predicted(self, shared: _Shared, use: LearnerUse, cells: list[Cell]) -> Predicted:
        labels = {noise: self._labels(noise) for noise in dict.fromkeys(cell.noise for cell in cells)}
        learner, problem = use.method, shared.problem
        early = {param: use.params[param] for param in learner.prepared_by}
        late = {param: value for param, value in use.params.items() if param not in early}
        stacked = np.stack([y.value for y in labels.values()])
        load(self.steps, use, "learner")
        prepared = self.steps.shared(shared.preparing, lambda: learner.prepare(problem, **early))
        predictions = self.steps.run(
            Step((shared.selection, use.key, *labels), f"learner {use.name}", True),
            lambda: _finite(learner.predict(prepared.value, problem, stacked, **late)),
        )
        common = self.ground.space().seconds + problem.space.seconds
        times = {
            "time_prepare": [common + labels[cell.noise].seconds for cell in cells],
            "time_select": shared.select_seconds,
            "time_shared": prepared.seconds,
            "time_own": predictions.seconds / len(labels),
        }
        by_noise = {noise: y.value for noise, y in labels.items()}
        return Predicted(cells, shared.selection, problem.prototypes, by_noise, predictions.value, times)


def _finite(predictions: Predictions) -> Predictions:
    if not all(np.isfinite(values).all() for values in predictions if values is not None):
        raise ValueError("some predictions are NaN or infinite")
    return predictions
