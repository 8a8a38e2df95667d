"""Expanding the algorithm and noise tables, in which every list is an axis."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import product
from typing import Any, TypeVar

from pydantic import ByteSize, TypeAdapter

from sweep.chain.settings import Algorithm, ConfiguredLearner, ConfiguredSelector, Noise
from sweep.errors import InputError, choices
from sweep.methods.method import Parameter
from sweep.methods.selectors import FILTERS, SELECTORS
from sweep.metrics import DEFAULT_METRIC, PREDICTION_METRICS
from sweep.spec.expand_methods import LEARNER, NOISE, SELECTOR, Axes, NamedMethods, Tunable, checked_values
from sweep.spec.labels import NAME, algorithm_label, noise_label, rounded, safe_name
from sweep.spec.limits import check_candidates, check_length
from sweep.spec.model import AlgorithmTable, NoiseTable, checked_names, checked_table, shown
from sweep.spec.objects import Scope, names_outside_code
from sweep.spec.spaces import SPACE_KEYS, spaces

Setting = TypeVar("Setting", Algorithm, Noise)
_INPUTS = Parameter("prepared", ("prepared", "raw", "distances"))
_KEYS = tuple(AlgorithmTable.model_fields)
_LIKELY_PARAMETERS = ("filter", "filter_params", "space", "inputs", "tune_metric", "threads", "memory")


def check_name(place: str, name: str) -> None:
    if not NAME.fullmatch(name):
        raise InputError(
            f"{place} = {shown(name)}: a name holds up to 100 letters, digits and _ . + - and starts with a "
            f"letter or digit, so that it is safe in a shell. Try {shown(safe_name(name) or 'data')}."
        )


def _distinct(
    axis: str, tables: list[Any], expand: Callable[[str, Any, Scope], Iterator[Setting]], scope: Scope
) -> list[Setting]:
    settings = ((f"{axis}[{i}]", one) for i, table in enumerate(tables) for one in expand(f"{axis}[{i}]", table, scope))
    found: dict[str, tuple[str, Setting]] = {}
    for place, setting in settings:
        first_place, first = found.setdefault(setting.label, (place, setting))
        if first.definition != setting.definition:
            places = f"Two methods of {place}" if place == first_place else f"{place} and {first_place}"
            remedy = "Give one another `name`" + (", in a table of its own" if place == first_place else "")
            if axis == "noise":
                remedy = "Rename a function"
            raise InputError(f"{places} both get the label {setting.label!r}, but differ. {remedy}.")
        if isinstance(setting, Algorithm) and first is not setting:
            needs = {key: max(getattr(first, key), getattr(setting, key)) for key in ("threads", "memory")}
            found[setting.label] = first_place, replace(first, **needs)
        check_length(axis, len(found))
    return [setting for _, setting in found.values()]


def algorithms(tables: list[AlgorithmTable], scope: Scope) -> list[Algorithm]:
    return _distinct("algorithms", tables, _algorithms_of, scope)


def noises(tables: list[NoiseTable], scope: Scope) -> list[Noise]:
    return _distinct("noise", tables, _noises_of, scope)


def _algorithms_of(place: str, table: AlgorithmTable, scope: Scope) -> Iterator[Algorithm]:
    if table.name is not None:
        check_name(f"{place}.name", table.name)
    learners = NamedMethods(LEARNER, f"{place}.learner", table.learner, scope)
    selectors = NamedMethods(SELECTOR, f"{place}.selector", table.selector, scope)
    params = dict(table.model_extra or {})
    tune, tuned = _tuning_tables(f"{place}.tune", table.tune)
    with _telling_keys_from_parameters(place, table, learners):
        filters = _filters(place, scope, table.filter, table.filter_params, tuned["filter_params"])
        settings = spaces(f"{place}.space", table.space, scope)
        inputs = [] if table.inputs is None else checked_values(f"{place}.inputs", _INPUTS, table.inputs)
        metrics = _tune_metrics(place, table)
        threads, memory = _threads(place, table.threads), _memory(place, table.memory)
    for where, given, written in ((place, params, "{}"), (f"{place}.tune", tune, "tune = {{ {} }}")):
        for key in sorted(given.keys() - set(learners.taken(given))):
            entry = f"{{ {key} = {shown(given[key])} }}"
            if key in SPACE_KEYS:
                raise InputError(f"{where}.{key} belongs to the space: write space = {entry}.")
            if key in selectors.taken(()):
                own = written.format(f"selector_params = {entry}")
                raise InputError(f"{where}.{key} belongs to the selector: write {own}.")
    params = _with_learner_params(place, params, table.learner_params, learners)
    tune = _with_learner_params(f"{place}.tune", tune, tuned["learner_params"], learners)
    all_learners = _learners(place, learners, params, tune, inputs)
    all_selectors = selectors.tunable(
        f"{place}.selector_params", table.selector_params, f"{place}.tune.selector_params", tuned["selector_params"]
    )
    for name in (one.method.name for one in all_selectors if one.method.method.only_as_filter):
        raise InputError(f"{place}.selector = {shown(name)}: write filter = {shown(name)}.")
    for space, row_filter, selector, learner in product(settings, filters, all_selectors, all_learners):
        grid = _joined_grid(f"{place}.tune", learner.grid, selector.grid, row_filter.grid)
        algorithm = _with_filter(Algorithm("", learner.method, selector.method, space=space), row_filter.method)
        if grid:
            candidates = tuple(
                _with_filter(replace(algorithm, learner=of_learner, selector=of_selector), of_filter)
                for of_learner, of_selector, of_filter in product(
                    learner.candidates, selector.candidates, row_filter.candidates
                )
            )
            algorithm = replace(algorithm, tune=grid, candidates=candidates, tune_metrics=metrics)
        yield replace(algorithm, label=algorithm_label(table.name, algorithm), threads=threads, memory=memory)


def _threads(place: str, given: Any) -> int:
    if type(given) is not int or given < 1:
        raise InputError(f"{place}.threads = {shown(given)}: should be the number of cores for one fit, such as 4.")
    return given


def _memory(place: str, given: Any) -> int:
    if given is None:
        return 0
    with suppress(ValueError, OverflowError):
        # A bare number, or a few bytes, is more likely a slip than a need.
        if isinstance(given, str) and re.fullmatch(r"\d+(\.\d+)? ?[MGT]i?B?", given, re.IGNORECASE):
            return int(TypeAdapter(ByteSize).validate_python(given))
    raise InputError(f'{place}.memory = {shown(given)}: should be what one fit needs, such as "500MB" or "8GB".')


def _joined_grid(place: str, learner: Axes, selector: Axes, row_filter: Axes) -> Axes:
    """As `Algorithm.tune` has it."""
    further = {f"selector_{key}": values for key, values in selector.items()}
    further |= {f"filter_{key}": values for key, values in row_filter.items()}
    if both := learner.keys() & further.keys():
        raise InputError(f"{place}: the learner's {min(both)} would share its name with another tuned parameter.")
    check_candidates(place, learner | further)
    return learner | further


def _with_filter(algorithm: Algorithm, row_filter: ConfiguredSelector) -> Algorithm:
    return replace(algorithm, filter=None if row_filter.name == "none" else row_filter)


def _tuning_tables(place: str, given: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The learner's parameters that stand directly under `tune`, and the tables there by their keys."""
    tune = dict(given)
    tables = {key: tune.pop(key, {}) for key in _KEYS if key.endswith("_params")}
    for key in filter(_KEYS.__contains__, tune):
        raise InputError(
            f"{place}.{key}: only parameters can be tuned, and `{key}` is a key of the spec. For a learner's "
            f"parameter of that name, write tune = {{ learner_params = {{ {key} = {shown(tune[key])} }} }}."
        )
    return tune, tables


