"""Reading a cube, also while it is written. Never imports a method or opens a data file."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from sweep.arrays import Ints
from sweep.cube import layout
from sweep.cube.checks import STALE_STATUS, CellChecks, describe_mismatch, lacks_requests
from sweep.cube.chunks import Chunk, StoredArray, damage_error, described_damage, settled
from sweep.cube.manifest import Manifest, read_manifest
from sweep.cube.row_lists import StoredLists
from sweep.cube.storage import Storage, StoreLike
from sweep.errors import InputError, RunError
from sweep.schema import CELL_DIGESTS, CELL_VARIABLES, DIMENSIONS, LIST_DIGESTS, PARTS, ROWS

_ATTEMPTS = 5
_CHUNKS_HELD = 64  # of a list, between reading and checking them


class Reader:
    """Hands out nothing that it has not checked against its digest, and reads little beyond what is asked for."""

    def __init__(self, store: StoreLike) -> None:
        self.storage = Storage(store)
        self.manifest = read_manifest(self.storage)
        # By part: the cells that point into it as of the last reading, their lists, and the chunks found sound.
        self._checks: dict[str, CellChecks] = {}
        self._lists: dict[str, tuple[StoredLists, set[int]]] = {}

    def dataset(self, paths: Iterable[str] | None = None) -> xr.Dataset:
        """`status` and the given arrays (by default all at the root), as of one moment, in memory."""
        wanted = None if paths is None else list(paths)
        for _ in range(_ATTEMPTS):
            values = self._read_once(wanted)
            if values is not None:
                return _as_dataset(self.manifest, values, wanted)
        raise RunError(f"{self.storage.name} kept changing while it was read. Try again.")

    def _read_once(self, wanted: list[str] | None) -> dict[str, NDArray[Any]] | None:
        """None if a run began meanwhile."""
        before = self.manifest
        names = [path for path in before.cell_arrays if (path in wanted if wanted is not None else "/" not in path)]
        names = [path for path in names if path not in CELL_DIGESTS | LIST_DIGESTS]
        status = self._status()
        checks = CellChecks(before, status, names)
        values, damaged = {}, []

        def load(path: str) -> None:
            loaded = checks.load(self.storage, path)
            damaged.extend(loaded.damaged)
            if path in names:
                values[path] = loaded.values

        self.storage.each(load, checks.paths)
        # Settled cells change only when a run begins by resetting them, and then the reading starts over.
        changed = (settled(status) & (self._status() != status)).any()
        self.manifest = read_manifest(self.storage)
        if changed or not self.manifest.is_same_run(before):
            return None
        if damaged:
            raise damage_error(self.storage, sorted(damaged, key=lambda chunk: chunk.key))
        self._refuse(np.flatnonzero(checks.mismatched(self.manifest)))
        if lacks_requests(self.manifest, status):
            raise described_damage(self.storage, STALE_STATUS)
        for part in checks.parts:
            self._checks[part] = checks
            self._lists.pop(part, None)
        return {"status": status} | {name: values[name] for name in names}

    def entries(self, name: str, positions: Ints) -> NDArray[Any]:
        """Entries of one of the lists in the subgroup."""
        if f"{ROWS}/{name}" not in self.manifest.nodes:
            raise InputError(f"{self.storage.name} keeps no rows: it was run with predictions = false.")
        lists, sound = self._lists_of(next(part for part, arrays in PARTS.items() if name in arrays))
        array = lists.arrays[name]
        places = list(array.locate([positions]))
        values = np.empty(len(positions), array.dtype)
        chunks: dict[int, NDArray[Any]] = {}

        def fetch(place: tuple[Chunk, Ints, tuple[Ints, ...]]) -> None:
            chunk, chosen, within = place
            entries, number = array.read(chunk), chunk.region[0].start // lists.chunk_size
            values[chosen] = entries[within]
            if number not in sound:
                chunks[number] = entries

        def read(other: str, number: int) -> NDArray[Any]:
            return chunks[number] if other == name and number in chunks else lists.read(other, number)

        for first in range(0, len(places), _CHUNKS_HELD):
            self.storage.each(fetch, places[first : first + _CHUNKS_HELD])
            if chunks:
                self._refuse(lists.mismatched(chunks, read))
                sound.update(chunks)
                chunks.clear()
        return values

    def _lists_of(self, part: str) -> tuple[StoredLists, set[int]]:
        if part not in self._checks:
            self.dataset([f"{ROWS}/{part}_start"])
        if part not in self._lists:
            self._lists[part] = StoredLists(self.storage, self.manifest, part, self._checks[part].pointers(part)), set()
        return self._lists[part]

    def _status(self) -> NDArray[np.int8]:
        loaded = StoredArray(self.storage, "status", self.manifest.nodes["status"]).load(None)
        if loaded.damaged:
            raise damage_error(self.storage, loaded.damaged)
        return loaded.values

    def _refuse(self, mismatched: Ints) -> None:
        if len(mismatched):
            raise described_damage(self.storage, describe_mismatch(self.manifest, mismatched))


def _as_dataset(manifest: Manifest, values: dict[str, NDArray[Any]], wanted: list[str] | None) -> xr.Dataset:
    variables = {
        path.removeprefix(f"{ROWS}/"): (DIMENSIONS, array, manifest.nodes[path]["attributes"])
        for path, array in values.items()
    }
    # What was added since the cube was written reads as it will once a run has added it: empty in the old cells.
    for name, variable in CELL_VARIABLES.items():
        if name not in values and (wanted is None or name in wanted):
            empty = np.full(manifest.shape, variable.fill, variable.dtype)
            variables[name] = DIMENSIONS, empty, {"long_name": variable.description}
    coordinates = layout.coordinates(manifest.labels)
    coordinates.setdefault("hubness_k", ("dataset", np.full(manifest.shape[0], np.nan)))
    return xr.Dataset(variables, coordinates, manifest.attributes)
