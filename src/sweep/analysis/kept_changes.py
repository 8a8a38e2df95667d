"""The changes of code that `--keep-results` accepted, and whether the cells of a table span one."""

from collections import defaultdict

import numpy as np
import pandas as pd
import xarray as xr

from sweep.analysis.cell_values import array_of
from sweep.analysis.filters import ENTRANT_LABEL
from sweep.analysis.results import Note
from sweep.arrays import Mask
from sweep.errors import listing
from sweep.schema import DIMENSIONS, KEPT, KeptChange


class SpannedChanges:
    """A table spans a change if it has cells that were kept across it, and cells of a run from its other side."""

    def __init__(self) -> None:
        self._labels: dict[tuple[str, frozenset[str]], dict[str, None]] = defaultdict(dict)  # by change and runs

    def add(self, cube: xr.Dataset, cells: Mask) -> None:
        log = cube.attrs["runs"]
        for change in (change for run in log if run.get("begun", True) for change in run.get(KEPT, ())):
            earlier = np.array([*(run["started"] in change["runs"] for run in log), False])
            if labels := _labels_with_kept_cells(cube, cells, change, earlier):
                self._labels[change["change"], frozenset(change["runs"])] |= dict.fromkeys(labels)

    def notes(self, starts: set[str]) -> list[Note]:
        """From the starts of all runs that the table has cells of."""
        return [
            Note(
                f"These cells span a change that --keep-results accepted, for {listing(labels, 8)}: {text}.", "caution"
            )
            for (text, earlier), labels in self._labels.items()
            if starts - earlier
        ]


def _labels_with_kept_cells(cube: xr.Dataset, cells: Mask, change: KeptChange, earlier: Mask) -> list[str]:
    axis = change["axis"] or "dataset"
    names = cube[ENTRANT_LABEL if axis == "algorithm" and ENTRANT_LABEL in cube.coords else axis].to_numpy()
    if change["task"]:
        cells = cells & (cube["task"].to_numpy() == change["task"]).reshape(-1, 1, 1, 1, 1)
    found = []
    for label in (label for label in pd.unique(names) if not change["axis"] or label in change["labels"]):
        of_label = (names == label).reshape([-1 if name == axis else 1 for name in DIMENSIONS])
        if earlier[pd.unique(array_of(cube, "run")[cells & of_label]).astype(int)].any():
            found.append(str(label))
    return found
