"""Reading a cube, also while it is written. Never imports a method or opens a data file."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from sweep.arrays import Ints, Mask
from sweep.cube import layout
from sweep.cube.chunks import Chunk, StoredArray, damage_error, finished
from sweep.cube.manifest import Manifest, read_manifest
from sweep.cube.storage import Storage, StoreLike
from sweep.errors import InputError, RunError
from sweep.schema import CELL_VARIABLES, DIMENSIONS, ROWS

_ATTEMPTS = 5


class Reader:
    def __init__(self, store: StoreLike) -> None:
        self.storage = Storage(store)
        self.manifest = read_manifest(self.storage)

    def dataset(self, paths: Iterable[str] | None = None) -> xr.Dataset:
        """`status` and the given arrays (by default all at the root), as of one moment, in memory."""
        wanted = None if paths is None else list(paths)
        for _ in range(_ATTEMPTS):
            before = self.manifest
            names = [path for path in before.cell_arrays if (path in wanted if wanted is not None else "/" not in path)]
            status = self._load("status", None)
            committed = finished(status)
            values = dict(zip(names, self.storage.each(partial(self._load, committed=committed), names), strict=True))
            # Finished cells change only when a run begins by resetting them, and then the reading starts over.
            unchanged = not names or (self._load("status", None)[committed] == status[committed]).all()
            after = self.manifest = read_manifest(self.storage)
            if unchanged and (after.runs, after.checksum) == (before.runs, before.checksum):
                return _as_dataset(after, {"status": status} | values, wanted)
        raise RunError(f"{self.storage.name} kept changing while it was read. Try again.")

    def entries(self, name: str, positions: Ints) -> NDArray[Any]:
        """Entries of one of the lists in the subgroup."""
        path = f"{ROWS}/{name}"
        if path not in self.manifest.nodes:
            raise InputError(f"{self.storage.name} keeps no rows: it was run with predictions = false.")
        array = StoredArray(self.storage, path, self.manifest.nodes[path])
        values = np.empty(len(positions), array.dtype)

        def fetch(place: tuple[Chunk, Ints, tuple[Ints, ...]]) -> None:
            chunk, own, within = place
            values[own] = array.read(chunk)[within]

        self.storage.each(fetch, array.locate([positions]))
        return values

    def _load(self, path: str, committed: Mask | None) -> NDArray[Any]:
        """The values of the `committed` cells, or of all. The others may hold half of a commit."""
        array = StoredArray(self.storage, path, self.manifest.nodes[path])
        loaded = array.load(committed)
        if loaded.damaged:
            raise damage_error(self.storage, loaded.damaged)
        if committed is not None:
            loaded.values[~committed] = array.fill
        return loaded.values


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
