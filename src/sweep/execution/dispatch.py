"""Keeping a cluster supplied with blocks, taking their results back, and sending lost ones again."""

import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

from distributed import Future, KilledWorker, as_completed

from sweep.clusters.base import Cluster
from sweep.clusters.resources import Addresses, Pool
from sweep.errors import RunError
from sweep.execution.blocks import Job, held_bytes
from sweep.execution.collecting import COMMIT_BYTES, size_of
from sweep.execution.memory import refuse_oversized
from sweep.execution.remote import unpacked
from sweep.execution.tasks import DESIGN, Node, Sent, Tasks
from sweep.grid import Grid
from sweep.schema import Results
from sweep.trial.causes import cause_of
from sweep.trial.searches import CutSearch
from sweep.trial.steps import MachineTrouble

# A block that is lost this often, all but once in a child process, is left pending.
_MOST_LOSSES = 5
# An error outside all steps, such as a full disk, is more likely to come again.
_MOST_ERRORS = 2

WORKER_DIED, WORKER_LEFT = "its worker died", "its worker left"

# Between two looks at the cluster. Each submission has a fixed cost, so many workers are served in larger batches.
_SHORTEST_PAUSE, _LONGEST_PAUSE, _PAUSE_PER_THREAD = 0.01, 0.1, 0.0005
_WELCOME_SECONDS = 1.0  # workers that join together are served together

# In flight for each thread. Bounded, so that results cannot pile up faster than they are stored,
# and a worker that joins late finds work left for it.
_MOST_BLOCKS, _LEAST_BLOCKS, _SECONDS = 64, 2, 2.0

_WAIT_SECONDS = 0.05


class Arrival(NamedTuple):
    seconds: float  # estimated
    results: Results


def _nodes_of(job: Job) -> list[Node]:
    """Beside the design, which stays to the end."""
    return [job.dataset, *job.searches]


def admitted(
    waiting: Iterable[Job], flying: list[tuple[Job, Addresses]], workers: Addresses, n_threads: int, tight: list[Pool]
) -> Iterator[Addresses]:
    """For the first few waiting jobs, the workers that may take each. `tight` are the pools that could overflow."""
    flying, seconds = list(flying), sum(job.seconds for job, _ in flying)

    def load() -> float:
        return max(len(flying) / _MOST_BLOCKS, min(len(flying) / _LEAST_BLOCKS, seconds / _SECONDS))

    # Topped up in batches, since each submission has a fixed cost.
    if load() >= n_threads / 2 and len(flying) >= _LEAST_BLOCKS * n_threads:
        return
    for job in waiting:
        full = [pool for pool in tight if not pool.admits(job.bytes, ((sent.bytes, at) for sent, at in flying))]
        allowed = workers and workers.difference(*(pool.workers or () for pool in full))
        if load() >= n_threads or (full and not allowed):
            return
        yield allowed
        flying.append((job, allowed))
        seconds += job.seconds


