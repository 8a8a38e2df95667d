"""Queueing a spec's shards, and what each job then does: `python -m sweep.execution.submitting STORE NAME START SHARD`.

No process watches over the jobs. Each ends its run shortly before its wall time, and sees to its own successor.
"""

import math
import os
import secrets
import shlex
import signal
import string
import sys
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from dask.utils import parse_bytes

from sweep.analysis.rerun_hints import shell_command
from sweep.cell_table.conditions import conditions
from sweep.clusters.gpus import granted_gpus
from sweep.clusters.launched.batch_systems import UnknownJob, array_script, python_of, run_command
from sweep.clusters.launched.submission import FINISHED, SUBMISSION, Submission
from sweep.clusters.local.processes import WorkerProcesses
from sweep.clusters.settings import Batch, Sge, Slurm, check_submitting, read_cluster
from sweep.errors import InputError, RunError, SweepError, counted
from sweep.execution.blocks import JobPlanner
from sweep.execution.driver import Options, execute_in_view, prepare
from sweep.execution.live import make_way
from sweep.execution.memory import check_memory
from sweep.spec.load import Spec, parse_spec
from sweep.store.board import Board
from sweep.store.storage import Storage, StoreLike, local_path, reason_of
from sweep.trial.breakpoints import breakpoints_refused

# A job keeps this much of its wall time for its last commit and for queueing the next.
_SPARE_SHARE, _MOST_SPARE_SECONDS = 1 / 6, 180
_SGE_RESCHEDULE = 99  # an exit code
# PBS and SGE give a job none of the shell's variables. These say where data, code and caches are.
_PASSED_ON = ("SWEEP_", "PYTHONPATH", "NUMBA_CACHE_DIR", "XDG_CACHE_HOME")


def submit(spec: Spec, store: StoreLike, cluster: str | os.PathLike[str], options: Options) -> str:
    """Returns what was done, in words."""
    settings, place = read_cluster(cluster), local_path(store)
    if not isinstance(settings, Batch):
        raise InputError(f"Jobs need a cluster file whose launcher is slurm, pbs or sge. For {cluster}, use `run`.")
    if place is None:
        raise InputError("Submitted jobs need a store in a folder that the nodes see. Copy it to S3 afterwards.")
    if options.spec_form == "objects":
        raise InputError("Jobs cannot get the objects in this spec. Name its data by path, and its code by module.")
    check_submitting(settings)
    try:
        settings.log_directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make log_directory, {settings.log_directory}: {reason_of(error)}.") from None
    memory = parse_bytes(settings.memory)
    options = replace(options, workers=settings.cores, wall_time=settings.seconds or None)
    make_way(Storage(store))
    plan = prepare(spec, store, options)
    if not (n_cells := int(plan.todo.sum() + plan.to_diagnose.sum())):
        return f"{os.fspath(store)}: nothing to compute, so no job was submitted."
    check_memory(plan.grid, JobPlanner(plan.grid).jobs_of(plan, settings.cores), settings.cores, memory)

    # PBS and SGE list only ten letters of a name.
    name = "sweep" + "".join(secrets.choice(string.ascii_lowercase + string.digits) for _ in range(5))
    before = ["sweep_started=$(date +%s)", f"ulimit -m {memory // 1024} 2>/dev/null"]
    before += [f"export {key}={shlex.quote(value)}" for key, value in os.environ.items() if key.startswith(_PASSED_ON)]
    command = f'{python_of(settings)} -P -m {__name__} {shlex.quote(str(place))} {name} "$sweep_started"'
    work = {"spec": spec.content, "name": spec.name, "folder": str(spec.folder), "form": options.spec_form}
    work["where"] = dict(conditions(options.where))
    keys = settings.model_dump(mode="json", exclude_none=True) | {"launcher": settings.system.lower()}
    submission = Submission(name, str(place), keys, array_script(settings, before, command), work, options.command)
    board = Board(Storage(store))
    submission.post(board)
    try:
        job = submission.queue(1, settings.jobs)
    except RunError:
        board.remove(SUBMISSION)
        raise
    if job.site:
        replace(submission, site=job.site).post(board)
    return (
        f"{os.fspath(store)}: submitted {counted(n_cells, 'cell')} in {counted(settings.jobs, 'shard')}, "
        f"as {settings.system} job {job.number}, named {name}. The logs go to {settings.log_directory}.\n"
        f"To see how they do:\n  {shell_command('status', os.fspath(store))}"
    )


def _is_wanted(board: Board, name: str) -> bool:
    submission = Submission.on(board)
    return submission is not None and submission.name == name and not submission.stopped


def _compute_round(submission: Submission, shard: int, started: float) -> str | None:
    """Why no job is to follow, or None if one is."""
    settings, work, seconds = submission.settings, submission.work, submission.settings.seconds
    deadline = started + seconds - min(_SPARE_SHARE * seconds, _MOST_SPARE_SECONDS) if seconds else math.inf

    def interrupt(*_: object) -> None:
        if time.time() < deadline:  # later it means the wall time, and the job is on its way out
            raise KeyboardInterrupt

    signal.signal(signal.SIGTERM, interrupt)
    granted_gpus(settings.gpus or 0)
    with breakpoints_refused():
        spec = parse_spec(work["spec"], work["name"], Path(work["folder"]), "the submitted spec")
    options = Options(
        shard=(shard, settings.jobs),
        workers=settings.cores,
        processes=WorkerProcesses(n_gpus=settings.gpus),
        where=work["where"],
        spec_form=work["form"],
        command=submission.command,
        wall_time=seconds or None,
        deadline=deadline,
    )
    counts, summary = execute_in_view(spec, submission.store, options, progress=True)
    print(summary, flush=True)
    if not counts.stopped:
        return FINISHED
    if counts.arrived > counts.failed_diagnostics.total():  # which every run tries again
        return None
    return f"It stored nothing within walltime = {settings.walltime!r}. Give it longer."


def _queue_successor(submission: Submission, shard: int) -> None:
    """Where nodes may not submit, or the user's share of the queue is full, the job itself goes back into it."""
    try:
        print(f"Job {submission.queue(shard, shard).number} goes on with this shard.")
    except RunError as error:
        if isinstance(error, UnknownJob) or not isinstance(submission.settings, Slurm | Sge):
            raise
        print(f"This job goes back into the queue, as it cannot submit another. {error}", flush=True)
        if isinstance(submission.settings, Sge):
            sys.exit(_SGE_RESCHEDULE)
        run_command(["scontrol", "requeue", "{SLURM_ARRAY_JOB_ID}_{SLURM_ARRAY_TASK_ID}".format_map(os.environ)])


def _job(store: str, name: str, started: float, shard: int) -> str | None:
    """Returns what has gone wrong, if anything."""
    board = Board(Storage(store))
    if not (submission := Submission.on(board)) or not _is_wanted(board, name):
        return f"The submission {name} has been stopped, or this node does not see {store}."
    board.remove(f"{name}-{shard}")  # the batch system may start a job again that it has ended
    try:
        if (reason := _compute_round(submission, shard, started)) is None and _is_wanted(board, name):
            _queue_successor(submission, shard)
            return None
    except SweepError as error:
        reason = str(error)
    except KeyboardInterrupt:
        reason = "It was stopped, or the batch system ended it. What had finished is saved."
    with suppress(OSError):
        if reason and _is_wanted(board, name):
            submission.end_shard(board, shard, reason)
    return None if reason == FINISHED else reason


if __name__ == "__main__":
    sys.exit(_job(sys.argv[1], sys.argv[2], float(sys.argv[3]), int(sys.argv[4])))
