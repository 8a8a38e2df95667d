"""Launching, planning and resuming."""

import os
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from sweep.cube.reader import Reader
from sweep.cube.storage import StoreLike
from sweep.errors import counted, warn
from sweep.execution.driver import Options, default_store, execute
from sweep.execution.preview import preview
from sweep.spec.load import Spec, SpecLike, load_spec, parse_spec


def run(
    spec: SpecLike,
    store: StoreLike | None = None,
    client: Any = None,
    *,
    workers: int | None = None,
    recompute: bool = False,
    retry_failed: bool = False,
    cluster: str | os.PathLike[str] | None = None,
    fail_fast: bool = False,
) -> xr.Dataset:
    """Compute the cells of a spec that the store lacks, and return the cube.

    Parameters
    ----------
    spec : path, name of a preset, or dict
    store : path, optional
        By default ``store/<spec name>.zarr``; a dict is named ``sweep``.
    client : distributed.Client, optional
        Used and left running. By default a local cluster is started and stopped.
    workers : int, optional
        Processes of the local cluster; by default one for each core.
    recompute : bool
        Discard and redo cells that are outdated or damaged, instead of refusing.
    retry_failed : bool
        Try failed cells again.
    cluster : str or path, optional
        A scheduler's address or file, or a TOML file that says how to start a cluster.
    fail_fast : bool
        Stop at the first failed cell, and leave the rest pending.

    Raises
    ------
    InputError
        For bad input or a refusal, before any result is touched.
    RunError
        If the run could not finish. Failed cells only warn: see `status`.
    """
    loaded = load_spec(spec)
    options = Options(
        workers=workers,
        client=client,
        cluster=cluster,
        recompute=recompute,
        retry_failed=retry_failed,
        fail_fast=fail_fast,
    )
    return _run(loaded, store or default_store(loaded), options)


def resume(store: StoreLike, client: Any = None, **options: Any) -> xr.Dataset:
    """`run`, from the latest spec kept in the store, with the same options."""
    return _run(stored_spec(store), store, Options(client=client, **options))


def plan(
    spec: SpecLike,
    store: StoreLike | None = None,
    *,
    workers: int | None = None,
    recompute: bool = False,
    retry_failed: bool = False,
) -> pd.DataFrame:
    """For each dataset, the cells that `run` would compute, with estimates of memory and disk."""
    loaded = load_spec(spec)
    options = Options(workers=workers, recompute=recompute, retry_failed=retry_failed)
    return preview(loaded, store or default_store(loaded), options)


def stored_spec(store: StoreLike) -> Spec:
    latest = Reader(store).manifest.runs[-1]
    return parse_spec(latest["spec"], latest["name"], Path(latest["folder"]), f"the spec in {store}")


def _run(spec: Spec, store: StoreLike, options: Options) -> xr.Dataset:
    outcome = execute(spec, store, options)
    if outcome.failed:
        warn(f"{counted(outcome.failed, 'cell')} failed; sweep.failures(store) gives the causes.")
    return Reader(store).dataset()
