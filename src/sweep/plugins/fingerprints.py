"""What counts as a change of outside code: of its definition, of what that uses, or of the libraries that it imports.

A function counts by its syntax tree. What a worker imports counts by the statements that define it (`definitions.py`),
and what a worker is sent counts by its value. A pickle would not do for that: it holds file names, line numbers,
random ids and the order of sets. For the files that code opens, see `opened.py`.
"""

import dis
import hashlib
import inspect
import linecache
import os
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields, is_dataclass
from enum import Enum
from functools import cached_property
from pathlib import Path, PurePath
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

from sweep.errors import InputError
from sweep.plugins import definitions, sources
from sweep.plugins.definitions import Definitions, Dotted
from sweep.plugins.process_state import GLOBAL_GENERATORS, content_of, is_generator
from sweep.plugins.revisions import digest, installed_revision, is_versioned

MAX_PARTS = 500_000
_PLAIN = (type(None), type(...), bool, int, float, complex, str, bytes)
# These say nothing of what an object does.
_BOOKKEEPING = {"__module__", "__doc__", "__annotations__", "__type_params__", "_abc_impl", "_sklearn_version"}
# Python's own additions to a class, which differ between its versions.
_ADDED_TO_CLASS = re.compile(r"__\w+__|_make|_replace|_asdict")
_SIGNATURE_FLAGS = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS


@dataclass(frozen=True)
class Fingerprint:
    digest: str
    folder: Path  # of the spec
    revisions: dict[str, str] = field(default_factory=dict)  # of its libraries, and of the variables that are sent
    packages: dict[str, str] = field(default_factory=dict)  # the revisions that a worker must have installed
    lines: frozenset[tuple[str, int, int]] = frozenset()  # of its own code: a module or a file, the first and the last
    # Cubes of version 0.1 know a module by a hash of all its files. While that is the same, nothing has changed.
    of_whole_files: str = ""
    start: Path = field(default_factory=Path.cwd)  # where the run was started


def of_path(path: str, folder: Path) -> Fingerprint:
    """Of code that workers import."""
    name = tuple(re.split("[.:]", path))
    files, used = sources.beside(folder, name[0]), Definitions([name], folder)
    revision = digest(files) if files else installed_revision(name[0]) or ""
    if name[0] not in used.own:
        return Fingerprint(revision, folder, packages={name[0]: revision})
    return Fingerprint(_hashed(used.text), folder, *_libraries(used, folder), frozenset(used.lines), revision)


def _libraries(used: Definitions, folder: Path, also: Iterable[str] = ()) -> tuple[dict[str, str], dict[str, str]]:
    """Their revisions, and all that a worker must have. One that is absent may be optional."""
    found = {package: installed_revision(package) for package in sorted({*used.libraries, *also})}
    unsent = {
        package: installed_revision(package) for package in sorted(used.own) if not sources.beside(folder, package)
    }
    needed = {package: revision for package, revision in (found | unsent).items() if revision}
    return {package: revision or "not installed" for package, revision in found.items()}, needed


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


