"""Typed columns, which have no lines: a DataFrame, arrays, and the files of NumPy, MATLAB, Stata and Parquet."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.data.dataset import Source
from sweep.data.findings import Reading, ask, taken
from sweep.data.limits import check_bytes, check_shape, check_sparse_shape
from sweep.data.reading import files
from sweep.data.reading.segments import Numbers, Segment, Texts
from sweep.data.reading.table import Table
from sweep.data.text import caseless
from sweep.errors import InputError, choices, listing

_USUAL_TARGETS = ("y", "target", "labels", "label", "gnd")
_OF_TEST_ROWS = re.compile(r"(?i)[xy]_?(test|tst|te|valid|val)|(test|valid|val)_?(x|y|data|labels?)")
_ROWS_AT_ONCE = 2**16
_SCIPY_ARRAYS = ("format", "shape", "data", "indices", "indptr", "row", "col", "coords", "offsets", "_is_array")


def from_memory(source: Source) -> Table:
    where, data = f"Dataset {source.name!r}", source.data
    if isinstance(data, tuple | list) and len(data) == 2:
        return _from_arrays(where, {"X": data[0], "y": data[1]}, replace(source, target="y"))
    if isinstance(data, Mapping):
        return _from_arrays(where, {str(name): values for name, values in data.items()}, source)
    if not hasattr(data, "shape"):
        raise InputError(
            f"{where}: `data` should be a DataFrame, (X, y) or a dict of arrays, not a {type(data).__name__}."
        )
    table = Table(where, [])
    _add_columns(table, "column", _as_array(where, "data", data))
    index = getattr(data, "index", None)
    if index is not None and index.dtype.kind == "M" and (name := index.name or "date") not in table.names:
        table.unused.add(len(table.names))  # no input, but the order of time
        _add_columns(table, "column", index.to_frame(index=False, name=name))
    return table


def read_npz(path: Path, source: Source) -> Table:
    with files.library_errors(path, "an .npz file of plain arrays"), path.open("rb") as file:
        files.check_unpacked_size(path)
        with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            if not ({*_SCIPY_ARRAYS[:3]} <= {*archive} and archive["format"].shape == ()):
                return _from_arrays(str(path), dict(archive), source)
            from scipy.sparse import load_npz

            others = {name: archive[name] for name in archive if name not in _SCIPY_ARRAYS}
            if not others and source.target is None and not source.has_labels_apart:
                raise InputError(f"{path} holds a sparse matrix and no target. Set `labels_path`, or save it as `y`.")
            return _from_arrays(str(path), {"X": load_npz(path)} | others, source)


def read_npy(path: Path, source: Source) -> Table:
    with files.library_errors(path, "an .npy file of a plain array"):
        values = np.lib.format.open_memmap(path, mode="r")  # which never unpickles
    check_shape(path, values.size, 1)
    table = Table(str(path), [])
    if values.size in values.shape:  # a row or a column
        _add_columns(table, "X" if source.has_labels_apart else "y", values.flatten())
    else:
        _add_columns(table, "X", np.array(values.T if source.transpose else values))
    return table


def read_mat(path: Path, source: Source) -> Table:
    from scipy.io import loadmat

    with files.library_errors(path, "a MATLAB file of arrays"), path.open("rb") as file:
        if file.read(10) == b"MATLAB 7.3":
            raise InputError(f"{path} is of version 7.3, which is not read. In MATLAB: save('data.mat', '-v7')")
        saved = loadmat(str(path), appendmat=False, simplify_cells=True)
    if "__function_workspace__" in saved:
        raise InputError(f"{path} holds a table or another object. In MATLAB: writetable(T, 'data.csv')")
    arrays: dict[str, Any] = {}
    for name, values in saved.items():
        if not name.startswith("__"):
            arrays |= values if isinstance(values, dict) else {name: values}  # a struct's fields
    return _from_arrays(str(path), arrays, source)


def read_dta(path: Path, source: Source) -> Table:
    from pandas import read_stata

    with files.library_errors(path, "a Stata file"):
        frame = read_stata(path)
    table = Table(str(path), [])
    _add_columns(table, "column", frame)
    # Where only some numbers have a label, such as 99 for "refused", the column is no set of categories.
    table.nominal = {i: names for i, names in table.nominal.items() if not names or _are_texts(frame.iloc[:, i])}
    return table


def _are_texts(categorical: Any) -> bool:
    return all(isinstance(name, str) for name in categorical.cat.categories)


def read_parquet(path: Path, source: Source) -> Table:
    try:
        from pyarrow import parquet, types
    except ImportError:
        raise InputError(
            f"{path}: reading Parquet needs the package pyarrow. Install it with: pip install 'sweep-cube[parquet]'"
        ) from None

    with files.library_errors(path, "Parquet"), parquet.ParquetFile(path) as file:
        metadata, schema = file.metadata, file.schema_arrow
        check_shape(path, metadata.num_rows, metadata.num_columns)
        check_bytes(path, sum(metadata.row_group(i).total_byte_size for i in range(metadata.num_row_groups)))
        table = Table(str(path), [name.strip() for name in schema.names], [[] for _ in schema], unit="row")
        for batch in filter(len, file.iter_batches()):
            table.append(np.arange(len(batch)) + table.n_rows + 1, map(_arrow_segment, batch.columns))
        # As in a DataFrame, the index is no input, and categories are categories even if they are numbers.
        pandas = schema.pandas_metadata or {}
        declared = [field["field_name"] for field in pandas.get("columns", ()) if field["pandas_type"] == "categorical"]
        table.unused = {i for i, name in enumerate(schema.names) if name in pandas.get("index_columns", ())}
        table.nominal = {
            i: None for i, field in enumerate(schema) if types.is_dictionary(field.type) or field.name in declared
        }
        table.absent_categories = set(declared) - set(schema.names)
        for i in range(len(schema)):
            table.keep_leading_zeros(i)
    return table


def _from_arrays(where: str, given: dict[str, Any], source: Source) -> Table:
    """Every array with a value or a row for each of the target's gives columns."""
    target, arrays = source.target, {name: _as_array(where, name, values) for name, values in given.items()}
    if source.transpose:
        arrays = {name: _turned(values) for name, values in arrays.items()}
    spelling = {caseless(name): name for name in arrays}
    wanted = _USUAL_TARGETS if target is None else [caseless(target)]
    key = target if target in arrays else next((spelling[name] for name in wanted if name in spelling), None)
    if key is None and ((target is None and not source.has_labels_apart) or not arrays):
        raise InputError(
            f"{where}: say which array to predict, with `target`, or which file has the labels, with `labels_path`. "
            f"{choices('y', arrays)}"
        )
    if key is not None and (not arrays[key].shape or np.prod(arrays[key].shape[1:]) != 1):
        raise InputError(f"{where}: the target {key!r} has the shape {arrays[key].shape}; it needs one value a row.")
    if (tests := list(filter(_OF_TEST_ROWS.fullmatch, arrays))) and key is not None and key not in tests:
        taken(f"{where}: {listing(tests)} seem to hold test rows, not those of {key}, and are left out")
        arrays = {name: values for name, values in arrays.items() if name not in tests}
    # Otherwise the target is a column of some array.
    length = max(values.shape[:1] for values in arrays.values()) if key is None else arrays[key].shape[:1]
    misshapen = [f"{name} {values.shape}" for name, values in arrays.items() if values.shape[:1] != length]
    largest = max((values.shape for values in arrays.values()), key=np.prod)
    if length and source.path and not source.transpose and largest[1:] == length != largest[:1]:
        ask(
            f"{where}: the array of the shape {largest} has a column, not a row, for each label",
            Reading("If the samples are in columns", {"transpose": True}),
            Reading("If it is no input, remove it"),
        )
    if not length or len(misshapen) == len(arrays) - 1 > 0:
        raise InputError(f"{where}: the arrays need a row for each value of the target {length}: {listing(misshapen)}.")
    if misshapen:
        taken(f"{where}: arrays without a row for each of the {length[0]:,} targets are left out: {listing(misshapen)}")
    table = Table(where, [])
    for name, values in arrays.items():
        if values.shape[:1] == length:
            if name == key:
                table.target = len(table.names)
            _add_columns(table, name, values)
    if table.target is not None and key is not None:
        table.names[table.target] = key
    return table


