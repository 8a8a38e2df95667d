"""Setting a grid against what a cube already holds."""

from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass
from typing import Any

import numpy as np

from sweep.arrays import Ints, Mask
from sweep.cube.chunks import finished
from sweep.cube.damage import Survey
from sweep.cube.writer import Target
from sweep.errors import InputError, counted, listing
from sweep.grid import Grid
from sweep.schema import DIMENSIONS, Label, Status
from sweep.spec.limits import check_cell_count


@dataclass(frozen=True)
class Plan:
    grid: Grid
    target: Target
    # Why results that the cube holds cannot stay. Unless it is told to recompute, a run refuses.
    objections: list[str]
    n_lost: int  # finished cells that recomputing discards

    @property
    def status(self) -> Any:
        """Of the grid's own cells, in the spec's order."""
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


def make_plan(grid: Grid, found: Survey | None, recompute: bool = False, retry_failed: bool = False) -> Plan:
    stored: dict[str, list[Label]] = found.manifest.labels if found else {dimension: [] for dimension in DIMENSIONS}
    old_status = found.status if found else np.empty((0,) * len(DIMENSIONS), np.int8)
    held = finished(old_status)
    reset = np.zeros(old_status.shape, bool)
    outdated: dict[str, list[str]] = defaultdict(list)

    def outdate(cells: Any, what: str, changes: list[str]) -> None:
        if changes:
            reset[cells] = True
            if held[cells].any():
                outdated["; ".join(changes)].append(what)

    if found and found.manifest.protocol:
        outdate(..., "seed and splits", _changes(found.manifest.protocol, grid.protocol))
    labels, positions = {}, []
    for axis, dimension in enumerate(DIMENSIONS):
        labels[dimension], own = _merged(stored[dimension], grid.labels[dimension])
        positions.append(own)
        for i, (old, new) in enumerate(zip(stored[dimension], labels[dimension], strict=False)):
            cells, what = (slice(None),) * axis + (i,), f"{dimension} {old['label']}"
            outdate(cells, what, _changes(old, new, ignored=grid.corrections))
            for name in sorted(new["revisions"].keys() & grid.corrections.keys()):
                task, revision, reason = grid.corrections[name]
                if old["revisions"].get(name, 1) != revision:
                    datasets = [point["coordinates"]["task"] == task for point in stored["dataset"]]
                    of_task = np.zeros_like(reset)
                    of_task[cells] = True
                    of_task[np.logical_not(datasets)] = False
                    outdate(of_task, what, [f"on datasets for {task}, {reason}"])
    grown = _settle_folds(stored, labels)
    objections = [f"{listing(labels, 5)}: {changes}" for changes, labels in outdated.items()]
    if found and found.damage:
        reset |= found.damaged_cells
        objections += found.damage

    shape = tuple(map(len, labels.values()))
    check_cell_count("With what the store holds already, the cube", shape)
    status = np.full(shape, Status.NOT_REQUESTED, np.int8)
    old_region, own_region = tuple(map(slice, old_status.shape)), np.ix_(*positions)
    if found and recompute and grid.spec.predictions:
        requested = np.zeros(shape, bool)
        requested[own_region] = True
        reset |= found.without_rows & requested[old_region]
    status[old_region] = np.where(reset & (old_status != Status.NOT_REQUESTED), Status.PENDING, old_status)
    status[old_region][grown & (old_status == Status.SKIPPED)] = Status.PENDING
    before = status[own_region]
    stays = (before == Status.DONE) | ((before == Status.FAILED) & (not retry_failed))
    # Whether such a selector, or an inner fold, leaves too few prototypes is known only once it has run.
    late = [[algorithm.may_lack_rows] for algorithm in grid.spec.algorithms]
    stays |= (before == Status.SKIPPED) & late
    status[own_region] = np.where(stays, before, np.where(grid.applies, Status.PENDING, Status.SKIPPED))
    target = Target(grid.protocol, labels, status, reset, positions, grid.spec.predictions)
    return Plan(grid, target, objections, int((reset & held).sum()))


def _merged(stored: list[Label], wanted: list[Label]) -> tuple[list[Label], Ints]:
    """The axis with new labels appended, and where the wanted ones are in it."""
    merged = {point["label"]: point for point in (*stored, *wanted)}
    position = {label: i for i, label in enumerate(merged)}
    return list(merged.values()), np.array([position[point["label"]] for point in wanted])


def _settle_folds(stored: dict[str, list[Label]], labels: dict[str, list[Label]]) -> Mask:
    """Remember the ready-made folds that a dataset no longer lists. Returns the stored cells of those it gained."""
    grown = np.zeros([len(stored[dimension]) for dimension in DIMENSIONS], bool)
    for i, (old, new) in enumerate(zip(stored["dataset"], labels["dataset"], strict=False)):
        before, after = old["definition"].get("given_folds", {}), new["definition"].get("given_folds", {})
        grown[i, [split["label"] in after.keys() - before.keys() for split in stored["split"]]] = True
        if before.keys() - after.keys() and not _changes(old, new):
            labels["dataset"][i] = {**new, "definition": new["definition"] | {"given_folds": before | after}}
    return grown


def _shown(definition: dict[str, Any], key: str) -> str:
    return repr(definition[key]) if key in definition else "not set"


def _changes(old: Any, new: Any, ignored: Container[str] = ()) -> list[str]:
    if old == new:
        return []
    changes = []
    before, after = old["definition"], new["definition"]
    for key in dict.fromkeys([*before, *after]):
        if key == "given_folds":  # which may come and go
            changed = [fold for fold, own in after.get(key, {}).items() if before.get(key, {}).get(fold, own) != own]
            changes += [f"the files of {listing(changed)} have changed"] * bool(changed)
        elif before.get(key) != after.get(key) and key != "classes":
            was = f"{key} was {_shown(before, key)} and is now {_shown(after, key)}"
            changes.append("its content has changed" if key == "fingerprint" else was)
    before, after = old["revisions"], new["revisions"]
    for key in before.keys() & after.keys():
        if before[key] != after[key] and key not in ignored:
            changes.append(f"the code of {key} has changed (revision {before[key]}, now {after[key]})")
    return changes
