"""The stages of a cell, and the chain that links them:

    split → noise → space → filter → selector → learner

A stage describes work and does none. Its fields are what its value depends on, and its key is made of them, so
cells share a value exactly when their stages' keys are equal. The functions at the end choose those fields, and
are the only place that says what is shared. A space is itself a chain: scale → transform → distance → reduction.
The filters `sample` and `clean` stand for having fewer rows, so they come before it.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property, lru_cache
from hashlib import blake2b
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from sweep.arrays import Floats, Ints, Labels
from sweep.chain.settings import (
    CLEAN_LABELS,
    DATASET_SPACE,
    DATASETS_HVDM,
    Algorithm,
    Configured,
    ConfiguredDistance,
    ConfiguredLearner,
    ConfiguredNoise,
    ConfiguredReduction,
    ConfiguredSelector,
    ConfiguredTransform,
    Noise,
    SpaceSetting,
)
from sweep.methods import hubness
from sweep.methods.classes import Classes
from sweep.methods.distances import mixed_points, objection, taught
from sweep.methods.learners.base import Predictions, Problem
from sweep.methods.method import FREE, Cost, Needs, Size, TooFewRows, Unsuited, joined_records
from sweep.methods.mixed_distances import HVDM, MIXED_DISTANCES
from sweep.methods.noise.base import NoiseRequest
from sweep.methods.raw_inputs import RawInputs
from sweep.methods.reductions import Rows
from sweep.methods.selectors.base import GeneratedPoints, Prototypes, Selection, SelectorRequest, prototype_count
from sweep.methods.space import Neighbours, Side, Space, matrix_cost, search_cost
from sweep.seeds import Seed

Value = TypeVar("Value")
_PREPARING_SECONDS_PER_VALUE = 3e-8
_FLOATS_PER_NEIGHBOUR = 2.5  # its position and its distance, with room for those that wait to enter a list
_SECONDS_PER_NEIGHBOUR = 5e-7  # of keeping the lists in order
_ROWS_IN_A_BAND = 32
_FARTHEST = 1e300  # what a search gives for an infinite distance
_OUTSIDE_KEY = {"in_key": False}


@dataclass(frozen=True)
class SplitData:
    """Where a chain starts: the training rows of a split, of an inner fold, or of an estimator."""

    y: Labels  # before any noise
    classes: Classes
    seed: Seed
    raw_inputs: Callable[[], Floats]  # a copy, before imputing, encoding and scaling
    # With another scale, distance or raw inputs, or of only some of the training rows.
    space: Callable[[str | None, str | None, Floats | None, Ints | None], Space]
    categorical: frozenset[int] = frozenset()  # the raw inputs' columns that hold codes
    as_read: Callable[[], RawInputs] | None = None  # with the test rows and the columns' names
    groups: Ints | None = None  # of the training rows, if the dataset has groups
    rows: Ints | None = None  # their numbers in the file
    other_labels: Mapping[str, Floats] = field(default_factory=dict)  # theirs, as in `Dataset`


class Cache(Protocol):
    """What a stage gets its inputs from."""

    split: SplitData

    def __getitem__(self, stage: "Stage[Value]") -> Value: ...

    def optional(self, stage: "Stage[Value] | None") -> Value | None: ...


@dataclass(frozen=True, eq=False)
class Stage(Generic[Value]):
    def compute(self, cache: Cache) -> Value:
        """The cache holds the values of its `inputs` by then."""
        raise NotImplementedError

    def cost(self, size: Size) -> Cost:
        return FREE

    @property
    def name(self) -> str:
        """What a failure is said to have happened in."""
        return "preparing the inputs"

    @property
    def limited(self) -> bool:
        """Whether the spec's timeout applies."""
        return False

    @property
    def serves_inner_folds(self) -> bool:
        """Whether the folds of tuning take their rows from its value. Any other stage is computed anew in each."""
        return False

    @cached_property
    def key(self) -> str:
        values = [getattr(self, part.name) for part in fields(self) if part.metadata.get("in_key", True)]
        return blake2b(f"{type(self).__name__}{_spelled(values)}".encode(), digest_size=16).hexdigest()

    @cached_property
    def inputs(self) -> "list[AnyStage]":
        values = (getattr(self, part.name) for part in fields(self))
        items = (item for value in values for item in (value if isinstance(value, list) else [value]))
        return [item for item in items if isinstance(item, Stage)]

    @cached_property
    def lineage(self) -> "list[AnyStage]":
        """All that it depends on, and last itself."""
        return [*dict.fromkeys(stage for earlier in self.inputs for stage in earlier.lineage), self]


