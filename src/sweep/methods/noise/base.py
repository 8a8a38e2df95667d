"""What a noise model gets, and the draws that the built-in ones share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from sweep.arrays import Floats, Ints, Labels, Task, task_of
from sweep.methods.classes import NO_CLASSES, Classes
from sweep.methods.method import Method, Params
from sweep.methods.space import Neighbours, Space
from sweep.seeds import Seed, exponential, normal


@dataclass(frozen=True)
class NoiseRequest:
    """Neither seed depends on the rate or the parameters."""

    space: Space
    y: Labels  # classes are coded 0 to C − 1, and all occur
    rate: float  # NaN if the model needs none, and was given none
    model_seed: Seed  # for the order in which rows are hit
    split_seed: Seed  # for what a row becomes once hit, the same under every model
    graph: Neighbours | None = None  # of all rows, at least as deep as the model needs
    inputs: Floats | None = None  # if it needs them: a copy, before imputing, encoding and scaling
    classes: Classes = NO_CLASSES
    categorical: frozenset[int] = frozenset()  # the columns of `inputs` that hold codes
    groups: Ints | None = None  # of the rows, if they have any
    rows: Ints | None = None  # their numbers in the file
    other_labels: Mapping[str, Floats] = field(default_factory=dict)  # as in `Dataset`

    @property
    def n_hit(self) -> int:
        return round(self.rate * len(self.y))


class TrainingClasses(NamedTuple):
    """The dataset's classes, sorted, and how many training rows of a split each has. Some may have none."""

    names: tuple[str, ...]
    counts: Ints

    @classmethod
    def of(cls, names: tuple[str, ...], dataset_codes: Ints) -> "TrainingClasses":
        return cls(names, np.bincount(dataset_codes, minlength=len(names)))

    @classmethod
    def one_of_each(cls, names: tuple[str, ...]) -> "TrainingClasses":
        """With these, and at rate 0, a model can object only to the names."""
        return cls(names, np.ones(len(names), np.int64))


@dataclass(frozen=True, kw_only=True)
class NoiseModel(Method):
    corrupt: Callable[..., Labels]  # (request, **params) to new labels
    changes_inputs: bool = False  # it returns new inputs instead, and so must need them
    takes_rate: bool = True
    needs_rate: bool = True  # if it takes one
    # By task, the model that `robustness` compares it with. Empty for the controls themselves.
    control: Mapping[Task, str] = field(default_factory=dict)
    # (classes, rate, parameters) to why it cannot run on a split of a dataset with classes. Asked before the run.
    objection: Callable[[TrainingClasses, float, Params], str | None] | None = None


def weighted_order(weights: Floats | Ints, rng: np.random.Generator) -> Ints:
    """Successive weighted draws without replacement, as a race of exponential clocks."""
    with np.errstate(divide="ignore", invalid="ignore"):  # a weight of 0 comes last
        return np.argsort(exponential(len(weights), rng) / weights, kind="stable")


def rows_hit(request: NoiseRequest, weights: Floats | Ints | None = None) -> Ints:
    """The start of the model's one order of rows, so a higher rate only adds rows. Without weights, all are equal."""
    weights = np.ones(len(request.y)) if weights is None else weights
    return weighted_order(weights, request.model_seed.rng())[: request.n_hit]


def other_codes(codes: Ints, rng: np.random.Generator) -> Ints:
    """For each code, one of the others, all equally likely. If there is no other, it stays."""
    n_codes = int(codes.max()) + 1
    return np.asarray((codes + 1 + (rng.random(len(codes)) * (n_codes - 1)).astype(np.int64)) % n_codes)


def uniform_in_range(values: Floats, rng: np.random.Generator) -> Floats:
    """For each value, a draw between the least and the greatest."""
    return np.asarray(values.min() + np.ptp(values) * rng.random(len(values)))


def perturbed(y: Labels, sigma: float, rng: np.random.Generator) -> Labels:
    """What each label becomes if its row is hit."""
    if task_of(y) == "regression":
        # A power of two changes no digit, and keeps the squares of tiny labels from vanishing.
        power = np.frexp(y.max() - y.min())[1]
        spread = float(np.ldexp(np.ldexp(y, -power).std(), power)) if y.min() < y.max() else 0.0
        return np.asarray(y + sigma * spread * normal(len(y), rng))
    return other_codes(y, rng)


def corrupt_by_weight(request: NoiseRequest, weights: Floats | Ints, sigma: float) -> Labels:
    y, hit = request.y, rows_hit(request, weights)
    labels = y.copy()
    labels[hit] = perturbed(y, sigma, request.split_seed.rng())[hit]
    return labels
