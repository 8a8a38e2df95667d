"""A hash of a Python object's definition, which is the same in every process that defines it the same way.

A pickle would not do: it holds file names, line numbers, random ids and the order of sets.
"""

import dis
import hashlib
import inspect
import pkgutil
import sys
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from types import BuiltinFunctionType, CellType, CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

from sweep.errors import InputError
from sweep.methods.outside import sources

MAX_PARTS = 500_000
_PLAIN = (type(None), type(...), bool, int, float, complex, str, bytes)
# These say nothing of what a class does, and some appear only once it has been inspected or pickled.
_BOOKKEEPING = {
    *("__module__", "__doc__", "__dict__", "__weakref__", "__annotations__", "__slotnames__", "__firstlineno__"),
    *("__abstractmethods__", "_abc_impl", "__dataclass_fields__", "_sklearn_version"),
}
# By id. `from random import shuffle` binds one of them. Their state is no part of a definition, as a run seeds them.
GLOBAL_GENERATORS = {
    id(pkgutil.resolve_name(path)): path for path in ("random:random.__self__", "numpy.random:random.__self__")
}
_SIGNATURE_FLAGS = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS


def can_import(module: str, folder: Path) -> bool:
    """Whether another process would find the module. It cannot find `__main__`, which is a notebook or a script."""
    package = module.partition(".")[0]
    if package in ("__main__", "__mp_main__", ""):
        return False
    return any(finder.find_spec(package, None) for finder in sys.meta_path) or bool(sources.beside(folder, package))


def is_named_in(module: str, name: str, value: object) -> bool:
    found: object = sys.modules.get(module)
    for part in name.split("."):
        found = getattr(found, part, None)
    return found is value


