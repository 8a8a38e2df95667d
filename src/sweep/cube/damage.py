"""Finding the cells that damaged chunks take with them, and those whose files do not belong together."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Ints, Mask
from sweep.cube.checks import STALE_STATUS, CellChecks, describe_mismatch, lacks_requests
from sweep.cube.chunks import Chunk, DamageError, StoredArray
from sweep.cube.manifest import Manifest, read_manifest
from sweep.cube.row_lists import StoredLists
from sweep.cube.storage import Storage
from sweep.errors import listing
from sweep.schema import ROWS, Status

# Unless asked to be thorough, a list with more entries than this is checked for missing chunks only.
_ENTRIES_READ = 2**24
_CHUNKS_AHEAD = 16


@dataclass
class Survey:
    """What a cube holds."""

    manifest: Manifest
    status: NDArray[np.int8]
    damaged_keys: list[str]  # of missing or corrupt chunks
    damaged_cells: Mask
    without_rows: Mask  # done, but with no stored predictions
    damage: list[str] = field(default_factory=list)  # in words; empty if there is none


def survey(storage: Storage, manifest: Manifest, thorough: bool) -> Survey:
    found = _survey(storage, manifest, thorough)
    # To one who holds no lock, a run that begins meanwhile looks like damage.
    if found.damage and not (latest := read_manifest(storage)).is_same_run(found.manifest):
        return _survey(storage, latest, thorough)
    return found


def _survey(storage: Storage, manifest: Manifest, thorough: bool) -> Survey:
    status = StoredArray(storage, "status", manifest.nodes["status"]).load(None)
    if (latest := read_manifest(storage)).is_same_run(manifest):
        manifest = latest  # which knows the lists and causes of a commit that has just landed
    done = status.values == Status.DONE
    found = Survey(manifest, status.values, [], np.zeros(manifest.shape, bool), done.copy())
    for chunk in status.damaged:
        found.damaged_keys.append(chunk.key)
        found.damaged_cells[chunk.region] = True
    checks = CellChecks(manifest, status.values, manifest.cell_arrays)

    def check(path: str) -> list[Chunk]:
        loaded = checks.load(storage, path)
        if path == f"{ROWS}/test_start":
            found.without_rows &= loaded.values < 0
        return loaded.damaged

    for path, damaged in zip(checks.paths, storage.each(check, checks.paths), strict=True):
        for chunk in damaged:
            found.damaged_keys.append(chunk.key)
            found.damaged_cells[chunk.region] |= checks.expected(path)[chunk.region]
    mismatched = checks.mismatched(manifest)
    sound = ~(mismatched | found.damaged_cells)
    for part in checks.parts:  # one at a time, which bounds the memory
        keys, lost_cells, mismatched_cells = _check_lists(
            storage, StoredLists(storage, manifest, part, checks.pointers(part, sound)), thorough
        )
        found.damaged_keys += keys
        found.damaged_cells.flat[lost_cells] = True
        mismatched.flat[mismatched_cells] = True

    if found.damaged_keys:
        found.damage.append(f"damaged chunks: {listing(found.damaged_keys, 5)}")
    if len(cells := np.flatnonzero(mismatched & ~found.damaged_cells)):
        found.damage.append(f"damage: {describe_mismatch(manifest, cells)}")
    if not status.damaged and lacks_requests(manifest, status.values):
        found.damage.append(f"damage: {STALE_STATUS}")
    found.damaged_cells |= mismatched
    return found


def _check_lists(storage: Storage, lists: StoredLists, thorough: bool) -> tuple[list[str], Ints, Ints]:
    """The keys of one part's lost chunks, the cells with entries in them, and the cells whose lists are wrong."""
    numbers = range(-(-lists.length // lists.chunk_size))
    read_all = thorough or lists.length <= _ENTRIES_READ
    # The last chunk is always read, since the next commit appends to it.
    to_read = numbers if read_all else numbers[-1:]
    lost: dict[str, int] = {}
    seen: set[tuple[str, int]] = set()
    ahead: dict[str, dict[int, NDArray[Any]]] = {name: {} for name in lists.arrays}

    def fetch(name: str, number: int) -> NDArray[Any]:
        seen.add((name, number))
        try:
            return lists.read(name, number)
        except DamageError:
            array = lists.arrays[name]
            lost[array.chunk([number]).key] = number
            return array.blank()

    def read(name: str, number: int) -> NDArray[Any]:
        if number not in ahead[name]:
            coming = numbers[number : number + _CHUNKS_AHEAD]
            ahead[name] = dict(zip(coming, storage.each(partial(fetch, name), coming), strict=True))
        return ahead[name][number]

    mismatched = lists.mismatched(to_read, read)
    # Chunks that no cell points into are damage too, since other readers open whole arrays.
    for name, array in lists.arrays.items():
        present = set() if read_all else storage.keys(array.path)
        for number in numbers:
            if (name, number) not in seen and (number in to_read or array.chunk([number]).key not in present):
                read(name, number)
    return sorted(lost), lists.cells_in(lost.values()), mismatched
