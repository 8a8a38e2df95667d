"""Estimators, classes and functions that a dict holds where a TOML file has a method's name."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from sweep.errors import InputError
from sweep.plugins.code import Code, is_import_path, located, map_values, of_object
from sweep.plugins.objects import ByValue, import_path_of, is_identity

OBJECT_HINT = "Put it into the estimator that you give as the method, or bind it with functools.partial."
# The keys that name methods, within the tables that hold them.
_METHOD_KEYS: dict[str, Any] = {
    "algorithms": {"learner": None, "selector": None, "filter": None, "space": {"transform": None, "distance": None}},
    "noise": {"model": None},
}


class Scope(NamedTuple):
    """Where a spec's outside code is found."""

    folder: Path
    objects: Mapping[str, ByValue] = {}  # by identity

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


def with_objects_named(content: Mapping[str, Any], folder: Path) -> tuple[dict[str, Any], Scope]:
    """Each object becomes its import path if it has one, and else an identity that the scope resolves."""
    objects: dict[str, ByValue] = {}

    def named(place: str, value: Any) -> Any:
        if not (callable(value) or hasattr(value, "fit") or hasattr(value, "fit_resample")):
            return value
        try:
            if path := import_path_of(value, folder):
                return path
            by_value = ByValue(value, folder)
        except InputError as error:
            raise InputError(f"{place}: {error}") from error.__cause__
        return objects.setdefault(by_value.identity, by_value).identity

    return _changed("", content, _METHOD_KEYS, named), Scope(folder, objects)


def _changed(place: str, value: Any, keys: dict[str, Any] | None, change: Callable[[str, Any], Any]) -> Any:
    """A table or a list of them, with the values under these keys changed; without keys, such a value or a list."""
    if isinstance(value, list | tuple) and not place.endswith("]"):
        return [_changed(f"{place}[{i}]", item, keys, change) for i, item in enumerate(value)]
    if keys is None:
        return change(place, value)
    if not isinstance(value, Mapping):
        return value
    return {
        key: _changed(f"{place}.{key}".lstrip("."), item, keys[key], change) if key in keys else item
        for key, item in value.items()
    }


def holds_objects(content: Any) -> bool:
    """Whether a spec in JSON's types, or a part of one, had an object that only its own process can give again."""
    found: list[bool] = []
    map_values(content, lambda value: found.append(is_identity(value)))
    return any(found)
