"""Reading a cube, also while it is written. Never imports a method or opens a data file."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from sweep.arrays import Ints, Mask
from sweep.cube import layout
from sweep.cube.chunks import damage_error, finished, load
from sweep.cube.manifest import Manifest, read_manifest
from sweep.cube.storage import Storage, StoreLike
from sweep.errors import InputError, RunError
from sweep.schema import DIMENSIONS, ROWS

_ATTEMPTS = 5


class Reader:
    def __init__(self, store: StoreLike) -> None:
        self.storage = Storage(store)
        self.manifest = read_manifest(self.storage)

    def dataset(self, paths: Iterable[str] | None = None) -> xr.Dataset:
        """`status` and the given arrays (by default all at the root), as of one moment, in memory."""
        wanted = None if paths is None else list(paths)
        for _ in range(_ATTEMPTS):
            manifest = self.manifest
            names = [
                path for path in manifest.cell_arrays if (path in wanted if wanted is not None else "/" not in path)
            ]
            status = self._load("status", None)
            committed = finished(status)
            values = {path: self._load(path, committed) for path in names}
            # Finished cells change only when they are reset, and then the reading starts over.
            unchanged = (self._load("status", None)[committed] == status[committed]).all()
            self.manifest = read_manifest(self.storage)
            if unchanged and len(self.manifest.runs) == len(manifest.runs) and self.manifest.shape == manifest.shape:
                for path, array in values.items():
                    array[~committed] = np.array(manifest.nodes[path]["fill_value"], array.dtype)
                return _as_dataset(self.manifest, {"status": status} | values)
        raise RunError(f"{self.storage.name} kept changing while it was read. Try again.")

    def entries(self, name: str, positions: Ints) -> NDArray[Any]:
        """Entries of one of the lists in the subgroup."""
        path = f"{ROWS}/{name}"
        if path not in self.manifest.nodes:
            raise InputError(f"{self.storage.name} keeps no rows: it was run with predictions = false.")
        document = self.manifest.nodes[path]
        array, present = self.storage.array(path, document), self.storage.keys(path)
        values = np.empty(len(positions), array.dtype)
        chunk_of = positions // layout.chunk_shape(document)[0]
        chunks = list(layout.chunks_of(path, document))
        for number in np.unique(chunk_of):
            key, (span,) = chunks[number]
            if key not in present:
                raise damage_error(self.storage, [key])
            try:
                values[chunk_of == number] = np.asarray(array[span])[positions[chunk_of == number] - span.start]
            except (ValueError, RuntimeError) as error:
                raise damage_error(self.storage, [key]) from error
        return values

    def _load(self, path: str, expected: Mask | None) -> NDArray[Any]:
        loaded = load(self.storage, self.manifest, path, expected)
        if loaded.damaged:
            raise damage_error(self.storage, list(loaded.damaged))
        return loaded.values


def _as_dataset(manifest: Manifest, values: dict[str, NDArray[Any]]) -> xr.Dataset:
    variables = {
        path.removeprefix(f"{ROWS}/"): (DIMENSIONS, array, manifest.nodes[path]["attributes"])
        for path, array in values.items()
    }
    return xr.Dataset(variables, layout.coordinates(manifest.labels), manifest.attributes)
