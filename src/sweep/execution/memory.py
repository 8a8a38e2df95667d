"""Keeping the blocks that run at once within the memory that there is."""

import numpy as np

from sweep.chain.settings import methods_of
from sweep.clusters.resources import IDLE_WORKER_BYTES, Machine, Pool
from sweep.errors import InputError, counted, listing
from sweep.execution.blocks import Job, JobPlanner
from sweep.grid import Grid
from sweep.methods.distances import MATRIX_DISTANCES

_LARGE_SHARE = 0.25


def check_memory(grid: Grid, jobs: list[Job], n_workers: int = 1, memory: float | None = None) -> None:
    """Refuse what cannot fit on this machine, or into a batch job that has this `memory`."""
    in_a_job = (frozenset[str](), n_workers, memory, memory) if memory else None
    for job in {(job.threads, job.memory): job for job in jobs if job.threads > 1 or job.memory}.values():
        refuse_greedy(grid, job, [Machine(*in_a_job) if in_a_job else Machine.this(n_workers)])
    if any(job.bytes > IDLE_WORKER_BYTES for job in jobs):
        refuse_oversized(grid, jobs, [Pool(*in_a_job) if in_a_job else Pool.of_this_machine(1)])


def refuse_greedy(grid: Grid, job: Job, machines: list[Machine]) -> None:
    """If no machine has the `threads` and the `memory` that its algorithms ask for."""
    if not any(machine.admits(job.threads, job.memory) for machine in machines):
        label = grid.spec.algorithms[job.blocks[0].todo.any(axis=(0, 2)).argmax()].label
        best = max(machines, key=lambda machine: (min(machine.n_cores, job.threads), machine.limit))
        asked, has = f"threads = {job.threads}", counted(best.n_cores, "core")
        if job.threads <= best.n_cores:
            asked, has = f"{job.memory / 1e9:,.1f} GB of memory", f"{best.limit / 1e9:,.1f} GB"
        where = "this machine has" if best.workers is None else "the workers of the largest machine have"
        raise InputError(
            f"Algorithm {label} asks for {asked}, and {where} {has}. Ask for less, or use a larger machine."
        )


def refuse_oversized(grid: Grid, jobs: list[Job], pools: list[Pool]) -> None:
    job = max(jobs, key=lambda job: job.bytes)
    if _fits(job.bytes, pools):
        return
    data = grid.datasets[job.dataset]
    ways = ["use a sample of the rows", "run with --cluster on workers that have the memory"]
    if names := _causes(grid, job, jobs, pools):
        cause = listing(names, 5)
        ways.insert(0, "do without that, or with a ratio or parameters that need less")
        if _blames_own_matrix(grid, names):
            ways.insert(0, "remove the argument `distances` from your function, and use the inputs `X` instead")
    elif data.distance in MATRIX_DISTANCES:
        cause = f'the matrix of distance = "{data.distance}"'
    else:
        cause = "the inputs and the predictions"
    where = "this machine has" if pools[0].workers is None else "the largest worker has"
    raise InputError(
        f"Dataset {data.name!r} ({data.n_rows:,} rows) needs about {(job.bytes + IDLE_WORKER_BYTES) / 1e9:,.1f} GB "
        f"in one worker, and {where} {max(pool.limit for pool in pools) / 1e9:,.1f} GB. "
        f"The cause: {cause}. Ways out: {'; '.join(ways)}."
    )


def _fits(n_bytes: float, pools: list[Pool]) -> bool:
    return any(pool.can_hold(n_bytes) for pool in pools)


def _blames_own_matrix(grid: Grid, causes: list[str]) -> bool:
    blamed = {cause.partition(" (")[0] for cause in causes}
    methods = methods_of(grid.spec.algorithms, grid.spec.noises)
    return any(method.code and method.needs.matrix and f"{method.role} {method.name}" in blamed for method in methods)


def _causes(grid: Grid, largest: Job, jobs: list[Job], pools: list[Pool]) -> list[str]:
    """The methods that are too large for its dataset by themselves or, if none is, those with a large share."""
    blocks = [job.blocks[0] for job in jobs if job.dataset == largest.dataset and not _fits(job.bytes, pools)]
    split = largest.blocks[0].split_position
    todo = np.any([block.todo for block in blocks], axis=0) & grid.applies[largest.dataset, split]
    held = JobPlanner(grid).estimate(largest.dataset, split).bytes_by_method(todo)
    names = sorted(held, key=lambda name: (-held[name], name))
    too_large = [name for name in names if not _fits(held[name], pools)]
    return too_large or [name for name in names if held[name] > _LARGE_SHARE * largest.bytes]
