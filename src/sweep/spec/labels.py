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


def space_parts(space: SpaceSetting) -> list[str]:
    parts = [f"scale_{space.scale}"] if space.scale else []
    for key, method in space.methods.items():
        name = re.split("[.:]", method.name)[-1] if key == "transform" else method.name.replace(":", ".")
        parts.append("_".join([name, *_parts(method)]))
    return parts


def algorithm_label(name: str | None, algorithm: Algorithm) -> str:
    learner, selector, row_filter = algorithm.learner, algorithm.selector, algorithm.filter
    stem = name or re.split("[.:]", learner.name)[-1]
    filtered = ["_".join(["filter", row_filter.name.replace(":", "."), *_parts(row_filter)])] if row_filter else []
    chooser = [selector.name.replace(":", ".")] if selector.name != "none" else []
    stages = [*space_parts(algorithm.space), *filtered, *chooser, *_parts(selector), *_parts(learner)]
    return "-".join([stem, *stages, *_tuned_parts(algorithm)])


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
    return "-".join([model.name.replace(":", "."), *([number_text(rate)] if rate is not None else []), *_parts(model)])
