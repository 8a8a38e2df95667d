"""Bringing the digests in line with the root document that a run is about to write."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Mask
from sweep.cube import digests, edits
from sweep.cube.chunks import StoredArray, finished, settled
from sweep.cube.hashing import Digests
from sweep.cube.manifest import Manifest
from sweep.cube.row_lists import Pointers, StoredLists
from sweep.cube.storage import Document, Storage
from sweep.schema import CELL_DIGESTS, PARTS, ROWS, Status, count_variable, entry_counts


def renew_digests(
    storage: Storage, old: Manifest, new: Manifest, status: NDArray[np.int8], target: NDArray[np.int8]
) -> Manifest:
    """Write the digests that the `target` status needs under `new`, and return the root document to go with them.

    `status` is what the store holds, in the new shape. The cube stays valid under `old` at every write.
    """
    basis = digests.Basis(
        n_runs=len(new.runs),
        n_requested=int(np.count_nonzero(target != Status.NOT_REQUESTED)),
        revisions=digests.revisions_of(new),
    )
    new = digests.with_basis(new, basis)
    committed, skipped = finished(target), target == Status.SKIPPED
    run = _load(storage, new, "run", committed)
    without_digests = run >= digests.basis_of(old)["n_runs"]
    carried = committed & ~without_digests
    meaning = digests.Meaning(new).of_all()
    shift, old_region = np.zeros(new.shape, np.uint32), tuple(map(slice, old.shape))
    shift[old_region] = meaning[old_region] - digests.Meaning(old).of_all()
    if without_digests.any() and ROWS in new.nodes:
        _add_list_digests(storage, new, committed, without_digests & (target == Status.DONE))

    for path in CELL_DIGESTS:
        # A carried digest is shifted and not computed again, which would vouch for whatever the files now hold.
        values = np.where(carried, _load(storage, new, path, carried) + shift, 0)
        values[skipped] = digests.cell_digests(new, path, meaning[skipped], {"status": target[skipped]})
        if without_digests.any():
            columns = {"status": target[without_digests], "run": run[without_digests]}
            for name in digests.covered(new, path):
                columns[name] = _load(storage, new, name, committed)[without_digests]
            values[without_digests] = digests.cell_digests(new, path, meaning[without_digests], columns)
        if path in old.nodes and shift[settled(status)].any():
            # The old digests must last until the root document changes, so the new ones get other file names.
            new = replace(new, nodes=new.nodes | {path: _with_other_names(new.nodes[path])})
        edits.ensure(StoredArray(storage, path, new.nodes[path]), values, settled(target))
    return new


def _add_list_digests(storage: Storage, manifest: Manifest, committed: Mask, cells: Mask) -> None:
    for part in PARTS:
        starts = _load(storage, manifest, f"{ROWS}/{part}_start", committed)
        counts = {count_variable(part): _load(storage, manifest, count_variable(part), committed)}
        ends = starts + entry_counts(part, counts, manifest.labels["dataset"])
        path, kept = f"{ROWS}/{part}_digest", cells & (starts >= 0)
        values: Digests = _load(storage, manifest, path, committed & ~cells)
        pointers = Pointers(np.flatnonzero(kept), starts[kept], ends[kept], values[kept])
        values[kept] = StoredLists(storage, manifest, part, pointers).digests()
        edits.ensure(StoredArray(storage, path, manifest.nodes[path]), values, committed)


def _load(storage: Storage, manifest: Manifest, path: str, cells: Mask) -> NDArray[Any]:
    """The fill value outside `cells`. Chunks without any are not read, since they may be left from anything."""
    array = StoredArray(storage, path, manifest.nodes[path])
    values = np.full(array.shape, array.fill, array.dtype)
    for chunk in array.chunks():
        if cells[chunk.region].any():
            np.copyto(values[chunk.region], array.read(chunk)[chunk.used], where=cells[chunk.region])
    return values


def _with_other_names(node: Document) -> Document:
    separator = "/" if node["chunk_key_encoding"]["configuration"]["separator"] == "." else "."
    return node | {"chunk_key_encoding": {"name": "default", "configuration": {"separator": separator}}}
