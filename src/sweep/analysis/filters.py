"""Selecting cells by any dimension or coordinate."""

from collections.abc import Iterable, Mapping
from functools import reduce
from typing import Any

import numpy as np
import xarray as xr

from sweep.analysis.spaces import ABSENT, SPACE_COORDINATES, with_spaces_named
from sweep.arrays import Mask
from sweep.errors import InputError, choices
from sweep.schema import DIMENSIONS

Where = Mapping[str, Any] | Iterable[str] | str | None
PARAMETER_PREFIX = "learner_param_"


def names_in(value: Iterable[str] | str | None) -> list[str]:
    """From `"a,b"`, `["a", "b"]` or `["a,b"]`."""
    texts = [value] if isinstance(value, str) else value or ()
    return list(dict.fromkeys(name.strip() for text in texts for name in text.split(",")))


def conditions(where: Where, option: str = "--where") -> list[tuple[str, list[Any]]]:
    """From `{"k": [1, 3]}` or `["k=1,3"]`. A key that is given twice takes the values of both."""
    if isinstance(where, Mapping):
        return [(key, np.atleast_1d(np.array(value, object)).tolist()) for key, value in where.items()]
    parsed: dict[str, list[Any]] = {}
    for text in [where] if isinstance(where, str) else where or ():
        key, equals, values = text.partition("=")
        if not equals:
            raise InputError(f"{option} {text}: write KEY=VALUE, such as ratio=0.2 or k=1,3.")
        parsed.setdefault(key.strip(), []).extend(value.strip() for value in values.split(","))
    return list(parsed.items())


def with_absences_named(cube: xr.Dataset) -> xr.Dataset:
    """The stored coordinates are empty where an algorithm has no filter, or its space lacks a key."""
    return with_spaces_named(_with_filter_named(cube))


def _with_filter_named(cube: xr.Dataset) -> xr.Dataset:
    """With the filter `none` for an algorithm without one, as a spec has it, also if the cube has no filter at all."""
    labels = cube.attrs["labels"]["algorithm"]
    if "filter" in cube.data_vars or any(
        "filter" in label["coordinates"] and "filter" not in label["definition"] for label in labels
    ):
        return cube  # the name is that of a learner's parameter
    names = cube["filter"].to_numpy() if "filter" in cube.coords else [""] * cube.sizes["algorithm"]
    return cube.assign_coords(filter=("algorithm", np.array([name or "none" for name in names], object)))


def column_names(cube: xr.Dataset) -> dict[str, str]:
    """By coordinate, the column of each learner's parameter that is named like a column of `query`."""
    return {name: PARAMETER_PREFIX + name for name in ("metric", "mean", "sd", "n") if name in cube.coords}


def coordinate(cube: xr.Dataset, name: str, option: str) -> xr.DataArray:
    """By its own name, or by that of its column in a table."""
    name = {column: parameter for parameter, column in column_names(cube).items()}.get(name, name)
    if name not in cube.coords:
        raise InputError(
            f"{option} {name}: the cube has no such dimension or coordinate. {choices(name, map(str, cube.coords))}"
        )
    return cube[name]


def constrained(cube: xr.Dataset, where: Where, option: str = "--where") -> set[str]:
    """The axes that the conditions speak of."""
    return {str(coordinate(cube, key, option).dims[0]) for key, _ in conditions(where, option)}


def masks(cube: xr.Dataset, where: Where, option: str = "--where") -> dict[str, Mask]:
    """For each axis, the labels that meet the conditions."""
    keep = {dimension: np.ones(cube.sizes[dimension], bool) for dimension in DIMENSIONS}
    for key, wanted in conditions(where, option):
        values = coordinate(cube, key, option)
        dimension = str(values.dims[0])
        keep[dimension] &= np.any([_matches(f"{option} {key}", values, value) for value in wanted], axis=0)
        if not keep[dimension].any():
            raise InputError(f"No {dimension} in the cube meets all the conditions, the last being on {key}.")
    return keep


def crossed(keep: Mapping[str, Mask]) -> Mask:
    """The cells whose five labels are all kept."""
    return np.asarray(reduce(np.logical_and.outer, (keep[dimension] for dimension in DIMENSIONS)))


def select(cube: xr.Dataset, where: Where) -> xr.Dataset:
    return cube.isel({dimension: mask for dimension, mask in masks(cube, where).items() if not mask.all()})


def _absences(given: str, coordinate: xr.DataArray, value: Any) -> Mask:
    """The algorithms that lack this part of a space, if the value asks for those."""
    values, key = coordinate.to_numpy(), SPACE_COORDINATES.get(str(coordinate.name))
    if value not in ("", "none") or (value == "none" and "none" in values.tolist()):
        return np.zeros(len(values), bool)
    if key == "scale" and value == "none":
        raise InputError(
            f'{given}=none: no algorithm has scale = "none", which leaves the inputs unscaled. '
            f"For those that take the dataset's scale, write space_scale={ABSENT[key]}."
        )
    return np.asarray(np.isnan(values) if values.dtype.kind == "f" else values == ABSENT.get(key or "", ""))


def _matches(given: str, coordinate: xr.DataArray, value: Any) -> Mask:
    values = coordinate.to_numpy()
    if coordinate.name == "filter" and value == "" and "" not in values:
        value = "none"  # which the stored cube leaves empty
    if str(coordinate.name).startswith("space_") and (absent := _absences(given, coordinate, value)).any():
        return absent
    if values.dtype.kind in "if":
        low, dots, high = str(value).partition("..")
        try:
            bounds = (float(low or "-inf"), float(high or "inf")) if dots else (float(low), float(low))
        except ValueError:
            bounds = np.nan, np.nan
        matches = (values >= bounds[0] - 1e-13) & (values <= bounds[1] + 1e-13)
        near, allowed = "", [f"{number:.12g}" for number in np.unique(values) if not np.isnan(number)]
    else:
        matches = values == (str(value).lower() if isinstance(value, bool) else str(value))
        near, allowed = value, list(filter(None, values))
    if not matches.any():
        raise InputError(f"{given}={value}: no such value. {choices(near, allowed)}")
    return np.asarray(matches)
