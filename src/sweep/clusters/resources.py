"""The cores and memory that this process may use, in a container or batch job too, and the workers' room for blocks."""

import heapq
import math
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

Addresses = frozenset[str] | None  # of workers; None for all

IDLE_WORKER_BYTES = 250e6
_FORKED_WORKER_BYTES = 80e6  # the rest it shares with the others
_SMALL = 50e6  # blocks that are never worth holding back
_PAUSE_SHARE = 0.8  # of its limit, at which Dask pauses a worker
_ROOT = Path("/")
# Not memory.low or version 1's soft limit: those reserve memory for a group, and do not bound it.
_MEMORY_LIMITS = ("memory.max", "memory.high", "memory.limit_in_bytes")


def usable_cores(root: Path = _ROOT) -> int:
    """The least of the affinity, a batch job's grant and the CPU quotas, which are rounded up."""
    counts = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    counts += _job_numbers("SLURM_CPUS_ON_NODE", "NSLOTS", *(["NCPUS"] if "PBS_JOBID" in os.environ else []))
    for group in _groups("cpu", root):
        in_version_1 = _numbers(group / "cpu.cfs_quota_us") + _numbers(group / "cpu.cfs_period_us")
        match _numbers(group / "cpu.max") or in_version_1:
            case [quota, period]:
                counts.append(math.ceil(quota / period))
    return min(counts)


def n_job_nodes() -> int:
    """Of the batch job that this process is in, if any."""
    of_pbs = set(_text(Path(os.environ.get("PBS_NODEFILE", os.devnull))).split())
    return max([1, len(of_pbs), *_job_numbers("SLURM_JOB_NUM_NODES", "NHOSTS")])


def _job_numbers(*variables: str) -> list[int]:
    return [max(1, int(text)) for name in variables if (text := os.environ.get(name, "")).isdecimal()]


def memory_limit(root: Path = _ROOT) -> int:
    """In bytes."""
    limits = [psutil.virtual_memory().total]
    with suppress(ImportError):  # on Windows, which can plan a run
        import resource

        limits.append(resource.getrlimit(resource.RLIMIT_RSS)[1])
    limits += [
        limit for group in _groups("memory", root) for name in _MEMORY_LIMITS for limit in _numbers(group / name)
    ]
    return min(limit for limit in limits if limit > 0)


def _groups(controller: str, root: Path) -> Iterator[Path]:
    """The folders of our cgroup and of those above it, in either version, as a limit may stand on any of them."""
    for line in _text(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            # A container may show its own group as the top one, while the path is still the host's.
            group = Path(path.lstrip("/"))
            for level in (group, *group.parents):
                yield root / "sys/fs/cgroup" / (controller if controllers else "") / level


def _numbers(file: Path) -> list[int]:
    """No limit is written as `max` or as -1."""
    return [int(word) for word in _text(file).split() if word.isdigit()]


def _text(file: Path) -> str:
    try:
        return file.read_text()
    except OSError:
        return ""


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


class Machine(NamedTuple):
    """Workers among which one fit can take the `threads` and the `memory` that its algorithm asks for."""

    workers: Addresses
    n_cores: int
    limit: float  # bytes for one fit
    room: float  # bytes for all that run at once

    @classmethod
    def this(cls, n_workers: int) -> "Machine":
        pool = Pool.of_this_machine(n_workers)
        return cls(None, max(n_workers, usable_cores()), pool.limit, pool.room)

    def admits(self, threads: int, memory: float, beside: Sequence[tuple[int, float]] = ()) -> bool:
        fits = threads + sum(threads for threads, _ in beside) <= self.n_cores and memory <= self.limit
        taken = sum(memory for _, memory in beside)
        return fits and (not memory or not taken or memory + taken <= self.room)
