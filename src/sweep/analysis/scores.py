"""The scores behind one table, and the notes and warnings that gather while it is made."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from sweep.analysis.cell_values import CellValues, array_of
from sweep.analysis.filters import ENTRANT_RATIO
from sweep.analysis.kept_changes import SpannedChanges
from sweep.analysis.leftovers import left_behind, unrequested_advice
from sweep.analysis.measures import Measure
from sweep.analysis.rescoring import rescore
from sweep.analysis.results import Note, Result, caution
from sweep.analysis.rows import Entries, require_rows
from sweep.analysis.selection_scores import COUNTS, nothing_to_measure, score_selection, two_stage_note
from sweep.analysis.skipped_cells import TOO_FEW_ROWS, has_fitted_space, never_ran, skips_by_reason
from sweep.analysis.spaces import dataset_space_note, spaces_of
from sweep.analysis.titles import Titles, titles_of
from sweep.arrays import Floats, Mask
from sweep.errors import InputError, counted, listing
from sweep.methods.hubness import ALL_DIAGNOSTICS, DIAGNOSTICS
from sweep.metrics import PREDICTION_METRICS, SelectionMetric
from sweep.schema import DIMENSIONS, Status

# An attribute in memory only: what every table should say of the changes that a user has made to a Dataset.
REMARKS = "remarks"


def split_count(n: NDArray[Any]) -> str:
    return f"{n.min()} to {n.max()} splits" if len(set(n)) > 1 else counted(int(n.max(initial=0)), "split")


def check_scores(cube: xr.Dataset, name: str) -> None:
    """A user's own variable may be of any shape and type."""
    if cube[name].dims != DIMENSIONS or cube[name].dtype.kind not in "biuf":
        raise InputError(
            f"--metric {name}: a metric has a number for each cell, along {listing(DIMENSIONS)}. "
            f"This variable has {cube[name].dtype} along {listing(cube[name].dims) or 'no axis'}."
        )


def lacks_values(cube: xr.Dataset, measure: Measure) -> bool:
    """Whether a built-in metric has a variable, but no value there for some done cell of its task."""
    if measure.metric is None or measure.variable is None:
        return False
    check_scores(cube, measure.variable)
    absent = np.isnan(array_of(cube, measure.variable)) & (array_of(cube, "status") == Status.DONE)
    return bool(absent[np.isin(cube["task"], measure.tasks)].any())


