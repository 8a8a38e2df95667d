"""What differs between batch systems: the job's script, and how to tell which jobs are still there."""

import getpass
import re
import shlex
import sys
from pathlib import Path
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

from sweep.clusters.launched import HTTP_ADDRESS, LAUNCHED_WORKER, SCHEDULER_WAIT_SECONDS
from sweep.clusters.settings import Batch, Pbs, Sge, Slurm
from sweep.clusters.tls import is_loopback

# On import, dask-jobqueue makes Ctrl-C exit with code 0, and fails at that outside the main thread.
with patch("signal.signal"):
    from dask_jobqueue.pbs import PBSJob
    from dask_jobqueue.sge import SGEJob
    from dask_jobqueue.slurm import SLURMJob

_JOBS: dict[type[Batch], Any] = {Slurm: SLURMJob, Pbs: PBSJob, Sge: SGEJob}


def queue_job(settings: Batch, scheduler: str, name: str, key_file: Path | None) -> Any:
    """A job of dask-jobqueue's, not yet submitted."""
    arguments = ["--no-dashboard", "--dashboard-address", HTTP_ADDRESS]
    # A worker listens on every interface unless told, which a scheduler on loopback gives no reason for.
    if is_loopback(scheduler) and not settings.interface:
        arguments += ["--host", shlex.quote(urlsplit(scheduler).hostname or "")]
    if key_file:
        for option in ("--tls-ca-file", "--tls-cert", "--tls-key"):
            arguments += [option, shlex.quote(str(key_file))]
    options = {
        "name": name,
        "job_name": "sweep",
        "cores": settings.cores,
        "processes": settings.cores,
        "memory": settings.memory,
        "walltime": settings.walltime,
        "queue": settings.queue,
        "interface": settings.interface,
        "local_directory": settings.local_directory,
        "log_directory": str(settings.log_directory),
        "python": settings.python or shlex.quote(sys.executable),
        "death_timeout": SCHEDULER_WAIT_SECONDS,
        "worker_extra_args": arguments,
        "job_extra_directives": settings.job_extra_directives,
        "job_directives_skip": settings.job_directives_skip,
        # Ours come last, since loading a module often sets the number of threads.
        "job_script_prologue": [
            *settings.job_script_prologue,
            *(f"export {key}={value}" for key, value in LAUNCHED_WORKER.items()),
        ],
    }
    options["project" if isinstance(settings, Sge) else "account"] = settings.account
    if isinstance(settings, Pbs | Sge):
        options["resource_spec"] = settings.resource_spec
    if isinstance(settings, Sge):
        # Unless told, SGE runs a script in the queue's shell, which may be csh.
        options["job_extra_directives"] = ["-S /bin/bash", *settings.job_extra_directives]
    return _JOBS[type(settings)](scheduler, **options)


def listing_command(settings: Batch) -> list[str]:
    if isinstance(settings, Slurm):
        return ["squeue", "--all", "--noheader", "--format=%i", "--user", getpass.getuser()]
    return ["qstat", "-u", getpass.getuser()]


def live_jobs(settings: Batch, listing: str) -> set[str]:
    """The numbers of the jobs that run or may yet run."""
    live = set()
    for columns in map(str.split, listing.splitlines()):
        if not columns or not (number := re.match(r"\d+", columns[0])):
            continue
        finished = isinstance(settings, Pbs) and columns[-2:-1] in (["C"], ["F"])
        stuck = isinstance(settings, Sge) and "E" in "".join(columns[4:5])
        if not finished and not stuck:
            live.add(number[0])
    return live
