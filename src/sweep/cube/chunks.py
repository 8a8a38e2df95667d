"""Reading arrays so that a missing or corrupt chunk is noticed."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Mask
from sweep.cube.layout import chunks_of
from sweep.cube.manifest import Manifest
from sweep.cube.storage import Storage
from sweep.errors import InputError, listing
from sweep.schema import Status


@dataclass
class Loaded:
    values: NDArray[Any]
    damaged: dict[str, tuple[slice, ...]] = field(default_factory=dict)  # key to region; read as the fill value


def load(storage: Storage, manifest: Manifest, path: str, expected: Mask | None) -> Loaded:
    """Read a cell array. Chunks must exist under the `expected` cells, or everywhere if that is None."""
    array, present = storage.array(path, manifest.nodes[path]), storage.keys(path)
    loaded = Loaded(np.full(array.shape, array.fill_value, array.dtype))
    for key, region in chunks_of(path, manifest.nodes[path]):
        if key in present:
            try:
                loaded.values[region] = array[region]
            except (ValueError, RuntimeError):
                loaded.damaged[key] = region
        elif expected is None or expected[region].any():
            loaded.damaged[key] = region
    return loaded


def finished(status: NDArray[np.int8]) -> Mask:
    """The cells whose values have been committed."""
    return np.asarray((status == Status.DONE) | (status == Status.FAILED))


def damage_error(storage: Storage, keys: list[str]) -> InputError:
    return InputError(
        f"{storage.name} is damaged: missing or corrupt chunks {listing(keys, 5)}. "
        "`sweep resume STORE --recompute` computes their cells again."
    )
