"""The spaces of a cube's algorithms: their names in tables, and which algorithm is which in a simpler space."""

import json
from collections.abc import Iterable
from typing import Any

import pandas as pd

from sweep.cell_table.building import ABSENT
from sweep.cell_table.table import Cells
from sweep.methods.hubness import SPACE_DIAGNOSTICS
from sweep.methods.learners import LEARNERS, baselines

_ON_INPUTS = (baselines.TREE, baselines.MLP, baselines.LINEAR, baselines.DUMMY)
SpaceDefinition = dict[str, Any]  # as in an algorithm's definition
# What an algorithm's baseline lacks, from the nearest baseline to the farthest.
_DROPPED = [
    {"hubness_reduction"},
    {"hubness_reduction", "transform"},
    {"hubness_reduction", "transform", "distance"},
    {"hubness_reduction", "transform", "scale"},
    set(ABSENT),
]


def spaces_of(cells: Cells) -> list[SpaceDefinition]:
    return [definition.get("space", {}) for definition in cells.definitions("algorithm")]


def dataset_space_note(names: Iterable[str]) -> str:
    """For a table that has these diagnostics beside algorithms with spaces of their own."""
    names = list(names)
    counterparts = [name for name, plain in SPACE_DIAGNOSTICS.items() if plain in names]
    subject = f"{names[0]} is" if len(names) == 1 else "These diagnostics are"
    advice = f" For each algorithm's own space, see {', '.join(counterparts)}." if counterparts else ""
    return f"{subject} of the dataset's space, also for algorithms that have another.{advice}"


def at_which_k(table: pd.DataFrame) -> str:
    """Such as " at k = 10", for the rows that have a skewness. Datasets may differ in it."""
    values = sorted(set(table["hubness_k"][table["skewness"].notna()]))
    return f" at k = {' or '.join(f'{k:g}' for k in values)}" if values else ""


def ignore_distances(cells: Cells) -> list[bool]:
    """For each algorithm, whether no distance or hubness reduction can change its results."""
    takers = {label["label"] for label in cells.attrs["labels"]["algorithm"] if label.get("takes_distances")}
    algorithms = zip(cells.coordinate("algorithm"), cells.definitions("algorithm"), strict=True)
    return [label not in takers and _reads_only_inputs(definition) for label, definition in algorithms]


def _reads_only_inputs(algorithm: dict[str, Any]) -> bool:
    if not algorithm or (algorithm["learner"] in LEARNERS and LEARNERS[algorithm["learner"]] not in _ON_INPUTS):
        return False
    return {algorithm["selector"], algorithm.get("filter", ["none"])[0]} <= {"none", "random", "sample", "clean"}


def without_space(definition: dict[str, Any]) -> str:
    """The same text for algorithms that differ only in their space."""
    return json.dumps({key: value for key, value in definition.items() if key != "space"}, sort_keys=True)


def without_repeats(space: SpaceDefinition, dataset: dict[str, Any]) -> SpaceDefinition:
    """Without the keys that only repeat the dataset's definition."""
    repeated: SpaceDefinition = {"scale": dataset.get("scale"), "distance": [dataset.get("distance"), {}]}
    return {key: value for key, value in space.items() if value != repeated.get(key)}


def simpler_spaces(space: SpaceDefinition) -> list[SpaceDefinition]:
    """The nearest first."""
    found = [{key: value for key, value in space.items() if key not in dropped} for dropped in _DROPPED]
    return [simpler for i, simpler in enumerate(found) if simpler != space and simpler not in found[:i]]


def change_between(baseline: SpaceDefinition, space: SpaceDefinition) -> str:
    """Such as "hubness_reduction = nicdm (k=5)"."""
    keys = [key for key in ABSENT if space.get(key) != baseline.get(key)]
    return " and ".join(f"{key} = {_spelled(space.get(key, ABSENT[key]))}" for key in keys)


def _spelled(value: str | list[Any]) -> str:
    if isinstance(value, str):
        return value
    name, given = value
    return f"{name} ({', '.join(f'{key}={number}' for key, number in given.items())})" if given else str(name)
