"""Expanding the algorithm and noise tables, in which every list is an axis."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, TypeVar

from sweep.chain.settings import Algorithm, ConfiguredLearner, ConfiguredSelector, Noise
from sweep.errors import InputError, choices
from sweep.methods.outside.code import is_import_path
from sweep.methods.selectors import FILTERS, SELECTORS
from sweep.spec.expand_methods import LEARNER, NOISE, SELECTOR, NamedMethods
from sweep.spec.labels import NAME, algorithm_label, noise_label, rounded, safe_name
from sweep.spec.limits import check_length
from sweep.spec.model import AlgorithmTable, NoiseTable, listed, shown
from sweep.spec.spaces import SPACE_KEYS, spaces

Setting = TypeVar("Setting", Algorithm, Noise)
# Not fields of the table, since an outside learner that has a parameter of such a name gets it.
_FILTER_KEYS = ("filter", "filter_params")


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
            raise InputError(
                f"{place} and {first_place} both get the label {setting.label!r}, but differ. Give one another `name`."
            )
        check_length(axis, len(found))
    return [setting for _, setting in found.values()]


def _algorithms(tables: list[AlgorithmTable], folder: Path) -> Iterator[tuple[str, Algorithm]]:
    for i, table in enumerate(tables):
        place = f"algorithms[{i}]"
        if table.name is not None:
            check_name(f"{place}.name", table.name)
        learners = NamedMethods(LEARNER, f"{place}.learner", table.learner, folder)
        selectors = NamedMethods(SELECTOR, f"{place}.selector", table.selector, folder)
        params = dict(table.model_extra or {})
        filter_keys = {key: params.pop(key) for key in _FILTER_KEYS if _sets_filter(key, table, learners)}
        filters = _filters(place, folder, filter_keys.get("filter", "none"), filter_keys.get("filter_params", {}))
        settings = spaces(f"{place}.space", params.pop("space") if _sets_space(params, learners) else {}, folder)
        for key in params:
            if key in SPACE_KEYS and key not in learners.taken(params):
                raise InputError(
                    f"{place}.{key} belongs to the space: write space = {{ {key} = {shown(params[key])} }}."
                )
            if key in selectors.taken(()) and key not in learners.taken(params):
                raise InputError(
                    f"{place}.{key} belongs to the selector: "
                    f"write selector_params = {{ {key} = {shown(params[key])} }}."
                )
        configured_learners = _learners(place, learners, params, table.tune)
        configured_selectors = selectors.configured(f"{place}.selector_params", table.selector_params)
        for selector in configured_selectors:
            if selector.method.only_as_filter:
                raise InputError(f"{place}.selector = {shown(selector.name)}: write filter = {shown(selector.name)}.")
        for space, row_filter, selector, (learner, tune, candidates) in product(
            settings, filters, configured_selectors, configured_learners
        ):
            label = algorithm_label(table.name, learner, selector, tune, row_filter, space)
            yield place, Algorithm(label, learner, selector, tune, candidates, space, row_filter)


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
    names_filters = all(isinstance(name, str) and (name in SELECTORS or is_import_path(name)) for name in names)
    return names_filters or not learners.take_any_key()


def _filters(place: str, folder: Path, given: Any, params: Any) -> list[ConfiguredSelector | None]:
    names = listed(given)
    if not names or not all(isinstance(name, str) for name in names):
        raise InputError(f"{place}.filter = {shown(given)}: should be a name, or a list of names.")
    if not isinstance(params, dict):
        raise InputError(f"{place}.filter_params = {shown(params)}: should be a table, such as {{ k = 3 }}.")
    for name in names:
        if name not in SELECTORS and not is_import_path(name):
            raise InputError(f"{place}.filter = {shown(name)}: not known. {choices(name, ['none', *FILTERS])}")
    filters = NamedMethods(SELECTOR, f"{place}.filter", names, folder).configured(f"{place}.filter_params", params)
    for row_filter in filters:
        if row_filter.name != "none" and not row_filter.method.chooses_size:
            raise InputError(
                f"{place}.filter = {shown(row_filter.name)}: a filter chooses how many rows it keeps, but this keeps "
                "as many as the ratio says. Name it as the `selector`."
            )
    return [None if row_filter.name == "none" else row_filter for row_filter in filters]


def _learners(
    place: str, learners: NamedMethods[ConfiguredLearner], params: dict[str, Any], tune: dict[str, Any]
) -> list[tuple[ConfiguredLearner, dict[str, list[Any]], tuple[ConfiguredLearner, ...]]]:
    """Each learner with its fixed parameters, the values that it tunes, and its candidates."""
    if both := tune.keys() & params.keys():
        raise InputError(f"{place}.{min(both)} is both set and tuned. Remove one of them.")
    grids = learners.grids(f"{place}.tune", tune)
    found = []
    for learner in learners.configured(
        place, params, [*AlgorithmTable.model_fields, "space", *_FILTER_KEYS], tuned=tune
    ):
        grid = grids[learner.name]
        if "k" in learner.method.defaults and "k" not in grid:
            learner = replace(learner, given={"k": learner.params["k"]} | learner.given)
        found.append((learner, grid, learners.candidates(learner, grid) if grid else ()))
    return found


def _noises(tables: list[NoiseTable], folder: Path) -> Iterator[tuple[str, Noise]]:
    for i, table in enumerate(tables):
        place = f"noise[{i}]"
        models = NamedMethods(NOISE, f"{place}.model", table.model, folder)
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


def algorithms(tables: list[AlgorithmTable], folder: Path) -> list[Algorithm]:
    return _distinct("algorithms", _algorithms(tables, folder))


def noises(tables: list[NoiseTable], folder: Path) -> list[Noise]:
    return _distinct("noise", _noises(tables, folder))
