"""The root document: attributes and all metadata in one write. It alone says what the cube is."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any

from sweep.cube.backends.base import ROOT
from sweep.cube.storage import Document, Storage
from sweep.errors import InputError
from sweep.schema import DIMENSIONS, FORMAT_VERSION, PARTS, ROWS, SCORES_DIGEST, Label

_MARK = "sweep"


@dataclass
class Manifest:
    protocol: dict[str, Any]
    labels: dict[str, list[Label]]
    runs: list[dict[str, Any]]
    failures: list[dict[str, str]]
    nodes: dict[str, Document]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(self.labels[dimension]) for dimension in DIMENSIONS)

    @property
    def entries(self) -> dict[str, int] | None:
        """The length of each part, if the cube keeps rows."""
        if ROWS not in self.nodes:
            return None
        return {part: self.nodes[f"{ROWS}/{next(iter(arrays))}"]["shape"][0] for part, arrays in PARTS.items()}

    @property
    def cell_arrays(self) -> list[str]:
        """The paths of the arrays with a value for each cell, `status` aside."""
        per_cell = [path for path, node in self.nodes.items() if node.get("dimension_names") == list(DIMENSIONS)]
        return [path for path in per_cell if path != "status"]

    @property
    def attributes(self) -> dict[str, Any]:
        return {
            "written_by": _MARK,
            "format_version": FORMAT_VERSION,
            "protocol": self.protocol,
            "labels": self.labels,
            "runs": self.runs,
            "failures": self.failures,
        }

    @property
    def checksum(self) -> str:
        """Of what gives the numbers their meaning; the arrays have checksums of their own."""
        return hashlib.sha256(json.dumps([self.protocol, self.labels], sort_keys=True).encode()).hexdigest()

    def is_same_run(self, other: "Manifest") -> bool:
        """Whether only commits lie between the two, so that no finished cell has changed."""
        ours, theirs = ((each.runs, each.checksum, each.nodes.get(SCORES_DIGEST)) for each in (self, other))
        return ours == theirs

    def encoded(self) -> bytes:
        along_an_axis = [[dimension] for dimension in DIMENSIONS]
        coordinates = [
            path
            for path, node in self.nodes.items()
            if node.get("dimension_names") in along_an_axis and path not in DIMENSIONS
        ]
        root = {
            "zarr_format": 3,
            "node_type": "group",
            "attributes": self.attributes | {"checksum": self.checksum, "coordinates": " ".join(coordinates)},
            "consolidated_metadata": {"kind": "inline", "must_understand": False, "metadata": self.nodes},
        }
        return json.dumps(root, allow_nan=False).encode()


def read_manifest(storage: Storage) -> Manifest:
    content = storage.read(ROOT)
    if content is None:
        if storage.is_vacant():
            raise InputError(f"There is no cube at {storage.name}.")
        content = storage.read(ROOT)  # a writer may have created it just now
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
        stored = {key: attributes[key] for key in ("protocol", "labels", "runs", "failures")}
        manifest = Manifest(**stored, nodes=root["consolidated_metadata"]["metadata"])
        intact = (
            attributes["checksum"] == manifest.checksum and tuple(manifest.nodes["status"]["shape"]) == manifest.shape
        )
    except InputError:
        raise
    except (ValueError, KeyError, TypeError) as error:
        raise damaged from error
    if not intact:
        raise damaged
    return manifest
