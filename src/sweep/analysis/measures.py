"""What `--metric` can name: a variable of the cube, a further built-in metric, or the user's own function."""

from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from sweep.analysis.filters import names_in
from sweep.analysis.further_metrics import FROM_CLASS_SCORES, FURTHER_METRICS
from sweep.analysis.metric_functions import Function, attribute, name_of
from sweep.arrays import TASKS, Floats, Labels, Task
from sweep.errors import InputError, choices
from sweep.metrics import DEFAULT_METRIC, METRICS
from sweep.schema import CELL_VARIABLES, STARTS

Metrics = Iterable[str | Function] | str | Function | None

BUILT_IN = METRICS | FURTHER_METRICS
_NAMES = list(dict.fromkeys([*BUILT_IN, *(own for own in CELL_VARIABLES if own not in ("run", "failure", "tuned"))]))
_IN_TARGET_UNITS = ("mse", "rmse", "mae", "median_ae", "max_error")
_DIRECTIONS = {"higher": True, "lower": False}


@dataclass(frozen=True)
class Measure:
    """Read from the variable of its name, unless it has a `formula` or a `function`."""

    name: str
    tasks: tuple[Task, ...] = TASKS
    higher_is_better: bool | None = None
    formula: Callable[[Labels, Labels], Floats] | None = None  # for many cells at once
    function: Function | None = None  # for one cell

    @property
    def stored(self) -> bool:
        return self.formula is None and self.function is None

    @property
    def variable(self) -> str:
        """Where a stored measure is read from."""
        return self.name

    @property
    def reads_class_scores(self) -> bool:
        return self.formula is not None and self.name in FROM_CLASS_SCORES

    def has_unit(self, task: str) -> bool:
        """Whether its size may depend on the scale of a dataset's target."""
        return task == "regression" and (self.function is not None or self.name in _IN_TARGET_UNITS)

    def sign(self) -> int:
        """1 if more is better, −1 if less is."""
        if self.higher_is_better is None:
            raise InputError(f"Is more {self.name} better, or less? Add --better higher or --better lower.")
        return 1 if self.higher_is_better else -1


def listed(metric: Metrics) -> list[str | Function]:
    given = (
        () if metric is None else metric if isinstance(metric, Iterable) and not isinstance(metric, str) else [metric]
    )
    distinct: list[str | Function] = []
    for item in given:
        # No dict or set: a callable object, such as a dataclass, may have no hash.
        distinct += [one for one in ([item] if callable(item) else names_in(str(item))) if one not in distinct]
    return distinct


@contextmanager
def resolved(metric: Metrics, better: str | None, variables: Container[object]) -> Iterator[list[Measure]]:
    """The measures, by default one for each task. A module that is named stays importable meanwhile."""
    if better is not None and better not in _DIRECTIONS:
        raise InputError(f"--better {better}: not known. {choices(better, _DIRECTIONS)}")
    with ExitStack() as stack:
        measures = [_measure(own, variables, stack) for own in listed(metric) or DEFAULT_METRIC.values()]
        if len({own.name for own in measures}) < len(measures):
            raise InputError("Two of the metrics have the same name. Give each function a name of its own.")
        if better is not None and {own.higher_is_better for own in measures}.isdisjoint({None, _DIRECTIONS[better]}):
            raise InputError(f"--better {better} contradicts the metric {measures[0].name}. Leave it out.")
        direction = _DIRECTIONS.get(better or "")
        yield [replace(own, higher_is_better=direction) if own.higher_is_better is None else own for own in measures]


def _measure(given: str | Function, variables: Container[object], stack: ExitStack) -> Measure:
    if callable(given):
        return _of_function(name_of(given), given)
    if given in BUILT_IN:
        metric = BUILT_IN[given]
        return Measure(given, (metric.task,), metric.higher_is_better, None if given in variables else metric.score)
    if given in _NAMES or (given in variables and given not in ("status", *CELL_VARIABLES, *STARTS)):
        return Measure(given, higher_is_better=False if given.startswith("time_") else None)
    if ":" in given:
        return _of_function(given, _imported(given, stack))
    raise InputError(
        f"--metric {given}: not known. {choices(given, _NAMES, most=len(_NAMES))} Or give a module:function."
    )


def _imported(path: str, stack: ExitStack) -> Function:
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


def _of_function(name: str, function: Function) -> Measure:
    tasks = attribute(function, "tasks", TASKS)
    if not isinstance(tasks, list | tuple) or not all(task in TASKS for task in tasks):
        raise InputError(f"The attribute `tasks` of {name} should list its tasks. {choices('', TASKS)}")
    return Measure(name, tuple(tasks), attribute(function, "higher_is_better", None), function=function)
