"""A class or function that the spec names, described so that only the process that calls it must import it."""

import inspect
import json
import math
import pkgutil
import re
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from keyword import iskeyword
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

from sweep.arrays import TASKS, Task
from sweep.errors import InputError, choices
from sweep.methods.method import Correction, Parameter, Params
from sweep.plugins import sources
from sweep.plugins.class_parameters import Translator
from sweep.plugins.fingerprints import Fingerprint, of_path
from sweep.plugins.objects import ByValue, constructor_arguments
from sweep.plugins.process_state import (
    filters_noted,
    filters_of,
    reaches_generators,
    seeded,
    sklearn_configuration,
    sklearn_configured,
)
from sweep.plugins.revisions import Files, installed_revision
from sweep.plugins.sources import SourceFiles
from sweep.streams import printing_to_stderr

_PATH = re.compile(r"[^\W\d]\w*(\.\w+)*[.:]\w+(\.\w+)*")

CLASS_CODES = Correction(
    "classification",
    2,
    "your own code now gets the classes in their sorted order. It got them in an order that differed by split, "
    "so whatever singled out a class could act on the wrong one",
)
_FINGERPRINTS = Correction(
    None,
    2,
    "sweep now takes the fingerprints of Python objects in another way, so it cannot tell whether you have edited them",
    "fingerprints",
)
_GENERATORS = Correction(
    None, 2, "the random generators that your own code holds are now seeded for each call", "own generators"
)


@dataclass(frozen=True)
class Anything(Parameter):
    """A parameter that only its own method can judge. Its value is kept in JSON's types, with infinity as text."""

    takes_text: bool = False  # so that "None" is text too

    def checked(self, value: Any) -> Any:
        return map_values(value, self._checked)

    def _checked(self, value: Any) -> Any:
        if isinstance(value, float) and math.isnan(value):
            raise ValueError("NaN is not a value.")
        return None if value == "None" and not self.takes_text else infinity_as_text(value)


def infinity_as_text(value: Any) -> Any:
    return str(value) if isinstance(value, float) and math.isinf(value) else value


def map_values(value: Any, change: Callable[[Any], Any]) -> Any:
    """A copy of nested lists and tables, with everything in them changed."""
    if isinstance(value, list):
        return [map_values(item, change) for item in value]
    if isinstance(value, dict):
        return {key: map_values(item, change) for key, item in value.items()}
    return change(value)


