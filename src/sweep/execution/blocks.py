"""Cutting the cells still to do into jobs, by the time that they are expected to take."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from sweep.arrays import Floats, Mask
from sweep.chain.settings import Algorithm
from sweep.execution.estimates import BlockEstimate
from sweep.execution.planning import Plan
from sweep.execution.timings import Timings
from sweep.grid import Grid
from sweep.methods.distances import MATRIX_DISTANCES
from sweep.trial import ahead
from sweep.trial.block import Block, Design

# A block is cut if it is more than this share of one worker's load, or would take a minute.
# Below the shortest, a task's own cost would outweigh the gain.
_SHARE, _LONGEST, _SHORTEST = 1 / 6, 60.0, 0.3
# Both halves repeat the work that they shared. More than this is worth it only to keep workers from idling.
MOST_REPEATED = 0.1
_WORTHWHILE_HALF = 0.8  # even then, the longer half must be under this share of the whole
# Dask spends milliseconds on a task, so short blocks go together, up to this share of a load or these seconds.
_BUNDLE_SHARE, _BUNDLE_SECONDS = 1 / 40, 0.25
# Many workers would finish even those faster than one driver can hand them out. Their tasks are longer, by these
# seconds for each worker, up to this share of a load or these seconds.
_SECONDS_PER_WORKER, _CROWDED_SHARE, _CROWDED_SECONDS = 0.01, 1 / 10, 3.0

Seconds = Callable[[Mask], float]  # the estimate for some cells of a block


class Job(NamedTuple):
    """One task: a block, or a few short ones that differ only in their split."""

    blocks: tuple[Block, ...]
    seconds: float  # estimated
    bytes: float  # estimated peak, beyond what an idle worker holds
    longest: float = 0.0  # the seconds beyond which it would have been cut
    threads: int = 1
    memory: float = 0  # that its algorithms ask for

    @property
    def dataset(self) -> int:
        return self.blocks[0].dataset_position

    @property
    def only_diagnostics(self) -> bool:
        return self.blocks[0].only_diagnostics


def in_order(grid: Grid, jobs: list[Job], wall_time: float = math.inf) -> list[Job]:
    """Split by split, so that a table over all datasets comes early. Last is what may outlast a batch job."""
    # A dataset's matrix stays on the workers until its last block is done, so such datasets go one at a time.
    turns = [i if data.distance in MATRIX_DISTANCES else len(grid.datasets) for i, data in enumerate(grid.datasets)]

    def place(job: Job) -> tuple[bool, int, int, float]:
        is_long = job.seconds > wall_time / 2 and job.seconds / job.blocks[0].todo.sum() > wall_time / 2
        return is_long, turns[job.dataset], job.blocks[0].split_position, -job.seconds

    return sorted(jobs, key=place)


def _asked(algorithm: Algorithm) -> tuple[int, float]:
    return algorithm.threads, algorithm.memory


def _bundle_seconds(load: float, n_workers: int) -> float:
    if _SECONDS_PER_WORKER * n_workers > _BUNDLE_SECONDS:
        return min(_SECONDS_PER_WORKER * n_workers, _CROWDED_SHARE * load, _CROWDED_SECONDS)
    return min(_BUNDLE_SECONDS, _BUNDLE_SHARE * load)


class JobPlanner:
    """Cuts a grid's cells into jobs. It keeps its estimates, since a run asks again as it measures."""

    def __init__(self, grid: Grid, only_diagnostics: bool = False) -> None:
        self._grid, self.design, self._only_diagnostics = grid, Design.of(grid.spec), only_diagnostics
        self._estimates: dict[tuple[int, tuple[int, int]], BlockEstimate] = {}
        self.ahead: list[list[ahead.Work]] = [[] for _ in grid.datasets]
        self._ahead_for = 0  # so many workers
        self.timings, self._has_stored_times = Timings(grid, cache(self._guess)), False

    def estimate(self, dataset: int, split: int) -> BlockEstimate:
        grid, size = self._grid, self._grid.sizes[dataset][split]
        if (dataset, size) not in self._estimates:
            cells = grid.applies[dataset, split]
            self._estimates[dataset, size] = BlockEstimate(
                self.design, grid.datasets[dataset], *size, cells, self._only_diagnostics, self.ahead[dataset]
            )
        return self._estimates[dataset, size]

    def _guess(self) -> Floats:
        fullest = self._grid.applies.sum(axis=(2, 3, 4)).argmax(axis=1)
        return np.array([self.estimate(i, j).by_cell for i, j in enumerate(fullest)])

    def jobs_of(self, plan: Plan, n_workers: int) -> list[Job]:
        """For its pending cells, by the times in its cube, and for the done ones that lack their diagnostics."""
        if self._ahead_for != n_workers:
            pending, self._ahead_for = plan.todo | plan.to_diagnose, n_workers
            self.ahead = [self._planned_ahead(i, cells, n_workers) for i, cells in enumerate(pending)]
        if not self._has_stored_times:
            self.timings.add(*plan.measured)
            self._has_stored_times = True
        diagnosing = JobPlanner(self._grid, only_diagnostics=True)
        jobs = self.jobs(plan.todo, n_workers) + diagnosing.jobs(plan.to_diagnose, n_workers)
        return in_order(self._grid, jobs, plan.wall_time or math.inf)

    def _planned_ahead(self, dataset: int, pending: Mask, n_workers: int) -> list[ahead.Work]:
        splits = [self._grid.spec.splits[j] for j in np.flatnonzero(pending.any(axis=(1, 2, 3)))]
        return ahead.planned(self._grid.datasets[dataset], self.design, splits, pending.max(axis=0), n_workers)

    def jobs(self, todo: Mask, n_workers: int, remaining: float = 0, spent: float = 0) -> list[Job]:
        """In a run that is under way, `remaining` has the seconds of all its pending cells and `spent` the others'."""
        groups = list(self._similar_blocks(todo))
        if groups and self.timings.version:
            expected, own_share = self.timings.expected(), self.timings.own_share
            for estimate, i in {self.estimate(i, splits[0]): i for i, splits, _ in groups}.items():
                estimate.correct(expected[i], own_share[i], self.timings.stages[i])
        seconds = [self.estimate(i, splits[0]).seconds(cells) for i, splits, cells in groups]
        work = sum(one * len(splits) for one, (_, splits, _) in zip(seconds, groups, strict=True))
        load = max(work, remaining) / n_workers
        whole = load + spent / n_workers
        # Outside code and timeouts are there for methods whose time nobody knows before it is measured.
        is_unknown = self.design.needs_isolation & np.isnan(self.timings.measured)
        by_group = [
            self._jobs(
                i, splits, cells, load, whole, 0 if is_unknown[i][cells].any() else _bundle_seconds(whole, n_workers)
            )
            for i, splits, cells in groups
        ]
        return in_order(self._grid, list(chain(*by_group)))

    def _jobs(
        self, dataset: int, splits: list[int], todo: Mask, load: float, whole: float, bundle_seconds: float
    ) -> list[Job]:
        """Of similar blocks. A worker's `load` is its share of what is left, and `whole` that of the whole run."""
        estimate, jobs = self.estimate(dataset, splits[0]), []
        longest = min(_LONGEST, max(_SHORTEST, min(_SHARE * whole, load)))
        for piece, seconds in self.pieces(estimate.seconds, todo, load, longest):
            blocks = [
                Block(dataset, j, self._grid.spec.splits[j], piece, only_diagnostics=self._only_diagnostics)
                for j in splits
            ]
            size, count = estimate.bytes(piece), max(1, int(bundle_seconds / seconds))
            asked = _asked(self.design.algorithms[piece.any(axis=(0, 2)).argmax()])
            for start in range(0, len(blocks), count):
                bundle = tuple(blocks[start : start + count])
                jobs.append(Job(bundle, seconds * len(bundle), size, longest, *asked))
        return jobs

    def _similar_blocks(self, todo: Mask) -> Iterator[tuple[int, list[int], Mask]]:
        """A dataset, splits of one size, and cells that all of them lack and that ask a machine for the same."""
        asked = [_asked(algorithm) for algorithm in self.design.algorithms]
        for one in dict.fromkeys(asked):
            alike = todo & np.array([other == one for other in asked])[:, None]
            groups = defaultdict(list)
            for i, j in np.argwhere(alike.any(axis=(2, 3, 4))).tolist():
                groups[i, self._grid.sizes[i][j], alike[i, j].tobytes()].append(j)
            yield from ((i, splits, alike[i, splits[0]].copy()) for (i, *_), splits in groups.items())

    def pieces(self, seconds_of: Seconds, todo: Mask, load: float, longest: float) -> Iterator[tuple[Mask, float]]:
        """A long block is halved where that repeats the least shared work, so that no worker idles."""
        seconds = seconds_of(todo)
        if seconds > longest:
            halves = self._halves(seconds_of, todo)
            cuts = [(seconds_of(half), seconds_of(todo & ~half), half) for half in halves]
            for one, other, half in sorted(cuts, key=lambda cut: cut[0] + cut[1]):
                saves_idling = seconds > load and max(one, other) < _WORTHWHILE_HALF * seconds
                if saves_idling or one + other <= seconds * (1 + MOST_REPEATED):
                    yield from self.pieces(seconds_of, half, load, longest)
                    yield from self.pieces(seconds_of, todo & ~half, load, longest)
                    return
        yield todo, seconds

    def _halves(self, seconds_of: Seconds, todo: Mask) -> Iterator[Mask]:
        """By ratio, by each link of the algorithms' chains, and by noise: about half the time each."""
        ratio, algorithm, noise = np.indices(todo.shape)
        links = [(str(a.space), a.filter.key if a.filter else "", a.selector.key) for a in self.design.algorithms]
        by_link = [np.take(keys, algorithm) for keys in zip(*links, strict=True)]
        for groups in (ratio, *by_link, algorithm, noise):
            parts = [todo & (groups == group) for group in np.unique(np.extract(todo, groups))]
            if len(parts) > 1:
                halves, loads = [np.zeros_like(todo), np.zeros_like(todo)], [0.0, 0.0]
                for seconds, i in sorted(((seconds_of(part), i) for i, part in enumerate(parts)), reverse=True):
                    lighter = loads.index(min(loads))
                    halves[lighter] |= parts[i]
                    loads[lighter] += seconds
                yield halves[0]
