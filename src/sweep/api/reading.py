"""The cube, and tables of what it holds beside the scores."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import pandas as pd
import xarray as xr

from sweep.analysis import details, method_logs, row_lists
from sweep.analysis.failures import failures as by_cause
from sweep.analysis.notes import texts
from sweep.analysis.results import TableResult
from sweep.analysis.spaces import dataset_space_note
from sweep.cell_table.conditions import Where
from sweep.cell_table.in_memory import is_as_stored
from sweep.cell_table.loading import CubeLike, load, open_dataset, source_of, store_name
from sweep.cell_table.selecting import masks, select, spec_warnings, within_spec
from sweep.cell_table.table import Cells
from sweep.errors import warn
from sweep.execution.leftovers import advice_lines
from sweep.execution.live import activity
from sweep.methods.hubness import DIAGNOSTICS, SPACE_DIAGNOSTICS
from sweep.schema import DIAGNOSTICS_K, ROWS, STARTS
from sweep.store.storage import Storage, StoreLike

if TYPE_CHECKING:
    from sweep.spec.load import SpecLike

_LISTS = [path for path in STARTS if path.startswith(ROWS)], ["n_test", "n_prototypes", "n_corrupted", "n_suspicions"]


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
    return open_dataset(store, within_spec(where, spec))


def status(store: CubeLike, where: Where = None, *, spec: "SpecLike | None" = None) -> pd.DataFrame:
    """Count the cells in each state, and tell what goes on in the store.

    Parameters
    ----------
    store : path, s3:// URL or xarray.Dataset
    where, spec
        As for `open`.

    Returns
    -------
    pandas.DataFrame
        A row for each dataset, with ``done``, ``pending``, ``failed``, ``skipped`` and ``not_requested``.
        ``attrs["notes"]`` has the totals, the reasons for skipping, the methods' warnings, and advice on
        cells that `resume` leaves pending. Of a store, they also say what these ``attrs`` hold: ``running``, the
        cells in progress (``cell, n_cells, host, worker, since``); ``jobs``, the submitted shards (``shard, state, job,
        log, reason``); ``committed_at`` and ``seconds_left``, None unless a run lives. Times are Unix times.
    """
    where, cells = within_spec(where, spec), load(store, optional=["n_warnings"])
    if cells.has("n_warnings") and (cells.values("n_warnings") > 0).any():
        cells = load(store, method_logs.LOGS, method_logs.COUNTS)
    keep = masks(cells, where)
    counts, advice = (
        details.status_counts(cells, keep),
        advice_lines(cells, store_name(store), where, cells.within(keep)),
    )
    notes = [*texts(counts.notes), *spec_warnings(cells, where), *advice, *cells.remarks]
    notes += texts(method_logs.warning_notes(cells.take(cells.within(keep))))
    facts, news = ({}, []) if isinstance(store, xr.Dataset) else activity(Storage(store))
    counts.frame.attrs |= facts | {"notes": [*notes, *news]}
    return counts.frame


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

    def table(cells: Cells) -> TableResult:
        if not isinstance(store, xr.Dataset):
            return TableResult(by_cause(cells, store_name(store)))
        return TableResult(by_cause(cells, source_of(store) if is_as_stored(cells) else None))

    return _listing(store, where, spec, table, ["failure"], ["run"])


def log(store: CubeLike, where: Where = None, *, spec: "SpecLike | None" = None) -> pd.DataFrame:
    """List what the cells' methods printed and warned.

    Parameters
    ----------
    store : path, s3:// URL or xarray.Dataset
    where, spec
        As for `open`.

    Returns
    -------
    pandas.DataFrame
        A row for each done or failed cell that has a log: the five labels, ``n_warnings``, the ten commonest
        ``warnings`` with their counts, and what was ``printed``, of which the middle is cut to leave 4,000 characters.
    """
    return _listing(store, where, spec, method_logs.logs, method_logs.LOGS, method_logs.COUNTS)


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
    return _listing(store, where, spec, details.tuned, ["tuned"])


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

    def table(cells: Cells) -> TableResult:
        frame = details.diagnostics(cells, per_algorithm)
        if not per_algorithm and any("space" in algorithm for algorithm in cells.definitions("algorithm")):
            frame.attrs["notes"] = [f"{dataset_space_note(DIAGNOSTICS)} per_algorithm=True gives those."]
        return TableResult(frame, warnings=details.undiagnosed(cells))

    variables = list(SPACE_DIAGNOSTICS if per_algorithm else DIAGNOSTICS)
    return _listing(store, where, spec, table, variables, [DIAGNOSTICS_K])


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
    return _listing(store, where, spec, row_lists.predictions, *_LISTS)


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
    return _listing(store, where, spec, row_lists.prototypes, *_LISTS)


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
    return _listing(store, where, spec, row_lists.corrupted, *_LISTS)


def suspicions(store: CubeLike, where: Where = None, *, spec: "SpecLike | None" = None) -> pd.DataFrame:
    """List the suspicion that a filter or a selector gave each training row.

    Parameters
    ----------
    store : path, s3:// URL or xarray.Dataset
    where, spec
        As for `open`.

    Returns
    -------
    pandas.DataFrame
        A row for each cell and training row: the five labels, its ``row`` in the source file, counted from 0, its
        ``suspicion``, and whether the noise has ``corrupted`` it. Cells without suspicions have no rows.
    """
    return _listing(store, where, spec, row_lists.suspicions, *_LISTS)


def _listing(
    store: CubeLike,
    where: Where,
    spec: "SpecLike | None",
    table: Callable[[Cells], TableResult],
    variables: Sequence[str],
    optional: Sequence[str] = (),
) -> pd.DataFrame:
    where, whole = within_spec(where, spec), load(store, variables, optional)
    result = table(select(whole, where))
    result.frame.attrs["warnings"] = [*spec_warnings(whole, where), *texts(result.warnings)]
    for text in result.frame.attrs["warnings"]:
        warn(text)
    return result.frame
