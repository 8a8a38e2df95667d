"""What a trial stands on: the distances and the noisy labels of a split, or of an inner fold of one."""

from typing import Protocol

import numpy as np

from sweep.arrays import Ints, Labels
from sweep.data.dataset import Dataset
from sweep.data.prepare import prepare
from sweep.methods import hubness
from sweep.methods.classes import Classes
from sweep.methods.distances import Lookup, Points
from sweep.methods.noise.base import Request
from sweep.methods.space import Space
from sweep.seeds import Seed
from sweep.spec.settings import Use
from sweep.trial.block import Block, Design, Rows
from sweep.trial.steps import Step, StepFailed, Steps, Timed


class Ground(Protocol):
    steps: Steps
    seed: Seed
    n_train: int
    n_classes: int
    classes: Classes

    def space(self) -> Timed[Space]: ...

    def labels(self, noise: int) -> Timed[Labels]: ...


def space_of(data: Dataset, train: Ints, test: Ints) -> Space:
    distance = data.distance if data.matrix is None else Points(train, test, Lookup(data.matrix))
    return Space(*prepare(data, train, test), distance)


def load(steps: Steps, use: Use, role: str) -> None:
    """Imports count toward neither a method's time nor its timeout."""
    if use.method.load:
        steps.shared(Step(("load", role, use.name), f"importing {role} {use.name}"), use.method.load)


def _charged_apart(steps: Steps, space: Space) -> Space:
    """Distances are no step's own, and a search counts for every step that uses it."""
    steps.common_seconds = lambda: space.seconds - space.seconds_saved
    space.shared_work = steps.unlimited
    return space


class SplitGround:
    def __init__(self, data: Dataset, design: Design, block: Block, steps: Steps) -> None:
        self.steps, self._design, self._todo = steps, design, block.todo
        self.rows = Rows(data, design, block.split)
        self.seed = Seed((design.splitter.seed, data.name, *block.split))
        self.n_train, self.n_classes = len(self.rows.train), len(self.rows.classes)
        self.classes = Classes(data.classes, self.rows.classes)

    def space(self) -> Timed[Space]:
        def work() -> Space:
            space = space_of(self.rows.data, self.rows.train, self.rows.test)
            space.graph_k = max(self.rows.data.hubness_k, self._design.graph_k(self._todo, self.n_train))
            return _charged_apart(self.steps, space)

        return self.steps.shared(Step("space", "preparing the inputs"), work)

    def labels(self, noise: int) -> Timed[Labels]:
        setting, space = self._design.noises[noise], self.space().value
        model = setting.model

        def work() -> Labels:
            seeds = self.seed.child("noise", model.name), self.seed.child("perturbation")
            request = Request(space, self.rows.y, setting.rate, *seeds, self.classes)
            return model.method.corrupt(request, **model.params)

        load(self.steps, model, "noise")
        return self.steps.shared(Step(("noise", noise), f"noise {model.name}", bool(model.code)), work)

    def diagnostics(self, noise: int) -> dict[str, float]:
        """Empty if they cannot be had, which fails no cell."""
        k, y = self.rows.data.hubness_k, self.labels(noise).value
        if not 0 < k < self.n_train:
            return {}
        space, step = self.space().value, Step(("diagnostics", noise), "hubness diagnostics")
        try:
            return self.steps.shared(step, lambda: hubness.diagnose(*space.graph(np.arange(len(y)), k), y)).value
        except StepFailed:
            return {}


class FoldGround:
    """Keeps the outer split's scaling and noise; prototypes are selected anew."""

    def __init__(self, outer: Ground, fold: int, train: Ints, test: Ints) -> None:
        self._outer, self._train, self._test = outer, train, test
        self.steps, self.seed = outer.steps.within(fold), outer.seed.child("inner fold", fold)
        self.n_train, self.n_classes, self.classes = len(train), outer.n_classes, outer.classes

    def space(self) -> Timed[Space]:
        whole = self._outer.space().value
        step = Step("space", "preparing the inputs")
        return self.steps.shared(step, lambda: _charged_apart(self.steps, whole.part(self._train, self._test)))

    def labels(self, noise: int) -> Timed[Labels]:
        return Timed(self._outer.labels(noise).value[self._train], 0.0)
