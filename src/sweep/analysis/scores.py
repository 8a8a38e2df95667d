"""The scores behind one table, and the notes and warnings that gather while it is made."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from sweep.analysis.measures import Measure
from sweep.analysis.rescoring import rescore
from sweep.analysis.results import Note, Result, omission
from sweep.analysis.rows import Entries
from sweep.analysis.skipped_cells import TOO_FEW_ROWS, never_ran
from sweep.arrays import Floats, Mask
from sweep.errors import InputError, counted, listing
from sweep.metrics import ALL_METRICS
from sweep.schema import CELL_VARIABLES, DIMENSIONS, Status


def split_count(n: NDArray[Any]) -> str:
    return f"{n.min()} to {n.max()} splits" if len(set(n)) > 1 else counted(int(n.max(initial=0)), "split")


def stored_values(cube: xr.Dataset, name: str) -> Floats:
    """NaN where the variable has its fill value, which for integers is a number."""
    values = cube[name].to_numpy().astype(float)
    return np.where(values == CELL_VARIABLES[name].fill, np.nan, values) if name in CELL_VARIABLES else values


def lacks_values(cube: xr.Dataset, measure: Measure) -> bool:
    """Whether a built-in metric has a variable, but no value there for some done cell of its task."""
    if measure.metric is None or measure.variable is None:
        return False
    absent = np.isnan(cube[measure.variable].to_numpy()) & (cube["status"].to_numpy() == Status.DONE)
    return bool(absent[np.isin(cube["task"], measure.tasks)].any())


@dataclass
class Scores:
    cube: xr.Dataset  # with its axes in the stored order
    measures: list[Measure]
    named: bool  # the user chose the measures
    entries: Entries | None  # absent for a cube in memory
    notes: list[Note] = field(default_factory=list)
    warnings: list[Note] = field(default_factory=list)
    _runs: set[int] = field(default_factory=set)

    def __getitem__(self, name: str) -> NDArray[Any]:
        """A variable or a coordinate."""
        self.require(name)
        return self.cube[name].to_numpy()

    def require(self, name: str) -> None:
        if name not in self.cube.variables:
            raise InputError(f"This cube has no variable {name}: it is from an earlier version, or was cut down.")

    def note(self, text: str) -> None:
        self.notes.append(Note(text))

    def warn(self, text: str) -> None:
        self.warnings.append(Note(text))

    def applicable(self, wanted: Mask | None = None) -> Iterator[tuple[Measure, Mask]]:
        """Each measure, with the wanted cells (by default all) that are neither skipped nor of another task."""
        if wanted is None:
            wanted = np.ones(self["status"].shape, bool)
        chosen = wanted.any(axis=(1, 2, 3, 4))
        covered = np.isin(self["task"], [task for measure in self.measures for task in measure.tasks])
        if absent := never_ran(self.cube, wanted & covered[:, None, None, None, None]):
            reason = "skipped in every split, for too few rows or because it does not apply"
            self.notes.append(omission(reason, "; ".join(absent)))
        wanted = wanted & (self["status"] < Status.SKIPPED)
        for measure in self.measures:
            fits = np.isin(self["task"], measure.tasks)
            if self.named and (chosen & ~fits).any():
                message = f"{measure.name} does not apply to {listing(self['dataset'][chosen & ~fits], 12)}"
                if not (chosen & fits).any():
                    usable = [name for name, metric in ALL_METRICS.items() if metric.task not in measure.tasks]
                    raise InputError(f"{message}. Use one of: {listing(usable)}.")
                if (chosen & ~covered).any():
                    self.note(f"{message}.")
            if (cells := wanted & fits[:, None, None, None, None]).any():
                yield measure, cells

    def of(self, measure: Measure, cells: Mask, finite: bool = False) -> Floats:
        """NaN outside the given cells and where one has no usable score. Those are named in a warning."""
        done = cells & (self["status"] == Status.DONE)
        values = np.where(done, self._values(measure, done), np.nan)
        if finite:
            values[np.isinf(values)] = np.nan
        absent = np.isnan(values)
        self._name_missing(measure.name, cells & absent, "undefined or infinite" if finite else "undefined")
        if "run" in self.cube:
            self._runs.update(pd.unique(self["run"][~absent]).astype(int).tolist())
        return values

    def computes(self, measure: Measure) -> bool:
        """Whether some of its values may have to come from the stored predictions."""
        has_predictions = self.entries is not None and "test_start" in self.cube
        return measure.variable is None or (has_predictions and lacks_values(self.cube, measure))

    def _values(self, measure: Measure, done: Mask) -> Floats:
        """A cell's stored value if it has one, which depends on the version that ran it."""
        if measure.variable is None:
            values = np.full(done.shape, np.nan)
        else:
            self.require(measure.variable)
            values = stored_values(self.cube, measure.variable)
        if not self.computes(measure):
            return values
        reason = f"{measure.name} is computed from the stored predictions"
        if self.entries is None:
            raise InputError(f"{reason}, which a Dataset does not hold. Pass the store's path.")
        if "test_start" not in self.cube:
            raise InputError(f"{reason}, and this cube was run with predictions = false.")
        absent = np.isnan(values)
        return np.where(absent, rescore(self.cube, self.entries, measure, done & absent), values)

    def _name_missing(self, name: str, missing: Mask, unusable: str) -> None:
        kinds = {
            Status.FAILED: "failed",
            Status.PENDING: "pending",
            TOO_FEW_ROWS: "skipped for too few rows",
            Status.DONE: f"with {name} {unusable}",
        }
        for kind, word in kinds.items():
            of_kind = missing & (self["status"] == kind)
            cells = np.flatnonzero(of_kind)
            if len(cells):
                places = zip(DIMENSIONS, np.unravel_index(cells[:3], missing.shape), strict=True)
                labels = [map(str, self[dimension][index]) for dimension, index in places]
                first = ", ".join(map("/".join, zip(*labels, strict=True))) + (", ..." if len(cells) > 3 else "")
                text = f"{name}: n is lower where cells are missing: {counted(len(cells), 'cell')} {word} ({first})."
                if len(cells) > 3:
                    text += f" They are of {listing(self['algorithm'][of_kind.any(axis=(0, 1, 2, 4))], 12)}."
                self.warnings.append(Note(text, "caution" if kind == Status.DONE else "remark"))

    def annotated(self, result: Result) -> Result:
        """The result with its notes, its warnings and the runs that its scores came from."""
        log = self.cube.attrs["runs"]
        result.notes, result.warnings = list(dict.fromkeys(self.notes)), list(dict.fromkeys(self.warnings))
        result.runs = [
            {"run": i, "name": log[i]["name"], "started": log[i]["started"], "sweep": log[i]["versions"]["sweep"]}
            for i in sorted(self._runs)
        ]
        return result