class Dispatcher:
    def __init__(self, cluster: Cluster, grid: Grid, jobs: list[Job], fail_fast: bool) -> None:
        self._cluster, self._grid, self._n_threads = cluster, grid, cluster.n_threads
        self._tasks = Tasks(cluster.client, grid, fail_fast, self._n_threads)
        self._jobs = list(jobs)
        self._waiting = deque(range(len(jobs)))
        self._flying: dict[str, tuple[int, Sent]] = {}
        self._left = Counter(node for job in jobs for node in _nodes_of(job))
        self._losses: Counter[int] = Counter()
        self.given_up: list[tuple[Job, str]] = []  # each with the reason for its last loss
        self._arrivals = as_completed(loop=cluster.client.loop, with_results=True, raise_errors=False)
        self._largest = max(jobs, key=lambda job: job.bytes)
        self._surveyed: object = None
        self._pools: list[Pool] = []
        self._tight: list[Pool] = []
        self._has_newcomers, self._welcomed_at = False, 0.0
        self._known_to_fit = False
        self._wake: Future[Any] | None = None

    @property
    def finished(self) -> bool:
        return not self._waiting and not self._flying

    def collect(self) -> list[Arrival]:
        """Send what the workers have room for, and return the blocks that have come in after a short wait."""
        try:
            self._submit()
        except Exception as error:
            if self._cluster.client.status == "running" and not isinstance(error, CancelledError | OSError):
                raise
            raise RunError("The connection to the scheduler is lost.") from error
        time.sleep(min(_LONGEST_PAUSE, _SHORTEST_PAUSE + _PAUSE_PER_THREAD * self._n_threads))
        collected = []
        for future, result in self._arrivals.next_batch(block=False):
            if future.key not in self._flying:
                continue
            number, _ = self._flying[future.key]
            job, value = self._jobs[number], result[1] if isinstance(result, tuple) else result
            if isinstance(value, KilledWorker | CancelledError | OSError):
                self._lost(future.key, WORKER_DIED if isinstance(value, KilledWorker) else repr(value))
                continue
            if not isinstance(value, bytes):
                reason = str(value) if isinstance(value, MachineTrouble) else cause_of("", value).error
                self._lost(future.key, reason, _MOST_ERRORS)
                continue
            del self._flying[future.key]
            future.release()
            collected += [Arrival(job.seconds / len(job.blocks), results) for results in unpacked(value)]
            self._done_with(_nodes_of(job))
        return collected

    def _done_with(self, nodes: Sequence[Node]) -> None:
        self._left.subtract(nodes)
        self._tasks.drop([node for node in nodes if not self._left[node]])

    def _with_room_for_searches(self, number: int, held: set[CutSearch]) -> Job:
        """The job, which makes its searches by itself unless every worker can hold their parts beside those `held`."""
        job = self._jobs[number]
        if job.searches:
            n_bytes = sum(map(held_bytes, held.union(job.searches)))
            if all(self._largest.bytes * pool.n_threads + n_bytes <= pool.room for pool in self._pools):
                held.update(job.searches)
            else:
                self._jobs[number] = self._alone(job)
        return self._jobs[number]

    def _alone(self, job: Job) -> Job:
        self._done_with(job.searches)
        return job._replace(searches=())

    def _lost(self, key: str, reason: str, most_losses: int = _MOST_LOSSES) -> None:
        number, sent = self._flying.pop(key)
        sent.future.release()
        shared = self._tasks.shared
        self._tasks.drop([node for node in shared if shared[node].future.status in ("error", "cancelled")])
        self._losses[number] += 1
        job = self._jobs[number]
        if self._losses[number] >= most_losses:
            self.given_up.append((job, reason))
            self._done_with(_nodes_of(job))
        else:
            # Dask blames a death on every task that the worker held. In a child process, only the guilty step fails.
            suspects = tuple(replace(block, suspect=True) for block in job.blocks)
            self._jobs[number] = self._alone(job)._replace(blocks=suspects)
            self._waiting.appendleft(number)

    def _take_back(self, workers: frozenset[str]) -> None:
        """Stranded tasks, and those that need them."""
        nodes = [node for node, sent in self._tasks.shared.items() if sent.stranded(workers)]
        nodes += [
            node
            for node, sent in self._tasks.shared.items()
            if isinstance(node, CutSearch) and {DESIGN, node.dataset_position} & {*nodes} and not sent.future.done()
        ]
        for key, (number, sent) in list(self._flying.items()):
            needs = {DESIGN, *_nodes_of(self._jobs[number])}
            if sent.stranded(workers) or (not needs.isdisjoint(nodes) and not sent.future.done()):
                self._lost(key, WORKER_LEFT)
        self._tasks.drop(nodes)

    def _survey(self, workers: Addresses, settled: bool) -> None:
        """Once a worker has been large enough, its going is no refusal: such a one may come again."""
        if self._surveyed != (workers, settled):
            self._surveyed, pools = (workers, settled), self._cluster.pools()
            self._pools, self._has_newcomers = pools, workers is not None
            self._tight = [pool for pool in pools if self._largest.bytes * pool.n_threads > pool.room]
            if settled and pools and not self._known_to_fit:
                refuse_oversized(self._grid, [self._largest], pools)
                self._known_to_fit = True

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
        flying = {
            key: (number, new)
            for key, (number, sent) in self._flying.items()
            if (new := widened(sent, self._jobs[number].bytes))
        }
        changed = [*shared.values(), *(sent for _, sent in flying.values())]
        if not changed or self._tasks.allow(changed):
            self._tasks.shared |= shared
            self._flying |= flying
            self._has_newcomers = False

    def _submit(self) -> None:
        settled, usable = self._cluster.all_checked, self._cluster.usable()
        workers = None if usable is None else frozenset(usable)
        if workers is not None:
            self._take_back(workers)
        self._survey(workers, settled)
        self._welcome_newcomers()
        n_threads = self._n_threads if usable is None else sum(usable.values())
        self._wake = None if n_threads else self._wake or self._tasks.ask_for_a_worker()
        waiting = (self._jobs[number] for number in self._waiting)
        flying = [(self._jobs[number], sent.workers) for number, sent in self._flying.values()]
        batches: dict[Addresses, dict[int, Job]] = defaultdict(dict)
        searches = {node for node in self._tasks.shared if isinstance(node, CutSearch)}
        for allowed in list(admitted(waiting, flying, workers, n_threads, self._tight)):
            number = self._waiting.popleft()
            batches[allowed][number] = self._with_room_for_searches(number, searches)
        for allowed, jobs in batches.items():
            sent = self._tasks.send(jobs, allowed, workers)
            self._flying |= {str(task.future.key): (number, task) for number, task in zip(jobs, sent, strict=True)}
            self._arrivals.update([task.future for task in sent])

    def close(self) -> None:
        """Leave nothing behind on a cluster that goes on running."""
        self._wake = None
        self._tasks.drop(list(self._tasks.shared))
        for _, sent in self._flying.values():
            sent.future.release()


class Arrivals:
    """Runs the dispatcher, which nothing else may use until `close`.

    The commits stay in the caller's thread, where Ctrl-C can reach them. Once a commit's worth of results waits to be
    taken, no more blocks are sent, so that they cannot pile up before a slow store.
    """

    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher
        self._changed = threading.Condition()
        self._waiting: list[Arrival] = []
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

    def take(self) -> list[Arrival]:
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
                        self._waiting_bytes += sum(size_of(arrival.results) for arrival in arrived)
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
