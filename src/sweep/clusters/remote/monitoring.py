"""A cluster whose workers come and go, and are not known to have the right code."""

import math
import time
from collections import defaultdict
from collections.abc import Coroutine, Mapping
from concurrent.futures import Future
from typing import Any

from distributed import Client
from distributed.comm.addressing import get_address_host

from sweep.clusters.base import Cluster, Notify
from sweep.clusters.dask_internals import in_background
from sweep.clusters.remote.worker_checks import CheckedWorker, WorkerChecks
from sweep.clusters.resources import Machine, Pool
from sweep.errors import RunError, counted, warn

# How long only unfit workers may be there, without and with a reason to expect others.
_UNFIT_SECONDS, _UNFIT_SECONDS_IF_MORE_COME = 10, 300
_ANSWER_SECONDS = 3  # until a wait for answers is worth a note
_REMINDER_SECONDS = 600


class MonitoredCluster(Cluster):
    def __init__(self, client: Client, packages: Mapping[str, str], notify: Notify) -> None:
        super().__init__(client)
        self._notify = notify
        self._checks = WorkerChecks(client, packages)
        self.address = self._checks.address
        self._awaited = f"the scheduler at {self.address} has none"  # said while no worker has joined
        self._waiting_since = self._unfit_since = time.monotonic()
        self._noted_at: float | None = None
        self._had_workers = False
        self._tasks: list[Future[None]] = []
        self._in_background(self._checks.watch())

    def _in_background(self, work: Coroutine[Any, Any, None]) -> None:
        self._tasks.append(in_background(self.client, work))

    def _accepted(self) -> list[CheckedWorker]:
        return [worker for worker in self._checks.workers or () if worker.accepted]

    def usable(self) -> dict[str, int]:
        return {worker.address: worker.n_threads for worker in self._accepted()}

    def pools(self) -> list[Pool]:
        return [Pool.of_worker(worker.address, worker.n_threads, worker.memory_limit) for worker in self._accepted()]

    def machines(self) -> list[Machine]:
        groups: dict[str, list[CheckedWorker]] = defaultdict(list)
        for worker in self._accepted():
            groups[self._machine_of(worker)].append(worker)
        machines = []
        for workers in groups.values():
            memory = sum(worker.memory_limit or math.inf for worker in workers)
            n_cores = sum(worker.n_threads for worker in workers)
            machines.append(Machine(frozenset(worker.address for worker in workers), n_cores, memory, memory))
        return machines

    def _machine_of(self, worker: CheckedWorker) -> str:
        return get_address_host(worker.address)

    @property
    def all_checked(self) -> bool:
        return all(worker.accepted or worker.objection for worker in self._checks.workers or ())

    def poll(self) -> None:
        self._pass_on_warnings()
        if self.client.status != "running":
            raise RunError(self._checks.lost_message)
        if self._checks.failure:
            raise RunError(self._checks.failure)
        for task in self._tasks:
            if task.done():
                task.result()
        workers = self._checks.workers
        if workers is not None and any(worker.accepted for worker in workers):
            if self._noted_at is not None:
                self._notify("A worker is ready.")
            self._waiting_since = self._unfit_since = time.monotonic()
            self._noted_at, self._had_workers = None, True
        elif workers is not None:
            self._wait(workers)

    def _wait(self, workers: tuple[CheckedWorker, ...]) -> None:
        now = time.monotonic()
        silent = [worker for worker in workers if not worker.objection]
        if silent or not workers:
            self._unfit_since = now
        elif now - self._unfit_since > (_UNFIT_SECONDS_IF_MORE_COME if self._expects_more() else _UNFIT_SECONDS):
            raise RunError(
                f"No worker can take part: of {counted(len(workers), 'worker')}, {workers[0]} {workers[0].objection}"
                f"{', and the rest are unfit too' if len(workers) > 1 else ''}. "
                "Install the driver's code on the workers, and restart them."
            )
        if silent and now - self._waiting_since < _ANSWER_SECONDS:
            return
        if self._noted_at is None or now - self._noted_at > _REMINDER_SECONDS:
            self._noted_at = now
            if silent:
                why = f"{counted(len(silent), 'worker')} yet to answer"
            else:
                why = "all that have joined are unfit" if workers else self._awaited
            self._notify(f"Waiting for workers: {why}.")

    def _expects_more(self) -> bool:
        return self._had_workers

    def _pass_on_warnings(self) -> None:
        while self._checks.warnings:
            warn(self._checks.warnings.popleft())

    def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        self._pass_on_warnings()
