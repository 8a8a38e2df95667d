"""The commands that run, plan, submit or stop a spec."""

import gc
import os
import sys
from contextlib import closing
from pathlib import Path
from typing import Any

import sweep
from sweep.cli.options import Option, takes

_CHANGES = "recompute keep_results retry_failed"
_RUNS = f"where shard workers cluster {_CHANGES} fail_fast dashboard progress"


@takes(f"SPEC store {_RUNS}")
def run(spec: str, store: str | None = None, **options: Any) -> None:
    """Compute the cells that the store lacks, and print a summary. With --where, the others stay pending."""
    from sweep.clusters.local.processes import WorkerProcesses

    with closing(WorkerProcesses(options["dashboard"])) as processes:
        # A store that does not exist means work. The workers' imports take as long as the driver's, so they go first.
        if "cluster" not in options and _is_absent(store or f"store/{Path(spec).stem}.zarr"):
            processes.prepare()
            sys.meta_path.insert(0, processes)
        from sweep.cli.launch import launch

        gc.freeze()  # all so far is modules, which a collection would only walk through
        launch(spec, store, processes=processes, **options)


def _is_absent(store: str) -> bool:
    """As far as can be told at once. A wrong guess costs only time."""
    return "://" not in store and not os.path.lexists(store)


@takes(f"STORE {_RUNS}")
def resume(**options: Any) -> None:
    """Run again, from the spec kept in the store."""
    from sweep.cli.launch import launch

    launch(..., **options)


@takes(f"SPEC store where shard workers {_CHANGES} format")
def plan(format: str, **options: Any) -> None:
    """Show what a run would do, and compute nothing."""
    from sweep.cli.tables import show

    show(sweep.plan(**options), format)


@takes(f"SPEC cluster store where {_CHANGES}", cluster=Option("A TOML file for SLURM, PBS or SGE.", "FILE", str, ...))
def submit(**options: Any) -> None:
    """Queue the shards as an array job, and return. Jobs that reach their wall time are followed by others."""
    print(sweep.submit(**options))


@takes("STORE")
def stop(store: str) -> None:
    """End the store's run or its submitted jobs, and keep what has finished."""
    print(sweep.stop(store))
