"""Loading the table, from a store or from a Dataset in memory."""

import os
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from sweep.arrays import Ints, Mask
from sweep.cell_table import prototypes
from sweep.cell_table.building import built, titles_of
from sweep.cell_table.conditions import Where, spec_in
from sweep.cell_table.in_memory import STORED_AS, cells_in
from sweep.cell_table.lists import WITHOUT_LISTS
from sweep.cell_table.measures import Measure, MetricsLike, resolved
from sweep.cell_table.pooling import from_predictions
from sweep.cell_table.rescoring import needed_to_rescore
from sweep.cell_table.scoring import gaps, require_times
from sweep.cell_table.selecting import masks, spec_warnings
from sweep.cell_table.table import PAIRS, Cells, categorical
from sweep.cell_table.values import CellValues
from sweep.errors import InputError, listing, warn
from sweep.methods.hubness import ALL_DIAGNOSTICS
from sweep.metrics import DetectionMetric, SelectionMetric
from sweep.schema import CELL_VARIABLES, DIAGNOSTICS_K, DIMENSIONS, ROWS, TIMES, TOTAL_TIME, is_record
from sweep.store.chunks import finished
from sweep.store.on_demand import coordinates_of, dataset_of
from sweep.store.reader import Reader, StoredCells
from sweep.store.storage import StoreLike

CubeLike = StoreLike | xr.Dataset
# Xarray's own key. Unlike an attribute, it makes no two cubes differ and is not saved with a Dataset.
_SOURCE = "source"
# With its run, these tell a cell from any other and from itself computed again.
_WITNESSES = ("time_own", "n_test", "n_prototypes", "n_corrupted")


def load(store: CubeLike, variables: Sequence[str] = (), optional: Sequence[str] = (), where: Where = None) -> Cells:
    """The whole cube. A Dataset may lack the `optional` variables. `where` gives only the titles of its spec.

    Variables under `rows/` point into lists, and for a Dataset they come from the store that it was read from.
    """
    if isinstance(store, xr.Dataset):
        cells = _of_dataset(store, variables, {name: name for name in optional})
        if paths := [path for path in variables if "/" in path]:
            cells = _with_lists(cells, source_of(store), [*paths, *optional])
    else:
        cells = _read(Reader(store_name(store)), [*variables, *optional])
    return _with_titles(cells, where)


def load_scored(
    store: CubeLike,
    metric: MetricsLike,
    better: str | None = None,
    where: Where = None,
    variables: Sequence[str] = (),
    optional: Sequence[str] = (),
    pooled: bool = False,
) -> tuple[Cells, list[Measure]]:
    """The whole cube, with what it takes to score the cells that `where` selects. Lists are read only if needed."""
    source = store if isinstance(store, xr.Dataset) else Reader(store_name(store))
    present: Collection[Hashable] = source.data_vars if isinstance(source, xr.Dataset) else _variables_in(source)
    measures = [from_predictions(one) if pooled else one for one in resolved(metric, better, present)]
    stored = {measure.variable: measure.column for measure in measures if measure.variable}
    beside = ["run", *optional, *(path for measure in measures for path in _needed_beside(measure))]
    if isinstance(source, Reader):
        cells = _read(source, [*variables, *beside, *stored], stored)
    else:
        cells = _of_dataset(source, [*variables, *stored], {name: name for name in beside} | stored)
    cells = _with_titles(cells, where)

    with_gaps = [measure for measure in measures if gaps(cells, measure).any()]
    lacking = [path for measure in with_gaps for path in needed_to_rescore(measure)]
    if isinstance(source, Reader):
        if not set(lacking) <= set(beside):
            cells = _with_titles(_read(source, [*variables, *beside, *stored, *lacking], stored), where)
    else:
        for measure in measures:
            if isinstance(measure.metric, SelectionMetric):
                lacking += prototypes.LISTS if measure.needs_noise and prototypes.lacks_counts(cells) else []
            elif measure.variable is None:
                lacking += needed_to_rescore(measure)
        if lacking:
            cells = _with_lists(cells, source_of(source), lacking, with_gaps)
    if any(measure.variable in TIMES for measure in measures):
        require_times(cells.take(cells.within(masks(cells, where))))
    return cells, measures


