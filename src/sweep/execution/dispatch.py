"""Sending blocks to a cluster as `dask.delayed` tasks, and taking their results back."""

import time
import uuid
import warnings
from collections import Counter, defaultdict, deque
from concurrent.futures import CancelledError
from dataclasses import replace
from typing import Any, NamedTuple

from dask.base import annotate
from dask.delayed import delayed
from distributed import Future, KilledWorker, as_completed
from distributed.client import ClosedClientError

from sweep.data.dataset import Dataset
from sweep.errors import RunError
from sweep.execution.blocks import Job
from sweep.execution.clusters.base import Cluster
from sweep.execution.memory import Pool, Workers, refuse_oversized
from sweep.execution.remote import compute_block
from sweep.grid import Grid
from sweep.schema import Results
from sweep.trial import matrices
from sweep.trial.block import Design

# In flight for each thread. Bounded, so that results cannot pile up faster than they are stored,
# and a worker that joins late finds work left for it.
_MOST_BLOCKS, _LEAST_BLOCKS, _SECONDS = 64, 2, 2.0
# A block that is lost this often, all but once in a child process, is left pending.
_MOST_LOSSES = 5
_BANDS = 4  # of a dataset's matrix, for each thread


class _Sent(NamedTuple):
    future: "Future[Any]"
    workers: Workers


def _node(value: Any) -> Any:
    return value


