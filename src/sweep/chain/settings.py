"""The points of the algorithm and noise axes. Free of Pydantic, since workers receive them."""

import json
import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import product
from typing import Any, ClassVar, NamedTuple

from sweep.arrays import Task
from sweep.methods import space
from sweep.methods.conflicts import method_conflict
from sweep.methods.distances import MATRIX_DISTANCES, VECTOR_DISTANCES, distance_revisions
from sweep.methods.learners import LEARNERS
from sweep.methods.learners.base import Learner
from sweep.methods.method import Correction, Method, Needs
from sweep.methods.mixed_distances import HVDM, MIXED_DISTANCES
from sweep.methods.noise import NOISE_MODELS
from sweep.methods.noise.base import NoiseModel
from sweep.methods.reductions import REDUCTIONS, Reduction
from sweep.methods.selectors import SELECTORS
from sweep.methods.selectors.base import Selector
from sweep.plugins.code import CLASS_CODES, Code
from sweep.plugins.distances import Distance, as_distance
from sweep.plugins.estimators import as_learner
from sweep.plugins.functions import as_noise_model, as_selector
from sweep.plugins.process_state import configuration_revisions
from sweep.plugins.revisions import installed_revision
from sweep.plugins.transforms import Transform, as_transform

TUNING_FOLDS = 5
# Among a dataset's revisions, a correction that outdates only the cells of tuned algorithms.
INNER_FOLDS = "the inner folds for all tasks"
TUNING_REVISION = 1
UNSCALED_WITH_EMPTY_COLUMNS = "none, with the empty columns"  # a scale that no spec names
SPARSE_KERNELS = "sparse"  # a name that `warm_up` takes beside those of methods
DISTANCES = {
    name: Distance(description=name, revision=revision, needs=Needs(inputs=name not in MATRIX_DISTANCES))
    for name, revision in distance_revisions().items()
}
DISTANCES[HVDM] = replace(DISTANCES[HVDM], tasks=("classification",))


@dataclass(frozen=True, eq=False)
class Configured:
    """A method by name, with its parameters."""

    role: ClassVar[str]
    name: str
    given: dict[str, Any]  # those that differ from the defaults, which its label spells out
    code: Code | None = None  # if it is not built in
    # Outside code gets what the spec says, defaults included: its own are not for us to fill in.
    arguments: dict[str, Any] | None = None

    @property
    def method(self) -> Method:
        raise NotImplementedError

    @cached_property
    def params(self) -> dict[str, Any]:
        return self.method.defaults | self.given if self.arguments is None else self.arguments

    @property
    def settings(self) -> dict[str, Any]:
        """Its parameters, with those that an object from Python came with."""
        return (self.code.by_value.settings if self.code and self.code.by_value else {}) | self.params

    @cached_property
    def needs(self) -> Needs:
        declared = self.method.needs
        return declared(self.params) if callable(declared) else declared

    @cached_property
    def tasks(self) -> tuple[Task, ...]:
        return self.method.tasks_with(self.params)

    @property
    def identity(self) -> str:
        """Its name, with the fingerprint of an object from Python, since two of those may have one name."""
        return self.code.by_value.identity if self.code and self.code.by_value else self.name

    @cached_property
    def key(self) -> str:
        return json.dumps([self.role, self.identity, self.given], sort_keys=True)

    @property
    def corrections(self) -> dict[str, Correction]:
        """By the name that each has among the cube's revisions."""
        method, is_object = self.method, self.code and self.code.by_value
        every = method.corrections + (self.code.corrections if self.code else ())
        fixes = [fix for fix in every if fix.task in (None, *method.tasks)]
        fixes = [fix for fix in fixes if fix.applies is None or fix.applies(self.params)]
        # No cube has results of an object from before that correction, and so none has recorded it.
        return {fix.key(self.name): fix for fix in fixes if not (is_object and fix is CLASS_CODES)}

    @property
    def revisions(self) -> dict[str, int | str]:
        own: dict[str, int | str] = {**self.code.fingerprint.revisions} if self.code else {}
        if not (self.code and self.code.by_value):  # whose digest is in its identity
            own[self.name] = self.method.revision
        configuration = configuration_revisions(self.name, self.code.configuration if self.code else {})
        return own | configuration | {name: fix.revision for name, fix in self.corrections.items()}


