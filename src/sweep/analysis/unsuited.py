"""Why an algorithm cannot run on a dataset, as far as their definitions in the cube show it."""

from typing import Any

from sweep.arrays import Task
from sweep.methods.distances import MATRIX_DISTANCES, has_coordinates
from sweep.methods.learners import LEARNERS
from sweep.methods.method import Method, Params
from sweep.methods.reductions import REDUCTIONS
from sweep.methods.selectors import SELECTORS

Definition = dict[str, Any]


def _built_in_methods(algorithm: Definition) -> list[tuple[str, Method, Params]]:
    """With their names and parameters."""
    named: list[tuple[Any, ...]] = [
        (LEARNERS, algorithm.get("learner"), algorithm.get("params")),
        (SELECTORS, algorithm.get("selector"), algorithm.get("selector_params")),
        (SELECTORS, *algorithm.get("filter", (None, None))),
    ]
    return [(name, family[name], family[name].defaults | given) for family, name, given in named if name in family]


def why_not_for_task(algorithm: Definition, task: Task) -> str | None:
    for name, method, params in _built_in_methods(algorithm):
        if task not in (tasks := method.tasks_with(params)):
            return f"{name} is for {tasks[0]}"
    return None


def why_not_in_space(algorithm: Definition, dataset: Definition, task: Task) -> str | None:
    space = algorithm.get("space")
    if not space or not dataset:
        return None
    distance, reduction = space.get("distance", [dataset["distance"]])[0], space.get("hubness_reduction", [""])[0]
    if distance in MATRIX_DISTANCES:
        if distance != dataset["distance"]:
            return f'distance = "{distance}" has one matrix for a dataset, so it must be set in [[datasets]]'
        if "transform" in space or space.get("scale", dataset["scale"]) != dataset["scale"]:
            return f'distance = "{distance}" has one matrix, which would follow no other scale and no transform'
    methods = _built_in_methods(algorithm)
    for name, method, _ in methods:
        if getattr(method, "generates", False) and (reduction or not has_coordinates(distance)):
            setting = f'hubness_reduction = "{reduction}"' if reduction else f'distance = "{distance}"'
            return f"{name} generates new points, and {setting} has no coordinates in which to place them"
    if reduction in REDUCTIONS and REDUCTIONS[reduction].goes_negative:
        for name, method, params in methods:
            # A tuned parameter's default says nothing of its candidates.
            settings = [{**params, key: value} for key, values in algorithm.get("tune", {}).items() for value in values]
            if any(method.weighs_distances(setting, task) for setting in settings or [dict(params)]):
                return f"{reduction} gives negative distances, which only rank, and {name} weighs by their size"
    return None
