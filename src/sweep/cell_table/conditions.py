"""The conditions of `--where` and `--spec`, as they are written.

A condition is a key and its values. A key that ends in `!` rules its values out, so that `key=values` reads as typed.
"""

import re
import shlex
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from sweep.errors import InputError
from sweep.schema import DIMENSIONS

Where = Mapping[str, Any] | Iterable[str] | str | None
# A spec is a condition on each axis, so that a table can set one axis anew and keep the rest.
SPEC_KEYS = {f"--spec {axis}": axis for axis in DIMENSIONS}


def names_in(value: Iterable[str] | str | None) -> list[str]:
    """From `"a,b"`, `["a", "b"]` or `["a,b"]`."""
    texts = [value] if isinstance(value, str) else value or ()
    return list(dict.fromkeys(name.strip() for text in texts for name in text.split(",")))


def conditions(where: Where, option: str = "--where") -> list[tuple[str, list[Any]]]:
    """From `{"k": [1, 3], "dataset!=": "iris"}` or `["k=1,3", "dataset!=iris"]`.

    A key that is given twice takes the values of both.
    """
    parsed: dict[str, list[Any]] = {}
    if isinstance(where, Mapping):
        for key, value in where.items():
            values = sorted(value, key=str) if isinstance(value, set | frozenset) else value
            parsed.setdefault(_key(key), []).extend(np.atleast_1d(np.array(values, object)).tolist())
        return list(parsed.items())
    for text in [where] if isinstance(where, str) else where or ():
        key, equals, values = text.partition("=")
        if not equals:
            raise InputError(f"{option} {text}: write KEY=VALUE or KEY!=VALUE, such as ratio=0.2 or k=1,3.")
        parsed.setdefault(_key(key), []).extend(_split_at_commas(values))
    return list(parsed.items())


def _key(written: str) -> str:
    return re.sub(r"\s*!=?$", "!", str(written).strip())


def _split_at_commas(text: str) -> list[str]:
    """But not inside a value that is a list or a table, such as `[10, 10]`."""
    pieces, values = text.split(","), []
    while pieces:
        end = 1
        if pieces[0].lstrip().startswith(("[", "{")):
            depths = np.cumsum([sum(map(piece.count, "[{")) - sum(map(piece.count, "]}")) for piece in pieces])
            end += int(np.argmax(depths <= 0))  # 0 if the bracket is never closed
        values.append(",".join(pieces[:end]).strip())
        pieces = pieces[end:]
    return values


def spec_in(where: Where) -> Any:
    """The `SpecCells` among the conditions, or None."""
    return next((values[0] for key, values in conditions(where) if key in SPEC_KEYS), None)


def arguments(where: Where, option: str = "--where") -> list[str]:
    """The words of a command line that make the same selection."""
    given, words = dict(conditions(where, option)), []
    for key, values in given.items():
        if key not in SPEC_KEYS and values:
            words += [option, f"{key}={','.join(map(str, values))}"]
    return words + (["--spec", spec.argument] if (spec := spec_in(given)) else [])


def flags(where: Where) -> str:
    """`arguments`, quoted for a shell."""
    return shlex.join(arguments(where))
