"""What outside code finds in its process: random generators, warning filters and scikit-learn's configuration.

All are set for each call and put back after it, so that no call depends on the process or on the calls before it.
"""

import dis
import gc
import pkgutil
import random
import sys
import sysconfig
import warnings
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, lru_cache, partial
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import BuiltinFunctionType, CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from sweep.methods.method import ALL_TASKS
from sweep.plugins.definitions import codes_in
from sweep.seeds import Seed

CONFIGURATION = "scikit-learn's configuration under "  # how the name of such a revision begins
# These settings of scikit-learn change its speed, its checks or its printing, and no result.
_HARMLESS = ("assume_finite", "display", "print_changed_only", "skip_parameter_validation", "working_memory")
_LIBRARY_FOLDERS = ("site-packages", "dist-packages", sysconfig.get_path("stdlib"))
_MOST_ITEMS = 1000
_PLAIN = (type(None), bool, int, float, bytes, np.ndarray)
_WRAPPERS = (partial, property, staticmethod, classmethod, MethodType, BuiltinFunctionType)
# By id. `from random import shuffle` binds one of them. Their state is no part of a definition, as a run seeds them.
GLOBAL_GENERATORS = {
    id(pkgutil.resolve_name(path)): path for path in ("random:random.__self__", "numpy.random:random.__self__")
}
_IMPORT_FILTERS: dict[str, list[Any]] = {}  # by the module whose import set them


@contextmanager
def filters_noted(module: str) -> Iterator[None]:
    """Around an import, whose warning filters then hold only in `filters_of`."""
    before = warnings.filters
    with warnings.catch_warnings():
        yield
        _IMPORT_FILTERS.setdefault(module, [rule for rule in warnings.filters if rule not in before])


@contextmanager
def filters_of(module: str) -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filters[:0] = _IMPORT_FILTERS.get(module, ())  # type: ignore[index]
        yield


def sklearn_configuration() -> dict[str, Any]:
    """The settings of this thread that differ from the defaults."""
    if "sklearn" not in sys.modules:
        return {}
    settings = sys.modules["sklearn"].get_config()
    return {name: value for name, value in settings.items() if value != _sklearn_defaults()[name]}


def configuration_revisions(method: str, settings: Mapping[str, Any]) -> dict[str, str]:
    """Those of the settings that may change a result, as a revision which is absent if there are none."""
    text = ", ".join(f"{name}={value!r}" for name, value in sorted(settings.items()) if name not in _HARMLESS)
    return {f"{CONFIGURATION}{method} for {ALL_TASKS}": text} if text else {}


@cache
def _sklearn_defaults() -> dict[str, Any]:
    import sklearn

    with ThreadPoolExecutor(1) as pool:  # each thread starts with them
        return dict(pool.submit(sklearn.get_config).result())


@contextmanager
def sklearn_configured(settings: Mapping[str, Any]) -> Iterator[None]:
    """With these settings, and else the defaults. What the code sets meanwhile does not last."""
    before = sklearn_configuration()
    _configure(settings)
    try:
        yield
    finally:
        _configure(before)


def _configure(settings: Mapping[str, Any]) -> None:
    if settings != sklearn_configuration():
        import sklearn

        sklearn.set_config(**_sklearn_defaults() | dict(settings))


@contextmanager
def seeded(seed: int, target: object = None, package: str = "") -> Iterator[None]:
    """Seed the global generators, and those that the target can reach. Its `package` is searched even if installed."""
    reach = Reach(target, package)
    with ExitStack() as stack:
        for generator in (*reach.generators, random, np.random):
            stack.callback(_restorer(generator))
        for number, generator in enumerate(reach.generators):
            if id(generator) not in reach.given:
                _seed(generator, int(Seed((seed, number)).rng().random() * 2**32))
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        if torch := sys.modules.get("torch"):
            stack.callback(_restorer(torch.default_generator))
            torch.manual_seed(seed)
        else:
            sys.meta_path.insert(0, finder := _SeedsTorch(seed))
            stack.callback(sys.meta_path.remove, finder)
        yield


