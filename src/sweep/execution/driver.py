"""One run, from the plan to the last commit."""

import math
import os
import signal
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from sweep.analysis.rerun_hints import SPEC_FORM, RerunHint, SpecForm
from sweep.arrays import Mask
from sweep.cell_table.conditions import Where, conditions
from sweep.chain.settings import methods_of
from sweep.clusters import check_cluster, open_cluster, wall_time_of
from sweep.clusters.local.processes import WorkerProcesses
from sweep.clusters.resources import n_job_nodes, usable_cores
from sweep.errors import InputError, RunError, counted, listing, require_unix, warn, warning_sentence
from sweep.execution.advice import check_grid
from sweep.execution.blocks import Job, JobPlanner
from sweep.execution.collecting import CellCounts, Collector
from sweep.execution.live import make_way, on_show
from sweep.execution.memory import check_memory
from sweep.execution.planning import Plan, make_plan
from sweep.execution.progress import Listener, Progress, Quiet, current_screen
from sweep.execution.resuming import run_entry
from sweep.execution.sharding import Shard, ShardLike, shares
from sweep.grid import Grid
from sweep.plugins.opened import MIXED
from sweep.plugins.revisions import installed_revision
from sweep.schema import Label, Status
from sweep.spec.limits import check_value
from sweep.spec.load import Spec
from sweep.store.inspection import Inspection, inspect_cube
from sweep.store.journal import inspect_as_merged
from sweep.store.shards import ShardWriter, open_alone
from sweep.store.storage import Storage, StoreLike, local_path
from sweep.store.writer import Writer
from sweep.streams import fill_closed_descriptors

if TYPE_CHECKING:
    from sweep.clusters.base import Cluster

_WAIT_SECONDS = 0.05
_SAVING_SECONDS = 3  # signals often come in pairs


@dataclass(frozen=True)
class Options:
    workers: int | None = None
    client: Any = None
    cluster: str | os.PathLike[str] | None = None
    recompute: bool = False
    keep_results: bool = False
    retry_failed: bool = False
    fail_fast: bool = False
    dashboard: bool = False
    where: Where = None
    shard: ShardLike = None
    wall_time: float | None = None  # in seconds, of the batch job that the whole run is
    deadline: float | None = None  # as `time.time`: shortly before that job's end, when the run stops by itself
    stop: threading.Event = field(default_factory=threading.Event)  # any thread may set it, to end the run cleanly
    spec_form: SpecForm = "file"
    command: str = ""  # that started the run, if a shell did
    listener: Listener = field(default_factory=Listener)
    processes: WorkerProcesses | None = None  # for a local run, if the caller has started them ahead

    def __post_init__(self) -> None:
        _ = self.own_shard
        check_value("workers", self.workers)
        if self.workers is not None and not (isinstance(self.workers, int) and self.workers >= 1):
            raise InputError(f"workers = {self.workers!r}: should be a whole number, at least 1.")
        given = [name for name in ("workers", "cluster", "client") if getattr(self, name) is not None]
        if len(given) > 1:
            raise InputError(f"Give either {given[0]} or {given[1]}: each of them chooses where the run happens.")

    @property
    def local(self) -> bool:
        return self.client is None and self.cluster is None

    @property
    def n_local_workers(self) -> int:
        return self.workers or usable_cores()

    @property
    def time_limit(self) -> float | None:
        """The seconds of the batch jobs in which cells are computed."""
        return self.wall_time or wall_time_of(self.cluster)

    @cached_property
    def own_shard(self) -> Shard | None:
        return None if self.shard is None else Shard.of(self.shard)

    def chosen(self, grid: Grid) -> Mask:
        """The cells that the run is about."""
        shard = self.own_shard
        share: Mask = shares(grid, shard.n_shards) == shard.number if shard else np.broadcast_to(True, grid.shape)
        if not conditions(self.where):
            return share
        from sweep.cell_table.building import of_labels  # pandas takes longer to import than a small run
        from sweep.cell_table.selecting import masks
        from sweep.cell_table.table import crossed

        return share & crossed(masks(of_labels(grid.labels), self.where))


def default_store(spec: Spec) -> str:
    return f"store/{spec.name}.zarr"