@dataclass(frozen=True, eq=False)
class Code:
    path: str
    fingerprint: Fingerprint
    files: SourceFiles  # empty if it is installed
    # By argument; `...` for one that must be given or that a spec cannot spell.
    defaults: dict[str, Any] = field(default_factory=dict)
    required: tuple[str, ...] = ()
    takes_any: bool = False  # it has **params
    tasks: tuple[Task, ...] = TASKS
    declared: tuple[str, ...] = ()  # an estimator class's parameters, those that it inherits included
    positive_only: bool = False  # it refuses negative inputs
    takes_sparse: bool = False  # its tags say that it takes SciPy's matrices
    asks_for: tuple[str, ...] = ()  # the arguments that the run passes to a function; the others are parameters
    reads_labels: bool = False  # a transformer
    takes_matrices: bool = False  # a distance function, which else takes two rows
    sides_lead: bool = False  # a distance function whose two sides come first, and so need no keywords
    picks_columns: str = ""  # by "name" or by "position", if a parameter points at some of its input columns
    last_position: float = -1  # of those columns
    takes_distances: bool = False  # an estimator that works on them, and not on inputs
    corrections: tuple[Correction, ...] = ()  # those that concern it for what it is made of
    configuration: dict[str, Any] = field(default_factory=dict)  # scikit-learn's, where it is not the default
    by_value: ByValue | None = None  # if the spec holds the object itself; `path` is then only a name
    is_made: bool = False  # an estimator or a sampler, and nothing that makes one

    @property
    def package(self) -> str:
        return re.split("[.:]", self.path)[0]

    @property
    def revision(self) -> str:
        return self.fingerprint.digest

    @property
    def is_own(self) -> bool:
        """Whether the user wrote it, beside the spec or in the calling process."""
        return bool(self.files or self.by_value) and not self.is_made

    @property
    def method_fields(self) -> dict[str, Any]:
        """What its `Method` has in any role."""
        return {"description": self.path, "revision": self.revision, "tasks": self.tasks, "load": self.load}

    def load(self) -> Any:
        if not self.by_value and self._module in sys.modules:
            return attrgetter(_module_and_name(self.path)[1])(sys.modules[self._module])
        # A module may draw a network's weights on import.
        with sklearn_configured(self.configuration), seeded(0), filters_noted(self._module):
            return self.by_value.load() if self.by_value else pkgutil.resolve_name(self.path)

    @cached_property
    def _module(self) -> str:
        return _module_and_name(self.path)[0]

    @contextmanager
    def called(self, rng: np.random.Generator) -> Iterator[Any]:
        """The object for one call, with the process set up for it. Takes nothing from `rng`."""
        target, seed = self.load(), rng.bit_generator.state["state"]["state"] % 2**32
        package = self.package if _GENERATORS in self.corrections else ""  # searching a library takes milliseconds
        with sklearn_configured(self.configuration), seeded(seed, target, package), filters_of(self._module):
            yield target

    def imported(self) -> AbstractContextManager[Any]:
        """The object, in the driver's process. Whatever its code raises meanwhile becomes an InputError."""
        return imported(self.by_value or self.path, self.files)

    def sets_afterwards(self, name: str) -> bool:
        """Whether the parameter goes to `set_params` of what is made, as `svc__C` does for a function's pipeline."""
        return self.is_made or ("__" in name and not self.takes_any and not self.takes(name))

    @property
    def takes_data(self) -> bool:
        """False for code that only makes an object, such as an estimator or a sampler."""
        return bool(self.asks_for)

    def takes(self, name: str) -> bool:
        return name in self.defaults

    def arguments(self, params: Params, translator: Translator | None = None) -> dict[str, Any]:
        """For one call, which may change them. With a translator, classes are named by their codes."""
        arguments: dict[str, Any] = map_values(dict(params), lambda v: float(v) if v in ("inf", "-inf") else v)
        if translator:
            defaults = {name: default for name, default in self.defaults.items() if default is not ...}
            if self.is_made:  # its own are translated in place
                defaults = {}
            arguments |= translator.arguments(defaults | arguments)
        return arguments


def is_import_path(name: str) -> bool:
    return bool(_PATH.fullmatch(name)) and not re.search(r"\.py(:|$)", name)


@contextmanager
def imported(source: str | ByValue, files: SourceFiles) -> Iterator[Any]:
    """The object, in this process. Whatever its code raises meanwhile becomes an InputError."""
    with printing_to_stderr(), ExitStack() as stack:
        if isinstance(source, str):
            stack.enter_context(sources.importable(files))
        if files or isinstance(source, ByValue):  # what the user's own code configures does not last
            stack.enter_context(sklearn_configured(sklearn_configuration()))
        try:
            yield _resolved(source) if isinstance(source, str) else source.load()
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            raise InputError(f"{type(error).__name__}: {error}{_place(error, files)}") from error


def _module_and_name(path: str) -> list[str]:
    return re.split(r":|\.(?=\w+$)", path, maxsplit=1)


def _resolved(path: str) -> Any:
    module, name = _module_and_name(path)
    found = pkgutil.resolve_name(f"{module}:")
    for part in name.split("."):
        if not hasattr(found, part):
            public = [name for name, value in vars(found).items() if callable(value) and not name.startswith("_")]
            raise InputError(f"{module} has no {part!r}. {choices(part, public)}")
        found = getattr(found, part)
    return found


