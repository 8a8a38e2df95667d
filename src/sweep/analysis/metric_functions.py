"""What a user's metric declares, however it is wrapped: in a partial, a decorator, a method or a callable object."""

import inspect
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

Function = Callable[..., Any]


def _layers(function: Function) -> Iterator[Function]:
    """The function, then what each `functools.partial` around it wraps."""
    yield function
    while isinstance(function, partial):
        function = function.func
        yield function


def attribute(function: Function, name: str, default: Any) -> Any:
    """Of the outermost layer that has it. A partial copies no attribute of its function."""
    return next((getattr(layer, name) for layer in _layers(function) if hasattr(layer, name)), default)


def name_of(function: Function) -> str:
    *_, innermost = _layers(function)
    # Wrappers other than a partial also keep their function under `func`.
    named = getattr(innermost, "func", innermost)
    return str(attribute(function, "__name__", getattr(named, "__name__", type(innermost).__name__)))


def import_path(function: Function) -> str:
    """As `--metric` would name it. A partial ends in (...), since the bare function would give other scores."""
    *partials, innermost = _layers(function)
    module = getattr(innermost, "__module__", type(innermost).__module__)
    path = f"{module}:{getattr(innermost, '__qualname__', type(innermost).__name__)}"
    return f"{path}(...)" if partials else path


def takes_scores(function: Function) -> bool:
    """Whether it has a parameter `scores` that no partial has given a value."""
    if any(isinstance(layer, partial) and "scores" in layer.keywords for layer in _layers(function)):
        return False
    try:
        parameters = inspect.signature(function, follow_wrapped=False).parameters
        kinds = {parameter.kind for parameter in parameters.values()}
        # What a decorator wraps counts only if the decorator passes its arguments on.
        if "scores" not in parameters and kinds & {inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD}:
            parameters = inspect.signature(function).parameters
    except (TypeError, ValueError):  # compiled functions may have no signature
        return False
    return "scores" in parameters
