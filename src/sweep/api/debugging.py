"""Finding one cell of a spec or a store, and computing it in this process."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from sweep.analysis.failed_cells import labels_at, run_of
from sweep.analysis.filters import Where, crossed, masks, with_absences_named
from sweep.analysis.rerun_hints import SPEC_FORM, CellLabels, RerunHint, label_text
from sweep.api.loading import CubeLike, cube_of
from sweep.api.running import labels_of, spec_of_run
from sweep.api.stored_rows import source_of
from sweep.arrays import Mask
from sweep.cube import layout
from sweep.cube.matching import Labels, match_labels
from sweep.errors import InputError, counted, listing, warn
from sweep.grid import Grid
from sweep.methods.method import Unsuited
from sweep.methods.outside.sources import in_place
from sweep.schema import DIMENSIONS, Label, Status
from sweep.spec.load import PRESETS, Spec, SpecLike, load_spec
from sweep.trial.block import Cell, Design
from sweep.trial.cell_result import CellResult
from sweep.trial.one_cell import as_on_a_worker, stage_results

__all__ = ["CellResult", "cell", "compute_cell"]

Position = tuple[int, ...]


def cell(spec: SpecLike | CubeLike, where: Where = None) -> CellResult:
    """Compute one cell in this process, and return what each of its stages gave.

    The numbers are those of a run. Nothing is stored, and ``timeout`` does not apply. Modules beside the spec are
    imported afresh from their own files, so ``breakpoint()`` stops in them.

    Parameters
    ----------
    spec : path, name of a preset, dict, store or xarray.Dataset
        A store or a cube stands for the spec of the run that the cell came from, with today's data and code.
    where : dict or list of str, optional
        Conditions that leave one cell, such as ``{"dataset": "iris", "split": "r0-f0", "k": 3}``.
        An axis with one label needs none.

    Returns
    -------
    CellResult
        With ``split, noise, tuning, space, filter, selector, learner`` and ``scores``.

    Raises
    ------
    InputError
        If `where` leaves several cells or none, or if the cell is skipped.
    Exception
        Whatever a method raises, unchanged, so that ``%debug`` opens in its frame.
    """
    source = None if isinstance(spec, xr.Dataset | Mapping) else os.fspath(spec)
    hint = RerunHint(source, "dict" if source or isinstance(spec, xr.Dataset) else "objects")
    return compute_cell(spec, where, hint, lambda name, value: None)


def compute_cell(
    source: SpecLike | CubeLike, where: Where, hint: RerunHint, tell: Callable[[str, Any], None]
) -> CellResult:
    """`tell` gets each field of the result as soon as it is known."""
    with in_place():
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
    cube = with_absences_named(
        xr.Dataset(coords=layout.coordinates(labels), attrs={"labels": labels}).drop_vars(unread)
    )
    chosen = crossed(masks(cube, where))
    first = int(np.argmax(chosen.any(axis=(1, 2, 3, 4))))
    grid = _grid_of_dataset(spec, spec.sources[first].name)
    applies = np.ones(chosen.shape, bool)
    applies[first] = grid.applies[0]
    position = _only_cell(cube, chosen, applies, hint)
    if position[0] != first:
        grid = _grid_of_dataset(spec, spec.sources[position[0]].name)
    return grid, labels_at(cube, position)


def _find_in_cube(store: CubeLike, where: Where, hint: RerunHint) -> tuple[Grid, CellLabels]:
    cube = cube_of(store, ["run"])
    status = cube["status"].to_numpy()
    position = _only_cell(cube, crossed(masks(cube, where)), status < Status.SKIPPED, hint)
    labels = labels_at(cube, position)
    # A cell that no run has finished belongs to the latest one that asked for it.
    own_run = run_of(cube, position) if status[position] in (Status.DONE, Status.FAILED) else None
    for entry in [own_run] if own_run else reversed(cube.attrs["runs"]):
        try:
            spec = spec_of_run(entry, hint.source or (source_of(store) if isinstance(store, xr.Dataset) else None))
        except InputError:
            if entry.get(SPEC_FORM) == "objects":
                raise _not_kept(labels) from None
            raise
        if all(labels[axis] in along for axis, along in labels_of(spec).items()):
            grid = _grid_of_dataset(spec, labels["dataset"])
            _warn_of_changes(cube, grid, labels, is_done=status[position] == Status.DONE)
            return grid, labels
    raise InputError("No run of this cube has asked for that cell. Give a spec that has it, in place of the store.")


def _not_kept(labels: CellLabels) -> InputError:
    call = RerunHint(None, "objects").of(labels)
    return InputError(
        f"That run's spec held objects or data, which a cube does not keep. Give the spec itself:\n  {call}"
    )


def _warn_of_changes(cube: xr.Dataset, grid: Grid, labels: CellLabels, is_done: bool) -> None:
    """The code behind a failed cell is expected to change."""
    stored = {axis: [one for one in cube.attrs["labels"][axis] if one["label"] == labels[axis]] for axis in DIMENSIONS}
    codes, held = Design.of(grid.spec).outside_code, np.ones((1,) * len(DIMENSIONS), bool)
    changes = match_labels(Labels(cube.attrs["protocol"], stored), grid, held, grid.reasons, codes=codes).changes
    if changed := [str(change) for change in changes if is_done or change.axis == "dataset"]:
        warn(f"The result may differ from the cube's, as there are changes since the run: {'; '.join(changed)}.")


def _only_cell(cube: xr.Dataset, chosen: Mask, applies: Mask, hint: RerunHint) -> Position:
    """Cells that do not apply count only if all are such. So an algorithm that runs at one ratio needs none named."""
    cells = chosen & applies if (chosen & applies).any() else chosen
    first = tuple(map(int, np.unravel_index(np.argmax(cells), cells.shape)))
    if cells.sum() == 1:
        return first
    lines = [f"The conditions leave {counted(int(cells.sum()), 'cell')}. Choose one label on each of these axes:"]
    for axis, along in zip(DIMENSIONS, np.nonzero(cells), strict=True):
        if len(labels := cube[axis].to_numpy()[np.unique(along)]) > 1:
            lines.append(f"  {axis}: {listing(map(label_text, labels), 8)}")
    raise InputError("\n".join([*lines, "For example:", f"  {hint.of(labels_at(cube, first))}"]))
