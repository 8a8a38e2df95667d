from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sweep.arrays import Ints, Labels
from sweep.methods.classes import NO_CLASSES, Classes
from sweep.methods.parameters import Method, Params
from sweep.methods.space import Space
from sweep.seeds import Seed


@dataclass(frozen=True)
class Request:
    """What a selector works from."""

    space: Space
    y: Labels  # after the noise; empty unless the selector reads labels
    n_prototypes: int
    rng: np.random.Generator
    # The rows chosen by the selector that this one starts from, if there is one.
    start: Ints | None = None
    classes: Classes = NO_CLASSES


@dataclass(frozen=True, kw_only=True)
class Selector(Method):
    select: Callable[..., Ints]  # (request, **params) to ascending training rows
    reads_labels: bool = False
    needs_matrix: bool = True
    only_at_ratio_one: bool = False
    chooses_size: bool = False
    starts_from: Callable[[Params], str | None] = lambda params: None


def prototype_count(ratio: float, n_train: int) -> int:
    return max(1, round(ratio * n_train))


def selection_rng(split: Seed, selector: str, n_prototypes: int) -> np.random.Generator:
    return split.child("selection", selector, n_prototypes).rng()