def execute_in_view(
    spec: Spec, store: StoreLike, options: Options, progress: bool, hint: RerunHint | None = None
) -> tuple[CellCounts, str]:
    """The counts, and their summary."""
    name, started = os.fspath(store), time.monotonic()
    with closing(current_screen()) as screen:
        listener = Progress(screen, hint or RerunHint(name, options.spec_form)) if progress else Quiet(screen)
        counts = execute(spec, store, replace(options, listener=listener))
    name += f", {options.own_shard}" if options.own_shard else ""
    return counts, _summary(name, counts, time.monotonic() - started)


def _summary(store: str, counts: CellCounts, seconds: float) -> str:
    parts = [counted(counts.computed, "cell")] if counts.computed else []
    if counts.diagnosed:
        parts.append(f"the diagnostics of {counted(counts.diagnosed, 'done cell')}")
    work = f"computed {' and '.join(parts)} in {seconds:.1f} s" if parts else "nothing computed"
    skipped = f"{counts.skipped:,} skipped" + ("" if counts.skip_reasons else " (do not apply)")
    lines = [f"{store}: {work}; {counts.already_done:,} already done, {counts.failed:,} failed, {skipped}."]
    for reason, count in counts.skip_reasons.most_common():
        lines.append(f"  {counted(count, 'cell')} skipped: {reason}")
    if counts.skip_reasons and (others := counts.skipped - counts.skip_reasons.total()):
        lines.append(f"  {counted(others, 'cell')} skipped: {'does' if others == 1 else 'do'} not apply")
    if counts.warned:
        lines.append(warning_sentence(counted(counts.warned, "cell"), counts.warnings))
    if counts.pending:
        stopped = "Stopped" if counts.stopped else "Stopped at the first failure"
        lines.append(f"{stopped}, with {counted(counts.pending, 'cell')} pending.")
    if counts.unchosen:
        lines.append(f"Not chosen, and still pending: {counted(counts.unchosen, 'cell')}.")
    return "\n".join(lines)


def execute(spec: Spec, store: StoreLike, options: Options) -> CellCounts:
    require_unix()
    fill_closed_descriptors()
    check_cluster(options.cluster, options.client, options.dashboard)
    if not options.own_shard:
        make_way(Storage(store))
        if options.local and (n_nodes := n_job_nodes()) > 1:
            warn(
                f"This job has {n_nodes} nodes, and this run uses one. To use all, queue it with `sweep submit`, or "
                "start a shard on each: with SLURM, `srun --ntasks-per-node=1 sweep run SPEC --shard auto`."
            )
    with _outliving_terminal(), closing(options.processes or WorkerProcesses(options.dashboard)) as processes:
        return _execute(spec, store, options, processes)


