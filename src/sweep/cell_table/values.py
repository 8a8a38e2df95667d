"""One number for each cell, with the reasons why some have none."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sweep.arrays import Floats, Mask
from sweep.cell_table.table import Cells, categorical

WITHOUT_PREDICTIONS = "they were run with predictions = false"
GENERATED_POINTS = "the prototypes are generated points, not training rows"


@dataclass
class CellValues:
    values: Floats
    # By a clause that can follow "as", the rows that it leaves without a value. No row has two.
    undefined: dict[str, Mask] = field(default_factory=dict)

    @classmethod
    def in_column(cls, cells: Cells, column: str) -> "CellValues":
        return cls(cells.numbers(column), cells.grouped(f"gaps in {column}", np.ones(len(cells), bool)))

    def as_columns(self, column: str) -> dict[str, Any]:
        """To be put into the table, where they follow any selection."""
        codes = np.full(len(self.values), -1, np.int8)
        for code, rows in enumerate(self.undefined.values()):
            codes[rows] = code
        return {column: self.values, f"gaps in {column}": categorical(codes, self.undefined)}

    @property
    def explained(self) -> Mask:
        return np.asarray(np.any([np.zeros(len(self.values), bool), *self.undefined.values()], axis=0))

    def leave_out(self, rows: Mask, reason: str) -> None:
        if (rows := rows & ~self.explained).any():
            self.values[rows] = np.nan
            self.undefined[reason] = self.undefined.get(reason, False) | rows
