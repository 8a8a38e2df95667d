"""The rows behind the scores, as long tables."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from sweep.analysis.cell_values import array_of
from sweep.analysis.results import Note, TableResult
from sweep.arrays import Ints, Mask
from sweep.errors import InputError, counted
from sweep.schema import DIMENSIONS, STARTS, Status, count_variable

Entries = Callable[[str, Ints], NDArray[Any]]
NEEDED = [*STARTS, "n_test", "n_prototypes", "n_corrupted"]
# A variable in memory only: the done cells of a Dataset whose rows cannot be had, with the attribute `reason`.
WITHOUT_ROWS = "without rows"
ENTRIES_AT_ONCE = 2**21
# For a dataset that only a user's Dataset has, and without done cells.
_NO_CLASSES: Any = {"definition": {"classes": []}}


def without_rows(cube: xr.Dataset) -> Mask:
    return array_of(cube, WITHOUT_ROWS) if WITHOUT_ROWS in cube else np.zeros_like(array_of(cube, "status"), bool)


def require_rows(cube: xr.Dataset, cells: Mask, need: str) -> None:
    if count := int((cells & without_rows(cube)).sum()):
        raise InputError(f"{need}. For {counted(count, 'cell')}, {cube[WITHOUT_ROWS].attrs['reason']}")


def batches_by_weight(weights: Ints) -> list[slice]:
    """Runs of cells whose lists have few enough entries to be held at once. A cell with more stands alone."""
    ends, batches, first = np.cumsum(weights), [], 0
    while first < len(ends):
        stop = int(np.searchsorted(ends, ends[first] - weights[first] + ENTRIES_AT_ONCE, "right"))
        batches.append(slice(first, max(stop, first + 1)))
        first = batches[-1].stop
    return batches


def read_lists(cube: xr.Dataset, entries: Entries, part: str, cells: Ints) -> list[NDArray[Any]]:
    """The row numbers in one part, for the cells at flat positions. Cells that share a list get the same array."""
    pointers = [array_of(cube, name).take(cells) for name in (f"{part}_start", count_variable(part))]
    (starts, lengths), of_cell = np.unique(np.array(pointers, np.int64), axis=1, return_inverse=True)
    ends = np.cumsum(lengths)
    positions = np.repeat(starts - (ends - lengths), lengths) + np.arange(ends[-1])
    lists = np.split(entries(f"{part}_row", positions), ends[:-1])
    return [lists[number] for number in of_cell.ravel()]


class RowTables:
    """From a cube with the `NEEDED` variables, and a reader of the lists that they point into."""

    def __init__(self, cube: xr.Dataset, entries: Entries | None) -> None:
        require_rows(cube, array_of(cube, "status") == Status.DONE, "Rows are read from the store")
        if entries is None:
            raise InputError("No cell here has rows: none is done.")
        if "test_start" not in cube:
            raise InputError("This cube keeps no rows: it was run with predictions = false.")
        self._cube, self._entries = cube, entries
        by_name = {label["label"]: label for label in cube.attrs["labels"]["dataset"]}
        self._datasets = [by_name.get(name, _NO_CLASSES) for name in cube["dataset"].to_numpy()]
        self._kept = (array_of(cube, "status") == Status.DONE) & (array_of(cube, "test_start") >= 0)
        absent = int(((array_of(cube, "status") < Status.SKIPPED) & ~self._kept).sum())
        reasons = "pending, failed, skipped for too few rows or run without predictions"
        self._warnings = [Note(f"Left out: {counted(absent, 'cell')} {reasons}.")] if absent else []

    def _expand(self, part: str) -> tuple[pd.DataFrame, tuple[Ints, ...], Ints]:
        """One row for each entry: its cell's labels, its cell, and its place in the cell's list."""
        if f"{part}_start" not in self._cube:
            raise InputError(f"This cube keeps no list of the kind `{part}`.")
        kept = self._kept & (array_of(self._cube, f"{part}_start") >= 0)
        lengths = array_of(self._cube, count_variable(part))[kept].astype(np.int64)
        cells = tuple(np.repeat(index, lengths) for index in np.nonzero(kept))
        within = np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
        table = pd.DataFrame({axis: self._cube[axis].to_numpy()[i] for axis, i in zip(DIMENSIONS, cells, strict=True)})
        return table, cells, within

    def _starts(self, part: str, cells: tuple[Ints, ...]) -> Ints:
        return np.asarray(array_of(self._cube, f"{part}_start")[cells])

    def _named(self, labels: NDArray[Any], datasets: Ints) -> NDArray[Any]:
        """Class names in place of their codes."""
        classes = {i: self._datasets[i]["definition"]["classes"] for i in np.unique(datasets)}
        named = labels.astype(object) if any(classes.values()) else labels
        for i, names in classes.items():
            if names:
                named[datasets == i] = np.array(names, object)[labels[datasets == i].astype(int)]
        return named

    def predictions(self) -> TableResult:
        table, cells, within = self._expand("test")
        test = self._starts("test", cells) + within
        table["row"] = self._entries("test_row", test)
        table["true"] = self._named(self._entries("test_label", test), cells[0])
        predicted = self._entries("prediction", self._starts("prediction", cells) + within)
        table["predicted"] = self._named(predicted, cells[0])
        starts = self._starts("score", cells)
        scores: dict[str, NDArray[Any]] = {}
        for i in np.unique(cells[0][starts >= 0]):
            scored, classes = (cells[0] == i) & (starts >= 0), self._datasets[i]["definition"]["classes"]
            positions = (starts[scored] + within[scored] * len(classes))[:, None] + np.arange(len(classes))
            values = self._entries("score", positions.ravel()).reshape(positions.shape)
            for name, column in zip(classes, values.T, strict=True):
                if (key := f"score_{name}") not in scores:
                    scores[key] = np.full(len(table), np.nan)
                scores[key][scored] = column
        if scores:
            table = pd.concat([table, pd.DataFrame(scores, copy=False)], axis=1)
        return TableResult(table, warnings=self._warnings)

    def prototypes(self) -> TableResult:
        table, cells, within = self._expand("prototype")
        rows = self._entries("prototype_row", self._starts("prototype", cells) + within)
        if generated := int((self._kept & (array_of(self._cube, "prototype_start") < 0)).sum()):
            reason = "whose prototypes are generated points, and no rows of the file"
            self._warnings.append(Note(f"Left out: {counted(generated, 'cell')} {reason}."))
        return TableResult(table.assign(row=rows), warnings=self._warnings)

    def corrupted(self) -> TableResult:
        table, cells, within = self._expand("corrupted")
        positions = self._starts("corrupted", cells) + within
        labels = self._named(self._entries("corrupted_label", positions), cells[0])
        rows = self._entries("corrupted_row", positions)
        return TableResult(table.assign(row=rows, label=labels), warnings=self._warnings)
