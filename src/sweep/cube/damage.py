"""Finding the cells that damaged chunks take with them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Mask
from sweep.cube.chunks import Chunk, DamageError, StoredArray, finished
from sweep.cube.manifest import Manifest
from sweep.cube.storage import Storage
from sweep.schema import PARTS, ROWS, Status, entry_counts

# Unless asked to be thorough, a list with more entries than this is checked for missing chunks only.
_ENTRIES_READ = 2**24


@dataclass
class Survey:
    """What a cube holds."""

    manifest: Manifest
    status: NDArray[np.int8]
    damaged_keys: list[str]
    damaged_cells: Mask
    without_rows: Mask  # done, but with no stored predictions


def survey(storage: Storage, manifest: Manifest, thorough: bool) -> Survey:
    status = StoredArray(storage, "status", manifest.nodes["status"]).load(None)
    committed, done = finished(status.values), status.values == Status.DONE
    keys, cells = [chunk.key for chunk in status.damaged], np.zeros(manifest.shape, bool)
    for chunk in status.damaged:
        cells[chunk.region] = True
    pointers: dict[str, NDArray[Any]] = {}

    def check(path: str) -> list[Chunk]:
        loaded = StoredArray(storage, path, manifest.nodes[path]).load(committed)
        if path.startswith((f"{ROWS}/", "n_")):
            pointers[path] = loaded.values
        return loaded.damaged

    for damaged in storage.each(check, manifest.cell_arrays):
        for chunk in damaged:
            keys.append(chunk.key)
            cells[chunk.region] |= committed[chunk.region]
    if manifest.entries is None:
        return Survey(manifest, status.values, keys, cells, done)
    for part, arrays in PARTS.items():
        for path in (f"{ROWS}/{name}" for name in arrays):
            for key, (span,), _ in _damaged_entries(StoredArray(storage, path, manifest.nodes[path]), thorough):
                starts = pointers[f"{ROWS}/{part}_start"]
                ends = starts + entry_counts(part, pointers, manifest.labels["dataset"])
                keys.append(key)
                cells |= done & (starts >= 0) & (starts < span.stop) & (ends > span.start)
    return Survey(manifest, status.values, keys, cells, done & (pointers[f"{ROWS}/test_start"] < 0))


def _damaged_entries(array: StoredArray, thorough: bool) -> list[Chunk]:
    def is_damaged(chunk: Chunk) -> bool:
        try:
            array.read(chunk)
        except DamageError:
            return True
        return False

    chunks = array.chunks()
    if not thorough and array.shape[0] > _ENTRIES_READ:
        present = array.storage.keys(array.path)
        # The last chunk is always read, since the next commit appends to it.
        chunks = [chunk for chunk in chunks[:-1] if chunk.key not in present] + chunks[-1:]
    return [chunk for chunk, damaged in zip(chunks, array.storage.each(is_damaged, chunks), strict=True) if damaged]
