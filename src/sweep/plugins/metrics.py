"""Calling a user's metric. One that looks for the class "1" among numbers would find none, and score on in silence."""

import re
from collections.abc import Callable, Iterable, Iterator
from copy import deepcopy
from typing import Any

import numpy as np

from sweep.plugins.process_state import Reach

_GET_CLASSES = ("true", "predicted", "classes")
_LIKE_A_NUMBER = re.compile(r"-?[\d.]+|true|false", re.IGNORECASE)


def results_of(
    function: Callable[..., Any], keywords: dict[str, str], calls: Iterable[dict[str, Any]]
) -> Iterator[Any]:
    """`keywords` are the function's, by what each gets."""
    reach = Reach(function, str(getattr(function, "__module__", "")).partition(".")[0])
    texts = {text.lower(): text for text in reach.texts if _LIKE_A_NUMBER.fullmatch(text)}
    for arguments in calls:
        labels = {keywords[name]: arguments[keywords[name]] for name in _GET_CLASSES if name in keywords and texts}
        labels = {name: values for name, values in labels.items() if values is not None and values.dtype.kind != "U"}
        names = {value: repr(value).removesuffix(".0") for values in labels.values() for value in values.tolist()}
        spelled = {value: texts[name.lower()] for value, name in names.items() if name.lower() in texts}
        if spelled:
            names |= spelled
            as_text = {name: np.array([names[value] for value in values.tolist()]) for name, values in labels.items()}
            if _differs(function, arguments, as_text):
                value, text = next(iter(spelled.items()))
                raise ValueError(f"it names the class {value!r} as the text {text!r}. Write {value!r}")
        yield function(**arguments)


def _differs(function: Callable[..., Any], arguments: dict[str, Any], as_text: dict[str, Any]) -> bool:
    try:
        of_text = function(**deepcopy(arguments) | as_text)
    except Exception:  # so it was written for numbers
        return False
    return not np.allclose(of_text, function(**deepcopy(arguments)), equal_nan=True)
