"""A spec with its data: the labels of each axis, and which cells apply."""

import hashlib
import json
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweep import metrics
from sweep.arrays import Mask, is_only_sparse
from sweep.chain.settings import (
    INNER_FOLDS,
    TUNING_FOLDS,
    Algorithm,
    Configured,
    Noise,
    SpaceSetting,
    inner_training_rows,
)
from sweep.data import prepare, splits
from sweep.data.content import content_of
from sweep.data.dataset import Dataset
from sweep.data.density import why_method_is_dense, why_space_is_dense
from sweep.data.load import load_all
from sweep.errors import InputError
from sweep.methods import hubness
from sweep.methods.conflicts import matrix_conflict
from sweep.methods.distances import MATRIX_DISTANCES, VECTOR_DISTANCES, distance_revisions, objection
from sweep.methods.mixed_distances import HVDM
from sweep.methods.noise.base import TrainingClasses
from sweep.methods.selectors.base import prototype_count
from sweep.schema import (
    CELL_DIGESTS,
    CELL_VARIABLES,
    COLUMN_NAMES,
    COORDINATES,
    DIMENSIONS,
    LABEL_COLUMN,
    LOGS,
    NO_SUCH_SPLIT,
    ROWS,
    SKIP_KINDS,
    STARTS,
    Label,
    SkipReason,
    is_record,
)
from sweep.spec.load import Spec

# Beyond this, diagnostics that nobody asked for could take longer than the cells.
_MOST_ROWS_DIAGNOSED = 20_000
_RESERVED = {
    "status",
    "hubness_k",
    "n_duplicated",
    *("tune", "tune_metric", "filter", "inputs"),
    ROWS,
    LOGS,
    *DIMENSIONS,
    *CELL_VARIABLES,
    *CELL_DIGESTS,
    *(path.partition("/")[2] for path in STARTS),
    *(name for names in COORDINATES.values() for name in names),
}
_BLIND_TO_INPUTS = (
    "none",
    "random",
    "sample",
    "clean",
    "dummy",
    "uniform",
    "pair",
    "transition",
    "gaussian",
    "outlier",
    "column",
)
_objections: dict[tuple[str, str, str], str | None] = {}  # every algorithm asks, and an answer scales all the data


class Skips(NamedTuple):
    """Why cells of a grid are skipped, as far as that is known without computing them."""

    reasons: list[SkipReason]
    codes: NDArray[np.int32]  # for each cell a position in `reasons`, or -1 if it applies


