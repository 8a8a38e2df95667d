"""Keeping the blocks that run at once within the memory that there is."""

from sweep.clusters.memory import IDLE_WORKER_BYTES, Pool
from sweep.errors import InputError
from sweep.execution.blocks import Job
from sweep.grid import Grid
from sweep.methods.distances import MATRIX_DISTANCES


def check_memory(grid: Grid, jobs: list[Job]) -> None:
    """Refuse what cannot fit on this machine. Asking its limit imports Dask, so small blocks are let through."""
    if any(job.bytes > IDLE_WORKER_BYTES for job in jobs):
        refuse_oversized(grid, jobs, [Pool.of_this_machine(1)])


def refuse_oversized(grid: Grid, jobs: list[Job], pools: list[Pool]) -> None:
    job = max(jobs, key=lambda job: job.bytes)
    if any(pool.can_hold(job.bytes) for pool in pools):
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
