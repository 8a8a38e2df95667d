"""What a selector gets, and what it gives."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import TASKS, Floats, Inputs, Ints, Labels, Mask, Task
from sweep.methods.classes import NO_CLASSES, Classes
from sweep.methods.method import NO_RECORD, Method, Needs, Params, Record
from sweep.methods.space import Neighbours, Space


class GeneratedPoints(NamedTuple):
    inputs: Floats  # (K, p), on the scale of the space's `train_inputs`
    labels: Labels  # (K,)
    record: Record = NO_RECORD


@dataclass(frozen=True, eq=False)
class Selection:
    """What a selector or a filter may return in place of rows. Arrays are in the order in which it got the n rows.

    Parameters
    ----------
    rows : array of int, or mask of shape (n,), optional
        The rows to keep, by default all.
    labels : array of shape (n,), optional
        Corrected labels, in the form of ``y``. All that follows sees these. The test rows keep theirs.
    weights : array of shape (n,), optional
        Not negative. The learner gets them as ``sample_weight``, and if it takes none, the cell is skipped.
    suspicion : array of shape (n,), optional
        The higher, the more likely that the row's label is wrong. `suspicions` lists them, and the metrics
        ``detection_auc`` and ``detection_precision`` score them.
    record : dict of str to number, optional
        Each becomes the variable ``record_<name>``, which ``metric`` takes.
    """

    rows: Any = None
    labels: Any = None
    weights: Any = None
    suspicion: Any = None
    record: Record = field(default_factory=dict)

    def restored(self, order: Ints) -> "Selection":
        """For the rows as they were, before they were put into this order. `rows` stays in its own."""
        by_row = {"labels": self.labels, "weights": self.weights, "suspicion": self.suspicion}
        back = {name: values[np.argsort(order)] for name, values in by_row.items() if values is not None}
        return replace(self, rows=order[self.rows], **back)


class Prototypes(NamedTuple):
    """Training rows of a space: of the split's, or of one that is made of generated points."""

    space: Space  # with any labels and weights that the selector gave
    rows: Ints  # ascending
    suspicion: Floats | None = None  # of all the space's rows
    record: Record = NO_RECORD

    @classmethod
    def all_rows(cls, space: Space) -> "Prototypes":
        return cls(space, np.arange(space.n_train))

    @property
    def are_generated(self) -> bool:
        return self.space.is_generated

    @property
    def inputs(self) -> Inputs:
        return self.space.held.train[self.rows]

    @property
    def weights(self) -> Floats | None:
        return None if self.space.weights is None else self.space.weights[self.rows]

    def labels(self, label_sets: Labels) -> Labels:
        """Theirs, (label sets, K), under each set of the training rows' labels, (label sets, n)."""
        if self.space.own_labels is None:
            return label_sets[:, self.rows]
        return np.tile(self.space.own_labels[self.rows], (len(label_sets), 1))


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

    def in_tie_order(self) -> "SelectorRequest":
        order, space = self.space.tie_order, self.space.for_visiting

        def by_row(values: NDArray[Any] | None) -> Any:
            return values if values is None or not len(values) else values[order]

        return replace(
            self,
            space=space,
            y=by_row(self.y),
            clean_y=by_row(self.clean_y),
            corrupted=by_row(self.corrupted),
            groups=by_row(self.groups),
            rows=by_row(self.rows),
            start=self.start and Prototypes(space, np.flatnonzero(np.isin(order, self.start.rows))),
            graph=self.graph and self.graph.reordered(order),
        )


@dataclass(frozen=True, kw_only=True)
class Selector(Method):
    # (request, **params) to training rows, to a selection whose rows are such, or to points.
    select: Callable[..., Ints | Selection | GeneratedPoints]
    chooses_size: bool = False  # it ignores K, and so runs at ratio 1 only
    generates: bool = False  # it returns points
    takes_means: bool = False  # so it needs coordinates, as one that generates does
    ranks: bool = False  # it returns K or more rows, the best first, in an order that K does not affect
    visits_rows: bool = False  # it takes the rows in turn, or lets the lower one win: see `Space.for_visiting`
    only_at_ratio_one: bool = False
    only_as_filter: bool = False  # and it comes first: neither the space nor tuning sees the other rows
    caution: Callable[[Params, Params], str | None] = lambda params, learner_params: None  # told before a run
    starts_from: Callable[[Params], str | None] = lambda params: None
    # From (needs, n, K) to its needs at that size, if it takes all distances from a matrix or through a graph.
    sized_needs: Callable[[Needs, int, int], Needs] | None = None

    def tasks_with(self, params: Params) -> tuple[Task, ...]:
        if self._has_budgets(params):
            return ("classification",)
        return TASKS if "bins" in self.parameters and params["bins"] else self.tasks

    def ranks_with(self, params: Params) -> bool:
        return self.ranks and not self._has_budgets(params)

    def _has_budgets(self, params: Params) -> bool:
        return "per_class" in self.parameters and params["per_class"] != "none"

    def selected(self, request: SelectorRequest, params: Params) -> Selection | GeneratedPoints:
        """Its rows ascend, unless it ranks them."""
        reorders = self.visits_rows and request.space.has_ties
        chosen = self.select(request.in_tie_order() if reorders else request, **params)
        if isinstance(chosen, GeneratedPoints):
            return chosen
        chosen = chosen if isinstance(chosen, Selection) else Selection(chosen)
        chosen = chosen.restored(request.space.tie_order) if reorders else chosen
        return chosen if self.ranks_with(params) else replace(chosen, rows=np.sort(chosen.rows))

    def keeps_all(self, n_prototypes: int, n_train: int) -> bool:
        """Whether its result is known without calling it."""
        return n_prototypes >= n_train and not self.chooses_size

    def runs_at(self, ratio: float) -> bool:
        return ratio == 1 or not (self.only_at_ratio_one or self.chooses_size)


def prototype_count(ratio: float, n_train: int) -> int:
    return max(1, round(ratio * n_train))