@dataclass(frozen=True)
class Grid:
    spec: Spec
    datasets: list[Dataset]

    @classmethod
    def of(cls, spec: Spec) -> "Grid":
        """Read and check every dataset."""

        def check(data: Dataset) -> None:
            spec.splitter.check(data, spec.splits)
            check_distance(data)

        loaded = zip(load_all(spec.sources, check), spec.sources, strict=True)
        return cls(spec, [_with_diagnostics(data, source.hubness_k) for data, source in loaded])

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.labels.values()))

    @property
    def protocol(self) -> dict[str, Any]:
        """What every cell depends on."""
        splitter = self.spec.splitter
        revisions = {splitter.kind: splits.REVISIONS[splitter.kind], "metrics": metrics.REVISION}
        return {"definition": splitter.definition, "revisions": revisions}

    @cached_property
    def labels(self) -> dict[str, list[Label]]:
        spec = self.spec
        return {
            "dataset": [_dataset_label(data) for data in self.datasets],
            "split": [_label(split.label, {}, {}, split._asdict()) for split in spec.splits],
            "ratio": [_label(ratio, {}, {}, {}) for ratio in spec.ratios],
            "algorithm": [_algorithm_label(algorithm, self.datasets) for algorithm in spec.algorithms],
            "noise": [_noise_label(noise) for noise in spec.noises],
        }

    @cached_property
    def reasons(self) -> dict[str, str]:
        """Of the corrections among the labels' revisions, by their names, and of readings, by their fingerprints."""
        owners: list[Algorithm | Configured] = [*self.spec.algorithms, *(noise.model for noise in self.spec.noises)]
        reasons = {name: correction.reason for owner in owners for name, correction in owner.corrections.items()}
        reasons[INNER_FOLDS] = 'tuning now keeps copies in one inner fold. To undo that, set duplicates = "keep"'
        for data in (data for data in self.datasets if data.corrections):
            reasons[data.fingerprint] = "; ".join(text.removeprefix(f"{data.name}: ") for text in data.corrections)
        return reasons

    @cached_property
    def sizes(self) -> list[list[tuple[int, int]]]:
        """By dataset and split, the numbers of training and test rows. Both are 0 in a fold that a dataset lacks."""
        return [self.spec.splitter.sizes(data, self.spec.splits) for data in self.datasets]

    def training_classes(self, data: Dataset, split: int) -> TrainingClasses:
        train, _ = self.spec.splitter.rows(data, self.spec.splits[split])
        return TrainingClasses.of(data.classes, data.target[train])

    @cached_property
    def noise_skips(self) -> list[list[dict[int, SkipReason]]]:
        """By dataset and noise setting, the splits in which it cannot run, and why."""
        return [self._noise_skips(data, sizes) for data, sizes in zip(self.datasets, self.sizes, strict=True)]

    def _noise_skips(self, data: Dataset, sizes: list[tuple[int, int]]) -> list[dict[int, SkipReason]]:
        n_train = {split: size[0] for split, size in enumerate(sizes) if size[0]}
        training = cache(partial(self.training_classes, data))  # drawn only if a model asks
        return [
            dict.fromkeys(n_train, unsuited)
            if (unsuited := why_noise_is_unsuited(noise, data))
            else {i: reason for i, n in n_train.items() if (reason := _why_not_in_split(noise, data, n, i, training))}
            for noise in self.spec.noises
        ]

    @cached_property
    def skips(self) -> Skips:
        numbers: dict[SkipReason | None, int] = {None: -1, NO_SUCH_SPLIT: 0}

        def coded(reasons: Iterable[SkipReason | None]) -> list[int]:
            return [numbers.setdefault(reason, len(numbers) - 1) for reason in reasons]

        codes, spec = np.zeros(self.shape, np.int32), self.spec
        for i, data in enumerate(self.datasets):
            sizes = np.array(self.sizes[i])[:, 0]
            for n_train in set(sizes.tolist()) - {0}:
                of_algorithms = [coded(algorithm_skips(one, spec.ratios, data, n_train)) for one in spec.algorithms]
                codes[i, sizes == n_train] = np.array(of_algorithms).T[:, :, None]
            of_noises = np.full((len(sizes), 1, 1, len(spec.noises)), -1)
            for noise, by_split in enumerate(self.noise_skips[i]):
                of_noises[list(by_split), 0, 0, noise] = coded(by_split.values())
            ranks = np.array([*(SKIP_KINDS.index(reason.kind) for reason in numbers if reason), len(SKIP_KINDS)], "i1")
            codes[i] = np.where(ranks[of_noises] < ranks[codes[i]], of_noises, codes[i])
        return Skips([reason for reason in numbers if reason], codes)

    @cached_property
    def applies(self) -> Mask:
        """False for the cells that are skipped."""
        return self.skips.codes < 0

    def why_skipped(self, position: tuple[int, ...]) -> str:
        """Of one cell that does not apply."""
        text, kind = self.skips.reasons[int(self.skips.codes[position])]
        if kind != "size":
            return text
        n_train, ratio = self.sizes[position[0]][position[1]][0], self.spec.ratios[position[2]]
        return f"{text}. Of {n_train:,} training rows, the ratio keeps {prototype_count(ratio, n_train):,}"


def _why_other_task(methods: Iterable[Configured], data: Dataset) -> SkipReason | None:
    return next((SkipReason.for_task(one.name, one.tasks[0]) for one in methods if data.task not in one.tasks), None)