class Dispatcher:
    def __init__(self, cluster: Cluster, grid: Grid, jobs: list[Job], fail_fast: bool) -> None:
        self._cluster, self._client, self._grid = cluster, cluster.client, grid
        self._jobs = list(jobs)
        self._waiting = deque(range(len(jobs)))
        self._flying: dict[str, tuple[int, _Sent]] = {}
        self._losses: Counter[int] = Counter()
        self.given_up: list[tuple[Job, str]] = []  # each with the reason for its last loss
        self._n_threads = cluster.n_threads
        self._arrivals = as_completed(loop=self._client.loop, with_results=True, raise_errors=False)
        # Keys are unique to the run, so a shared cluster never serves another run's result.
        self._token, self._n_keys = uuid.uuid4().hex, 0
        spec = grid.spec
        self._design = Design(
            spec.splitter,
            spec.ratios,
            spec.algorithms,
            spec.noises,
            spec.predictions,
            spec.timeout,
            fail_fast,
            self._token,
        )
        self._shared: dict[str, _Sent] = {}
        self._workers: Workers = None
        self._pools: list[Pool] = []
        self._surveyed: object = None
        self._largest = max(job.bytes for job in jobs)
        self._left = Counter(job.block.dataset_position for job in jobs)

    @property
    def finished(self) -> bool:
        return not self._waiting and not self._flying

    def collect(self) -> list[tuple[Job, Results]]:
        """The blocks that have come in, after a short wait if there are none."""
        try:
            self._submit()
        except (ClosedClientError, CancelledError, OSError) as error:
            raise RunError("The connection to the scheduler is lost.") from error
        if not self._arrivals.has_ready():
            time.sleep(0.02)
            return []
        collected = []
        for future, result in self._arrivals.next_batch(block=False):
            if future.key not in self._flying:
                continue
            number, _ = self._flying[future.key]
            if isinstance(result, Results):
                del self._flying[future.key]
                future.release()
                collected.append((self._jobs[number], result))
                self._done_with(self._jobs[number].block.dataset_position)
            else:
                cause = result[1] if isinstance(result, tuple) else result
                self._lost(future.key, "its worker died" if isinstance(cause, KilledWorker) else repr(cause))
        return collected

    def _done_with(self, dataset: int) -> None:
        self._left[dataset] -= 1
        if not self._left[dataset]:
            self._drop_shared([f"dataset-{dataset}"])

    def _lost(self, key: str, reason: str) -> None:
        number, sent = self._flying.pop(key)
        sent.future.release()
        self._drop_shared([name for name, own in self._shared.items() if own.future.status in ("error", "cancelled")])
        self._losses[number] += 1
        job = self._jobs[number]
        if self._losses[number] >= _MOST_LOSSES:
            self.given_up.append((job, reason))
        else:
            # Dask blames a death on every task that the worker held. In a child process, only the guilty step fails.
            self._jobs[number] = job._replace(block=replace(job.block, suspect=True))
            self._waiting.appendleft(number)

    def _take_back(self, workers: frozenset[str]) -> None:
        """Tasks that only departed workers may run would wait for good, and so would those that need them."""

        def stranded(sent: _Sent) -> bool:
            return sent.workers is not None and sent.workers.isdisjoint(workers) and not sent.future.done()

        names = [name for name, sent in self._shared.items() if stranded(sent)]
        for key, (number, sent) in list(self._flying.items()):
            needs = {"design", f"dataset-{self._jobs[number].block.dataset_position}"}
            if stranded(sent) or (not needs.isdisjoint(names) and not sent.future.done()):
                self._lost(key, "its worker left")
        self._drop_shared(names)

    def _drop_shared(self, names: list[str]) -> None:
        for name in names:
            if sent := self._shared.pop(name, None):
                sent.future.release()

    def _key(self, name: str) -> str:
        self._n_keys += 1
        return f"{name}-{self._token}-{self._n_keys}"

    def _share(self, name: str, value: Any) -> "Future[Any]":
        """One task that yields the value. Unlike scattered data, it survives the loss of a worker."""
        if name not in self._shared:
            literal = delayed(value, name=self._key("value"), traverse=False)
            node = delayed(_node)(literal, dask_key_name=self._key(name))
            if isinstance(value, Dataset) and matrices.lacks_matrix(value):
                bands = matrices.bands(value, _BANDS * self._n_threads)
                parts = [delayed(matrices.band)(node, rows, dask_key_name=self._key("distances")) for rows in bands]
                node = delayed(matrices.assembled)(node, *parts, dask_key_name=self._key(name))
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                (sent,) = self._send([node], self._workers, priority=1)
            self._shared[name] = sent
        return self._shared[name].future

    def _send(self, tasks: list[Any], workers: Workers, **options: Any) -> list[_Sent]:
        allowed = None if workers is None else list(workers)
        futures = self._client.compute(tasks, optimize_graph=False, workers=allowed, **options)
        return [_Sent(future, workers) for future in futures]

    def _submit(self) -> None:
        settled, usable = self._cluster.settled, self._cluster.usable()
        self._workers = None if usable is None else frozenset(usable)
        if self._workers is not None:
            self._take_back(self._workers)
        if self._surveyed != (state := (self._workers, settled, self._losses.total())):
            self._surveyed, self._pools = state, self._cluster.pools()
            if settled and self._pools and self._waiting:
                refuse_oversized(self._grid, [self._jobs[number] for number in self._waiting], self._pools)
        n_threads = self._n_threads if usable is None else sum(usable.values())
        for allowed, numbers in self._next_jobs(n_threads, self._pools).items():
            sent = self._send(list(map(self._task, numbers)), allowed)
            self._flying |= {str(own.future.key): (number, own) for number, own in zip(numbers, sent, strict=True)}
            self._arrivals.update([own.future for own in sent])

    def _task(self, number: int) -> Any:
        block = self._jobs[number].block
        data = self._share(f"dataset-{block.dataset_position}", self._grid.datasets[block.dataset_position])
        design, cells = self._share("design", self._design), delayed(block, name=self._key("cells"), traverse=False)
        with annotate(priority=-number):
            return delayed(compute_block)(data, design, cells, dask_key_name=self._key("block"))

    def _next_jobs(self, n_threads: int, pools: list[Pool]) -> dict[Workers, list[int]]:
        """The jobs to send now, by the workers that may take them."""
        flying = [(self._jobs[number], sent.workers) for number, sent in self._flying.values()]
        seconds = sum(job.seconds for job, _ in flying)
        tight = [pool for pool in pools if self._largest * pool.n_threads > pool.room]

        def load() -> float:
            return max(len(flying) / _MOST_BLOCKS, min(len(flying) / _LEAST_BLOCKS, seconds / _SECONDS))

        numbers: dict[Workers, list[int]] = defaultdict(list)
        # Topped up in batches, since each submission has a fixed cost.
        if load() < n_threads / 2 or len(flying) < _LEAST_BLOCKS * n_threads:
            while self._waiting and load() < n_threads:
                job = self._jobs[self._waiting[0]]
                full = [pool for pool in tight if not pool.admits(job, flying)]
                allowed = self._workers and self._workers.difference(*(pool.workers or () for pool in full))
                if full and not allowed:
                    break
                numbers[allowed].append(self._waiting.popleft())
                flying.append((job, allowed))
                seconds += job.seconds
        return numbers

    def close(self) -> None:
        """Leave nothing behind on a cluster that goes on running."""
        for sent in (*(sent for _, sent in self._flying.values()), *self._shared.values()):
            sent.future.release()