def _turned(values: Any) -> Any:
    if values.ndim != 2 or values.shape[1] == 1:
        return values
    return values.T.tocsc() if hasattr(values, "tocsc") else values.T


def _as_array(where: str, name: str, values: Any) -> Any:
    """A pandas object, a CSC matrix of numbers, or else a dense array."""
    if hasattr(values, "toarray"):
        return _from_sparse(where, name, values)
    if hasattr(values, "iloc"):
        return values
    if hasattr(values, "columns"):  # another library's table, which as an array would lose its names
        raise InputError(f"{where}: {name} is a table, but not one of pandas. Convert it, as with .to_pandas().")
    try:
        array = np.asanyarray(values)
    except ValueError:
        raise InputError(f"{where}: the rows of {name} differ in length. Fill the shorter ones with NaN.") from None
    gaps = np.ma.getmask(array)
    return np.where(gaps, np.array(None), np.asarray(array)) if np.ma.is_masked(array) else np.asarray(array)


def _from_sparse(where: str, name: str, values: Any) -> Any:
    if hasattr(values, "check_format"):  # SciPy's conversions trust the indices
        try:
            values.check_format()
        except ValueError as error:
            raise InputError(f"{where}: the sparse matrix {name} is damaged: {error}.") from None
    if not hasattr(values, "tocsc") or values.ndim != 2 or values.shape[1] == 1 or values.dtype.kind not in "iuf":
        advice = f"Only a matrix of numbers stays sparse, as after {name}.astype(float)."
        check_shape(where, values.shape[0], int(np.prod(values.shape[1:])), advice)
        return values.toarray()
    check_sparse_shape(where, values.shape[0], values.shape[1], values.nnz)
    matrix = values.tocsc(copy=True)
    matrix.sum_duplicates()
    return matrix


