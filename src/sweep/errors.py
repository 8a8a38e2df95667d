"""What a user is told when something is wrong."""

import inspect
import warnings
from collections import Counter
from collections.abc import Iterable
from difflib import get_close_matches
from textwrap import shorten


class SweepError(Exception):
    """An error whose message is meant for the user."""


class InputError(SweepError, ValueError):
    """Bad input or a refusal. The command exits with 2."""


class RunError(SweepError, RuntimeError):
    """The run could not finish. What was committed is kept, and the command exits with 1."""


class SweepWarning(UserWarning):
    """Something that the user should know, and that does not stop the work."""


def warn(message: str) -> None:
    """Python shows the line that called sweep, however deep within sweep the cause was found."""
    level, depth, frame = 1, 1, inspect.currentframe()
    while frame:
        if frame.f_globals.get("__name__", "").partition(".")[0] == __package__:
            level = depth + 1
        frame, depth = frame.f_back, depth + 1
    warnings.warn(message, SweepWarning, stacklevel=level)


def require_unix() -> None:
    """Writing a cube takes a file lock, and workers are forked. Reading needs neither."""
    try:
        import fcntl  # noqa: F401
    except ImportError:
        raise InputError(
            "sweep can only read cubes on this system. Running a study or writing a cube needs Linux or macOS: "
            "on Windows, install sweep inside WSL (`wsl --install`)."
        ) from None


def listing(names: Iterable[object], most: int = 30) -> str:
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def near_miss(given: object, allowed: Iterable[str]) -> str:
    """Empty if nothing is near."""
    by_folded = {name.casefold(): name for name in allowed}
    near = get_close_matches(str(given).casefold(), by_folded, n=1)
    return f"Did you mean {by_folded[near[0]]!r}?" if near else ""


def choices(given: object, allowed: Iterable[str], most: int = 30) -> str:
    """The near miss, if there is one, and what is allowed."""
    names = {name.casefold(): name for name in allowed}.values()
    return f"{near_miss(given, names)} Allowed: {listing(names, most) or 'nothing'}.".lstrip()


def quoted(text: str) -> str:
    """As a TOML string, with nothing in it that is invisible or could end a comment."""
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("\t", "\\t").replace("\n", "\\n")
    return '"' + "".join(char if char.isprintable() else f"\\U{ord(char):08x}" for char in escaped) + '"'


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def warning_sentence(cells: str, messages: Counter[str]) -> str:
    """`messages` counts the cells that gave each."""
    commonest = "".join(f' The commonest: "{shorten(message, 200)}".' for message, _ in messages.most_common(1))
    return f"Methods gave warnings in {cells}.{commonest} `sweep log` shows them all."
