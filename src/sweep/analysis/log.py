"""What a table gathers for its reader while it is made: notes, warnings and the runs that its scores came from."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from sweep.analysis.notes import Note, names, titles_of
from sweep.analysis.results import Result
from sweep.arrays import Mask
from sweep.cell_table.conditions import Where
from sweep.cell_table.selecting import spec_warnings
from sweep.cell_table.table import Cells
from sweep.schema import KEPT

_COPIES = "copies of a row may lie on both sides of a split. If they are one case, the scores are too good."
_TOO_EASY = "every learner scores 1.000. The task is trivial, or the inputs give the target away."
_BEST_AT_ONE, _ROUNDS_TO_ONE = ("accuracy", "balanced_accuracy", "f1_macro", "r2"), 0.9995


@dataclass
class Log:
    command: str = ""  # that gives the table, for advice that can be pasted
    notes: list[Note] = field(default_factory=list)
    warnings: list[Note] = field(default_factory=list)
    _runs: set[int] = field(default_factory=set)
    # By a change that `--keep-results` accepted and the runs before it, the labels with cells of those runs.
    _kept: dict[tuple[str, frozenset[str]], list[str]] = field(default_factory=lambda: defaultdict(list))

    def note(self, template: str) -> None:
        self.notes.append(Note(template))

    def warn(self, template: str) -> None:
        self.warnings.append(Note(template))

    def used(self, cells: Cells, rows: Mask) -> None:
        """The table shows the scores of these cells."""
        if not cells.has("run"):
            return
        runs = cells.attrs["runs"]
        self._runs.update(np.flatnonzero(np.bincount(cells.values("run")[rows] + 1)[1:]).tolist())
        for change in (change for run in runs if run.get("begun", True) for change in run.get(KEPT, ())):
            earlier = np.array([*(run["started"] in change["runs"] for run in runs), False])
            kept = rows & earlier[cells.values("run")]
            if change["task"]:
                kept &= cells.by_row("task") == change["task"]
            for label in cells.named(kept, change["axis"] or "dataset").tolist():
                if not change["axis"] or label in change["labels"]:
                    self._kept[change["change"], frozenset(change["runs"])].append(label)

    def annotated(self, result: Result, cells: Cells) -> Result:
        """The result with all that was gathered."""
        runs = {i: cells.attrs["runs"][i] for i in sorted(self._runs)}
        result.notes, result.warnings = list(dict.fromkeys(self.notes)), list(dict.fromkeys(self.warnings))
        result.notes += [Note(text, "caution") for text in cells.remarks]
        for (change, earlier), labels in self._kept.items():
            if {run["started"] for run in runs.values()} - earlier:
                text = f"These cells span a change that --keep-results accepted, for {names(labels, 8)}: {change}."
                result.notes.append(Note(text, "caution"))
        result.runs = [
            {"run": i, "name": run["name"], "started": run["started"], "sweep": run["versions"]["sweep"]}
            for i, run in runs.items()
        ]
        result.command, result.titles = self.command, titles_of(cells)
        return result


def opening_log(cells: Cells, where: Where, command: str, shown: Cells | None = None) -> Log:
    """With the remarks on the cells that are `shown`, by default all, and with what the cube lacks of a spec."""
    warnings = [Note(text, "caution") for text in spec_warnings(cells, where)]
    return Log(command, stored_remarks(cells if shown is None else shown), warnings)


def stored_remarks(cells: Cells) -> list[Note]:
    """Of the labels that are left in the table. Those with the same remark share one note."""
    owners: dict[str, list[str]] = {}
    for axis, labels in cells.attrs["labels"].items():
        for label in labels:
            copies = [_COPIES] if "n_duplicated" in label["coordinates"] else []
            for text in [*label.get("remarks", ()), *copies]:
                if label["label"] in cells.labels[axis].index:
                    owners.setdefault(text, []).append(label["label"])
    if too_easy := _where_all_are_perfect(cells):
        owners[_TOO_EASY] = too_easy
    return [Note(f"{names(labels, 8)}: {text}", "stored") for text, labels in owners.items()]


def _where_all_are_perfect(cells: Cells) -> list[str]:
    """Datasets on which two or more learners, all but `dummy`, are in some setting. The stored scores tell it."""
    name, learners = next(filter(cells.has, _BEST_AT_ONE), None), cells.coordinate("learner")
    if name is None or len(set(learners) - {"dummy"}) < 2:
        return []
    could_be = cells.present(cells.values(name) >= _ROUNDS_TO_ONE, "dataset")
    rows = cells.done & cells.within({"dataset": could_be, "algorithm": learners != "dummy"})
    settings = ["dataset", "ratio", "algorithm", "noise"]
    scores = pd.DataFrame({column: cells.values(column)[rows] for column in (*settings, name)})
    means = scores.groupby(settings)[name].mean().reset_index()
    best = means.groupby(["dataset", learners[means["algorithm"]]])[name].max().groupby("dataset")
    are_perfect = (best.min() >= _ROUNDS_TO_ONE) & (best.count() > 1)
    return list(cells.coordinate("dataset")[are_perfect.index[are_perfect]])
