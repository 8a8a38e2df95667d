"""Which of a grid's cells a run must compute, given what the cube holds."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Ints, Mask
from sweep.cube.chunks import finished
from sweep.cube.integrity.inspection import Inspection
from sweep.cube.integrity.renewal import Skips
from sweep.cube.matching import Change, diagnostics_differ, match_labels
from sweep.cube.writer import RunSetup
from sweep.errors import InputError, counted, listing
from sweep.grid import Grid
from sweep.schema import Label, Status
from sweep.spec.limits import check_cell_count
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
        return np.asarray(self.status == Status.PENDING)

    @cached_property
    def to_diagnose(self) -> Mask:
        """The grid's cells that are done, and of which the run computes only the diagnostics."""
        return np.asarray(self.undiagnosed[np.ix_(*self.target.positions)] & self.grid.applies)

    @property
    def notes(self) -> list[str]:
        notes = [f"Results are kept for {_with_count(change)}." for change in self.kept] + self.diagnostic_changes
        n_cells = int(self.to_diagnose.sum())
        if n_cells:
            cells = counted(n_cells, "done cell")
            notes.append(f"Only the hubness diagnostics of {cells} are computed again; their other results stay.")
        if n_others := int(self.undiagnosed.sum()) - n_cells:
            cells = counted(n_others, "done cell")
            notes.append(f"No diagnostics for {cells} outside this spec, until a spec asks for those cells again.")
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
            lines.append("--keep-results is for changes of code, and not for other data, seeds or splits, or damage.")
        return InputError("\n".join([*lines, "Another --store leaves this one as it is."]))


def _with_count(change: Change) -> str:
    return f"{change} ({counted(change.n_cells, 'cell')})"


def make_plan(
    grid: Grid,
    found: Inspection | None,
    recompute: bool = False,
    retry_failed: bool = False,
    keep_results: bool = False,
) -> Plan:
    """Masks of the whole cube start as zeros and are written only where true, since only that takes memory."""
    found = found or Inspection.of_no_cube()
    codes = Design.of(grid.spec).outside_code
    match = match_labels(found.manifest, grid, finished(found.status), grid.reasons, keep_results, codes)
    shape = tuple(map(len, match.labels.values()))
    check_cell_count("With what the store holds already, the cube", shape)
    old_region, grid_region = tuple(map(slice, found.status.shape)), np.ix_(*match.positions)
    requested = np.zeros(shape, bool)
    requested[grid_region] = True

    reset = match.outdated
    reset[found.damaged_cells] = True
    if recompute and grid.spec.predictions:
        reset[found.without_rows & requested[old_region]] = True
    if recompute and grid.spec.timed:
        reset[found.untimed & requested[old_region]] = True
    status = np.full(shape, Status.NOT_REQUESTED, np.int8)
    old_status = status[old_region]
    old_status[...] = found.status
    old_status[reset & (old_status != Status.NOT_REQUESTED)] = Status.PENDING
    old_status[match.gained_folds & (old_status == Status.SKIPPED)] = Status.PENDING
    skipped = np.nonzero((old_status == Status.SKIPPED) & requested[old_region])
    stored = found.skip_reasons.take(np.ravel_multi_index(skipped, found.status.shape))
    reasons = found.manifest.skip_reasons
    by_run = np.array([*(reason.kind == "run" for reason in reasons), False])[stored]
    # A skip that the planner no longer makes, or now has another reason for, is decided afresh.
    in_grid = tuple(_inverse(along, n)[i] for along, n, i in zip(match.positions, shape, skipped, strict=True))
    as_stored = [reasons.index(reason) if reason in reasons else len(reasons) for reason in grid.skips.reasons]
    is_stale = ~by_run & (np.array([*as_stored, len(reasons)])[grid.skips.codes[in_grid]] != stored)
    stale = tuple(index[is_stale] for index in skipped)
    reset[stale], status[stale] = True, Status.PENDING
    counts = np.bincount(stored[by_run], minlength=len(reasons))
    skip_counts = Counter({reason.text: int(n) for reason, n in zip(reasons, counts, strict=True) if n})

    before = status[grid_region]
    is_open = (before != Status.DONE) & (before != Status.SKIPPED) & ((before != Status.FAILED) | retry_failed)
    status[grid_region] = np.where(
        is_open, np.where(grid.applies, np.int8(Status.PENDING), np.int8(Status.SKIPPED)), before
    )
    newly = np.nonzero(is_open & ~grid.applies)
    places = np.ravel_multi_index([along[i] for along, i in zip(match.positions, newly, strict=True)], shape)
    used, codes = np.unique(grid.skips.codes[newly], return_inverse=True)
    skips = Skips(np.asarray(places), codes.astype(np.int32), [grid.skips.reasons[i] for i in used])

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

    kept = tuple(change.as_kept(found.manifest.runs) for change in match.kept)
    target = RunSetup(
        grid.protocol, match.labels, status, reset, match.positions, grid.spec.predictions, skips, rediagnosed, kept
    )
    n_lost = int(finished(found.status[reset]).sum())
    return Plan(grid, target, match.changes, match.kept, found.damage, n_lost, skip_counts, undiagnosed, changes)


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
