"""Which of a grid's cells a run must compute, given what the cube holds."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Mask
from sweep.cube.chunks import finished
from sweep.cube.integrity.inspection import Inspection
from sweep.cube.matching import match_labels
from sweep.cube.writer import RunSetup
from sweep.errors import InputError, counted
from sweep.grid import Grid
from sweep.schema import Status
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

    @property
    def status(self) -> NDArray[np.int8]:
        """Of the grid's cells, in the spec's order."""
        return self.target.status[np.ix_(*self.target.positions)]

    @property
    def todo(self) -> Mask:
        return np.asarray(self.status == Status.PENDING)

    def refusal(self, store: str) -> InputError:
        reasons = "".join(f"\n  - {reason}" for reason in self.objections[:20])
        return InputError(
            f"{store} holds results that do not match this run:{reasons}\n"
            f"Add --recompute to discard and redo the {counted(self.n_lost, 'affected cell')}, "
            "or choose another --store."
        )


def make_plan(grid: Grid, found: Inspection | None, recompute: bool = False, retry_failed: bool = False) -> Plan:
    found = found or Inspection.of_no_cube()
    old_status, held = found.status, finished(found.status)
    reasons = {name: correction.reason for name, correction in grid.corrections.items()}
    match = match_labels(found.manifest, grid, held, reasons)
    shape = tuple(map(len, match.labels.values()))
    check_cell_count("With what the store holds already, the cube", shape)
    old_region, grid_region = tuple(map(slice, old_status.shape)), np.ix_(*match.positions)
    requested = np.zeros(shape, bool)
    requested[grid_region] = True

    reset = match.outdated | found.damaged_cells
    if recompute and grid.spec.predictions:
        reset |= found.without_rows & requested[old_region]
    reopened = (reset & (old_status != Status.NOT_REQUESTED)) | (match.gained_folds & (old_status == Status.SKIPPED))
    status = np.full(shape, Status.NOT_REQUESTED, np.int8)
    status[old_region] = np.where(reopened, Status.PENDING, old_status)
    status[grid_region] = _requested_status(grid, status[grid_region], retry_failed)
    target = RunSetup(grid.protocol, match.labels, status, reset, match.positions, grid.spec.predictions)
    still_skipped = (requested & (status == Status.SKIPPED))[old_region] & ~reset & (found.skip_reasons >= 0)
    numbers, counts = np.unique(found.skip_reasons[still_skipped], return_counts=True)
    skips = Counter({found.manifest.skip_reasons[number]: int(n) for number, n in zip(numbers, counts, strict=True)})
    return Plan(grid, target, match.conflicts + found.damage, int((reset & held).sum()), skips)


def _requested_status(grid: Grid, before: NDArray[np.int8], retry_failed: bool) -> NDArray[np.int8]:
    stays = before == Status.DONE
    if not retry_failed:
        stays |= before == Status.FAILED
    # Whether such a selector, or an inner fold, leaves too few prototypes is known only once it has run.
    late = [[algorithm.may_lack_rows] for algorithm in grid.spec.algorithms]
    stays |= (before == Status.SKIPPED) & late
    return np.where(stays, before, np.where(grid.applies, np.int8(Status.PENDING), np.int8(Status.SKIPPED)))
