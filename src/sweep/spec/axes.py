"""Expanding the algorithm and noise tables, in which every list is an axis."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import product
from typing import Any, TypeVar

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
# Not fields of the table, since an outside learner that has a parameter of such a name gets it.
_FILTER_KEYS = ("filter", "filter_params")
_INPUTS = Parameter("prepared", ("prepared", "raw"))
_TUNED_TABLES = ("selector_params", "filter_params")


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
    params, tune = dict(table.model_extra or {}), dict(table.tune)
    filter_keys = {key: params.pop(key) for key in _FILTER_KEYS if _sets_filter(key, table, learners)}
    tuned = {key: tune.pop(key) for key in _TUNED_TABLES if _tunes_table(key, tune, learners)}
    metrics = _tune_metrics(place, table, params, learners)
    filters = _filters(place, scope, filter_keys, tuned.get("filter_params", {}))
    settings = spaces(f"{place}.space", params.pop("space") if _sets_space(params, learners) else {}, *scope)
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
    all_learners = _learners(place, learners, params, tune)
    all_selectors = _selectors(place, selectors, table.selector_params, tuned.get("selector_params", {}))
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
        yield replace(algorithm, label=algorithm_label(table.name, algorithm))


def _with_filter(algorithm: Algorithm, row_filter: ConfiguredSelector) -> Algorithm:
    return replace(algorithm, filter=None if row_filter.name == "none" else row_filter)


def _tunes_table(key: str, tune: dict[str, Any], learners: NamedMethods[ConfiguredLearner]) -> bool:
    """False if the key is absent, or is a learner's."""
    return key in tune and not learners.declare(key) and (isinstance(tune[key], dict) or not learners.take_any_key())


def _tune_metrics(
    place: str, table: AlgorithmTable, params: dict[str, Any], learners: NamedMethods[ConfiguredLearner]
) -> tuple[str, ...]:
    """Takes the key out of `params`, unless it is a learner's."""
    if "tune_metric" not in params or learners.declare("tune_metric") or (learners.take_any_key() and not table.tune):
        return ()
    if not table.tune:
        raise InputError(f"{place}.tune_metric: applies only with `tune`, such as tune = {{ k = [1, 3] }}.")
    return tune_metrics(f"{place}.tune_metric", params.pop("tune_metric"))


def _sets_space(params: dict[str, Any], learners: NamedMethods[ConfiguredLearner]) -> bool:
    """False if the key is absent, or is a learner's."""
    if "space" not in params or learners.declare("space"):
        return False
    has_our_keys = isinstance(params["space"], dict) and not params["space"].keys().isdisjoint(SPACE_KEYS)
    return has_our_keys or not learners.take_any_key()


def _sets_filter(key: str, table: AlgorithmTable, learners: NamedMethods[ConfiguredLearner]) -> bool:
    """False if the key is absent, or is a learner's."""
    given = table.model_extra or {}
    if key not in given or learners.declare(key):
        return False
    names = listed(given.get("filter"))
    names_filters = all(isinstance(name, str) and (name in SELECTORS or names_outside_code(name)) for name in names)
    return names_filters or not learners.take_any_key()


def _filters(place: str, scope: Scope, keys: dict[str, Any], tune: Any) -> list[Tunable[ConfiguredSelector]]:
    given, params = keys.get("filter", "none"), keys.get("filter_params", {})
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
    place: str, learners: NamedMethods[ConfiguredLearner], params: dict[str, Any], tune: dict[str, Any]
) -> list[Tunable[ConfiguredLearner]]:
    other_keys = (*AlgorithmTable.model_fields, "space", *_FILTER_KEYS, "inputs", "tune_metric")
    sets_inputs = "inputs" in params and not learners.declare("inputs") and not learners.take_any_key()
    inputs = checked_values(f"{place}.inputs", _INPUTS, params.pop("inputs")) if sets_inputs else []
    found = tunable(learners, place, params, f"{place}.tune", tune, other_keys)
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
            if table.rate is None:
                raise InputError(f"{place}.rate is missing: model {shown(model.name)} needs a rate from 0 to 1.")
            for rate in map(rounded, table.rate):
                yield place, Noise(noise_label(model, rate), model, rate)


def algorithms(tables: list[AlgorithmTable], scope: Scope) -> list[Algorithm]:
    return _distinct("algorithms", _algorithms(tables, scope))


def noises(tables: list[NoiseTable], scope: Scope) -> list[Noise]:
    return _distinct("noise", _noises(tables, scope))