AnyStage = Stage[Any]


def _spelled(value: Any) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_spelled, value))}]"
    return value.key if isinstance(value, Stage | Configured) else repr(value)


@dataclass(frozen=True, eq=False)
class MethodStage(Stage[Value]):
    """A call of a method, after the work that its `needs` declare."""

    method: Configured
    graph: "SearchStage | None"
    groundwork: list[AnyStage]  # imports and matrices, which count toward neither its time nor its timeout

    @property
    def name(self) -> str:
        return f"{self.method.role} {self.method.name}"

    @property
    def limited(self) -> bool:
        return self.method.role == "learner" or self.method.code is not None

    def cost(self, size: Size) -> Cost:
        return self.method.method.cost(size, self.method.params)


class NoisyData(NamedTuple):
    y: Labels
    inputs: Floats | None  # None unless the noise changes them
    hit: Ints  # the training rows that changed


@dataclass(frozen=True, eq=False)
class NoiseStage(MethodStage[NoisyData]):
    method: ConfiguredNoise
    space: "ScalingStage"  # the dataset's, so that every algorithm gets the same noise
    rate: float
    serves_inner_folds = True

    def compute(self, cache: Cache) -> NoisyData:
        split, model = cache.split, self.method.method
        inputs = split.raw_inputs() if self.method.needs.inputs else None
        seeds = split.seed.child("noise", self.method.name), split.seed.child("perturbation")
        graph = cache.optional(self.graph)
        given = cache[self.space], split.y, self.rate, *seeds, graph, inputs, split.classes, split.categorical
        request = NoiseRequest(*given, groups=split.groups, rows=split.rows, other_labels=split.other_labels)
        corrupted = model.corrupt(request, **self.method.params)
        if not model.changes_inputs:
            return NoisyData(corrupted, None, np.flatnonzero(corrupted != split.y))
        unchanged = np.isclose(corrupted, split.raw_inputs(), rtol=0, atol=0, equal_nan=True)
        return NoisyData(split.y, corrupted, np.flatnonzero(~unchanged.all(axis=1)))


@dataclass(frozen=True, eq=False)
class RawInputsStage(Stage[RawInputs]):
    noise: NoiseStage | None  # only if it changes the inputs
    serves_inner_folds = True

    def compute(self, cache: Cache) -> RawInputs:
        assert cache.split.as_read
        raw, noisy = cache.split.as_read(), cache[self.noise].inputs if self.noise else None
        return raw if noisy is None else raw._replace(train=noisy)


@dataclass(frozen=True, eq=False)
class SpaceStage(Stage[Space]):
    """Any stage that gives a space."""

    @property
    def source(self) -> "SpaceStage | None":
        """The space that it is made from."""
        return None

    @property
    def links(self) -> "list[SpaceStage]":
        """From the scaled inputs to itself."""
        return [*(self.source.links if self.source else []), self]

    @property
    def is_reduced(self) -> bool:
        return any(isinstance(link, ReductionStage) for link in self.links)

    def measured(self, size: Size) -> Size:
        """With the distance that its searches and matrices cost."""
        return self.source.measured(size) if self.source else size


@dataclass(frozen=True, eq=False)
class ScalingStage(SpaceStage):
    """The prepared inputs, under a built-in distance. None stands for the dataset's setting."""

    scale: str | None
    distance: str | None
    noise: NoiseStage | None  # only if it changes the inputs
    given: "GivenRowsStage | None" = None
    serves_inner_folds = True

    def compute(self, cache: Cache) -> Space:
        noisy_inputs = cache[self.noise].inputs if self.noise else None
        return cache.split.space(
            self.scale, self.distance, noisy_inputs, cache[self.given].rows if self.given else None
        )

    def cost(self, size: Size) -> Cost:
        return Cost(_PREPARING_SECONDS_PER_VALUE * (size.n_train + size.n_test) * size.width)

    def measured(self, size: Size) -> Size:
        return size._replace(distance=self.distance or size.distance)


