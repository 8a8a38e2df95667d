"""One run, from the plan to the last commit."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from sweep.cube.damage import survey
from sweep.cube.storage import StoreLike
from sweep.cube.writer import Writer
from sweep.errors import InputError, counted, warn
from sweep.execution.blocks import make_jobs
from sweep.execution.clusters import check_cluster, open_cluster
from sweep.execution.events import Listener
from sweep.execution.planning import Plan, make_plan
from sweep.execution.provenance import run_entry
from sweep.grid import Grid
from sweep.methods.outside.revisions import installed_revision
from sweep.schema import Cause, Results, Status
from sweep.spec.load import Spec

if TYPE_CHECKING:
    from sweep.execution.clusters.base import Cluster

_COMMIT_SECONDS = 2.0
_COMMIT_BYTES = 64e6


@dataclass(frozen=True)
class Options:
    workers: int | None = None
    client: Any = None
    cluster: str | os.PathLike[str] | None = None
    recompute: bool = False
    retry_failed: bool = False
    fail_fast: bool = False
    listener: Listener = field(default_factory=Listener)

    def __post_init__(self) -> None:
        if self.workers is not None and not (isinstance(self.workers, int) and self.workers >= 1):
            raise InputError(f"workers = {self.workers!r}: should be a whole number, at least 1.")
        given = [name for name in ("workers", "cluster", "client") if getattr(self, name) is not None]
        if len(given) > 1:
            raise InputError(f"Give either {given[0]} or {given[1]}: each of them chooses where the run happens.")

    @property
    def n_local_workers(self) -> int:
        return self.workers or (
            len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        )


@dataclass
class Outcome:
    """Counts of the spec's cells."""

    computed: int = 0
    already_done: int = 0
    failed: int = 0
    skipped: int = 0


def default_store(spec: Spec) -> str:
    return f"store/{spec.name}.zarr"


def execute(spec: Spec, store: StoreLike, options: Options) -> Outcome:
    check_cluster(options.cluster)
    grid = Grid.of(spec)
    entry = run_entry(grid)
    with closing(Writer(store, grid.shape, entry)) as writer:
        found = survey(writer.storage, writer.manifest, thorough=options.recompute)
        plan = make_plan(grid, found, options.recompute, options.retry_failed)
        if plan.objections and not options.recompute:
            raise plan.refusal(writer.storage.name)
        if spec.predictions and not options.recompute and found.without_rows.any():
            cells = counted(int(found.without_rows.sum()), "done cell")
            warn(f"{cells} were run with predictions = false; --recompute adds the rows of those in this spec.")
        counts = np.bincount(plan.status.ravel(), minlength=len(Status)).tolist()
        outcome = Outcome(0, counts[Status.DONE], counts[Status.FAILED], counts[Status.SKIPPED])
        same_spec = all(writer.manifest.runs[-1][key] == entry[key] for key in ("spec", "folder", "fingerprints"))
        writer.begin(found, plan.target, log_run=bool(counts[Status.PENDING]) or not same_spec)
        if counts[Status.PENDING]:
            with _interruptible() as interrupted, _cluster(plan, options) as cluster:
                _compute(plan, cluster, writer, options.listener, outcome, interrupted)
    return outcome


def _cluster(plan: Plan, options: Options) -> "AbstractContextManager[Cluster]":
    n_jobs = len(make_jobs(plan.grid, plan.todo, options.n_local_workers))
    packages = {"sweep": installed_revision("sweep") or ""}
    n_workers = min(options.n_local_workers, n_jobs)
    return open_cluster(options.cluster, options.client, n_workers, packages, options.listener)


def _compute(
    plan: Plan, cluster: "Cluster", writer: Writer, listener: Listener, outcome: Outcome, interrupted: threading.Event
) -> None:
    from sweep.execution.dispatch import Dispatcher

    n_threads = cluster.n_threads
    jobs = make_jobs(plan.grid, plan.todo, n_threads)
    listener.started(int(plan.todo.sum()), len(jobs), n_threads)
    total_work, work, n_cells = sum(job.seconds for job in jobs), 0.0, 0
    batch: list[Results] = []
    seen: set[Cause] = set()
    batch_bytes, last_commit = 0, time.monotonic()
    with closing(Dispatcher(cluster.client, plan.grid, jobs, n_threads)) as dispatcher:
        try:
            while not dispatcher.finished:
                if interrupted.is_set():
                    raise KeyboardInterrupt
                cluster.tend()
                for job, results in dispatcher.collect():
                    batch.append(results)
                    batch_bytes += sum(entries.nbytes for entries in results.entries.values())
                    status = results.values["status"]
                    outcome.computed += int((status == Status.DONE).sum())
                    outcome.failed += int((status == Status.FAILED).sum())
                    work, n_cells = work + job.seconds, n_cells + len(status)
                    for cause in set(results.causes) - seen:
                        seen.add(cause)
                        listener.failed(plan.grid.datasets[job.block.dataset_position].name, cause)
                listener.advanced(n_cells, work / total_work)
                if batch and (time.monotonic() - last_commit > _COMMIT_SECONDS or batch_bytes > _COMMIT_BYTES):
                    ready, batch, batch_bytes, last_commit = batch, [], 0, time.monotonic()
                    writer.commit(ready)
        finally:
            if batch:
                writer.commit(batch)


@contextmanager
def _interruptible() -> Iterator[threading.Event]:
    """Turn the first Ctrl-C or SIGTERM into a flag, so that what has finished can be saved."""
    interrupted = threading.Event()

    def handle(*_: object) -> None:
        if interrupted.is_set():
            raise KeyboardInterrupt
        interrupted.set()

    signals = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, handle) for number in signals}
    try:
        yield interrupted
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
