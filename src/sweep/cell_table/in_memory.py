"""A Dataset that a user hands back, perhaps sliced, masked, relabelled or joined: made a table, or refused."""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from sweep.arrays import Ints, Mask
from sweep.cell_table.building import built, latest_labels
from sweep.cell_table.table import Array, Cells
from sweep.errors import InputError, counted, listing
from sweep.schema import (
    AWAITED,
    CELL_VARIABLES,
    COORDINATES,
    DIAGNOSTICS_K,
    DIMENSIONS,
    GENERATED,
    SKIP_REASON,
    STATUS,
    Cause,
    Status,
)
from sweep.store import layout
from sweep.store.upgrade import upgraded_dataset

# In a label that the user has renamed, the name that the store has for it.
STORED_AS = "stored_as"
_ATTRIBUTES = {"protocol", "labels", "runs", "failures"}
_WHOLE_NUMBERS = {name: one for name, one in CELL_VARIABLES.items() if one.dtype.startswith("int")}
_UNKNOWN_CAUSE = Cause("a step that is not known", "its cause is in the log of the cube that it came from")
_WAY_OUT = "To rename labels, use [titles] in the spec; to join cubes, use sweep.copy."


def cells_in(given: xr.Dataset, variables: Mapping[str, str]) -> Cells:
    """With the whole numbers, and with each of the `variables` that it has, under the column that is given for it."""
    if "status" not in given or not given.attrs.keys() >= _ATTRIBUTES:
        raise InputError("This Dataset lacks a cube's `status` or attributes. Pass one from sweep.open or sweep.run.")
    cube, remarks = _with_five_axes(_with_nested_attributes(given)), []
    if count := int(cube["status"].isnull().sum()):
        remarks.append(f"Left out, as this Dataset masks them: {counted(count, 'cell')}.")
    cube = cube.assign(status=cube["status"].copy(data=_whole_numbers("status", cube["status"].to_numpy())))
    foreign = {}
    for axis in DIMENSIONS:
        cube, foreign[axis] = _with_labels_described(cube, axis)
    cube = upgraded_dataset(cube)

    positions = np.flatnonzero(cube["status"].to_numpy() != Status.NOT_REQUESTED)
    values = {"status": _at(cube, "status", positions)}
    values |= {name: _whole_numbers(name, _at(cube, name, positions)) for name in _WHOLE_NUMBERS if name in cube}
    for name, column in variables.items():
        if name in cube and name not in values:
            values[column] = _at(cube, name, positions)
    attrs = dict(cube.attrs)
    for axis, is_foreign in foreign.items():
        # Ratios that are all unknown were relabelled. Any other unknown label may be another cube's.
        if not is_foreign.any() or (axis == "ratio" and is_foreign.all()):
            continue
        rows = is_foreign[np.unravel_index(positions, cube["status"].shape)[DIMENSIONS.index(axis)]]
        if SKIP_REASON in values:
            values[SKIP_REASON] = np.where(rows, -1, values[SKIP_REASON])
        if axis != "ratio":
            numbers = {"run": -1, "failure": len(cube.attrs["failures"])}  # this log does not tell theirs
            values |= {name: np.where(rows, number, values[name]) for name, number in numbers.items() if name in values}
            attrs["failures"] = [*cube.attrs["failures"], _UNKNOWN_CAUSE._asdict()]
            remarks.append(
                f"This Dataset's attributes do not describe {listing(cube[axis].to_numpy()[is_foreign], 8)}, "
                f"so nothing checks their data, splits or code. {_WAY_OUT}"
            )
    _check_log(values, attrs)
    coordinates = {str(name): (str(one.dims[0]), one.to_numpy()) for name, one in cube.coords.items() if one.ndim == 1}
    reasons = layout.skip_reasons(cube[SKIP_REASON].attrs if SKIP_REASON in cube else {})
    return replace(built(coordinates, attrs, positions, values, reasons), remarks=tuple(remarks))


def _at(cube: xr.Dataset, name: str, positions: Ints) -> Array:
    """If the cells are few, no others are read."""
    variable = cube.variables[name]
    if variable.dims != DIMENSIONS or variable.dtype.kind not in "biuf":
        raise InputError(
            f"--metric {name}: a metric has a number for each cell, along {listing(DIMENSIONS)}. "
            f"This variable has {variable.dtype} along {listing(variable.dims) or 'no axis'}."
        )
    if len(positions) == variable.size:
        return variable.values.ravel()
    if not 0 < 16 * len(positions) < variable.size:
        return variable.values.take(positions)
    return variable[tuple(xr.Variable("cell", index) for index in np.unravel_index(positions, variable.shape))].values