@contextmanager
def _telling_keys_from_parameters(
    place: str, table: AlgorithmTable, learners: NamedMethods[ConfiguredLearner]
) -> Iterator[None]:
    """A key is always sweep's, but whoever names a learner with such a parameter may mean that."""
    is_settled = "learner_params" in table.model_fields_set
    keys = [key for key in _LIKELY_PARAMETERS if key in table.model_fields_set and not is_settled]
    ways = {key: f"write learner_params = {{ {key} = {shown(getattr(table, key))} }}" for key in keys}
    try:
        yield
    except InputError as error:
        hints = [f"For the learner's `{key}`, {ways[key]}." for key in keys if key in learners.taken(keys)]
        raise InputError(" ".join([str(error), *hints])) from error.__cause__
    for key in keys:
        # A pipeline's `memory` is a folder, which a size does not name.
        owners = [
            name for name in learners.declaring(key) if key != "memory" or name not in learners.declaring("steps")
        ]
        if owners:
            raise InputError(
                f"{place}.{key} is a key of the spec, and also a parameter of {owners[0]}. For the parameter, "
                f"{ways[key]} in its place. For sweep's own `{key}`, add learner_params = {{}}."
            )


def _with_learner_params(
    place: str, params: dict[str, Any], table: Any, learners: NamedMethods[ConfiguredLearner]
) -> dict[str, Any]:
    if both := params.keys() & checked_table(f"{place}.learner_params", table).keys():
        raise InputError(f"{place}.{min(both)} is also in `learner_params`. Remove one of them.")
    learners.axes(f"{place}.learner_params", table)  # so that a mistake is named with its place
    return {**params, **table}


