"""The Dataset that a user gets of a cube with few cells: a variable becomes a NumPy array where it is read."""

from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from xarray.backends import BackendArray
from xarray.core import indexing as _indexing

from sweep.sparse_cells import SparseCells

indexing: Any = _indexing  # what xarray offers to backends, and has not typed


class _OnDemand(BackendArray):
    def __init__(self, cells: SparseCells) -> None:
        self._cells, self.shape, self.dtype = cells, cells.shape, cells.dtype

    def __getitem__(self, key: _indexing.ExplicitIndexer) -> NDArray[Any]:
        return np.array(indexing.apply_indexer(indexing.as_indexable(self._cells), key))


def dense_on_demand(cube: xr.Dataset) -> xr.Dataset:
    """Its sparse variables behave as those of `xarray.open_dataset`: selected first, then loaded and kept."""
    own = {}
    for name, variable in cube.variables.items():
        if isinstance(variable.data, SparseCells):
            array = indexing.CopyOnWriteArray(indexing.LazilyIndexedArray(_OnDemand(variable.data)))
            own[name] = variable.copy(data=indexing.MemoryCachedArray(array))
        elif name in cube.data_vars and not variable.data.flags.writeable:  # a small part of a sparse one
            own[name] = variable.copy()
    return cube.assign(own)
