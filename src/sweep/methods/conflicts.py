"""What cannot go with a space. A plan asks this of a spec, and a table of the definitions that a cube holds."""

from collections.abc import Sequence

from sweep.arrays import Task
from sweep.methods.distances import MATRIX_DISTANCES, has_coordinates
from sweep.methods.method import Method, Params
from sweep.methods.reductions import REDUCTIONS

NamedMethod = tuple[str, Method, Params]


def method_conflict(methods: Sequence[NamedMethod], task: Task, distance: str, reduction: str | None) -> str | None:
    """Why one of the selectors and learners cannot work under this distance and hubness reduction."""
    for name, method, _ in methods:
        generates = getattr(method, "generates", False)
        if (generates or getattr(method, "takes_means", False)) and (reduction or not has_coordinates(distance)):
            setting = f'hubness_reduction = "{reduction}"' if reduction else f'distance = "{distance}"'
            does = "generates new points" if generates else "takes means of rows"
            return f"{name} {does}, and {setting} has no coordinates in which to place them"
    if reduction in REDUCTIONS and REDUCTIONS[reduction].goes_negative:
        for name, method, params in methods:
            if method.weighs_distances(params, task):
                return f"{reduction} gives negative distances, which only rank, and {name} uses their size"
    return None


def matrix_conflict(distance: str, of_dataset: str, changes_inputs: bool) -> str | None:
    """Why a distance that comes as one matrix cannot be that of a space."""
    if distance in MATRIX_DISTANCES and distance != of_dataset:
        return f'distance = "{distance}" has one matrix for a dataset, so it must be set in [[datasets]]'
    if distance in MATRIX_DISTANCES and changes_inputs:
        return f'distance = "{distance}" has one matrix, which would follow no other scale and no transform'
    return None
