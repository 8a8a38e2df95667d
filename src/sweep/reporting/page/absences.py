"""What a view or a whole report lacks, and why."""

from collections.abc import Iterator

import numpy as np

from sweep.analysis.cell_values import array_of
from sweep.analysis.leftovers import left_behind
from sweep.analysis.measures import Measure
from sweep.analysis.skipped_cells import TOO_FEW_ROWS, has_fitted_space, skips_by_reason
from sweep.analysis.spaces import definitions_of
from sweep.analysis.unsuited import Definition, why_no_noise, why_not_for_task, why_not_in_space
from sweep.arrays import Mask
from sweep.errors import counted, listing
from sweep.methods.distances import VECTOR_DISTANCES
from sweep.methods.learners import LEARNERS
from sweep.methods.noise import NOISE_MODELS
from sweep.methods.selectors import SELECTORS
from sweep.metrics import metric_title
from sweep.reporting.page.item import ReportItem
from sweep.reporting.page.report_tables import ReportTables, View
from sweep.schema import Status

_STATES = {Status.PENDING: "still pending", Status.FAILED: "failed"}
_MOST_NAMED = 12


class Absences:
    """Positions are along the axes of the report's cube."""

    def __init__(self, report: ReportTables) -> None:
        self._report, cube = report, report.cube
        self._status, self._tasks = array_of(cube, "status"), cube["task"].to_numpy()
        self._labels = {axis: cube[axis].to_numpy() for axis in ("dataset", "ratio", "algorithm", "noise")}
        self._definitions = {axis: definitions_of(cube, axis) for axis in ("dataset", "algorithm", "noise")}
        skips = skips_by_reason(cube, np.ones_like(self._status, bool))
        self._stored = {reason: np.any(cells, axis=1) for reason, cells in skips.items()}

    def in_view(self, measure: Measure, view: View) -> Iterator[ReportItem]:
        """A remark for the datasets that have no result for one reason, and for the algorithms."""
        r, n = (self._labels[axis].tolist().index(label) for axis, label in view._asdict().items())
        datasets = np.flatnonzero(np.isin(self._tasks, measure.tasks))
        status = self._status[:, :, r, :, n]
        done, requested = (np.any(cells, axis=1) for cells in (status == Status.DONE, status != Status.NOT_REQUESTED))
        gaps: dict[tuple[str, int], list[int]] = {}
        for d in datasets.tolist():
            not_requested = ""  # which is the same for all algorithms
            for a in np.flatnonzero(~done[d]).tolist():
                if requested[d, a]:
                    reason = self._reason(d, r, a, n)
                else:
                    reason = not_requested = not_requested or self._reason(d, r, a, n)
                gaps.setdefault((reason, a), []).append(d)
        alike: dict[tuple[str, tuple[int, ...]], list[int]] = {}
        for (reason, a), places in gaps.items():
            alike.setdefault((reason, tuple(places)), []).append(a)
        for (reason, lacking), algorithms in alike.items():
            names = self._labels["dataset"][list(lacking)]
            whose = f" for {listing(self._labels['algorithm'][algorithms], _MOST_NAMED)}"
            whose = "" if len(algorithms) == done.shape[1] else whose
            where = "" if whose and len(lacking) == len(datasets) else f" on {listing(names, _MOST_NAMED)}"
            name = "algorithms" if done[list(lacking)].any(axis=1).all() else "datasets"
            notes = [f"No {metric_title(measure.name)}{whose}{where}: {reason}."]
            yield ReportItem("absent", name, "", None, (measure.name,), *view, notes, datasets=tuple(names))

    def _reason(self, d: int, r: int, a: int, n: int) -> str:
        states = set(self._status[d, :, r, a, n].tolist())
        if unfinished := [words for state, words in _STATES.items() if state in states]:
            return " or ".join(unfinished)
        if unsuited := self._unsuited_noise(d, n):
            return f"skipped, as {unsuited}"
        if states == {Status.NOT_REQUESTED}:
            return "not requested"
        stored = next((reason for reason, cells in self._stored.items() if cells[d, r, a, n]), None)
        if reason := stored or self._unsuited_algorithm(d, r, a):
            return f"skipped, as {reason}"
        return "skipped for too few rows" + ("" if TOO_FEW_ROWS in states else ", or because it does not apply")

    def _unsuited_noise(self, d: int, n: int) -> str | None:
        noise = self._definitions["noise"][n]
        model = NOISE_MODELS.get(noise.get("model", ""))
        if model and self._tasks[d] not in model.tasks:
            return f"this kind of noise is for {model.tasks[0]}"
        return why_no_noise(noise, self._definitions["dataset"][d])

    def _unsuited_algorithm(self, d: int, r: int, a: int) -> str | None:
        algorithm, task = self._definitions["algorithm"][a], self._tasks[d]
        if reason := why_not_for_task(algorithm, task):
            return f"the method is {reason.rpartition(' is ')[2]}"
        selector = SELECTORS.get(algorithm.get("selector", ""))
        if selector and not selector.runs_at(self._labels["ratio"][r]):
            return "the method runs at K/N = 1 only"
        return why_not_in_space(algorithm, self._definitions["dataset"][d], task)

    def skipped_throughout(self) -> Mask:
        """The cells of algorithms that suit a dataset and ratio, and yet are skipped there in every split."""
        skipped, applies = self._status == Status.SKIPPED, self._status < Status.SKIPPED
        runs = np.asarray(applies.any(axis=(1, 4)))  # by dataset, ratio and algorithm
        settings = np.zeros((*runs.shape, skipped.shape[-1]), bool)
        for d, r, a in np.argwhere(skipped.any(axis=(1, 4)) & ~runs).tolist():
            has_inputs = self._definitions["dataset"][d].get("distance") in VECTOR_DISTANCES
            # The cube does not say which tasks and ratios a user's method is for.
            known = _is_built_in(self._definitions["algorithm"][a]) or runs[self._tasks == self._tasks[d], r, a].any()
            if has_inputs and known and not self._unsuited_algorithm(d, r, a):
                settings[d, r, a] = [not self._unsuited_noise(d, n) for n in range(settings.shape[-1])]
        # A ready-made fold or a user's noise that no algorithm has on a dataset does not apply to it.
        in_use = applies.any(axis=(2, 3), keepdims=True) | ~applies.any(axis=(1, 2, 3, 4), keepdims=True)
        cells: Mask = skipped & settings[:, None] & in_use
        for of_reason in skips_by_reason(self._report.cube, skipped).values():
            cells |= of_reason
        return cells

    def incompleteness(self) -> str:
        """Empty if every cell that applies is done."""
        too_few, throughout = self._status == TOO_FEW_ROWS, self.skipped_throughout()
        of_space = " or for their space" if too_few[:, :, :, has_fitted_space(self._report.cube)].any() else ""
        never_ran = listing(self._labels["algorithm"][throughout.any(axis=(0, 1, 2, 4))], 4)
        kinds = [
            *((words, "", self._status == state) for state, words in _STATES.items()),
            (f"skipped for too few rows{of_space}", "", too_few),
            ("skipped in every split", f"{never_ran} ", throughout),
        ]
        parts = [
            f"{cells.sum():,} {words} ({whose}on {listing(self._labels['dataset'][cells.any(axis=(1, 2, 3, 4))], 4)})"
            for words, whose, cells in kinds
            if cells.any()
        ]
        total = counted(int((self._status < Status.SKIPPED).sum() + throughout.sum()), "cell")
        if not parts:
            return ""
        sentences = [f"Incomplete: of {total}, {' and '.join(parts)}. Only finished cells count."]
        if (left := left_behind(self._report.cube)) and not left.is_all:
            sentences += [left.sentence, f"To leave them out of the report, give --spec, or `{left.way_out('')}`."]
        return " ".join(sentences)


def _is_built_in(algorithm: Definition) -> bool:
    selectors = algorithm.get("selector"), algorithm.get("filter", ["none"])[0]
    return algorithm.get("learner") in LEARNERS and all(name in SELECTORS for name in selectors)