def reaches_generators(target: object, package: str) -> bool:
    """Whether `seeded` finds any beside the global ones."""
    reach = Reach(target, package)
    return bool(set(map(id, reach.generators)) - reach.given - GLOBAL_GENERATORS.keys())


class _SeedsTorch:
    """For code that imports PyTorch in the middle of a call."""

    def __init__(self, seed: int) -> None:
        self._seed = seed

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != "torch":
            return None
        others = (finder.find_spec(name, path) for finder in sys.meta_path if not isinstance(finder, _SeedsTorch))
        spec: Any = next(filter(None, others), None)
        if spec and spec.loader:
            spec.loader.exec_module = partial(self._execute, spec.loader.exec_module)
        return spec  # type: ignore[no-any-return]

    def _execute(self, execute: Callable[[ModuleType], None], torch: ModuleType) -> None:
        execute(torch)
        torch.manual_seed(self._seed)


def is_generator(value: object) -> bool:
    kinds = np.random.BitGenerator, np.random.RandomState, random.Random
    of_torch = getattr(sys.modules.get("torch"), "Generator", ())
    return isinstance(value, (*kinds, of_torch)) and not isinstance(value, random.SystemRandom)


def _seed(generator: Any, seed: int) -> None:
    if isinstance(generator, np.random.BitGenerator):  # with the sequence that `spawn` draws from
        generator.__setstate__(type(generator)(seed).__getstate__())  # type: ignore[attr-defined]
    elif isinstance(generator, np.random.RandomState):
        generator.set_state(getattr(np.random, generator.get_state(legacy=False)["bit_generator"])(seed).state)
    elif isinstance(generator, random.Random):
        generator.seed(seed)
    else:
        generator.manual_seed(seed)


def _restorer(generator: Any) -> Callable[[], object]:
    if isinstance(generator, np.random.BitGenerator):
        return partial(generator.__setstate__, generator.__getstate__())  # type: ignore[attr-defined]
    if generator is np.random or isinstance(generator, np.random.RandomState):
        return partial(generator.set_state, generator.get_state(legacy=False))
    if hasattr(generator, "getstate"):
        return partial(generator.setstate, generator.getstate())
    return partial(generator.set_state, generator.get_state())


