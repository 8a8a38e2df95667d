"""What `--metric` can name: a built-in metric, another variable of the cube, or a user's function."""

import inspect
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from sweep.arrays import TASKS, Task
from sweep.cell_table.conditions import names_in
from sweep.errors import InputError, choices
from sweep.metrics import ALL_METRICS, DEFAULT_METRIC, AnyMetric, DetectionMetric, SelectionMetric
from sweep.schema import CELL_VARIABLES, DIAGNOSTICS_K, SKIP_REASON, SPENT_TIME, STARTS, TIMES, USAGE, is_record

MetricFunction = Callable[..., Any]
MetricsLike = Iterable[str | MetricFunction] | str | MetricFunction | None

_COSTS = (*TIMES, SPENT_TIME, *USAGE, "n_warnings")
_BOOKKEEPING = ("run", "failure", SKIP_REASON, "tuned", DIAGNOSTICS_K, "log_length")
_NAMES = [name for name in ALL_METRICS | CELL_VARIABLES if name not in _BOOKKEEPING]
# What a user's function gets, by the name of its argument. The further spellings are mostly scikit-learn's.
_ARGUMENTS = {
    **dict.fromkeys(("true", "truth", "y_true", "y1", "labels_true"), "true"),
    **dict.fromkeys(("predicted", "y_pred", "y2", "labels_pred"), "predicted"),
    **dict.fromkeys(("y_proba", "y_prob"), "y_proba"),
    **{name: name for name in ("scores", "y_score", "classes", "rows", "prototypes", "corrupted", "n_train")},
}
_CONTRACT = (
    "A metric gets its arguments by name: `true`, `predicted`, `scores`, `classes`, `rows`, `prototypes`, `corrupted` "
    "and `n_train`, or scikit-learn's `y_true`, `y_pred`, `y_score` and `y_proba`."
)
_DIRECTIONS = {"higher": True, "lower": False}


@dataclass(frozen=True)
class Measure:
    """One number for each cell: read from `variable`, or else computed by `metric` or `function`."""

    name: str
    tasks: tuple[Task, ...] = TASKS
    higher_is_better: bool | None = None
    variable: str | None = None
    metric: AnyMetric | None = None  # scores many cells at once
    function: MetricFunction | None = None  # scores one cell
    keywords: dict[str, str] = field(default_factory=dict, compare=False)  # the function's, by what each gets
    files: Any = field(default=None, compare=False)  # beside the function's module, which it may import when called
    named: bool = True  # by the user, and not by default
    pos_label: Any = field(default=None, compare=False)  # the function's, whose scores it gets if there are two classes

    def has_unit(self, task: str) -> bool:
        """Whether its size may depend on the scale of a dataset's target."""
        return task == "regression" and (self.metric.has_unit if self.metric else self.function is not None)

    def is_relative(self, task: str) -> bool:
        """Whether datasets are compared by its ratios. Costs grow with a dataset, as errors do with its target."""
        is_cost = self.metric is None and self.name.startswith(("time_", "n_", "cpu_seconds", "peak_memory"))
        return self.has_unit(task) or (is_cost and self.name != "n_warnings")

    @property
    def column(self) -> str:
        """Where the table keeps its scores. A user's variable or function may be named like any other column."""
        return self.name if self.variable in CELL_VARIABLES else f"scores of {self.name}"

    @property
    def counts_rows(self) -> bool:
        return self.metric is not None and self.metric.counts_rows

    @property
    def needs_noise(self) -> bool:
        """Whether it asks what became of the corrupted rows, and so says little on clean data."""
        metric = self.metric
        return isinstance(metric, DetectionMetric) or (isinstance(metric, SelectionMetric) and metric.needs_rows)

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


def resolved(metric: MetricsLike, better: str | None, variables: Collection[Hashable]) -> list[Measure]:
    """The measures, by default one for each task."""
    if better is not None and better not in _DIRECTIONS:
        raise InputError(f"--better {better}: not known. {choices(better, _DIRECTIONS)}")
    given, direction, measures = listed(metric), _DIRECTIONS.get(better or ""), []
    for one in given or DEFAULT_METRIC.values():
        measure = replace(_measure(one, variables), named=bool(given))
        measures.append(replace(measure, higher_is_better=direction) if measure.higher_is_better is None else measure)
    if len({measure.name for measure in measures}) < len(measures):
        raise InputError("Two of the metrics have the same name. Give each function a name of its own.")
    if better is not None and all(measure.higher_is_better != direction for measure in measures):
        raise InputError(f"--better {better} contradicts the metric {measures[0].name}. Leave it out.")
    return measures


