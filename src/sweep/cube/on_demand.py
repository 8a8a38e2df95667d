"""The Dataset that a user gets of a cube with few cells: a variable becomes a NumPy array where it is read."""

from importlib import import_module
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from xarray.backends import BackendArray

from sweep.sparse_cells import SparseCells


def _indexing() -> Any:
    """The one private module of xarray's that sweep uses."""
    return import_module("xarray.core.indexing")


class _OnDemand(BackendArray):
    def __init__(self, cells: SparseCells) -> None:
        self._cells, self.shape, self.dtype = cells, cells.shape, cells.dtype

    def __getitem__(self, key: Any) -> NDArray[Any]:
        return np.array(_indexing().apply_indexer(_indexing().as_indexable(self._cells), key))


def _lazy(cells: SparseCells) -> Any:
    """If xarray's insides have changed, the variable is loaded at once."""
    try:
        indexing, array = _indexing(), _OnDemand(cells)
        array[indexing.BasicIndexer((slice(0),) * cells.ndim)]
        return indexing.MemoryCachedArray(indexing.CopyOnWriteArray(indexing.LazilyIndexedArray(array)))
    except (ImportError, AttributeError):
        return np.array(cells)


def dense_on_demand(cube: xr.Dataset) -> xr.Dataset:
    """Its sparse variables behave as those of `xarray.open_dataset`: selected first, then loaded and kept."""
    own = {}
    for name, variable in cube.variables.items():
        if isinstance(variable.data, SparseCells):
            own[name] = variable.copy(data=_lazy(variable.data))
        elif name in cube.data_vars and not variable.data.flags.writeable:  # a small part of a sparse one
            own[name] = variable.copy()
    return cube.assign(own)