def _variables_in(reader: Reader) -> list[str]:
    return [path for path in reader.manifest.cell_arrays if path in CELL_VARIABLES or is_record(path)]


def _needed_beside(measure: Measure) -> list[str]:
    """Beside its own variable, if it has one."""
    if measure.variable in TIMES:
        return [TOTAL_TIME]
    if isinstance(measure.metric, DetectionMetric):
        return list(prototypes.COUNTS)
    if measure.variable:
        return [DIAGNOSTICS_K] if measure.variable in ALL_DIAGNOSTICS else []
    if isinstance(measure.metric, SelectionMetric):
        return [*prototypes.COUNTS, *(prototypes.LISTS if measure.metric.needs_rows else ())]
    return needed_to_rescore(measure)


def _with_titles(cells: Cells, where: Where) -> Cells:
    return replace(cells, titles=titles_of(cells.attrs, spec.titles)) if (spec := spec_in(where)) else cells


def _read(reader: Reader, paths: Iterable[str], columns: dict[str, str] | None = None) -> Cells:
    stored = reader.cells([path for path in paths if not path.startswith(f"{ROWS}/") or ROWS in reader.manifest.nodes])
    values = {(columns or {}).get(path, path): column for path, column in stored.values.items()}
    cells = _of_stored(stored._replace(values=values))
    return replace(cells, entries=reader.entries)


def _of_stored(stored: StoredCells) -> Cells:
    manifest = stored.manifest
    return built(coordinates_of(stored), manifest.attributes, stored.places, stored.values, manifest.skip_reasons)


def _of_dataset(cube: xr.Dataset, required: Sequence[str], columns: dict[str, str]) -> Cells:
    columns = {name: name for name in (*required, "time_own")} | columns
    cells = cells_in(cube, {name: column for name, column in columns.items() if "/" not in name})
    if lacking := [name for name in required if "/" not in name and not cells.has(columns[name])]:
        raise InputError(f"This Dataset has no variable {listing(lacking)}. Pass one that has, or the store's path.")
    return cells


def store_name(store: CubeLike) -> str:
    """As a command line has it."""
    if isinstance(store, xr.Dataset):
        return "STORE"
    if not isinstance(store, str | os.PathLike):
        raise InputError(
            f"A {type(store).__name__} is no cube. Pass a store's path, or the whole Dataset from sweep.open or "
            "sweep.run, and name a variable with `metric`."
        )
    return os.fspath(store)


def open_dataset(store: StoreLike, where: Where = None) -> xr.Dataset:
    """The chosen cells in the cube's own shape. One that `label@ratio` names leave out counts as not requested."""
    stored, chosen = Reader(store).cells(), {}
    if where:
        cells = _of_stored(stored._replace(values={"status": stored.values["status"]}))
        keep = masks(cells, where)
        for text in spec_warnings(cells, where):
            warn(text)
        chosen = {axis: cells.coordinate(axis)[keep[axis]] for axis in DIMENSIONS}
        if PAIRS in keep:
            rows = keep[PAIRS][np.unravel_index(stored.places, cells.shape)[2:4]]
            values = {name: column[rows] for name, column in stored.values.items()}
            stored = stored._replace(places=stored.places[rows], values=values)
    cube = dataset_of(stored)
    positions = {axis: cube.get_index(axis).get_indexer(pd.Index(labels)) for axis, labels in chosen.items()}
    cube = cube.isel({axis: at for axis, at in positions.items() if not np.array_equal(at, range(cube.sizes[axis]))})
    # Each variable notes the store, since most operations keep that note on only some of them.
    location = str(store) if "://" in str(store) else str(Path(store).expanduser().resolve())
    cube.encoding[_SOURCE] = location
    for variable in cube.variables.values():
        variable.encoding[_SOURCE] = location
    return cube


