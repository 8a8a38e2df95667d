"""A scheduler in the driver's process, and workers in the jobs of SLURM, PBS or SGE."""

import asyncio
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
from distributed.utils import get_ip_interface

from sweep.clusters.base import Cluster, Notify
from sweep.clusters.dashboard import announcement, port_of
from sweep.clusters.launched import cancel_jobs, scheduler_pages
from sweep.clusters.launched.batch_systems import listing_command, live_jobs, queue_job
from sweep.clusters.launched.jobs import LaunchedCluster, log_tail
from sweep.clusters.settings import Batch
from sweep.clusters.tls import is_loopback, new_pem, security_of, warn_if_open
from sweep.errors import RunError, counted, warn

_COMMAND_SECONDS = 60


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
                    host=get_ip_interface(host) if by_interface else host,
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
            [sys.executable, "-I", cancel_jobs.__file__, settings.commands[-1], self.key_file or ""],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )
        self.submitting, self._listing = asyncio.Lock(), asyncio.Lock()
        self.stopped = False
        self.last_submission = self._asked_at = self._listed_at = -math.inf
        self._live: set[str] = set()

    def tell_canceller(self, line: str) -> None:
        assert self._canceller.stdin
        with suppress(OSError, ValueError):  # without it, workers still end when they lose the scheduler
            self._canceller.stdin.write(f"{line}\n".encode())

    async def has_left(self, job_id: str, submitted_at: float) -> bool:
        """One listing serves all jobs, and is asked for less often as the wait goes on."""
        async with self._listing:
            now = time.monotonic()
            if now - self._asked_at > min(30, max(1, (now - self.last_submission) / 10)):
                self._asked_at = now
                # A controller that does not answer says nothing about its jobs.
                with suppress(OSError, subprocess.SubprocessError):
                    self._live, self._listed_at = await asyncio.to_thread(self._list), now
        return self._listed_at > submitted_at and job_id not in self._live

    def _list(self) -> set[str]:
        command = listing_command(self.settings)
        done = subprocess.run(command, capture_output=True, check=True, timeout=_COMMAND_SECONDS)
        return live_jobs(self.settings, done.stdout.decode(errors="replace"))

    async def stop_submitting(self) -> None:
        """Wait for a submission that is under way, whose job would otherwise be missed."""
        self.stopped = True
        with suppress(TimeoutError):
            await asyncio.wait_for(self.submitting.acquire(), _COMMAND_SECONDS)

    def close(self) -> None:
        try:
            self._canceller.communicate(timeout=_COMMAND_SECONDS)
        except subprocess.TimeoutExpired:
            warn(f"{self.settings.system} is slow to cancel this run's jobs. That goes on in the background.")


class _BatchJob:
    def __init__(self, queue: _Queue, scheduler: str, name: str) -> None:
        self._queue = queue
        self._job = queue_job(queue.settings, scheduler, name, queue.key_file)
        self._submitted_at = math.inf

    async def start(self) -> None:
        if refusal := await asyncio.shield(self._submit()):
            raise RunError(f"`{self._job.submit_command}` refused the job:{log_tail(refusal)}")

    async def _submit(self) -> str | None:
        async with self._queue.submitting:
            if self._queue.stopped:
                return "The run has ended."
            try:
                await self._job.start()
            except (RuntimeError, ValueError, OSError) as error:
                return str(error).rpartition("stderr:\n")[2].strip() or str(error)
            self._queue.tell_canceller(f"+{self._job.job_id}")
            self._submitted_at = self._queue.last_submission = time.monotonic()
            return None

    async def has_ended(self) -> bool:
        return await self._queue.has_left(self._job.job_id, self._submitted_at)

    async def close(self) -> None:
        if self._job.job_id:
            await self._job.close()  # one that is stuck in an error state stays listed until it is cancelled
            self._queue.tell_canceller(f"-{self._job.job_id}")

    def failure_message(self) -> str:
        settings, number = self._queue.settings, self._job.job_id
        ended = f"{settings.system} job {number} ended before a worker joined"
        with suppress(OSError, ValueError):
            logs = [path for path in settings.log_directory.iterdir() if re.search(rf"\b[eo]?{number}\b", path.name)]
            log = max(logs, key=lambda path: (path.suffix in (".err", ".ER"), path.stat().st_mtime))
            return f"{ended}. {log} says:{log_tail(log.read_text(errors='replace'))}"
        return f"{ended}, and left no log. Can the nodes write to log_directory, {settings.log_directory}?"
