"""The protocol of one block: split, scale, corrupt, select, fit and predict, each done once."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from sweep.arrays import Ints, Labels
from sweep.data.dataset import Dataset
from sweep.data.prepare import prepare
from sweep.methods.learners.base import Predictions, Problem
from sweep.methods.noise import base as noise_base
from sweep.methods.selectors import base as selector_base
from sweep.methods.space import Space
from sweep.seeds import Seed
from sweep.spec.settings import LearnerUse, SelectorUse, Use
from sweep.trial.block import Block, Design, Rows
from sweep.trial.outcomes import Cell, Failed, Outcome, Predicted, Selection, Skipped
from sweep.trial.steps import Step, StepFailed, Steps, Timed


class _Shared(NamedTuple):
    """What learners with the same prototypes and the same preparation have in common."""

    selection: Selection
    problem: Problem
    select_seconds: float
    preparing: Step


class Trial:
    def __init__(self, data: Dataset, design: Design, block: Block, steps: Steps) -> None:
        self.design, self.block, self.steps = design, block, steps
        self.rows = Rows(data, design, block.split)
        self.seed = Seed((design.splitter.seed, data.name, *block.split))

    def outcomes(self) -> Iterator[Outcome]:
        """Every cell of the block, once. A failed step fails only the cells that need it."""
        groups: dict[Selection, dict[str, list[Cell]]] = defaultdict(lambda: defaultdict(list))
        counts = [selector_base.prototype_count(ratio, len(self.rows.train)) for ratio in self.design.ratios]
        for cell in map(Cell._make, np.argwhere(self.block.todo).tolist()):
            algorithm = self.design.algorithms[cell.algorithm]
            selection = self._selection(algorithm.selector, counts[cell.ratio], cell.noise)
            groups[selection][algorithm.learner.key].append(cell)
        for selection, by_learner in groups.items():
            yield from self._on_prototypes(selection, list(by_learner.values()))

    def _selection(self, use: SelectorUse, n_prototypes: int, noise: int) -> Selection:
        if n_prototypes == len(self.rows.train) and not use.method.chooses_size:
            return Selection(None, n_prototypes, None)
        return Selection(use.key, n_prototypes, noise if use.method.reads_labels else None)

    def _space(self) -> Timed[Space]:
        def work() -> Space:
            space = Space(*prepare(self.rows.data, self.rows.train, self.rows.test))
            self.steps.common_seconds = lambda: space.seconds
            return space

        return self.steps.shared(Step("space", "preparing the inputs"), work)

    def _labels(self, position: int) -> Timed[Labels]:
        noise, space = self.design.noises[position], self._space().value

        def work() -> Labels:
            seeds = self.seed.child("noise", noise.model.name), self.seed.child("perturbation")
            request = noise_base.Request(space, self.rows.y, noise.rate, *seeds)
            return noise.model.method.corrupt(request, **noise.model.params)

        self._load(noise.model, "noise")
        return self.steps.shared(Step(("noise", position), f"noise {noise.model.name}", bool(noise.model.code)), work)

    def _prototypes(self, use: SelectorUse, n_prototypes: int, noise: int) -> Timed[Ints]:
        selection = self._selection(use, n_prototypes, noise)
        if selection.selector is None:
            return Timed(np.arange(n_prototypes), 0.0)
        space = self._space().value
        y = self.rows.y if selection.noise is None else self._labels(noise).value
        start = self._prototypes(use.start, n_prototypes, noise) if use.start else None

        def work() -> Ints:
            rng = self.seed.child("selection", use.name, n_prototypes).rng()
            request = selector_base.Request(space, y, n_prototypes, rng, start.value if start else None)
            return use.method.select(request, **use.params)

        self._load(use, "selector")
        rows, seconds = self.steps.shared(Step(selection, f"selector {use.name}", bool(use.code)), work)
        return Timed(rows, seconds + (start.seconds if start else 0.0))

    def _on_prototypes(self, selection: Selection, groups: list[list[Cell]]) -> Iterator[Outcome]:
        algorithms, first = self.design.algorithms, groups[0][0]
        try:
            prototypes = self._prototypes(algorithms[first.algorithm].selector, selection.n_prototypes, first.noise)
            space = self._space().value
        except StepFailed as failure:
            yield Failed([cell for cells in groups for cell in cells], failure.cause)
            return
        by_preparation = defaultdict(list)
        largest_k = 1
        for cells in groups:
            use = algorithms[cells[0].algorithm].learner
            least = use.method.least_prototypes(use.params)
            if least > len(prototypes.value):
                yield Skipped(cells)
                continue
            prepare, values = use.method.prepare, [use.params[name] for name in use.method.prepared_by]
            by_preparation[selection, prepare.__module__, prepare.__name__, repr(values)].append((use, cells))
            largest_k = max(largest_k, least)
        problem = Problem(space, prototypes.value, len(self.rows.classes), largest_k, self.seed.child("learner"))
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
        self._load(use, "learner")
        prepared = self.steps.shared(shared.preparing, lambda: learner.prepare(problem, **early))
        predictions = self.steps.run(
            Step((shared.selection, use.key, *labels), f"learner {use.name}", True),
            lambda: _finite(learner.predict(prepared.value, problem, stacked, **late)),
        )
        common = self._space().seconds + problem.space.seconds
        times = {
            "time_prepare": [common + labels[cell.noise].seconds for cell in cells],
            "time_select": shared.select_seconds,
            "time_shared": prepared.seconds,
            "time_own": predictions.seconds / len(labels),
        }
        by_noise = {noise: y.value for noise, y in labels.items()}
        return Predicted(cells, shared.selection, problem.prototypes, by_noise, predictions.value, times)

    def _load(self, use: Use, role: str) -> None:
        """Imports count toward neither a method's time nor its timeout."""
        if use.method.load:
            self.steps.shared(Step(("load", role, use.name), f"importing {role} {use.name}"), use.method.load)


def _finite(predictions: Predictions) -> Predictions:
    if not all(np.isfinite(values).all() for values in predictions if values is not None):
        raise ValueError("some predictions are NaN or infinite")
    return predictions
