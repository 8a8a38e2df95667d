"""Values that have no lines: a DataFrame, arrays, or an .npz file of arrays."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.data import files
from sweep.data.cells import Part, packed
from sweep.data.dataset import Source
from sweep.data.limits import check_shape
from sweep.data.table import Table, counted_rows, fold
from sweep.errors import InputError, choices, listing, warn

_USUAL_TARGETS = ("y", "target", "labels", "label")
_ROWS_AT_ONCE = 2**16


def from_memory(source: Source) -> Table:
    where, data = f"Dataset {source.name!r}", source.data
    if isinstance(data, tuple | list) and len(data) == 2:
        return _named(where, {"X": data[0], "y": data[1]}, "y")
    if isinstance(data, Mapping):
        return _named(where, {str(name): values for name, values in data.items()}, source.target)
    if not hasattr(data, "shape"):
        raise InputError(
            f"{where}: `data` should be a DataFrame, (X, y) or a dict of arrays, not a {type(data).__name__}."
        )
    table = Table(where, [])
    _add(table, "column", _shaped(where, "data", data))
    return table


def read_npz(path: Path, source: Source) -> Table:
    with files.library_errors(path, "an .npz file of plain arrays"), path.open("rb") as file:
        files.check_unpacked_size(path)
        with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            return _named(str(path), dict(archive), source.target)


def _named(where: str, given: dict[str, Any], target: str | None) -> Table:
    """Every array with a value or a row for each of the target's gives columns."""
    arrays = {name: _shaped(where, name, values) for name, values in given.items()}
    by_folded = {fold(name): name for name in arrays}
    wanted = _USUAL_TARGETS if target is None else [fold(target)]
    own = target if target in arrays else next((by_folded[name] for name in wanted if name in by_folded), None)
    if own is None and (target is None or not arrays):
        raise InputError(f"{where}: say which array to predict, with `target`. {choices('y', arrays)}")
    if own is not None and (not arrays[own].shape or np.prod(arrays[own].shape[1:]) != 1):
        raise InputError(f"{where}: the target {own!r} has the shape {arrays[own].shape}; it needs one value a row.")
    # Otherwise the target is a column of some array.
    length = max(values.shape[:1] for values in arrays.values()) if own is None else arrays[own].shape[:1]
    odd = [f"{name} {values.shape}" for name, values in arrays.items() if values.shape[:1] != length]
    if not length or len(odd) == len(arrays) - 1 > 0:
        raise InputError(f"{where}: the arrays need a row for each value of the target {length}: {listing(odd)}.")
    if odd:
        warn(f"{where}: arrays without a row for each of the {length[0]:,} targets are left out: {listing(odd)}.")
    table = Table(where, [])
    for name, values in arrays.items():
        if values.shape[:1] == length:
            if name == own:
                table.target = len(table.names)
            _add(table, name, values)
    if table.target is not None and own is not None:
        table.names[table.target] = own
    return table


def _shaped(where: str, name: str, values: Any) -> Any:
    """A pandas object, or else a dense array."""
    if hasattr(values, "toarray"):
        check_shape(where, values.shape[0], values.shape[-1])
        return values.toarray()
    if hasattr(values, "iloc"):
        return values
    if hasattr(values, "columns"):  # another library's table, which as an array would lose its names
        raise InputError(f"{where}: {name} is a table that pandas did not make. Convert it, as with .to_pandas().")
    try:
        array = np.asanyarray(values)
    except ValueError:
        raise InputError(f"{where}: the rows of {name} differ in length. Fill the shorter ones with NaN.") from None
    gaps = np.ma.getmask(array)
    return np.where(gaps, np.array(None), np.asarray(array)) if np.ma.is_masked(array) else np.asarray(array)


def _add(table: Table, stem: str, values: Any) -> None:
    if not values.shape:
        raise InputError(f"{table.where}: `data` holds a single value.")
    width = int(np.prod(values.shape[1:]))
    check_shape(table.where, len(values), len(table.names) + width)
    if hasattr(values, "iloc"):
        columns = [(stem, values)] if values.ndim == 1 else list(values.items())
    elif values.dtype.names:
        columns = [(name, values[name]) for name in values.dtype.names]
    elif values.ndim == 1:
        columns = [(stem, values)]
    else:
        columns = [(f"{stem}{i}", own) for i, own in enumerate(values.reshape(len(values), width).T, 1)]
    for name, column in columns:
        if column.ndim != 1 or column.dtype.kind == "c":
            raise InputError(f"{table.where}: column {name!r} does not hold one real number or text a row.")
        if column.dtype.name == "category":
            table.nominal[len(table.names)] = [str(own).strip() for own in column.dtype.categories]
        table.names.append(str(name).strip())
        table.cells.append(_parts(column))
    table.origins = counted_rows(table.where, len(values))


def _parts(column: Any) -> list[Part]:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf":
        return [np.asarray(column)]
    import pandas as pd

    plain: NDArray[Any] = np.asarray(column.astype(object))
    if column.dtype.kind == "S":
        plain = np.strings.decode(column, "utf-8", "replace").astype(object)
    plain = np.where(pd.isna(plain), np.array(None), plain)
    return [packed(plain[start : start + _ROWS_AT_ONCE]) for start in range(0, len(plain), _ROWS_AT_ONCE)]
