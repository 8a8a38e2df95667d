"""The commands that run or plan a spec."""

import os
import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

import sweep
from sweep.cli.options import Format, FormatOption, KeepResults, StoreArgument, WhereOption

SpecArgument = Annotated[str, typer.Argument(metavar="SPEC", help="A TOML file, or a preset such as demo.")]
StoreOption = Annotated[str | None, typer.Option("--store", help="The cube. Default: store/<spec name>.zarr.")]
Workers = Annotated[int | None, typer.Option(min=1, help="Worker processes. Default: one for each core.")]
Recompute = Annotated[bool, typer.Option("--recompute", help="Discard and redo outdated or damaged cells.")]
RetryFailed = Annotated[bool, typer.Option("--retry-failed", help="Try failed cells again.")]
ClusterOption = Annotated[
    str | None,
    typer.Option("--cluster", help="tcp://… or tls://…, a scheduler file, or a TOML file that starts a cluster."),
]
ShardOption = Annotated[
    str | None,
    typer.Option(
        "--shard",
        metavar="I/N",
        help="Only the Ith of N shares, which may run at once into one store. auto: by the job's array or srun task.",
    ),
]
FailFast = Annotated[bool, typer.Option("--fail-fast", help="Stop at the first failed cell.")]
Dashboard = Annotated[
    bool, typer.Option("--dashboard", help="Open Dask's dashboard on loopback, and print its address.")
]
ShowProgress = Annotated[bool, typer.Option("--progress/--no-progress", help="Show progress and time left on stderr.")]


def run(
    spec: SpecArgument,
    store: StoreOption = None,
    where: WhereOption = None,
    shard: ShardOption = None,
    workers: Workers = None,
    cluster: ClusterOption = None,
    recompute: Recompute = False,
    keep_results: KeepResults = False,
    retry_failed: RetryFailed = False,
    fail_fast: FailFast = False,
    dashboard: Dashboard = False,
    progress: ShowProgress = True,
) -> None:
    """Compute the cells that the store lacks, and print a summary. With --where, the others stay pending."""
    from sweep.clusters.local.processes import WorkerProcesses

    with closing(WorkerProcesses(dashboard)) as processes:
        # A store that does not exist means work. The workers' imports take as long as the driver's, so they go first.
        if cluster is None and _is_absent(store or f"store/{Path(spec).stem}.zarr"):
            processes.prepare()
            sys.meta_path.insert(0, processes)
        from sweep.cli.launch import launch

        launch(
            spec,
            store,
            progress,
            where=where,
            shard=shard,
            workers=workers,
            cluster=cluster,
            recompute=recompute,
            keep_results=keep_results,
            retry_failed=retry_failed,
            fail_fast=fail_fast,
            dashboard=dashboard,
            processes=processes,
        )


def _is_absent(store: str) -> bool:
    """As far as can be told at once. A wrong guess costs only time."""
    return "://" not in store and not os.path.lexists(store)


def resume(
    store: StoreArgument,
    where: WhereOption = None,
    shard: ShardOption = None,
    workers: Workers = None,
    cluster: ClusterOption = None,
    recompute: Recompute = False,
    keep_results: KeepResults = False,
    retry_failed: RetryFailed = False,
    fail_fast: FailFast = False,
    dashboard: Dashboard = False,
    progress: ShowProgress = True,
) -> None:
    """Run again, from the spec kept in the store."""
    from sweep.cli.launch import launch

    launch(
        ...,
        store,
        progress,
        where=where,
        shard=shard,
        workers=workers,
        cluster=cluster,
        recompute=recompute,
        keep_results=keep_results,
        retry_failed=retry_failed,
        fail_fast=fail_fast,
        dashboard=dashboard,
    )


def submit(
    spec: SpecArgument,
    cluster: Annotated[str, typer.Option("--cluster", metavar="FILE", help="A TOML file for SLURM, PBS or SGE.")],
    store: StoreOption = None,
    where: WhereOption = None,
    recompute: Recompute = False,
    keep_results: KeepResults = False,
    retry_failed: RetryFailed = False,
) -> None:
    """Queue the shards as an array job, and return. Jobs that reach their wall time are followed by others."""
    options = {"recompute": recompute, "keep_results": keep_results, "retry_failed": retry_failed}
    print(sweep.submit(spec, store, cluster=cluster, where=where, **options))


def stop(store: StoreArgument) -> None:
    """End the store's run or its submitted jobs, and keep what has finished."""
    print(sweep.stop(store))


def plan(
    spec: SpecArgument,
    store: StoreOption = None,
    where: WhereOption = None,
    shard: ShardOption = None,
    workers: Workers = None,
    recompute: Recompute = False,
    keep_results: KeepResults = False,
    retry_failed: RetryFailed = False,
    format: FormatOption = Format.table,
) -> None:
    """Show what a run would do, and compute nothing."""
    from sweep.cli.tables import show

    show(
        sweep.plan(
            spec,
            store,
            where=where,
            shard=shard,
            workers=workers,
            recompute=recompute,
            keep_results=keep_results,
            retry_failed=retry_failed,
        ),
        format,
    )
