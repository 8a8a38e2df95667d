"""Keeping a cluster supplied with jobs, hearing what they report, and noticing those that are lost."""

import concurrent.futures
import math
import pickle
import threading
import time
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass
from typing import Any

import numpy as np
from distributed import Future, KilledWorker, as_completed

from sweep.clusters.base import Cluster
from sweep.clusters.resources import Addresses, Machine, Pool
from sweep.errors import RunError
from sweep.execution.backlog import Backlog, InProgress
from sweep.execution.blocks import Job
from sweep.execution.collecting import COMMIT_BYTES, size_of
from sweep.execution.memory import refuse_greedy, refuse_oversized
from sweep.execution.remote import Report
from sweep.execution.tasks import DESIGN, Sent, Tasks
from sweep.execution.wall_time import too_long
from sweep.schema import Results
from sweep.trial.causes import cause_of
from sweep.trial.steps import MachineTrouble

# A cell that is lost this often, all but once in a child process, is left pending.
_MOST_LOSSES = 5
# An error outside all steps, such as a full disk, is more likely to come again.
_MOST_ERRORS = 2

WORKER_DIED, WORKER_LEFT = "its worker died", "its worker left"

# Between two looks at the cluster. Each submission has a fixed cost, so many workers are served in larger batches.
_SHORTEST_PAUSE, _LONGEST_PAUSE, _PAUSE_PER_THREAD = 0.01, 0.1, 0.0005
_WELCOME_SECONDS = 1.0  # workers that join together are served together
_JOINING_SECONDS = 10.0  # those of one machine have joined by then
_STARTING_SECONDS = 120.0  # of a batch job, at most, before its workers join
_ASKING_SECONDS, _ANSWER_SECONDS = 0.25, 3.0  # for reports

# In flight for each thread. Bounded, so that results cannot pile up faster than they are stored,
# and a worker that joins late finds work left for it.
_MOST_BLOCKS, _LEAST_BLOCKS, _SECONDS = 64, 2, 2.0


def admitted(
    waiting: Iterable[Job],
    flying: list[tuple[Job, Addresses]],
    workers: Addresses,
    n_threads: float,
    tight: list[Pool],
    machines: Sequence[Machine] = (),
) -> Iterator[Addresses]:
    """For the first few waiting jobs, the workers that may take each. `tight` are the pools that could overflow.

    If `machines` are given, a job goes to one of them, and has its threads and memory there until it ends.
    """
    flying, seconds = list(flying), sum(job.seconds for job, _ in flying)

    def load() -> float:
        return max(len(flying) / _MOST_BLOCKS, min(len(flying) / _LEAST_BLOCKS, seconds / _SECONDS))

    def claims(machine: Machine) -> list[tuple[int, float]]:
        return [(job.threads, job.memory) for job, at in flying if not at or at & (machine.workers or at)]

    # Topped up in batches, since each submission has a fixed cost.
    if load() >= n_threads / 2 and len(flying) >= _LEAST_BLOCKS * n_threads:
        return
    for job in waiting:
        full = [pool for pool in tight if not pool.admits(job.bytes, ((sent.bytes, at) for sent, at in flying))]
        allowed = workers and workers.difference(*(pool.workers or () for pool in full))
        if load() >= n_threads or (full and not allowed):
            return
        if machines:
            free = (one.workers for one in machines if one.admits(job.threads, job.memory, claims(one)))
            places = (at & allowed if at and allowed else None for at in free)
            if (allowed := next((at for at in places if at != frozenset()), frozenset())) == frozenset():
                return
        yield allowed
        flying.append((job, allowed))
        seconds += job.seconds


@dataclass
class _Flight:
    job: Job
    sent: Sent
    sent_at: float  # as `time.time`
    n_arrived: int  # the run's results by then
    wants_new_worker: bool = False
    at: InProgress | None = None
    # Once it has ended: its last report, or why it is lost and how often that may be.
    end: Report | tuple[str, int] | None = None


