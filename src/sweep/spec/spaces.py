"""Expanding an algorithm's `space`, in which every list is an axis."""

from collections.abc import Sequence
from itertools import product
from typing import Any

from sweep.chain.settings import ConfiguredReduction, SpaceSetting
from sweep.data.prepare import SCALES
from sweep.errors import InputError
from sweep.methods.reductions import REDUCTIONS
from sweep.spec.expand_methods import DISTANCE, TRANSFORM, AnyMethod, NamedMethods, Role, checked_values
from sweep.spec.limits import check_length
from sweep.spec.model import checked_names, checked_table, unknown_key
from sweep.spec.objects import Scope

SPACE_KEYS = (
    *("scale", "transform", "transform_params", "distance", "distance_params"),
    *("hubness_reduction", "reduction_k"),
)


def spaces(place: str, table: Any, scope: Scope) -> list[SpaceSetting]:
    for key, value in checked_table(place, table).items():
        if key not in SPACE_KEYS:
            raise unknown_key(f"{place}.", key, value, list(SPACE_KEYS))
    scales: Sequence[str | None]
    scales = checked_names(f"{place}.scale", table["scale"], SCALES) if "scale" in table else [None]
    transforms = _methods(TRANSFORM, place, table, "transform", scope)
    distances = _methods(DISTANCE, place, table, "distance", scope)
    reductions = _reductions(place, table)
    check_length(place, len(scales) * len(transforms) * len(distances) * len(reductions))
    return [SpaceSetting(*parts) for parts in product(scales, transforms, distances, reductions)]


def _methods(
    role: Role[AnyMethod], place: str, table: dict[str, Any], key: str, scope: Scope
) -> list[AnyMethod | None]:
    """None where there is no transform, or the distance is the dataset's."""
    names = checked_names(f"{place}.{key}", table[key]) if key in table else []
    params = checked_table(f"{place}.{key}_params", table.get(f"{key}_params", {}))
    named = [name for name in names if name != "none" or role is DISTANCE]
    if params and not set(named) - set(role.built_in):
        raise InputError(f"{place}.{key}_params: only a `{key}` of your own has parameters.")
    methods = NamedMethods(role, f"{place}.{key}", named, scope).configured(f"{place}.{key}_params", params)
    return [*([None] if not names or named != names else []), *methods]


def _reductions(place: str, table: dict[str, Any]) -> list[ConfiguredReduction | None]:
    names = checked_names(f"{place}.hubness_reduction", table.get("hubness_reduction", "none"), ["none", *REDUCTIONS])
    with_k = [name for name, reduction in REDUCTIONS.items() if "k" in reduction.parameters]
    if "reduction_k" in table and not set(names) & set(with_k):
        raise InputError(f"{place}.reduction_k: only these values of hubness_reduction take it: {', '.join(with_k)}.")
    reductions: list[ConfiguredReduction | None] = []
    for name in names:
        if name in with_k:
            k = REDUCTIONS[name].parameters["k"]
            values = checked_values(f"{place}.reduction_k", k, table.get("reduction_k", k.default))
            reductions += [ConfiguredReduction(name, {} if value == k.default else {"k": value}) for value in values]
        else:
            reductions.append(None if name == "none" else ConfiguredReduction(name, {}))
    return reductions
