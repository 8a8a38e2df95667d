"""Keeping a number of jobs going, each with its workers, for as long as the run lasts."""

import asyncio
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from distributed import Client

from sweep.clusters.base import Notify
from sweep.clusters.remote.monitoring import MonitoredCluster
from sweep.clusters.remote.worker_checks import CheckedWorker
from sweep.errors import RunError

_TRIES = 3
_POLL_SECONDS = 0.3
_LONGEST_PAUSE = 300


class WorkerJob(Protocol):
    """A batch job or an SSH session. Its workers are called NAME or NAME-NUMBER."""

    async def start(self) -> None:
        """Raises RunError if it is refused."""

    async def has_ended(self) -> bool: ...

    async def close(self) -> None: ...

    def failure_message(self) -> str:
        """Which job it was, and the end of its log."""


class LaunchedCluster(MonitoredCluster):
    def __init__(
        self,
        client: Client,
        packages: Mapping[str, str],
        notify: Notify,
        slots: Sequence[Callable[[str], WorkerJob]],
        cores: int,
        awaited: str,
    ) -> None:
        """Each slot makes a job from a name, again and again. `awaited` says what a wait for workers is a wait for."""
        super().__init__(client, packages, notify)
        self._n_threads, self._awaited = len(slots) * cores, awaited
        self._numbers = itertools.count(1)
        self._failures = [0] * len(slots)  # in a row
        self._last_failure = ""
        self._replaced = self._replaced_and_noted = 0
        for slot, make_job in enumerate(slots):
            self._in_background(self._keep_running(slot, make_job))

    def poll(self) -> None:
        super().poll()
        if min(self._failures) >= _TRIES and not self._checks.workers:
            raise RunError(f"No worker has joined in {_TRIES} tries. {self._last_failure}")
        if self._replaced > self._replaced_and_noted:
            self._replaced_and_noted += 1
            self._notify("A job has ended, and another takes its place.")

    def _expects_more(self) -> bool:
        n_still_trying = sum(failures < _TRIES for failures in self._failures)
        return super()._expects_more() or len(self._jobs_present()) < n_still_trying

    async def _keep_running(self, slot: int, make_job: Callable[[str], WorkerJob]) -> None:
        while True:
            failure = await self._run_job(slot, make_job)
            if failure is None:
                self._replaced += 1
                continue
            self._last_failure = failure
            self._failures[slot] += 1
            # Once, and only if the run goes on: otherwise the error says the same.
            if self._failures[slot] == _TRIES and self._checks.workers and self._failures.count(_TRIES) == 1:
                self._checks.warnings.append(f"Some workers do not start, and the run goes on without them. {failure}")
            await asyncio.sleep(min(4 ** (self._failures[slot] - 1) / 2, _LONGEST_PAUSE))

    async def _run_job(self, slot: int, make_job: Callable[[str], WorkerJob]) -> str | None:
        """One job from start to end. What went wrong, if none of its workers ever answered."""
        name = f"job{next(self._numbers)}"
        job = make_job(name)
        try:
            await job.start()
        except RunError as error:
            await job.close()
            return str(error)
        # A job with workers is running, so a batch system need not be asked.
        while name in self._jobs_present() or not await job.has_ended():
            if name in self._jobs_that_answered():
                self._failures[slot] = 0
            await asyncio.sleep(_POLL_SECONDS * max(1, len(self._failures) / 20))
        await job.close()
        return None if name in self._jobs_that_answered() else job.failure_message()

    def _machine_of(self, worker: CheckedWorker) -> str:
        """Its job, since several may share a host."""
        return worker.name.partition("-")[0]

    def _jobs_present(self) -> set[str]:
        return {self._machine_of(worker) for worker in self._checks.workers or ()}

    def _jobs_that_answered(self) -> set[str]:
        return {name.partition("-")[0] for name in self._checks.answered}


def log_tail(text: str) -> str:
    """The last lines of a log, indented to stand in a message."""
    lines = [line for line in text.splitlines() if line.strip() and not line.startswith((" ", "Traceback"))]
    return "".join(f"\n    {line[:300]}" for line in lines[-5:]) + "\n" if lines else " nothing."
