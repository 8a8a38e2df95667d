"""Which of a grid's cells a run must compute, given what the cube holds."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Floats, Ints, Mask
from sweep.errors import InputError, counted, listing
from sweep.execution.wall_time import may_fit
from sweep.grid import Grid
from sweep.schema import SPENT_TIME, Cause, Label, SkippedCells, Status
from sweep.spec.limits import check_cell_count
from sweep.store.chunks import finished
from sweep.store.inspection import Inspection
from sweep.store.matching import Change, diagnostics_differ, gained_folds, match_labels, moved_places
from sweep.store.writer import RunSetup
from sweep.trial.block import Design

_MOST_OBJECTIONS = 20


@dataclass(frozen=True)
class Plan:
    """What a run will do to a cube."""

    grid: Grid
    target: RunSetup
    changes: list[Change]  # that outdate finished cells
    kept: list[Change]  # that were accepted as harmless
    damage: list[str]
    n_lost: int  # finished cells that recomputing discards
    skip_reasons: Counter[str]  # of the grid's cells that an earlier run has skipped, and that stay so
    undiagnosed: Mask  # the cube's done cells that lack their diagnostics once the run has begun
    diagnostic_changes: list[str]  # in words
    chosen: Mask  # the grid's cells that this run is about; the others stay as they are, or pending
    measured: tuple[
        Ints, Floats, Floats
    ]  # the grid's cells that the cube has times of, with `time_spent` and `time_own`
    wall_time: float | None  # of the batch jobs that compute

    @property
    def objections(self) -> list[str]:
        """Why results that the cube holds cannot stay. Unless it is told to recompute, a run refuses."""
        return [*map(_with_count, self.changes), *self.damage]

    @property
    def status(self) -> NDArray[np.int8]:
        """Of the grid's cells, in the spec's order."""
        return self.target.status[np.ix_(*self.target.positions)]

    @property
    def todo(self) -> Mask:
        return np.asarray((self.status == Status.PENDING) & self.chosen)

    @cached_property
    def to_diagnose(self) -> Mask:
        """The grid's cells that are done, and of which the run computes only the diagnostics."""
        return np.asarray(self.undiagnosed[np.ix_(*self.target.positions)] & self.grid.applies & self.chosen)

    @property
    def notes(self) -> list[str]:
        notes = [f"Results are kept for {_with_count(change)}." for change in self.kept] + self.diagnostic_changes
        n_cells = int(self.to_diagnose.sum())
        if n_cells:
            cells = counted(n_cells, "done cell")
            notes.append(f"Only the hubness diagnostics of {cells} are computed again; their other results stay.")
        if n_others := int(
            self.undiagnosed.sum() - self.undiagnosed[np.ix_(*self.target.positions)][self.grid.applies].sum()
        ):
            cells = counted(n_others, "done cell")
            notes.append(f"No diagnostics for {cells} outside this spec. To get them, run a spec that has those cells.")
        return notes

    def refusal(self, store: str, command: str = "") -> InputError:
        """`command` is the one that was refused, if it came from a shell."""

        def way_on(option: str, purpose: str) -> str:
            if command:
                return f"Add {option} {purpose}:\n  {command} {option}"
            return f"Add {option} (in Python, {option[2:].replace('-', '_')}=True) {purpose}."

        lines = [f"{store} holds results that do not match this run:"]
        lines += [f"  - {reason}" for reason in self.objections[:_MOST_OBJECTIONS]]
        if len(self.objections) > _MOST_OBJECTIONS:
            lines.append(f"  - and {len(self.objections) - _MOST_OBJECTIONS:,} more")
        lines.append(way_on("--recompute", f"to discard and redo the {counted(self.n_lost, 'affected cell')}"))
        of_code = [change.difference.is_code for change in self.changes]
        if all(of_code) and not self.damage:
            lines.append(way_on("--keep-results", "to keep them, if the change is harmless"))
        elif any(of_code):
            lines.append("With --keep-results as well, those whose code alone has changed are kept.")
        else:
            lines.append("--keep-results does not help here: it accepts only changes of code.")
        return InputError("\n".join([*lines, "To leave this cube as it is, run the spec with another --store."]))


def _with_count(change: Change) -> str:
    return f"{change} ({counted(change.n_cells, 'cell')})"


