"""What differs between batch systems: a job's script, and how to submit, list and cancel jobs."""

import getpass
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from sweep.clusters import gpus
from sweep.clusters.launched import HTTP_ADDRESS, LAUNCHED_WORKER, SCHEDULER_WAIT_SECONDS
from sweep.clusters.launched.jobs import log_tail
from sweep.clusters.settings import Batch, Pbs, Sge, Slurm
from sweep.clusters.tls import bracketed, is_loopback
from sweep.errors import RunError

COMMAND_SECONDS = 60


class _Dialect(NamedTuple):
    answer: str  # the line that answers a submission, in its long and short form; a site's wrapper may print others
    listed: str  # a line of the listing
    array: str  # the options for an array of the tasks from `first` to `last`, each with a log of its own
    task_variable: str


_DIALECTS: dict[type[Batch], _Dialect] = {
    Slurm: _Dialect(
        r"(?:Submitted batch job )?(?P<id>\d+)(?:(?: on cluster |;)(?P<site>\S+))?",
        r"(?P<number>\d+)(?:_(?P<task>\d+))? (?P<state>\S+) (?P<name>.*)",
        "-J {name} --array={first}-{last} -o {logs}/{name}-%a.log -e {logs}/{name}-%a.log --open-mode=append --requeue",
        "SLURM_ARRAY_TASK_ID",
    ),
    Pbs: _Dialect(
        r"(?P<id>\d+(?:\[\])?(?:\.\S+)?)",
        r"(?P<number>\d+)(?:\[(?P<task>\d+)\])?(?:\S*\s+){3}(?P<name>\S+) .* (?P<state>\w) +\S+",
        "-N {name} -J {first}-{last} -r y -j oe -o {name}-^array_index^.log",
        "PBS_ARRAY_INDEX",
    ),
    Sge: _Dialect(
        r'(?:Your job(?:-array)? )?(?P<id>\d+)(?:\.\S+)?(?: \(".*"\) has been submitted)?',
        r"(?P<number>\d+) +\S+ +(?P<name>\S+) +\S+ +(?P<state>\S+) .*? \d+(?: +(?P<task>\d+))?",
        "-N {name} -t {first}-{last} -o {name}-$TASK_ID.log",
        "SGE_TASK_ID",
    ),
}
# Under the user's default options for these commands, such as SQUEUE_STATES, they would miss our jobs.
# The others tell what was granted to the shell that submits, which is not what its jobs get.
_NOT_PASSED_ON = ("SQUEUE_", "SCANCEL_", "SLURM_MEM_PER_", "SLURM_CPU", "SLURM_ARRAY_", gpus.VISIBLE)


class SubmittedJob(NamedTuple):
    id: str
    # Each of SLURM's clusters and PBS's servers numbers its own jobs. Empty for the default one.
    site: str

    @property
    def number(self) -> str:
        return self.id.partition(".")[0]


class ListedJob(NamedTuple):
    number: str
    task: int  # in an array, and otherwise 0
    name: str
    state: str  # queued, running, or stuck in an error


class UnknownJob(RunError):
    """A submission may have made a job, and has not said which."""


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


def _queue_job(settings: Batch, **options: Any) -> Any:
    """A job of dask-jobqueue's, which knows how to word a header."""
    with _refusing_jobqueues_signal_handler():
        from dask_jobqueue import pbs, sge, slurm

    directives = list(settings.job_extra_directives)
    options["project" if isinstance(settings, Sge) else "account"] = settings.account
    if isinstance(settings, Pbs | Sge):
        options["resource_spec"] = settings.resource_spec
    if isinstance(settings, Sge):
        # Unless told, SGE runs a script in the queue's shell, which may be csh.
        directives.insert(0, "-S /bin/bash")
    if isinstance(settings, Slurm) and settings.gpus and not re.search(r"--gres|--gpus|(^| )-G", " ".join(directives)):
        directives.insert(0, f"--gres=gpu:{settings.gpus}")
    job = {"SLURM": slurm.SLURMJob, "PBS": pbs.PBSJob, "SGE": sge.SGEJob}[settings.system](
        job_name="sweep",
        cores=settings.cores,
        processes=settings.cores,
        memory=settings.memory,
        walltime=settings.walltime,
        queue=settings.queue,
        log_directory=".",  # jobs are submitted from there, since a header cannot hold every path
        python=python_of(settings),
        job_extra_directives=directives,
        job_directives_skip=settings.job_directives_skip,
        **options,
    )
    if isinstance(settings, Pbs) and settings.gpus and not settings.resource_spec:
        job.job_header = job.job_header.replace("select=1:", f"select=1:ngpus={settings.gpus}:", 1)
    return job


def python_of(settings: Batch) -> str:
    return settings.python or shlex.quote(sys.executable)


def _prologue(settings: Batch) -> list[str]:
    return [f"cd {shlex.quote(str(Path.cwd()))}", *settings.job_script_prologue]