def _execute(spec: Spec, store: StoreLike, options: Options, processes: WorkerProcesses) -> CellCounts:
    new = options.local and Storage(store).is_vacant()
    methods = methods_of(spec.algorithms, spec.noises)
    built_in = [method.name for method in methods if not method.code] + [source.distance for source in spec.sources]
    built_in += ["sklearn" for method in methods if method.code and "sklearn" in method.code.fingerprint.packages]
    if new:
        processes.compile(built_in)
    grid = Grid.of(spec)
    check_grid(grid)
    planner, chosen = JobPlanner(grid), options.chosen(grid)
    if new:
        check_memory(grid, planner.jobs(grid.applies & chosen, options.n_local_workers), options.n_local_workers)
    entry, shard = _entry(grid, store, options), options.own_shard
    writer = ShardWriter(store, grid.shape, entry, shard) if shard else open_alone(store, grid.shape, entry)
    with closing(writer):
        latest = writer.manifest.runs[-1]
        if latest["name"] == spec.name and latest["folder"] != entry["folder"]:
            options.listener.note(
                f"This run takes the spec's files from {spec.folder}, and not from {latest['folder']}."
            )
        found, plan = _planned(writer, grid, chosen, options)
        if spec.predictions and not options.recompute and len(found.without_rows):
            cells = counted(len(found.without_rows), "done cell")
            warn(f"{cells} were run with predictions = false; --recompute adds the rows of those in this spec.")
        if spec.timed and not options.recompute and len(found.untimed):
            cells = counted(len(found.untimed), "done cell")
            warn(f"{cells} were run without timed = true; --recompute times those in this spec.")
        by_status = np.bincount(plan.status[chosen], minlength=len(Status)).tolist()
        n_pending = int(np.count_nonzero(plan.status == Status.PENDING))
        counts = CellCounts(
            already_done=by_status[Status.DONE],
            failed=by_status[Status.FAILED],
            skipped=by_status[Status.SKIPPED],
            pending=by_status[Status.PENDING],
            skip_reasons=plan.skip_reasons.copy(),
            pending_outside_spec=int(np.count_nonzero(plan.target.status == Status.PENDING)) - n_pending,
            unchosen=0 if shard else n_pending - by_status[Status.PENDING],
        )
        has_work = bool(by_status[Status.PENDING] or plan.to_diagnose.any())
        if options.local and has_work and not new:
            processes.compile(built_in)
            check_memory(grid, planner.jobs_of(plan, options.n_local_workers), options.n_local_workers)
        same_spec = all(latest[key] == entry[key] for key in ("spec", "folder", "fingerprints"))
        writer.begin(found, plan.target, log_run=has_work or not same_spec)
        for note in plan.notes:
            options.listener.note(note)
        if has_work:
            with (
                _interruptible() as interrupted,
                on_show(writer.storage, shard, options.listener, options.stop),
                _cluster(plan, planner, options, processes) as cluster,
            ):
                _compute(plan, planner, cluster, writer, options, counts, interrupted)
    if has_work:
        _check_opened_files(writer.manifest.labels, grid)
    for remark in counts.unrepeatable.values():
        warn(remark)
    for error, n_cells in counts.failed_diagnostics.items():
        cells = counted(n_cells, "done cell")
        warn(
            f"The diagnostics of {cells} failed with {error.rstrip('.')}. "
            "Their scores stay, and the next run tries again."
        )
    return counts


def prepare(spec: Spec, store: StoreLike, options: Options) -> Plan:
    """Do to a store what the first of its shards would, and compute nothing."""
    grid = Grid.of(spec)
    check_grid(grid)
    with closing(ShardWriter(store, grid.shape, _entry(grid, store, options), None)) as writer:
        found, plan = _planned(writer, grid, options.chosen(grid), options)
        writer.begin(found, plan.target, log_run=True)
    return plan


def _entry(grid: Grid, store: StoreLike, options: Options) -> dict[str, Any]:
    place = local_path(store)
    return run_entry(grid) | {SPEC_FORM: options.spec_form} | ({"store": str(place)} if place else {})


def _planned(writer: Writer | ShardWriter, grid: Grid, chosen: Mask, options: Options) -> tuple[Inspection, Plan]:
    while True:
        if isinstance(writer, ShardWriter) and not writer.has_turn:
            found = inspect_as_merged(writer.storage, options.recompute)
        else:
            found = inspect_cube(writer.storage, writer.manifest, options.recompute)
        plan = make_plan(
            grid, found, options.recompute, options.retry_failed, options.keep_results, chosen, options.time_limit
        )
        if not (isinstance(writer, ShardWriter) and writer.waited_for_turn(found, plan.target)):
            break
    if plan.objections and not options.recompute:
        raise plan.refusal(writer.storage.name, options.command)
    return found, plan


def _check_opened_files(labels: dict[str, list[Label]], grid: Grid) -> None:
    asked = {axis: {label["label"] for label in along} for axis, along in grid.labels.items()}
    revisions = (label["revisions"] for axis in asked for label in labels[axis] if label["label"] in asked[axis])
    if files := {name for of_label in revisions for name, revision in of_label.items() if revision == MIXED}:
        raise RunError(
            f"Some cells used an old content and some a new, as {listing(sorted(files), 5)} changed during the run. "
            "Run again with --recompute."
        )


