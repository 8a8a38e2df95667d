"""Cutting the cells still to do into blocks, largest first."""

from typing import NamedTuple

import numpy as np

from sweep.arrays import Floats, Mask
from sweep.execution.estimates import seconds_by_ratio
from sweep.grid import Grid
from sweep.trial.block import Block

# A block is cut by ratio if it is more than this share of one worker's load, or would take a minute.
# Below the shortest, a task's own cost would outweigh the gain.
_SHARE, _LONGEST, _SHORTEST = 1 / 6, 60.0, 0.3


class Job(NamedTuple):
    block: Block
    seconds: float  # estimated


def make_jobs(grid: Grid, todo: Mask, n_workers: int) -> list[Job]:
    whole: list[tuple[Block, Floats]] = []
    for i, data in enumerate(grid.datasets):
        sizes = grid.n_train(data)
        known: dict[tuple[int, bytes], Floats] = {}
        for j in np.flatnonzero(todo[i].any(axis=(1, 2, 3))).tolist():
            key = sizes[j], todo[i, j].tobytes()
            if key not in known:
                known[key] = seconds_by_ratio(grid.spec, data, sizes[j], todo[i, j])
            whole.append((Block(i, j, grid.spec.splits[j], todo[i, j]), known[key]))
    total = sum(float(seconds.sum()) for _, seconds in whole)
    limit = min(_LONGEST, max(_SHORTEST, _SHARE * total / n_workers))
    jobs = []
    for block, seconds in whole:
        if seconds.sum() <= limit:
            jobs.append(Job(block, float(seconds.sum())))
            continue
        for ratio in np.flatnonzero(seconds):
            piece = np.zeros_like(block.todo)
            piece[ratio] = block.todo[ratio]
            jobs.append(
                Job(Block(block.dataset_position, block.split_position, block.split, piece), float(seconds[ratio]))
            )
    return sorted(jobs, key=lambda job: -job.seconds)
