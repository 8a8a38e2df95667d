"""Which of several shards a process is, and which cells are its share."""

import os
import re
import subprocess
from typing import NamedTuple

import numpy as np

from sweep.arrays import Ints, Mask
from sweep.chain import stages
from sweep.chain.settings import SpaceSetting
from sweep.errors import InputError
from sweep.execution.blocks import JobPlanner
from sweep.execution.estimates import BlockEstimate
from sweep.grid import Grid
from sweep.methods.method import Cost
from sweep.trial.ahead import lacks_matrix

ShardLike = str | tuple[int, int] | None

_MOST_SHARDS = 100_000
_PIECES_PER_SHARD = 8  # where they come at little cost, for a finer balance
_OUTSIDE_SECONDS = 10.0  # nobody knows the time of a user's code, so each call counts as slow
_SECONDS_PER_STEP = 1e-10  # of aligning two series, which takes one for each pair of their values


class Shard(NamedTuple):
    number: int  # from 1
    n_shards: int

    @classmethod
    def of(cls, given: str | tuple[int, int]) -> "Shard":
        if given == "auto":
            return _of_this_job()
        text = "/".join(map(str, given)) if isinstance(given, tuple | list) else str(given)
        found = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text)
        if not found or not 1 <= int(found[1]) <= int(found[2]) <= _MOST_SHARDS:
            raise InputError(
                f"shard = {given!r}: should be I/N, such as 3/8, with I from 1 to N and N at most {_MOST_SHARDS:,}. "
                "Or give auto, which also takes an array that starts at 0."
            )
        return cls(int(found[1]), int(found[2]))

    def __str__(self) -> str:
        return f"shard {self.number}/{self.n_shards}"


def _of_this_job() -> Shard:
    """Each task of `srun` within each job of an array."""
    job, tasks = _place_in_array(), _numbers("SLURM_PROCID", "SLURM_STEP_NUM_TASKS")
    if not job and not tasks:
        raise InputError(
            "--shard auto: this is neither a job of a SLURM, PBS or SGE array nor a task of srun. Give --shard I/N."
        )
    (number, n_jobs), (task, n_tasks) = job or (1, 1), tasks or (0, 1)
    return Shard.of(((number - 1) * n_tasks + task + 1, n_jobs * n_tasks))


def _place_in_array() -> Shard | None:
    array: range | None = None
    if own := _numbers("SLURM_ARRAY_TASK_ID"):
        if found := _numbers(*(f"SLURM_ARRAY_TASK_{name}" for name in ("MIN", "MAX", "STEP", "COUNT"))):
            array = range(found[0], found[1] + 1, found[2] or 1)
            array = array if len(array) == found[3] else None
    elif own := _numbers("SGE_TASK_ID"):
        if found := _numbers("SGE_TASK_FIRST", "SGE_TASK_LAST", "SGE_TASK_STEPSIZE"):
            array = range(found[0], found[1] + 1, found[2] or 1)
    elif own := _numbers("PBS_ARRAY_INDEX") or _numbers("PBS_ARRAYID"):
        array = _pbs_array()
    else:
        return None
    if array is None or own[0] not in array:
        raise InputError(
            f"--shard auto: this is job {own[0]} of an array whose size cannot be told, or whose numbers are not "
            "evenly spaced. Number the jobs from 1, and give --shard I/N with the job's number as I."
        )
    return Shard(array.index(own[0]) + 1, len(array))


def _pbs_array() -> range | None:
    """Only the server knows it, and only that of PBS Professional tells."""
    try:
        command = ["qstat", "-f", os.environ["PBS_ARRAY_ID"]]
        said = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False).stdout
    except (KeyError, OSError, subprocess.TimeoutExpired):
        return None
    found = re.search(r"array_indices_submitted = (\d+)-(\d+)(?::([1-9]\d*))?(%\d+)?$", said, re.MULTILINE)
    return range(int(found[1]), int(found[2]) + 1, int(found[3] or 1)) if found else None


def _numbers(*variables: str) -> list[int]:
    """Empty unless all are set. Outside an array, SGE sets its own to `undefined`."""
    values = [os.environ.get(name, "") for name in variables]
    return list(map(int, values)) if all(map(str.isdecimal, values)) else []


class _Estimate(BlockEstimate):
    def _cost(self, stage: stages.AnyStage, inner: bool, space: SpaceSetting) -> Cost:
        seconds, floats = super()._cost(stage, inner, space)
        if (
            isinstance(stage, stages.MethodStage)
            and stage.method.code
            and not isinstance(stage, stages.PreparationStage)
        ):
            seconds += _OUTSIDE_SECONDS
        return Cost(seconds, floats)

    def seconds(self, todo: Mask) -> float:
        return float(np.float32(super().seconds(todo)))  # the last digits may depend on the processor


def shares(grid: Grid, n_shards: int) -> Ints:
    """For each cell the number of its shard. It depends on nothing else, so shards agree without a word.

    Blocks are cut where that repeats the least shared work. Longest first, each piece goes where it ends soonest.
    """
    planner, numbers = JobPlanner(grid), np.ones(grid.shape, np.int64)
    similar: dict[tuple[int, tuple[int, int], bytes], list[int]] = {}
    for dataset, split in np.argwhere(grid.applies.any(axis=(2, 3, 4))).tolist():
        similar.setdefault((dataset, grid.sizes[dataset][split], grid.applies[dataset, split].tobytes()), []).append(
            split
        )
    blocks = [
        (i, splits, cells := grid.applies[i, splits[0]], _Estimate(planner.design, grid.datasets[i], *size, cells))
        for (i, size, _), splits in similar.items()
    ]
    load = sum(estimate.seconds(cells) * len(splits) for _, splits, cells, estimate in blocks) / n_shards
    # Among pieces of one length, each algorithm's come in a row, and so go to different shards.
    pieces = sorted(
        (
            (-seconds, int(piece.any(axis=(0, 2)).argmax()), dataset, split, piece)
            for dataset, splits, cells, estimate in blocks
            for piece, seconds in planner.pieces(estimate.seconds, cells, load, load / _PIECES_PER_SHARD)
            for split in splits
        ),
        key=lambda piece: piece[:4],
    )
    # A shard computes the whole matrix of each dataset that needs one, so such a dataset stays with few shards.
    loads, matrices = np.zeros(n_shards), {}
    for i, data in sorted(enumerate(grid.datasets), key=lambda item: -item[1].n_rows * item[1].encoded_width):
        if lacks_matrix(data):
            matrices[i] = np.full(n_shards, _SECONDS_PER_STEP * (data.n_rows * data.encoded_width) ** 2 / 2)
            first = loads.argmin()
            loads[first], matrices[i][first] = loads[first] + matrices[i][first], 0
    for negated, _, dataset, split, piece in pieces:
        ends = loads - negated + matrices.get(dataset, 0)
        shard = ends.argmin()
        loads[shard], numbers[dataset, split][piece] = ends[shard], shard + 1
        if dataset in matrices:
            matrices[dataset][shard] = 0
    return numbers
