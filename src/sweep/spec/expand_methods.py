"""From methods' names and a table of parameters to each method with each of its settings."""

import json
import math
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from typing import Any, Generic, NamedTuple, TypeVar

from sweep.chain.settings import (
    DISTANCES,
    Configured,
    ConfiguredDistance,
    ConfiguredLearner,
    ConfiguredNoise,
    ConfiguredSelector,
    ConfiguredTransform,
)
from sweep.errors import InputError, choices
from sweep.methods.learners import LEARNERS
from sweep.methods.method import Method, Parameter
from sweep.methods.noise import NOISE_MODELS
from sweep.methods.selectors import SELECTORS
from sweep.plugins.code import Anything, Code, describe
from sweep.plugins.distances import describe_distance
from sweep.plugins.estimators import examined, learner_traits, nested_parameters
from sweep.plugins.functions import NOISE_ARGUMENTS, SELECTOR_ARGUMENTS, describe_function
from sweep.plugins.samplers import sampler_traits
from sweep.plugins.transforms import transformer_traits
from sweep.spec.limits import check_candidates, check_length
from sweep.spec.model import checked_table, listed, shown, unknown_key
from sweep.spec.objects import OBJECT_HINT, Scope, holds_objects, names_outside_code

AnyMethod = TypeVar("AnyMethod", bound=Configured)
Axes = dict[str, list[Any]]


@dataclass(frozen=True)
class Role(Generic[AnyMethod]):
    configured: type[AnyMethod]
    built_in: Mapping[str, Method]
    example: str
    describe: Callable[[Code], Code]
    traits_of: Callable[[Any], dict[str, Any]] | None = None  # of the object, where code may make one
    passed: Mapping[str, str] = field(default_factory=dict)  # the arguments that a function gets if it names them

    @property
    def contract(self) -> str:
        names = ", ".join(f"`{name}` ({meaning})" for name, meaning in self.passed.items())
        return f"The run passes arguments by name: {names}."


_MAKER = partial(describe, gets_data=False)
_SELECTING, _CORRUPTING = partial(describe_function, SELECTOR_ARGUMENTS), partial(describe_function, NOISE_ARGUMENTS)
LEARNER = Role(ConfiguredLearner, LEARNERS, "sklearn.tree.DecisionTreeRegressor", _MAKER, learner_traits)
SELECTOR = Role(ConfiguredSelector, SELECTORS, "module:function", _SELECTING, sampler_traits, SELECTOR_ARGUMENTS)
NOISE = Role(ConfiguredNoise, NOISE_MODELS, "module:function", _CORRUPTING, None, NOISE_ARGUMENTS)
TRANSFORM = Role(ConfiguredTransform, {}, "sklearn.decomposition.PCA", _MAKER, transformer_traits)
DISTANCE = Role(ConfiguredDistance, DISTANCES, "module:function", describe_distance)


class Tunable(NamedTuple, Generic[AnyMethod]):
    """A method with its fixed parameters, the values that it tunes, and a candidate for each combination of those."""

    method: AnyMethod
    grid: Axes
    candidates: list[AnyMethod]


