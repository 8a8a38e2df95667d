"""Keeping a cluster supplied with jobs, hearing what they report, and noticing those that are lost."""

import concurrent.futures
import math
import pickle
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass
from functools import cache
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

_WAIT_SECONDS = 0.05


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
        self._arrivals = as_completed(loop=cluster.client.loop, with_results=True, raise_errors=False)
        self._largest = max(backlog.waiting, key=lambda job: job.bytes)
        self._has_claims = any(job.threads > 1 or job.memory for job in backlog.waiting)
        self._surveyed: object = None
        self._pools: list[Pool] = []
        self._tight: list[Pool] = []
        self._machines: list[Machine] = []
        self._started = self._surveyed_at = time.time()
        self._joined: dict[str, float] = {}  # when, by address
        self._untouched: set[str] = set()  # workers that have not been offered a job
        self._has_newcomers, self._welcomed_at = False, 0.0
        self._known_to_fit = self._has_failed = False  # the latter only with `fail_fast`
        self._wake: Future[Any] | None = None
        self._collected: list[Results] = []
        self._asking: concurrent.futures.Future[list[bytes]] | None = None
        self._asked_at, self._ended_before_asking = 0.0, list[str]()
        # For another thread to read. `end` is the expected one, as `time.time`.
        self.running: list[InProgress] = []
        self.end: float | None = None

    @property
    def finished(self) -> bool:
        return not (self._backlog.waiting or self._backlog.for_new_worker or self._flying)

    def collect(self) -> list[Results]:
        """Send what the workers have room for, and return what has come in after a short wait."""
        try:
            if not self._has_failed:
                self._submit()
            time.sleep(min(_LONGEST_PAUSE, _SHORTEST_PAUSE + _PAUSE_PER_THREAD * self._n_threads))
            return self._receive()
        except Exception as error:
            if self._cluster.client.status == "running" and not isinstance(error, CancelledError | OSError):
                raise
            raise RunError("The connection to the scheduler is lost.") from error

    def collect_last(self, at_wall_time: bool) -> list[Results]:
        """What has finished by now and is still with the workers, and the cells that have had the whole wall time."""
        now, collected, self._collected = time.time(), self._collected, []
        if not self._flying or self._cluster.client.status != "running":
            return collected
        reported = now + self._tasks.interval + _ASKING_SECONDS
        while self._flying and self._asked_at < reported + _ASKING_SECONDS and time.time() < reported + _ANSWER_SECONDS:
            time.sleep(_SHORTEST_PAUSE)
            collected += self._receive()
        for flight in self._flying.values() if at_wall_time else ():
            self._fail_if_too_long(flight)
        return collected + self._collected

    def _receive(self) -> list[Results]:
        for future, result in self._arrivals.next_batch(block=False):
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
        collected, self._collected = self._collected, []
        return collected

    def _hear(self, report: Report) -> None:
        if flight := self._flying.get(report.key):
            self._collected += filter(self._backlog.accept, report.results)
            self._has_failed |= self._tasks.design.fail_fast and any(
                one.causes and not one.only_diagnostics for one in report.results
            )
            self._backlog.planner.timings.stages[flight.job.dataset] |= report.stages
            if report.begun and report.begun.cells:
                flight.at = InProgress(flight.job.dataset, report.begun, time.time() - report.begun.seconds)

    def _close(self, key: str) -> None:
        flight, backlog = self._flying.pop(key), self._backlog
        flight.sent.future.release()
        if not isinstance(flight.end, tuple):
            backlog.ended(flight.job)
        else:
            shared = self._tasks.shared
            self._tasks.drop([node for node in shared if shared[node].future.status in ("error", "cancelled")])
            (reason, most_losses), at = flight.end, flight.at
            blamed, wants_new_worker = None, False
            if most_losses == _MOST_LOSSES and at:
                lifetime, wall_time = time.time() - self._joined.get(at.begun.worker, math.inf), backlog.wall_time
                if lifetime > max(wall_time / 2, wall_time - _STARTING_SECONDS):
                    self._fail_if_too_long(flight)
                    wants_new_worker = backlog.was_lost(at.cells) or time.time() - at.since > wall_time / 4
                blamed = at.cells if backlog.is_pending(at.cells) else None
            if blamed is None and most_losses == _MOST_LOSSES and backlog.n_arrived > flight.n_arrived:
                blamed = np.empty((5, 0), np.int64)  # it may only have waited there, and the run is getting on
            backlog.lost(
                flight.job, reason, blamed, most_losses, wants_new_worker and blamed is not None and blamed.size > 0
            )
        if not backlog.uses[flight.job.dataset]:
            self._tasks.drop([flight.job.dataset])

    def _fail_if_too_long(self, flight: _Flight) -> None:
        """Its worker's time is up. The cells in progress can never fit if they have had all of it."""
        if (at := flight.at) and at.begun.is_first and not flight.job.only_diagnostics:
            now, joined = time.time(), self._joined.get(at.begun.worker, self._started)
            was_ready = flight.wants_new_worker or flight.sent_at < joined + 2 * _WELCOME_SECONDS
            if was_ready and now - at.since > (now - joined) / 2:
                self._collected += filter(
                    self._backlog.accept, [too_long(at.cells, now - at.since, self._backlog.wall_time)]
                )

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
            self._pools, self._has_newcomers = pools, workers is not None and not self._has_claims
            self._tight = [pool for pool in pools if self._largest.bytes * pool.n_threads > pool.room]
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

    def _welcome_newcomers(self) -> None:
        """Open what has been sent to workers that joined since, if they have the memory, so that they can steal it."""
        if not self._has_newcomers or time.monotonic() < self._welcomed_at + _WELCOME_SECONDS:
            return
        self._welcomed_at = time.monotonic()

        @cache
        def roomy(n_bytes: float) -> frozenset[str]:
            pools = [pool for pool in self._pools if n_bytes * pool.n_threads <= pool.room]
            return frozenset(worker for pool in pools for worker in pool.workers or ())

        def widened(sent: Sent, n_bytes: float) -> Sent | None:
            if sent.workers is None or roomy(n_bytes) <= sent.workers:
                return None
            return sent._replace(workers=sent.workers | roomy(n_bytes))

        shared = {node: new for node, sent in self._tasks.shared.items() if (new := widened(sent, self._largest.bytes))}
        flying = {key: new for key, one in self._flying.items() if (new := widened(one.sent, one.job.bytes))}
        if not (shared or flying) or self._tasks.allow([*shared.values(), *flying.values()]):
            self._tasks.shared |= shared
            for key, sent in flying.items():
                self._flying[key].sent = sent
            self._has_newcomers = False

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
        self._welcome_newcomers()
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
        self._arrivals.update([one.future for one in sent])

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


