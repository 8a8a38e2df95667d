"""The root document: attributes and all metadata in one write. It alone says what the cube is."""

import hashlib
import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.errors import InputError
from sweep.schema import (
    DETAILS_DIGEST,
    DIMENSIONS,
    FORMAT_VERSION,
    PARTS,
    ROWS,
    SCORES_DIGEST,
    SKIP_REASON,
    Cause,
    Label,
    SkipReason,
    entry_path,
    is_record,
    start_path,
)
from sweep.store import layout
from sweep.store.backends.base import ROOT, UNFINISHED_COPY
from sweep.store.chunks import StoredArray
from sweep.store.storage import Document, Storage

# A key of an entry in `runs`: the cube has only some labels of this spec, and `resume` keeps to those.
TRIMMED = "trimmed"
# Another: its spec, code and requirements. What an earlier entry has too is stored as that one's position.
ARCHIVE = "archive"

_MARK = "sweep"
# Causes beyond this many are pooled by step and kind of error, so the root document stays small.
_MAX_CAUSES = 200


@dataclass
class Manifest:
    """The attributes of a cube, and the Zarr metadata of its arrays and groups by path."""

    protocol: dict[str, Any]
    labels: dict[str, list[Label]]
    runs: list[dict[str, Any]]
    failures: list[dict[str, str]]
    nodes: dict[str, Document]
    n_requested: int = 0  # as of the last start of a run
    format_version: int = FORMAT_VERSION

    @classmethod
    def empty(cls) -> "Manifest":
        return cls({}, {dimension: [] for dimension in DIMENSIONS}, [], [], {})

    @classmethod
    def without_cells(cls, chunks: list[int], runs: list[dict[str, Any]]) -> "Manifest":
        """With no labels there are no chunks, so the root document alone is a cube that opens."""
        empty = cls.empty()
        return replace(empty, runs=runs, nodes=layout.documents(empty.labels, chunks, False, {}))

    def array(self, storage: Storage, path: str) -> StoredArray:
        return StoredArray(storage, path, self.nodes[path])

    def arrays_along(self, *dimensions: str) -> list[str]:
        return [path for path, node in self.nodes.items() if node.get("dimension_names") == list(dimensions)]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(self.labels[dimension]) for dimension in DIMENSIONS)

    @property
    def entries(self) -> dict[str, int]:
        """The length of each part of `rows` that the cube has."""
        lengths = {}
        for part, names in PARTS.items():
            paths = [entry_path(name) for name in names]
            if self.nodes.keys() >= {start_path(part), *paths}:
                lengths[part] = self.nodes[paths[0]]["shape"][0]
        return lengths

    @property
    def cell_arrays(self) -> list[str]:
        """The paths of the arrays with a value for each cell, `status` aside."""
        return [path for path in self.arrays_along(*DIMENSIONS) if path != "status"]

    @property
    def records(self) -> list[str]:
        return list(filter(is_record, self.cell_arrays))

    @property
    def attributes(self) -> dict[str, Any]:
        return {
            "written_by": _MARK,
            "format_version": self.format_version,
            "protocol": self.protocol,
            "labels": self.labels,
            "runs": self.runs,
            "failures": self.failures,
        }

    @property
    def checksum(self) -> str:
        """Of what gives the numbers their meaning; the arrays have checksums of their own."""
        return hashlib.sha256(json.dumps([self.protocol, self.labels], sort_keys=True).encode()).hexdigest()

    def with_labels(self, labels: dict[str, list[Label]], keep_rows: bool, records: Iterable[str] = ()) -> "Manifest":
        """With the arrays that these labels and further `records` need."""
        chunks, records = layout.chunk_shape(self.nodes["status"]), list({*self.records, *records})
        nodes = layout.documents(labels, chunks, keep_rows or ROWS in self.nodes, self.nodes, records)
        return replace(self, labels=labels, nodes=nodes)

    def add_failure(self, cause: Cause) -> int:
        """Its position in `failures`, where it is appended if it is new."""
        if cause._asdict() not in self.failures and len(self.failures) >= _MAX_CAUSES:
            cause = cause._replace(error=f"{cause.error.partition(':')[0]}: (various messages)")
        if cause._asdict() not in self.failures:
            self.failures.append(cause._asdict())
        return self.failures.index(cause._asdict())

    @property
    def skip_reasons(self) -> list[SkipReason]:
        return layout.skip_reasons(self.nodes.get(SKIP_REASON, {}).get("attributes", {}))

    def skip_codes(self, reasons: Sequence[SkipReason], codes: NDArray[Any]) -> NDArray[np.int32]:
        """Turn positions in `reasons` into positions in `skip_reasons`, which gains those that are new. -1 stays."""
        known = {reason: code for code, reason in enumerate(self.skip_reasons)}
        moved = np.full(len(reasons) + 1, -1, np.int32)
        for code in np.flatnonzero(np.bincount(codes[codes >= 0])).tolist():
            moved[code] = known.setdefault(reasons[code], len(known))
        self.nodes[SKIP_REASON] = self.nodes[SKIP_REASON] | {"attributes": layout.skip_attributes(list(known))}
        return np.asarray(moved[codes])

    def is_same_run(self, other: "Manifest") -> bool:
        """Whether only commits lie between the two, so that no finished cell has changed."""
        ours, theirs = (
            (each.runs, each.checksum, *map(each.nodes.get, ("status", SCORES_DIGEST, DETAILS_DIGEST)))
            for each in (self, other)
        )
        return ours == theirs

    def encoded(self) -> bytes:
        along_an_axis = {path for dimension in DIMENSIONS for path in self.arrays_along(dimension) if path != dimension}
        coordinates = [path for path in self.nodes if path in along_an_axis]
        hidden = {"checksum": self.checksum, "n_requested": self.n_requested, "coordinates": " ".join(coordinates)}
        root = {
            "zarr_format": 3,
            "node_type": "group",
            "attributes": self.attributes | hidden | {"runs": _without_repeats(self.runs)},
            "consolidated_metadata": {"kind": "inline", "must_understand": False, "metadata": self.nodes},
        }
        return json.dumps(root, allow_nan=False).encode()


