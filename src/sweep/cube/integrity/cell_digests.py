"""What a cell's digests are made of. None depends on the cell's position in an axis, a table or a list."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Ints
from sweep.cube.integrity import hashing
from sweep.cube.integrity.hashing import Digests
from sweep.cube.manifest import Manifest
from sweep.methods.outside.opened import without_files
from sweep.schema import DIMENSIONS, SCORES_DIGEST, SKIP_REASON, Status

# Either may change without outdating a cell. A ready-made fold counts for the cells of its split alone.
_NOT_MEANING = ("given_folds", "classes")


class Basis(TypedDict):
    """The cube as it was when a writer of digests last began a run.

    This is an attribute of an array, since a version without digests keeps those and drops the root's.
    """

    n_runs: int  # the cells of later runs have no digests
    n_requested: int
    revisions: dict[str, Any]


def basis_of(manifest: Manifest) -> Basis:
    attributes = manifest.nodes.get(SCORES_DIGEST, {}).get("attributes", {})
    basis: Basis = attributes.get("basis", Basis(n_runs=0, n_requested=0, revisions={}))
    return basis


def with_basis(manifest: Manifest, basis: Basis) -> Manifest:
    node = manifest.nodes[SCORES_DIGEST]
    node = node | {"attributes": node["attributes"] | {"basis": basis}}
    return replace(manifest, nodes=manifest.nodes | {SCORES_DIGEST: node})


def revisions_of(manifest: Manifest) -> dict[str, Any]:
    by_label = {
        dimension: {label["label"]: without_files(label["revisions"]) for label in manifest.labels[dimension]}
        for dimension in ("dataset", "algorithm", "noise")
    }
    return {"protocol": manifest.protocol.get("revisions", {}), **by_label}


def is_up_to_date(manifest: Manifest) -> bool:
    """Whether no version without digests has written to the cube since the last one with them."""
    basis = basis_of(manifest)
    return basis["n_runs"] == len(manifest.runs) and basis["revisions"] == revisions_of(manifest)


def covered(manifest: Manifest, digest: str) -> list[str]:
    """The arrays whose values go into a digest, `status` and `run` aside."""
    return [path for path in manifest.nodes[digest]["attributes"]["covers"] if path in manifest.nodes]


class LabelTerms:
    """The term of a digest for what the cell's labels and the protocol mean: their definitions and revisions."""

    def __init__(self, manifest: Manifest) -> None:
        revisions, labels = basis_of(manifest)["revisions"], manifest.labels
        definition = manifest.protocol.get("definition", {})
        protocol = _meaning_key("protocol", manifest.protocol, revisions.get("protocol"))
        self._keys = []
        for dimension in DIMENSIONS:
            recorded = revisions.get(dimension, {})
            keys = [
                _meaning_key([dimension, label["label"]], label, recorded.get(label["label"]))
                for label in labels[dimension]
            ]
            self._keys.append(np.array(keys, np.uint64))
        self._block_keys = self._keys[0][:, None] + self._keys[1] + np.uint64(protocol)
        if definition.get("kind") == "given":
            for i, dataset in enumerate(labels["dataset"]):
                folds = dataset["definition"].get("given_folds", {})
                keys = [hashing.key(folds.get(split["label"])) for split in labels["split"]]
                self._block_keys[i] += np.array(keys, np.uint64)

    def of(self, cells: Sequence[Ints]) -> Digests:
        dataset, split, ratio, algorithm, noise = cells
        setting_keys = self._keys[2][ratio] + self._keys[3][algorithm] + self._keys[4][noise]
        return hashing.scramble(self._block_keys[dataset, split] + setting_keys)


def _meaning_key(name: Any, label: Mapping[str, Any], recorded: dict[str, Any] | None) -> int:
    definition = {
        key: value
        for key, value in label.get("definition", {}).items()
        if key not in _NOT_MEANING and value is not None
    }
    revisions = label.get("revisions", {})
    if recorded is not None:
        # A version without digests adds and drops revisions under cells that it keeps. Only a changed one counts.
        revisions = {key: revisions.get(key, revision) for key, revision in recorded.items()}
    return hashing.key([name, definition, revisions])


def terms(manifest: Manifest, path: str, values: NDArray[Any]) -> Digests:
    """The term of one array's values. An index into a table stands for what it points to."""
    if path == "status":
        return _table_terms(path, [int(status) for status in Status], values)
    if path == "run":
        return _table_terms(path, [[run["started"], run["name"]] for run in manifest.runs], values)
    if path == "failure":
        return _table_terms(path, manifest.failures, values)
    if path == SKIP_REASON:
        return _table_terms(path, [reason.text for reason in manifest.skip_reasons], values)
    return hashing.value_terms(path, values, manifest.nodes[path]["fill_value"])


def _table_terms(path: str, table: list[Any], indices: NDArray[Any]) -> Digests:
    keys = np.array([hashing.key([path, entry]) for entry in table], np.uint64)
    # The ends stand for the fill value, and for an index past the table.
    padded = np.pad(hashing.scramble(keys), 1, constant_values=(0, 1))
    if indices.size and indices.min() == indices.max():  # as in most cubes, and far quicker
        return np.full(indices.shape, padded.take(int(indices.flat[0]) + 1, mode="clip"))
    return np.asarray(padded.take(indices + 1, mode="clip"))


def cell_digests(manifest: Manifest, digest: str, label_terms: Digests, values: Mapping[str, NDArray[Any]]) -> Digests:
    """One of the two digests of some cells. An array that `values` lacks counts as its fill value."""
    total = label_terms.copy()
    for path in ("status", "run", *covered(manifest, digest)):
        if path in values:
            total += terms(manifest, path, values[path])
    return total