class Arrivals:
    """Runs the dispatcher, which nothing else may use until `close`.

    The commits stay in the caller's thread, where Ctrl-C can reach them. Once a commit's worth of results waits to be
    taken, no more blocks are sent, so that they cannot pile up before a slow store.
    """

    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher
        self._changed = threading.Condition()
        self._waiting: list[Results] = []
        self._waiting_bytes = 0
        self._closed = self._ended = False
        self._error: BaseException | None = None
        self._thread = threading.Thread(target=self._dispatch, name="sweep-dispatch", daemon=True)
        self._thread.start()

    def wait(self) -> bool:
        """Wait briefly for results. Returns whether more may follow those that `take` then gives.

        Raises what has stopped the dispatcher, if anything has.
        """
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._ended, _WAIT_SECONDS)
            if self._error:
                raise self._error
            return not self._ended

    def take(self) -> list[Results]:
        with self._changed:
            taken, self._waiting, self._waiting_bytes = self._waiting, [], 0
            self._changed.notify_all()
        return taken

    def close(self) -> None:
        """What has come in can still be taken."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        self._thread.join()

    def _dispatch(self) -> None:
        try:
            while not self._dispatcher.finished and self._wait_for_room():
                if arrived := self._dispatcher.collect():
                    with self._changed:
                        self._waiting += arrived
                        self._waiting_bytes += sum(map(size_of, arrived))
                        self._changed.notify_all()
        except BaseException as error:
            self._error = error
        finally:
            with self._changed:
                self._ended = True
                self._changed.notify_all()

    def _wait_for_room(self) -> bool:
        """False once it is closed."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting_bytes <= COMMIT_BYTES or self._closed)
            return not self._closed
