"""The Zarr v3 metadata of a cube, written out here so that every version of Zarr gives the same store."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Mask
from sweep.methods.hubness import ALL_DIAGNOSTICS
from sweep.metrics import METRICS
from sweep.schema import (
    CELL_DIGESTS,
    CELL_VARIABLES,
    COORDINATES,
    DETAILS_DIGEST,
    DIAGNOSTICS_DIGEST,
    DIAGNOSTICS_K,
    DIMENSIONS,
    LIST_DIGESTS,
    LOGS,
    PARTS,
    RECORD,
    ROWS,
    SCORES_DIGEST,
    SKIP_REASON,
    STARTS,
    STATUS,
    Label,
    SkipReason,
    Variable,
    entry_path,
    start_path,
)
from sweep.store.storage import Document

# Every commit rewrites the last chunk of each list.
_ENTRIES_PER_CHUNK = 2**17
_CELLS_PER_CHUNK = 2**17
_LABELS_PER_CHUNK = 2**12
# How far each axis tends to grow. Spare room in a chunk is shared out in these proportions.
_ROOM = (16, 32, 4, 16, 4)

ZSTD_LEVEL = 1
_PACKING: list[Document] = [
    {"name": "zstd", "configuration": {"level": ZSTD_LEVEL, "checksum": False}},
    {"name": "crc32c"},
]
_NUMBER_CODECS = [{"name": "bytes", "configuration": {"endian": "little"}}, *_PACKING]
_TEXT_CODECS = [{"name": "vlen-utf8", "configuration": {}}, *_PACKING]


def entries_at_once() -> int:
    """How many entries of lists are worth holding in memory before they are written."""
    return 16 * _ENTRIES_PER_CHUNK


def cell_chunks(shape: Sequence[int]) -> list[int]:
    """Chunks of a fixed number of cells, cut to the first grid, so that files stay few as it grows."""
    chunks = list(shape)
    for axis in (0, 1, 3, 4, 2):
        while math.prod(chunks) > _CELLS_PER_CHUNK and chunks[axis] > 1:
            chunks[axis] = -(-chunks[axis] // 2)
    while 2 * math.prod(chunks) <= _CELLS_PER_CHUNK:
        chunks[min(range(len(chunks)), key=lambda axis: chunks[axis] / _ROOM[axis])] *= 2
    return chunks


def chunks_for(requested: Mask, present: list[int] | None = None) -> list[int]:
    """Chunks in which these cells take few files: the `present` ones, unless others save more than half."""
    usual = cell_chunks(requested.shape)
    # The cells of several specs may lie along lines and planes of the cube, which cross fewer chunks of even sides.
    even = list(requested.shape)
    while math.prod(even) > _CELLS_PER_CHUNK:
        even[int(np.argmax(even))] = -(-max(even) // 2)
    candidates = [usual, even] if present is None else [present, usual, even]
    n_files = [_n_files(requested, chunks) for chunks in candidates]
    return next(chunks for chunks, n in zip(candidates, n_files, strict=True) if n <= 2 * min(n_files))


def _n_files(requested: Mask, chunks: list[int]) -> int:
    """`status` has every chunk, and the other arrays those that hold a requested cell."""
    occupied = requested
    for axis, size in enumerate(chunks):
        pieces = np.split(occupied, range(size, occupied.shape[axis], size), axis)
        occupied = np.concatenate([piece.any(axis, keepdims=True) for piece in pieces], axis)
    return occupied.size + len(CELL_VARIABLES) * int(np.count_nonzero(occupied))


def array_document(
    variable: Variable, dimensions: Sequence[str], shape: Sequence[int], chunks: Sequence[int]
) -> Document:
    text = variable.dtype == "string"
    return {
        "zarr_format": 3,
        "node_type": "array",
        "shape": list(shape),
        "data_type": variable.dtype,
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": list(chunks)}},
        # Text has other file names than numbers, so a coordinate can turn into text in one commit.
        "chunk_key_encoding": {"name": "default", "configuration": {"separator": "/" if text else "."}},
        "fill_value": "" if text else "NaN" if math.isnan(variable.fill) else int(variable.fill),
        "codecs": _TEXT_CODECS if text else _NUMBER_CODECS,
        "attributes": {"long_name": variable.description} if variable.description else {},
        "dimension_names": list(dimensions),
    }


def chunk_shape(document: Document) -> list[int]:
    return list(document["chunk_grid"]["configuration"]["chunk_shape"])


def chunk_key(document: Document, index: Sequence[int | str]) -> str:
    encoding = document["chunk_key_encoding"]  # `v2` in a cube whose move an earlier version did not finish
    separator: str = encoding["configuration"]["separator"]
    return separator.join(map(str, index if encoding["name"] == "v2" else ["c", *index]))


def with_other_names(document: Document) -> Document:
    """The same array in other files, which can be written while the root document still points to the present ones."""
    separator = "/" if document["chunk_key_encoding"]["configuration"]["separator"] == "." else "."
    return document | {"chunk_key_encoding": {"name": "default", "configuration": {"separator": separator}}}


def coordinates(labels: Mapping[str, list[Label]]) -> dict[str, tuple[str, NDArray[Any]]]:
    """Each coordinate's dimension and values, the axes' own labels included."""
    found: dict[str, tuple[str, NDArray[Any]]] = {}
    for dimension in DIMENSIONS:
        axis, kind = labels[dimension], float if dimension == "ratio" else object
        found[dimension] = dimension, np.array([label["label"] for label in axis], kind)
        fixed = COORDINATES[dimension]
        for name in dict.fromkeys([*fixed, *(name for label in axis for name in label["coordinates"])]):
            values = [label["coordinates"].get(name) for label in axis]
            if name in fixed:
                found[name] = dimension, np.array(values, object if fixed[name] is str else fixed[name])
            else:
                found[name] = dimension, _parameter_values(values)
    return found


def _parameter_values(values: list[Any]) -> NDArray[Any]:
    """Floats, with NaN where absent, if all are numbers; else text, empty where absent."""
    if all(value is None or type(value) in (int, float) or value in ("inf", "-inf") for value in values):
        return np.array(values, float)
    texts = ["" if value is None else value if isinstance(value, str) else json.dumps(value) for value in values]
    return np.array(texts, object)


def documents(
    labels: Mapping[str, list[Label]],
    chunks: Sequence[int],
    keep_rows: bool,
    existing: Mapping[str, Document],
    records: Sequence[str] = (),
) -> dict[str, Document]:
    """The metadata of every node. The `existing` ones keep their file names, their lists and their reasons."""
    shape = [len(labels[dimension]) for dimension in DIMENSIONS]
    nodes = {}
    for name, (dimension, values) in coordinates(labels).items():
        dtype = "string" if values.dtype == object else values.dtype.name
        variable = Variable(dtype, np.nan if dtype == "float64" else 0, "")
        nodes[name] = array_document(variable, [dimension], values.shape, [_LABELS_PER_CHUNK])
    pointers = {path: one for path, one in (STARTS | LIST_DIGESTS).items() if keep_rows or path.startswith(LOGS)}
    arrays = {"status": STATUS} | CELL_VARIABLES | CELL_DIGESTS | pointers | dict.fromkeys(sorted(records), RECORD)
    for path, variable in arrays.items():
        nodes[path] = array_document(variable, DIMENSIONS, shape, chunks)
        nodes[path]["chunk_key_encoding"] = existing.get(path, nodes[path])["chunk_key_encoding"]
    reasons = skip_reasons(existing.get(SKIP_REASON, nodes[SKIP_REASON])["attributes"])
    nodes[SKIP_REASON]["attributes"] = skip_attributes(reasons)
    for digest in CELL_DIGESTS:
        nodes[digest]["attributes"]["covers"] = [path for path in arrays if _digest_of(path) == digest]
    if keep_rows:
        classes = {label["label"]: label["definition"]["classes"] for label in labels["dataset"]}
        nodes[ROWS] = {"zarr_format": 3, "node_type": "group", "attributes": {"classes": classes}}
    nodes[LOGS] = {"zarr_format": 3, "node_type": "group", "attributes": {}}
    for part, lists in PARTS.items():
        for name, variable in lists.items() if start_path(part) in nodes else ():
            empty = array_document(variable, [f"{part}_entry"], [0], [_ENTRIES_PER_CHUNK])
            nodes[entry_path(name)] = existing.get(entry_path(name), empty)
    # Zarr finds only those members of a group that stand together.
    return dict(sorted(nodes.items(), key=lambda item: item[0].rpartition("/")[0]))


def _digest_of(path: str) -> str | None:
    """The one digest that covers an array, if there is just one."""
    if path in ("status", "run", *CELL_DIGESTS, *STARTS):
        return None
    if path in (*METRICS, "failure", SKIP_REASON, "n_warnings"):
        return SCORES_DIGEST
    return DIAGNOSTICS_DIGEST if path in (*ALL_DIAGNOSTICS, DIAGNOSTICS_K) else DETAILS_DIGEST


def skip_reasons(attributes: Mapping[Any, Any]) -> list[SkipReason]:
    """From the attributes of `skip_reason`."""
    texts = attributes.get("reasons", [])
    return list(map(SkipReason, texts, attributes.get("kinds", ["run"] * len(texts))))


def skip_attributes(reasons: Sequence[SkipReason]) -> Document:
    texts, kinds = [reason.text for reason in reasons], [reason.kind for reason in reasons]
    return {"long_name": CELL_VARIABLES[SKIP_REASON].description, "reasons": texts, "kinds": kinds}