def make_plan(
    grid: Grid,
    found: Inspection | None,
    recompute: bool = False,
    retry_failed: bool = False,
    keep_results: bool = False,
    chosen: Mask | None = None,
    wall_time: float | None = None,
) -> Plan:
    chosen = np.broadcast_to(True, grid.shape) if chosen is None else chosen
    found = found or Inspection.of_no_cube()
    codes = Design.of(grid.spec).outside_code
    match = match_labels(found.manifest, grid, finished(found.status), grid.reasons, keep_results, codes)
    shape = tuple(map(len, match.labels.values()))
    check_cell_count("With what the store holds already, the cube", shape)
    in_grid = [_inverse(along, length) for along, length in zip(match.positions, shape, strict=True)]

    def grid_places(places: Ints) -> Ints:
        return moved_places(places, found.status.shape, in_grid, grid.shape)

    reset = match.outdated
    reset.put(found.damaged, True)
    for redone, places in ((grid.spec.predictions, found.without_rows), (grid.spec.timed, found.untimed)):
        if recompute and redone:
            reset.put(places[grid_places(places) >= 0], True)
    for block in np.argwhere(gained_folds(found.manifest.labels, match.labels["dataset"])):
        reset[tuple(block)] |= found.status[tuple(block)] == Status.SKIPPED
    outdated_skips, skip_counts = _review_skips(grid, found.skipped, grid_places(found.skipped.places), reset, chosen)
    reset.put(outdated_skips, True)
    reset_places = np.flatnonzero(reset & (found.status != Status.NOT_REQUESTED))

    status = np.full(shape, Status.NOT_REQUESTED, np.int8)
    old_status = status[tuple(map(slice, found.status.shape))]
    old_status[...] = found.status
    old_status[np.unravel_index(reset_places, found.status.shape)] = Status.PENDING
    places, spent = grid_places(found.finished), found.values[SPENT_TIME]
    stays = (places >= 0) & ~reset.take(found.finished)
    has_time = stays & ~np.isnan(spent)
    measured = (
        np.array(np.unravel_index(places[has_time], grid.shape)),
        spent[has_time],
        found.values["time_own"][has_time],
    )
    retried = np.full(grid.shape, retry_failed)
    fitting = [may_fit(Cause(**cause), wall_time) for cause in found.manifest.failures]
    retried.put(places[stays & np.isin(found.values["failure"], np.flatnonzero(fitting))], True)
    before = status[np.ix_(*match.positions)]
    retried &= (before == Status.FAILED) & chosen
    is_open = (before == Status.PENDING) | (before == Status.NOT_REQUESTED) | retried
    before[is_open] = np.where(grid.applies[is_open], np.int8(Status.PENDING), np.int8(Status.SKIPPED))
    status[np.ix_(*match.positions)] = before
    skips = np.flatnonzero(is_open & ~grid.applies)
    places = moved_places(skips, grid.shape, match.positions, shape)
    skipped = SkippedCells(places, grid.skips.codes.take(skips), grid.skips.reasons)

    undiagnosed = np.zeros(shape, bool)  # which takes memory only where it is written
    undiagnosed[np.unravel_index(found.undiagnosed[~reset.take(found.undiagnosed)], found.status.shape)] = True
    changed = []
    for i, labels in enumerate(zip(found.manifest.labels["dataset"], match.labels["dataset"], strict=False)):
        if diagnostics_differ(*labels) and (status[i] == Status.DONE).any():
            undiagnosed[i] = status[i] == Status.DONE
            changed.append(labels)
    kept = tuple(change.as_kept(found.manifest.runs) for change in match.kept)
    target = RunSetup(
        grid.protocol,
        match.labels,
        status,
        match.positions,
        grid.spec.predictions,
        skipped,
        reset_places,
        np.flatnonzero(undiagnosed),
        kept,
    )
    undiagnosed[[label["coordinates"].get("hubness_k") == 0 for label in match.labels["dataset"]]] = False
    n_lost, changes = int(finished(found.status.take(reset_places)).sum()), _diagnostic_changes(changed)
    return Plan(
        grid,
        target,
        match.changes,
        match.kept,
        found.damage,
        n_lost,
        skip_counts,
        undiagnosed,
        changes,
        chosen,
        measured,
        wall_time,
    )


def _review_skips(
    grid: Grid, stored: SkippedCells, in_grid: Ints, reset: Mask, chosen: Mask
) -> tuple[Ints, Counter[str]]:
    """The skipped cells that the planner no longer skips for that reason, and a count of those that a run skipped."""
    asked = (in_grid >= 0) & ~reset.take(stored.places)
    by_run = np.array([reason.kind == "run" for reason in stored.reasons] + [False])[stored.codes]
    known = {reason: code for code, reason in enumerate(stored.reasons)}
    planned = np.array([known.get(reason, -2) for reason in grid.skips.reasons] + [-2])[grid.skips.codes.take(in_grid)]
    counts = np.bincount(stored.codes[asked & by_run & chosen.flat[in_grid]]).tolist()
    by_text = Counter({reason.text: n for reason, n in zip(stored.reasons, counts, strict=False) if n})
    return stored.places[asked & ~by_run & (planned != stored.codes)], by_text


def _diagnostic_changes(datasets: list[tuple[Label, Label]]) -> list[str]:
    """From the old and the new label of each dataset."""
    names: dict[str, list[str]] = {}
    for before, after in datasets:
        was, now = (label["coordinates"].get("hubness_k", "not set") for label in (before, after))
        change = "the code of the diagnostics has changed" if was == now else f"hubness_k was {was} and is now {now}"
        names.setdefault(change + (", which discards the diagnostics" if now == 0 else ""), []).append(after["label"])
    return [f"{listing(datasets, 5)}: {change}." for change, datasets in names.items()]


def _inverse(positions: Ints, length: int) -> Ints:
    inverse = np.full(length, -1)
    inverse[positions] = np.arange(len(positions))
    return inverse
