"""What becomes of a block's cells."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from sweep.arrays import Ints, Labels
from sweep.methods.learners.base import Predictions
from sweep.schema import Cause


class Cell(NamedTuple):
    ratio: int
    algorithm: int
    noise: int


class Selection(NamedTuple):
    """Cells with the same selection have the same prototypes."""

    selector: str | None  # its key; None for all rows
    n_prototypes: int
    noise: int | None  # whose labels it reads


@dataclass
class Predicted:
    """Cells that share their prototypes and their learner."""

    cells: list[Cell]
    selection: Selection
    prototypes: Ints
    labels: dict[int, Labels]  # by noise, in the order of the predictions
    predictions: Predictions
    values: dict[str, Any]  # by variable of the cube: one for all the cells, or one for each


@dataclass
class Failed:
    cells: list[Cell]
    cause: Cause


@dataclass
class Skipped:
    """A selector that chooses its own size kept too few prototypes for these."""

    cells: list[Cell]


Outcome = Predicted | Failed | Skipped