@dataclass(frozen=True, eq=False)
class DerivedSpaceStage(MethodStage[Space], SpaceStage):
    space: SpaceStage

    @property
    def source(self) -> SpaceStage:
        return self.space


@dataclass(frozen=True, eq=False)
class TransformStage(DerivedSpaceStage):
    """New inputs. A `DistanceStage` follows, so that one fit serves every distance."""

    method: ConfiguredTransform
    noise: NoiseStage | None  # only if it reads the labels
    raw: RawInputsStage | None

    def compute(self, cache: Cache) -> Space:
        space, raw, split = cache[self.space], cache.optional(self.raw), cache.split
        y = space.labels(cache[self.noise].y) if self.noise else None
        seed = split.seed.child("transform", self.method.name)
        raw = raw and raw._replace(train=raw.train[space.rows])
        given = space, raw, y, space.of_rows(split.groups), split.classes, seed
        return self.method.method.transform(*given, **self.method.params)


@dataclass(frozen=True, eq=False)
class DistanceStage(DerivedSpaceStage):
    """The same inputs under a user's distance or, after a transform, under a built-in one."""

    method: ConfiguredDistance

    @property
    def serves_inner_folds(self) -> bool:
        return self.space.serves_inner_folds

    def compute(self, cache: Cache) -> Space:
        space, name, measure = cache[self.space], self.method.name, self.method.method.measure
        if measure:
            return space.with_matrices(*measure(space, cache.split.seed.child("distance"), **self.method.params))
        if name in MIXED_DISTANCES:
            return space.derived(*space.held, mixed_points(name, space.train_inputs, space.test_inputs))
        if need := objection(name, space.held.train):
            raise Unsuited(f'distance = "{name}" needs {need}, and the transform gives others')
        return space.derived(*space.held, name)

    def measured(self, size: Size) -> Size:
        return size._replace(width=0) if self.method.code else size._replace(distance=self.method.name)


@dataclass(frozen=True, eq=False)
class ClassSharesStage(SpaceStage):
    """`hvdm` by the labels after the noise, and in an inner fold by that fold's. Before it, it has the clean ones."""

    space: SpaceStage
    noise: NoiseStage

    @property
    def source(self) -> SpaceStage:
        return self.space

    def compute(self, cache: Cache) -> Space:
        space = cache[self.space]
        return space.derived(*space.held, taught(space.points, space.labels(cache[self.noise].y)))


@dataclass(frozen=True, eq=False)
class ReductionStage(DerivedSpaceStage):
    method: ConfiguredReduction
    neighbours: "SearchStage | None"

    def compute(self, cache: Cache) -> Space:
        of_train, of_test = self.statistics(cache, "train"), self.statistics(cache, "test")
        return self.method.method.apply(cache[self.space], of_train, of_test)

    def statistics(self, cache: Cache, side: Side) -> Floats:
        search = self.graph if side == "train" else self.neighbours
        nearest = cache[search].nearest(search.depth) if search else None
        return self.method.method.describe(Rows(cache[self.space], side, nearest))

    def measured(self, size: Size) -> Size:
        """It takes every distance, which a Euclidean search does not."""
        measured = self.space.measured(size)
        return measured._replace(distance=self.method.name, width=0 if self.method.needs.matrix else measured.width)


@dataclass(frozen=True, eq=False)
class FilterStage(SpaceStage):
    """The space of the rows that a selector keeps. The others reach nothing after it."""

    kept: "SelectorStage"

    @property
    def source(self) -> SpaceStage:
        return self.kept.space

    def compute(self, cache: Cache) -> Space:
        kept = cache[self.kept]
        return kept.space.subset(kept.rows)


@dataclass(frozen=True, eq=False)
class AllRowsStage(Stage[Prototypes]):
    space: SpaceStage
    n_prototypes = None

    def compute(self, cache: Cache) -> Prototypes:
        return Prototypes.all_rows(cache[self.space])


