"""How the points of an axis are spelled. These spellings are frozen: cubes are matched by them."""

import json
import re
from collections.abc import Mapping
from typing import Any

NAME = re.compile(r"\w[\w.+-]{0,99}")


def rounded(number: float) -> float:
    """So that 0.1 + 0.2 is the 0.3 that `.sel` asks for."""
    return round(float(number), 12) + 0.0


def number_text(number: float) -> str:
    return repr(number).removesuffix(".0")


def safe_name(text: str) -> str:
    return re.sub(r"[^\w.+-]+", "_", text).strip("_.+-")[:100]


def _part(name: str, value: Any) -> str:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return f"{name}{number_text(value)}"
    return f"{name}_{safe_name(value if isinstance(value, str) else json.dumps(value, sort_keys=True))}"


def _parts(params: Mapping[str, Any]) -> list[str]:
    return [_part(name, params[name]) for name in sorted(params, key=lambda name: (name != "k", name))]


def algorithm_label(stem: str, selector: str, selector_params: Mapping[str, Any], params: Mapping[str, Any]) -> str:
    return "-".join([stem, *([selector] if selector != "none" else []), *_parts(selector_params), *_parts(params)])


def noise_label(model: str, rate: float | None, params: Mapping[str, Any]) -> str:
    return "-".join([model, *([number_text(rate)] if rate is not None else []), *_parts(params)])