def _place(error: BaseException, files: Files) -> str:
    frames = inspect.getinnerframes(error.__traceback__, 0) if error.__traceback__ else []
    places = [f" ({name}, line {f.lineno})" for f in frames for name in files if f.filename.endswith(f"/{name}")]
    return places[-1] if places else ""


def located(path: str, folder: Path) -> Code:
    """The code at an import path, not yet imported, described or fingerprinted."""
    package = re.split("[.:]", path)[0]
    files = sources.beside(folder, package)
    if not files and installed_revision(package) is None:
        raise InputError(f"{package!r} is not installed, and there is no {package}.py in {folder}.")
    return Code(path, Fingerprint("", folder), files)


def of_object(by_value: ByValue) -> Code:
    """Not yet described."""
    corrections = () if by_value.is_plain else (_FINGERPRINTS,)
    return Code(by_value.name, by_value.fingerprint, by_value.files, corrections=corrections, by_value=by_value)


def describe(code: Code, gets_data: bool) -> Code:
    """With each argument as a parameter. A selector or a noise model `gets_data`, and may be a sampler."""
    with code.imported() as target:
        is_sampler = gets_data and hasattr(target, "fit_resample")
        tasks = _tasks_of(target) if gets_data else TASKS
        if callable(target):
            arguments = list(inspect.signature(target).parameters.values())
        elif is_sampler or (hasattr(target, "fit") and not gets_data):
            arguments = _parameters_of(target)
        else:
            raise InputError("this is neither a function nor a class.")
        declared, is_made = declared_parameters(target), not callable(target)
        corrections = (_GENERATORS,) if reaches_generators(target, code.package) else ()
        configuration = sklearn_configuration()
    if not isinstance(tasks, list | tuple) or not all(task in TASKS for task in tasks):
        raise InputError(f'its attribute `tasks` should be a list of "{TASKS[0]}" and "{TASKS[1]}".')
    parameters = [one for one in arguments if one.kind in (one.POSITIONAL_OR_KEYWORD, one.KEYWORD_ONLY)]
    return replace(
        code,
        is_made=is_made,
        defaults={argument.name: _spellable(argument.default) for argument in parameters},
        required=tuple(argument.name for argument in parameters if argument.default is argument.empty),
        takes_any=any(argument.kind == argument.VAR_KEYWORD for argument in arguments),
        tasks=tuple(tasks),
        declared=declared,
        corrections=code.corrections + corrections,
        # Only now, since a module may extend the path as it is imported.
        fingerprint=code.fingerprint if code.by_value else of_path(code.path, code.fingerprint.folder),
        configuration=configuration,
    )


def asking_for(code: Code, names: Collection[str]) -> Code:
    """With these arguments as the run's to pass, and so no parameters."""
    return replace(
        code,
        asks_for=tuple(names),
        defaults={name: default for name, default in code.defaults.items() if name not in names},
        required=tuple(name for name in code.required if name not in names),
    )


def _tasks_of(target: Any) -> Any:
    """A partial copies no attribute of its function."""
    return getattr(target, "tasks", _tasks_of(target.func) if isinstance(target, partial) else TASKS)


def _parameters_of(estimator: Any) -> list[inspect.Parameter]:
    """Those that a spec can set on an object, nested ones too. Its own values are their defaults."""
    params = estimator.get_params() if hasattr(estimator, "get_params") else {}
    named = {name: value for name, value in params.items() if name.isidentifier() and not iskeyword(name)}
    return [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=value) for name, value in named.items()]


def declared_parameters(target: Any) -> tuple[str, ...]:
    """Of an estimator class, which may pass `**kwargs` on to its bases as XGBoost's do. Empty for other code."""
    if not (isinstance(target, type) and hasattr(target, "get_params")):
        return ()
    return tuple(constructor_arguments(target))


def _spellable(default: Any) -> Any:
    try:
        return json.loads(json.dumps(default, allow_nan=False))
    except (TypeError, ValueError):
        return ...
