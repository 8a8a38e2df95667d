"""Finding the predictions and row lists of a Dataset's cells in the store that it came from."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from sweep.analysis.cell_values import CellValues, array_of
from sweep.analysis.rows import WITHOUT_ROWS, Entries
from sweep.api.in_memory import STORED_AS
from sweep.arrays import Mask
from sweep.cube.reader import Reader
from sweep.cube.storage import StoreLike
from sweep.errors import InputError
from sweep.schema import DIMENSIONS, ROWS, Status
from sweep.sparse_cells import cell_array

# Xarray's own key. Unlike an attribute, it makes no two cubes differ and is not saved with a Dataset.
_SOURCE = "source"
# With its run, these tell a cell from any other and from itself computed again.
_WITNESSES = ("time_own", "n_test", "n_prototypes", "n_corrupted")
_MASKED_OR_OUTDATED = "this Dataset has no value there"


def tied_to(store: StoreLike, cube: xr.Dataset) -> xr.Dataset:
    """Each variable notes the store, since most operations keep that note on only some of them."""
    location = str(store) if "://" in str(store) else str(Path(store).expanduser().resolve())
    cube.encoding[_SOURCE] = location
    for variable in cube.variables.values():
        variable.encoding[_SOURCE] = location
    return cube


def source_of(cube: xr.Dataset) -> str | None:
    holders: list[Any] = [cube, *cube.variables.values()]
    return next((str(holder.encoding[_SOURCE]) for holder in holders if _SOURCE in holder.encoding), None)


def with_rows(
    cube: xr.Dataset, source: str | None, paths: Iterable[str], metrics: Iterable[str] = ()
) -> tuple[xr.Dataset, Entries | None]:
    """The cube with the store's arrays at `paths`, and a reader of the lists that those point into.

    `WITHOUT_ROWS` marks the done cells that the store no longer has as they were. The stored `metrics` get their gaps
    marked where the store could not explain them, so that nothing that the user has masked is computed again.
    """
    paths, metrics, done = list(paths), list(metrics), array_of(cube, "status") == Status.DONE
    if "run" not in cube or "time_own" not in cube:
        reason = "this Dataset lacks `run` or `time_own`, by which its cells are recognised. Pass the store's path."
        return _without_rows(cube, done, reason), None
    if source is None:
        return _without_rows(cube, done, "this Dataset does not say where its store is. Pass the store's path."), None
    try:
        reader = Reader(source)
        stored = reader.dataset(["run", *_WITNESSES, *paths, *metrics])
    except InputError as error:
        reason = f"the store of this Dataset cannot be read. {error} If it has moved, open it there with sweep.open."
        return _without_rows(cube, done, reason), None
    if not stored["status"].size:
        return _without_rows(cube, done, f"{source} has been emptied since. Open it again with sweep.open."), None
    places = [_places(cube, stored, axis) for axis in DIMENSIONS]
    aligned = {str(name): array_of(stored, str(name))[np.ix_(*places)] for name in stored.data_vars}
    same = _same_cells(cube, stored, aligned)
    for positions in np.ix_(*places):
        same &= positions >= 0
    names = [name for path in paths if (name := path.removeprefix(f"{ROWS}/")) in aligned]
    # What the user has is kept, such as an `n_train` of their own. The witnesses are equal anyway.
    cube = cube.assign({name: (DIMENSIONS, aligned[name]) for name in names if name not in cube or "_start" in name})
    for name in metrics:
        values = CellValues(array_of(cube, name).astype(float))
        values.leave_out(done & np.isnan(values.values) & ~(same & np.isnan(aligned[name])), _MASKED_OR_OUTDATED)
        cube = cube.assign(values.as_variables(name))
    reason = (
        f"{source} does not hold them as this Dataset has them: they were computed again, or were changed, renamed "
        "or joined in memory. Open the store again with sweep.open."
    )
    return _without_rows(cube, done & ~same, reason), reader.entries


def _without_rows(cube: xr.Dataset, cells: Mask, reason: str) -> xr.Dataset:
    return cube.assign({WITHOUT_ROWS: (DIMENSIONS, cells, {"reason": reason})})


def _places(cube: xr.Dataset, stored: xr.Dataset, axis: str) -> np.ndarray:
    """The position of each label in the store, or -1."""
    origins = {label["label"]: label.get(STORED_AS, label["label"]) for label in cube.attrs["labels"][axis]}
    names = pd.Index([origins.get(name) for name in cube[axis].to_numpy().tolist()], dtype=object)
    return np.asarray(stored.indexes[axis].astype(object).get_indexer(names))


def _same_cells(cube: xr.Dataset, stored: xr.Dataset, aligned: dict[str, np.ndarray]) -> Mask:
    # A copy of a store may number its runs anew. The last entry is for cells without a run.
    ours, theirs = ([*(run["started"] for run in each.attrs["runs"]), None] for each in (cube, stored))
    same_run = np.array([[start is not None and start == other for other in theirs] for start in ours])
    done = np.flatnonzero(aligned["status"] == Status.DONE)
    same = same_run[array_of(cube, "run").take(done), aligned["run"].take(done)]
    for name in _WITNESSES:
        if name in cube:
            here, there = array_of(cube, name).take(done), aligned[name].take(done)
            same &= (here == there) | (np.isnan(here) & np.isnan(there))
    return cell_array(aligned["status"].shape, done, same, False)
