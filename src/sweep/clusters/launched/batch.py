"""A scheduler in the driver's process, and workers in the jobs of SLURM, PBS or SGE."""

import asyncio
import json
import logging
import math
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path

from distributed import Client, LocalCluster

from sweep.clusters.base import Cluster, Notify
from sweep.clusters.dashboard import announcement, port_of
from sweep.clusters.launched import cancel_jobs, scheduler_pages
from sweep.clusters.launched.batch_systems import (
    COMMAND_SECONDS,
    SubmittedJob,
    UnknownJob,
    cancel_command,
    command_environment,
    listed_jobs,
    run_command,
    submit_script,
    worker_script,
)
from sweep.clusters.launched.jobs import LaunchedCluster, log_tail
from sweep.clusters.settings import Batch
from sweep.clusters.tls import bracketed, is_loopback, new_pem, security_of, warn_if_open
from sweep.errors import RunError, counted, warn


@contextmanager
def batch_cluster(
    settings: Batch, packages: Mapping[str, str], notify: Notify, dashboard: bool = False
) -> Iterator[Cluster]:
    pem = new_pem() if settings.tls else None
    # Jobs are cancelled after the scheduler has closed, so that their workers see an orderly end.
    with closing(_Queue(settings, pem)) as queue, _scheduler(settings, pem, dashboard) as client:
        address = client.scheduler_info()["address"]
        warn_if_open(address)
        if not settings.scheduler_host and is_loopback(address):
            warn(f"Other machines cannot reach the scheduler at {address}. Set scheduler_host or interface.")
        slots = [partial(_BatchJob, queue, address)] * settings.jobs
        awaited = f"{counted(settings.jobs, 'job')} in {settings.system}'s queue, with logs in {settings.log_directory}"
        try:
            with closing(LaunchedCluster(client, packages, notify, slots, settings.cores, awaited)) as cluster:
                if dashboard:
                    cluster.dashboard = announcement(port_of(client))
                yield cluster
        finally:
            client.sync(queue.stop_submitting)


@contextmanager
def _scheduler(settings: Batch, pem: str | None, dashboard: bool) -> Iterator[Client]:
    with ExitStack() as stack:
        host = settings.scheduler_host or settings.interface or socket.gethostname()
        try:
            by_interface = settings.interface and not settings.scheduler_host
            with scheduler_pages(dashboard) as http:
                scheduler = LocalCluster(
                    n_workers=0,
                    host=None if by_interface else bracketed(host),
                    interface=host if by_interface else None,
                    scheduler_port=settings.scheduler_port or 0,
                    protocol="tls" if pem else "tcp",
                    security=security_of(pem),
                    dashboard_address=None,
                    scheduler_kwargs=http,
                    silence_logs=logging.CRITICAL,
                )
        except (RuntimeError, ValueError) as error:
            while error.__cause__:
                error = error.__cause__  # type: ignore[assignment]
            raise RunError(
                f"The scheduler cannot listen on {host}: {error}. Check scheduler_host and scheduler_port."
            ) from error
        stack.enter_context(scheduler)
        yield stack.enter_context(Client(scheduler, set_as_default=False))


