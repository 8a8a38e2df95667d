"""All that sweep knows of cubes of an earlier format."""

import math
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from sweep.arrays import Ints
from sweep.cube import layout
from sweep.methods.conflicts import NamedMethod, matrix_conflict, method_conflict
from sweep.methods.distances import VECTOR_DISTANCES
from sweep.methods.hubness import SPACE_DIAGNOSTICS
from sweep.methods.learners import LEARNERS
from sweep.methods.noise import NOISE_MODELS
from sweep.methods.noise.base import TrainingClasses
from sweep.methods.selectors import SELECTORS
from sweep.schema import CELL_VARIABLES, DIMENSIONS, NO_SUCH_SPLIT, SKIP_KINDS, SKIP_REASON, Label, SkipReason, Status

Definition = dict[str, Any]


def upgraded_dataset(cube: xr.Dataset) -> xr.Dataset:
    """A Dataset of format 1 with what that lacks. It may be cut down, and must have the five axes in their order."""
    status = cube["status"].to_numpy()
    stored = cube.variables.get(SKIP_REASON)
    codes = np.full(status.shape, -1, np.int32) if stored is None else stored.to_numpy()
    lacking = np.flatnonzero((status == Status.SKIPPED) & (codes < 0))
    reasons = layout.skip_reasons({} if stored is None else stored.attrs)
    if len(lacking):
        known = {axis: {label["label"]: label for label in cube.attrs["labels"][axis]} for axis in DIMENSIONS}
        labels = {axis: [known[axis].get(name) for name in cube[axis].values.tolist()] for axis in DIMENSIONS}
        codes = codes.astype(np.int32)
        codes.put(lacking, likely_reasons(cube.attrs["protocol"], labels, status, lacking, reasons))
    cube = cube.assign({SKIP_REASON: (DIMENSIONS, codes, layout.skip_attributes(reasons))})
    return with_space_diagnostics(cube)


def with_space_diagnostics(cube: xr.Dataset, wanted: list[str] | None = None) -> xr.Dataset:
    """An earlier version stored none. For an algorithm without a space, they are the dataset's."""
    names = [name for name in (SPACE_DIAGNOSTICS if wanted is None else wanted) if SPACE_DIAGNOSTICS.get(name) in cube]
    plain = {label["label"] for label in cube.attrs["labels"]["algorithm"] if "space" not in label["definition"]}
    has_no_space = cube["algorithm"].isin(list(plain))
    for name in names:
        values = cube[SPACE_DIAGNOSTICS[name]].where(has_no_space)
        if name in cube:
            values = cube[name].fillna(values)
        cube = cube.assign({name: (values.dims, values.data, {"long_name": CELL_VARIABLES[name].description})})
    return cube


# Format 1 has no reason for a cell that the planner skipped. The labels, and the cells around it, tell the likely one.


