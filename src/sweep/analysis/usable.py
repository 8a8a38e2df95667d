"""The scores that a table can use, with a note on each kind of cell that has none."""

from collections.abc import Iterator, Sequence

import numpy as np

from sweep.analysis.left_out import left_behind, never_ran, skips_by_reason
from sweep.analysis.log import Log
from sweep.analysis.notes import Note, caution, names
from sweep.analysis.spaces import dataset_space_note, spaces_of
from sweep.arrays import Floats, Mask
from sweep.cell_table.measures import Measure
from sweep.cell_table.prototypes import filters_of, nothing_to_measure
from sweep.cell_table.scoring import of_its_tasks, score
from sweep.cell_table.table import Cells, Keep
from sweep.errors import InputError, counted, listing
from sweep.methods.hubness import ALL_DIAGNOSTICS, DIAGNOSTICS
from sweep.methods.selectors import SELECTORS
from sweep.metrics import PREDICTION_METRICS, SelectionMetric
from sweep.schema import Status, is_record


def applicable(cells: Cells, measures: Sequence[Measure], keep: Keep, log: Log) -> Iterator[tuple[Measure, Mask]]:
    """Each measure, with the chosen cells of its tasks of which a score is expected."""
    chosen, covered = keep["dataset"] & all(cells.shape), of_its_tasks(cells, *measures)
    keep = keep | {"dataset": chosen & covered}
    rows = cells.within(keep) & cells.expected
    log.notes += never_ran(cells, keep)
    if left := left_behind(cells, rows):
        log.warnings.append(Note(left.advice(log.command), "gap"))
    for measure in measures:
        fits = of_its_tasks(cells, measure)
        if measure.named and (chosen & ~fits).any():
            others = cells.coordinate("dataset")[chosen & ~fits]
            if not (chosen & fits).any():
                usable = [name for name, metric in PREDICTION_METRICS.items() if metric.task not in measure.tasks]
                raise InputError(
                    f"{measure.name} does not apply to {listing(others, 12)}. Use one of: {listing(usable)}."
                )
            if (chosen & ~covered).any():
                log.note(f"{measure.name} does not apply to {names(others, 12)}.")
        if (own := rows & cells.within({"dataset": fits})).any():
            yield measure, own


def usable_scores(cells: Cells, measure: Measure, rows: Mask, log: Log, finite: bool = False) -> Floats:
    """NaN outside the given cells, and where one has no usable score. Those are named in a warning."""
    found = score(cells, measure, rows & cells.done)
    scored = rows & cells.done & (np.isfinite(found.values) if finite else ~np.isnan(found.values))
    if (missing := measurable(cells, measure, rows, log) & ~scored).any():
        kinds = _unfinished(cells, missing)
        kinds |= {f"with {measure.name} undefined, as {reason}": own for reason, own in found.undefined.items()}
        kinds[f"with {measure.name} {'undefined or infinite' if finite else 'undefined'}"] = cells.done
        log.warnings += _missing(cells, measure.name, missing, kinds)
    log.used(cells, scored)
    if measure.metric and measure.metric.note and scored.any():
        log.note(measure.metric.note)
    if measure.variable in DIAGNOSTICS and (rows & _with_space(cells)).any():
        log.note(dataset_space_note([measure.name]))
    if measure.variable in ALL_DIAGNOSTICS and "hubness_k" in cells.axes:
        _warn_of_differing_k(cells, measure.name, scored, log)
    if measure.needs_noise and isinstance(measure.metric, SelectionMetric):
        _note_two_stages(cells, scored, log)
    return np.where(scored, found.values, np.nan)


def measurable(cells: Cells, measure: Measure, rows: Mask, log: Log) -> Mask:
    """Without those in which the measure has nothing to measure, as a note says."""
    void = nothing_to_measure(cells, measure.metric, rows)
    if is_record(measure.name) and measure.variable:
        recording = cells.present(~np.isnan(cells.values(measure.column)), "algorithm")
        silent = rows & cells.done & ~cells.within({"algorithm": recording})
        void = {"the algorithm does not record it": silent} if silent.any() else {}
    for reason, undefined in void.items():
        log.note(f"{measure.name} is undefined where {reason}. Those cells are left out.")
        rows = rows & ~undefined
    return rows


def _with_space(cells: Cells) -> Mask:
    return cells.within({"algorithm": np.array(["space" in one for one in cells.definitions("algorithm")], bool)})


def with_fitted_space(cells: Cells) -> Mask:
    """A run can skip these cells for their space, and not only for too few rows."""
    is_fitted = ["transform" in space or "hubness_reduction" in space for space in spaces_of(cells)]
    return cells.within({"algorithm": np.array(is_fitted, bool)})


def _unfinished(cells: Cells, rows: Mask) -> dict[str, Mask]:
    kinds = {"failed": cells.state == Status.FAILED, "pending": cells.state == Status.PENDING}
    for reason, skipped in skips_by_reason(cells, rows).items():
        kinds[f"skipped for too few rows, as {reason}"] = skipped & ~with_fitted_space(cells)
        kinds[f"skipped, as {reason}"] = skipped
    return kinds | {"skipped for too few rows": cells.state == Status.SKIPPED}


def _missing(cells: Cells, name: str, missing: Mask, kinds: dict[str, Mask]) -> Iterator[Note]:
    """A cell is of the first kind that fits it."""
    axes = ("dataset", "split", "ratio", cells.contenders, "noise")
    for words, of_kind in kinds.items():
        of_kind, missing = missing & of_kind, missing & ~of_kind
        if len(rows := np.flatnonzero(of_kind)):
            first = ["/".join(str(cells.coordinate(axis)[cells.values(axis)[i]]) for axis in axes) for i in rows[:3]]
            examples = ", ".join(first) + (", ..." if len(rows) > 3 else "")
            text = f"{name}: n is lower where cells are missing: {counted(len(rows), 'cell')} {words} ({examples})."
            if len(rows) > 3:
                text += f" They are of {names(cells.named(of_kind, cells.contenders), 12)}."
            yield Note(text, "caution" if cells.done[rows[0]] else "gap")


def _warn_of_differing_k(cells: Cells, name: str, rows: Mask, log: Log) -> None:
    ks, datasets = cells.coordinate("hubness_k")[cells.present(rows, "dataset")], cells.named(rows, "dataset")
    if len(distinct := np.unique(ks[ks > 0])) > 1:
        places = "; ".join(f"k = {k:g} on {names(datasets[ks == k], 4)}" for k in distinct)
        log.warnings.append(caution(f"the values of {name} are not comparable across datasets: {places}."))


def _note_two_stages(cells: Cells, rows: Mask, log: Log) -> None:
    """If some of the cells have a filter and, after it, a selector that may remove more."""
    own_size = [name not in SELECTORS or SELECTORS[name].chooses_size for name in cells.coordinate("selector")]
    selects = (cells.by_row("ratio") < 1) | cells.within({"algorithm": np.array(own_size, bool)})
    if (both := rows & selects & cells.within({"algorithm": np.array(filters_of(cells), bool)})).any():
        log.note(
            "Every training row that is no prototype counts as removed, whether the filter or the selector dropped "
            f"it: {names(cells.named(both, cells.contenders), 6)}. To score a filter alone, run it without a selector."
        )
