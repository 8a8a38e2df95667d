"""Keeping the blocks that run at once within the memory that there is."""

import heapq
import math
from collections.abc import Iterable
from typing import NamedTuple

from sweep.errors import InputError
from sweep.execution.blocks import Job
from sweep.execution.estimates import IDLE_WORKER_BYTES
from sweep.grid import Grid
from sweep.methods.distances import MATRIX_DISTANCES

Workers = frozenset[str] | None  # None for all

_FORKED_WORKER_BYTES = 80e6  # the rest it shares with the others
_SMALL = 50e6  # blocks that are never worth holding back


class Pool(NamedTuple):
    """Threads that share their memory."""

    workers: Workers
    n_threads: int
    limit: float  # bytes that one block and its worker can never exceed
    room: float  # bytes for all the blocks that run at once

    @classmethod
    def of_worker(cls, address: str, n_threads: int, limit: float | None) -> "Pool":
        # Dask pauses a worker at 80% of its limit.
        limit = limit or math.inf
        return cls(frozenset([address]), n_threads, limit, max(0.8 * limit - IDLE_WORKER_BYTES, n_threads * _SMALL))

    @classmethod
    def of_this_machine(cls, n_workers: int) -> "Pool":
        import psutil
        from distributed.system import memory_limit  # knows of containers and batch jobs

        limit = memory_limit()
        free = min(limit - psutil.Process().memory_info().rss, psutil.virtual_memory().available)
        return cls(None, n_workers, limit, max(free - n_workers * _FORKED_WORKER_BYTES, n_workers * _SMALL))

    def can_hold(self, job: Job) -> bool:
        return job.bytes + IDLE_WORKER_BYTES <= self.limit

    def admits(self, job: Job, flying: Iterable[tuple[Job, Workers]]) -> bool:
        """Whether the job fits beside the largest of those that could run with it."""
        sizes = [other.bytes for other, workers in flying if not (workers and self.workers) or self.workers <= workers]
        beside = heapq.nlargest(self.n_threads - 1, sizes)
        return self.can_hold(job) and (not beside or job.bytes + sum(beside) <= self.room)


def check_memory(grid: Grid, jobs: list[Job]) -> None:
    """Refuse what cannot fit on this machine. Asking its limit imports Dask, so small blocks are let through."""
    if any(job.bytes > IDLE_WORKER_BYTES for job in jobs):
        refuse_oversized(grid, jobs, [Pool.of_this_machine(1)])


def refuse_oversized(grid: Grid, jobs: list[Job], pools: list[Pool]) -> None:
    job = max(jobs, key=lambda job: job.bytes)
    if any(pool.can_hold(job) for pool in pools):
        return
    data, spec = grid.datasets[job.dataset], grid.spec
    algorithms = [algorithm for i, algorithm in enumerate(spec.algorithms) if job.blocks[0].todo[:, i].any()]
    methods = [
        method for algorithm in algorithms for method in (algorithm.learner, algorithm.filter, algorithm.selector)
    ]
    with_matrix = [method.name for method in methods if method and method.needs.matrix]
    ways = ["use a sample of the rows", "run with --cluster on workers that have the memory"]
    if with_matrix and data.distance not in MATRIX_DISTANCES:
        names = " and ".join(dict.fromkeys(with_matrix))
        ways.insert(
            0, f"do without {names}, for which all distances are held (`random` and the kNN learners need none)"
        )
    where = "this machine has" if pools[0].workers is None else "the largest worker has"
    raise InputError(
        f"Dataset {data.name!r} ({data.n_rows:,} rows) needs about {(job.bytes + IDLE_WORKER_BYTES) / 1e9:,.1f} GB "
        f"in one worker, and {where} {max(pool.limit for pool in pools) / 1e9:,.1f} GB. Ways out: {'; '.join(ways)}."
    )
