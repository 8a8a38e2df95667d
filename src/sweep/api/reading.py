"""The cube, and tables of what it holds beside the scores."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr

from sweep.analysis import cell_details, failed_cells
from sweep.analysis.filters import PAIRS, Where, conditions, masks, select, with_absences_named
from sweep.analysis.results import Note, TableResult, texts
from sweep.analysis.rows import NEEDED, RowTables
from sweep.analysis.scores import REMARKS
from sweep.analysis.skipped_cells import with_too_few_rows_marked
from sweep.analysis.spaces import dataset_space_note, spaces_of
from sweep.api.in_memory import is_as_stored, undescribed, undescribed_error
from sweep.api.leftovers import advice_lines
from sweep.api.loading import CubeLike, cube_of, cube_with_rows, issue_warnings, spec_warnings, store_name, within_spec
from sweep.api.stored_rows import source_of, tied_to
from sweep.cube.on_demand import dense_on_demand
from sweep.cube.reader import Reader
from sweep.cube.storage import Storage, StoreLike
from sweep.errors import warn
from sweep.methods.hubness import DIAGNOSTICS, SPACE_DIAGNOSTICS
from sweep.schema import DIAGNOSTICS_PENDING, DIMENSIONS

if TYPE_CHECKING:
    from sweep.spec.load import SpecLike


def open(store: StoreLike, where: Where = None, *, spec: "SpecLike | None" = None) -> xr.Dataset:
    """Read a cube into memory, and check it. This is safe during a run: only finished cells have values.

    Parameters
    ----------
    store : path or s3:// URL
    where : dict, str or list of str, optional
        Conditions on any dimension or coordinate, such as ``{"ratio": 0.2, "dataset!=": "iris"}`` or
        ``["algorithm=knn-*", "k=1,3"]``.
    spec : path, name of a preset, or dict, optional
        Keep only the cells that this spec asks for.

    Returns
    -------
    xarray.Dataset
        With the axes dataset, split, ratio, algorithm and noise. Every function that reads a cube takes it in place
        of the store. It holds no predictions: those are read from the store when they are needed. If few of the
        crossings of its labels were requested, a variable takes memory for the others only once it is read.
    """
    where = dict(conditions(within_spec(where, spec)))
    cube = Reader(store).dataset()
    if not where:
        return tied_to(store, dense_on_demand(cube))
    named = with_absences_named(cube)
    chosen = select(named, where)
    for warning in spec_warnings(named, where):
        warn(warning.text)
    as_stored = cube.coords.to_dataset().sel({axis: chosen[axis].to_numpy() for axis in DIMENSIONS})
    return tied_to(store, dense_on_demand(chosen.drop_vars(list(chosen.coords)).assign_coords(as_stored.coords)))


def status(store: CubeLike, where: Where = None, *, spec: "SpecLike | None" = None) -> pd.DataFrame:
    """Count the cells in each state.

    Parameters
    ----------
    store : path, s3:// URL or xarray.Dataset
    where, spec
        As for `open`.

    Returns
    -------
    pandas.DataFrame
        A row for each dataset, with ``done``, ``pending``, ``failed``, ``skipped`` and ``not_requested``.
        ``attrs["notes"]`` has the totals, the reasons for skipping, and advice on cells that `resume` leaves pending.
    """
    where, whole = dict(conditions(within_spec(where, spec))), cube_of(store, [])
    cube, keep = select(whole, where), masks(whole, where)
    pairs = keep[PAIRS][np.ix_(keep["ratio"], keep["algorithm"])][:, :, None] if PAIRS in keep else True
    counts = cell_details.status_counts(cube, pairs)
    notes = [*texts(counts.notes + spec_warnings(whole, where)), *advice_lines(cube, store_name(store), where)]
    notes += cube.attrs.get(REMARKS, [])
    if not isinstance(store, xr.Dataset) and (writer := Storage(store).holder()):
        notes.append(f"Being written by {writer}.")
    counts.frame.attrs["notes"] = notes
    return counts.frame


def left_behind_advice(store: StoreLike) -> str:
    """Empty unless the store has pending cells that its latest spec does not ask for."""
    return "\n".join(advice_lines(cube_of(store, []), store_name(store)))


def failures(store: CubeLike, where: Where = None, *, spec: "SpecLike | None" = None) -> pd.DataFrame:
    """Group the failed cells by their cause.

    Parameters
    ----------
    store : path, s3:// URL or xarray.Dataset
    where, spec
        As for `open`.

    Returns
    -------
    pandas.DataFrame
        A row for each cause, the most frequent first, with the number of ``cells``, the ``step``, the ``error``,
        some of its ``datasets`` and ``algorithms``, the ``traceback``, some of its ``splits``, ``ratios`` and
        ``noises``, and the ``command`` that computes one of the cells again (see `cell`).
    """
    cube, warnings = _chosen(cube_of(store, ["failure", "run"]), where, spec)
    name = store_name(store) if not isinstance(store, xr.Dataset) else source_of(store) if is_as_stored(cube) else None
    return _with_warnings(TableResult(failed_cells.failures(cube, name)), warnings)


def tuned(store: CubeLike, where: Where = None, *, spec: "SpecLike | None" = None) -> pd.DataFrame:
    """List the values that tuning picked.

    Parameters
    ----------
    store : path, s3:// URL or xarray.Dataset
    where, spec
        As for `open`.

    Returns
    -------
    pandas.DataFrame
        A row for each tuned cell that is done, with its five labels and a column for each tuned parameter.
    """
    cube, warnings = _chosen(with_too_few_rows_marked(cube_of(store, ["tuned"])), where, spec)
    if names := [name for name in undescribed(cube) if name in cube.indexes["algorithm"]]:
        raise undescribed_error(names)
    return _with_warnings(cell_details.tuned(cube), warnings)


def diagnostics(
    store: CubeLike, where: Where = None, *, per_algorithm: bool = False, spec: "SpecLike | None" = None
) -> pd.DataFrame:
    """List the hubness of the training rows.

    Parameters
    ----------
    store : path, s3:// URL or xarray.Dataset
    where, spec
        As for `open`.
    per_algorithm : bool
        Give a row for each algorithm too, with the ``space_`` diagnostics of its own space.

    Returns
    -------
    pandas.DataFrame
        A row for each dataset, split and noise setting, with the diagnostics of the dataset's space.
    """
    variables = [*(SPACE_DIAGNOSTICS if per_algorithm else DIAGNOSTICS), DIAGNOSTICS_PENDING]
    cube, warnings = _chosen(cube_of(store, variables), where, spec)
    table = cell_details.space_diagnostics(cube) if per_algorithm else cell_details.diagnostics(cube)
    if not per_algorithm and any(spaces_of(cube)):
        table.attrs["notes"] = [f"{dataset_space_note(DIAGNOSTICS)} per_algorithm=True gives those."]
    return _with_warnings(TableResult(table, warnings=cell_details.undiagnosed(cube)), warnings)


def predictions(store: CubeLike, where: Where = None, *, spec: "SpecLike | None" = None) -> pd.DataFrame:
    """List the prediction for each test row.

    Parameters
    ----------
    store : path, s3:// URL or xarray.Dataset
    where, spec
        As for `open`.

    Returns
    -------
    pandas.DataFrame
        A row for each cell and test row: the five labels, ``row``, ``true``, ``predicted`` and each
        ``score_<class>``. ``row`` counts the data rows of the source file from 0.
    """
    return _rows(store, where, spec, RowTables.predictions)


def prototypes(store: CubeLike, where: Where = None, *, spec: "SpecLike | None" = None) -> pd.DataFrame:
    """List the training rows that each cell kept.

    Parameters
    ----------
    store : path, s3:// URL or xarray.Dataset
    where, spec
        As for `open`.

    Returns
    -------
    pandas.DataFrame
        A row for each cell and prototype: the five labels, and its ``row`` in the source file, counted from 0.
    """
    return _rows(store, where, spec, RowTables.prototypes)


def corrupted(store: CubeLike, where: Where = None, *, spec: "SpecLike | None" = None) -> pd.DataFrame:
    """List the training rows that the noise hit.

    Parameters
    ----------
    store : path, s3:// URL or xarray.Dataset
    where, spec
        As for `open`.

    Returns
    -------
    pandas.DataFrame
        A row for each cell and corrupted row: the five labels, ``row`` and the ``label`` that it was given.
    """
    return _rows(store, where, spec, RowTables.corrupted)


def _chosen(whole: xr.Dataset, where: Where, spec: "SpecLike | None") -> tuple[xr.Dataset, list[Note]]:
    where = dict(conditions(within_spec(where, spec)))
    return select(whole, where), spec_warnings(whole, where)


def _with_warnings(result: TableResult, about_spec: list[Note]) -> pd.DataFrame:
    result.warnings = [*about_spec, *result.warnings]
    issue_warnings(result)
    result.frame.attrs["warnings"] = texts(result.warnings)
    return result.frame


def _rows(
    store: CubeLike, where: Where, spec: "SpecLike | None", table: Callable[[RowTables], TableResult]
) -> pd.DataFrame:
    whole, entries = cube_with_rows(store, NEEDED)
    cube, warnings = _chosen(with_too_few_rows_marked(whole), where, spec)
    return _with_warnings(table(RowTables(cube, entries)), warnings)
