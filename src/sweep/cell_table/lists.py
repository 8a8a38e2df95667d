"""Reading the lists that cells point to: test rows, predictions, prototypes and corrupted rows."""

import numpy as np

from sweep.arrays import Ints, Mask
from sweep.cell_table.table import Array, Cells
from sweep.errors import InputError, counted
from sweep.schema import count_variable

# A categorical column, if the table is of a Dataset: why the lists of a done cell cannot be had.
WITHOUT_LISTS = "without lists"
ENTRIES_AT_ONCE = 2**21


def without_lists(cells: Cells) -> Mask:
    return cells.values(WITHOUT_LISTS) >= 0 if cells.has(WITHOUT_LISTS) else np.zeros(len(cells), bool)


def require_lists(cells: Cells, rows: Mask, need: str) -> None:
    for reason, lacking in cells.grouped(WITHOUT_LISTS, rows).items():
        raise InputError(f"{need}. For {counted(int(lacking.sum()), 'cell')}, {reason}")


def entries(cells: Cells, name: str, positions: Ints) -> Array:
    assert cells.entries is not None
    return cells.entries(name, positions)


def batches_by_weight(weights: Ints) -> list[slice]:
    """Runs of cells whose lists have few enough entries to be held at once. A cell with more stands alone."""
    ends, batches, first = np.cumsum(weights), [], 0
    while first < len(ends):
        stop = int(np.searchsorted(ends, ends[first] - weights[first] + ENTRIES_AT_ONCE, "right"))
        batches.append(slice(first, max(stop, first + 1)))
        first = batches[-1].stop
    return batches


def read_lists(cells: Cells, part: str, rows: Ints, name: str = "") -> list[Array]:
    """The row numbers in one part, or its array `name`, for some cells. Cells that share a list get the same array."""
    pointers = [cells.values(name)[rows] for name in (f"{part}_start", count_variable(part))]
    (starts, lengths), of_cell = np.unique(np.array(pointers, np.int64), axis=1, return_inverse=True)
    ends = np.cumsum(lengths)
    positions = np.repeat(starts - (ends - lengths), lengths) + np.arange(ends[-1])
    lists = np.split(entries(cells, name or f"{part}_row", positions), ends[:-1])
    return [lists[number] for number in of_cell.ravel()]