def _add_columns(table: Table, stem: str, values: Any) -> None:
    if not values.shape:
        raise InputError(f"{table.where}: `data` holds a single value.")
    width = int(np.prod(values.shape[1:]))
    n_rows, is_sparse = values.shape[0], hasattr(values, "tocsc")
    if not table.origins:
        table.unit = "row"
        table.numbered(np.arange(n_rows) + 1)
    if is_sparse:
        table.n_stored = (table.n_stored or 0) + values.nnz
        table.names += (f"{stem}{i + 1}".strip() for i in range(width))
        table.segments += ([Numbers(values, i)] for i in range(width))
        return
    check_shape(table.where, n_rows, width + (len(table.names) if table.n_stored is None else 0))
    if hasattr(values, "iloc"):
        columns = [(stem, values)] if values.ndim == 1 else list(values.items())
    elif values.dtype.names:
        columns = [(name, values[name]) for name in values.dtype.names]
    elif values.ndim == 1:
        columns = [(stem, values)]
    else:
        columns = [(f"{stem}{i}", column) for i, column in enumerate(values.reshape(len(values), width).T, 1)]
    for name, column in columns:
        if column.ndim != 1 or column.dtype.kind == "c":
            raise InputError(f"{table.where}: column {name!r} does not hold one real number or text a row.")
        if column.dtype.name == "category":
            table.nominal[len(table.names)] = [str(category).strip() for category in column.dtype.categories]
        table.names.append(str(name).strip())
        table.segments.append(_segments(column))
        table.keep_leading_zeros(len(table.names) - 1)


def _segments(column: Any) -> list[Segment]:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf":
        return [Numbers(np.asarray(column))]
    import pandas as pd

    objects: NDArray[Any] = np.asarray(column.astype(object))
    if column.dtype.kind == "S":
        objects = np.strings.decode(column, "utf-8", "replace").astype(object)
    objects = np.where(pd.isna(objects), np.array(None), objects)
    return [Texts.of_objects(objects[start : start + _ROWS_AT_ONCE]) for start in range(0, len(objects), _ROWS_AT_ONCE)]


def _arrow_segment(column: Any) -> Segment:
    from pyarrow import types

    if types.is_floating(column.type) or (types.is_integer(column.type) and not column.null_count):
        return Numbers(column.to_numpy(zero_copy_only=False))
    return Texts.of_objects(column.to_pylist())
