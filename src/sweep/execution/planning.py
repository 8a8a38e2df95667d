"""Which of a grid's cells a run must compute, given what the cube holds."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Mask
from sweep.cube.chunks import finished
from sweep.cube.integrity.inspection import Inspection
from sweep.cube.matching import diagnostics_differ, match_labels
from sweep.cube.writer import RunSetup
from sweep.errors import InputError, counted, listing
from sweep.grid import Grid
from sweep.schema import Label, Status
from sweep.spec.limits import check_cell_count


@dataclass(frozen=True)
class Plan:
    """What a run will do to a cube."""

    grid: Grid
    target: RunSetup
    # Why results that the cube holds cannot stay. Unless it is told to recompute, a run refuses.
    objections: list[str]
    n_lost: int  # finished cells that recomputing discards
    skip_reasons: Counter[str]  # of the grid's cells that an earlier run has skipped, and that stay so
    undiagnosed: Mask  # the cube's done cells that lack their diagnostics once the run has begun
    diagnostic_changes: list[str]  # in words

    @property
    def status(self) -> NDArray[np.int8]:
        """Of the grid's cells, in the spec's order."""
        return self.target.status[np.ix_(*self.target.positions)]

    @property
    def todo(self) -> Mask:
        return np.asarray(self.status == Status.PENDING)

    @cached_property
    def to_diagnose(self) -> Mask:
        """The grid's cells that are done, and of which the run computes only the diagnostics."""
        return np.asarray(self.undiagnosed[np.ix_(*self.target.positions)] & self.grid.applies)

    @property
    def diagnostics_notes(self) -> list[str]:
        notes, n_cells = [*self.diagnostic_changes], int(self.to_diagnose.sum())
        if n_cells:
            cells = counted(n_cells, "done cell")
            notes.append(f"Only the hubness diagnostics of {cells} are computed again; their other results stay.")
        if n_others := int(self.undiagnosed.sum()) - n_cells:
            cells = counted(n_others, "done cell")
            notes.append(f"No diagnostics for {cells} outside this spec, until a spec asks for those cells again.")
        return notes

    def refusal(self, store: str) -> InputError:
        reasons = "".join(f"\n  - {reason}" for reason in self.objections[:20])
        return InputError(
            f"{store} holds results that do not match this run:{reasons}\n"
            "Add --recompute (in Python, recompute=True) to discard and redo the "
            f"{counted(self.n_lost, 'affected cell')}, or choose another --store."
        )


def make_plan(grid: Grid, found: Inspection | None, recompute: bool = False, retry_failed: bool = False) -> Plan:
    """Masks of the whole cube start as zeros and are written only where true, since only that takes memory."""
    found = found or Inspection.of_no_cube()
    reasons = {name: correction.reason for name, correction in grid.corrections.items()}
    match = match_labels(found.manifest, grid, finished(found.status), reasons)
    shape = tuple(map(len, match.labels.values()))
    check_cell_count("With what the store holds already, the cube", shape)
    old_region, grid_region = tuple(map(slice, found.status.shape)), np.ix_(*match.positions)
    requested = np.zeros(shape, bool)
    requested[grid_region] = True

    reset = match.outdated
    reset[found.damaged_cells] = True
    if recompute and grid.spec.predictions:
        reset[found.without_rows & requested[old_region]] = True
    status = np.full(shape, Status.NOT_REQUESTED, np.int8)
    old_status = status[old_region]
    old_status[...] = found.status
    old_status[reset & (old_status != Status.NOT_REQUESTED)] = Status.PENDING
    old_status[match.gained_folds & (old_status == Status.SKIPPED)] = Status.PENDING
    with_reason, skipped_by_run = np.nonzero(found.skip_reasons >= 0), np.zeros(shape, bool)
    skipped_by_run[with_reason] = True
    status[grid_region] = _requested_status(grid, status[grid_region], skipped_by_run[grid_region], retry_failed)

    datasets = list(zip(found.manifest.labels["dataset"], match.labels["dataset"], strict=False))
    rediagnosed = tuple(
        i for i, labels in enumerate(datasets) if diagnostics_differ(*labels) and (status[i] == Status.DONE).any()
    )
    undiagnosed = np.zeros(shape, bool)
    undiagnosed[old_region][found.diagnostics_pending & (old_status == Status.DONE)] = True
    for i in rediagnosed:
        undiagnosed[i][status[i] == Status.DONE] = True
    undiagnosed[[label["coordinates"].get("hubness_k") == 0 for label in match.labels["dataset"]]] = False
    changes = _diagnostic_changes([datasets[i] for i in rediagnosed])

    stay_skipped = requested[with_reason] & (status[with_reason] == Status.SKIPPED) & ~reset[with_reason]
    numbers, counts = np.unique(found.skip_reasons[with_reason][stay_skipped], return_counts=True)
    skips = Counter({found.manifest.skip_reasons[number]: int(n) for number, n in zip(numbers, counts, strict=True)})
    target = RunSetup(grid.protocol, match.labels, status, reset, match.positions, grid.spec.predictions, rediagnosed)
    n_lost = int(finished(found.status[reset]).sum())
    return Plan(grid, target, match.conflicts + found.damage, n_lost, skips, undiagnosed, changes)


def _diagnostic_changes(datasets: list[tuple[Label, Label]]) -> list[str]:
    """From the old and the new label of each dataset."""
    names: dict[str, list[str]] = {}
    for before, after in datasets:
        was, now = (label["coordinates"].get("hubness_k", "not set") for label in (before, after))
        change = "the code of the diagnostics has changed" if was == now else f"hubness_k was {was} and is now {now}"
        names.setdefault(change + (", which discards the diagnostics" if now == 0 else ""), []).append(after["label"])
    return [f"{listing(datasets, 5)}: {change}." for change, datasets in names.items()]


def _requested_status(
    grid: Grid, before: NDArray[np.int8], skipped_by_run: Mask, retry_failed: bool
) -> NDArray[np.int8]:
    stays = before == Status.DONE
    if not retry_failed:
        stays |= before == Status.FAILED
    # Whether such a selector, or an inner fold, leaves too few prototypes is known only once it has run, and an
    # earlier version stored no reason.
    late = [[algorithm.may_be_skipped_late] for algorithm in grid.spec.algorithms]
    stays |= (before == Status.SKIPPED) & (skipped_by_run | late)
    return np.where(stays, before, np.where(grid.applies, np.int8(Status.PENDING), np.int8(Status.SKIPPED)))
