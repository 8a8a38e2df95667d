"""What a worker is asked to do."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sweep.arrays import Ints, Labels, Mask, by_first_appearance
from sweep.data.dataset import Dataset
from sweep.data.splits import Split, Splitter
from sweep.spec.settings import Algorithm, Noise, outside_code


@dataclass(frozen=True)
class Design:
    """The part of a spec that all blocks share."""

    splitter: Splitter
    ratios: list[float]
    algorithms: list[Algorithm]
    noises: list[Noise]
    predictions: bool
    timeout: float | None = None
    fail_fast: bool = False
    run: str = ""  # tells one run from another on a shared cluster

    @cached_property
    def needs_isolation(self) -> bool:
        return self.timeout is not None or bool(outside_code(self.algorithms, self.noises))

    def graph_k(self, todo: Mask, n_train: int) -> int:
        """The deepest that a built-in learner or noise model of these cells looks into the graph of all rows."""
        algorithms = [own for i, own in enumerate(self.algorithms) if todo[:, i].any()]
        learners = [use for own in algorithms for use in own.candidates or [own.learner] if use.method.needs_graph]
        models = [own.model for i, own in enumerate(self.noises) if todo[..., i].any()]
        needs = [use.method.least_prototypes(use.params) for use in learners]
        needs += [use.method.least_rows(use.params) for use in models]
        return max(rows for rows in needs if rows <= n_train) - 1

    @property
    def files(self) -> dict[str, bytes]:
        """The modules from beside the spec."""
        codes = outside_code(self.algorithms, self.noises)
        return {name: content for code in codes for name, content in code.files.items()}


@dataclass(frozen=True)
class Block:
    """Cells of one dataset and split. Positions are in the spec's axes."""

    dataset_position: int
    split_position: int
    split: Split
    todo: Mask  # (ratio, algorithm, noise)
    suspect: bool = False  # it was on a worker that died


class Rows:
    """The rows of one split, and the training labels as methods see them."""

    def __init__(self, data: Dataset, design: Design, split: Split) -> None:
        self.data = data
        self.train, self.test = design.splitter.rows(data, split)

    @cached_property
    def _coded(self) -> tuple[Labels, Ints]:
        # Numbered by the training rows alone, so that neither class names nor test labels sway a method.
        y = self.data.target[self.train]
        return by_first_appearance(y) if self.data.classes else (y, np.empty(0, np.int64))

    @property
    def y(self) -> Labels:
        return self._coded[0]

    @property
    def classes(self) -> Ints:
        """For each code in `y`, the class's position among the dataset's."""
        return self._coded[1]

    def decoded(self, labels: Labels) -> Labels:
        return self.classes[labels] if self.data.classes else labels