def undescribed(cells: Cells, axes: tuple[str, ...] = DIMENSIONS) -> list[Any]:
    """The labels of which nothing is known but their coordinates."""
    known = {axis: {label["label"] for label in cells.attrs["labels"][axis]} for axis in axes}
    return [name for axis in axes for name in cells.coordinate(axis).tolist() if name not in known[axis]]


def require_described(cells: Cells, axes: tuple[str, ...] = DIMENSIONS) -> None:
    if names := undescribed(cells, axes):
        raise _undescribed_error(names)


def is_as_stored(cells: Cells) -> bool:
    """Whether its store knows every label by the same name."""
    labels = (label for labels in cells.attrs["labels"].values() for label in labels)
    return not undescribed(cells) and all(label.get(STORED_AS, label["label"]) == label["label"] for label in labels)


def _undescribed_error(names: list[Any]) -> InputError:
    return InputError(
        f"This needs the definition of {listing(names, 8)}, which the Dataset's attributes lack. {_WAY_OUT}"
    )


def _is_json(value: object) -> bool:
    return isinstance(value, str) and value.startswith(("[", "{"))


def _with_nested_attributes(cube: xr.Dataset) -> xr.Dataset:
    """`sweep.export` writes them as JSON."""
    if not isinstance(cube.attrs["labels"], str):
        return cube
    cube = cube.copy()
    for attrs in (cube.attrs, *(variable.attrs for variable in cube.variables.values())):
        attrs.update({key: json.loads(one) for key, one in attrs.items() if _is_json(one)})
    return cube


def _with_five_axes(cube: xr.Dataset) -> xr.Dataset:
    for axis in DIMENSIONS:
        if axis not in cube.coords:
            raise InputError(
                f"This Dataset has lost its {axis} axis or its labels. Select with .sel, and do not reduce, "
                "rename or drop an axis."
            )
    if len({dim for axis in DIMENSIONS for dim in cube[axis].dims}) < sum(cube[axis].ndim for axis in DIMENSIONS):
        raise InputError("This Dataset has several of a cube's axes stacked into one. Unstack it.")
    for axis in DIMENSIONS:
        own = {name for label in cube.attrs["labels"][axis] for name in label["coordinates"]}
        cube = cube.set_coords([name for name in own if name in cube.data_vars and cube[name].ndim <= 1])
        if cube[axis].ndim == 0:  # `.sel(ratio=0.2)` turns an axis and its coordinates into scalars
            scalars = [name for name in own if name in cube.coords and cube[name].ndim == 0]
            cube = cube.expand_dims(axis).assign_coords({name: (axis, [cube[name].item()]) for name in scalars})
        elif cube[axis].ndim == 1 and cube[axis].dims != (axis,):
            cube = cube.swap_dims({cube[axis].dims[0]: axis})
    for name in filter(cube.data_vars.__contains__, ["status", *CELL_VARIABLES]):
        if set(cube[name].dims) != set(DIMENSIONS):
            raise InputError(
                f"In this Dataset, {name} lies along {listing(cube[name].dims) or 'no axis'}, and not along a cube's "
                f"axes: {listing(DIMENSIONS)}. Keep a reduced variable under another name; join along one of these."
            )
    if cube["ratio"].dtype.kind not in "fiu":
        raise InputError("The ratios of this Dataset are no longer numbers. Keep them as they were.")
    # Zarr's own text type, or the fixed width that `.sel` leaves, would not compare and join like Python's.
    as_text = {name: var.astype(object) for name, var in cube.coords.variables.items() if var.dtype.kind in "TU"}
    for axis in ("dataset", "algorithm", "noise"):
        as_text[axis] = xr.Variable(axis, np.array([str(name) for name in cube[axis].to_numpy().tolist()], object))
    cube = cube.assign_coords(as_text).transpose(*DIMENSIONS, ...)
    for axis in DIMENSIONS:
        if len(twice := (index := cube[axis].to_index())[index.duplicated()].unique()):
            raise InputError(
                f"This Dataset has the {axis} {listing(twice, 4)} more than once, so its cells would count twice. "
                f"Drop the repeats with .drop_duplicates({axis!r}), or join cubes with sweep.copy."
            )
    return cube


