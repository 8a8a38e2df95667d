"""Checking a whole cube before a run: what it holds, and which cells are lost to damage."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Ints
from sweep.errors import listing
from sweep.schema import AWAITED, DIAGNOSTICS_K, SKIP_REASON, SPENT_TIME, TOTAL_TIME, SkippedCells, Status, start_path
from sweep.store.checks import STALE_STATUS, Columns, describe_mismatch
from sweep.store.chunks import DamageError, finished
from sweep.store.lists import StoredLists, pointer_paths
from sweep.store.manifest import Manifest, read_manifest
from sweep.store.storage import Storage
from sweep.store.upgrade import checker_for

# Unless asked to be thorough, a part with more entries than this is checked for missing chunks only.
_ENTRIES_READ = 2**24
_OF_FINISHED = ("failure", SPENT_TIME, "time_own")


@dataclass
class Inspection:
    """What a cube holds. Some cells are given by their flat positions."""

    manifest: Manifest
    status: NDArray[np.int8]
    skipped: SkippedCells
    without_rows: Ints  # done, but with no stored predictions
    untimed: Ints  # done, but not alone
    undiagnosed: Ints  # done, and their diagnostics are awaited
    damaged: Ints
    damaged_keys: list[str]  # of missing or corrupt chunks
    damage: list[str]  # in words; empty if there is none
    finished: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    values: Columns = field(default_factory=lambda: dict.fromkeys(_OF_FINISHED, np.empty(0, np.int32)))  # of those

    @classmethod
    def of_no_cube(cls) -> "Inspection":
        manifest, none = Manifest.empty(), np.empty(0, np.int64)
        status = np.empty(manifest.shape, np.int8)
        return cls(manifest, status, SkippedCells(none, none, []), none, none, none, none, [], [])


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
    checker = checker_for(storage, manifest, status)
    checked = checker.read([SKIP_REASON, DIAGNOSTICS_K, TOTAL_TIME, start_path("test"), *_OF_FINISHED], everything=True)
    places, values = checked.places, checked.values
    done, skipped = values["status"] == Status.DONE, values["status"] == Status.SKIPPED
    sound = done & ~checked.mismatched & ~checked.damaged
    rows, is_finished = np.flatnonzero(sound), finished(values["status"]) & ~checked.mismatched & ~checked.damaged
    located = list(manifest.array(storage, "status").locate(np.unravel_index(places[rows], status.shape)))
    for part in manifest.entries:  # one at a time, which bounds the memory
        paths = [path for path in pointer_paths(part) if path in manifest.nodes]
        lists = checker.lists(part, places[rows], {path: manifest.array(storage, path).at(located) for path in paths})
        lists.check(_chunks_to_check(storage, lists, manifest.entries[part], thorough))
        checked.damaged_keys += sorted(lists.lost)
        checked.damaged[rows[lists.lost_rows()]] = True
        checked.mismatched[rows[lists.rows[lists.mismatched]]] = True

    keys, damage = [*(chunk.key for chunk in lost_status), *checked.damaged_keys], []
    if keys:
        damage.append(f"damaged chunks: {listing(keys, 5)}")
    if len(mismatched := places[checked.mismatched & ~checked.damaged]):
        damage.append(f"damage: {describe_mismatch(manifest, mismatched)}")
    if not lost_status and checker.lacks_requests:
        damage.append(f"damage: {STALE_STATUS}")
    return Inspection(
        checker.manifest,
        status,
        SkippedCells(places[skipped], values[SKIP_REASON][skipped], checker.manifest.skip_reasons),
        without_rows=places[sound & (values[start_path("test")] < 0)],
        untimed=places[done & np.isnan(values[TOTAL_TIME])],
        undiagnosed=places[done & (values[DIAGNOSTICS_K] == AWAITED)],
        damaged=places[checked.damaged | checked.mismatched],
        damaged_keys=keys,
        damage=damage,
        finished=places[is_finished],
        values={name: values[name][is_finished] for name in _OF_FINISHED},
    )


def _chunks_to_check(storage: Storage, lists: StoredLists, length: int, thorough: bool) -> list[int]:
    """Those that no cell points into count too, since other readers open whole arrays."""
    numbers = list(range(-(-length // lists.chunk_size)))
    if thorough or length <= _ENTRIES_READ:
        return numbers
    to_read = {numbers[-1]}  # which the next commit appends to
    for array in lists.arrays.values():
        present = storage.keys(array.path)
        to_read |= {number for number in numbers if array.chunk([number]).key not in present}
    return sorted(to_read)