@dataclass(frozen=True, eq=False)
class SelectorStage(MethodStage[Prototypes]):
    method: ConfiguredSelector
    space: SpaceStage
    noise: NoiseStage | None  # only if it reads the labels
    n_prototypes: int
    start: "PrototypeStage | None"

    def compute(self, cache: Cache) -> Prototypes:
        space = cache[self.space]
        if self.method.method.keeps_all(self.n_prototypes, space.n_train):  # a filter has left no more than K
            return Prototypes.all_rows(space)
        return self.prototypes(cache, cache.split.seed.child("selection", self.method.name, self.n_prototypes))

    def prototypes(self, cache: Cache, seed: Seed) -> Prototypes:
        space, chosen = cache[self.space], self.select(cache, seed)
        if isinstance(chosen, GeneratedPoints):
            if space.weights is not None:
                raise Unsuited(f"the filter gives weights, which the new points of {self.method.name} would lose")
            return Prototypes.all_rows(space.of_points(chosen.inputs, chosen.labels))._replace(record=chosen.record)
        space = space.revised(chosen.labels, chosen.weights)
        if not len(chosen.rows):
            raise TooFewRows(f"{self.method.name} keeps no row")
        return Prototypes(space, chosen.rows, chosen.suspicion, chosen.record)

    def select(self, cache: Cache, seed: Seed) -> Selection | GeneratedPoints:
        space, needs, split = cache[self.space], self.method.needs, cache.split
        noisy = cache.optional(self.noise)
        request = SelectorRequest(
            space=space,
            y=space.labels(noisy.y) if noisy else np.empty(0),
            n_prototypes=min(self.n_prototypes, space.n_train),
            rng=seed.rng(),
            start=cache.optional(self.start),
            graph=cache.optional(self.graph),
            classes=split.classes,
            clean_y=space.labels(split.y) if needs.clean_labels else None,
            corrupted=np.isin(space.rows, noisy.hit) if noisy and needs.corrupted else None,
            groups=space.of_rows(split.groups),
            rows=space.of_rows(split.rows),
        )
        return self.method.method.selected(request, self.method.params)

    def cost(self, size: Size) -> Cost:
        return super().cost(size.with_prototypes(self.n_prototypes))


@dataclass(frozen=True, eq=False)
class GivenRowsStage(SelectorStage):
    """The only rows that a chain gets to see. It names no size, so its key is the same in the folds of tuning."""

    def compute(self, cache: Cache) -> Prototypes:
        space = cache[self.space]
        return self.prototypes(cache, cache.split.seed.child("selection", self.method.name, space.n_train))


@dataclass(frozen=True, eq=False)
class RankingStage(SelectorStage):
    """The best rows, in order of merit. The longest ranking serves every K."""

    n_prototypes: int = field(metadata=_OUTSIDE_KEY)

    def compute(self, cache: Cache) -> Prototypes:
        return self.prototypes(cache, cache.split.seed.child("selection", self.method.name))


@dataclass(frozen=True, eq=False)
class BestRowsStage(Stage[Prototypes]):
    space: SpaceStage
    ranking: RankingStage
    n_prototypes: int

    def compute(self, cache: Cache) -> Prototypes:
        ranking = cache[self.ranking]
        return ranking._replace(rows=np.sort(ranking.rows[: self.n_prototypes]))


PrototypeStage = AllRowsStage | SelectorStage | BestRowsStage


@dataclass(frozen=True, eq=False)
class PreparationStage(MethodStage[tuple[Problem, Any]]):
    """What a learner does before it sees any labels."""

    method: ConfiguredLearner = field(metadata=_OUTSIDE_KEY)
    preparation_key: str
    selection: PrototypeStage
    neighbours: "SearchStage | None"
    raw: RawInputsStage | None

    def compute(self, cache: Cache) -> tuple[Problem, Any]:
        problem = self.problem(cache, cache.optional(self.neighbours))
        return problem, self.method.method.prepared(problem, self.method.params)

    def problem(self, cache: Cache, neighbours: Neighbours | None = None) -> Problem:
        space, prototypes, split = cache[self.selection.space], cache[self.selection], cache.split
        if prototypes.space.points is space.points:  # the same rows, perhaps with other labels
            space = prototypes.space
        graph, raw = cache.optional(self.graph), cache.optional(self.raw)
        seed = split.seed.child("learner")
        return Problem(space, prototypes, neighbours, graph, split.classes, seed, raw, groups=split.groups)

    @property
    def selecting(self) -> list[PrototypeStage]:
        """The filter's stage, if there is one, and the selector's."""
        space = self.selection.space
        return [space.kept, self.selection] if isinstance(space, FilterStage) else [self.selection]

    def cost(self, size: Size) -> Cost:
        return self.method.method.preparing_cost(size.with_prototypes(self.selection.n_prototypes), self.method.params)


