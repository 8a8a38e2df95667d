"""A Dataset that a user hands back, perhaps sliced, masked, relabelled or joined: made a cube again, or refused."""

import json
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from sweep.analysis.cell_values import array_of
from sweep.analysis.leftovers import latest_labels
from sweep.analysis.scores import REMARKS
from sweep.cube import layout
from sweep.cube.integrity.cell_checks import has_few_cells
from sweep.errors import InputError, counted, listing
from sweep.schema import CELL_VARIABLES, COORDINATES, DIMENSIONS, GENERATED, SKIP_REASON, STATUS, Cause, Status
from sweep.sparse_cells import cell_array

# In a label that the user has renamed, the name that the store has for it.
STORED_AS = "stored_as"
_ATTRIBUTES = {"protocol", "labels", "runs", "failures"}
_WHOLE_NUMBERS = {"status": STATUS} | {name: one for name, one in CELL_VARIABLES.items() if one.dtype.startswith("int")}
_UNKNOWN_CAUSE = Cause("a step that is not known", "its cause is in the log of the cube that it came from")


def as_cube(given: xr.Dataset) -> xr.Dataset:
    """With the five axes in their order, the stored types, and attributes that describe its labels."""
    if "status" not in given or not given.attrs.keys() >= _ATTRIBUTES:
        raise InputError("This Dataset lacks a cube's `status` or attributes. Pass one from sweep.open or sweep.run.")
    cube = _compact(_with_five_axes(_with_nested_attributes(given))).assign_attrs({REMARKS: []})
    is_masked = cube["status"].isnull()
    cube = _with_whole_numbers(cube)
    if count := int(is_masked.sum()):
        cube.attrs[REMARKS].append(f"Left out, as this Dataset masks them: {counted(count, 'cell')}.")
    for axis in DIMENSIONS:
        cube = _with_labels_described(cube, axis)
    _check_log(cube)
    return cube


def undescribed(cube: xr.Dataset) -> list[Any]:
    """The labels of which nothing is known but their coordinates."""
    return [
        name
        for axis, labels in cube.attrs["labels"].items()
        for name in cube[axis].to_numpy()[~cube.indexes[axis].isin([label["label"] for label in labels])].tolist()
    ]


def is_as_stored(cube: xr.Dataset) -> bool:
    """Whether its store knows every label by the same name."""
    labels = (label for labels in cube.attrs["labels"].values() for label in labels)
    return not undescribed(cube) and all(label.get(STORED_AS, label["label"]) == label["label"] for label in labels)


def undescribed_error(names: list[Any]) -> InputError:
    return InputError(
        f"This needs the definition of {listing(names, 8)}, which the Dataset's attributes lack. "
        "To rename labels, use [titles] in the spec; to join cubes, use sweep.copy."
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


def _compact(cube: xr.Dataset) -> xr.Dataset:
    """If few cells were requested, with the cube's own variables sparse. Only those cells are read of them."""
    status = cube["status"].to_numpy()
    if status.dtype != STATUS.dtype or not has_few_cells(status):
        return cube
    places = np.flatnonzero(status != Status.NOT_REQUESTED)
    points = tuple(xr.Variable("cell", index) for index in np.unravel_index(places, status.shape))
    compact = {}
    for name, stored in ({"status": STATUS} | CELL_VARIABLES).items():
        if name in cube.data_vars and (variable := cube.variables[name]).dtype == stored.dtype:
            compact[name] = variable.copy(data=cell_array(status.shape, places, variable[points].values, stored.fill))
    return cube.assign(compact)


def _with_whole_numbers(cube: xr.Dataset) -> xr.Dataset:
    """Masking turns them into floats. A masked cell gets the fill values, and so counts as not requested."""
    restored = {}
    for name in filter(cube.data_vars.__contains__, _WHOLE_NUMBERS):
        variable, values = _WHOLE_NUMBERS[name], array_of(cube, name)
        if values.dtype.kind != "i":
            values = np.nan_to_num(values.astype(float), nan=variable.fill)
        least = GENERATED if name == "n_corrupted_kept" else 0 if name == "status" else -1
        most = max(Status) if name == "status" else np.iinfo(variable.dtype).max
        is_whole = values.dtype.kind == "i" or not (values % 1).any()
        if not is_whole or values.min(initial=0) < least or values.max(initial=0) > most:
            raise _computed_with(name)
        restored[name] = cube[name].copy(data=values.astype(variable.dtype, copy=False))
    return cube.assign(restored)


def _computed_with(name: str) -> InputError:
    return InputError(
        f"In this Dataset, {name} has values that no cube has. Compute with single variables, as in "
        'cube["percent"] = 100 * cube["accuracy"], and mask with .where(condition) alone.'
    )


def _check_log(cube: xr.Dataset) -> None:
    for name, log in (("run", "runs"), ("failure", "failures")):
        if name in cube and array_of(cube, name).max(initial=-1) >= len(cube.attrs[log]):
            raise InputError(
                f"In this Dataset, {name} points beyond the attribute `{log}`, as after arithmetic on all variables, "
                "or joining cubes from two stores or times. Open the store again; to join cubes, use sweep.copy."
            )


def _with_labels_described(cube: xr.Dataset, axis: str) -> xr.Dataset:
    """With an entry in the attributes for each renamed label, and with the coordinates that were dropped."""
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
    elif axis != "ratio":
        cube = _with_foreign_labels(cube, axis, origins < 0)
    names = cube[axis].to_numpy().tolist()
    renamed = {i: name for i, name in zip(origins.tolist(), names, strict=True) if i >= 0}
    if all(labels[i]["label"] == name for i, name in renamed.items()):
        return cube
    described = [
        label | {"label": renamed[i], STORED_AS: label["label"]} if i in renamed else label
        for i, label in enumerate(labels)
        if i in renamed or label["label"] not in names
    ]
    runs, asked = cube.attrs["runs"], latest_labels(cube)
    if axis in asked:
        asked[axis] = [label["label"] for label in described if label.get(STORED_AS, label["label"]) in asked[axis]]
        runs = [*runs[:-1], runs[-1] | {"asked": asked}]
    return cube.assign_attrs(labels=cube.attrs["labels"] | {axis: described}, runs=runs)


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
            raise undescribed_error([cube[axis].to_numpy()[i]])
    return origins


def _with_foreign_labels(cube: xr.Dataset, axis: str, foreign: NDArray[np.bool_]) -> xr.Dataset:
    """The log is another cube's for all that is known, so their cells get no run, cause or reason from it."""
    names = cube[axis].to_numpy()[foreign].tolist()
    if any(name not in cube.coords or cube[name].dims != (axis,) for name in COORDINATES[axis]):
        raise undescribed_error(names)
    numbers = {"run": -1, SKIP_REASON: -1, "failure": len(cube.attrs["failures"])}
    is_own = xr.DataArray(~foreign, dims=axis)
    cube = cube.assign({name: cube[name].where(is_own, number) for name, number in numbers.items() if name in cube})
    remark = (
        f"This Dataset's attributes do not describe {listing(names, 8)}, so nothing checks their data, splits or code. "
        "To rename labels, use [titles] in the spec; to join cubes, use sweep.copy."
    )
    failures = [*cube.attrs["failures"], _UNKNOWN_CAUSE._asdict()]
    return cube.assign_attrs({"failures": failures, REMARKS: [*cube.attrs[REMARKS], remark]})
