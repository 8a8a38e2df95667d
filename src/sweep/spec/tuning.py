"""Expanding an algorithm's `tune`, whose lists are candidates and no axes."""

from typing import Any, Generic, NamedTuple

from sweep.arrays import TASKS
from sweep.errors import InputError, choices
from sweep.metrics import DEFAULT_METRIC, PREDICTION_METRICS
from sweep.spec.expand_methods import AnyMethod, Axes, NamedMethods
from sweep.spec.limits import check_candidates
from sweep.spec.model import listed, shown


class Tunable(NamedTuple, Generic[AnyMethod]):
    """A method with its fixed parameters, the values that it tunes, and a candidate for each combination of those."""

    method: AnyMethod
    grid: Axes
    candidates: tuple[AnyMethod, ...]


def tunable(
    methods: NamedMethods[AnyMethod],
    place: str,
    params: dict[str, Any],
    tune_place: str,
    tune: Any,
    other_keys: tuple[str, ...] = (),
) -> list[Tunable[AnyMethod]]:
    if not isinstance(tune, dict):
        raise InputError(f"{tune_place} = {shown(tune)}: should be a table, such as {{ k = [3, 5] }}.")
    if both := tune.keys() & params.keys():
        raise InputError(f"{place}.{min(both)} is both set and tuned. Remove one of them.")
    grids = methods.grids(tune_place, tune)
    found = []
    for method in methods.configured(place, params, other_keys, tuned=tune):
        grid = grids[method.identity]
        found.append(Tunable(method, grid, methods.candidates(method, grid) if grid else (method,)))
    return found


def joined_grid(place: str, learner: Axes, selector: Axes, row_filter: Axes) -> Axes:
    """As `Algorithm.tune` has it."""
    further = {f"selector_{key}": values for key, values in selector.items()}
    further |= {f"filter_{key}": values for key, values in row_filter.items()}
    if both := learner.keys() & further.keys():
        raise InputError(f"{place}: the learner's {min(both)} would share its name with another tuned parameter.")
    check_candidates(place, learner | further)
    return learner | further


def tune_metrics(place: str, given: Any) -> tuple[str, ...]:
    """Without the defaults, which a label leaves out."""
    names = listed(given)
    for name in names:
        if not isinstance(name, str) or name not in PREDICTION_METRICS:
            raise InputError(f"{place} = {shown(name)}: not known. {choices(name, PREDICTION_METRICS)}")
    for task in TASKS:
        if len({name for name in names if PREDICTION_METRICS[name].task == task}) > 1:
            raise InputError(
                f"{place} = {shown(given)}: give one metric for classes and one for numbers at most. "
                "To compare two of them, write a table for each."
            )
    return tuple(sorted(set(names) - set(DEFAULT_METRIC.values())))
