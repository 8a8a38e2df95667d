"""A class or function that the spec names, described so that only the process that calls it must import it."""

import inspect
import json
import pkgutil
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sweep.arrays import TASKS, Task
from sweep.errors import InputError, RunError, choices
from sweep.methods.outside import sources
from sweep.methods.outside.revisions import Files, digest, installed_revision
from sweep.methods.outside.streams import printing_to_stderr
from sweep.methods.parameters import Parameter

_PATH = re.compile(r"[^\W\d]\w*(\.\w+)*[.:]\w+(\.\w+)*")


class Anything(Parameter):
    """A parameter that only its own method can judge."""

    def checked(self, value: Any) -> Any:
        try:
            json.dumps(value, allow_nan=False)
        except ValueError:
            raise ValueError("Numbers must be finite.") from None
        return value


@dataclass(frozen=True, eq=False)
class Code:
    path: str
    revision: str
    files: Files  # empty if it is installed
    defaults: dict[str, Any]  # by argument; `...` for one that must be given or that a spec cannot spell
    required: tuple[str, ...]
    takes_any: bool  # it has **params
    tasks: tuple[Task, ...]

    @property
    def package(self) -> str:
        return re.split("[.:]", self.path)[0]

    def load(self) -> Any:
        return pkgutil.resolve_name(self.path)

    def takes(self, name: str) -> bool:
        return name in self.defaults


def is_import_path(name: str) -> bool:
    return bool(_PATH.fullmatch(name)) and not re.search(r"\.py(:|$)", name)


@contextmanager
def imported(path: str, files: Files) -> Iterator[Any]:
    """The object, in this process. Whatever its code raises meanwhile becomes an InputError."""
    with printing_to_stderr(), ExitStack() as stack:
        try:
            stack.enter_context(sources.importable(files))
        except OSError as error:
            raise RunError(f"Cannot use the temporary folder to import {path}: {error}. Set TMPDIR.") from error
        try:
            yield _resolved(path)
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            raise InputError(f"{type(error).__name__}: {error}{_place(error, files)}") from error


def _resolved(path: str) -> Any:
    module, name = re.split(r":|\.(?=\w+$)", path, maxsplit=1)
    found = pkgutil.resolve_name(f"{module}:")
    for part in name.split("."):
        if not hasattr(found, part):
            public = [own for own, value in vars(found).items() if callable(value) and not own.startswith("_")]
            raise InputError(f"{module} has no {part!r}. {choices(part, public)}")
        found = getattr(found, part)
    return found


def _place(error: BaseException, files: Files) -> str:
    frames = inspect.getinnerframes(error.__traceback__, 0) if error.__traceback__ else []
    places = [f" ({name}, line {f.lineno})" for f in frames for name in files if f.filename.endswith(f"/{name}")]
    return places[-1] if places else ""


def describe(path: str, folder: Path, n_positional: int) -> Code:
    """Find and import the code. Its first `n_positional` arguments may have any names."""
    package = re.split("[.:]", path)[0]
    files = sources.beside(folder, package)
    revision = digest(files) if files else installed_revision(package)
    if revision is None:
        raise InputError(f"{package!r} is not installed, and there is no {package}.py in {folder}.")
    with imported(path, files) as target:
        if not callable(target):
            raise InputError("this is neither a function nor a class.")
        arguments = list(inspect.signature(target).parameters.values())
        tasks = getattr(target, "tasks", TASKS) if n_positional else TASKS
    if not isinstance(tasks, list | tuple) or not all(task in TASKS for task in tasks):
        raise InputError(f'its attribute `tasks` should be a list of "{TASKS[0]}" and "{TASKS[1]}".')
    if sum(own.kind <= own.POSITIONAL_OR_KEYWORD for own in arguments) < n_positional:
        raise InputError("its first two arguments should be the distances and the labels.")
    named = [own for own in arguments[n_positional:] if own.kind in (own.POSITIONAL_OR_KEYWORD, own.KEYWORD_ONLY)]
    return Code(
        path=path,
        revision=revision,
        files=files,
        defaults={own.name: _spellable(own.default) for own in named},
        required=tuple(own.name for own in named if own.default is own.empty),
        takes_any=any(own.kind == own.VAR_KEYWORD for own in arguments),
        tasks=tuple(tasks),
    )


def _spellable(default: Any) -> Any:
    try:
        return json.loads(json.dumps(default, allow_nan=False))
    except (TypeError, ValueError):
        return ...