def _cluster(
    plan: Plan, planner: JobPlanner, options: Options, processes: WorkerProcesses
) -> "AbstractContextManager[Cluster]":
    grid, n_workers = plan.grid, options.n_local_workers
    n_busy = sum(_most_workers(job, planner) for job in planner.jobs_of(plan, n_workers))
    n_workers = min(n_workers, max(n_busy, sum(work.n_parts for works in planner.ahead for work in works)))
    libraries = ["rapidfuzz"] * any(data.distance == "levenshtein" for data in grid.datasets)
    if options.local:
        from sweep.clusters.local.cluster import local_cluster

        return local_cluster(n_workers, processes, options.dashboard)
    packages = {name: installed_revision(name) or "" for name in ("sweep", *libraries)}
    packages |= {name: found for algorithm in grid.spec.algorithms for name, found in algorithm.packages.items()}
    packages |= {
        name: found for code in planner.design.outside_code for name, found in code.fingerprint.packages.items()
    }
    return open_cluster(options.cluster, options.client, n_workers, packages, options.listener.note, options.dashboard)


def _most_workers(job: Job, planner: JobPlanner) -> int:
    """That it can keep busy. Outside code may turn out slow, and its cells are then shared out."""
    n_tasks = sum(int(block.todo.sum()) for block in job.blocks) if planner.design.needs_isolation else 1
    return job.threads * n_tasks


def _compute(
    plan: Plan,
    planner: JobPlanner,
    cluster: "Cluster",
    writer: Writer | ShardWriter,
    options: Options,
    counts: CellCounts,
    interrupted: threading.Event,
) -> None:
    from sweep.execution.backlog import Backlog
    from sweep.execution.dispatch import WORKER_DIED, WORKER_LEFT, Dispatcher

    n_threads, n_cells = cluster.n_threads, int(plan.todo.sum() + plan.to_diagnose.sum())
    backlog, deadline = Backlog(plan, planner, n_threads), options.deadline or math.inf
    if cluster.dashboard:
        options.listener.dashboard(cluster.dashboard)
    options.listener.started(n_cells, len(backlog.waiting), n_threads)
    collector = Collector(plan.grid, writer, options.listener, counts, n_cells)
    with closing(Dispatcher(cluster, backlog, options.fail_fast)) as dispatcher:
        pool = ThreadPoolExecutor(1, "sweep-dispatch")  # the commits stay here, where Ctrl-C can reach them
        dispatching, has_ended = pool.submit(dispatcher.run), False
        try:
            while not has_ended and not (options.fail_fast and collector.causes):
                if options.stop.is_set() or time.time() > deadline:
                    counts.stopped = True
                    break
                if interrupted.is_set():
                    raise KeyboardInterrupt
                cluster.poll()
                has_ended = bool(wait([dispatching], _WAIT_SECONDS).done)
                collector.add(dispatcher.take())
                collector.tend(dispatcher.running, dispatcher.end)
        finally:
            dispatcher.leave.set()
            pool.shutdown()
            at_wall_time = bool(options.wall_time) and time.time() > deadline
            for last in (dispatcher.take, partial(dispatcher.take_last, at_wall_time)):
                collector.add(last())
                collector.commit()
        dispatching.result()
    counts.stopped &= counts.arrived < n_cells
    if (given_up := backlog.given_up) and not counts.stopped:  # they must not cost the other cells their next job
        groups = [f"{listing(dict.fromkeys(names), 5)} ({reason})" for reason, names in given_up.items()]
        hint = f" They were at {listing(dict.fromkeys(backlog.culprits), 5)}." if backlog.culprits else ""
        if given_up.keys() & {WORKER_DIED, WORKER_LEFT}:
            hint += " Do the workers have the memory and the wall time for them?"
        raise RunError(f"These blocks could not be computed, and their cells stay pending: {listing(groups, 5)}.{hint}")


@contextmanager
def _outliving_terminal() -> Iterator[None]:
    """As under `nohup`, unless the caller handles the signal."""
    ours = threading.current_thread() is threading.main_thread() and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL
    if ours:
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        yield
    finally:
        if ours:
            signal.signal(signal.SIGHUP, signal.SIG_DFL)


@contextmanager
def _interruptible() -> Iterator[threading.Event]:
    """Turn Ctrl-C or SIGTERM into a flag, so that what has finished can be saved. A later one ends that too."""
    interrupted, first = threading.Event(), math.inf

    def handle(*_: object) -> None:
        nonlocal first
        if time.monotonic() - (first := min(first, time.monotonic())) > _SAVING_SECONDS:
            raise KeyboardInterrupt("Interrupted again while saving. The results of the last few seconds may be lost.")
        interrupted.set()

    signals = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, handle) for number in signals}
    try:
        yield interrupted
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