class NamedMethods(Generic[AnyMethod]):
    """The methods that one key of a table names."""

    def __init__(self, role: Role[AnyMethod], place: str, names: list[str], scope: Scope) -> None:
        self._role, self._place = role, place
        self._codes = {name: self._code(name, scope) for name in names}
        self._nested: dict[str, list[str] | None] = {}

    @contextmanager
    def _about(self, name: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(f"{self._place} = {shown(name)}: {error}") from error.__cause__

    def _code(self, name: str, scope: Scope) -> Code | None:
        role = self._role
        if name in role.built_in:
            return None
        with self._about(name):
            if not names_outside_code(name):
                known = f"{choices(name, role.built_in)} For other code, give its" if role.built_in else "Give an"
                raise InputError(f'not known. {known} import path: "{role.example}".')
            return role.describe(scope.find(name))

    def _parameters(self, name: str, given: Iterable[str]) -> Mapping[str, Parameter]:
        code = self._codes[name]
        if code is None:
            return self._role.built_in[name].parameters
        further = [key for key in given if code.takes_any and not self._is_for_another(code, key)]
        defaults: dict[str, Any] = dict.fromkeys([*further, *self._nested_keys(name, given)], ...) | code.defaults
        return {
            key: Anything(default, takes_text=code.is_own and isinstance(default, str))
            for key, default in defaults.items()
            if key not in code.asks_for
        }

    def _nested_keys(self, name: str, given: Iterable[str]) -> list[str]:
        """Those of the form `svc__C` that it takes. Finding out builds the estimator, so only if one is given."""
        code = self._codes[name]
        if not code or code.is_made or code.takes_data or not (asked := list(filter(code.sets_afterwards, given))):
            return []
        if name not in self._nested:
            with self._about(name):
                self._nested[name] = nested_parameters(code)
        known = self._nested[name]
        return asked if known is None else known

    def _is_for_another(self, code: Code, key: str) -> bool:
        """XGBoost accepts any key, but a `k` in a table that also lists `knn` is not meant for it."""
        return bool(code.declared) and key not in code.declared and bool(self.declaring(key))

    def _declared(self, name: str) -> Container[str]:
        code = self._codes[name]
        return {*code.defaults, *code.declared} if code else self._role.built_in[name].parameters

    def declaring(self, key: str) -> list[str]:
        return [name for name in self._codes if key in self._declared(name)]

    def taken(self, given: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(key for name in self._codes for key in self._parameters(name, given)))

    def axes(self, place: str, params: dict[str, Any], other_keys: Iterable[str] = ()) -> dict[str, Axes]:
        """For each method, the checked values of the parameters that it takes."""
        taken = self.taken(checked_table(place, params))
        for key, value in params.items():
            if holds_objects(value):
                raise InputError(f"{place}.{key} is a method's parameter, so it cannot be an object. {OBJECT_HINT}")
            if key in self._role.passed and any(code and key in code.asks_for for code in self._codes.values()):
                raise InputError(
                    f"{place}.{key} = {shown(value)}: an argument `{key}` always gets {self._role.passed[key]}. "
                    "For that, remove this key. For a parameter, choose another name here and in the function."
                )
            if key not in taken:
                raise unknown_key(f"{place}.", key, value, [*other_keys, *taken])
        found = {}
        for name in self._codes:
            known = self._parameters(name, params)
            found[name] = {
                key: checked_values(f"{place}.{key}", known[key], params[key]) for key in params if key in known
            }
            check_length(place, math.prod(map(len, found[name].values())))
        return found

    def configured(
        self, place: str, params: dict[str, Any], other_keys: Iterable[str] = (), tuned: dict[str, Any] | None = None
    ) -> list[AnyMethod]:
        """Each method with each combination of the parameters it takes, less those at their default."""
        methods = []
        for name, axes in self.axes(place, params, other_keys).items():
            code = self._codes[name]
            needed = code.required if code else ()
            if missing := [key for key in needed if key not in axes and key not in (tuned or {})]:
                with self._about(name):
                    table = "learner_params." if self._role is LEARNER and missing[0] in other_keys else ""
                    raise InputError(self._lacking(missing[0], f"{place}.{table}{missing[0]}"))
            # An estimator must be built to be examined, so a required argument that is tuned gets a placeholder.
            placeholders = {key: listed(tuned[key])[0] for key in needed if tuned and key in tuned}
            methods += self._configure(name, _combinations(axes), placeholders)
        return methods

    def _lacking(self, argument: str, key: str) -> str:
        if self._role.passed:
            return f"nothing gives it `{argument}`. {self._role.contract} Use one of these names, or set {key}."
        if self._role.traits_of and argument in SELECTOR_ARGUMENTS:
            made = "an estimator" if self._role is LEARNER else "a transformer, such as FunctionTransformer(function)"
            return f"it needs {key}. A function here gets no data: it should return {made}."
        return f"it needs {key}."

    def tunable(
        self, place: str, params: Any, tune_place: str, tune: Any, other_keys: Iterable[str] = ()
    ) -> list[Tunable[AnyMethod]]:
        """The lists of `tune` are candidates and no axes, in an order that the spec's own does not affect."""
        to_tune, found = self.axes(tune_place, tune), []
        if both := tune.keys() & checked_table(place, params).keys():
            raise InputError(f"{place}.{min(both)} is both set and tuned. Remove one of them.")
        for method in self.configured(place, params, other_keys, tune):
            grid = {key: _in_order(values) for key, values in sorted(to_tune[method.identity].items())}
            check_candidates(tune_place, grid)
            fixed = method.given if method.arguments is None else method.arguments
            settings = [fixed | values for values in _combinations(grid)]
            found.append(Tunable(method, grid, self._configure(method.identity, settings, {}) if grid else [method]))
        return found

    def _configure(self, name: str, settings: list[dict[str, Any]], placeholders: dict[str, Any]) -> list[AnyMethod]:
        parameters, code = self._parameters(name, settings[0]), self._codes[name]
        if code is None:
            methods = [self._role.configured(name, _changed(values, parameters)) for values in settings]
            for method in methods:
                try:
                    method.method.check(method.params)
                except ValueError as error:
                    raise InputError(f"{self._place} = {shown(name)}: {error}") from None
            return methods
        with self._about(name):
            whole = [placeholders | values for values in settings]
            traits_of = self._role.traits_of
            if not (traits_of or code.takes_data):
                raise InputError(f"it asks for no data. {self._role.contract}")
            codes = examined(traits_of, code, whole) if traits_of and not code.takes_data else [code] * len(settings)
        return [
            self._role.configured(code.path, _changed(values, parameters), variant, values)
            for values, variant in zip(settings, codes, strict=True)
        ]


def _combinations(axes: Axes) -> list[dict[str, Any]]:
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


def _in_order(values: list[Any]) -> list[Any]:
    """Each once: numbers by size, and then the others by their text."""
    by_text = dict(sorted({json.dumps(value, sort_keys=True): value for value in values}.items()))
    return sorted(by_text.values(), key=lambda value: value if isinstance(value, int | float) else math.inf)


def _changed(values: dict[str, Any], parameters: Mapping[str, Parameter]) -> dict[str, Any]:
    # Compared as text: to scikit-learn, max_features = 1 and 1.0 are different things.
    defaults = {key: json.dumps(parameters[key].default, default=repr) for key in values}
    return {key: value for key, value in values.items() if json.dumps(value) != defaults[key]}


def checked_values(place: str, parameter: Parameter, values: Any) -> list[Any]:
    if values == []:
        raise InputError(f"{place} = []: should not be empty.")
    checked = []
    for value in parameter.spread(values):
        try:
            checked.append(parameter.checked(value))
        except ValueError as error:
            raise InputError(f"{place} = {shown(value)}: not allowed. {error}") from None
    return checked
