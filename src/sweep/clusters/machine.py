"""The cores and the memory that this process may use, in a container or a batch job too."""

import math
import os
import resource
from collections.abc import Iterator
from pathlib import Path

import psutil

_ROOT = Path("/")
# Not memory.low or version 1's soft limit: those reserve memory for a group, and do not bound it.
_MEMORY_LIMITS = ("memory.max", "memory.high", "memory.limit_in_bytes")


def usable_cores(root: Path = _ROOT) -> int:
    """The least of the affinity and the CPU quotas, which are rounded up."""
    counts = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    for group in _groups("cpu", root):
        in_version_1 = _numbers(group / "cpu.cfs_quota_us") + _numbers(group / "cpu.cfs_period_us")
        match _numbers(group / "cpu.max") or in_version_1:
            case [quota, period]:
                counts.append(math.ceil(quota / period))
    return min(counts)


def memory_limit(root: Path = _ROOT) -> int:
    """In bytes."""
    limits = [psutil.virtual_memory().total, resource.getrlimit(resource.RLIMIT_RSS)[1]]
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
