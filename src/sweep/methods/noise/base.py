"""What a noise model gets, and the draws that the built-in ones share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from sweep.arrays import Floats, Ints, Labels, Task, task_of
from sweep.methods.classes import NO_CLASSES, Classes
from sweep.methods.method import Method
from sweep.methods.space import Neighbours, Space
from sweep.seeds import Seed, exponential, normal


@dataclass(frozen=True)
class NoiseRequest:
    """Neither seed depends on the rate or the parameters."""

    space: Space
    y: Labels  # classes are coded 0 to C − 1, and all occur
    rate: float
    model_seed: Seed  # for the order in which rows are hit
    split_seed: Seed  # for what a row becomes once hit, the same under every model
    graph: Neighbours | None = None  # of all rows, at least as deep as the model needs
    inputs: Floats | None = None  # if it needs them: a copy, before imputing, encoding and scaling
    classes: Classes = NO_CLASSES


@dataclass(frozen=True, kw_only=True)
class NoiseModel(Method):
    corrupt: Callable[..., Labels]  # (request, **params) to new labels
    changes_inputs: bool = False  # it returns new inputs instead, and so must need them
    takes_rate: bool = True
    # By task, the model that `robustness` compares it with. Empty for the controls themselves.
    control: Mapping[Task, str] = field(default_factory=dict)


def weighted_order(weights: Floats | Ints, rng: np.random.Generator) -> Ints:
    """Successive weighted draws without replacement, as a race of exponential clocks."""
    return np.argsort(exponential(len(weights), rng) / weights, kind="stable")


def perturbed(y: Labels, sigma: float, rng: np.random.Generator) -> Labels:
    """What each label becomes if its row is hit."""
    if task_of(y) == "regression":
        # A power of two changes no digit, and keeps the squares of tiny labels from vanishing.
        power = np.frexp(y.max() - y.min())[1]
        spread = float(np.ldexp(np.ldexp(y, -power).std(), power)) if y.min() < y.max() else 0.0
        return np.asarray(y + sigma * spread * normal(len(y), rng))
    n_classes = int(y.max()) + 1
    return np.asarray((y + 1 + (rng.random(len(y)) * (n_classes - 1)).astype(np.int64)) % n_classes)


def corrupt_by_weight(request: NoiseRequest, weights: Floats | Ints, sigma: float) -> Labels:
    y = request.y
    hit = weighted_order(weights, request.model_seed.rng())[: round(request.rate * len(y))]
    labels = y.copy()
    labels[hit] = perturbed(y, sigma, request.split_seed.rng())[hit]
    return labels
