"""A spec in JSON's types, which the cube's log can keep, and the data and methods that a dict holds as objects."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from sweep.errors import InputError
from sweep.plugins.class_parameters import KEYED_BY_CLASS
from sweep.plugins.code import Code, is_import_path, located, map_values, of_object
from sweep.plugins.objects import ByValue, import_path_of, is_identity
from sweep.spec.limits import MAX_LABELS, check_length, check_value
from sweep.spec.model import shown

IN_MEMORY = "in memory"
OBJECT_HINT = "Put it into the estimator that you give as the method, or bind it with functools.partial."
_METHOD_KEYS = (
    *("algorithms.learner", "algorithms.selector", "algorithms.filter", "noise.model"),
    *("algorithms.space.transform", "algorithms.space.distance"),
)


@dataclass(frozen=True)
class Scope:
    """Where a spec's files, outside code and objects are found."""

    folder: Path
    objects: dict[str, ByValue] = field(default_factory=dict)  # by identity
    data: dict[str, Any] = field(default_factory=dict)  # by the place of the dataset's table

    def named(self, place: str, method: Any) -> str:
        """An object's import path if it has one, and else an identity that `find` resolves."""
        try:
            if path := import_path_of(method, self.folder):
                return path
            by_value = ByValue(method, self.folder)
        except InputError as error:
            raise InputError(f"{place}: {error}") from error.__cause__
        return self.objects.setdefault(by_value.identity, by_value).identity

    def find(self, name: str) -> Code:
        if not is_identity(name):
            return located(name, self.folder)
        if name not in self.objects:
            raise InputError(
                "this was an object in Python, which a store does not keep. "
                "To go on, define it again and call sweep.run with the same spec and store."
            )
        return of_object(self.objects[name])


def names_outside_code(name: str) -> bool:
    return is_import_path(name) or is_identity(name)


def to_json(value: Any, scope: Scope, place: str = "", depth: int = 0) -> Any:
    """Methods are replaced by their names and data by a mark. The scope keeps both."""
    keys = re.sub(r"\[\d+\]", "", place)
    is_method = callable(value) or hasattr(value, "fit") or hasattr(value, "fit_resample")
    if is_method and keys in _METHOD_KEYS:
        return scope.named(place, value)
    if keys == "datasets.data" and not isinstance(value, str | None):
        scope.data["datasets[0]" if place == keys else place.removesuffix(".data")] = value
        return IN_MEMORY
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    check_value(place, value, depth)
    if isinstance(value, range):
        check_length(f"{place} = {value}", (value[-1] - value[0]) // value.step + 1 if value[MAX_LABELS:] else 0)
    if isinstance(value, Mapping):
        if keys.rpartition(".")[2] in KEYED_BY_CLASS:
            value = {
                label if isinstance(label, str) else str(to_json(label, scope, place, depth + 1)): item
                for label, item in value.items()
            }
        if not_text := [key for key in value if not isinstance(key, str)]:
            raise InputError(f"{place or 'the spec'} has the key {shown(not_text[0])}; keys should be text.")
        return {key: to_json(value[key], scope, f"{place}.{key}" if place else key, depth + 1) for key in value}
    if isinstance(value, list | tuple | range):
        return [to_json(item, scope, f"{place}[{i}]", depth + 1) for i, item in enumerate(value)]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if value is None or isinstance(value, str | int | float):
        return value
    hint = f" {OBJECT_HINT}" if is_method else ""
    raise InputError(
        f"{place} = {shown(value)}: a spec holds text, numbers, lists and tables, not a {type(value).__name__}.{hint}"
    )


def holds_objects(content: Any) -> bool:
    """Whether a spec in JSON's types, or a part of one, had an object that only its own process can give again."""
    found: list[bool] = []
    map_values(content, lambda value: found.append(is_identity(value)))
    return any(found)
