"""How much memory a cluster's workers have for blocks."""

import heapq
import math
from collections.abc import Iterable
from typing import NamedTuple

import psutil

from sweep.clusters.machine import memory_limit

Addresses = frozenset[str] | None  # of workers; None for all

IDLE_WORKER_BYTES = 250e6
_FORKED_WORKER_BYTES = 80e6  # the rest it shares with the others
_SMALL = 50e6  # blocks that are never worth holding back
_PAUSE_SHARE = 0.8  # of its limit, at which Dask pauses a worker


class Pool(NamedTuple):
    """Threads that share their memory."""

    workers: Addresses
    n_threads: int
    limit: float  # bytes that one block and its worker can never exceed
    room: float  # bytes for all the blocks that run at once

    @classmethod
    def of_worker(cls, address: str, n_threads: int, limit: float | None) -> "Pool":
        limit = limit or math.inf
        room = max(_PAUSE_SHARE * limit - IDLE_WORKER_BYTES, n_threads * _SMALL)
        return cls(frozenset([address]), n_threads, limit, room)

    @classmethod
    def of_this_machine(cls, n_workers: int) -> "Pool":
        limit = memory_limit()
        free = min(limit - psutil.Process().memory_info().rss, psutil.virtual_memory().available)
        return cls(None, n_workers, limit, max(free - n_workers * _FORKED_WORKER_BYTES, n_workers * _SMALL))

    def can_hold(self, n_bytes: float) -> bool:
        return n_bytes + IDLE_WORKER_BYTES <= self.limit

    def admits(self, n_bytes: float, sent: Iterable[tuple[float, Addresses]]) -> bool:
        """Whether a task fits beside the largest that could run with it, given the bytes and workers of those sent."""
        sizes = [size for size, workers in sent if not (workers and self.workers) or self.workers <= workers]
        beside = heapq.nlargest(self.n_threads - 1, sizes)
        return self.can_hold(n_bytes) and (not beside or n_bytes + sum(beside) <= self.room)
