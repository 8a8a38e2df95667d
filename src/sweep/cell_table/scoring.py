"""The score of each cell under a measure: as stored, or computed from its counts or its predictions."""

from contextlib import nullcontext

import numpy as np

from sweep.arrays import Mask
from sweep.cell_table.lists import require_lists
from sweep.cell_table.measures import Measure
from sweep.cell_table.prototypes import score_selection
from sweep.cell_table.rescoring import rescore
from sweep.cell_table.table import Cells
from sweep.cell_table.values import CellValues
from sweep.errors import InputError
from sweep.methods.hubness import ALL_DIAGNOSTICS
from sweep.metrics import DetectionMetric, Metric, SelectionMetric
from sweep.schema import AWAITED, DIAGNOSTICS_K, TIMES, TOTAL_TIME

NOT_DIAGNOSED_YET = "hubness_k or sweep has changed, and no run has computed their diagnostics since"


def of_its_tasks(cells: Cells, *measures: Measure) -> Mask:
    """The datasets that one of the measures is for."""
    tasks = {task for measure in measures for task in measure.tasks}
    return np.array([task in tasks for task in cells.coordinate("task")], bool)


def gaps(cells: Cells, measure: Measure) -> Mask:
    """The done cells of its task for which a stored metric has no value, which depends on the version that ran them."""
    if not isinstance(measure.metric, Metric) or measure.variable is None:
        return np.zeros(len(cells), bool)
    of_task = cells.within({"dataset": of_its_tasks(cells, measure)})
    return np.asarray(np.isnan(cells.values(measure.column)) & cells.done & of_task)


def score(cells: Cells, measure: Measure, rows: Mask) -> CellValues:
    """For at least the given done cells."""
    if measure.variable is not None or cells.has(measure.column):
        stored = _stored(cells, measure)
        if cells.entries is None or not cells.has("test_start") or not gaps(cells, measure).any():
            return stored
    elif isinstance(measure.metric, SelectionMetric):
        return score_selection(cells, measure.metric, rows)
    else:
        stored = CellValues(np.full(len(cells), np.nan))
    need, absent = (
        f"{measure.name} is computed from the stored predictions",
        np.isnan(stored.values) & ~stored.explained,
    )
    require_lists(cells, rows & absent, need)
    if cells.entries is None:  # and so no cell is wanted
        return stored
    if not cells.has("test_start"):
        raise InputError(f"{need}, and this cube was run with predictions = false.")
    from sweep.plugins.sources import importable

    with nullcontext() if measure.files is None else importable(measure.files):
        computed = rescore(cells, measure, rows & absent)
    return CellValues(np.where(absent, computed.values, stored.values), stored.undefined | computed.undefined)


def with_scores(cells: Cells, measure: Measure, rows: Mask) -> Cells:
    """With the scores of these done cells in a column, so that no later `score` computes them or needs the store."""
    if measure.variable is not None and not gaps(cells, measure).any():
        return cells
    return cells.assign(**score(cells, measure, rows).as_columns(measure.column))


def _stored(cells: Cells, measure: Measure) -> CellValues:
    found = CellValues.in_column(cells, measure.column)
    if measure.variable in ALL_DIAGNOSTICS:
        found.leave_out(awaits_diagnostics(cells), NOT_DIAGNOSED_YET)
    if measure.variable in TIMES:
        found.leave_out(~are_timed(cells), "they were run without timed = true")
    if isinstance(measure.metric, DetectionMetric) and cells.has("n_suspicions"):
        found.leave_out(cells.values("n_suspicions") < 0, "an earlier version ran them. Run them with --recompute")
    return found


def awaits_diagnostics(cells: Cells) -> Mask:
    return cells.values(DIAGNOSTICS_K) == AWAITED if cells.has(DIAGNOSTICS_K) else np.zeros(len(cells), bool)


def are_timed(cells: Cells) -> Mask:
    """The cells that were computed alone. No other has times that can be compared."""
    return ~np.isnan(cells.values(TOTAL_TIME)) if cells.has(TOTAL_TIME) else np.zeros(len(cells), bool)


def require_times(cells: Cells) -> None:
    if not are_timed(cells).any():
        raise InputError(
            "None of these cells was timed. Cells share work, so their times can be compared only if each is computed "
            "alone: put timed = true at the top of the spec, and run it with --recompute."
        )