class Walk:
    """Follows an object's state, its classes and functions, and the global variables that those read."""

    def __init__(self, value: object, folder: Path) -> None:
        self.names: set[Dotted] = set()  # of what a worker imports
        self.unimportable: set[str] = set()  # modules whose code must travel with it
        self.variables: dict[str, str] = {}  # hashes of what its functions read, so that a change can be named
        self.lines: set[tuple[str, int, int]] = set()
        self.is_plain = True  # it is made of libraries' objects and plain values, and so has its digest of version 0.1
        self._folder, self._has_sweeps_objects = folder, False
        script = getattr(sys.modules["__main__"], "__file__", None)
        self._project = str(Path(script).absolute().parent if script else Path.cwd())
        self._importable: dict[str, bool] = {}
        self._seen: dict[int, tuple[object, str]] = {}  # each object is held, so that no other gets its id
        self._seeds: set[int] = set()  # by id, the generators whose state counts
        self._n_parts = self._code_depth = 0
        text = self._of(value)
        used = Definitions(self.names, folder)
        self.is_plain &= not used.own
        revisions, packages = _libraries(used, folder, ["sweep"] if self._has_sweeps_objects else [])
        lines = frozenset(self.lines | used.lines)
        text += used.text if used.own else ""
        self.fingerprint = Fingerprint(_hashed(text), folder, self.variables | revisions, packages, lines)

    def _of(self, value: Any) -> str:
        self._n_parts += 1
        if self._n_parts > MAX_PARTS:
            raise InputError(f"it holds more than {MAX_PARTS:,} Python objects, which is the limit")
        if isinstance(value, PurePath) or (type(value) is str and (value + os.sep).startswith(self._project + os.sep)):
            self.is_plain = False
            return repr(os.fspath(value).removeprefix(self._project))  # so that the project may move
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
            self._note(f"{module}.{name}")
            package = module.partition(".")[0]
            return f"{package if package in sys.stdlib_module_names else module}:{name}"
        return None

    def _can_import(self, module: str) -> bool:
        package = module.partition(".")[0]
        if package not in self._importable:
            self._importable[package] = can_import(package, self._folder)
        return self._importable[package]

    def _note(self, name: str) -> None:
        parts = tuple(name.split("."))
        if parts[0] not in sys.stdlib_module_names and self._can_import(parts[0]):
            self.names.add(parts)
            self._has_sweeps_objects |= parts[0] == "sweep" and not self._code_depth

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
        if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):  # whose pickle holds an address
            self._note("torch")
            self.is_plain, flat = False, value.detach().cpu().to_dense().contiguous().reshape(-1)
            return [
                f"{value.dtype} {list(value.shape)} {value.requires_grad}",
                self._of(flat.view(torch.uint8).numpy()),
            ]
        if hasattr(type(value), "get_params"):
            seed = getattr(value, "random_state", None)
            self._seeds |= {id(seed), id(getattr(seed, "_bit_generator", None))}
        if (is_generator(value) or isinstance(value, np.random.Generator)) and id(value) not in self._seeds:
            self.is_plain = False
            return []  # each call seeds it anew, unless it is an estimator's `random_state`
        if isinstance(value, Enum) and not self._can_import(type(value).__module__):
            return [self._of(type(value)), value.name]
        if isinstance(value, FunctionType | CodeType | type):
            self.is_plain = False
            self._code_depth += 1
            try:
                return list(self._code_parts(value))
            finally:
                self._code_depth -= 1
        if isinstance(value, property):
            return [self._of([value.fget, value.fset, value.fdel])]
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
            self._note(f"{module}.{reduced}")
            return [module, reduced]
        maker, *rest = reduced
        # The function that rebuilds it is a library's detail, unless it is the user's.
        named = self._of(maker) if isinstance(maker, type) else getattr(maker, "__name__", "")
        return [named, *(self._of(list(part) if isinstance(part, Iterator) else part) for part in rest)]

    def _code_parts(self, value: FunctionType | CodeType | type) -> Iterator[str]:
        if isinstance(value, type):
            yield from (value.__name__, self._of(value.__bases__), self._of(_attributes(value)))
        elif isinstance(value, CodeType):
            yield from self._bytecode(value)
        else:
            cells = [content_of(cell) for cell in value.__closure__ or ()]
            yield self._of([value.__defaults__, value.__kwdefaults__, cells, vars(value)])
            package = value.__globals__.get("__name__", "").partition(".")[0]
            if package in sys.stdlib_module_names or (self._can_import(package) and is_versioned(package)):
                self._note(package)
                yield f"{package}:{value.__code__.co_name}"  # such as a decorator's wrapper
            else:
                yield from self._own_function(value)

    def _own_function(self, function: FunctionType) -> Iterator[str]:
        code = function.__code__
        self.lines.add((code.co_filename, code.co_firstlineno, max(line or 0 for *_, line in code.co_lines())))
        linecache.checkcache(code.co_filename)
        syntax = definitions.syntax_of(code, "".join(linecache.getlines(code.co_filename)))
        yield definitions.canonical(syntax) if syntax else self._of(code)
        names = set(definitions.names_in(syntax)) if syntax else set()
        for alias, target, _ in definitions.imports_in(syntax) if syntax else ():
            for name in [name for name in names if name[0] == alias]:
                self._note(".".join([*target, *name[1:]]))
        for variable in sorted(definitions.global_names(code) & function.__globals__.keys()):
            value = function.__globals__[variable]
            if isinstance(value, ModuleType):  # of which only the parts that it names count
                for name in [name for name in names if name[0] == variable] or [(variable,)]:
                    self._note(".".join([value.__name__, *name[1:]]))
                yield value.__name__
                continue
            try:
                part = self._of(value)
            except InputError:
                raise
            except Exception as error:
                problem = f"{type(error).__name__}: {error}"
                raise InputError(
                    f"{function.__qualname__} reads `{variable}`, which cannot be sent ({problem})"
                ) from error
            if not self._reference(value):
                self.variables[f"`{variable}` in {function.__qualname__}"] = _hashed(part)
            yield part

    def _bytecode(self, code: CodeType) -> Iterator[str]:
        """For a function without its source, as from `exec`. A docstring is a constant that no instruction loads."""
        yield repr(
            [code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_flags & _SIGNATURE_FLAGS]
        )
        yield repr([code.co_names, code.co_varnames, code.co_freevars, code.co_exceptiontable])
        for step in dis.get_instructions(code):
            loads_constant = step.opcode in dis.hasconst and step.arg is not None
            yield f"{step.opname} {self._of(code.co_consts[step.arg or 0]) if loads_constant else step.arg}"
            if step.opname == "IMPORT_NAME":
                self._note(step.argval)


def _attributes(kind: type) -> dict[str, Any]:
    """Those of a class that its author wrote."""

    def is_written(attribute: Any) -> bool:
        function = inspect.unwrap(getattr(attribute, "__func__", None) or getattr(attribute, "fget", attribute))
        is_own = isinstance(function, FunctionType) and function.__globals__.get("__name__") == kind.__module__
        return is_own and "__create_fn__" not in function.__code__.co_qualname  # which makes a dataclass's methods

    if issubclass(kind, Enum):
        members = {name: member.value for name, member in kind.__members__.items()}
        return members | {name: item for name, item in vars(kind).items() if is_written(item)}
    added = {
        *filter(_ADDED_TO_CLASS.fullmatch, vars(kind)),
        *(getattr(kind, "_fields", ()) if issubclass(kind, tuple) else ()),
    }
    found = {name: item for name, item in sorted(vars(kind).items()) if name not in added or is_written(item)}
    if is_dataclass(kind):
        found["fields"] = [(one.name, callable(one.default_factory) and one.default_factory) for one in fields(kind)]
    return found


def is_cached_function(value: object) -> bool:
    """One under `functools.cache` or `lru_cache`."""
    return not isinstance(value, type) and hasattr(value, "cache_info") and hasattr(value, "__wrapped__")


def _hashed(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]
