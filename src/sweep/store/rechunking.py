"""Giving the cells' arrays other chunks, once a cube has outgrown those of its first grid.

The new chunks get the arrays' other file names, so the move takes effect in one write of the root document.
"""

import re
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from sweep.schema import Status
from sweep.store import layout
from sweep.store.chunks import chunk_damage, have_values
from sweep.store.manifest import Manifest, Publish
from sweep.store.storage import Storage

_CHUNK = re.compile(r"(.+?)/(?:c[./])?(\d+(?:[./]\d+){4})")  # of a five-axis array, under any of its names
_FIRST = (0, 0, 0, 0, 0)


def better_chunks(manifest: Manifest, status: NDArray[np.int8]) -> list[int] | None:
    """For a cube that is about to have this `status`. None if its own chunks are good enough."""
    present = layout.chunk_shape(manifest.nodes["status"])
    chunks = layout.chunks_for(status != Status.NOT_REQUESTED, present)
    return None if chunks == present else chunks


def rechunk(storage: Storage, old: Manifest, status: NDArray[np.int8], chunks: list[int], publish: Publish) -> None:
    """`status` is what the store holds. The cube is valid at every write, and `finish_rechunking` follows a crash."""
    _remove_unused(storage, old, publish)  # such as earlier digests, which have the names that are needed now
    grid, paths = {"name": "regular", "configuration": {"chunk_shape": chunks}}, ["status", *old.cell_arrays]
    moved = {path: layout.with_other_names(old.nodes[path]) | {"chunk_grid": grid} for path in paths}
    new = replace(old, nodes=old.nodes | moved)

    def move(path: str) -> None:
        source, target, cells = old.array(storage, path), new.array(storage, path), have_values(path, status)
        for chunk in target.chunks():
            if cells[chunk.region].any():
                values, damaged = source.load(cells, chunk.region)
                if damaged:
                    raise chunk_damage(storage, [lost.key for lost in damaged])
                target.write(chunk, values)

    move("status")
    storage.backend.flush()
    storage.each(move, old.cell_arrays)
    _remove_unused(storage, new, publish)


def finish_rechunking(storage: Storage, manifest: Manifest, publish: Publish) -> None:
    """Remove what a move has left that was cut short. Mostly there is nothing to do."""
    if any(storage.read(key) is not None for key in _marks(manifest)):
        _remove_unused(storage, manifest, publish)


def _marks(manifest: Manifest) -> list[str]:
    """Files that a move writes first and removes last. The second is that of a move by an earlier version."""
    return [f"status/{layout.chunk_key(layout.with_other_names(manifest.nodes['status']), _FIRST)}", "status/0.0.0.0.0"]


def _remove_unused(storage: Storage, manifest: Manifest, publish: Publish) -> None:
    """Publish the manifest, so that no metadata points to chunks under other names, and remove those."""
    paths = ["status", *manifest.cell_arrays]
    publish(manifest, paths)
    unused = {
        match[0]
        for match in map(_CHUNK.fullmatch, storage.all_keys())
        if match and match[1] in paths
        if match[0] != f"{match[1]}/{layout.chunk_key(manifest.nodes[match[1]], re.split('[./]', match[2]))}"
    }
    storage.backend.remove(sorted(unused.difference(_marks(manifest))))
    storage.backend.flush()
    storage.backend.remove(unused.intersection(_marks(manifest)))