def why_noise_is_unsuited(noise: Noise, data: Dataset) -> SkipReason | None:
    """What keeps it from every cell of a dataset."""
    model = noise.model
    if noise.column and noise.column not in data.other_labels:
        return SkipReason(f"the dataset has no column {noise.column!r}", "noise")
    if other_task := _why_other_task([model], data):
        return other_task
    text = _why_texts_are_lost([model], data) or _why_no_inputs(model, data)
    if model.method.changes_inputs and data.distance in MATRIX_DISTANCES:
        text = (
            f'{model.name} changes inputs, and distance = "{data.distance}" has one matrix that would not follow them'
        )
    return SkipReason(text, "noise") if text else None


def _why_not_in_split(
    noise: Noise, data: Dataset, n_train: int, split: int, training: Callable[[int], TrainingClasses]
) -> SkipReason | None:
    model, objection_of = noise.model, noise.model.method.objection
    if objection_of and data.classes and (text := objection_of(training(split), noise.rate or 0, model.params)):
        is_of_names = text == objection_of(TrainingClasses.one_of_each(data.classes), 0, model.params)
        return SkipReason(text, "noise" if is_of_names else "size")
    if n_train < model.needs.least_rows:
        return SkipReason(f"{model.name} needs {model.needs.least_rows:,} training rows or more", "size")
    return None


def algorithm_skips(algorithm: Algorithm, ratios: list[float], data: Dataset, n_train: int) -> list[SkipReason | None]:
    """For each ratio. A tuned algorithm needs enough prototypes in each inner fold, for at least one candidate."""
    if unsuited := why_algorithm_is_unsuited(algorithm, data):
        return [_why_other_task(algorithm.methods, data) or SkipReason(unsuited, "algorithm")] * len(ratios)
    n_rows = inner_training_rows(n_train) if algorithm.tune else n_train
    least = min(learner.needs.least_rows for learner in algorithm.learners)

    def at(ratio: float) -> SkipReason | None:
        if not algorithm.selector.method.runs_at(ratio):
            return SkipReason.at_ratio_one(algorithm.selector.name)
        if n_train < algorithm.space.least_rows:
            return SkipReason(
                f"its hubness reduction needs {algorithm.space.least_rows:,} training rows or more", "size"
            )
        if algorithm.tune and (n_train < TUNING_FOLDS or n_rows < algorithm.space.least_rows):
            return SkipReason("the training rows are too few to tune on", "size")
        if prototype_count(ratio, n_rows) < least:
            return SkipReason(
                f"too few prototypes are left for {'any candidate' if algorithm.tune else 'its k'}", "size"
            )
        return None

    return [at(ratio) for ratio in ratios]


def _why_no_inputs(configured: Configured, data: Dataset, is_transformed: bool = False) -> str | None:
    """Why a method cannot have the inputs that it declares."""
    gets_the_files_inputs = not is_transformed or configured.role == "transform" or configured.needs.raw_inputs
    gets_texts = data.texts and configured.role == "learner" and configured.needs.raw_inputs
    if configured.needs.inputs and gets_the_files_inputs and not (data.inputs.shape[1] or gets_texts):
        return f"{configured.name} needs input columns, and there are only distances"
    return why_method_is_dense(configured, data, is_transformed)


def why_algorithm_is_unsuited(algorithm: Algorithm, data: Dataset) -> str | None:
    """What keeps it from every cell of a dataset: one of its methods, its space, or the two together."""
    if other_task := _why_other_task(algorithm.methods, data):
        return other_task.text
    of_methods = [_why_no_inputs(method, data, bool(algorithm.space.transform)) for method in algorithm.methods]
    reason = algorithm.conflict(data.task, data.distance) or next(filter(None, of_methods), None)
    if not any(method.needs.raw_inputs for method in algorithm.space.methods.values()):  # which would encode them
        reason = reason or _why_texts_are_lost([*algorithm.learners, *algorithm.selectors], data)
    return reason or _why_no_space(algorithm.space, data)