@dataclass(frozen=True, eq=False)
class LearnerStage(MethodStage[Predictions]):
    """The end of a cell's chain. Cells that differ only in their labels can be merged into one, with several noises."""

    method: ConfiguredLearner
    preparation: PreparationStage
    noises: list[NoiseStage]

    def compute(self, cache: Cache) -> Predictions:
        problem, prepared = cache[self.preparation]
        if (weights := problem.prototypes.weights) is not None and not weights.any():
            raise TooFewRows("every prototype has the weight 0")
        if weights is not None and not self.method.method.takes_weights:
            raise Unsuited(f"the rows have weights, and {self.method.name} takes none")
        labels = np.stack([problem.space.labels(cache[noise].y) for noise in self.noises])
        predictions = self.method.method.predicted(prepared, problem, labels, self.method.params)
        if not all(
            np.isfinite(values).all() for values in (predictions.values, predictions.scores) if values is not None
        ):
            raise ValueError("some predictions are NaN or infinite")
        transforms = [link for link in self.preparation.selection.space.links if isinstance(link, TransformStage)]
        earlier = [cache[stage].record for stage in transforms]
        earlier += [cache[stage].record for stage in self.preparation.selecting]
        return predictions._replace(record=joined_records(*earlier, predictions.record))

    def cost(self, size: Size) -> Cost:
        return super().cost(size.with_prototypes(self.preparation.selection.n_prototypes))


# Beside the chain: the work that methods declare they need, and the diagnostics.


@dataclass(frozen=True, eq=False)
class ImportStage(Stage[object]):
    role: str
    identity: str
    method: Configured = field(metadata=_OUTSIDE_KEY)

    @property
    def name(self) -> str:
        return f"importing {self.role} {self.method.name}"

    def compute(self, cache: Cache) -> object:
        return self.method.method.load and self.method.method.load()


def _require_finite(reduced: Floats) -> None:
    if reduced.max(initial=0) == np.inf:
        raise Unsuited("some reduced distances are infinite, as a row has reduction_k duplicates or more")


@dataclass(frozen=True, eq=False)
class MatrixStage(Stage[Floats]):
    """All distances to the training rows, from those or from the test rows. The space keeps them."""

    space: SpaceStage
    from_test: bool
    for_visiting: bool = False
    name = "computing distances"

    def compute(self, cache: Cache) -> Floats:
        space = cache[self.space].for_visiting if self.for_visiting else cache[self.space]
        distances = space.test if self.from_test else space.train
        if self.space.is_reduced:
            _require_finite(distances)
        return distances

    def cost(self, size: Size) -> Cost:
        n_pairs = (size.n_test if self.from_test else size.n_train) * size.n_train
        size = self.space.measured(size)
        seconds, floats = matrix_cost(n_pairs, size.width, size.distance)
        return Cost(seconds, 2 * floats if isinstance(self.space, ReductionStage) else floats)  # ranked, and converted


@dataclass(frozen=True, eq=False)
class SearchStage(Stage[Neighbours]):
    """The nearest prototypes of each test row, or of each other prototype. The deepest search serves all."""

    selection: PrototypeStage
    from_test: bool
    depth: int = field(metadata=_OUTSIDE_KEY)
    takes_fewer: bool = field(default=False, metadata=_OUTSIDE_KEY)  # if there are no more; else it is too few rows
    name = "searching neighbours"

    def compute(self, cache: Cache) -> Neighbours:
        space, rows, *_ = cache[self.selection]
        return space.test_neighbours(rows, self.depth) if self.from_test else space.graph(rows, self.depth)

    def cost(self, size: Size) -> Cost:
        n_prototypes = self.selection.n_prototypes or size.n_train
        n_rows, size = size.n_test if self.from_test else n_prototypes, self.selection.space.measured(size)
        seconds = search_cost(n_rows if self.from_test else n_rows / 2, n_prototypes, size.width, size.distance).seconds
        n_neighbours = n_rows * min(self.depth, n_prototypes)
        return Cost(seconds + _SECONDS_PER_NEIGHBOUR * n_neighbours, _FLOATS_PER_NEIGHBOUR * n_neighbours)