def _tune_metrics(place: str, table: AlgorithmTable) -> tuple[str, ...]:
    """Without the defaults, which a label leaves out."""
    if table.tune_metric is None:
        return ()
    if not table.tune:
        raise InputError(f"{place}.tune_metric: applies only with `tune`, such as tune = {{ k = [1, 3] }}.")
    names = checked_names(f"{place}.tune_metric", table.tune_metric, PREDICTION_METRICS)
    if len({PREDICTION_METRICS[name].task for name in names}) < len(names):
        raise InputError(
            f"{place}.tune_metric = {shown(names)}: give one metric for classes and one for numbers at most. "
            "To compare two of them, write a table for each."
        )
    return tuple(sorted(set(names) - set(DEFAULT_METRIC.values())))


def _filters(place: str, scope: Scope, given: Any, params: Any, tune: Any) -> list[Tunable[ConfiguredSelector]]:
    for name in (names := checked_names(f"{place}.filter", given)):
        if name not in SELECTORS and not names_outside_code(name):
            raise InputError(f"{place}.filter = {shown(name)}: not known. {choices(name, ['none', *FILTERS])}")
    named = NamedMethods(SELECTOR, f"{place}.filter", names, scope)
    filters = named.tunable(f"{place}.filter_params", params, f"{place}.tune.filter_params", tune)
    for row_filter, grid, _ in filters:
        if row_filter.name == "sample" and grid:
            raise InputError(f"{place}.tune.filter_params: a sample's share is an axis. Put it in `filter_params`.")
        if row_filter.name != "none" and not row_filter.method.chooses_size:
            raise InputError(
                f"{place}.filter = {shown(row_filter.name)}: a filter chooses how many rows it keeps, but this keeps "
                "as many as the ratio says. Name it as the `selector`."
            )
    return filters


def _learners(
    place: str,
    learners: NamedMethods[ConfiguredLearner],
    params: dict[str, Any],
    tune: dict[str, Any],
    inputs: list[str],
) -> list[Tunable[ConfiguredLearner]]:
    found = learners.tunable(place, params, f"{place}.tune", tune, _KEYS)
    for i, (learner, grid, _) in enumerate(found):
        if "k" in learner.method.defaults and "k" not in grid:  # a label always has k
            found[i] = found[i]._replace(method=replace(learner, given={"k": learner.params["k"]} | learner.given))
    if inputs and not any(learner.code for learner, _, _ in found):
        raise InputError(f"{place}.inputs: applies only to a learner of your own, such as a pipeline.")
    return [_with_inputs(learner, choice) for learner in found for choice in inputs] or found


def _with_inputs(learner: Tunable[ConfiguredLearner], choice: str) -> Tunable[ConfiguredLearner]:
    def changed(one: ConfiguredLearner) -> ConfiguredLearner:
        return replace(one, inputs=choice) if one.code and choice != one.default_inputs else one

    return Tunable(changed(learner.method), learner.grid, list(map(changed, learner.candidates)))


def _noises_of(place: str, table: NoiseTable, scope: Scope) -> Iterator[Noise]:
    models = NamedMethods(NOISE, f"{place}.model", table.model, scope)
    configured = models.configured(place, table.model_extra or {}, NoiseTable.model_fields)
    if table.rate is not None and not any(model.method.takes_rate for model in configured):
        raise InputError(f"{place}.rate = {shown(table.rate)}: model {shown(configured[0].name)} takes no rate.")
    for model in configured:
        if not model.method.takes_rate:
            yield Noise(noise_label(model, None), model, 0.0)
            continue
        if table.rate is None and model.method.needs_rate:
            raise InputError(f"{place}.rate is missing: model {shown(model.name)} needs a rate from 0 to 1.")
        for rate in [None] if table.rate is None else map(rounded, table.rate):
            yield Noise(noise_label(model, rate), model, rate)