def _why_texts_are_lost(methods: list[Configured], data: Dataset) -> str | None:
    for method in methods if data.raw_only else ():
        is_blind = not (method.needs.inputs or method.needs.matrix) if method.code else method.name in _BLIND_TO_INPUTS
        if not (is_blind or method.needs.raw_inputs):
            column = data.reading.inputs[data.raw_only[0]]
            return f"{method.name} would not see {column!r}, whose texts only raw inputs or a space's `transform` take"
    return None


def _why_no_space(space: SpaceSetting, data: Dataset) -> str | None:
    distance = space.distance.name if space.distance else data.distance
    if distance in MATRIX_DISTANCES:
        return matrix_conflict(distance, data.distance, bool(space.transform) or space.scale not in (None, data.scale))
    if data.distance == HVDM and space.transform and space.transform.code and space.transform.code.takes_distances:
        return f'{space.transform.name} would get the distances of "hvdm" by the clean labels. Use "heom" or "gower"'
    if reason := why_space_is_dense(data, space.scale or data.scale, None if space.transform else distance):
        return reason
    if distance in VECTOR_DISTANCES and not space.transform and (space.scale or space.distance):
        scale = space.scale or data.scale
        if need := _objection(data, scale, distance):
            return f'distance = "{distance}" needs {need}, and with scale = "{scale}" they are not'
    return None


def _objection(data: Dataset, scale: str, distance: str) -> str | None:
    if VECTOR_DISTANCES[distance].takes == "any":
        return None
    if (key := (data.fingerprint, scale, distance)) not in _objections:
        rows = np.arange(data.n_rows)
        _objections[key] = objection(distance, prepare.prepare(replace(data, scale=scale), rows, rows[:0])[0])
    return _objections[key]


def check_distance(data: Dataset) -> None:
    if data.distance == HVDM and not data.classes:
        raise InputError(
            f'Dataset {data.name!r}: distance = "hvdm" compares categories by their classes, and the target holds '
            'numbers. Use "heom" or "gower".'
        )
    if reason := why_space_is_dense(data, data.scale, data.distance):
        raise InputError(f"Dataset {data.name!r}, of {data.n_rows:,} rows × {data.encoded_width:,} columns: {reason}.")
    if data.distance in VECTOR_DISTANCES and (need := _objection(data, data.scale, data.distance)):
        advice = "Choose another distance." if _objection(data, "minmax", data.distance) else 'Set scale = "minmax".'
        raise InputError(
            f'Dataset {data.name!r}: distance = "{data.distance}" needs {need}, '
            f'and with scale = "{data.scale}" they are not. {advice}'
        )


def _with_diagnostics(data: Dataset, k: int | None) -> Dataset:
    return replace(data, hubness_k=_default_hubness_k(data) if k is None else k)


def _default_hubness_k(data: Dataset) -> int:
    return hubness.DEFAULT_K if data.n_rows <= _MOST_ROWS_DIAGNOSED and not data.raw_only else 0


def _label(
    name: Any,
    definition: dict[str, Any],
    revisions: dict[str, Any],
    coordinates: dict[str, Any],
    remarks: Sequence[str] = (),
) -> Label:
    label: Label = {"label": name, "definition": definition, "revisions": revisions, "coordinates": coordinates}
    if remarks:
        label["remarks"] = list(remarks)
    return label


