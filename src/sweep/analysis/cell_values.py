"""One number for each cell, with the reasons why some have none."""

from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from sweep.arrays import Floats, Mask
from sweep.errors import InputError
from sweep.methods.hubness import ALL_DIAGNOSTICS
from sweep.schema import CELL_VARIABLES, DIAGNOSTICS_PENDING, DIMENSIONS, TIMES, TOTAL_TIME
from sweep.sparse_cells import SparseCells

WITHOUT_PREDICTIONS = "they were run with predictions = false"
GENERATED_POINTS = "the prototypes are generated points, and no rows"
NOT_TIMED = "they were run without timed = true"
NOT_DIAGNOSED_YET = "hubness_k has changed, and no run has computed their diagnostics since"


@dataclass
class CellValues:
    values: Floats
    # By a clause that can follow "as", the cells that it leaves without a value. No cell has two.
    undefined: dict[str, Mask] = field(default_factory=dict)

    def leave_out(self, cells: Mask, reason: str) -> None:
        for earlier in self.undefined.values():
            cells = cells & ~earlier
        if cells.any():
            self.values = np.where(cells, np.nan, self.values)
            self.undefined[reason] = self.undefined.get(reason, False) | cells

    def as_variables(self, name: str) -> dict[str, xr.Variable]:
        """To be put into a cube, where they follow any selection, and read back with `stored`."""
        codes = np.full_like(self.values, -1, np.int8)
        for code, cells in enumerate(self.undefined.values()):
            codes = np.where(cells, np.int8(code), codes)
        reasons = xr.Variable(DIMENSIONS, codes, {"reasons": list(self.undefined)})
        return {name: xr.Variable(DIMENSIONS, self.values), f"gaps in {name}": reasons}

    @classmethod
    def stored(cls, cube: xr.Dataset, name: str) -> "CellValues":
        found = cls(stored_values(cube, name))
        if (codes := cube.get(f"gaps in {name}")) is not None:
            numbers = array_of(cube, str(codes.name))
            found.undefined = {text: numbers == code for code, text in enumerate(codes.attrs["reasons"])}
        if name in ALL_DIAGNOSTICS and DIAGNOSTICS_PENDING in cube:
            found.leave_out(array_of(cube, DIAGNOSTICS_PENDING) == 1, NOT_DIAGNOSED_YET)
        if name in TIMES:
            found.leave_out(~are_timed(cube), NOT_TIMED)
        return found


def array_of(cube: xr.Dataset, name: str) -> NDArray[Any]:
    """A variable's values. Unlike xarray's `.to_numpy()`, this leaves `SparseCells` as they are."""
    variable = cube.variables[name]
    return cast(NDArray[Any], variable.data) if isinstance(variable.data, SparseCells) else variable.values


def are_timed(cube: xr.Dataset) -> Mask:
    """The cells that were computed alone. No other has times that can be compared."""
    if TOTAL_TIME not in cube:
        return np.zeros_like(array_of(cube, "status"), bool)
    return cast(Mask, ~np.isnan(array_of(cube, TOTAL_TIME)))


def require_times(cube: xr.Dataset) -> None:
    if not are_timed(cube).any():
        raise InputError(
            "None of these cells was timed. Cells share work, so their times can be compared only if each is computed "
            "alone: put timed = true at the top of the spec, and run it with --recompute."
        )


def stored_values(cube: xr.Dataset, name: str) -> Floats:
    """NaN where the variable has no value, which a count or a position shows by being negative."""
    values = array_of(cube, name).astype(float)
    if name in CELL_VARIABLES and CELL_VARIABLES[name].dtype.startswith("int"):
        return np.where(values < 0, np.nan, values)
    return values
