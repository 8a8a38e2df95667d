"""Finding one cell of a spec or a store, and computing it in this process."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from sweep.analysis.rerun_hints import SPEC_FORM, CellLabels, RerunHint, label_text
from sweep.arrays import Mask
from sweep.cell_table.building import of_labels
from sweep.cell_table.conditions import Where
from sweep.cell_table.loading import CubeLike, load, source_of
from sweep.cell_table.selecting import masks
from sweep.cell_table.table import Cells, crossed
from sweep.errors import InputError, counted, listing, warn
from sweep.execution.resuming import labels_of, spec_of_run
from sweep.grid import Grid
from sweep.methods.method import Unsuited
from sweep.schema import DIMENSIONS, Label, Status
from sweep.spec.load import PRESETS, Spec, SpecLike, load_spec
from sweep.store.matching import Change, Labels, match_labels
from sweep.trial.block import Cell, Design
from sweep.trial.cell_result import CellResult
from sweep.trial.one_cell import as_on_a_worker, stage_results

Position = tuple[int, ...]


def compute_cell(
    source: SpecLike | CubeLike, where: Where, hint: RerunHint, tell: Callable[[str, Any], None]
) -> CellResult:
    """`tell` gets each field of the result as soon as it is known."""
    if isinstance(source, xr.Dataset) or (not isinstance(source, Mapping) and _is_store(source)):
        grid, labels = _find_in_cube(source, where, hint)
    else:
        grid, labels = _find_in_spec(load_spec(source), where, hint)
    values: dict[str, Any] = {"where": dict(labels)}
    tell("where", values["where"])
    position = _position_in(grid.spec, labels)
    design, one = Design.of(grid.spec), Cell(*position[2:])
    try:
        if not grid.applies[position]:
            raise Unsuited(grid.why_skipped(position))
        with as_on_a_worker(design, one):
            for name, value in stage_results(grid.datasets[0], design, grid.spec.splits[position[1]], one):
                values[name] = value
                tell(name, value)
    except Unsuited as error:
        raise InputError(f"This cell is skipped: {error}.") from None
    return CellResult(**values)


def _is_store(source: str | os.PathLike[str]) -> bool:
    name = os.fspath(source)
    is_folder = name not in PRESETS and os.path.isdir(Path(name).expanduser())  # noqa: PTH112  (takes any name)
    return is_folder or "://" in name or name.endswith(".zarr")


def _grid_of_dataset(spec: Spec, name: str) -> Grid:
    """Reads no other dataset."""
    return Grid.of(replace(spec, sources=[source for source in spec.sources if source.name == name]))


def _position_in(spec: Spec, labels: CellLabels) -> Position:
    return tuple(along.index(labels[axis]) for axis, along in labels_of(spec).items())


def _find_in_spec(spec: Spec, where: Where, hint: RerunHint) -> tuple[Grid, CellLabels]:
    # Datasets go by their names alone, since their other coordinates are known only once they are read.
    unread = {"task": "", "n_rows": 0}
    datasets = [Label(label=source.name, definition={}, revisions={}, coordinates=unread) for source in spec.sources]
    labels = Grid(spec, []).labels | {"dataset": datasets}
    cells = of_labels(labels)
    cells = replace(cells, labels=cells.labels | {"dataset": cells.labels["dataset"][[]]})
    chosen = crossed(masks(cells, where))
    first = int(np.argmax(chosen.any(axis=(1, 2, 3, 4))))
    grid = _grid_of_dataset(spec, spec.sources[first].name)
    applies = np.ones(chosen.shape, bool)
    applies[first] = grid.applies[0]
    position = _only_cell(cells, chosen, applies, hint)
    if position[0] != first:
        grid = _grid_of_dataset(spec, spec.sources[position[0]].name)
    return grid, _labels_at(cells, position)


def _find_in_cube(store: CubeLike, where: Where, hint: RerunHint) -> tuple[Grid, CellLabels]:
    cells = load(store, optional=["run"])
    applies = cells.present(cells.state < Status.SKIPPED, *DIMENSIONS)
    position = _only_cell(cells, crossed(masks(cells, where)), applies, hint)
    labels, row = _labels_at(cells, position), int(cells.find(**dict(zip(DIMENSIONS, position, strict=True))))
    # A cell that no run has finished belongs to the latest one that asked for it.
    is_finished = row >= 0 and cells.state[row] in (Status.DONE, Status.FAILED)
    own_run = cells.values("run")[row] if is_finished and cells.has("run") else -1
    for entry in [cells.attrs["runs"][own_run]] if own_run >= 0 else reversed(cells.attrs["runs"]):
        try:
            spec = spec_of_run(entry, hint.source or (source_of(store) if isinstance(store, xr.Dataset) else None))
        except InputError:
            if entry.get(SPEC_FORM) == "objects":
                raise _not_kept(labels) from None
            raise
        if all(labels[axis] in along for axis, along in labels_of(spec).items()):
            grid = _grid_of_dataset(spec, labels["dataset"])
            _warn_of_changes(cells, grid, labels, is_done=is_finished and bool(cells.done[row]))
            return grid, labels
    raise InputError("No run of this cube has asked for that cell. Give a spec that has it, in place of the store.")


def _not_kept(labels: CellLabels) -> InputError:
    call = RerunHint(None, "objects").of(labels)
    return InputError(
        f"That run's spec held objects or data, which a cube does not keep. Give the spec itself:\n  {call}"
    )


def changes_since(cells: Cells, grid: Grid, labels: Mapping[Any, list[Any]]) -> list[Change]:
    """What makes the grid's results for some labels of each axis differ from those in the cube."""
    stored = {axis: [one for one in cells.attrs["labels"][axis] if one["label"] in labels[axis]] for axis in DIMENSIONS}
    codes, held = Design.of(grid.spec).outside_code, np.ones([len(stored[axis]) for axis in DIMENSIONS], bool)
    return match_labels(Labels(cells.attrs["protocol"], stored), grid, held, grid.reasons, codes=codes).changes


def _warn_of_changes(cells: Cells, grid: Grid, labels: CellLabels, is_done: bool) -> None:
    """The code behind a failed cell is expected to change."""
    changes = changes_since(cells, grid, {axis: [label] for axis, label in labels.items()})
    if changed := [str(change) for change in changes if is_done or change.axis == "dataset"]:
        warn(f"The result may differ from the cube's, as there are changes since the run: {'; '.join(changed)}.")


def _labels_at(cells: Cells, position: Position) -> CellLabels:
    return {axis: cells.coordinate(axis).item(i) for axis, i in zip(DIMENSIONS, position, strict=True)}


def _only_cell(cells: Cells, chosen: Mask, applies: Mask, hint: RerunHint) -> Position:
    """Cells that do not apply count only if all are such. So an algorithm that runs at one ratio needs none named."""
    left = chosen & applies if (chosen & applies).any() else chosen
    first = tuple(map(int, np.unravel_index(np.argmax(left), left.shape)))
    if left.sum() == 1:
        return first
    lines = [f"The conditions leave {counted(int(left.sum()), 'cell')}. Choose one label on each of these axes:"]
    for axis, along in zip(DIMENSIONS, np.nonzero(left), strict=True):
        if len(labels := cells.coordinate(axis)[np.unique(along)]) > 1:
            lines.append(f"  {axis}: {listing(map(label_text, labels), 8)}")
    raise InputError("\n".join([*lines, "For example:", f"  {hint.of(_labels_at(cells, first))}"]))