@dataclass(frozen=True, eq=False)
class ConfiguredLearner(Configured):
    role = "learner"
    inputs: str = ""  # "prepared", "raw" or "distances", if outside code gets others than it would by itself

    @property
    def method(self) -> Learner:
        if not self.code:
            return LEARNERS[self.name]
        return as_learner(self.code, self.inputs or self.default_inputs)

    @property
    def default_inputs(self) -> str:
        if self.code and self.code.takes_distances:
            return "distances"
        return "raw" if self.code and self.code.picks_columns == "name" else "prepared"

    @cached_property
    def key(self) -> str:
        return json.dumps([self.role, self.identity, self.given, self.inputs], sort_keys=True)

    @cached_property
    def preparation_key(self) -> str:
        """The same for learners that prepare with the same function and the same parameters."""
        method = self.method
        first = next((name for name, other in LEARNERS.items() if other.prepare is method.prepare), self.identity)
        return repr([first, *(self.params[name] for name in method.prepared_by)])


class ConfiguredSelector(Configured):
    role = "selector"

    @property
    def method(self) -> Selector:
        return as_selector(self.code) if self.code else SELECTORS[self.name]

    @cached_property
    def start(self) -> "ConfiguredSelector | None":
        name = self.method.starts_from(self.params)
        return ConfiguredSelector(name, {}) if name else None


class ConfiguredNoise(Configured):
    role = "noise"

    @property
    def method(self) -> NoiseModel:
        return as_noise_model(self.code) if self.code else NOISE_MODELS[self.name]


class ConfiguredDistance(Configured):
    role = "distance"

    @property
    def method(self) -> Distance:
        return as_distance(self.code) if self.code else DISTANCES[self.name]


class ConfiguredTransform(Configured):
    role = "transform"

    @property
    def method(self) -> Transform:
        assert self.code
        return as_transform(self.code)


class ConfiguredReduction(Configured):
    role = "hubness reduction"

    @property
    def method(self) -> Reduction:
        return REDUCTIONS[self.name]


# A chain knows no dataset, but must know that this distance has to follow the noise.
DATASETS_HVDM = ConfiguredDistance(HVDM, {"of_dataset": True})


class SpaceSetting(NamedTuple):
    """How inputs become distances, in this order. Without a scale or a distance, the dataset's applies."""

    scale: str | None = None
    transform: ConfiguredTransform | None = None
    distance: ConfiguredDistance | None = None
    hubness_reduction: ConfiguredReduction | None = None

    @property
    def methods(self) -> dict[str, Configured]:
        return {key: value for key, value in self._asdict().items() if isinstance(value, Configured)}

    @property
    def definition(self) -> dict[str, Any]:
        scale = {"scale": self.scale} if self.scale else {}
        return scale | {key: [method.identity, method.given] for key, method in self.methods.items()}

    @property
    def least_rows(self) -> int:
        return max(2, self.hubness_reduction.needs.least_rows) if self.hubness_reduction else 1

    def on_dataset(self, scale: str, distance: str) -> "SpaceSetting":
        """In one form whether or not it repeats the dataset's settings, so that equal spaces share their work."""
        measure = self.distance
        if self.transform:  # the transformed rows have no distance yet
            measure = measure or ConfiguredDistance(distance, {})
        elif not measure or measure.name == distance:
            measure = DATASETS_HVDM if distance == HVDM else None
        return self._replace(scale=None if self.scale == scale else self.scale, distance=measure)


DATASET_SPACE = SpaceSetting()