def _whole_numbers(name: str, values: Array) -> Array:
    """Masking turns them into floats. A masked cell gets the fill values, and so counts as not requested."""
    variable = _WHOLE_NUMBERS.get(name, STATUS)
    if values.dtype.kind != "i":
        values = np.nan_to_num(values.astype(float), nan=variable.fill)
    least = {"n_corrupted_kept": GENERATED, DIAGNOSTICS_K: AWAITED, "status": 0}.get(name, -1)
    most = max(Status) if name == "status" else np.iinfo(variable.dtype).max
    is_whole = values.dtype.kind == "i" or not (values % 1).any()
    if not is_whole or values.min(initial=0) < least or values.max(initial=0) > most:
        raise InputError(
            f"In this Dataset, {name} has values that no cube has. Compute with single variables, as in "
            'cube["percent"] = 100 * cube["accuracy"], and mask with .where(condition) alone.'
        )
    return values.astype(variable.dtype, copy=False)


def _check_log(values: Mapping[str, Array], attrs: Mapping[str, Any]) -> None:
    for name, log in (("run", "runs"), ("failure", "failures")):
        if name in values and values[name].max(initial=-1) >= len(attrs[log]):
            raise InputError(
                f"In this Dataset, {name} points beyond the attribute `{log}`, as after arithmetic on all variables, "
                "or joining cubes from two stores or times. Open the store again; to join cubes, use sweep.copy."
            )


def _with_labels_described(cube: xr.Dataset, axis: str) -> tuple[xr.Dataset, Mask]:
    """With an entry in the attributes for each renamed label, and with the coordinates that were dropped.

    The mask has the labels that the attributes know under no name.
    """
    labels = cube.attrs["labels"][axis]
    stored = layout.coordinates({other: labels if other == axis else [] for other in DIMENSIONS})
    stored_values = {name: values for name, (along, values) in stored.items() if along == axis and name != axis}
    origins = _origins(cube, axis, stored_values)
    if (origins < 0).any():
        others = [other for other in DIMENSIONS if other != axis]
        is_padding = (origins < 0) & (cube["status"] == Status.NOT_REQUESTED).all(others).to_numpy()  # of `.reindex`
        cube, origins = cube.isel({axis: ~is_padding}), origins[~is_padding]
    if (origins >= 0).all():
        lost = [name for name in stored_values if name not in cube.variables or cube[name].dims != (axis,)]
        cube = cube.drop_vars(lost, errors="ignore")
        cube = cube.assign_coords({name: (axis, stored_values[name][origins]) for name in lost})
    elif any(name not in cube.coords or cube[name].dims != (axis,) for name in COORDINATES[axis]):
        raise _undescribed_error(cube[axis].to_numpy()[origins < 0].tolist())
    names = cube[axis].to_numpy().tolist()
    renamed = {i: name for i, name in zip(origins.tolist(), names, strict=True) if i >= 0}
    if all(labels[i]["label"] == name for i, name in renamed.items()):
        return cube, origins < 0
    described = [
        label | {"label": renamed[i], STORED_AS: label["label"]} if i in renamed else label
        for i, label in enumerate(labels)
        if i in renamed or label["label"] not in names
    ]
    runs, asked = cube.attrs["runs"], latest_labels(cube.attrs)
    if axis in asked:
        asked[axis] = [label["label"] for label in described if label.get(STORED_AS, label["label"]) in asked[axis]]
        runs = [*runs[:-1], runs[-1] | {"asked": asked}]
    return cube.assign_attrs(labels=cube.attrs["labels"] | {axis: described}, runs=runs), origins < 0


def _origins(cube: xr.Dataset, axis: str, stored: dict[str, NDArray[Any]]) -> NDArray[np.int64]:
    """Each label's position in the attributes, or -1. A renamed one is known by its coordinates, if those tell."""
    known = pd.Index([label["label"] for label in cube.attrs["labels"][axis]])
    origins = np.asarray(known.get_indexer(cube[axis].to_index()), np.int64)
    present = {name: cube[name].to_numpy() for name in stored if name in cube.coords and cube[name].dims == (axis,)}

    def alike(here: Any, there: Any) -> NDArray[np.bool_]:
        agree = np.ones(np.broadcast(here, there).shape, bool)
        for name, values in present.items():
            ours, theirs = values[here].astype(object), stored[name][there].astype(object)
            agree &= (ours == theirs) | (pd.isna(ours) & pd.isna(theirs))
        return agree

    settled = origins >= 0
    settled[settled] = alike(np.flatnonzero(settled), origins[settled])
    free = np.setdiff1d(np.arange(len(known)), origins[settled])
    found = {i: free[alike([i], free)] for i in np.flatnonzero(~settled).tolist()}
    claims = Counter(place for places in found.values() for place in places.tolist())
    for i, places in found.items():
        if len(places) == 1 and claims[places[0]] == 1:
            origins[i] = places[0]
        elif origins[i] in claims:  # its name is another label's, while one that merely has new coordinates stays
            raise _undescribed_error([cube[axis].to_numpy()[i]])
    return origins