def source_of(cube: xr.Dataset) -> str | None:
    holders: list[Any] = [cube, *cube.variables.values()]
    return next((str(holder.encoding[_SOURCE]) for holder in holders if _SOURCE in holder.encoding), None)


def _with_lists(cells: Cells, source: str | None, paths: Sequence[str], with_gaps: Sequence[Measure] = ()) -> Cells:
    """A Dataset's cells with the store's arrays at `paths`, where the store still has those cells as they were.

    A gap in a stored metric that the store does not share is marked, so that nothing that the user has masked is
    computed again.
    """

    def without_lists(cells: Cells, reason: str, same: Mask | bool = False) -> Cells:
        lacking = finished(cells.state) & np.logical_not(same)
        return cells.assign(**{WITHOUT_LISTS: categorical(np.where(lacking, 0, -1), [reason])})

    if not (cells.has("run") and cells.has("time_own")):
        reason = "this Dataset lacks `run` or `time_own`, by which its cells are recognised. Pass the store's path."
        return without_lists(cells, reason)
    if source is None:
        return without_lists(cells, "this Dataset does not say where its store is. Pass the store's path.")
    try:
        stored = _read(Reader(source), ["run", *_WITNESSES, *paths, *(measure.name for measure in with_gaps)])
    except InputError as error:
        reason = f"the store of this Dataset cannot be read. {error} If it has moved, open it there with sweep.open."
        return without_lists(cells, reason)
    if not len(stored):
        return without_lists(cells, f"{source} has been emptied since. Open it again with sweep.open.")
    rows, same = _counterparts(cells, stored)
    # What the user has is kept, such as an `n_train` of their own. The witnesses are equal anyway.
    names = [name for path in paths if stored.has(name := path.rpartition("/")[2]) and not cells.has(name)]
    columns = {name: stored.values(name)[rows] for name in names}
    for measure in with_gaps:
        values = CellValues(cells.numbers(measure.column))
        shared = same & np.isnan(stored.values(measure.name)[rows]) if stored.has(measure.name) else same
        values.leave_out(cells.done & np.isnan(values.values) & ~shared, "this Dataset has no value there")
        columns |= values.as_columns(measure.column)
    reason = (
        f"{source} does not hold them as this Dataset has them: they were computed again, or were changed, renamed "
        "or joined in memory. Open the store again with sweep.open."
    )
    return replace(without_lists(cells.assign(**columns), reason, same), entries=stored.entries)


def _counterparts(cells: Cells, stored: Cells) -> tuple[Ints, Mask]:
    """For each cell its row in the store, and whether that is the very same."""
    at = {}
    for axis in DIMENSIONS:
        origins = {label["label"]: label.get(STORED_AS, label["label"]) for label in cells.attrs["labels"][axis]}
        names = pd.Index([origins.get(name) for name in cells.coordinate(axis).tolist()], dtype=object)
        at[axis] = stored.labels[axis].index.astype(object).get_indexer(names)[cells.values(axis)]
    rows = stored.find(**{axis: positions.clip(0) for axis, positions in at.items()})
    same = (np.min([rows, *at.values()], axis=0) >= 0) & (stored.state[rows] == cells.state)
    # A copy of a store may number its runs anew. The last entry is for cells without a run.
    ours, theirs = ([*(run["started"] for run in each.attrs["runs"]), None] for each in (cells, stored))
    same_run = np.array([[start is not None and start == other for other in theirs] for start in ours])
    same &= same_run[cells.values("run"), stored.values("run")[rows]]
    for name in filter(cells.has, _WITNESSES):
        here, there = cells.values(name), stored.values(name)[rows]
        same &= (here == there) | (np.isnan(here) & np.isnan(there))
    return rows, same
