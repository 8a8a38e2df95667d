"""Handing a spec to a batch system, and stopping what runs."""

import os

from sweep.analysis.rerun_hints import shell_command, spec_form
from sweep.cell_table.conditions import Where, arguments
from sweep.execution import live
from sweep.execution.driver import Options, default_store
from sweep.spec.load import SpecLike, load_spec
from sweep.store.storage import StoreLike
from sweep.trial.breakpoints import breakpoints_refused


def submit(
    spec: SpecLike,
    store: StoreLike | None = None,
    *,
    cluster: str | os.PathLike[str],
    where: Where = None,
    recompute: bool = False,
    keep_results: bool = False,
    retry_failed: bool = False,
) -> str:
    """Check a spec, prepare its store, queue its shards as an array job, and return.

    A job that reaches its wall time is followed by another, until its shard is done or a job stores nothing.

    Parameters
    ----------
    spec : path, name of a preset, or dict
        It must name its data and code, which the nodes read. Later edits of the spec do not reach the jobs.
    store : path, optional
        A folder that the nodes see. By default ``store/<spec name>.zarr``.
    cluster : path
        A TOML file for SLURM, PBS or SGE. Its ``jobs`` is the number of shards.
    where, recompute, keep_results, retry_failed
        As for `run`.

    Returns
    -------
    str
        What was submitted. `status` follows the jobs, and `stop` ends them.

    Raises
    ------
    InputError
        As `run` does, and while the store has jobs in the queue.
    RunError
        If the batch system refuses the jobs.
    """
    from sweep.execution import submitting  # which imports Dask

    with breakpoints_refused():
        loaded = load_spec(spec)
    store, again = os.fspath(store or default_store(loaded)), ""
    if isinstance(spec, str | os.PathLike):
        again = shell_command("submit", str(spec), "--store", store, "--cluster", str(cluster), *arguments(where))
    options = Options(
        where=where,
        recompute=recompute,
        keep_results=keep_results,
        retry_failed=retry_failed,
        spec_form=spec_form(spec),
        command=again,
    )
    return submitting.submit(loaded, store, cluster, options)


def stop(store: StoreLike) -> str:
    """End a store's run, its shards or its submitted jobs, as Ctrl-C would, and wait until they have ended.

    Parameters
    ----------
    store : path or s3:// URL
        As this machine sees it. The run may be on another.

    Returns
    -------
    str
        What was stopped. All that had finished is saved.
    """
    return live.stop(store)
