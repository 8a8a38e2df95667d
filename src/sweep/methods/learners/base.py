from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from sweep.arrays import Floats, Ints, Labels
from sweep.methods.classes import NO_CLASSES, Classes
from sweep.methods.parameters import Method, Params
from sweep.methods.space import Space
from sweep.seeds import NO_SEED, Seed


@dataclass(frozen=True)
class Problem:
    """One set of prototypes in one split: everything that a learner needs except the labels."""

    space: Space
    prototypes: Ints  # ascending training rows
    n_classes: int  # among the clean training labels; 0 for numbers
    largest_k: int  # of any learner on these prototypes, so that one search serves all
    seed: Seed = NO_SEED  # the same for every learner in the split
    graph_k: int = 1  # the largest k of those among them that need the graph
    classes: Classes = NO_CLASSES


class Predictions(NamedTuple):
    values: Labels  # (label sets, test rows)
    scores: Floats | None = None  # (label sets, test rows, classes)


# Predicts for a later problem, whose training rows are the prototypes alone. It can be pickled.
Fitted = Callable[[Problem], Predictions]


@dataclass(frozen=True, kw_only=True)
class Learner(Method):
    """A learner in two steps, so that the costly one is shared.

    `prepare(problem, **those of the params in prepared_by)` sees no labels. Its result is shared by all
    cells with the same prototypes, function and such params. `predict(prepared, problem, labels,
    **the other params)` takes the training labels of several noise settings, shape (label sets, n).

    `fit(problem, labels, **params)` cuts the same work in another place, for `sweep.estimators`: it does
    all that needs no test rows.
    """

    prepare: Callable[..., Any]
    prepared_by: tuple[str, ...] = ()
    predict: Callable[..., Predictions]
    fit: Callable[..., Fitted] | None = None
    batched: bool = True  # else `predict` gets one label set at a time
    least_prototypes: Callable[[Params], int] = lambda params: 1
    needs_matrix: bool = False
    needs_graph: bool = False  # of the prototypes' neighbours among themselves
    needs_inputs: bool = False  # it works on the inputs themselves, not on distances


def one_hot(codes: Ints, n_classes: int) -> Floats:
    return np.asarray(codes[..., None] == np.arange(n_classes), np.float64)
