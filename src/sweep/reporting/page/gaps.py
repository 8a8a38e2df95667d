"""What a view or a whole report lacks, and why."""

import numpy as np

from sweep.analysis.left_out import left_behind
from sweep.analysis.notes import names
from sweep.analysis.usable import with_fitted_space
from sweep.arrays import Mask
from sweep.cell_table.measures import Measure
from sweep.cell_table.scoring import of_its_tasks
from sweep.cell_table.table import Cells
from sweep.errors import counted, listing
from sweep.reporting.page.report_tables import View
from sweep.schema import Status


def why_absent(cells: Cells, measure: Measure, view: View) -> str:
    """For a view in which no cell applies."""
    place = {axis: np.asarray(cells.coordinate(axis) == label) for axis, label in view._asdict().items()}
    reasons = cells.grouped("reason", cells.within(place | {"dataset": of_its_tasks(cells, measure)}))
    return f"Its cells are skipped: {listing(reasons, 2)}." if reasons else "No spec has asked for its cells."


def incompleteness(cells: Cells, with_failed: bool = True) -> str:
    """A template. It is empty if every cell that applies is done."""
    too_few, throughout = cells.expected & (cells.state == Status.SKIPPED), _skipped_throughout(cells)
    of_space = " or for their space" if (too_few & with_fitted_space(cells)).any() else ""
    kinds = [
        ("still pending", "", cells.state == Status.PENDING),
        ("failed", "", (cells.state == Status.FAILED) & with_failed),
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
