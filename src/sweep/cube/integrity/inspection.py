"""Checking a whole cube before a run: what it holds, and which cells are lost to damage."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Mask
from sweep.cube.chunks import DamageError
from sweep.cube.integrity.cell_checks import (
    STALE_STATUS,
    CheckedCells,
    check_cells,
    compact_status,
    describe_mismatch,
    lacks_requests,
)
from sweep.cube.integrity.list_digests import StoredLists, pointer_paths
from sweep.cube.manifest import Manifest, read_manifest
from sweep.cube.storage import Storage
from sweep.errors import listing
from sweep.schema import DIAGNOSTICS_PENDING, SKIP_REASON, TOTAL_TIME, Status, start_path
from sweep.sparse_cells import filled

# Unless asked to be thorough, a part with more entries than this is checked for missing chunks only.
_ENTRIES_READ = 2**24


@dataclass
class Inspection:
    """What a cube holds. Of its arrays, only `status` and `damaged_cells` are never sparse."""

    manifest: Manifest
    status: NDArray[np.int8]
    without_rows: Mask  # done, but with no stored predictions
    untimed: Mask  # done, but not alone
    damaged_cells: Mask
    damaged_keys: list[str]  # of missing or corrupt chunks
    damage: list[str]  # in words; empty if there is none
    skip_reasons: NDArray[np.int32]  # positions in the manifest's; −1 for a cell without one
    diagnostics_pending: Mask

    @classmethod
    def of_no_cube(cls) -> "Inspection":
        manifest = Manifest.empty()
        no_cells = np.empty(manifest.shape, bool)
        status, reasons = no_cells.astype(np.int8), no_cells.astype(np.int32)
        return cls(manifest, status, no_cells, no_cells, no_cells, [], [], reasons, no_cells)


def inspect_cube(storage: Storage, manifest: Manifest, thorough: bool) -> Inspection:
    # To one who holds no lock, a run that begins meanwhile looks like damage.
    while True:
        try:
            found = _inspect(storage, manifest, thorough)
            if not found.damage or (latest := read_manifest(storage)).is_same_run(manifest):
                return found
        except DamageError:
            if (latest := read_manifest(storage)).is_same_run(manifest):
                raise
        manifest = latest


def _inspect(storage: Storage, manifest: Manifest, thorough: bool) -> Inspection:
    status, lost_status = manifest.array(storage, "status").load()
    if (latest := read_manifest(storage)).is_same_run(manifest):
        manifest = latest  # which knows the lists and causes of a commit that has just landed
    checked = check_cells(
        storage,
        manifest,
        status,
        manifest.cell_arrays,
        returned=manifest.nodes.keys() & {SKIP_REASON, DIAGNOSTICS_PENDING, TOTAL_TIME},
        every_chunk=True,
    )
    for chunk in lost_status:
        checked.damaged[chunk.region] = True
    cell_status = compact_status(status)
    done = cell_status == Status.DONE
    sound = np.where(checked.mismatched | checked.damaged, False, done)
    for part in manifest.entries:  # one at a time, which bounds the memory
        _check_part(storage, manifest, part, sound, thorough, checked)
    without_rows = done
    if "test" in manifest.entries:
        without_rows = sound & (manifest.array(storage, start_path("test")).compact_values_of(sound) < 0)

    keys, damage = [*(chunk.key for chunk in lost_status), *checked.damaged_keys], []
    if keys:
        damage.append(f"damaged chunks: {listing(keys, 5)}")
    if len(cells := np.flatnonzero(checked.mismatched & ~checked.damaged)):
        damage.append(f"damage: {describe_mismatch(manifest, cells)}")
    if not lost_status and lacks_requests(manifest, status):
        damage.append(f"damage: {STALE_STATUS}")
    reasons = checked.values.get(SKIP_REASON, filled(status.shape, -1, np.int32, like=cell_status))
    pending = done & (checked.values.get(DIAGNOSTICS_PENDING, 0) == 1)
    untimed = done & np.isnan(checked.values.get(TOTAL_TIME, np.nan))
    checked.damaged[checked.mismatched] = True
    return Inspection(manifest, status, without_rows, untimed, checked.damaged, keys, damage, reasons, pending)


def _check_part(
    storage: Storage, manifest: Manifest, part: str, cells: Mask, thorough: bool, checked: CheckedCells
) -> None:
    """Check the lists of the cells, and add what is wrong to `checked`."""
    pointers = {path: manifest.array(storage, path).compact_values_of(cells) for path in pointer_paths(manifest, part)}
    lists, length = StoredLists(storage, manifest, part, pointers, checked.undigested), manifest.entries[part]
    del pointers
    # Chunks that no cell points into count too, since other readers open whole arrays.
    numbers = list(range(-(-length // lists.chunk_size)))
    if not thorough and length > _ENTRIES_READ:
        to_read = {numbers[-1]}  # which the next commit appends to
        for array in lists.arrays.values():
            present = storage.keys(array.path)
            to_read |= {number for number in numbers if array.chunk([number]).key not in present}
        numbers = sorted(to_read)
    lists.check(numbers)
    checked.damaged_keys += sorted(lists.lost)
    checked.damaged.flat[lists.lost_cells()] = True
    checked.mismatched.flat[lists.cells[lists.mismatched]] = True