def content_of(cell: CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:  # the variable has no value yet
        return ...


def items_of(value: object) -> list[Any]:
    """Of a list, a tuple or a dict. A long one is taken for data, and is not searched."""
    if not isinstance(value, list | tuple | dict) or len(value) > _MOST_ITEMS:
        return []
    return list(value.values() if isinstance(value, dict) else value)


class Reach:
    """The generators and texts that an object can reach, in an order that depends only on the code which it uses.

    Of libraries, only `package` and estimators are searched in depth.
    """

    def __init__(self, target: object, package: str) -> None:
        self.generators: list[Any] = []
        self.given: set[int] = set()  # as an estimator's `random_state`, which is the user's choice of a seed
        self.texts: list[str] = []
        self._package = "" if package == "sklearn" else package  # which is large, and holds no generator
        seen: dict[int, object] = {}
        waiting = [target]
        while waiting:
            value = waiting.pop()
            if isinstance(value, str):
                self.texts.append(value)
            elif type(value) not in _PLAIN and id(value) not in seen:
                seen[id(value)] = value
                if is_generator(value):
                    self.generators.append(value)
                else:
                    waiting += self._parts(value)

    def _parts(self, value: Any) -> list[Any]:
        if isinstance(value, np.random.Generator):
            return [value.bit_generator]
        if isinstance(value, list | tuple | set | frozenset | dict):
            return [*value, *(value.values() if isinstance(value, dict) else ())] if len(value) <= _MOST_ITEMS else []
        if isinstance(value, ModuleType):  # a function takes from it what it names
            return []
        if isinstance(value, type):
            return [*vars(value).values(), *value.__bases__] if self._is_users_class(value) else []
        if isinstance(value, FunctionType):
            return self._parts_of_function(value)
        if isinstance(value, _WRAPPERS):
            return gc.get_referents(value)
        return self._parts_of_instance(value)

    def _parts_of_instance(self, value: Any) -> list[Any]:
        attributes = {}
        for name in ("__dict__", *getattr(type(value), "__slots__", ())):
            with suppress(AttributeError):
                attributes[name] = object.__getattribute__(value, name)  # which runs no `__getattr__`
        attributes |= attributes.pop("__dict__", {})
        is_estimator = hasattr(type(value), "get_params")
        if is_estimator and "random_state" in attributes:
            state = attributes["random_state"]
            self.given.add(id(state.bit_generator if isinstance(state, np.random.Generator) else state))
        if is_estimator or self._is_users_class(type(value)):
            return [*attributes.values(), type(value)]
        held = [part for part in attributes.values() if isinstance(part, np.random.Generator) or is_generator(part)]
        return [attributes.get("__wrapped__"), *held]

    def _is_users_class(self, kind: type) -> bool:
        return self._is_searched(getattr(sys.modules.get(kind.__module__), "__dict__", {}))

    def _is_searched(self, module: Mapping[str, Any]) -> bool:
        """By a module's variables: whether it is the user's. A notebook has no file."""
        package, file = module.get("__name__", "").partition(".")[0], module.get("__file__") or ""
        is_library = package in ("sweep", *sys.builtin_module_names) or any(part in file for part in _LIBRARY_FOLDERS)
        return bool(package and package == self._package) or not is_library

    def _parts_of_function(self, function: FunctionType) -> list[Any]:
        if not self._is_searched(function.__globals__):
            return [vars(function).get("__wrapped__")]
        parts: list[Any] = [function.__defaults__, function.__kwdefaults__, vars(function)]
        parts += [
            *map(content_of, function.__closure__ or ()),
            *(code.co_consts for code in codes_in(function.__code__)),
        ]
        names, imports = _uses(function.__code__)
        modules = [part for part in parts if isinstance(part, ModuleType)]
        modules += filter(None, (self._imported(function.__globals__, one) for one in imports))
        spaces = [function.__globals__, *(vars(module) for module in modules if self._is_searched(vars(module)))]
        for space in spaces:
            for value in (space[name] for name in names if name in space):
                parts.append(value)
                is_new_module = isinstance(value, ModuleType) and not any(vars(value) is other for other in spaces)
                if is_new_module and self._is_searched(vars(value)):
                    spaces.append(vars(value))
        return parts

    def _imported(self, variables: dict[str, Any], statement: "_Import") -> ModuleType | None:
        """A module of the user's that a function imports when it runs, by which time it is too late to seed."""
        with suppress(Exception):  # the function will meet that itself, if it gets there
            if not statement.level:
                found = find_spec(package := statement.name.partition(".")[0])
                if not (found and self._is_searched({"__name__": package, "__file__": found.origin})):
                    return None
            with ExitStack() as stack:
                if statement.name not in sys.modules:
                    stack.enter_context(seeded(0))
                return __import__(statement.name, variables, None, statement.names, statement.level)
        return None


class _Import(NamedTuple):
    level: int
    names: tuple[str, ...]
    name: str


@lru_cache(2**12)
def _uses(code: CodeType) -> tuple[list[str], list[_Import]]:
    """The names of variables and attributes in a function's code, sorted, and its import statements."""
    steps = [step for inner in codes_in(code) for step in dis.get_instructions(inner) if step.opname != "EXTENDED_ARG"]
    imports = [
        _Import(steps[i - 2].argval, steps[i - 1].argval or (), step.argval)
        for i, step in enumerate(steps)
        if step.opname == "IMPORT_NAME"
    ]
    return sorted({name for inner in codes_in(code) for name in inner.co_names}), imports