@dataclass(frozen=True, eq=False)
class Algorithm:
    label: str
    learner: ConfiguredLearner
    selector: ConfiguredSelector
    # The learner's parameters, then the selector's as `selector_k`, then the filter's; names and values both sorted.
    tune: dict[str, list[Any]] = field(default_factory=dict)
    candidates: "tuple[Algorithm, ...]" = ()  # one for each combination of those, the last name varying fastest
    space: SpaceSetting = DATASET_SPACE
    filter: ConfiguredSelector | None = None
    tune_metrics: tuple[str, ...] = ()  # at most one for each task; else errors are counted, or squared
    # What one fit needs, which is no part of the definition.
    threads: int = 1
    memory: int = 0  # bytes; 0 if the spec does not say

    @property
    def variants(self) -> "tuple[Algorithm, ...]":
        """The untuned algorithms that a cell may end up with."""
        return self.candidates or (self,)

    @cached_property
    def learners(self) -> tuple[ConfiguredLearner, ...]:
        return tuple(dict.fromkeys(variant.learner for variant in self.variants))

    @cached_property
    def selectors(self) -> tuple[ConfiguredSelector, ...]:
        """Those of all its variants, with their filters."""
        stages = (stage for variant in self.variants for stage in (variant.filter, variant.selector))
        return tuple(dict.fromkeys(filter(None, stages)))

    def picked(self, position: int) -> dict[str, Any]:
        """The tuned values of one candidate."""
        return dict(zip(self.tune, list(product(*self.tune.values()))[position], strict=True))

    @property
    def takes_raw_inputs(self) -> bool:
        return any(method.needs.raw_inputs for method in (*self.learners, *self.space.methods.values()))

    @property
    def methods(self) -> list[Configured]:
        stages = (stage for one in self.variants for stage in (one.selector, one.selector.start, one.filter))
        return [self.learner, *dict.fromkeys(filter(None, stages)), *self.space.methods.values()]

    def conflict(self, task: Task, distance: str) -> str | None:
        """Why one of its methods cannot work in its space, on a dataset with this distance."""
        space, stages = self.space, (*self.selectors, *self.learners)
        methods = [(stage.name, stage.method, stage.params) for stage in stages]
        reduction = space.hubness_reduction.name if space.hubness_reduction else None
        return method_conflict(methods, task, space.distance.name if space.distance else distance, reduction)

    @property
    def definition(self) -> dict[str, Any]:
        definition: dict[str, Any] = {
            "learner": self.learner.identity,
            "params": self.learner.given,
            "selector": self.selector.identity,
            "selector_params": self.selector.given,
        }
        optional = {
            "inputs": self.learner.inputs,
            "tune": self.tune,
            "tune_metric": list(self.tune_metrics),
            "space": self.space.definition,
            "filter": self.filter and [self.filter.identity, self.filter.given],
        }
        return definition | {name: value for name, value in optional.items() if value}

    @property
    def corrections(self) -> dict[str, Correction]:
        return {name: fix for method in self.methods for name, fix in method.corrections.items()}

    @property
    def revisions(self) -> dict[str, int | str]:
        revisions = {name: number for method in self.methods for name, number in method.revisions.items()}
        revisions |= {name: fix.revision for name, fix in self.corrections.items()}
        return revisions | self.packages | ({"tuning": TUNING_REVISION} if self.tune else {})

    @property
    def packages(self) -> dict[str, str]:
        """The installed packages that its built-in methods' results depend on."""
        names = (name for configured in self.methods for name in configured.method.packages)
        return {name: installed_revision(name) or "" for name in names}


@lru_cache(2**14)
def on_dataset(algorithm: Algorithm, scale: str, distance: str) -> Algorithm:
    space = algorithm.space.on_dataset(scale, distance)
    # Without the words that training never saw, a test row seems nearer to every row. That misleads
    # whatever compares its distances with those among training rows.
    is_derived = space.transform or space.hubness_reduction or (space.distance and space.distance.code)
    if is_derived and (space.scale or scale) == "none" and (space.distance or distance in VECTOR_DISTANCES):
        space = space._replace(scale=UNSCALED_WITH_EMPTY_COLUMNS)
    if space == algorithm.space:
        return algorithm
    candidates = tuple(replace(candidate, space=space) for candidate in algorithm.candidates)
    return replace(algorithm, space=space, candidates=candidates)


@dataclass(frozen=True, eq=False)
class Noise:
    label: str
    model: ConfiguredNoise
    rate: float | None  # None if it is optional and not given; 0 for a model that takes none

    @property
    def column(self) -> str | None:
        """The dataset's column that its labels come from."""
        return None if self.model.code else self.model.params.get("column")

    @property
    def definition(self) -> dict[str, Any]:
        return {"model": self.model.identity, "rate": self.rate, "params": self.model.given}


CLEAN_LABELS = Noise("none", ConfiguredNoise("none", {}), 0.0)


def methods_of(algorithms: list[Algorithm], noises: list[Noise]) -> list[Configured]:
    return [method for algorithm in algorithms for method in algorithm.methods] + [noise.model for noise in noises]


def inner_training_rows(n_train: int) -> int:
    """Of the smallest inner fold."""
    return max(1, n_train - math.ceil(n_train / TUNING_FOLDS))


def warm_up(names: Iterable[str]) -> None:
    """Compile the kernels of the built-in methods of these names, ahead of a timeout or for all workers at once."""
    space.warm_up()
    for name in set(names):
        if name == SPARSE_KERNELS:
            space.warm_up_sparse()
        if name in MIXED_DISTANCES:
            space.warm_up_mixed()
        for family in (LEARNERS, SELECTORS, NOISE_MODELS, REDUCTIONS):
            if name in family:
                family[name].warm_up()