def likely_reasons(
    protocol: dict[str, Any],
    labels: Mapping[str, list[Any]],
    status: NDArray[np.int8],
    places: Ints,
    reasons: list[SkipReason],
) -> NDArray[np.int32]:
    """For the skipped cells at `places`, positions in `reasons`, which this extends. A user's own label is None."""

    @cache
    def code(reason: SkipReason | None) -> int:
        if reason and reason not in reasons:
            reasons.append(reason)
        return reasons.index(reason) if reason else -1

    codes, per_dataset = np.empty(len(places), np.int32), math.prod(status.shape[1:])
    for i in np.unique(places // per_dataset):
        own, dataset = slice(*np.searchsorted(places, [i * per_dataset, (i + 1) * per_dataset])), labels["dataset"][i]
        split, ratio, algorithm, noise = np.unravel_index(places[own] % per_dataset, status.shape[1:])
        ran = status[i] < Status.SKIPPED
        algorithm_ran, noise_ran = ran.any(axis=(0, 1, 3)), ran.any(axis=(0, 1, 2))
        found: list[tuple[Ints, list[SkipReason | None]]] = []
        if dataset:
            asked = set(np.unique(algorithm).tolist())
            of_algorithms = [
                _why_no_algorithm(label["definition"], dataset) if label and a in asked and not has_run else None
                for a, (label, has_run) in enumerate(zip(labels["algorithm"], algorithm_ran, strict=True))
            ]
            of_noises = [
                None if has_run or not label else _why_no_noise(label["definition"], dataset, algorithm_ran.any())
                for label, has_run in zip(labels["noise"], noise_ran, strict=True)
            ]
            lacks_split = [_why_no_split(protocol, label, dataset) for label in labels["split"]]
            found = [(split, lacks_split), (noise, of_noises), (algorithm, of_algorithms)]
        is_partial = np.array([bool(label) and label["label"] != 1 for label in labels["ratio"]])[ratio]
        at_one_only = [_why_ratio_one(label["definition"]) if label else None for label in labels["algorithm"]]
        found.append((np.where(is_partial, algorithm, -1), [*at_one_only, None]))
        codes[own], ranks = code(SkipReason("there are too few rows", "size")), np.full(len(split), np.inf)
        for positions, of_axis in found:
            of_cells = np.array([SKIP_KINDS.index(one.kind) if one else np.inf for one in of_axis])[positions]
            first = of_cells < ranks
            codes[own][first] = np.array([code(reason) for reason in of_axis])[positions[first]]
            ranks[first] = of_cells[first]
    return codes


def _why_no_split(protocol: dict[str, Any], split: Label | None, dataset: Label) -> SkipReason | None:
    folds = dataset["definition"].get("given_folds", ["r0-f0"])  # a test file is the only fold
    return (
        NO_SUCH_SPLIT if protocol["definition"]["kind"] == "given" and split and split["label"] not in folds else None
    )


def _why_ratio_one(algorithm: Definition) -> SkipReason | None:
    selector = SELECTORS.get(algorithm["selector"])
    return SkipReason.at_ratio_one(algorithm["selector"]) if selector and not selector.runs_at(0.5) else None


def _why_no_noise(noise: Definition, dataset: Label, others_ran: bool) -> SkipReason | None:
    """For a setting that ran in no cell of the dataset."""
    name, definition = noise["model"], dataset["definition"]
    if not (model := NOISE_MODELS.get(name)):
        return SkipReason(f"{name} does not apply", "task") if others_ran else None
    if dataset["coordinates"]["task"] not in model.tasks:
        return SkipReason.for_task(name, model.tasks[0])
    if model.changes_inputs and (distance := definition["distance"]) not in VECTOR_DISTANCES:
        text = f'it changes inputs, and distance = "{distance}" has one matrix that would not follow them'
        return SkipReason(text, "noise")
    if model.changes_inputs and definition.get("only_sparse"):
        return SkipReason("it needs dense inputs, and these are too large for that", "noise")
    if not model.objection or not (classes := tuple(definition["classes"])):
        return None
    objection = model.objection(TrainingClasses.one_of_each(classes), 0, model.defaults | noise["params"])
    return SkipReason(objection, "noise") if objection else None


def _why_no_algorithm(algorithm: Definition, dataset: Label) -> SkipReason | None:
    """For one that ran in no cell of the dataset. None if it can only be for too few rows."""
    task, definition = dataset["coordinates"]["task"], dataset["definition"]
    stages: list[tuple[Any, ...]] = [
        (SELECTORS, *algorithm.get("filter", (None, None))),
        (SELECTORS, algorithm.get("selector"), algorithm.get("selector_params")),
        (LEARNERS, algorithm.get("learner"), algorithm.get("params")),
    ]
    built_in: list[NamedMethod] = [
        (name, family[name], family[name].defaults | given) for family, name, given in stages if name in family
    ]
    for name, method, params in built_in:
        if task not in (tasks := method.tasks_with(params)):
            return SkipReason.for_task(name, tasks[0])
    if space := algorithm.get("space"):
        distance = space.get("distance", [definition["distance"]])[0]
        changes_inputs = "transform" in space or space.get("scale", definition["scale"]) != definition["scale"]
        # A tuned parameter's default says nothing of its candidates.
        candidates = [{key: value} for key, values in algorithm.get("tune", {}).items() for value in values] or [{}]
        methods = [
            (name, method, {**params, **candidate} if name in LEARNERS else params)
            for name, method, params in built_in
            for candidate in candidates
        ]
        conflict = matrix_conflict(distance, definition["distance"], changes_inputs)
        if conflict := conflict or method_conflict(methods, task, distance, space.get("hubness_reduction", [""])[0]):
            return SkipReason(conflict, "algorithm")
    if definition.get("only_sparse"):
        return SkipReason("for want of dense inputs, which would be too large, or because it does not apply", "unknown")
    if space or "tune" in algorithm or algorithm["selector"] not in SELECTORS:
        return SkipReason("for too few rows or because it does not apply", "unknown")
    return None
