"""What `--metric` can name: a built-in metric, another variable of the cube, or a user's function."""

import inspect
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from sweep.analysis.filters import names_in
from sweep.arrays import TASKS, Task
from sweep.errors import InputError, choices
from sweep.metrics import ALL_METRICS, DEFAULT_METRIC, Metric, SelectionMetric
from sweep.schema import CELL_VARIABLES, DIAGNOSTICS_PENDING, SKIP_REASON, STARTS

MetricFunction = Callable[..., Any]
MetricsLike = Iterable[str | MetricFunction] | str | MetricFunction | None

_NAMES = [
    name
    for name in ALL_METRICS | CELL_VARIABLES
    if name not in ("run", "failure", SKIP_REASON, "tuned", DIAGNOSTICS_PENDING)
]
_ASKED_FOR = ("prototypes", "corrupted", "n_train", "classes")
_DIRECTIONS = {"higher": True, "lower": False}


@dataclass(frozen=True)
class Measure:
    """One number for each cell: read from `variable`, or else computed by `metric` or `function`."""

    name: str
    tasks: tuple[Task, ...] = TASKS
    higher_is_better: bool | None = None
    variable: str | None = None
    metric: Metric | SelectionMetric | None = None  # scores many cells at once
    function: MetricFunction | None = None  # scores one cell

    def has_unit(self, task: str) -> bool:
        """Whether its size may depend on the scale of a dataset's target."""
        return task == "regression" and (self.metric.has_unit if self.metric else self.function is not None)

    @property
    def counts_rows(self) -> bool:
        return self.metric is not None and self.metric.counts_rows

    @property
    def needs_noise(self) -> bool:
        """Whether it asks which corrupted rows were kept, and so says little on clean data."""
        return isinstance(self.metric, SelectionMetric) and self.metric.needs_rows

    def sign(self) -> int:
        """1 if more is better, −1 if less is."""
        if self.higher_is_better is None:
            raise InputError(f"Is more {self.name} better, or less? Add --better higher or --better lower.")
        return 1 if self.higher_is_better else -1


def listed(metric: MetricsLike) -> list[str | MetricFunction]:
    given = (
        () if metric is None else metric if isinstance(metric, Iterable) and not isinstance(metric, str) else [metric]
    )
    distinct: list[str | MetricFunction] = []
    for item in given:
        # No dict or set: a callable object, such as a dataclass, may have no hash.
        distinct += [one for one in ([item] if callable(item) else names_in(str(item))) if one not in distinct]
    return distinct


@contextmanager
def resolved(metric: MetricsLike, better: str | None, variables: Container[object]) -> Iterator[list[Measure]]:
    """The measures, by default one for each task. A module that is named stays importable meanwhile."""
    if better is not None and better not in _DIRECTIONS:
        raise InputError(f"--better {better}: not known. {choices(better, _DIRECTIONS)}")
    with ExitStack() as stack:
        measures = [_measure(given, variables, stack) for given in listed(metric) or DEFAULT_METRIC.values()]
        if len({measure.name for measure in measures}) < len(measures):
            raise InputError("Two of the metrics have the same name. Give each function a name of its own.")
        direction = _DIRECTIONS.get(better or "")
        measures = [
            replace(measure, higher_is_better=direction) if measure.higher_is_better is None else measure
            for measure in measures
        ]
        if better is not None and all(measure.higher_is_better != direction for measure in measures):
            raise InputError(f"--better {better} contradicts the metric {measures[0].name}. Leave it out.")
        yield measures


def _measure(given: str | MetricFunction, variables: Container[object], stack: ExitStack) -> Measure:
    if callable(given):
        return _of_function(_name_of(given), given)
    if given in ALL_METRICS:
        metric = ALL_METRICS[given]
        return Measure(given, metric.tasks, metric.higher_is_better, given if given in variables else None, metric)
    if given in _NAMES or (given in variables and given not in ("status", *CELL_VARIABLES, *STARTS)):
        return Measure(given, higher_is_better=False if given.startswith("time_") else None, variable=given)
    if ":" in given:
        return _of_function(given, _imported(given, stack))
    raise InputError(
        f"--metric {given}: not known. {choices(given, _NAMES, most=len(_NAMES))} Or give a module:function."
    )


