"""What a learner gets, and what it gives."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from sweep.arrays import Floats, Ints, Labels, Mask
from sweep.methods.classes import NO_CLASSES, Classes
from sweep.methods.method import FREE, NO_RECORD, Cost, Method, Params, Record, Size
from sweep.methods.raw_inputs import RawInputs
from sweep.methods.selectors.base import Prototypes
from sweep.methods.space import Neighbours, Space
from sweep.seeds import NO_SEED, Seed, tie_places


@dataclass(frozen=True)
class Problem:
    """One set of prototypes in one split: everything that a learner needs except the labels."""

    space: Space
    prototypes: Prototypes
    # The prototypes that are nearest to each test row, and to each other; at least as deep as the learner needs.
    neighbours: Neighbours | None = None
    graph: Neighbours | None = None
    classes: Classes = NO_CLASSES
    seed: Seed = NO_SEED  # the same for every learner in the split
    raw: RawInputs | None = None  # of all the split's rows, if the learner needs them
    on_fit: Callable[[Any], None] | None = None  # is given the fitted outside estimator, which `sweep.cell` returns
    groups: Ints | None = None  # of all the split's training rows, like `raw`; `space.rows` are positions in it

    @property
    def n_classes(self) -> int:
        """Among the clean training labels; 0 for numbers."""
        return len(self.classes.dataset_codes)

    def winners(self, is_best: Mask) -> Ints:
        """One of the best classes along the last axis, by a seeded order: their codes follow that of the file."""
        order = tie_places(self.n_classes, self.space.seed)
        return np.asarray(order[is_best[..., order].argmax(axis=-1)])


class Predictions(NamedTuple):
    values: Labels  # (label sets, test rows)
    scores: Floats | None = None  # (label sets, test rows, classes)
    record: Record = NO_RECORD  # a learner's own; as a stage's value, the whole cell's


def joined(parts: list[Predictions], axis: int) -> Predictions:
    """Those of several label sets (axis 0) or bands of test rows (axis 1), as one."""
    if len(parts) == 1:
        return parts[0]
    values, scores, _ = zip(*parts, strict=True)
    return Predictions(np.concatenate(values, axis), None if scores[0] is None else np.concatenate(scores, axis))


# Predicts for a later problem, whose training rows are the prototypes alone. It can be pickled.
Fitted = Callable[[Problem], Predictions]


@dataclass(frozen=True, kw_only=True)
class Learner(Method):
    """A learner, in up to two steps, so that a costly first one is shared.

    `predict(problem, labels, **params)` takes the training labels of several noise settings, shape (label sets, n).
    Its `cost` is that of one label set.

    `prepare(problem, **those of the params in prepared_by)` sees no labels. Its result is shared by all cells with
    the same prototypes, function and such params. `predict` then gets that result first, and only the other params.

    `fit(problem, labels, **params)` is for `sweep.estimators`, if the learner looks at more than the prototypes. It
    does all that needs no test rows.
    """

    predict: Callable[..., Predictions]
    batched: bool = True  # else `predict` gets one label set at a time
    takes_weights: bool = False  # it heeds `problem.prototypes.weights`
    raw_outputs: bool = False  # its class scores are no probabilities, even where they happen to look so
    prepare: Callable[..., Any] | None = None
    prepared_by: tuple[str, ...] = ()
    preparing_cost: Callable[[Size, Params], Cost] = lambda size, params: FREE
    fit: Callable[..., Fitted] | None = None

    def prepared(self, problem: Problem, params: Params) -> Any:
        return self.prepare and self.prepare(problem, **{name: params[name] for name in self.prepared_by})

    def predicted(self, prepared: Any, problem: Problem, labels: Labels, params: Params) -> Predictions:
        if self.prepare is None:
            return self.predict(problem, labels, **params)
        others = {name: value for name, value in params.items() if name not in self.prepared_by}
        return self.predict(prepared, problem, labels, **others)


def linear_cost(seconds: float, seconds_per_prototype: float) -> Callable[[Size, Params], Cost]:
    return lambda size, params: Cost(seconds + seconds_per_prototype * size.n_prototypes)


BATCHED_COST = linear_cost(1e-4, 5e-8)


def one_hot(codes: Ints, n_classes: int) -> Floats:
    return np.asarray(codes[..., None] == np.arange(n_classes), np.float64)