@dataclass
class Scores:
    cube: xr.Dataset  # with its axes in the stored order
    measures: list[Measure]
    named: bool  # the user chose the measures
    entries: Entries | None  # absent if no rows are needed, or none can be had
    notes: list[Note] = field(default_factory=list)
    warnings: list[Note] = field(default_factory=list)
    command: str = ""  # that gives the table, for advice that can be pasted
    _runs: set[int] = field(default_factory=set)
    _spanned: SpannedChanges = field(default_factory=SpannedChanges)
    titles: Titles = field(init=False)  # taken before entrants replace the labels

    def __post_init__(self) -> None:
        self.titles = titles_of(self.cube)

    def __getitem__(self, name: str) -> NDArray[Any]:
        """A variable or a coordinate."""
        self.require(name)
        return array_of(self.cube, name)

    @property
    def across_ratios(self) -> bool:
        return ENTRANT_RATIO in self.cube.coords

    @property
    def ratios(self) -> Floats:
        """By position on the axes of ratio and algorithm."""
        if self.across_ratios:
            return self[ENTRANT_RATIO][None, :]
        return np.broadcast_to(self["ratio"][:, None], (len(self["ratio"]), len(self["algorithm"])))

    def require(self, name: str) -> None:
        if name not in self.cube.variables:
            raise InputError(f"This cube has no variable {name}: it is from an earlier version, or was cut down.")

    def note(self, text: str) -> None:
        self.notes.append(Note(text))

    def warn(self, text: str) -> None:
        self.warnings.append(Note(text))

    def note_unrequested(self, cells: Mask) -> None:
        """For a table that needs every algorithm on every dataset."""
        covered = np.isin(self["task"], [task for measure in self.measures for task in measure.tasks])
        if advice := unrequested_advice(self.cube, cells & covered[:, None, None, None, None], self.command):
            self.note(advice)

    def applicable(self, wanted: Mask | None = None) -> Iterator[tuple[Measure, Mask]]:
        """Each measure, with the wanted cells (by default all) that are neither skipped nor of another task."""
        if wanted is None:
            wanted = np.ones_like(self["status"], bool)
        chosen = wanted.any(axis=(1, 2, 3, 4))
        covered = np.isin(self["task"], [task for measure in self.measures for task in measure.tasks])
        of_covered = wanted if covered.all() else wanted & covered[:, None, None, None, None]
        self.notes += never_ran(self.cube, of_covered, self.ratios)
        if left := left_behind(self.cube, of_covered):
            self.warn(left.advice(self.command))
        wanted = of_covered & (self["status"] < Status.SKIPPED)
        for measure in self.measures:
            fits = np.isin(self["task"], measure.tasks)
            if self.named and (chosen & ~fits).any():
                message = f"{measure.name} does not apply to {listing(self['dataset'][chosen & ~fits], 12)}"
                if not (chosen & fits).any():
                    usable = [name for name, metric in PREDICTION_METRICS.items() if metric.task not in measure.tasks]
                    raise InputError(f"{message}. Use one of: {listing(usable)}.")
                if (chosen & ~covered).any():
                    self.note(f"{message}.")
            if (cells := wanted & fits[:, None, None, None, None]).any():
                yield measure, cells

    def of(self, measure: Measure, cells: Mask, finite: bool = False) -> Floats:
        """NaN outside the given cells and where one has no usable score. Those are named in a warning."""
        done = cells & (self["status"] == Status.DONE)
        found = self.cell_values(measure, done)
        values = np.where(done, found.values, np.nan)
        if finite:
            values = np.where(np.isinf(values), np.nan, values)
        absent = np.isnan(values)
        missing = self.measurable(measure, cells) & absent
        self._name_missing(measure.name, missing, "undefined or infinite" if finite else "undefined", found)
        if "run" in self.cube:
            self._runs.update(pd.unique(self["run"][~absent]).astype(int).tolist())
            self._spanned.add(self.cube, ~absent)
        if measure.metric and measure.metric.note and not absent.all():
            self.note(measure.metric.note)
        if measure.variable in DIAGNOSTICS and cells[:, :, :, list(map(bool, spaces_of(self.cube)))].any():
            self.note(dataset_space_note([measure.name]))
        if measure.variable in ALL_DIAGNOSTICS and "hubness_k" in self.cube.coords:
            self._note_differing_k(measure.name, np.asarray(~absent.all(axis=(1, 2, 3, 4))))
        if measure.needs_noise and (text := two_stage_note(self.cube, ~absent, self.ratios)):
            self.note(text)
        return values

    def measurable(self, measure: Measure, cells: Mask) -> Mask:
        """Without those in which the measure has nothing to measure, as a note says."""
        for reason, undefined in nothing_to_measure(self.cube, measure.metric, cells).items():
            self.note(f"{measure.name} is undefined where {reason}. Those cells are left out.")
            cells = cells & ~undefined
        return cells

    def _note_differing_k(self, name: str, datasets: Mask) -> None:
        ks, names = self["hubness_k"][datasets], self["dataset"][datasets]
        if len(distinct := np.unique(ks[ks > 0])) > 1:
            places = "; ".join(f"k = {k:g} on {listing(names[ks == k], 4)}" for k in distinct)
            self.warnings.append(caution(f"the values of {name} are not comparable across datasets: {places}."))

    def computes(self, measure: Measure) -> bool:
        """Whether some of its values may have to come from other variables, or from the stored predictions."""
        has_predictions = self.entries is not None and "test_start" in self.cube
        return measure.variable is None or (has_predictions and lacks_values(self.cube, measure))

    def cell_values(self, measure: Measure, done: Mask) -> CellValues:
        """A cell's stored value if it has one, which depends on the version that ran it."""
        if measure.variable is not None:
            self.require(measure.variable)
            check_scores(self.cube, measure.variable)
            stored = CellValues.stored(self.cube, measure.variable)
            if not self.computes(measure):
                return stored
        elif isinstance(measure.metric, SelectionMetric):
            for name in COUNTS:
                self.require(name)
            return score_selection(self.cube, self.entries, measure.metric, done)
        else:
            stored = CellValues(np.full_like(self["status"], np.nan, float))
        reason = f"{measure.name} is computed from the stored predictions"
        absent = np.isnan(stored.values)
        for explained in stored.undefined.values():
            absent &= ~explained
        require_rows(self.cube, done & absent, reason)
        if self.entries is None:  # and so no cell is wanted
            return stored
        if "test_start" not in self.cube:
            raise InputError(f"{reason}, and this cube was run with predictions = false.")
        computed = rescore(self.cube, self.entries, measure, done & absent)
        return CellValues(np.where(absent, computed.values, stored.values), stored.undefined | computed.undefined)

    def _name_missing(self, name: str, missing: Mask, unusable: str, found: CellValues) -> None:
        if not missing.any():
            return
        status = self["status"]
        kinds = {"failed": status == Status.FAILED, "pending": status == Status.PENDING}
        of_space = has_fitted_space(self.cube)[:, None]
        for reason, skipped in skips_by_reason(self.cube, missing).items():
            kinds[f"skipped for too few rows, as {reason}"] = skipped & ~of_space
            kinds[f"skipped, as {reason}"] = skipped & of_space
        kinds["skipped for too few rows"] = status == TOO_FEW_ROWS
        kinds |= {f"with {name} undefined, as {reason}": cells for reason, cells in found.undefined.items()}
        kinds[f"with {name} {unusable}"] = status == Status.DONE
        for words, of_kind in kinds.items():
            of_kind, missing = missing & of_kind, missing & ~of_kind
            cells = np.flatnonzero(of_kind)
            if len(cells):
                first = ", ".join(map(self._cell_name, cells[:3])) + (", ..." if len(cells) > 3 else "")
                text = f"{name}: n is lower where cells are missing: {counted(len(cells), 'cell')} {words} ({first})."
                if len(cells) > 3:
                    text += f" They are of {listing(self['algorithm'][of_kind.any(axis=(0, 1, 2, 4))], 12)}."
                self.warnings.append(Note(text, "caution" if status.take(cells[0]) == Status.DONE else "remark"))

    def _cell_name(self, position: int) -> str:
        d, s, r, a, n = np.unravel_index(position, self["status"].shape)
        labels = self["dataset"][d], self["split"][s], self.ratios[r, a], self["algorithm"][a], self["noise"][n]
        return "/".join(map(str, labels))

    def annotated(self, result: Result) -> Result:
        """The result with its notes, its warnings and the runs that its scores came from."""
        log = self.cube.attrs["runs"]
        result.notes, result.warnings = list(dict.fromkeys(self.notes)), list(dict.fromkeys(self.warnings))
        result.notes += [Note(text, "caution") for text in self.cube.attrs.get(REMARKS, ())]
        result.notes += self._spanned.notes({log[i]["started"] for i in self._runs - {-1}})
        result.titles = self.titles
        result.runs = [
            {"run": i, "name": log[i]["name"], "started": log[i]["started"], "sweep": log[i]["versions"]["sweep"]}
            for i in sorted(self._runs - {-1})
        ]
        return result
