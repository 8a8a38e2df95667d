"""A spec that was given as a dict, in JSON's types, which the cube's log can keep."""

import os
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from sweep.errors import InputError
from sweep.plugins.class_parameters import KEYED_BY_CLASS
from sweep.spec.limits import MAX_LABELS, check_length, check_value
from sweep.spec.model import shown
from sweep.spec.objects import OBJECT_HINT

IN_MEMORY = "in memory"


def to_json(value: Any, in_memory: dict[str, Any], place: str = "", depth: int = 0) -> Any:
    """Datasets in memory are replaced by a mark, and put in `in_memory` under their place."""
    if re.fullmatch(r"datasets(\[\d+\])?\.data", place) and not isinstance(value, str | None):
        in_memory["datasets[0]" if place == "datasets.data" else place.removesuffix(".data")] = value
        return IN_MEMORY
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    check_value(place, value, depth)
    if isinstance(value, range):
        check_length(f"{place} = {value}", (value[-1] - value[0]) // value.step + 1 if value[MAX_LABELS:] else 0)
    if isinstance(value, Mapping):
        if place.rpartition(".")[2].partition("[")[0] in KEYED_BY_CLASS:
            value = {
                label if isinstance(label, str) else str(to_json(label, in_memory, place, depth + 1)): item
                for label, item in value.items()
            }
        if not_text := [key for key in value if not isinstance(key, str)]:
            raise InputError(f"{place or 'the spec'} has the key {shown(not_text[0])}; keys should be text.")
        return {key: to_json(value[key], in_memory, f"{place}.{key}" if place else key, depth + 1) for key in value}
    if isinstance(value, list | tuple | range):
        return [to_json(item, in_memory, f"{place}[{i}]", depth + 1) for i, item in enumerate(value)]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if value is None or isinstance(value, str | int | float):
        return value
    hint = f" {OBJECT_HINT}" if callable(value) or hasattr(value, "fit") else ""
    raise InputError(
        f"{place} = {shown(value)}: a spec holds text, numbers, lists and tables, not a {type(value).__name__}.{hint}"
    )
