"""What a view or a whole report lacks, and why."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from sweep.analysis.left_out import left_behind
from sweep.analysis.notes import names
from sweep.analysis.usable import with_fitted_space
from sweep.arrays import Mask
from sweep.cell_table.measures import Measure
from sweep.cell_table.scoring import of_its_tasks
from sweep.cell_table.table import Cells
from sweep.errors import counted
from sweep.metrics import metric_title
from sweep.reporting.page.item import ReportItem
from sweep.reporting.page.report_tables import View
from sweep.schema import SKIP_KINDS, Status

_STATES = {Status.PENDING: "still pending", Status.FAILED: "failed"}
_MOST_NAMED = 12


def absences(cells: Cells, measure: Measure, view: View) -> Iterator[ReportItem]:
    """A remark for the datasets that have no result for one reason, and for the algorithms."""
    rows = cells.within({axis: cells.coordinate(axis) == label for axis, label in view._asdict().items()})
    done, reasons = cells.present(rows & cells.done, "dataset", "algorithm"), _reasons(cells, rows)
    datasets = of_its_tasks(cells, measure)
    gaps: dict[tuple[str, int], list[int]] = {}
    for d, a in np.argwhere(~done & datasets[:, None]).tolist():
        gaps.setdefault((reasons[d, a], a), []).append(d)
    alike: dict[tuple[str, tuple[int, ...]], list[int]] = {}
    for (reason, a), places in gaps.items():
        alike.setdefault((reason, tuple(places)), []).append(a)
    for (reason, lacking), algorithms in alike.items():
        labels = cells.coordinate("dataset")[list(lacking)]
        whose = f" for {names(cells.coordinate('algorithm')[algorithms], _MOST_NAMED)}"
        whose = "" if len(algorithms) == done.shape[1] else whose
        where = "" if whose and len(lacking) == datasets.sum() else f" on {names(labels, _MOST_NAMED)}"
        name = "algorithms" if done[list(lacking)].any(axis=1).all() else "datasets"
        notes = [f"No {metric_title(measure.name)}{whose}{where}: {reason}."]
        yield ReportItem("absent", name, "", None, (measure.name,), *view, notes, datasets=tuple(labels))


def _reasons(cells: Cells, rows: Mask) -> NDArray[np.object_]:
    """By dataset and algorithm, why these cells of one view have no result. A later reason outweighs an earlier."""
    found = np.full((cells.size("dataset"), cells.size("algorithm")), "not requested", object)
    found[cells.present(rows, "dataset", "algorithm")] = "skipped"
    of_noise = {}
    for reason, skipped in cells.grouped("reason", rows & ~cells.skipped_for("split")).items():
        words, is_of_noise = _worded(cells, reason, int(skipped.argmax()))
        found[cells.present(skipped, "dataset", "algorithm")] = words
        if is_of_noise:
            of_noise[reason] = cells.present(skipped, "dataset"), words
    for datasets, words in of_noise.values():  # which holds for every algorithm
        found[datasets] = words
    pending, failed = (cells.present(rows & (cells.state == state), "dataset", "algorithm") for state in _STATES)
    found[pending], found[failed] = _STATES.values()
    found[pending & failed] = " or ".join(_STATES.values())
    return found


def _worded(cells: Cells, reason: str, row: int) -> tuple[str, bool]:
    """Without the method's name where many share the reason, so that they share a remark; and if it is the noise's."""
    kind, (method, _, task) = SKIP_KINDS[cells.values("skip_kind")[row]], reason.rpartition(" is for ")
    if kind == "ratio":
        return "skipped, as the method runs at K/N = 1 only", False
    if kind == "task" and method:
        is_noise = method == cells.coordinate("noise_model")[cells.values("noise")[row]]
        return f"skipped, as {'this kind of noise' if is_noise else 'the method'} is for {task}", is_noise
    return f"skipped {reason}" if kind == "unknown" else f"skipped, as {reason}", kind == "noise"


def incompleteness(cells: Cells) -> str:
    """A template. It is empty if every cell that applies is done."""
    too_few, throughout = cells.expected & (cells.state == Status.SKIPPED), _skipped_throughout(cells)
    of_space = " or for their space" if (too_few & with_fitted_space(cells)).any() else ""
    kinds = [
        *((words, "", cells.state == state) for state, words in _STATES.items()),
        (f"skipped for too few rows{of_space}", "", too_few),
        ("skipped in every split", f"{names(cells.named(throughout, 'algorithm'), 4)} ", throughout),
    ]
    parts = [
        f"{rows.sum():,} {words} ({whose}on {names(cells.named(rows, 'dataset'), 4)})"
        for words, whose, rows in kinds
        if rows.any()
    ]
    if not parts:
        return ""
    total = counted(int((cells.expected | throughout).sum()), "cell")
    sentences = [f"Incomplete: of {total}, {' and '.join(parts)}. Only finished cells count."]
    if (left := left_behind(cells)) and not left.is_all:
        sentences += [left.sentence, f"To leave them out of the report, give --spec, or `{left.way_out('')}`."]
    return " ".join(sentences)


def _skipped_throughout(cells: Cells) -> Mask:
    """The cells of algorithms that suit a dataset and ratio, and yet are skipped there in every split."""
    rows = cells.skipped_for("size", "run") & ~cells.expected
    # An old cube does not say what a user's method is for. It suits a task and ratio at which it has run.
    for task in set(cells.coordinate("task")) if (unknown := cells.skipped_for("unknown")).any() else ():
        of_task = cells.within({"dataset": cells.coordinate("task") == task})
        runs = cells.present(of_task & cells.expected, "ratio", "algorithm")
        rows |= unknown & of_task & runs[cells.values("ratio"), cells.values("algorithm")]
    return rows
