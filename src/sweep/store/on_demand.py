"""A cube's cells as a Dataset. If they are few, a variable takes memory for all crossings only once it is read."""

import math
from importlib import import_module
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from xarray.backends import BackendArray

from sweep.arrays import Ints
from sweep.schema import DIMENSIONS, cell_array
from sweep.store import layout
from sweep.store.reader import StoredCells

# A plain array is better up to this size, or with fewer crossings than this for each cell.
_LARGEST_PLAIN = 2**16
_LEAST_CROSSINGS_PER_CELL = 16


def dataset_of(stored: StoredCells) -> xr.Dataset:
    manifest, places, values = stored
    size, variables = math.prod(manifest.shape), {}
    for name, column in values.items():
        variable = cell_array(name)
        if size > max(_LARGEST_PLAIN, _LEAST_CROSSINGS_PER_CELL * len(places)):
            array = _lazy(_OnDemand(manifest.shape, places, column, variable.fill))
        elif len(places) == size:
            array = column.reshape(manifest.shape)
        else:
            array = _OnDemand(manifest.shape, places, column, variable.fill).whole()
        attributes = manifest.nodes.get(name, {}).get("attributes", {"long_name": variable.description})
        variables[name] = DIMENSIONS, array, attributes
    return xr.Dataset(variables, coordinates_of(stored), manifest.attributes)


def coordinates_of(stored: StoredCells) -> dict[str, tuple[str, NDArray[Any]]]:
    coordinates = layout.coordinates(stored.manifest.labels)
    coordinates.setdefault("hubness_k", ("dataset", np.full(stored.manifest.shape[0], np.nan)))
    return coordinates


def _indexing() -> Any:
    """The one private module of xarray's that sweep uses."""
    return import_module("xarray.core.indexing")


class _OnDemand(BackendArray):
    def __init__(self, shape: tuple[int, ...], places: Ints, values: NDArray[Any], fill: float) -> None:
        self.shape, self.dtype, self._places, self._values, self._fill = shape, values.dtype, places, values, fill

    def __getitem__(self, key: Any) -> NDArray[Any]:
        chosen = [np.arange(length)[part] for length, part in zip(self.shape, key.tuple, strict=True)]
        if isinstance(key, _indexing().VectorizedIndexer):
            return self._at_points(chosen)
        return self._crossed(chosen)

    def whole(self) -> NDArray[Any]:
        array = np.full(self.shape, self._fill, self.dtype)
        array.put(self._places, self._values)
        return array

    def _crossed(self, chosen: list[Ints]) -> NDArray[Any]:
        # Each label is read once, whatever the order of the chosen ones, and however often they are named.
        distinct, at = [np.unique(labels) for labels in chosen], np.unravel_index(self._places, self.shape)
        inside = np.all([np.isin(*pair) for pair in zip(at, distinct, strict=True)], axis=0)
        array = np.full(list(map(len, distinct)), self._fill, self.dtype)
        within = tuple(np.searchsorted(labels, along[inside]) for labels, along in zip(distinct, at, strict=True))
        array[within] = self._values[inside]
        for axis in reversed(range(len(chosen))):
            if not np.array_equal(chosen[axis], distinct[axis]):
                array = array.take(np.searchsorted(distinct[axis], chosen[axis]), axis)
        return np.asarray(array)

    def _at_points(self, indices: list[Ints]) -> NDArray[Any]:
        wanted = np.ravel_multi_index(indices, self.shape)
        rows = np.searchsorted(self._places, wanted)
        values = np.append(self._values, self.dtype.type(self._fill))
        return np.asarray(values[np.where(np.append(self._places, -1)[rows] == wanted, rows, -1)])


def _lazy(array: _OnDemand) -> Any:
    """As in `xarray.open_dataset`: selected first, then loaded and kept. At once, if xarray's insides have changed."""
    try:
        indexing = _indexing()
        array[indexing.BasicIndexer((slice(0),) * len(array.shape))]
        return indexing.MemoryCachedArray(indexing.CopyOnWriteArray(indexing.LazilyIndexedArray(array)))
    except (ImportError, AttributeError):
        return array.whole()
