"""Running, planning and resuming a spec, and computing one of its cells."""

import os
from collections.abc import Mapping
from types import EllipsisType
from typing import Any

import pandas as pd
import xarray as xr

from sweep.analysis.failures import describe_failures, failures
from sweep.analysis.rerun_hints import RerunHint
from sweep.api.launching import INTERRUPTED, launch
from sweep.cell_table.conditions import Where
from sweep.cell_table.loading import CubeLike, load, open_dataset
from sweep.cell_table.table import Cells
from sweep.errors import counted, warn
from sweep.execution.driver import Options, default_store
from sweep.execution.leftovers import advice_lines
from sweep.execution.preview import preview
from sweep.execution.progress import current_screen
from sweep.execution.resuming import labels_of
from sweep.execution.single_cell import compute_cell
from sweep.spec.load import Spec, SpecLike, load_spec
from sweep.store.storage import StoreLike
from sweep.trial.cell_result import CellResult as CellResult

_MOST_CAUSES = 3


def run(
    spec: SpecLike,
    store: StoreLike | None = None,
    client: Any = None,
    *,
    where: Where = None,
    shard: str | tuple[int, int] | None = None,
    workers: int | None = None,
    recompute: bool = False,
    keep_results: bool = False,
    retry_failed: bool = False,
    cluster: str | os.PathLike[str] | None = None,
    fail_fast: bool = False,
    progress: bool = True,
    dashboard: bool = False,
) -> xr.Dataset:
    """Compute the cells of a spec that the store lacks, and return the cube.

    Parameters
    ----------
    spec : path, name of a preset, or dict
        The study. A dict has the keys of the TOML file, and may also hold DataFrames, estimators and functions.
    store : path or s3:// URL, optional
        By default ``store/<spec name>.zarr``; a dict is named ``sweep``.
    client : distributed.Client, optional
        Used and left running. By default a local cluster is started and stopped.
    where : dict or list of str, optional
        Compute only these cells, such as ``{"split": "r0-f0"}`` for a pilot. The rest stay pending.
    shard : str or pair of int, optional
        Compute only the Ith of N shares, as ``"3/8"`` or ``(3, 8)``, from 1. All N may run at once into one folder,
        on machines that share only that. ``"auto"`` takes both from a SLURM, PBS or SGE array, or from ``srun``.
    workers : int, optional
        Processes of the local cluster; by default one for each core.
    recompute : bool
        Discard and redo cells that are outdated or damaged, instead of refusing.
    keep_results : bool
        Accept a change of code, library or revision as harmless, and keep the cells from before it. The cube records
        that, and tables whose cells span it say so. Cells of other data, seeds or splits are never kept.
    retry_failed : bool
        Try failed cells again.
    cluster : str or path, optional
        A scheduler's address or file, or a TOML file that says how to start a cluster.
    fail_fast : bool
        Stop at the first failed cell, and leave the rest pending.
    progress : bool
        Show progress, the time left and a closing summary: in a notebook's cell, or else on stderr.
    dashboard : bool
        Open Dask's dashboard on loopback until the run ends, and print its address. Needs bokeh.
        Of a cluster that is running already, only print the address.

    Returns
    -------
    xarray.Dataset
        The whole cube, as `open` gives it.

    Raises
    ------
    InputError
        For bad input or a refusal, before any result is touched.
    RunError
        If the run could not finish. Failed cells only warn: see `failures` and `cell`.
    KeyboardInterrupt
        After saving what had finished. The same call goes on from there.
    """
    return _run(
        spec,
        store,
        progress,
        where=where,
        shard=shard,
        workers=workers,
        client=client,
        cluster=cluster,
        recompute=recompute,
        keep_results=keep_results,
        retry_failed=retry_failed,
        fail_fast=fail_fast,
        dashboard=dashboard,
    )


def resume(store: StoreLike, client: Any = None, *, progress: bool = True, **options: Any) -> xr.Dataset:
    """Run the latest spec that the store keeps, and return the cube.

    Parameters
    ----------
    store : path or s3:// URL
        Its spec must have named files and modules. For one that held DataFrames or objects, call `run` again.
    client, progress, **options
        As in `run`.

    Returns
    -------
    xarray.Dataset
        The whole cube, as `open` gives it.
    """
    return _run(..., store, progress, client=client, **options)


def plan(
    spec: SpecLike,
    store: StoreLike | None = None,
    *,
    where: Where = None,
    shard: str | tuple[int, int] | None = None,
    workers: int | None = None,
    recompute: bool = False,
    keep_results: bool = False,
    retry_failed: bool = False,
) -> pd.DataFrame:
    """Count the cells that `run` would compute, and estimate its memory, disk and time.

    The spec and its data are checked as for a run, and missing datasets are downloaded. The store is only read.

    Parameters
    ----------
    spec, store, where, shard, workers, recompute, keep_results, retry_failed
        As for `run`.

    Returns
    -------
    pandas.DataFrame
        A row for each ``dataset``: what was read (``task, rows, inputs, classes, dropped, imputed``), the cells
        (``to_do, done, failed, skipped``), the number of ``tasks``, ``memory_mb`` for each worker, and ``disk_mb``.
        Once the store has some cells, as after a pilot, ``core_hours`` and ``longest_cell_s`` of those to do.
        If the store's results or this machine's memory would make a run refuse, a warning says so.
    """
    loaded = load_spec(spec)
    options = Options(
        where=where,
        shard=shard,
        workers=workers,
        recompute=recompute,
        keep_results=keep_results,
        retry_failed=retry_failed,
    )
    return preview(loaded, store or default_store(loaded), options)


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


def _run(given: SpecLike | EllipsisType, place: StoreLike | None, progress: bool, **options: Any) -> xr.Dataset:
    try:
        spec, store, counts, summary = launch(given, place, progress, **options)
    except KeyboardInterrupt as interrupt:
        if progress:
            current_screen().say(f"{str(interrupt) or INTERRUPTED} Run it again to go on.")
        raise KeyboardInterrupt from None  # where in the driver it came is of no interest
    if progress:
        current_screen().say(summary)
    cells = load(store, ["failure", "run"])
    if counts.failed:
        _warn_of_failures(cells, spec, store, counts.failed)
    if advice := advice_lines(cells, store):
        warn("\n".join(advice))
    return open_dataset(store)


def _warn_of_failures(cells: Cells, spec: Spec, store: str, n_failed: int) -> None:
    """The store may also hold failures of cells that this spec no longer asks for."""
    asked = {axis: cells.labels[axis].index.isin(labels) for axis, labels in labels_of(spec).items()}
    causes = failures(cells.cut(asked), store)
    head = f"{counted(n_failed, 'cell')} failed; sweep.failures({store!r}) gives the causes, with tracebacks."
    lines = [head, *describe_failures(causes.head(_MOST_CAUSES))]
    if len(causes) > _MOST_CAUSES:
        lines.append(f"And {counted(len(causes) - _MOST_CAUSES, 'further cause')}.")
    warn("\n".join(lines))