def _without_repeats(runs: list[dict[str, Any]]) -> list[dict[str, Any]]:
    first = {run.get(ARCHIVE): i for i, run in reversed(list(enumerate(runs)))}
    return [
        run | {ARCHIVE: first[run[ARCHIVE]]} if ARCHIVE in run and first[run[ARCHIVE]] < i else run
        for i, run in enumerate(runs)
    ]


# Makes a root document the cube's, after all writes so far, and updates the named nodes' own metadata.
Publish = Callable[[Manifest, list[str]], None]


def read_manifest(storage: Storage) -> Manifest:
    content = storage.read(ROOT)
    if content is None:
        if storage.is_vacant():
            raise InputError(f"There is no cube at {storage.name}.")
        content = storage.read(ROOT)  # a writer may have created it just now
    if content is None and storage.read(UNFINISHED_COPY) is not None:
        raise InputError(
            f"There is no cube at {storage.name}: a copy to it has not finished. "
            "If that was stopped, run `sweep copy` again."
        )
    advice = (
        "It looks like a spec, which goes to `run` or `plan`."
        if storage.name.endswith(".toml")
        else "Choose another store."
    )
    if content is None or b'"written_by"' not in content:
        raise InputError(f"{storage.name} is not a sweep cube, and is left as it is. {advice}")
    damaged = InputError(f"{storage.name}: {ROOT} is damaged. Restore it from a copy, or run into a new store.")
    try:
        root = json.loads(content)
        attributes = root["attributes"]
        if attributes["written_by"] != _MARK:
            raise InputError(f"{storage.name} is not a sweep cube, and is left as it is. Choose another store.")
        if attributes["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{storage.name} has cube format {attributes['format_version']}, and this version of sweep knows "
                f"formats up to {FORMAT_VERSION}. Upgrade sweep."
            )
        if "checksum" not in attributes and "labels" in attributes:
            raise InputError(
                f"{storage.name} is a Dataset that xarray saved, not a store: it lacks the predictions and the "
                "checksums. In Python, pass xarray.open_zarr(path) in place of the path. "
                "For a store that can be read and resumed, use `sweep copy`."
            )
        stored = {key: attributes[key] for key in ("protocol", "labels", "runs", "failures", "format_version")}
        for run in (run for run in stored["runs"] if isinstance(run.get(ARCHIVE), int)):
            run[ARCHIVE] = stored["runs"][run[ARCHIVE]][ARCHIVE]
        nodes = root["consolidated_metadata"]["metadata"]
        manifest = Manifest(**stored, nodes=nodes, n_requested=attributes.get("n_requested", 0))
        intact = (
            attributes["checksum"] == manifest.checksum and tuple(manifest.nodes["status"]["shape"]) == manifest.shape
        )
    except InputError:
        raise
    except (ValueError, LookupError, TypeError) as error:
        raise damaged from error
    if not intact:
        raise damaged
    return manifest
