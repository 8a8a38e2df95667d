"""From methods' names and a table of parameters to each method with each of its settings."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, Generic, TypeVar

from sweep.errors import InputError, choices
from sweep.methods.learners import LEARNERS
from sweep.methods.noise import NOISE_MODELS
from sweep.methods.outside.code import Anything, Code, describe, is_import_path
from sweep.methods.outside.estimators import examined
from sweep.methods.outside.functions import NOISE_ARGUMENTS, SELECTOR_ARGUMENTS
from sweep.methods.parameters import Method, Parameter
from sweep.methods.selectors import SELECTORS
from sweep.spec.limits import check_length
from sweep.spec.model import listed, shown, unknown_key
from sweep.spec.settings import LearnerUse, NoiseUse, SelectorUse, Use

OneUse = TypeVar("OneUse", bound=Use)


@dataclass(frozen=True)
class Role(Generic[OneUse]):
    use: type[OneUse]
    built_in: Mapping[str, Method]
    example: str
    n_positional: int = 0
    supplied: tuple[str, ...] = ()  # arguments of outside code that are not the spec's to give


LEARNER = Role(LearnerUse, LEARNERS, "sklearn.tree.DecisionTreeRegressor")
SELECTOR = Role(SelectorUse, SELECTORS, "module:function", 2, SELECTOR_ARGUMENTS)
NOISE = Role(NoiseUse, NOISE_MODELS, "module:function", 2, NOISE_ARGUMENTS)


class Methods(Generic[OneUse]):
    """The methods that one key of a table names."""

    def __init__(self, role: Role[OneUse], place: str, names: list[str], folder: Path) -> None:
        self._role, self._place = role, place
        self._codes = {name: self._code(name, folder) for name in names}

    @contextmanager
    def _about(self, name: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(f"{self._place} = {shown(name)}: {error}") from error.__cause__

    def _code(self, name: str, folder: Path) -> Code | None:
        role = self._role
        if name in role.built_in:
            return None
        with self._about(name):
            if not is_import_path(name):
                raise InputError(
                    f'not known. {choices(name, role.built_in)} For other code, give its import path: "{role.example}".'
                )
            return describe(name, folder, role.n_positional)

    def _parameters(self, name: str, given: Iterable[str]) -> Mapping[str, Parameter]:
        code = self._codes[name]
        if code is None:
            return self._role.built_in[name].parameters
        defaults: dict[str, Any] = (dict.fromkeys(given, ...) if code.takes_any else {}) | code.defaults
        return {key: Anything(default) for key, default in defaults.items() if key not in self._role.supplied}

    def taken(self, given: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(key for name in self._codes for key in self._parameters(name, given)))

    def uses(self, place: str, params: dict[str, Any], other_keys: Iterable[str] = ()) -> list[OneUse]:
        """Each method with each combination of the parameters it takes, less those at their default."""
        taken = self.taken(params)
        for key, value in params.items():
            if key not in taken:
                raise unknown_key(f"{place}.", key, value, [*other_keys, *taken])
            if value == []:
                raise InputError(f"{place}.{key} = []: should not be empty.")
        return [use for name in self._codes for use in self._uses_of(name, place, params)]

    def _uses_of(self, name: str, place: str, params: dict[str, Any]) -> list[OneUse]:
        parameters, code = self._parameters(name, params), self._codes[name]
        axes = {key: _checked(f"{place}.{key}", parameters[key], params[key]) for key in params if key in parameters}
        check_length(place, math.prod(map(len, axes.values())))
        settings = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
        if code is None:
            return [self._role.use(name, _changed(own, parameters)) for own in settings]
        with self._about(name):
            for key in (key for key in code.required if key in parameters and key not in axes):
                supplied = f" The run itself supplies only {' and '.join(self._role.supplied)}."
                raise InputError(f"it needs {place}.{key}.{supplied * bool(self._role.supplied)}")
            codes = examined(code, settings) if self._role is LEARNER else [code] * len(settings)
        return [
            self._role.use(name, _changed(own, parameters), own_code, own)
            for own, own_code in zip(settings, codes, strict=True)
        ]


def _changed(values: dict[str, Any], parameters: Mapping[str, Parameter]) -> dict[str, Any]:
    # Compared as text: to scikit-learn, max_features = 1 and 1.0 are different things.
    defaults = {key: json.dumps(parameters[key].default, default=repr) for key in values}
    return {key: value for key, value in values.items() if json.dumps(value) != defaults[key]}


def _checked(place: str, parameter: Parameter, values: Any) -> list[Any]:
    checked = []
    for value in listed(values):
        try:
            checked.append(parameter.checked(value))
        except ValueError as error:
            raise InputError(f"{place} = {shown(value)}: not allowed. {error}") from None
    return checked
