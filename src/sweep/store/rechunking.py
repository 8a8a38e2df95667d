"""Giving the cells' arrays other chunks, once a cube has outgrown those of its first grid.

The arrays move twice: to interim names in their new chunks, and then byte for byte back to the usual names, so
that the interim ones are free for the next time. Each move takes effect in one write of the root document.
"""

import math
import re
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from sweep.schema import Status
from sweep.store import layout
from sweep.store.chunks import chunk_damage, have_values
from sweep.store.manifest import Manifest, Publish
from sweep.store.storage import Storage

# It is written before all other interim files and removed after them, so one request tells whether there are any.
_FIRST_INTERIM_FILE = "status/0.0.0.0.0"
_INTERIM_NAME, _OTHER_NAME = r"\d+(\.\d+){4}", r"c([./]\d+){5}"


def better_chunks(manifest: Manifest, status: NDArray[np.int8]) -> list[int] | None:
    """For a cube that is about to have this `status`. None if its own chunks are good enough."""
    present = layout.chunk_shape(manifest.nodes["status"])
    chunks = layout.chunks_for(status != Status.NOT_REQUESTED, present)
    if chunks == present:
        return None
    # A reader that still has the old metadata must fail on the new files, and not take them for other cells.
    if math.prod(chunks) == math.prod(present):
        chunks[int(np.argmax(chunks))] += 1
    return chunks


def rechunk(storage: Storage, old: Manifest, status: NDArray[np.int8], chunks: list[int], publish: Publish) -> None:
    """`status` is what the store holds. The cube is valid at every write, and `finish_rechunking` follows a crash."""
    grid, paths = {"name": "regular", "configuration": {"chunk_shape": chunks}}, ["status", *old.cell_arrays]
    moved = {path: layout.with_interim_names(old.nodes[path]) | {"chunk_grid": grid} for path in paths}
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
    publish(new, paths)
    finish_rechunking(storage, new, publish)


def finish_rechunking(storage: Storage, manifest: Manifest, publish: Publish) -> None:
    """Bring the arrays back from their interim names, and leave no file of those. Mostly there is nothing to do."""
    if storage.read(_FIRST_INTERIM_FILE) is None and not layout.has_interim_names(manifest.nodes["status"]):
        return
    paths = ["status", *manifest.cell_arrays]
    if moving := [path for path in paths if layout.has_interim_names(manifest.nodes[path])]:
        publish(manifest, moving)  # no array's own metadata may point to the files that go now
        _copy_to_usual_names(storage, moving)
        usual = {path: layout.with_usual_names(manifest.nodes[path]) for path in moving}
        manifest = replace(manifest, nodes=manifest.nodes | usual)
    publish(manifest, paths)
    storage.backend.remove(sorted(_files(storage.all_keys(), paths, _INTERIM_NAME) - {_FIRST_INTERIM_FILE}))
    storage.backend.flush()
    storage.backend.remove([_FIRST_INTERIM_FILE])


def _copy_to_usual_names(storage: Storage, paths: list[str]) -> None:
    keys = storage.all_keys()
    sources = {"/c.".join(key.rsplit("/", 1)): key for key in sorted(_files(keys, paths, _INTERIM_NAME))}

    def copy(target: str) -> None:
        if (content := storage.read(sources[target])) is None:
            raise chunk_damage(storage, [sources[target]])
        storage.backend.write(target, content)

    storage.backend.remove(sorted(_files(keys, paths, _OTHER_NAME) - sources.keys()))
    storage.each(copy, sources)


def _files(keys: set[str], paths: list[str], name: str) -> set[str]:
    """The chunks of these arrays whose names fit a pattern, those that a killed run has left included."""
    pattern = re.compile(f"({'|'.join(map(re.escape, paths))})/{name}")
    return set(filter(pattern.fullmatch, keys))
