"""Expanding the algorithm and noise tables, in which every list is an axis."""

import math
from collections.abc import Iterable, Iterator, Mapping
from itertools import product
from typing import Any, TypeVar

from sweep.errors import InputError, choices
from sweep.methods.learners import LEARNERS
from sweep.methods.noise import NOISE_MODELS
from sweep.methods.parameters import Method
from sweep.methods.selectors import SELECTORS
from sweep.spec.labels import NAME, algorithm_label, noise_label, rounded, safe_name
from sweep.spec.model import AlgorithmTable, NoiseTable, listed, shown, unknown_key
from sweep.spec.settings import Algorithm, LearnerUse, Noise, NoiseUse, SelectorUse

MAX_LABELS = 100_000  # on one axis
Setting = TypeVar("Setting", Algorithm, Noise)


def check_name(place: str, name: str) -> None:
    if not NAME.fullmatch(name):
        raise InputError(
            f"{place} = {shown(name)}: a name holds up to 100 letters, digits and _ . + - and starts with a "
            f"letter or digit, so that it is safe in a shell. Try {shown(safe_name(name) or 'data')}."
        )


def check_length(what: str, length: int) -> None:
    if length > MAX_LABELS:
        raise InputError(f"{what} gives {length:,} labels on one axis; the limit is {MAX_LABELS:,}.")


def _methods(place: str, names: list[str], known: Mapping[str, Method]) -> dict[str, Method]:
    for name in names:
        if name not in known:
            raise InputError(f"{place} = {shown(name)}: not known. {choices(name, known)}")
    return {name: known[name] for name in names}


def _uses(
    place: str, methods: dict[str, Method], params: dict[str, Any], other_keys: Iterable[str] = ()
) -> list[tuple[str, dict[str, Any]]]:
    """Each method with each combination of the parameters it takes, less those at their default."""
    taken = list(dict.fromkeys(key for method in methods.values() for key in method.parameters))
    for key, value in params.items():
        if key not in taken:
            raise unknown_key(f"{place}.", key, value, [*other_keys, *taken])
        if value == []:
            raise InputError(f"{place}.{key} = []: should not be empty.")
    uses = []
    for name, method in methods.items():
        axes = {key: _checked(place, method, key, params[key]) for key in params if key in method.parameters}
        check_length(place, math.prod(map(len, axes.values())))
        for values in product(*axes.values()):
            chosen = zip(axes, values, strict=True)
            uses.append((name, {key: value for key, value in chosen if value != method.parameters[key].default}))
    return uses


def _checked(place: str, method: Method, key: str, values: Any) -> list[Any]:
    checked = []
    for value in listed(values):
        try:
            checked.append(method.parameters[key].checked(value))
        except ValueError as error:
            raise InputError(f"{place}.{key} = {shown(value)}: not allowed. {error}") from None
    return checked


def _distinct(axis: str, settings: Iterable[tuple[str, Setting]]) -> list[Setting]:
    found: dict[str, tuple[str, Setting]] = {}
    for place, setting in settings:
        first_place, first = found.setdefault(setting.label, (place, setting))
        if first.definition != setting.definition:
            raise InputError(
                f"{place} and {first_place} both get the label {setting.label!r}, but differ. Give one another `name`."
            )
        check_length(axis, len(found))
    return [setting for _, setting in found.values()]


def _algorithms(tables: list[AlgorithmTable]) -> Iterator[tuple[str, Algorithm]]:
    for i, table in enumerate(tables):
        place = f"algorithms[{i}]"
        if table.name is not None:
            check_name(f"{place}.name", table.name)
        learners = _methods(f"{place}.learner", table.learner, LEARNERS)
        selectors = _methods(f"{place}.selector", table.selector, SELECTORS)
        params = table.model_extra or {}
        for key in params:
            if any(key in m.parameters for m in selectors.values()) and all(
                key not in m.parameters for m in learners.values()
            ):
                raise InputError(
                    f"{place}.{key} belongs to the selector: "
                    f"write selector_params = {{ {key} = {shown(params[key])} }}."
                )
        learner_uses = _uses(place, learners, params, AlgorithmTable.model_fields)
        for selector, selector_params in _uses(f"{place}.selector_params", selectors, table.selector_params):
            for learner, given in learner_uses:
                if "k" in learners[learner].defaults:
                    given = {"k": learners[learner].defaults["k"]} | given
                label = algorithm_label(table.name or learner, selector, selector_params, given)
                yield (place, Algorithm(label, LearnerUse(learner, given), SelectorUse(selector, selector_params)))


def _noises(tables: list[NoiseTable]) -> Iterator[tuple[str, Noise]]:
    for i, table in enumerate(tables):
        place = f"noise[{i}]"
        models = _methods(f"{place}.model", table.model, NOISE_MODELS)
        uses = [NoiseUse(*use) for use in _uses(place, models, table.model_extra or {}, NoiseTable.model_fields)]
        if table.rate is not None and not any(use.method.takes_rate for use in uses):
            raise InputError(f'{place}.rate = {shown(table.rate)}: model "none" takes no rate.')
        for use in uses:
            if not use.method.takes_rate:
                yield place, Noise(noise_label(use.name, None, use.given), use, 0.0)
                continue
            if table.rate is None:
                raise InputError(f"{place}.rate is missing: model {shown(use.name)} needs a rate from 0 to 1.")
            for rate in map(rounded, table.rate):
                yield place, Noise(noise_label(use.name, rate, use.given), use, rate)


def algorithms(tables: list[AlgorithmTable]) -> list[Algorithm]:
    return _distinct("algorithms", _algorithms(tables))


def noises(tables: list[NoiseTable]) -> list[Noise]:
    return _distinct("noise", _noises(tables))