@dataclass(frozen=True, eq=False)
class FiniteDistancesStage(Stage[None]):
    """What `MatrixStage` requires of a reduced space, for a method that goes through a graph instead.

    Only a row whose scale is 0 has infinite distances, and all its others are 0.
    """

    graph: SearchStage
    name = "computing distances"

    def compute(self, cache: Cache) -> None:
        space, rows, *_ = cache[self.graph.selection]
        nearest = cache[self.graph].distances[:, :1]
        suspects = rows[((nearest == 0) | (nearest >= _FARTHEST)).any(axis=1)]
        for start in range(0, len(suspects), _ROWS_IN_A_BAND):
            _require_finite(space.magnitudes(space.distances(suspects[start : start + _ROWS_IN_A_BAND], rows)))


@dataclass(frozen=True, eq=False)
class DiagnosticsStage(Stage[dict[str, float]]):
    graph: SearchStage
    noise: NoiseStage
    k: int  # the graph's depth, which is outside its key
    name = "hubness diagnostics"

    def compute(self, cache: Cache) -> dict[str, float]:
        space = cache[self.graph.selection].space
        return hubness.diagnose(*cache[self.graph].nearest(self.k), space.labels(cache[self.noise].y), space.places)


# Linking. The blocks of a run ask for the same stages over and over, so these functions remember them.

_remembered = lru_cache(2**14)
CLEAN_SPACE = ScalingStage(None, None, None)


@_remembered
def chain(algorithm: Algorithm, noise: Noise, ratio: float, n_train: int) -> LearnerStage:
    """The last stage of a cell. Of a tuned algorithm, give one of its candidates."""
    is_small = n_train <= algorithm.learner.needs.matrix_up_to
    preparation = _preparation(algorithm.learner, selection(algorithm, noise, ratio, n_train), is_small)
    return LearnerStage(algorithm.learner, None, [], preparation, [_noise(noise)])


def selection(algorithm: Algorithm, noise: Noise, ratio: float, n_train: int) -> PrototypeStage:
    """The chain up to the prototypes."""
    given = given_rows(algorithm, noise)
    space = space_stage(algorithm.space, noise, given)
    if algorithm.filter and not given:
        kept = _selection(algorithm.filter, space, noise, n_train, n_train)
        space = _filtered(kept) if isinstance(kept, SelectorStage) else space
    return _selection(algorithm.selector, space, noise, prototype_count(ratio, n_train), n_train)


def given_rows(algorithm: Algorithm, noise: Noise) -> GivenRowsStage | None:
    """None if the algorithm sees all training rows."""
    row_filter = algorithm.filter
    if not row_filter or not row_filter.method.only_as_filter:
        return None
    return _given_rows(row_filter, noise if row_filter.needs.corrupted else None)


@_remembered
def _given_rows(row_filter: ConfiguredSelector, noise: Noise | None) -> GivenRowsStage:
    return GivenRowsStage(row_filter, None, [], CLEAN_SPACE, _noise(noise) if noise else None, 0, None)


@_remembered
def diagnostics(
    noise: Noise, k: int, space: SpaceSetting = DATASET_SPACE, given: GivenRowsStage | None = None
) -> DiagnosticsStage:
    """Of all training rows, or of the given ones, as the noise leaves them."""
    return DiagnosticsStage(SearchStage(_all_rows(space_stage(space, noise, given)), False, k), _noise(noise), k)


@_remembered
def _noise(noise: Noise) -> NoiseStage:
    rate = np.nan if noise.rate is None else noise.rate
    return NoiseStage(noise.model, *_needed(noise.model, _all_rows(CLEAN_SPACE)), CLEAN_SPACE, rate)


def space_stage(setting: SpaceSetting, noise: Noise, given: GivenRowsStage | None = None) -> SpaceStage:
    """The chain up to the space. With a transform, the setting must name its distance, as `on_dataset` makes it."""
    is_hvdm = setting.distance and setting.distance.name == HVDM
    sees_noise = noise.model.method.changes_inputs or is_hvdm or (setting.transform and setting.transform.needs.labels)
    return _space(setting, noise if sees_noise else CLEAN_LABELS, given)


