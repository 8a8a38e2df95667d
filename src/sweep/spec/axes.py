"""Expanding the algorithm and noise tables, in which every list is an axis."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import product
from typing import Any, TypeVar

from pydantic import ByteSize, TypeAdapter

from sweep.chain.settings import Algorithm, ConfiguredLearner, ConfiguredSelector, Noise
from sweep.errors import InputError, choices
from sweep.methods.method import Parameter
from sweep.methods.selectors import FILTERS, SELECTORS
from sweep.spec.expand_methods import LEARNER, NOISE, SELECTOR, NamedMethods, checked_values
from sweep.spec.labels import NAME, algorithm_label, noise_label, rounded, safe_name
from sweep.spec.limits import check_length
from sweep.spec.model import AlgorithmTable, NoiseTable, listed, shown, unknown_key
from sweep.spec.objects import Scope, names_outside_code
from sweep.spec.spaces import SPACE_KEYS, spaces
from sweep.spec.tuning import Tunable, joined_grid, tunable, tune_metrics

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


def _distinct(axis: str, settings: Iterable[tuple[str, Setting]]) -> list[Setting]:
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


def _algorithms(tables: list[AlgorithmTable], scope: Scope) -> Iterator[tuple[str, Algorithm]]:
    for i, table in enumerate(tables):
        place = f"algorithms[{i}]"
        yield from ((place, algorithm) for algorithm in _algorithms_of(place, table, scope))


def _algorithms_of(place: str, table: AlgorithmTable, scope: Scope) -> Iterator[Algorithm]:
    if table.name is not None:
        check_name(f"{place}.name", table.name)
    learners = NamedMethods(LEARNER, f"{place}.learner", table.learner, scope)
    selectors = NamedMethods(SELECTOR, f"{place}.selector", table.selector, scope)
    params = dict(table.model_extra or {})
    tune, tuned = _tuning_tables(f"{place}.tune", table.tune)
    with _telling_keys_from_parameters(place, table, learners):
        filters = _filters(place, scope, table.filter, table.filter_params, tuned["filter_params"])
        settings = spaces(f"{place}.space", table.space, *scope)
        inputs = [] if table.inputs is None else checked_values(f"{place}.inputs", _INPUTS, table.inputs)
        metrics = _tune_metrics(place, table)
        threads, memory = _threads(place, table.threads), _memory(place, table.memory)
    for key in params:
        if key in SPACE_KEYS and key not in learners.taken(params):
            raise InputError(f"{place}.{key} belongs to the space: write space = {{ {key} = {shown(params[key])} }}.")
        if key in selectors.taken(()) and key not in learners.taken(params):
            raise InputError(
                f"{place}.{key} belongs to the selector: write selector_params = {{ {key} = {shown(params[key])} }}."
            )
    for key, values in tune.items():
        if key in selectors.taken(()) and key not in learners.taken(tune):
            raise InputError(
                f"{unknown_key(f'{place}.tune.', key, values, learners.taken(()))} "
                f"For the selector's, write tune = {{ selector_params = {{ {key} = {shown(values)} }} }}."
            )
    params = _with_learner_params(place, params, table.learner_params, learners)
    tune = _with_learner_params(f"{place}.tune", tune, tuned["learner_params"], learners)
    all_learners = _learners(place, learners, params, tune, inputs)
    all_selectors = _selectors(place, selectors, table.selector_params, tuned["selector_params"])
    for space, row_filter, selector, learner in product(settings, filters, all_selectors, all_learners):
        grid = joined_grid(f"{place}.tune", learner.grid, selector.grid, row_filter.grid)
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
    if not isinstance(table, dict):
        raise InputError(f"{place}.learner_params = {shown(table)}: should be a table, such as {{ filter = [1, 2] }}.")
    if both := params.keys() & table.keys():
        raise InputError(f"{place}.{min(both)} is also in `learner_params`. Remove one of them.")
    learners.axes(f"{place}.learner_params", table)  # so that a mistake is named with its place
    return params | table


def _tune_metrics(place: str, table: AlgorithmTable) -> tuple[str, ...]:
    if table.tune_metric is None:
        return ()
    if not table.tune:
        raise InputError(f"{place}.tune_metric: applies only with `tune`, such as tune = {{ k = [1, 3] }}.")
    return tune_metrics(f"{place}.tune_metric", table.tune_metric)


def _filters(place: str, scope: Scope, given: Any, params: Any, tune: Any) -> list[Tunable[ConfiguredSelector]]:
    names = listed(given)
    if not names or not all(isinstance(name, str) for name in names):
        raise InputError(f"{place}.filter = {shown(given)}: should be a name, or a list of names.")
    if not isinstance(params, dict):
        raise InputError(f"{place}.filter_params = {shown(params)}: should be a table, such as {{ k = 3 }}.")
    for name in names:
        if name not in SELECTORS and not names_outside_code(name):
            raise InputError(f"{place}.filter = {shown(name)}: not known. {choices(name, ['none', *FILTERS])}")
    named = NamedMethods(SELECTOR, f"{place}.filter", names, scope)
    filters = tunable(named, f"{place}.filter_params", params, f"{place}.tune.filter_params", tune)
    for row_filter, grid, _ in filters:
        if row_filter.name == "sample" and grid:
            raise InputError(f"{place}.tune.filter_params: a sample's share is an axis. Put it in `filter_params`.")
        if row_filter.name != "none" and not row_filter.method.chooses_size:
            raise InputError(
                f"{place}.filter = {shown(row_filter.name)}: a filter chooses how many rows it keeps, but this keeps "
                "as many as the ratio says. Name it as the `selector`."
            )
    return filters


def _selectors(
    place: str, selectors: NamedMethods[ConfiguredSelector], params: dict[str, Any], tune: Any
) -> list[Tunable[ConfiguredSelector]]:
    found = tunable(selectors, f"{place}.selector_params", params, f"{place}.tune.selector_params", tune)
    for selector, _, _ in found:
        if selector.method.only_as_filter:
            raise InputError(f"{place}.selector = {shown(selector.name)}: write filter = {shown(selector.name)}.")
    return found


def _learners(
    place: str,
    learners: NamedMethods[ConfiguredLearner],
    params: dict[str, Any],
    tune: dict[str, Any],
    inputs: list[str],
) -> list[Tunable[ConfiguredLearner]]:
    found = tunable(learners, place, params, f"{place}.tune", tune, _KEYS)
    for i, (learner, grid, _) in enumerate(found):
        if "k" in learner.method.defaults and "k" not in grid:  # a label always has k
            found[i] = found[i]._replace(method=replace(learner, given={"k": learner.params["k"]} | learner.given))
    if inputs and not any(learner.code for learner, _, _ in found):
        raise InputError(f"{place}.inputs: applies only to a learner of your own, such as a pipeline.")
    return [_with_inputs(learner, choice) for learner in found for choice in inputs] or found


def _with_inputs(learner: Tunable[ConfiguredLearner], choice: str) -> Tunable[ConfiguredLearner]:
    def changed(one: ConfiguredLearner) -> ConfiguredLearner:
        return replace(one, inputs=choice) if one.code and choice != one.default_inputs else one

    return Tunable(changed(learner.method), learner.grid, tuple(map(changed, learner.candidates)))


def _noises(tables: list[NoiseTable], scope: Scope) -> Iterator[tuple[str, Noise]]:
    for i, table in enumerate(tables):
        place = f"noise[{i}]"
        models = NamedMethods(NOISE, f"{place}.model", table.model, scope)
        configured = models.configured(place, table.model_extra or {}, NoiseTable.model_fields)
        if table.rate is not None and not any(model.method.takes_rate for model in configured):
            raise InputError(f"{place}.rate = {shown(table.rate)}: model {shown(configured[0].name)} takes no rate.")
        for model in configured:
            if not model.method.takes_rate:
                yield place, Noise(noise_label(model, None), model, 0.0)
                continue
            if table.rate is None and model.method.needs_rate:
                raise InputError(f"{place}.rate is missing: model {shown(model.name)} needs a rate from 0 to 1.")
            for rate in [None] if table.rate is None else map(rounded, table.rate):
                yield place, Noise(noise_label(model, rate), model, rate)


def algorithms(tables: list[AlgorithmTable], scope: Scope) -> list[Algorithm]:
    return _distinct("algorithms", _algorithms(tables, scope))


def noises(tables: list[NoiseTable], scope: Scope) -> list[Noise]:
    return _distinct("noise", _noises(tables, scope))
