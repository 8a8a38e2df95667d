"""One cube that is copied, as of one moment."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Ints, Mask
from sweep.cube.chunks import chunk_damage, damage_error
from sweep.cube.integrity.cell_checks import describe_mismatch
from sweep.cube.reader import Reader
from sweep.schema import CELL_DIGESTS, DIMENSIONS, Label, Status


class SourceCube:
    """The values of all cells are in memory, and the lists in `rows` stay in the store. Masks have its own shape."""

    def __init__(self, reader: Reader) -> None:
        self.storage, self.name = reader.storage, reader.storage.name
        self.manifest, self.status, self._checked = reader.snapshot(
            lambda manifest: [path for path in manifest.cell_arrays if path not in CELL_DIGESTS]
        )
        self.values, self.undigested = self._checked.values, self._checked.undigested
        self.chosen: Mask = self.status != Status.NOT_REQUESTED

    def choose(self, cells: Mask) -> None:
        """Keep only these cells. Damage to the others does not matter."""
        self.chosen &= cells
        if (self._checked.damaged & self.chosen).any():
            raise chunk_damage(self.storage, sorted(self._checked.damaged_keys))
        self.refuse_mismatched(np.flatnonzero(self._checked.mismatched & self.chosen))

    def refuse_mismatched(self, cells: Ints) -> None:
        if len(cells):
            raise damage_error(self.storage, describe_mismatch(self.manifest, cells))

    def chosen_labels(self, dimension: str) -> list[Label]:
        """Those that have a chosen cell."""
        others = tuple(axis for axis, name in enumerate(DIMENSIONS) if name != dimension)
        return [self.manifest.labels[dimension][i] for i in np.flatnonzero(self.chosen.any(axis=others))]

    def datasets_with(self, dimension: str, name: Any) -> list[Label]:
        """The datasets on which a label has a chosen cell."""
        position = [label["label"] for label in self.manifest.labels[dimension]].index(name)
        cells = self.chosen.take([position], DIMENSIONS.index(dimension)).any(axis=(1, 2, 3, 4))
        positions = [position] if dimension == "dataset" else np.flatnonzero(cells).tolist()
        return [self.manifest.labels["dataset"][i] for i in positions]

    def at(self, path: str, cells: Ints, fill: Any) -> NDArray[Any]:
        """An array's values at flat positions. An array that the cube lacks reads as `fill`."""
        return self.values[path].take(cells) if path in self.values else np.full(len(cells), fill)