@_remembered
def _space(setting: SpaceSetting, noise: Noise, given: GivenRowsStage | None) -> SpaceStage:
    scale, transform, distance, reduction = setting
    built_in = distance.name if distance and not distance.code and not transform else None
    noisy_inputs = _noise(noise) if noise.model.method.changes_inputs else None
    space: SpaceStage = ScalingStage(scale, None if distance is DATASETS_HVDM else built_in, noisy_inputs, given)
    if transform:
        labels = _noise(noise) if transform.needs.labels else None
        space = TransformStage(transform, *_needed(transform, _all_rows(space)), space, labels, _raw(transform, space))
    if distance and not built_in:
        space = DistanceStage(distance, *_needed(distance, _all_rows(space)), space)
    if distance and distance.name == HVDM:
        space = ClassSharesStage(space, _noise(noise))
    if reduction:
        graph, groundwork, neighbours = _needed_for_test_rows(reduction, _all_rows(space))
        space = ReductionStage(reduction, graph, groundwork, space, neighbours)
    return space


_all_rows = _remembered(AllRowsStage)
_filtered = _remembered(FilterStage)


def _selection(
    selector: ConfiguredSelector, space: SpaceStage, noise: Noise, n_prototypes: int, n_train: int
) -> PrototypeStage:
    if selector.method.keeps_all(n_prototypes, n_train):
        return _all_rows(space)
    start = _selection(selector.start, space, noise, n_prototypes, n_train) if selector.start else None
    sees_noise = selector.needs.labels or selector.needs.corrupted
    sized = selector.method.sized_needs
    needs = sized(selector.needs, n_train, n_prototypes) if sized else selector.needs
    return _selector(selector, needs, space, noise if sees_noise else None, n_prototypes, start)


@_remembered
def _selector(
    selector: ConfiguredSelector,
    needs: Needs,
    space: SpaceStage,
    noise: Noise | None,
    n_prototypes: int,
    start: PrototypeStage | None,
) -> PrototypeStage:
    graph, groundwork = _needed(selector, _all_rows(space), needs)
    if graph and selector.method.sized_needs and space.is_reduced:
        groundwork.append(FiniteDistancesStage(graph))
    given = graph, groundwork, space, _noise(noise) if noise else None, n_prototypes, start
    if selector.method.ranks_with(selector.params):
        return BestRowsStage(space, RankingStage(selector, *given), n_prototypes)
    return SelectorStage(selector, *given)


@_remembered
def _preparation(learner: ConfiguredLearner, prototypes: PrototypeStage, with_matrix: bool) -> PreparationStage:
    graph, groundwork, neighbours = _needed_for_test_rows(learner, prototypes)
    if with_matrix:
        groundwork.append(MatrixStage(prototypes.space, False))
    # What it prepares holds the searches, which must be as deep as this learner needs.
    key = f"{learner.preparation_key}{learner.needs}"
    return PreparationStage(learner, graph, groundwork, key, prototypes, neighbours, _raw(learner, prototypes.space))


def _raw(method: Configured, space: SpaceStage) -> RawInputsStage | None:
    """What the space was made of, if the method needs that."""
    scaling = space.links[0]
    assert isinstance(scaling, ScalingStage)
    return RawInputsStage(scaling.noise) if method.needs.raw_inputs else None


def _needed(
    method: Configured, rows: PrototypeStage, needs: Needs | None = None
) -> tuple[SearchStage | None, list[AnyStage]]:
    """The graph and the groundwork of a method that works on these rows, with its own needs or those for a size."""
    needs = needs or method.needs
    groundwork: list[AnyStage] = []
    if method.method.load:
        groundwork.append(ImportStage(method.role, method.identity, method))
    if needs.matrix:
        visits_rows = isinstance(method, ConfiguredSelector) and method.method.visits_rows
        groundwork.append(MatrixStage(rows.space, False, visits_rows))
    depth, takes_fewer = needs.graph, isinstance(method, ConfiguredSelector)
    return SearchStage(rows, False, depth, takes_fewer) if depth else None, groundwork


def _needed_for_test_rows(
    method: Configured, rows: PrototypeStage
) -> tuple[SearchStage | None, list[AnyStage], SearchStage | None]:
    """The same for a method that sees the test rows too, and their neighbours."""
    graph, groundwork = _needed(method, rows)
    if method.needs.matrix:
        groundwork.append(MatrixStage(rows.space, True))
    return graph, groundwork, SearchStage(rows, True, method.needs.neighbours) if method.needs.neighbours else None
