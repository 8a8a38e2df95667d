"""Cutting the cells still to do into blocks, largest first."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from sweep.arrays import Mask
from sweep.execution.estimates import Needs
from sweep.grid import Grid
from sweep.methods.distances import MATRIX_DISTANCES
from sweep.spec.load import Spec
from sweep.spec.settings import outside_code
from sweep.trial.block import Block

# A block is cut if it is more than this share of one worker's load, or would take a minute.
# Below the shortest, a task's own cost would outweigh the gain.
_SHARE, _LONGEST, _SHORTEST = 1 / 6, 60.0, 0.3
# Both halves repeat the work that they shared. More than this is worth it only to keep workers from idling.
_MOST_REPEATED = 0.1
# Dask spends milliseconds on a task, so short blocks go together, up to this share of a load or these seconds.
_BUNDLE_SHARE, _BUNDLE_SECONDS = 1 / 40, 0.25


class Job(NamedTuple):
    """One task: a block, or a few short ones that differ only in their split."""

    blocks: tuple[Block, ...]
    seconds: float  # estimated
    bytes: float  # estimated peak, beyond what an idle worker holds

    @property
    def dataset(self) -> int:
        return self.blocks[0].dataset_position


class _Kind(NamedTuple):
    """Blocks of one dataset that differ only in their split."""

    dataset: int
    needs: Needs
    todo: Mask
    splits: list[int]


def make_jobs(grid: Grid, todo: Mask, n_workers: int) -> list[Job]:
    kinds = list(_kinds(grid, todo))
    load = sum(kind.needs.seconds(kind.todo) * len(kind.splits) for kind in kinds) / n_workers
    # Outside code and timeouts are there for methods whose time nobody knows.
    known = not grid.spec.timeout and not outside_code(grid.spec.algorithms, grid.spec.noises)
    bundle_seconds = known * min(_BUNDLE_SECONDS, _BUNDLE_SHARE * load)
    jobs = []
    for dataset, needs, whole, splits in kinds:
        for piece, seconds in _pieces(grid.spec, needs, whole, load):
            blocks = [Block(dataset, j, grid.spec.splits[j], piece) for j in splits]
            size, count = needs.bytes(piece), max(1, int(bundle_seconds / seconds))
            bundles = [tuple(blocks[start : start + count]) for start in range(0, len(blocks), count)]
            jobs += [Job(bundle, seconds * len(bundle), size) for bundle in bundles]
    # A dataset's matrix stays on the workers until its last block is done, so such datasets go one at a time.
    turns = [i if data.distance in MATRIX_DISTANCES else len(grid.datasets) for i, data in enumerate(grid.datasets)]
    return sorted(jobs, key=lambda job: (turns[job.dataset], -job.seconds))


def _kinds(grid: Grid, todo: Mask) -> Iterator[_Kind]:
    for i, data in enumerate(grid.datasets):
        sizes, needs = grid.sizes[i], cache(lambda size, data=data: Needs(grid.spec, data, *size))
        kinds: dict[tuple[tuple[int, int], bytes], _Kind] = {}
        for j in np.flatnonzero(todo[i].any(axis=(1, 2, 3))).tolist():
            kinds.setdefault((sizes[j], todo[i, j].tobytes()), _Kind(i, needs(sizes[j]), todo[i, j], [])).splits.append(
                j
            )
        yield from kinds.values()


def _pieces(spec: Spec, needs: Needs, todo: Mask, load: float) -> Iterator[tuple[Mask, float]]:
    """Halve the block along the axis that repeats the least work, for as long as that pays."""
    seconds = needs.seconds(todo)
    if seconds > min(_LONGEST, max(_SHORTEST, _SHARE * load)):
        cuts = [(needs.seconds(half), needs.seconds(todo & ~half), half) for half in _halves(spec, needs, todo)]
        for one, other, half in sorted(cuts, key=lambda cut: cut[0] + cut[1]):
            if one + other <= seconds * (1 + _MOST_REPEATED) or (seconds > load and max(one, other) < 0.8 * seconds):
                yield from _pieces(spec, needs, half, load)
                yield from _pieces(spec, needs, todo & ~half, load)
                return
    yield todo, seconds


def _halves(spec: Spec, needs: Needs, todo: Mask) -> Iterator[Mask]:
    """By ratio, selector, algorithm and noise: about half the time each."""
    ratio, algorithm, noise = np.indices(todo.shape)
    selector = np.take([own.selector.key for own in spec.algorithms], algorithm)
    for groups in (ratio, selector, algorithm, noise):
        parts = [todo & (groups == group) for group in np.unique(np.extract(todo, groups))]
        if len(parts) > 1:
            halves, loads = [np.zeros_like(todo), np.zeros_like(todo)], [0.0, 0.0]
            for seconds, i in sorted(((needs.seconds(part), i) for i, part in enumerate(parts)), reverse=True):
                lighter = int(loads[1] < loads[0])
                halves[lighter] |= parts[i]
                loads[lighter] += seconds
            yield halves[0]
