"""Measured times decide how work is cut, in which order it goes, and when it is expected to end."""

import itertools
import time
from types import SimpleNamespace

import numpy as np
import pytest

from sweep.clusters.resources import Machine
from sweep.errors import InputError
from sweep.execution.backlog import Backlog
from sweep.execution.blocks import JobPlanner
from sweep.execution.dispatch import admitted
from sweep.execution.memory import check_memory
from sweep.execution.planning import make_plan
from sweep.grid import Grid
from sweep.schema import Results
from sweep.spec.load import load_spec
from sweep.trial.block import Design, SplitRows
from sweep.trial.compute import block_outcomes
from tests.execution.test_blocks import jobs, spec, table


def grid_of(algorithm, n_datasets=3, repeats=4):
    datasets = [{"name": f"d{i}", "data": table(30 + i), "target": "y"} for i in range(n_datasets)]
    return Grid.of(load_spec(spec(30, algorithm, repeats, ratios=0.5) | {"datasets": datasets}))


def after_first_split(grid, spent, own, n_workers):
    """The seconds are by dataset and algorithm."""
    backlog = Backlog(make_plan(grid, None), JobPlanner(grid), n_workers)
    cells = np.argwhere(grid.applies[:, :1]).T
    times = {name: seconds[cells[0], cells[3]] for name, seconds in (("time_spent", spent), ("time_own", own))}
    assert backlog.accept(Results(cells, times)) and not backlog.accept(Results(cells, times))
    backlog.replan()
    return backlog


@pytest.mark.parametrize("seed", range(4))
def test_costs_that_differ_a_thousandfold_are_shared_evenly_and_foreseen(seed):
    grid = grid_of({"learner": "knn", "selector": "random", "k": list(range(1, 13))})
    seconds = 10 ** np.random.default_rng(seed).uniform(-2, 1, (3, 12))
    backlog, ends = after_first_split(grid, seconds, seconds, 6), np.zeros(6)
    for job in backlog.waiting:
        ends[ends.argmin()] += sum(seconds[job.dataset] @ block.todo.ravel() for block in job.blocks)
    assert ends.sum() == pytest.approx(3 * seconds.sum())
    assert ends.max() <= 1.25 * ends.mean() + seconds.max()
    assert backlog.expected_end([]) - time.time() == pytest.approx(ends.mean(), rel=0.25)
    splits = [job.blocks[0].split_position for job in backlog.waiting]
    assert splits == sorted(splits)


def test_waiting_for_the_first_worker_does_not_lengthen_the_time_left(monkeypatch):
    seconds, clock = np.full((3, 1), 10.0), SimpleNamespace(time=lambda: 1, thread_time=lambda: 0)
    monkeypatch.setattr("sweep.execution.backlog.time", clock)
    grid = grid_of({"learner": "knn", "selector": "random"})
    backlog = Backlog(make_plan(grid, None), planner := JobPlanner(grid), 2)
    planner.timings.add(np.argwhere(grid.applies[:, :1]).T, seconds.ravel(), seconds.ravel())  # as from a pilot
    for now in (1, 100, 3600):
        clock.time = lambda now=now: now
        assert backlog.expected_end([]) - now == pytest.approx(3 * 4 * 10 / 2)


def test_a_stage_that_turns_out_slow_stays_shared():
    grid = grid_of({"learner": "knn", "selector": "pam", "k": list(range(1, 9))}, repeats=10)
    own = np.full((3, 8), 1.0)
    backlog = after_first_split(grid, own + 500 * (np.arange(8) == 0), own, 2)
    assert [job.seconds for job in backlog.waiting] == pytest.approx([508] * 27, rel=0.01)