def _measure(given: str | MetricFunction, variables: Collection[Hashable]) -> Measure:
    if callable(given):
        return _of_function(_name_of(given), given)
    if given in ALL_METRICS:
        metric = ALL_METRICS[given]
        is_stored = given in variables or isinstance(metric, DetectionMetric)
        return Measure(given, metric.tasks, metric.higher_is_better, given if is_stored else None, metric)
    if given in _NAMES or (given in variables and given not in ("status", *CELL_VARIABLES, *STARTS)):
        return Measure(given, higher_is_better=False if given in _COSTS else None, variable=given)
    if ":" in given:
        return _imported(given)
    known = [*_NAMES, *filter(is_record, map(str, variables))]
    cause = "no finished cell has recorded it" if is_record(given) else "not known"
    raise InputError(f"--metric {given}: {cause}. {choices(given, known, most=len(known))} Or give a module:function.")


def _imported(path: str) -> Measure:
    from sweep.plugins import code, sources

    if not code.is_import_path(path):
        raise InputError(f"--metric {path}: write module:function, such as scores:cost for `cost` in scores.py.")
    try:
        files = sources.beside(Path.cwd(), path.partition(":")[0].partition(".")[0])
        with code.imported(path, files) as function:
            if not callable(function):
                raise InputError("this is not a function.")
    except InputError as error:
        raise InputError(f"--metric {path}: {error}") from error
    return replace(_of_function(path, function), files=files)


def _of_function(name: str, function: MetricFunction) -> Measure:
    tasks = _attribute(function, "tasks", TASKS)
    if not isinstance(tasks, list | tuple) or not all(task in TASKS for task in tasks):
        raise InputError(f"The attribute `tasks` of {name} should list its tasks. {choices('', TASKS)}")
    arguments = _arguments_of(function)
    return Measure(
        name,
        tuple(tasks),
        _attribute(function, "higher_is_better", None),
        function=function,
        keywords=_keywords(name, function, arguments),
        pos_label=getattr(arguments.get("pos_label"), "default", None),
    )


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


def _arguments_of(function: MetricFunction) -> dict[str, inspect.Parameter]:
    try:
        arguments = dict(inspect.signature(function, follow_wrapped=False).parameters)
        # What a decorator wraps counts only if the decorator passes its arguments on.
        if any(one.kind in (one.VAR_POSITIONAL, one.VAR_KEYWORD) for one in arguments.values()):
            arguments = {**inspect.signature(function).parameters, **arguments}
    except (TypeError, ValueError):  # compiled functions may have no signature
        return {}
    return {name: one for name, one in arguments.items() if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)}


def _keywords(name: str, function: MetricFunction, arguments: dict[str, inspect.Parameter]) -> dict[str, str]:
    """The arguments that it is to get, which those that a partial has given a value are not."""
    *partials, innermost = _layers(function)
    bound = {keyword for layer in partials if isinstance(layer, partial) for keyword in layer.keywords}
    meanings = dict(_ARGUMENTS)
    if import_path(innermost).startswith("sklearn."):
        if _name_of(innermost).endswith("log_loss"):
            meanings["y_pred"] = "y_proba"
        if {"y_score", "y_proba"} & {meanings.get(keyword) for keyword in arguments}:
            meanings["labels"] = "classes"  # of the columns, since a split's test rows may lack one
    keywords: dict[str, str] = {}
    for keyword, argument in arguments.items():
        is_required = argument.default is argument.empty
        if argument.kind == argument.POSITIONAL_ONLY:
            raise InputError(f"The metric {name} takes `{keyword}` only by position. {_CONTRACT}")
        if keyword in bound or keyword not in meanings or meanings[keyword] in keywords:
            if is_required:
                raise InputError(
                    f"Nothing gives the metric {name} its argument `{keyword}`. {_CONTRACT} "
                    "Use one of these names, or bind a parameter with functools.partial."
                )
        elif is_required or argument.default is None:
            keywords[meanings[keyword]] = keyword
        else:
            raise InputError(
                f"A metric's argument `{keyword}` always gets a cell's data, but in {name} it has a default, as a "
                "parameter would. To get the data, remove the default. For a parameter, choose another name."
            )
    if not keywords:
        raise InputError(f"The metric {name} asks for no data. {_CONTRACT}")
    return keywords