class _Queue:
    """This run's jobs in the batch system, and the process that cancels them at its end."""

    def __init__(self, settings: Batch, pem: str | None) -> None:
        self.settings = settings
        self.key_file: Path | None = None
        try:
            settings.log_directory.mkdir(parents=True, exist_ok=True)
            if pem:
                # In a file that only its owner reads, since others may see a job's script and its arguments.
                handle, name = tempfile.mkstemp(prefix=".key-", suffix=".pem", dir=settings.log_directory)
                self.key_file = Path(name)
                with os.fdopen(handle, "w") as file:
                    file.write(pem)
        except OSError as error:
            raise RunError(f"Cannot write to log_directory, {settings.log_directory}: {error.strerror}.") from error
        self._canceller = subprocess.Popen(
            [sys.executable, "-I", cancel_jobs.__file__, self.key_file or ""],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            env=command_environment(),
            start_new_session=True,
        )
        self.submitting, self._listing = asyncio.Lock(), asyncio.Lock()
        self.refusal: str | None = None  # of every further submission
        self.last_submission = self._asked_at = -math.inf
        self._sites: set[str] = set()
        self._live: dict[str, tuple[float, set[str]]] = {}  # by site: when it was listed, and its jobs' numbers

    def note_submission(self, job: SubmittedJob) -> None:
        self._tell_canceller("+", job)
        self._sites.add(job.site)
        self.last_submission = time.monotonic()

    async def cancel(self, job: SubmittedJob) -> None:
        with suppress(RunError):  # the canceller then tries again at the end
            await asyncio.to_thread(run_command, cancel_command(self.settings, job))
            self._tell_canceller("-", job)

    def _tell_canceller(self, sign: str, job: SubmittedJob) -> None:
        assert self._canceller.stdin
        with suppress(OSError, ValueError):  # without it, workers still end when they lose the scheduler
            self._canceller.stdin.write(f"{sign}{json.dumps(cancel_command(self.settings, job))}\n".encode())

    async def has_left(self, job: SubmittedJob, submitted_at: float) -> bool:
        """One listing serves all jobs of a site, and is asked for less often as the wait goes on."""
        async with self._listing:
            now = time.monotonic()
            if now - self._asked_at > min(30, max(1, (now - self.last_submission) / 10)):
                self._asked_at = now
                for site in list(self._sites):
                    # A controller that does not answer says nothing about its jobs.
                    with suppress(RunError):
                        listed = await asyncio.to_thread(listed_jobs, self.settings, site)
                        self._live[site] = now, {job.number for job in listed if job.state != "stuck"}
        listed_at, numbers = self._live.get(job.site, (-math.inf, set()))
        return listed_at > submitted_at and job.number not in numbers

    async def stop_submitting(self) -> None:
        """Wait for a submission that is under way, whose job would otherwise be missed."""
        self.refusal = "The run has ended."
        with suppress(TimeoutError):
            await asyncio.wait_for(self.submitting.acquire(), COMMAND_SECONDS)

    def close(self) -> None:
        try:
            self._canceller.communicate(timeout=COMMAND_SECONDS)
        except subprocess.TimeoutExpired:
            warn(f"{self.settings.system} is slow to cancel this run's jobs. That goes on in the background.")


class _BatchJob:
    def __init__(self, queue: _Queue, scheduler: str, name: str) -> None:
        self._queue = queue
        self._script = worker_script(queue.settings, scheduler, name, queue.key_file)
        self._submitted: SubmittedJob | None = None
        self._submitted_at = math.inf

    async def start(self) -> None:
        if refusal := await asyncio.shield(self._submit()):
            raise RunError(refusal)

    async def _submit(self) -> str | None:
        async with self._queue.submitting:
            if self._queue.refusal:
                return self._queue.refusal
            try:
                self._submitted = await asyncio.to_thread(submit_script, self._queue.settings, self._script)
            except RunError as error:
                if isinstance(error, UnknownJob):  # another try would make another job that nothing can cancel
                    self._queue.refusal = str(error)
                return str(error)
            self._queue.note_submission(self._submitted)
            self._submitted_at = time.monotonic()
            return None

    async def has_ended(self) -> bool:
        assert self._submitted
        return await self._queue.has_left(self._submitted, self._submitted_at)

    async def close(self) -> None:
        if self._submitted:  # one that is stuck in an error state stays listed until it is cancelled
            await self._queue.cancel(self._submitted)

    def failure_message(self) -> str:
        assert self._submitted
        settings, number = self._queue.settings, self._submitted.number
        ended = f"{settings.system} job {number} ended before a worker joined"
        with suppress(OSError, ValueError):
            logs = [path for path in settings.log_directory.iterdir() if re.search(rf"\b[eo]?{number}\b", path.name)]
            log = max(logs, key=lambda path: (path.suffix in (".err", ".ER"), path.stat().st_mtime))
            return f"{ended}. {log} says:{log_tail(log.read_text(errors='replace'))}"
        return f"{ended}, and left no log. Can the nodes write to log_directory, {settings.log_directory}?"