def test_a_cell_without_a_time_takes_after_its_dataset_and_its_algorithm():
    planner = JobPlanner(grid_of({"learner": "knn", "selector": "random", "k": [1, 2, 3]}))
    truth, is_known = np.outer([1, 10, 100], [1.0, 30, 2]), ~np.eye(3, dtype=bool)
    datasets, algorithms = np.nonzero(is_known)
    zeros = 0 * datasets
    planner.timings.add(np.array([datasets, zeros, zeros, algorithms, zeros]), truth[is_known], truth[is_known])
    assert planner.timings.expected()[:, 0, :, 0] == pytest.approx(truth, rel=0.3)


def test_an_algorithm_without_a_time_takes_after_those_with_its_settings():
    planner = JobPlanner(grid := grid_of({"learner": "knn", "k": [1, 2, 3], "selector": ["random", "kmeans"]}, 1))
    truth = np.array([4 if "kmeans" in algorithm.label else 0.004 for algorithm in grid.spec.algorithms])
    known = np.flatnonzero([algorithm.label[-1] != "3" for algorithm in grid.spec.algorithms])
    planner.timings.add(np.array([0 * known, 0 * known, 0 * known, known, 0 * known]), truth[known], truth[known])
    assert len(known) == 4 and planner.timings.expected().ravel() == pytest.approx(truth, rel=0.5)


def test_a_job_has_its_threads_and_memory_on_one_machine():
    plain, wide = sorted(
        jobs(spec(20, {}) | {"algorithms": [{"learner": "knn"}, {"learner": "rbfn", "threads": 3}]}),
        key=lambda job: job.threads,
    )
    large, a, b = plain._replace(memory=6e9), frozenset("1234"), frozenset("56")
    machines = [Machine(a, 4, 8e9, 8e9), Machine(b, 2, 8e9, 8e9)]
    assert list(admitted([wide, plain, plain, wide, plain], [], a | b, 6, [], machines)) == [a, a, b]
    assert list(admitted([large, large, plain, large], [], a | b, 6, [], machines)) == [a, b, a]
    assert list(admitted([plain, wide, plain], [], None, 4, [], [Machine(None, 4, 8e9, 8e9)])) == [None, None]


@pytest.mark.parametrize(("keys", "words"), [({"threads": 500}, "threads = 500"), ({"memory": "90 TB"}, "90,000.0 GB")])
def test_what_no_machine_has_is_refused(keys, words):
    content = spec(20, {"learner": "knn", **keys})
    with pytest.raises(InputError, match=f"knn.* asks for {words}.* this machine has"):
        check_memory(Grid.of(load_spec(content)), jobs(content))


@pytest.mark.parametrize(
    ("most_floats", "slow", "n_selections", "begun_by_end"),
    [(1e9, "learner", 6, [1, 2]), (0, "selector", 6, [2, 2]), (0, "learner", 11, [1, 2])],
    ids=["small folds", "large folds and a slow selector", "large folds and a slow learner"],
)
def test_tuned_cells_end_in_turn_and_share_what_is_slow(monkeypatch, most_floats, slow, n_selections, begun_by_end):
    steps, clock = [], SimpleNamespace(perf_counter=lambda: 0)

    def watch(step):
        seconds = itertools.chain([0], itertools.repeat(bool(step and step.name.startswith(slow))))
        clock.perf_counter = seconds.__next__
        steps.extend([step.name] if step else [])

    monkeypatch.setattr("sweep.trial.tuning._MOST_FOLD_FLOATS", most_floats)
    monkeypatch.setattr("sweep.trial.steps.time", clock)
    grid = grid_of({"learner": ["knn", "ewknn"], "selector": "pam", "tune": {"k": [1, 3]}}, 1, 1)
    rows = SplitRows.of(grid.datasets[0], grid.spec.splitter, grid.spec.splits[0])
    outcomes = block_outcomes(rows, Design.of(grid.spec), grid.applies[0, 0], watch=watch)
    assert [len({name for name in steps if name.startswith("learner")}) for _ in outcomes] == begun_by_end
    assert steps.count("selector pam") == n_selections