def _imported(path: str, stack: ExitStack) -> MetricFunction:
    from sweep.methods.outside import code, sources

    if not code.is_import_path(path):
        raise InputError(f"--metric {path}: write module:function, such as scores:cost for `cost` in scores.py.")
    try:
        files = sources.beside(Path.cwd(), path.partition(":")[0].partition(".")[0])
        with code.imported(path, files) as function:
            if not callable(function):
                raise InputError("this is not a function.")
    except InputError as error:
        raise InputError(f"--metric {path}: {error}") from error
    stack.enter_context(sources.importable(files))  # the function may import its neighbours when called
    return function  # type: ignore[no-any-return]


def _of_function(name: str, function: MetricFunction) -> Measure:
    tasks = _attribute(function, "tasks", TASKS)
    if not isinstance(tasks, list | tuple) or not all(task in TASKS for task in tasks):
        raise InputError(f"The attribute `tasks` of {name} should list its tasks. {choices('', TASKS)}")
    return Measure(name, tuple(tasks), _attribute(function, "higher_is_better", None), function=function)


def _layers(function: MetricFunction) -> Iterator[MetricFunction]:
    """The function, then what each `functools.partial` around it wraps."""
    yield function
    while isinstance(function, partial):
        function = function.func
        yield function


def _attribute(function: MetricFunction, name: str, default: Any) -> Any:
    """From the outermost wrapper that has it. A partial copies no attribute of its function."""
    return next((getattr(layer, name) for layer in _layers(function) if hasattr(layer, name)), default)


def _name_of(function: MetricFunction) -> str:
    *_, innermost = _layers(function)
    # Wrappers other than a partial also keep their function under `func`.
    named = getattr(innermost, "func", innermost)
    return str(_attribute(function, "__name__", getattr(named, "__name__", type(innermost).__name__)))


def import_path(function: MetricFunction) -> str:
    """As `--metric` would name it. A partial ends in (...), since the bare function would give other scores."""
    *partials, innermost = _layers(function)
    module = getattr(innermost, "__module__", type(innermost).__module__)
    path = f"{module}:{getattr(innermost, '__qualname__', type(innermost).__name__)}"
    return f"{path}(...)" if partials else path


class Arguments(NamedTuple):
    """How a user's function is called."""

    labels_first: bool  # the true and the predicted labels, whatever it calls them
    named: tuple[str, ...]


def arguments_of(function: MetricFunction) -> Arguments:
    """What it asks for by name, less what a partial has given a value."""
    bound = {name for layer in _layers(function) if isinstance(layer, partial) for name in layer.keywords}
    try:
        parameters = dict(inspect.signature(function, follow_wrapped=False).parameters)
        kinds = {parameter.kind for parameter in parameters.values()}
        # What a decorator wraps counts only if the decorator passes its arguments on.
        if kinds & {inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD}:
            parameters = {**inspect.signature(function).parameters, **parameters}
    except (TypeError, ValueError):  # compiled functions may have no signature
        return Arguments(True, ())
    # With a default, one of these is a parameter like any other.
    named = [name for name in _ASKED_FOR if name in parameters and parameters[name].default is inspect.Parameter.empty]
    labels_first = not (set(named) - {"classes"}) & set(list(parameters)[:2])
    if labels_first and "classes" in list(parameters)[:2]:  # it is then a name for the labels
        named = [name for name in named if name != "classes"]
    named += [name for name in (("scores",) if labels_first else ("true", "predicted", "scores")) if name in parameters]
    return Arguments(labels_first, tuple(name for name in named if name not in bound))
