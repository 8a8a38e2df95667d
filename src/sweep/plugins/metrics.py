"""Calling a user's metric. One that looks for the class "1" among numbers would find none, and score on in silence."""

import re
from collections.abc import Callable, Iterable, Iterator
from copy import deepcopy
from functools import partial
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from sweep.plugins.definitions import global_names
from sweep.plugins.fingerprints import content_of
from sweep.plugins.process_state import items_of

_GET_CLASSES = ("true", "predicted", "classes")
_LIKE_A_NUMBER = re.compile(r"-?[\d.]+|true|false", re.IGNORECASE)


def results_of(
    function: Callable[..., Any], keywords: dict[str, str], calls: Iterable[dict[str, Any]]
) -> Iterator[Any]:
    """`keywords` are the function's, by what each gets."""
    texts = {text.lower(): text for text in _texts_in(function) if _LIKE_A_NUMBER.fullmatch(text)}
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


def _texts_in(function: object) -> Iterator[str]:
    """Those that it holds or reads, with the functions of its own module that it calls."""
    seen, waiting = dict[int, object](), [function]
    while waiting:
        if id(value := waiting.pop()) in seen:
            continue
        seen[id(value)] = value
        if isinstance(value, str):
            yield value
        elif isinstance(value, CodeType):
            waiting += value.co_consts
        elif isinstance(value, partial):
            waiting += [value.func, *value.args, *value.keywords.values()]
        elif isinstance(value, FunctionType):
            read = [value.__globals__.get(name) for name in global_names(value.__code__)]
            waiting += [one for one in read if not callable(one) or getattr(one, "__module__", "") == value.__module__]
            waiting += [
                value.__code__,
                value.__defaults__,
                value.__kwdefaults__,
                *map(content_of, value.__closure__ or ()),
            ]
        elif isinstance(value, set | frozenset | dict):
            waiting += items_of(list(value)) + items_of(value)
        elif callable(value) and not isinstance(value, type):  # a bound method or an object
            owner = getattr(value, "__self__", value)
            waiting += [getattr(value, "__func__", type(value).__call__), getattr(owner, "__dict__", None)]
        else:
            waiting += items_of(value)