def worker_script(settings: Batch, scheduler: str, name: str, key_file: Path | None) -> str:
    arguments = ["--no-dashboard", "--dashboard-address", HTTP_ADDRESS, "--preload", gpus.__name__]
    # A worker listens on every interface unless told, which a scheduler on loopback gives no reason for.
    if is_loopback(scheduler) and not settings.interface:
        arguments += ["--host", shlex.quote(bracketed(urlsplit(scheduler).hostname or ""))]
    if key_file:
        for option in ("--tls-ca-file", "--tls-cert", "--tls-key"):
            arguments += [option, shlex.quote(str(key_file))]
    environment = LAUNCHED_WORKER | {gpus.N_GPUS: settings.gpus or 0}
    job = _queue_job(
        settings,
        scheduler=scheduler,
        name=name,
        interface=settings.interface,
        local_directory=settings.local_directory,
        death_timeout=SCHEDULER_WAIT_SECONDS,
        worker_extra_args=arguments,
        # Ours come last, since loading a module often sets the number of threads.
        job_script_prologue=[*_prologue(settings), *(f"export {key}={value}" for key, value in environment.items())],
    )
    return str(job.job_script())


def array_script(settings: Batch, before: Sequence[str], command: str) -> str:
    """The command gets the task's number as its last argument."""
    last = f'exec {command} "${_DIALECTS[type(settings)].task_variable}"'
    return "\n".join(["#!/usr/bin/env bash", _queue_job(settings).job_header, *before, *_prologue(settings), last, ""])


def array_options(settings: Batch, name: str, first: int, last: int) -> list[str]:
    """Task N writes to NAME-N.log."""
    # PBS refuses a range of one number, but not a longer one with a step that passes its end.
    end = f"{last + 1}:2" if isinstance(settings, Pbs) and first == last else last
    logs = str(settings.log_directory).replace("%", "%%")  # SLURM looks for its patterns in the whole path
    return [
        word.format(name=name, first=first, last=end, logs=logs) for word in _DIALECTS[type(settings)].array.split()
    ]


def submit_script(settings: Batch, script: str, options: Sequence[str] = ()) -> SubmittedJob:
    with tempfile.NamedTemporaryFile("w", suffix=".sh") as file:
        print(script, file=file, flush=True)
        # Without a limit: a submission that is given up on may still make a job.
        answer = run_command([settings.commands[0], *options, file.name], None, settings.log_directory)
    if not (job := submitted_job(settings, script, answer)):
        raise UnknownJob(
            f"`{settings.commands[0]}` gave no job number. If a job was submitted, cancel it yourself. "
            f"It says:{log_tail(answer)}"
        )
    return job


def submitted_job(settings: Batch, script: str, answer: str) -> SubmittedJob | None:
    """From a job's script and what its submission printed."""
    if not (found := _matches(_DIALECTS[type(settings)].answer, answer)):
        return None
    match = max(reversed(found), key=lambda match: not match[0].isdigit())
    servers = re.findall(r"(?m)^#PBS\b.*-q\s*\S*@(\S+)", script)
    return SubmittedJob(match["id"], servers[-1] if servers else match.groupdict().get("site") or "")


def listed_jobs(settings: Batch, site: str, user: str = "") -> list[ListedJob]:
    """All that have not ended of a user, by default ourselves."""
    if isinstance(settings, Slurm):
        command = ["squeue", *_clusters(site), "--all", "--array", "--noheader", "--format=%i %t %j"]
    else:
        command = ["qstat", *(["-t"] if isinstance(settings, Pbs) else ["-g", "d"])]
    command += ["-u", user or getpass.getuser(), *([f"@{site}"] if site and isinstance(settings, Pbs) else [])]
    jobs = []
    for match in _matches(_DIALECTS[type(settings)].listed, run_command(command)):
        code = match["state"]
        if not (isinstance(settings, Pbs) and code in "CFX"):
            state = "running" if code in ("R", "CG", "E", "r", "Rr", "dr", "t") else "queued"
            state = "stuck" if isinstance(settings, Sge) and "E" in code else state
            jobs.append(ListedJob(match["number"], int(match["task"] or 0), match["name"], state))
    return jobs


def _matches(pattern: str, output: str) -> list[re.Match[str]]:
    return [match for line in output.splitlines() if (match := re.fullmatch(pattern, line.strip()))]


def cancel_command(settings: Batch, job: SubmittedJob) -> list[str]:
    """The job comes last, so that further ones can be added."""
    if isinstance(settings, Slurm):
        return ["scancel", *_clusters(job.site), job.id]
    return ["qdel", f"{job.id}@{job.site}" if job.site else job.id]


def _clusters(site: str) -> list[str]:
    return [f"--clusters={site}"] if site else []


def command_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not name.startswith(_NOT_PASSED_ON)}


def run_command(words: list[str], seconds: int | None = COMMAND_SECONDS, folder: Path | None = None) -> str:
    """What one of the batch system's commands prints. Raises RunError if it fails."""
    try:
        done = subprocess.run(
            words,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            cwd=folder,
            env=command_environment() | ({"PWD": str(folder)} if folder else {}),
            timeout=seconds,
        )
    except (OSError, subprocess.SubprocessError) as error:
        raise RunError(f"Cannot run `{words[0]}`: {error}.") from error
    if done.returncode:
        said = done.stderr or done.stdout
        raise RunError(f"`{words[0]}` refused, with exit code {done.returncode}. It says:{log_tail(said)}")
    return done.stdout