class Dispatcher:
    def __init__(self, cluster: Cluster, backlog: Backlog, fail_fast: bool) -> None:
        self._cluster, self._backlog, self._n_threads = cluster, backlog, cluster.n_threads
        self._tasks = Tasks(cluster.client, backlog.grid, backlog.planner.ahead, fail_fast, self._n_threads)
        self._flying: dict[str, _Flight] = {}
        self._ended = as_completed(loop=cluster.client.loop, with_results=True, raise_errors=False)
        self._largest = max(backlog.waiting, key=lambda job: job.bytes)
        self._has_claims = any(job.threads > 1 or job.memory for job in backlog.waiting)
        self._surveyed: object = None
        self._tight: list[Pool] = []
        self._machines: list[Machine] = []
        self._started = self._surveyed_at = time.time()
        self._joined: dict[str, float] = {}  # when, by address
        self._untouched: set[str] = set()  # workers that have not been offered a job
        self._has_newcomers, self._welcomed_at = False, 0.0
        self._known_to_fit = self._has_failed = False  # the latter only with `fail_fast`
        self._wake: Future[Any] | None = None
        self._arrived: deque[Results] = deque()
        self._bytes_arrived = self._bytes_taken = 0
        self.leave = threading.Event()
        self._asking: concurrent.futures.Future[list[bytes]] | None = None
        self._asked_at, self._ended_before_asking = 0.0, list[str]()
        # For another thread to read. `end` is the expected one, as `time.time`.
        self.running: list[InProgress] = []
        self.end: float | None = None

    def run(self) -> None:
        """Until all is done or `leave` is set. It has a thread of its own, so that workers get jobs during a commit."""
        backlog, pause = self._backlog, min(_LONGEST_PAUSE, _SHORTEST_PAUSE + _PAUSE_PER_THREAD * self._n_threads)
        try:
            while (backlog.waiting or backlog.for_new_worker or self._flying) and not self.leave.is_set():
                has_room = self._bytes_arrived - self._bytes_taken <= COMMIT_BYTES  # before a slow store
                if has_room and not self._has_failed:
                    self._submit()
                time.sleep(pause)
                if has_room:
                    self._receive()
        except Exception as error:
            if self._cluster.client.status == "running" and not isinstance(error, CancelledError | OSError):
                raise
            raise RunError("The connection to the scheduler is lost.") from error

    def take(self) -> list[Results]:
        """What has come in. Another thread may ask meanwhile."""
        taken = [self._arrived.popleft() for _ in range(len(self._arrived))]
        self._bytes_taken += sum(map(size_of, taken))
        return taken

    def take_last(self, at_wall_time: bool) -> list[Results]:
        """After `run`: what is finished and still with the workers, and the cells that have had the whole wall time."""
        if self._cluster.client.status != "running":
            return []
        flights, due = list(self._flying.values()), time.time() + self._tasks.interval + _ASKING_SECONDS
        if flights:
            self._tasks.halt()
        while self._flying and self._asked_at < due + _ASKING_SECONDS and time.time() < due + _ANSWER_SECONDS:
            time.sleep(_SHORTEST_PAUSE)
            self._receive()
        for flight in flights if at_wall_time else ():
            self._fail_if_too_long(flight)
        return self.take()

    def _accept(self, results: Results) -> None:
        if self._backlog.accept(results):
            self._bytes_arrived += size_of(results)
            self._arrived.append(results)

    def _receive(self) -> None:
        for future, result in self._ended.next_batch(block=False):
            if (flight := self._flying.get(future.key)) and not flight.end:
                flight.end = _end_of(result[1] if isinstance(result, tuple) else result)
                if isinstance(flight.end, Report):
                    self._hear(flight.end)
                    if not flight.end.has_earlier:
                        self._close(future.key)
        if self._asking and self._asking.done():
            asking, self._asking = self._asking, None
            # If the answer is lost, so are its cells, which are then computed again.
            for content in () if asking.cancelled() or asking.exception() else asking.result():
                self._hear(pickle.loads(content))
            for key in self._ended_before_asking:  # so all their reports are in
                self._close(key)
            flights = (flight.at for flight in self._flying.values())
            self.running = [at for at in flights if at and self._backlog.is_pending(at.cells)]
        if not self._asking:
            ended = [key for key, flight in self._flying.items() if flight.end]
            if ended or time.time() > self._asked_at + _ASKING_SECONDS:
                self._asking, self._asked_at = self._tasks.ask_for_reports(), time.time()
                self._ended_before_asking = ended

    def _hear(self, report: Report) -> None:
        if flight := self._flying.get(report.key):
            for results in report.results:
                self._accept(results)
                self._has_failed |= (
                    self._tasks.design.fail_fast and bool(results.causes) and not results.only_diagnostics
                )
            self._backlog.planner.timings.stages[flight.job.dataset] |= report.stages
            if report.begun and report.begun.cells:
                flight.at = InProgress(flight.job.dataset, report.begun, time.time() - report.begun.seconds)

    def _close(self, key: str) -> None:
        flight = self._flying.pop(key)
        flight.sent.future.release()
        if isinstance(flight.end, tuple):
            shared = self._tasks.shared
            self._tasks.drop([node for node in shared if shared[node].future.status in ("error", "cancelled")])
            self._lose(flight, *flight.end)
        else:
            self._backlog.ended(flight.job)
        if not self._backlog.uses[flight.job.dataset]:
            self._tasks.drop([flight.job.dataset])

    def _lose(self, flight: _Flight, reason: str, most_losses: int) -> None:
        """A lost worker counts against the cells that it was at, and anything else against all that are left."""
        backlog, at, blamed, wants_new_worker = self._backlog, flight.at, None, False
        if most_losses == _MOST_LOSSES:
            lifetime = time.time() - self._joined.get(at.begun.worker, math.inf) if at else 0
            if at_wall_time := lifetime > max(backlog.wall_time / 2, backlog.wall_time - _STARTING_SECONDS):
                self._fail_if_too_long(flight)
            if at and backlog.is_pending(at.cells):
                is_long = backlog.was_lost(at.cells) or time.time() - at.since > backlog.wall_time / 4
                blamed, wants_new_worker = at.cells, at_wall_time and is_long
            else:  # it may only have waited there, if the run is getting on
                blamed = np.empty((5, 0), np.int64) if backlog.n_arrived > flight.n_arrived else None
        backlog.lost(flight.job, reason, blamed, most_losses, wants_new_worker)

    def _fail_if_too_long(self, flight: _Flight) -> None:
        """Its worker's time is up. The cells in progress can never fit if they have had all of it."""
        if (at := flight.at) and at.begun.is_first and not flight.job.only_diagnostics:
            now, joined = time.time(), self._joined.get(at.begun.worker, self._started)
            was_ready = flight.wants_new_worker or flight.sent_at < joined + 2 * _WELCOME_SECONDS
            if was_ready and now - at.since > (now - joined) / 2:
                self._accept(too_long(at.cells, now - at.since, self._backlog.wall_time))

    def _take_back(self, workers: frozenset[str]) -> None:
        """Stranded tasks, those that need them, and those whose worker has gone."""
        nodes = [node for node, sent in self._tasks.shared.items() if sent.stranded(workers)]
        for flight in self._flying.values():
            is_orphan = flight.sent.stranded(workers) or (flight.at and flight.at.begun.worker not in workers)
            lacks_node = DESIGN in nodes or flight.job.dataset in nodes
            if (is_orphan or lacks_node) and not flight.end and not flight.sent.future.done():
                flight.end = WORKER_LEFT, _MOST_LOSSES
        self._tasks.drop(nodes)

    def _survey(self, workers: Addresses, settled: bool) -> None:
        """Once a worker has been large enough, its going is no refusal: such a one may come again."""
        if self._surveyed != (workers, settled):
            self._surveyed, self._surveyed_at, pools = (workers, settled), time.time(), self._cluster.pools()
            self._has_newcomers = not self._has_claims
            self._tight = [pool for pool in pools if self._largest.bytes * pool.n_threads > pool.room]
            self._tasks.has_room = not self._tight
            self._machines = self._cluster.machines() if self._has_claims else []
            newcomers = (workers or frozenset()).difference(self._joined)
            self._joined |= dict.fromkeys(newcomers, time.time())
            self._untouched = {worker for worker in self._untouched | newcomers if workers and worker in workers}
            if settled and pools and not self._known_to_fit:
                refuse_oversized(self._backlog.grid, [self._largest], pools)
                self._known_to_fit = True
        all_joined = workers is None or time.time() > self._surveyed_at + _JOINING_SECONDS
        if self._machines and all_joined and self._backlog.waiting and not self._flying:
            refuse_greedy(self._backlog.grid, self._backlog.waiting[0], self._machines)

    def _welcome_newcomers(self, workers: Addresses) -> None:
        """Open what has been sent to workers that joined since, if they have the memory, so that they can steal it."""
        if workers and self._has_newcomers and time.monotonic() > self._welcomed_at + _WELCOME_SECONDS:
            sent = [*self._tasks.shared.values(), *(flight.sent for flight in self._flying.values())]
            roomy = workers.difference(*(pool.workers or () for pool in self._tight))
            self._welcomed_at, self._has_newcomers = time.monotonic(), not self._tasks.allow(sent, roomy)

    def _serve_new_workers(self, workers: Addresses) -> bool:
        """Give cells that were cut off a whole batch job. False while nothing else may get ahead of them."""
        waiting = self._backlog.for_new_worker
        for worker in list(self._untouched) if waiting else ():
            if waiting and (found := list(self._admitted(waiting[:1], frozenset([worker]), math.inf))):
                self._send([waiting.pop(0)], found[0], workers, wants_new_worker=True)
                self._untouched.remove(worker)
        if waiting and self._untouched and time.time() < self._surveyed_at + _JOINING_SECONDS:
            return False
        if any(flight.wants_new_worker and not flight.at for flight in self._flying.values()):
            return False
        self._untouched.clear()
        return True

    def _admitted(self, waiting: Iterable[Job], workers: Addresses, n_threads: float) -> Iterator[Addresses]:
        flying = [(flight.job, flight.sent.workers) for flight in self._flying.values() if not flight.end]
        return admitted(waiting, flying, workers, n_threads, self._tight, self._machines)

    def _submit(self) -> None:
        settled, usable, backlog = self._cluster.all_checked, self._cluster.usable(), self._backlog
        workers = None if usable is None else frozenset(usable)
        if workers is not None:
            self._take_back(workers)
        self._survey(workers, settled)
        n_threads = self._n_threads if usable is None else sum(usable.values())
        self._wake = None if n_threads else self._wake or self._tasks.ask_for_a_worker()
        backlog.replan()
        self.end = backlog.expected_end(self.running)
        if not self._serve_new_workers(workers):
            return
        self._welcome_newcomers(workers)
        batches: dict[Addresses, list[Job]] = defaultdict(list)
        for allowed in list(self._admitted(backlog.waiting, workers, n_threads)):
            batches[allowed].append(backlog.next_job())
        for allowed, jobs in batches.items():
            self._send(jobs, allowed, workers)

    def _send(self, jobs: list[Job], allowed: Addresses, usable: Addresses, wants_new_worker: bool = False) -> None:
        has_idlers = len(jobs) + len(self._flying) + len(self._backlog.waiting) < self._n_threads
        now, sent = time.time(), self._tasks.send(jobs, allowed, usable, has_idlers)
        for job, one in zip(jobs, sent, strict=True):
            self._flying[str(one.future.key)] = _Flight(job, one, now, self._backlog.n_arrived, wants_new_worker)
        self._ended.update([one.future for one in sent])

    def close(self) -> None:
        self._wake = None
        for flight in self._flying.values():
            flight.sent.future.release()
        self._tasks.close()


def _end_of(value: Any) -> Report | tuple[str, int]:
    if isinstance(value, KilledWorker | CancelledError | OSError):
        return WORKER_DIED if isinstance(value, KilledWorker) else repr(value), _MOST_LOSSES
    if not isinstance(value, bytes):
        return str(value) if isinstance(value, MachineTrouble) else cause_of("", value).error, _MOST_ERRORS
    report: Report = pickle.loads(value)
    return (WORKER_DIED, _MOST_LOSSES) if report.is_second_start else report
