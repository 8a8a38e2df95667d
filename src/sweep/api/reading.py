"""Tables from a cube. `store` is a path, an s3:// URL or, where it says so, a cube in memory."""

import pandas as pd
import xarray as xr

from sweep.analysis import cell_details
from sweep.analysis.filters import Where, select, with_absences_named
from sweep.analysis.results import TableResult, texts
from sweep.analysis.rows import NEEDED, RowTables
from sweep.analysis.spaces import dataset_space_note, spaces_of
from sweep.api.loading import CubeLike, cube_of, issue_warnings, selected
from sweep.cube.reader import Reader
from sweep.cube.storage import Storage, StoreLike
from sweep.methods.hubness import DIAGNOSTICS, SPACE_DIAGNOSTICS
from sweep.schema import DIAGNOSTICS_PENDING, SKIP_REASON


def open(store: StoreLike) -> xr.Dataset:
    """The cube, checked and in memory. Safe during a run: only finished cells have values."""
    return Reader(store).dataset()


def status(store: CubeLike) -> pd.DataFrame:
    """For each dataset, the number of cells in each state."""
    counts = cell_details.status_counts(cube_of(store, []))
    table = counts.frame
    table.attrs["notes"] = texts(counts.notes)
    if not isinstance(store, xr.Dataset) and (writer := Storage(store).holder()):
        table.attrs["notes"].append(f"Being written by {writer}.")
    return table


def failures(store: CubeLike) -> pd.DataFrame:
    """The failed cells, grouped by cause."""
    return cell_details.failures(cube_of(store, ["failure"]))


def tuned(store: CubeLike, where: Where = None) -> pd.DataFrame:
    """One row for each tuned cell, with a column for each parameter that was picked."""
    return _with_warnings(cell_details.tuned(selected(cube_of(store, ["tuned"]), where)))


def diagnostics(store: CubeLike, where: Where = None, *, per_algorithm: bool = False) -> pd.DataFrame:
    """The hubness of the training rows in the dataset's space, for each dataset, split and noise setting.

    With `per_algorithm`, a row for each algorithm too, with the ``space_`` diagnostics of its own space.
    """
    cube = select(cube_of(store, [*(SPACE_DIAGNOSTICS if per_algorithm else DIAGNOSTICS), DIAGNOSTICS_PENDING]), where)
    table = cell_details.space_diagnostics(cube) if per_algorithm else cell_details.diagnostics(cube)
    if not per_algorithm and any(spaces_of(cube)):
        table.attrs["notes"] = [f"{dataset_space_note(DIAGNOSTICS)} per_algorithm=True gives those."]
    return _with_warnings(TableResult(table, warnings=cell_details.undiagnosed(cube)))


def predictions(store: StoreLike, where: Where = None) -> pd.DataFrame:
    """One row for each cell and test row: ``row, true, predicted`` and each ``score_<class>``."""
    return _with_warnings(_rows(store, where).predictions())


def prototypes(store: StoreLike, where: Where = None) -> pd.DataFrame:
    """One row for each cell and prototype, with its ``row`` in the source file, counted from 0."""
    return _with_warnings(_rows(store, where).prototypes())


def corrupted(store: StoreLike, where: Where = None) -> pd.DataFrame:
    """One row for each cell and corrupted training row: ``row`` and the ``label`` it was given."""
    return _with_warnings(_rows(store, where).corrupted())


def _with_warnings(result: TableResult) -> pd.DataFrame:
    issue_warnings(result)
    result.frame.attrs["warnings"] = texts(result.warnings)
    return result.frame


def _rows(store: StoreLike, where: Where) -> RowTables:
    reader = Reader(store)
    return RowTables(selected(with_absences_named(reader.dataset([SKIP_REASON, *NEEDED])), where), reader.entries)
