"""What a selector gets, and what it gives."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import TASKS, Floats, Inputs, Ints, Labels, Mask, Task
from sweep.methods.classes import NO_CLASSES, Classes
from sweep.methods.method import Method, Needs, Params
from sweep.methods.space import Neighbours, Space


class GeneratedPoints(NamedTuple):
    inputs: Floats  # (K, p), on the scale of the space's `train_inputs`
    labels: Labels  # (K,)


class Prototypes(NamedTuple):
    """Training rows of a space: of the split's, or of one that is made of generated points."""

    space: Space
    rows: Ints  # ascending

    @classmethod
    def all_rows(cls, space: Space) -> "Prototypes":
        return cls(space, np.arange(space.n_train))

    @property
    def are_generated(self) -> bool:
        return self.space.generated_labels is not None

    @property
    def inputs(self) -> Inputs:
        return self.space.held.train[self.rows]

    def labels(self, label_sets: Labels) -> Labels:
        """Theirs, (label sets, K), under each set of the training rows' labels, (label sets, n)."""
        if self.space.generated_labels is None:
            return label_sets[:, self.rows]
        return np.tile(self.space.generated_labels[self.rows], (len(label_sets), 1))


@dataclass(frozen=True)
class SelectorRequest:
    space: Space
    y: Labels  # after the noise; empty unless the selector needs labels
    n_prototypes: int
    rng: np.random.Generator
    start: Prototypes | None = None  # of the selector that this one starts from
    graph: Neighbours | None = None  # of all rows: at least as deep as the selector needs, or else all others
    classes: Classes = NO_CLASSES
    clean_y: Labels | None = None
    corrupted: Mask | None = None
    groups: Ints | None = None  # of the space's rows, if they have any
    rows: Ints | None = None  # their numbers in the file


@dataclass(frozen=True, kw_only=True)
class Selector(Method):
    select: Callable[..., Ints | GeneratedPoints]  # (request, **params) to ascending training rows, or to points
    chooses_size: bool = False  # it ignores K, and so runs at ratio 1 only
    generates: bool = False  # it returns points
    ranks: bool = False  # it returns K or more rows, the best first, in an order that K does not affect
    visits_rows: bool = False  # it takes the rows in turn, or lets the lower one win: see `Space.for_visiting`
    only_at_ratio_one: bool = False
    only_as_filter: bool = False  # and it comes first: neither the space nor tuning sees the other rows
    caution: Callable[[Params, Params], str | None] = lambda params, learner_params: None  # told before a run
    starts_from: Callable[[Params], str | None] = lambda params: None
    # From (needs, n, K) to its needs at that size, if it takes all distances from a matrix or through a graph.
    sized_needs: Callable[[Needs, int, int], Needs] | None = None

    def tasks_with(self, params: Params) -> tuple[Task, ...]:
        return TASKS if "bins" in self.parameters and params["bins"] else self.tasks

    def selected(self, request: SelectorRequest, params: Params) -> Ints | GeneratedPoints:
        space = request.space
        if not (self.visits_rows and space.has_ties):
            return self.select(request, **params)
        order, start = space.tie_order, request.start

        def by_row(values: NDArray[Any] | None) -> Any:
            return values if values is None or not len(values) else values[order]

        reordered = replace(
            request,
            space=space.for_visiting,
            y=by_row(request.y),
            clean_y=by_row(request.clean_y),
            corrupted=by_row(request.corrupted),
            groups=by_row(request.groups),
            rows=by_row(request.rows),
            start=start and Prototypes(space.for_visiting, np.flatnonzero(np.isin(order, start.rows))),
            graph=request.graph and request.graph.reordered(order),
        )
        chosen = self.select(reordered, **params)
        if isinstance(chosen, GeneratedPoints):
            return chosen
        return order[chosen] if self.ranks else np.sort(order[chosen])

    def keeps_all(self, n_prototypes: int, n_train: int) -> bool:
        """Whether its result is known without calling it."""
        return n_prototypes >= n_train and not self.chooses_size

    def runs_at(self, ratio: float) -> bool:
        return ratio == 1 or not (self.only_at_ratio_one or self.chooses_size)


def prototype_count(ratio: float, n_train: int) -> int:
    return max(1, round(ratio * n_train))