class Fingerprint:
    """Follows an object's state, its classes and functions, and the global variables that those read.

    What another process can import counts by its name alone, and its package is noted.
    """

    def __init__(self, value: object, folder: Path) -> None:
        self.packages: set[str] = set()  # of the object and of the objects in it
        self.imports: set[str] = set()  # the packages that its own code uses
        self.unimportable: set[str] = set()  # modules whose code must travel with it
        self.source_files: set[str] = set()
        self.variables: dict[str, str] = {}  # hashes of what its functions read, so that a change can be named
        self._folder = folder
        self._importable: dict[str, bool] = {}
        self._seen: dict[int, tuple[object, str]] = {}  # each object is held, so that no other gets its id
        self._n_parts = self._code_depth = 0
        self.digest = _hashed(self._of(value))

    def _of(self, value: Any) -> str:
        self._n_parts += 1
        if self._n_parts > MAX_PARTS:
            raise InputError(f"it holds more than {MAX_PARTS:,} Python objects, which is the limit")
        if type(value) in _PLAIN:
            return repr(value)
        if reference := self._reference(value):
            return reference
        if id(value) not in self._seen:
            self._seen[id(value)] = value, "itself"  # for a part that refers back to it
            self._seen[id(value)] = value, _hashed(repr([type(value).__name__, *self._parts(value)]))
        return self._seen[id(value)][1]

    def _reference(self, value: Any) -> str | None:
        if isinstance(value, ModuleType):
            self._note(value.__name__)
            return value.__name__
        if id(value) in GLOBAL_GENERATORS:
            return GLOBAL_GENERATORS[id(value)]
        if not callable(value) or not isinstance(name := getattr(value, "__qualname__", None), str):
            return None
        module = getattr(value, "__module__", None) or ""
        if module == "builtins" and isinstance(value, type | BuiltinFunctionType):
            return name
        if not self._can_import(module):
            self.unimportable.add(module)
        elif is_named_in(module, name, value):
            self._note(module)
            return f"{module}:{name}"
        return None

    def _can_import(self, module: str) -> bool:
        package = module.partition(".")[0]
        if package not in self._importable:
            self._importable[package] = can_import(package, self._folder)
        return self._importable[package]

    def _note(self, module: str) -> None:
        package = module.partition(".")[0]
        if package not in sys.stdlib_module_names and self._can_import(package):
            (self.imports if self._code_depth else self.packages).add(package)

    def _parts(self, value: Any) -> list[str]:
        if type(value) in (list, tuple):
            return [self._of(item) for item in value]
        if type(value) is dict:
            items = [(key, item) for key, item in value.items() if not (isinstance(key, str) and key in _BOOKKEEPING)]
            return [self._of(part) for item in items for part in item]
        if isinstance(value, set | frozenset):
            return sorted(self._of(item) for item in sorted(value, key=repr))
        if type(value) is np.ndarray or isinstance(value, np.generic):
            is_raw = not value.dtype.hasobject and not value.dtype.names  # records have padding of no fixed value
            content = hashlib.sha256(value.tobytes()).hexdigest() if is_raw else self._of(value.tolist())
            return [str(value.dtype), str(value.shape), content]
        if type(value).__module__.partition(".")[0] == "pandas" and hasattr(value, "iloc"):
            columns = value.items() if value.ndim == 2 else [(value.name, value)]
            tables = [(name, str(column.dtype), column.to_numpy()) for name, column in columns]
            return [self._of(value.index.to_numpy()), self._of(tables)]
        if type(value).__module__.startswith("scipy.stats") and hasattr(value, "kwds"):
            # A frozen distribution holds a generator, whose state changes with every draw.
            return [self._of([type(value.dist), value.support(), value.mean(), value.args, value.kwds])]
        if isinstance(value, FunctionType | CodeType | type):
            self._code_depth += 1
            try:
                return list(self._code_parts(value))
            finally:
                self._code_depth -= 1
        if isinstance(value, cached_property):
            return [self._of(value.func)]
        if callable(value) and "__wrapped__" in getattr(value, "__dict__", ()) and hasattr(value, "py_func"):
            return [self._of(value.py_func), self._of(getattr(value, "targetoptions", None))]  # compiled by Numba
        if is_cached_function(value):
            return [self._of(value.__wrapped__)]
        return self._state(value)

    def _state(self, value: Any) -> list[str]:
        """What a pickle would hold."""
        reducer = cloudpickle.Pickler.dispatch_table.get(type(value))
        reduced = reducer(value) if reducer else value.__reduce_ex__(4)
        if isinstance(reduced, str):  # the name of a global
            module = getattr(value, "__module__", None) or type(value).__module__
            if not self._can_import(module):
                raise TypeError(f"cannot pickle {reduced}")
            self._note(module)
            return [module, reduced]
        maker, *rest = reduced
        # The function that rebuilds it is a library's detail, unless it is the user's.
        named = self._of(maker) if isinstance(maker, type) else getattr(maker, "__name__", "")
        return [named, *(self._of(list(part) if isinstance(part, Iterator) else part) for part in rest)]

    def _code_parts(self, value: FunctionType | CodeType | type) -> Iterator[str]:
        if isinstance(value, type):
            yield from (value.__name__, self._of(value.__bases__), self._of(dict(sorted(vars(value).items()))))
        elif isinstance(value, CodeType):
            yield from self._bytecode(value)
        else:
            cells = [_content(cell) for cell in value.__closure__ or ()]
            yield self._of([value.__code__, value.__defaults__, value.__kwdefaults__, cells, vars(value)])
            yield from self._globals(value)

    def _bytecode(self, code: CodeType) -> Iterator[str]:
        """Without its place in a file. A docstring is a constant that no instruction loads."""
        yield repr(
            [code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_flags & _SIGNATURE_FLAGS]
        )
        yield repr([code.co_names, code.co_varnames, code.co_freevars, code.co_exceptiontable])
        for step in dis.get_instructions(code):
            loads_constant = step.opcode in dis.hasconst and step.arg is not None
            yield f"{step.opname} {self._of(code.co_consts[step.arg or 0]) if loads_constant else step.arg}"
            if step.opname == "IMPORT_NAME":
                self._note(step.argval)

    def _globals(self, function: FunctionType) -> Iterator[str]:
        is_users = not self._can_import(function.__globals__.get("__name__", ""))
        if is_users:
            self.source_files.add(function.__code__.co_filename)
        for name in sorted(set(_global_names(function.__code__)) & function.__globals__.keys()):
            value = function.__globals__[name]
            try:
                part = self._of(value)
            except InputError:
                raise
            except Exception as error:
                problem = f"{type(error).__name__}: {error}"
                raise InputError(f"{function.__qualname__} reads `{name}`, which cannot be sent ({problem})") from error
            if is_users and not self._reference(value):
                self.variables[f"`{name}` in {function.__qualname__}"] = _hashed(part)
            yield part


def is_cached_function(value: object) -> bool:
    """One under `functools.cache` or `lru_cache`."""
    return not isinstance(value, type) and hasattr(value, "cache_info") and hasattr(value, "__wrapped__")


def _global_names(code: CodeType) -> Iterator[str]:
    yield from (step.argval for step in dis.get_instructions(code) if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"))
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _global_names(constant)


def _content(cell: CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:  # the variable has no value yet
        return ...


def _hashed(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]
