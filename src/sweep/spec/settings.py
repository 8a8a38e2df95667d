"""The points of the algorithm and noise axes. Free of Pydantic, since workers receive them."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from sweep.methods.learners import LEARNERS
from sweep.methods.learners.base import Learner
from sweep.methods.noise import NOISE_MODELS
from sweep.methods.noise.base import NoiseModel
from sweep.methods.outside.code import Code
from sweep.methods.outside.estimators import as_learner
from sweep.methods.outside.functions import as_noise_model, as_selector
from sweep.methods.outside.revisions import installed_revision
from sweep.methods.parameters import Correction, Method
from sweep.methods.selectors import SELECTORS
from sweep.methods.selectors.base import Selector

TUNING_FOLDS = 5
TUNING_REVISION = 1


def task_revision(method: str, task: str) -> str:
    return f"{method} for {task}"


@dataclass(frozen=True)
class Use:
    """A method by name, with the parameters that its label spells out."""

    name: str
    given: dict[str, Any]
    code: Code | None = None  # if it is not built in
    # Outside code gets what the spec says, defaults included: its own are not for us to fill in.
    arguments: dict[str, Any] | None = None

    @property
    def method(self) -> Method:
        raise NotImplementedError

    @cached_property
    def params(self) -> dict[str, Any]:
        return self.method.defaults | self.given if self.arguments is None else self.arguments

    @property
    def corrections(self) -> dict[str, Correction]:
        """By the name that each has among the cube's revisions."""
        method = self.method
        return {task_revision(self.name, fix.task): fix for fix in method.corrections if fix.task in method.tasks}

    @property
    def revisions(self) -> dict[str, int | str]:
        return {self.name: self.method.revision} | {name: fix.revision for name, fix in self.corrections.items()}

    @cached_property
    def key(self) -> str:
        return json.dumps([self.name, self.given], sort_keys=True)


class LearnerUse(Use):
    @property
    def method(self) -> Learner:
        return as_learner(self.code) if self.code else LEARNERS[self.name]


class SelectorUse(Use):
    @property
    def method(self) -> Selector:
        return as_selector(self.code) if self.code else SELECTORS[self.name]

    @property
    def start(self) -> "SelectorUse | None":
        name = self.method.starts_from(self.params)
        return SelectorUse(name, {}) if name else None


class NoiseUse(Use):
    @property
    def method(self) -> NoiseModel:
        return as_noise_model(self.code) if self.code else NOISE_MODELS[self.name]


@dataclass(frozen=True)
class Algorithm:
    label: str
    learner: LearnerUse
    selector: SelectorUse
    tune: dict[str, list[Any]] = field(default_factory=dict)  # names and values both sorted
    candidates: tuple[LearnerUse, ...] = ()  # the learner with each combination of those, the last name varying fastest

    @property
    def definition(self) -> dict[str, Any]:
        return {
            "learner": self.learner.name,
            "params": self.learner.given,
            "selector": self.selector.name,
            "selector_params": self.selector.given,
        } | ({"tune": self.tune} if self.tune else {})

    @property
    def uses(self) -> list[Use]:
        return [use for use in (self.learner, self.selector, self.selector.start) if use]

    @property
    def revisions(self) -> dict[str, int | str]:
        tuning = {"tuning": TUNING_REVISION} if self.tune else {}
        return {name: number for use in self.uses for name, number in use.revisions.items()} | self.packages | tuning

    @property
    def packages(self) -> dict[str, str]:
        """The installed packages that a built-in learner's results depend on."""
        return {name: installed_revision(name) or "" for name in self.learner.method.packages}


@dataclass(frozen=True)
class Noise:
    label: str
    model: NoiseUse
    rate: float

    @property
    def definition(self) -> dict[str, Any]:
        return {"model": self.model.name, "rate": self.rate, "params": self.model.given}

    @property
    def revisions(self) -> dict[str, int | str]:
        return self.model.revisions


def outside_code(algorithms: list[Algorithm], noises: list[Noise]) -> list[Code]:
    uses = [*(use for own in algorithms for use in (own.learner, own.selector)), *(own.model for own in noises)]
    return list(dict.fromkeys(use.code for use in uses if use.code))
