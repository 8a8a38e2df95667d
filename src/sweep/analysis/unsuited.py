"""Why an algorithm or a noise setting cannot run on a dataset, as far as their definitions in the cube show it."""

from typing import Any

import numpy as np

from sweep.arrays import Task
from sweep.methods.conflicts import NamedMethod, matrix_conflict, method_conflict
from sweep.methods.distances import VECTOR_DISTANCES
from sweep.methods.learners import LEARNERS
from sweep.methods.noise import NOISE_MODELS
from sweep.methods.noise.base import TrainingClasses
from sweep.methods.selectors import SELECTORS

Definition = dict[str, Any]


def _built_in_methods(algorithm: Definition) -> list[NamedMethod]:
    named: list[tuple[Any, ...]] = [
        (SELECTORS, *algorithm.get("filter", (None, None))),
        (SELECTORS, algorithm.get("selector"), algorithm.get("selector_params")),
        (LEARNERS, algorithm.get("learner"), algorithm.get("params")),
    ]
    return [(name, family[name], family[name].defaults | given) for family, name, given in named if name in family]


def why_not_for_task(algorithm: Definition, task: Task) -> str | None:
    for name, method, params in _built_in_methods(algorithm):
        if task not in (tasks := method.tasks_with(params)):
            return f"{name} is for {tasks[0]}"
    return None


def why_no_noise(noise: Definition, dataset: Definition) -> str | None:
    """What keeps a built-in model from a dataset of its task, however many rows that has."""
    if not dataset or not (model := NOISE_MODELS.get(noise.get("model", ""))):
        return None
    if model.changes_inputs and dataset["distance"] not in VECTOR_DISTANCES:
        return f'it changes inputs, and distance = "{dataset["distance"]}" has one matrix that would not follow them'
    if model.changes_inputs and dataset.get("only_sparse"):
        return "it needs dense inputs, and these are too large for that"
    if not model.objection or not (classes := tuple(dataset["classes"])):
        return None
    # At rate 0 with a row of each class, only the names can be at fault.
    return model.objection(TrainingClasses(classes, np.ones(len(classes), int)), 0, model.defaults | noise["params"])


def why_not_in_space(algorithm: Definition, dataset: Definition, task: Task) -> str | None:
    space = algorithm.get("space")
    if not space or not dataset:
        return None
    distance, reduction = space.get("distance", [dataset["distance"]])[0], space.get("hubness_reduction", [""])[0]
    changes_inputs = "transform" in space or space.get("scale", dataset["scale"]) != dataset["scale"]
    # A tuned parameter's default says nothing of its candidates.
    candidates = [{key: value} for key, values in algorithm.get("tune", {}).items() for value in values] or [{}]
    methods = [
        (name, method, {**params, **candidate} if name in LEARNERS else params)
        for name, method, params in _built_in_methods(algorithm)
        for candidate in candidates
    ]
    conflict = matrix_conflict(distance, dataset["distance"], changes_inputs)
    return conflict or method_conflict(methods, task, distance, reduction)
