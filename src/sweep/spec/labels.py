"""How the points of an axis are spelled. These spellings are frozen: cubes are matched by them."""

import json
import re
from typing import Any

from sweep.chain.settings import (
    Algorithm,
    Configured,
    ConfiguredNoise,
    SpaceSetting,
)
from sweep.plugins.objects import PREFIX

NAME = re.compile(r"[^\W_][\w.+-]{0,99}")


def rounded(number: float) -> float:
    """So that 0.1 + 0.2 is the 0.3 that `.sel` asks for."""
    return round(float(number), 12) + 0.0


def number_text(number: float) -> str:
    return repr(number).removesuffix(".0")


def safe_name(text: str) -> str:
    return re.sub(r"[^\w.+-]+", "_", text).strip("_.+-")[:100]


def _part(name: str, value: Any, outside: bool) -> str:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return f"{name}{repr(value) if outside else number_text(value)}"
    return f"{name}_{safe_name(value if isinstance(value, str) else json.dumps(value, sort_keys=True))}"


def _parts(method: Configured) -> list[str]:
    names = sorted(method.given, key=lambda name: (name != "k", name))
    parts = []
    for name in names:
        value, outside = method.given[name], method.code is not None
        spelled = None if outside else method.method.parameters[name].spelled(value)
        parts.append(f"{name}_{spelled}" if spelled else _part(re.sub(r"\W", "_", name), value, outside))
    return parts


def _spelled(method: Configured, short: bool = False) -> list[str]:
    """A method's name and, for an object from Python, the settings that it came with."""
    if method.code and (by_value := method.code.by_value):
        settings = [_part(re.sub(r"\W", "_", key), value, True) for key, value in sorted(by_value.settings.items())]
        return [method.name.removeprefix(PREFIX), *settings]
    return [re.split("[.:]", method.name)[-1] if short else method.name.replace(":", ".")]


def space_parts(space: SpaceSetting) -> list[str]:
    parts = [f"scale_{space.scale}"] if space.scale else []
    for key, method in space.methods.items():
        parts.append("_".join([*_spelled(method, short=key == "transform"), *_parts(method)]))
    return parts


def algorithm_label(name: str | None, algorithm: Algorithm) -> str:
    learner, selector, row_filter = algorithm.learner, algorithm.selector, algorithm.filter
    stem = [name] if name else _spelled(learner, short=True)
    filtered = ["_".join(["filter", *_spelled(row_filter), *_parts(row_filter)])] if row_filter else []
    chooser = _spelled(selector) if selector.name != "none" else []
    stages = [*space_parts(algorithm.space), *filtered, *chooser, *_parts(selector), *_parts(learner)]
    inputs = [f"inputs_{learner.inputs}"] if learner.inputs else []
    return "-".join([*stem, *stages, *inputs, *_tuned_parts(algorithm)])


def _tuned_parts(algorithm: Algorithm) -> list[str]:
    parts = []
    for key, values in algorithm.tune.items():
        owner: Configured | None = algorithm.learner
        if key not in algorithm.learners[0].params:
            owner = algorithm.selector if key.startswith("selector_") else algorithm.filter
        outside = bool(owner and owner.code)
        parts.append("_".join(["tune", safe_name(key), *(_part("", value, outside).lstrip("_") for value in values)]))
    return parts + [f"by_{metric}" for metric in algorithm.tune_metrics]


def noise_label(model: ConfiguredNoise, rate: float | None) -> str:
    return "-".join([*_spelled(model), *([number_text(rate)] if rate is not None else []), *_parts(model)])