def _dataset_label(data: Dataset) -> Label:
    definition: dict[str, Any] = {
        "fingerprint": data.fingerprint,
        "classes": list(data.classes),
        "scale": data.scale,
        "distance": data.distance,
    }
    if data.folds:
        definition["given_folds"] = {splits.Split(0, i).label: digest for i, digest in data.fold_fingerprints.items()}
    if is_only_sparse(data.inputs):
        definition["only_sparse"] = True
    if data.window is not None:
        definition["window"] = data.window
    if data.hubness_k != _default_hubness_k(data):
        definition["hubness_k"] = data.hubness_k
    revisions: dict[str, int | str] = {
        **prepare.revisions(data),
        "diagnostics": hubness.REVISION,
        data.distance: distance_revisions()[data.distance],
        **{LABEL_COLUMN + repr(name): digest for name, digest in data.label_fingerprints.items()},
    }
    coordinates = {"task": data.task, "n_rows": data.n_rows, "hubness_k": data.hubness_k}
    if data.inner_groups is not None:
        revisions[INNER_FOLDS] = 2
    if data.n_duplicated:
        coordinates["n_duplicated"] = data.n_duplicated
    return _label(data.name, definition, revisions, coordinates, data.remarks) | {"content": content_of(data)}


def _coordinates(params: dict[str, Any], prefix: str, owner: str, taken: Container[str] = ()) -> dict[str, Any]:
    """Name each parameter's coordinate so that it clashes with nothing else in the cube."""
    named = {}
    for key, value in params.items():
        is_taken = prefix + key in _RESERVED or prefix + key in taken or is_record(prefix + key)
        clashes = is_taken or (not prefix and key.startswith(("selector_", "noise_", "learner_")))
        named[f"{owner}_param_{key}" if clashes else prefix + key] = value
    return named


def _algorithm_label(algorithm: Algorithm, datasets: list[Dataset]) -> Label:
    def fixed(method: Configured, prefix: str = "") -> dict[str, Any]:
        return {key: value for key, value in method.settings.items() if prefix + key not in algorithm.tune}

    params = fixed(algorithm.learner)
    k = params.pop("k") if type(params.get("k")) is int else 0
    optional = _space_coordinates(algorithm.space)
    if algorithm.filter:
        optional["filter"] = algorithm.filter.name
        optional |= _coordinates(fixed(algorithm.filter, "filter_"), "filter_", "filter")
    if algorithm.learner.inputs:
        optional["inputs"] = algorithm.learner.inputs
    if algorithm.tune_metrics:
        optional["tune_metric"] = "_".join(algorithm.tune_metrics)
    coordinates = {
        "learner": algorithm.learner.name,
        "selector": algorithm.selector.name,
        "k": k,
        **({"tune": "_".join(algorithm.tune)} if algorithm.tune else {}),
        **_coordinates(params, "", "learner", optional),
        **_coordinates(fixed(algorithm.selector, "selector_"), "selector_", "selector"),
        **optional,
    }
    revisions = algorithm.revisions | prepare.scale_revisions(algorithm.space.scale)
    if algorithm.takes_raw_inputs:  # a dataset's fingerprint leaves the names out
        revisions |= {COLUMN_NAMES + data.name: _names_digest(data) for data in datasets}
    label = _label(algorithm.label, algorithm.definition, revisions, coordinates)
    if any(learner.code and not learner.needs.inputs for learner in algorithm.learners):
        label["takes_distances"] = True
    return label


def _names_digest(data: Dataset) -> str:
    return hashlib.sha256(json.dumps([data.reading.inputs, data.reading.nominal]).encode()).hexdigest()[:16]


def _space_coordinates(space: SpaceSetting) -> dict[str, Any]:
    coordinates: dict[str, Any] = {"space_scale": space.scale} if space.scale else {}
    for key, method in space.methods.items():
        prefix = f"space_{key.removeprefix('hubness_')}_"
        coordinates |= {f"space_{key}": method.name, **_coordinates(method.settings, prefix, "space")}
    return coordinates


def _noise_label(noise: Noise) -> Label:
    has_rate = noise.model.method.takes_rate or not noise.model.code  # clean labels have the rate 0
    coordinates = {"noise_model": noise.model.name, "noise_rate": noise.rate if has_rate else None}
    coordinates |= _coordinates(noise.model.settings, "noise_", "noise")
    return _label(noise.label, noise.definition, noise.model.revisions, coordinates)
