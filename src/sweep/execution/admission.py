"""Which of the waiting jobs to send now, and to which workers."""

from collections.abc import Iterable, Iterator

from sweep.clusters.resources import Addresses, Pool
from sweep.execution.blocks import Job

# In flight for each thread. Bounded, so that results cannot pile up faster than they are stored,
# and a worker that joins late finds work left for it.
_MOST_BLOCKS, _LEAST_BLOCKS, _SECONDS = 64, 2, 2.0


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
