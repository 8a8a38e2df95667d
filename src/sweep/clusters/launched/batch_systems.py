"""What differs between batch systems: the job's script, and how to list and cancel jobs."""

import getpass
import os
import re
import shlex
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from sweep.clusters.launched import HTTP_ADDRESS, LAUNCHED_WORKER, SCHEDULER_WAIT_SECONDS
from sweep.clusters.settings import Batch, Pbs, Sge, Slurm
from sweep.clusters.tls import bracketed, is_loopback


@contextmanager
def _refusing_jobqueues_signal_handler() -> Iterator[None]:
    """On import, dask-jobqueue makes Ctrl-C exit with code 0, and fails at that outside the main thread."""
    install = signal.signal

    def install_others(number: Any, handler: Any) -> Any:
        is_jobqueues = getattr(handler, "__module__", "").startswith("dask_jobqueue")
        return None if is_jobqueues else install(number, handler)

    signal.signal = install_others  # type: ignore[assignment]
    try:
        yield
    finally:
        signal.signal = install


with _refusing_jobqueues_signal_handler():
    from dask_jobqueue.pbs import PBSJob
    from dask_jobqueue.sge import SGEJob
    from dask_jobqueue.slurm import SLURMJob

_JOBS: dict[type[Batch], Any] = {Slurm: SLURMJob, Pbs: PBSJob, Sge: SGEJob}
# The line that answers a submission, in its long and short form. A site's wrapper may print any others.
_ANSWERS: dict[type[Batch], str] = {
    Slurm: r"(?:Submitted batch job )?(?P<id>\d+)(?:(?: on cluster |;)(?P<site>\S+))?",
    Pbs: r"(?P<id>\d+(?:\.\S+)?)",
    Sge: r'(?:Your job )?(?P<id>\d+)(?: \(".*"\) has been submitted)?',
}


class SubmittedJob(NamedTuple):
    id: str
    # Each of SLURM's clusters and PBS's servers numbers its own jobs. Empty for the default one.
    site: str

    @property
    def number(self) -> str:
        return self.id.partition(".")[0]


def queue_job(settings: Batch, scheduler: str, name: str, key_file: Path | None) -> Any:
    """A job of dask-jobqueue's, not yet submitted."""
    arguments = ["--no-dashboard", "--dashboard-address", HTTP_ADDRESS]
    # A worker listens on every interface unless told, which a scheduler on loopback gives no reason for.
    if is_loopback(scheduler) and not settings.interface:
        arguments += ["--host", shlex.quote(bracketed(urlsplit(scheduler).hostname or ""))]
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


def submitted_job(settings: Batch, header: str, answer: str) -> SubmittedJob | None:
    """From a job's header and what its submission printed."""
    found = [match for line in answer.splitlines() if (match := re.fullmatch(_ANSWERS[type(settings)], line.strip()))]
    if not found:
        return None
    match = max(reversed(found), key=lambda match: not match[0].isdigit())
    servers = re.findall(r"(?m)^#PBS\b.*-q\s*\S*@(\S+)", header)
    return SubmittedJob(match["id"], servers[-1] if servers else match.groupdict().get("site") or "")


def listing_command(settings: Batch, site: str) -> list[str]:
    if isinstance(settings, Slurm):
        return ["squeue", *_clusters(site), "--all", "--noheader", "--format=%i", "--user", getpass.getuser()]
    return ["qstat", "-u", getpass.getuser(), *([f"@{site}"] if site else [])]


def cancel_command(settings: Batch, job: SubmittedJob) -> list[str]:
    """The job comes last, so that further ones can be added."""
    if isinstance(settings, Slurm):
        return ["scancel", *_clusters(job.site), job.id]
    return ["qdel", f"{job.id}@{job.site}" if job.site else job.id]


def _clusters(site: str) -> list[str]:
    return [f"--clusters={site}"] if site else []


def command_environment() -> dict[str, str]:
    """Without the user's default options, such as SQUEUE_STATES, under which these commands would miss our jobs."""
    return {name: value for name, value in os.environ.items() if not name.startswith(("SQUEUE_", "SCANCEL_"))}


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
