"""The cells that a run has not got back yet: which jobs wait, what becomes of lost ones, and how long it will take."""

import math
import time
from collections import Counter, defaultdict, deque
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sweep.arrays import Ints, Mask
from sweep.execution.blocks import Job, JobPlanner, in_order
from sweep.execution.planning import Plan
from sweep.execution.remote import Begun
from sweep.schema import SPENT_TIME, Results
from sweep.trial.block import Block, mask_of

# Planning may take one part in so many of the driver's time.
_PLANNING_PARTS, _LEAST_PLANNING_GAP = 100, 0.3
_LEAST_PACE_SECONDS = 3.0


class InProgress(NamedTuple):
    dataset: int
    begun: Begun
    since: float  # as `time.time`

    @property
    def cells(self) -> Ints:
        return np.array([(self.dataset, self.begun.split, *cell) for cell in self.begun.cells]).T


class Backlog:
    def __init__(self, plan: Plan, planner: JobPlanner, n_threads: int) -> None:
        self.grid, self._n_threads, self.wall_time = plan.grid, n_threads, plan.wall_time or math.inf
        self.planner, self._planners = planner, (planner, JobPlanner(plan.grid, only_diagnostics=True))
        self._pending = plan.todo, plan.to_diagnose.copy()  # as the planners, by whether only diagnostics are wanted
        self._left = [pending.sum(axis=1) for pending in self._pending]
        self._losses = np.zeros(plan.grid.shape, np.int8)
        self._suspects: set[tuple[int, int]] = set()  # blocks that were on a worker that died
        self.waiting = deque(planner.jobs_of(plan, n_threads))
        self.for_new_worker: list[Job] = []  # cells that the end of a batch job has cut off
        self.uses = Counter(job.dataset for job in self.waiting)  # of each dataset, by the jobs that have not ended
        self.given_up: dict[str, list[str]] = defaultdict(list)  # blocks, by the reason for the last loss
        self.culprits: list[str] = []  # the algorithms that were at work then, as far as is known
        self.n_arrived, self._work = 0, 0.0  # results, and the seconds spent on them
        self._planned, self._planning_due, self._estimate_due = 0, 0.0, 0.0
        self._end: float | None = None
        self._marks: list[tuple[float, float]] = []  # times, with the work done by then

    def accept(self, results: Results) -> bool:
        """False if any of the cells has come before, from a quick task that Dask has run twice."""
        kind, cells, spent = results.only_diagnostics, results.cells, results.values[SPENT_TIME]
        if not self._pending[kind][tuple(cells)].all():
            return False
        self._strike(kind, cells)
        self._planners[kind].timings.add(cells, spent, results.values["time_own"])
        self.n_arrived, self._work = self.n_arrived + 1, self._work + float(spent.sum())
        return True

    def _strike(self, kind: bool, cells: Ints) -> None:
        self._pending[kind][tuple(cells)] = False
        np.subtract.at(self._left[kind], (cells[0], *cells[2:]), 1)

    def is_pending(self, cells: Ints) -> bool:
        return any(pending[tuple(cells)].all() for pending in self._pending)

    def next_job(self) -> Job:
        job = self.waiting.popleft()
        if self._suspects:
            # Dask blames a death on every task that the worker held. In a child process, only the guilty step fails.
            blocks = (replace(block, suspect=_place(block) in self._suspects) for block in job.blocks)
            job = job._replace(blocks=tuple(blocks))
        return job

    def ended(self, job: Job) -> None:
        """What it has not delivered is cut anew, and goes first."""
        if any((block.todo & self._pending[job.only_diagnostics][_place(block)]).any() for block in job.blocks):
            again = self._cut(self._mask([job]), [job.only_diagnostics])
            self.waiting.extendleft(reversed(again))
            self.uses[job.dataset] += len(again)
        self.uses[job.dataset] -= 1

    def lost(self, job: Job, reason: str, blamed: Ints | None, most_losses: int, wants_new_worker: bool) -> None:
        """The `blamed` cells, by default all that are left, are given up once they have been lost so often."""
        kind, labels = job.only_diagnostics, self.grid.labels
        cells = np.argwhere(self._mask([job]) & self._pending[kind]).T if blamed is None else blamed
        self._suspects |= set(map(_place, job.blocks))
        self._losses[tuple(cells)] += 1
        self._strike(kind, hopeless := cells[:, self._losses[tuple(cells)] >= most_losses])
        for i, j, _, algorithm, _ in hopeless.T:
            self.given_up[reason].append(f"{labels['dataset'][i]['label']}/{labels['split'][j]['label']}")
            self.culprits += [] if blamed is None else [labels["algorithm"][algorithm]["label"]]
        if wants_new_worker and not hopeless.size:
            own = mask_of(cells[2:].T.tolist(), self.grid.shape[2:])
            block = next(block for block in job.blocks if block.split_position == cells[1, 0])
            self.for_new_worker.append(job._replace(blocks=(replace(block, todo=own),), seconds=self.wall_time))
            self.uses[job.dataset] += 1
            job = job._replace(blocks=tuple(replace(b, todo=b.todo & ~own) if b is block else b for b in job.blocks))
        self.ended(job)

    def was_lost(self, cells: Ints) -> bool:
        return bool(self._losses[tuple(cells)].any())

    def _mask(self, jobs: Iterable[Job]) -> Mask:
        cells = np.zeros(self.grid.shape, bool)
        for block in (block for job in jobs for block in job.blocks):
            cells[_place(block)] |= block.todo
        return cells

    def _cut(self, cells: Mask, kinds: Iterable[bool]) -> list[Job]:
        jobs = []
        for kind in kinds:
            if (todo := cells & self._pending[kind]).any():
                remaining = float((self._planners[kind].timings.expected() * self._left[kind]).sum())
                jobs += self._planners[kind].jobs(todo, self._n_threads, remaining, self._work)
        return in_order(self.grid, jobs, self.wall_time)

    def replan(self) -> None:
        """Cut the waiting jobs by what has been measured since."""
        started = time.thread_time()
        if self.waiting and self._planned < self.n_arrived and time.time() > self._planning_due:
            jobs = self._cut(self._mask(self.waiting), (False, True))
            self.uses.subtract(job.dataset for job in self.waiting)
            self.uses.update(job.dataset for job in jobs)
            self.waiting, self._planned, self._planning_due = deque(jobs), self.n_arrived, _next_turn(started)

    def expected_end(self, running: list[InProgress]) -> float | None:
        """As `time.time`; None until a cell has been measured."""
        now, started = time.time(), time.thread_time()
        if now > self._estimate_due and (self.n_arrived or self.planner.timings.version):
            self._end = now + self._seconds_left(running, now)
            self._estimate_due = _next_turn(started)
        return self._end

    def _seconds_left(self, running: list[InProgress], now: float) -> float:
        """The expected work over the number of workers that have been at work lately, or else the longest cell."""
        remaining = longest = 0.0
        for planner, pending, left in zip(self._planners, self._pending, self._left, strict=True):
            if not left.any():
                continue
            measured, left = planner.timings.measured, left.copy()
            own = [
                (now - one.since, (cells[0], *cells[2:])) for one in running if pending[tuple(cells := one.cells)].all()
            ]
            for seconds, where in sorted(own, key=lambda item: -item[0]):
                # Nothing is known of such a cell but that it has not ended, so it is taken to be halfway.
                measured[where] = np.where(np.isnan(measured[where]), 2 * seconds / len(where[0]), measured[where])
            expected = planner.timings.expected(measured)
            for seconds, where in own:
                rest = abs(expected[where].sum() - seconds)
                remaining, longest = remaining + rest, max(longest, rest)
                left[where] -= 1
            remaining, longest = remaining + (expected * left).sum(), expected[left > 0].max(initial=longest)
        pace = self._pace(now, self._work + sum(now - one.since for one in running))
        return max(float(longest), remaining / max(pace, len(running)))

    def _pace(self, now: float, work: float) -> float:
        """Seconds of work in a second, in about the latter half of the run, or in all of it if that was more."""
        self._marks = marks = self._marks if self._marks and self._marks[0][1] else [(now, work)] * 3  # once work began
        if now - marks[2][0] > max(_LEAST_PACE_SECONDS, (now - marks[0][0]) / 4):
            marks[1:] = marks[2], (now, work)
        if now - marks[1][0] < _LEAST_PACE_SECONDS:
            return self._n_threads
        return max(0.1, *((work - before) / (now - then) for then, before in marks[:2]))


def _next_turn(started: float) -> float:
    """When planning that began at this CPU time may be done again."""
    return time.time() + max(_LEAST_PLANNING_GAP, _PLANNING_PARTS * (time.thread_time() - started))


def _place(block: Block) -> tuple[int, int]:
    return block.dataset_position, block.split_position
