"""Parameters that name classes as the file does: a cycle of them, and a table of weights between them.

Each value has one canonical form, so that the order of typing decides neither a label nor a result.
"""

import hashlib
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from sweep.methods.method import Parameter

Weights = dict[str, dict[str, float]]  # by the class that a row has, then by the class that it gets

_LEAST_WEIGHT, _MOST_WEIGHT = 1e-15, 1e15
_PLAIN_NAME = re.compile(r"[A-Za-z0-9.-]+")  # without the _ and + that separate the parts of a label
_LONGEST_SPELLING = 60
_DIGEST_LENGTH = 12
_EXAMPLE = "{ cat = { dog = 2, fox = 1 }, dog = { cat = 1 } }"


@dataclass(frozen=True)
class ClassCycle(Parameter):
    """A list of classes, of which the last is followed by the first. It is kept from its least name on."""

    default: list[str] = field(default_factory=list)

    def spread(self, given: object) -> list[Any]:
        is_axis = isinstance(given, list) and all(isinstance(item, list) for item in given)
        return given if is_axis and isinstance(given, list) else [given]

    def checked(self, value: object) -> list[str]:
        if not isinstance(value, list) or len(value) < 2:
            raise ValueError('Allowed: a list of two or more classes, such as ["cat", "dog"], or a list of such lists.')
        names = [_class_name(item) for item in value]
        if repeated := [name for i, name in enumerate(names) if name in names[:i]]:
            raise ValueError(f"It names the class {repeated[0]!r} twice.")
        first = names.index(min(names))
        return names[first:] + names[:first]

    def spelled(self, value: list[str]) -> str:
        return _distinct_spelling("_".join(value), value, value)


@dataclass(frozen=True)
class ClassWeights(Parameter):
    """A table of tables. It is kept sorted, and without its zeros."""

    default: Weights = field(default_factory=dict)

    def checked(self, value: object) -> Weights:
        if not isinstance(value, dict) or not all(isinstance(row, dict) for row in value.values()):
            raise ValueError(f"Allowed: for each class a table of the classes that it becomes, such as {_EXAMPLE}.")
        weights: Weights = {}
        for old in sorted(value):
            for new in sorted(value[old]):
                if weight := _checked_weight(old, new, value[old][new]):
                    weights.setdefault(old, {})[new] = weight
        if not weights:
            raise ValueError("At least one weight must be above 0.")
        return weights

    def spelled(self, value: Weights) -> str:
        moves = [
            f"{old}_to_{new}" + ("" if weight == 1 else f"_{weight!r}".removesuffix(".0"))
            for old, row in value.items()
            for new, weight in row.items()
        ]
        return _distinct_spelling("+".join(moves), classes_in(value), value)


def classes_in(weights: Weights) -> list[str]:
    return list(dict.fromkeys(name for old, row in weights.items() for name in (old, *row)))


def _class_name(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bool | int | float):
        return json.dumps(value).removesuffix(".0")
    raise ValueError("A class is a text, a number, true or false.")


def _checked_weight(old: str, new: str, weight: object) -> float:
    place = f"The weight from {old!r} to {new!r}"
    if isinstance(weight, dict):
        raise ValueError(f'{place} is a table. Quote a class whose name has a dot: "1.0".')
    if isinstance(weight, bool) or not isinstance(weight, int | float):
        raise ValueError(f"{place} is not a number.")
    if weight < 0:
        raise ValueError(f"{place} is negative.")
    if weight and old == new:
        raise ValueError(f"{place} is on the diagonal. Leave it out: `rate` says how many labels stay.")
    if weight and not _LEAST_WEIGHT <= weight <= _MOST_WEIGHT:
        raise ValueError(f"{place} should be 0, or from 1e-15 to 1e15.")
    return float(weight)


def _distinct_spelling(text: str, names: Iterable[str], value: object) -> str:
    """The text if it is short and can be read in one way only, or else its start and a hash of the value."""
    if len(text) <= _LONGEST_SPELLING and all(map(_PLAIN_NAME.fullmatch, names)):
        return text
    digest = hashlib.sha256(json.dumps(value).encode()).hexdigest()[:_DIGEST_LENGTH]
    start = re.sub(r"[^\w.+-]+", "_", text)[: _LONGEST_SPELLING - _DIGEST_LENGTH - len("__")]
    return f"{start.rstrip('_')}__{digest}"
