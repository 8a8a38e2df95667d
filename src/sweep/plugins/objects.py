"""An estimator, class or function that a spec holds as a Python object. Workers get it by value."""

import inspect
import io
import linecache
import marshal
import pickle
import pkgutil
import re
import sys
from contextlib import ExitStack
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from types import CodeType
from typing import Any

import cloudpickle

from sweep.errors import InputError, listing
from sweep.plugins import sources
from sweep.plugins.fingerprints import Walk, can_import, is_cached_function, is_named_in
from sweep.plugins.parts import let_catboost_be_cloned
from sweep.plugins.process_state import GLOBAL_GENERATORS
from sweep.plugins.revisions import PYTHON, installed_revision

# No built-in method has such a name, so a function that is called `enn` is never taken for ours.
PREFIX = "python:"
_IDENTITY = re.compile(rf"{PREFIX}.+#[0-9a-f]{{16}}")
_PLAIN = (type(None), bool, int, float, str)


def is_identity(name: object) -> bool:
    """Whether it stands for an object, in a stored spec or a label's definition."""
    return isinstance(name, str) and bool(_IDENTITY.fullmatch(name))


def import_path_of(value: object, folder: Path) -> str | None:
    """Of a class or function that a module defines, as a TOML file would name it."""
    module, name = getattr(value, "__module__", None), getattr(value, "__qualname__", None)
    if not (isinstance(module, str) and isinstance(name, str) and can_import(module, folder)):
        return None
    parts = module.split(".")
    for public in (".".join(parts[:length]) for length in range(1, len(parts) + 1)):
        if is_named_in(public, name, value):
            return f"{public}.{name}" if isinstance(value, type) and "." not in name else f"{public}:{name}"
    return None


class ByValue:
    """The object as it was when the spec was read. Only its fingerprint is ever stored."""

    def __init__(self, value: Any, folder: Path) -> None:
        self._value = value = _unfitted(value)
        self.name = PREFIX + _name_of(value)
        self.settings = _settings_of(value)  # which its label spells
        try:
            found = Walk(value, folder)
            self._pickled = _pickled(value, found.unimportable)
        except InputError as error:
            raise InputError(f"{error}.") from error.__cause__
        except Exception as error:
            raise InputError(f"it cannot be sent to the workers ({type(error).__name__}: {error}).") from error
        if len(self._pickled) > sources.MAX_BYTES:
            raise InputError(
                f"it takes {len(self._pickled) / 1e6:,.0f} MB to send; the limit is {sources.MAX_BYTES // 10**6} MB. "
                f"That includes the global variables that it reads: {listing(found.variables, 10) or 'none'}."
            )
        packages = {PYTHON: installed_revision(PYTHON) or ""} | found.fingerprint.packages
        self.fingerprint, self.is_plain = replace(found.fingerprint, packages=packages), found.is_plain
        self.files = sources.beside(folder, *sorted({name[0] for name in found.names}))
        self._lines = {file: linecache.getlines(file) for file, _, _ in found.lines}

    @property
    def identity(self) -> str:
        return f"{self.name}#{self.fingerprint.digest}"

    def definitions(self) -> list[str]:
        """For a reader: the lines that define it and what it calls, as far as no module beside the spec has them."""
        spans = sorted(span for span in self.fingerprint.lines if self._lines.get(span[0]))
        settings = f"# {self.identity}" + "".join(f", {key} = {value!r}" for key, value in self.settings.items())
        return [settings, *("".join(self._lines[file][first - 1 : last]) for file, first, last in spans)]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_value": None}

    def load(self) -> Any:
        """On a worker, a new copy each time, so that no call sees what another left in a global variable.

        Unpickling where it was defined would rebind the methods of the user's classes to such copies.
        """
        if self._value is not None:
            return self._value
        for file, lines in self._lines.items():  # for tracebacks
            linecache.cache[file] = sum(map(len, lines)), None, lines, file
        return pickle.loads(self._pickled)


def _unfitted(value: Any) -> Any:
    """What a notebook has fitted an estimator on must not reach a split."""
    if isinstance(value, type) or callable(value) or not hasattr(value, "get_params"):
        return value
    from sklearn.base import clone

    let_catboost_be_cloned()
    try:
        return clone(value)
    except Exception as error:
        raise InputError(
            f"scikit-learn cannot clone it ({type(error).__name__}: {error}). "
            "Give its class, or a function that returns it."
        ) from error


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):  # cloudpickle drops its file name, which tracebacks need
            return marshal.loads, (marshal.dumps(value),)
        if id(value) in GLOBAL_GENERATORS:
            return pkgutil.resolve_name, (GLOBAL_GENERATORS[id(value)],)
        if is_cached_function(value):  # else it is pickled by its name, which a worker lacks
            return _cached, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return lru_cache(**parameters)(function)


def _pickled(value: Any, unimportable: set[str]) -> bytes:
    """With the code of those modules in it."""
    modules = (unimportable & sys.modules.keys()) - {"__main__"} - cloudpickle.list_registry_pickle_by_value()
    with ExitStack() as stack, io.BytesIO() as file:
        for module in map(sys.modules.__getitem__, modules):
            cloudpickle.register_pickle_by_value(module)
            stack.callback(cloudpickle.unregister_pickle_by_value, module)
        _Pickler(file).dump(value)
        return file.getvalue()


def _steps(value: Any) -> list[tuple[str, Any]]:
    """Of a pipeline; none for anything else."""
    steps = None if isinstance(value, type) else getattr(value, "steps", None)
    is_pipeline = isinstance(steps, list) and hasattr(value, "named_steps")
    return [(name, step) for name, step in steps or () if step not in (None, "passthrough")] if is_pipeline else []


def _name_of(value: Any) -> str:
    if isinstance(value, partial):
        return _name_of(value.func)
    if steps := _steps(value):
        return "+".join(_name_of(step) for _, step in steps)
    return re.sub(r"\W", "", str(getattr(value, "__name__", type(value).__name__))).strip("_") or "function"


def _settings_of(value: Any) -> dict[str, Any]:
    """Its plain parameters that differ from the defaults, so that a list of estimators gets distinct labels."""
    if isinstance(value, partial):
        return {key: item for key, item in value.keywords.items() if type(item) in _PLAIN}
    if steps := _steps(value):
        return {f"{name}__{key}": item for name, step in steps for key, item in _settings_of(step).items()}
    if callable(value) or not hasattr(value, "get_params"):
        return {}
    defaults = {name: repr(argument.default) for name, argument in constructor_arguments(type(value)).items()}
    params = value.get_params(deep=False)
    return {key: item for key, item in params.items() if type(item) in _PLAIN and repr(item) != defaults.get(key)}


def constructor_arguments(estimator_class: type) -> dict[str, inspect.Parameter]:
    """With those of its bases, to which it may pass `**kwargs` on as XGBoost's classes do."""
    arguments: dict[str, inspect.Parameter] = {}
    for constructor in filter(inspect.isfunction, (vars(base).get("__init__") for base in estimator_class.__mro__)):
        for argument in list(inspect.signature(constructor).parameters.values())[1:]:
            if argument.kind in (argument.POSITIONAL_OR_KEYWORD, argument.KEYWORD_ONLY):
                arguments.setdefault(argument.name, argument)
    return arguments
