"""What Python users put in a dict, in the types that the cube's log can keep."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from sweep.errors import InputError
from sweep.methods.outside.class_parameters import KEYED_BY_CLASS
from sweep.spec.limits import MAX_LABELS, check_length, check_value
from sweep.spec.model import shown

IN_MEMORY = "in memory"


def plain(value: Any, held: dict[str, Any], place: str = "", depth: int = 0) -> Any:
    """Datasets in memory are replaced by a mark, and put in `held` under their place."""
    if place.startswith("datasets") and place.endswith(".data") and not isinstance(value, str | None):
        held["datasets[0]" if place == "datasets.data" else place.removesuffix(".data")] = value
        return IN_MEMORY
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    check_value(place, value, depth)
    if isinstance(value, range):
        check_length(f"{place} = {value}", (value[-1] - value[0]) // value.step + 1 if value[MAX_LABELS:] else 0)
    if isinstance(value, Mapping):
        if place.rpartition(".")[2].partition("[")[0] in KEYED_BY_CLASS:
            value = {
                label if isinstance(label, str) else str(plain(label, held, place, depth + 1)): item
                for label, item in value.items()
            }
        for key in (key for key in value if not isinstance(key, str)):
            raise InputError(f"{place or 'the spec'} has the key {shown(key)}; keys should be text.")
        return {key: plain(own, held, f"{place}.{key}" if place else key, depth + 1) for key, own in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(own, held, f"{place}[{i}]", depth + 1) for i, own in enumerate(value)]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if value is None or isinstance(value, str | int | float):
        return value
    hint = " Name a class or function by its import path." if callable(value) or hasattr(value, "fit") else ""
    raise InputError(
        f"{place} = {shown(value)}: a spec holds text, numbers, lists and tables, not a {type(value).__name__}.{hint}"
    )
