"""What a worker is asked to do, and the data of one split that it starts from."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sweep.arrays import Floats, Ints, Mask, by_first_appearance, dense
from sweep.chain.settings import DATASET_SPACE, Algorithm, Noise, methods_of, on_dataset
from sweep.chain.stages import DiagnosticsStage, LearnerStage, SplitData, chain, diagnostics, given_rows
from sweep.data.dataset import Dataset
from sweep.data.prepare import prepare_with_origins
from sweep.data.splits import Split, Splitter
from sweep.methods.classes import NO_CLASSES, Classes
from sweep.methods.distances import Lookup, Points, mixed_points, taught
from sweep.methods.mixed_distances import MIXED_DISTANCES
from sweep.methods.raw_inputs import RawInputs
from sweep.methods.space import Columns, Space
from sweep.plugins.code import Code
from sweep.seeds import Seed

if TYPE_CHECKING:
    from sweep.spec.load import Spec


@dataclass(frozen=True)
class Design:
    """The part of a spec that all blocks share."""

    splitter: Splitter
    ratios: list[float]
    algorithms: list[Algorithm]
    noises: list[Noise]
    predictions: bool
    timed: bool
    timeout: float | None
    fail_fast: bool
    run: str  # tells one run from another on a shared cluster

    @classmethod
    def of(cls, spec: "Spec", fail_fast: bool = False, run: str = "") -> "Design":
        axes = spec.ratios, spec.algorithms, spec.noises
        return cls(spec.splitter, *axes, spec.predictions, spec.timed, spec.timeout, fail_fast, run)

    @cached_property
    def outside_code(self) -> list[Code]:
        return list(dict.fromkeys(method.code for method in methods_of(self.algorithms, self.noises) if method.code))

    @cached_property
    def threads(self) -> Ints:
        """By algorithm."""
        return np.array([algorithm.threads for algorithm in self.algorithms])

    @cached_property
    def needs_isolation(self) -> bool:
        return self.timeout is not None or bool(self.outside_code) or bool((self.threads > 1).any())

    def algorithm_on(self, data: Dataset, cell: "Cell") -> Algorithm:
        return on_dataset(self.algorithms[cell.algorithm], data.scale, data.distance)

    def chains(self, data: Dataset, cell: "Cell", n_train: int) -> list[LearnerStage]:
        """The cell's chain or, if it is tuned, one for each candidate."""
        algorithm, noise, ratio = self.algorithm_on(data, cell), self.noises[cell.noise], self.ratios[cell.ratio]
        return [chain(variant, noise, ratio, n_train) for variant in algorithm.variants]

    def diagnostics(self, data: Dataset, cell: "Cell", n_train: int) -> tuple[DiagnosticsStage, ...]:
        """In the dataset's space and in the algorithm's, which may be the same; none if they are off."""
        if not 0 < data.hubness_k < n_train:
            return ()
        noise, algorithm, k = self.noises[cell.noise], self.algorithm_on(data, cell), data.hubness_k
        plain = DATASET_SPACE.on_dataset(data.scale, data.distance)
        return diagnostics(noise, k, plain), diagnostics(noise, k, algorithm.space, given_rows(algorithm, noise))


class Cell(NamedTuple):
    """Positions in the spec's axes, within a block."""

    ratio: int
    algorithm: int
    noise: int


def cells_in(todo: Mask) -> Iterator[Cell]:
    return map(Cell._make, np.argwhere(todo).tolist())


def mask_of(cells: list[Cell], shape: tuple[int, ...]) -> Mask:
    mask = np.zeros(shape, bool)
    mask[tuple(np.reshape(np.array(cells, np.int64), (-1, 3)).T)] = True
    return mask


class Patience(NamedTuple):
    """When a block that takes longer than was thought hands its remaining cells back, to be cut anew."""

    seconds: float
    most_repeated: float  # of the rest's time, for computing again the stages that are given up
    since: float = 0.0  # by the worker's monotonic clock


@dataclass(frozen=True)
class Block:
    """Cells of one dataset and split. Positions are in the spec's axes."""

    dataset_position: int
    split_position: int
    split: Split
    todo: Mask  # (ratio, algorithm, noise)
    suspect: bool = False  # it was on a worker that died
    only_diagnostics: bool = False  # the cells are done already
    patience: Patience | None = None  # the worker adds it; without it, the block gives no `News`


class SplitRows(NamedTuple):
    data: Dataset
    train: Ints
    test: Ints
    seed: Seed

    @classmethod
    def of(cls, data: Dataset, splitter: Splitter, split: Split) -> "SplitRows":
        return cls(data, *splitter.rows(data, split), Seed((splitter.seed, data.name, *split)))

    def split_data(self) -> SplitData:
        y, classes = self.data.target[self.train], NO_CLASSES
        if self.data.classes:
            y, dataset_codes = by_first_appearance(y)
            classes = Classes(self.data.classes, dataset_codes)
        categorical = frozenset(self.data.categories)
        groups = None if self.data.groups is None else self.data.groups[self.train]
        rows = self.data.source_rows[self.train]
        others = {name: labels[self.train] for name, labels in self.data.other_labels.items()}
        given = self._raw_inputs, self._space, categorical, self._as_read
        return SplitData(y, classes, self.seed, *given, groups, rows, others)

    def _raw_inputs(self) -> Floats:
        return dense(self.data.inputs[self.train])

    def _as_read(self) -> RawInputs:
        data = self.data
        if data.texts:
            texts, codes = np.unique(np.array(data.texts, object), return_inverse=True)
            column = codes[:, None].astype(np.float64)
            return RawInputs(column[self.train], column[self.test], (data.reading.text,), {0: tuple(texts)}, ())
        columns = data.reading.inputs, data.categories, data.reading.nominal
        return RawInputs(dense(data.inputs[self.train]), dense(data.inputs[self.test]), *columns)

    def _space(self, scale: str | None, distance: str | None, noisy_inputs: Floats | None, given: Ints | None) -> Space:
        data = self.data
        if noisy_inputs is not None:
            inputs = dense(data.inputs[np.arange(data.n_rows)])  # a copy
            inputs[self.train] = noisy_inputs
            data = replace(data, inputs=inputs, candidates={}, found={})
        if given is None:
            space = prepared_space(data, self.train, self.test, scale, distance, self.seed)
            space.found = data.found.get((scale, distance, self.seed), {})
            return space
        space = prepared_space(data, self.train[given], self.test, scale, distance, self.seed)
        space.rows = given
        return space


def prepared_space(
    data: Dataset,
    train: Ints,
    test: Ints,
    scale: str | None = None,
    distance: str | None = None,
    seed: Seed | None = None,
) -> Space:
    train_inputs, test_inputs, origins = prepare_with_origins(replace(data, scale=scale or data.scale), train, test)
    measure: str | Points = distance or data.distance
    if distance is None and data.matrix is not None:
        measure = Points(train, test, Lookup(data.matrix))
    elif (name := distance or data.distance) in MIXED_DISTANCES:
        measure = mixed_points(name, dense(data.inputs[train]), dense(data.inputs[test]), data.categories)
        measure = taught(measure, data.target[train])
    space = Space(train_inputs, test_inputs, measure, seed)
    space.columns = Columns(data.reading.inputs, origins)
    if shared := data.candidates.get((scale, distance)):
        space.serve_by(shared, train, test)
    return space
