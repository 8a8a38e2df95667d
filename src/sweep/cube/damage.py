"""Finding the cells that damaged chunks take with them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Mask
from sweep.cube.chunks import finished, load
from sweep.cube.layout import chunks_of
from sweep.cube.manifest import Manifest
from sweep.cube.storage import Storage
from sweep.schema import PARTS, ROWS, Status, entry_counts

# Unless asked to be thorough, a list with more chunks than this is checked for missing ones only.
_CHUNKS_READ = 16


@dataclass
class Survey:
    """What a cube holds."""

    manifest: Manifest
    status: NDArray[np.int8]
    damaged_keys: list[str]
    damaged_cells: Mask
    without_rows: Mask  # done, but with no stored predictions


def survey(storage: Storage, manifest: Manifest, thorough: bool) -> Survey:
    status = load(storage, manifest, "status", None)
    committed = finished(status.values)
    keys, cells = list(status.damaged), np.zeros(manifest.shape, bool)
    kept = {}
    for path in manifest.cell_arrays:
        loaded = load(storage, manifest, path, committed)
        keys += loaded.damaged
        for region in loaded.damaged.values():
            cells[region] |= committed[region]
        if path.startswith((f"{ROWS}/", "n_")):
            kept[path] = loaded.values
    done = status.values == Status.DONE
    if manifest.entries is None:
        return Survey(manifest, status.values, keys, cells, done)
    for part, arrays in PARTS.items():
        for name in arrays:
            for key, span in _damaged_spans(storage, manifest, f"{ROWS}/{name}", thorough).items():
                starts = kept[f"{ROWS}/{part}_start"]
                ends = starts + entry_counts(part, kept, manifest.labels["dataset"])
                keys.append(key)
                cells |= done & (starts >= 0) & (starts < span.stop) & (ends > span.start)
    return Survey(manifest, status.values, keys, cells, done & (kept[f"{ROWS}/test_start"] < 0))


def _damaged_spans(storage: Storage, manifest: Manifest, path: str, thorough: bool) -> dict[str, slice]:
    array, present = storage.array(path, manifest.nodes[path]), storage.keys(path)
    chunks = list(chunks_of(path, manifest.nodes[path]))
    damaged = {key: span for key, (span,) in chunks if key not in present}
    # The last chunk is always read, since the next commit appends to it.
    for key, (span,) in chunks if thorough or len(chunks) <= _CHUNKS_READ else chunks[-1:]:
        try:
            array[span]
        except (ValueError, RuntimeError):
            damaged[key] = span
    return damaged
