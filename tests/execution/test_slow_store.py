"""While a commit takes its time, workers go on getting blocks, until a commit's worth of results waits."""

import signal
import threading
import time

import pytest

import sweep
from sweep.execution import collecting, dispatch
from sweep.execution.dispatch import Dispatcher
from sweep.store.writer import Writer
from tests.support import until

MANY_BLOCKS = {
    "datasets": '{ path = "sizes.csv", target = "size" }',
    "splits": "{ repeats = 12 }",
    "ratios": "1.0",
    "algorithms": '{ learner = "knn" }',
    "noise": '{ model = "none" }',
}


@pytest.fixture
def arrived(monkeypatch):
    """The blocks that have reached the driver. Two are in flight at most, and each is committed at once."""
    seen, accept = [], Dispatcher._accept

    def noting(dispatcher, results):
        accept(dispatcher, results)
        seen.append(results)

    monkeypatch.setattr(Dispatcher, "_accept", noting)
    monkeypatch.setattr("sweep.execution.dispatch._MOST_BLOCKS", 2)
    monkeypatch.setattr(collecting, "COMMIT_BYTES", 0)
    return seen


def before_first_commit(monkeypatch, action):
    commit, actions = Writer.commit, [action]

    def delayed(writer, batch):
        if actions:
            actions.pop()()
        commit(writer, batch)

    monkeypatch.setattr(Writer, "commit", delayed)


def test_all_blocks_are_computed_during_one_commit(run, arrived, monkeypatch):
    before_first_commit(monkeypatch, lambda: until(lambda: len(arrived) == 12))
    assert (run(**MANY_BLOCKS)["status"] == 1).all()


def test_results_do_not_pile_up(run, arrived, monkeypatch):
    counts = []

    def wait():
        time.sleep(0.5)  # time for many more blocks, if any were sent
        counts.append(len(arrived))

    monkeypatch.setattr(dispatch, "COMMIT_BYTES", 0)
    before_first_commit(monkeypatch, wait)
    assert (run(**MANY_BLOCKS)["status"] == 1).all()
    assert counts[0] <= 4  # those of the commit, and those that wait


def test_an_interrupt_keeps_the_blocks_that_came_in_during_a_commit(run, arrived, monkeypatch):
    def interrupt():
        until(lambda: len(arrived) >= 6)
        signal.raise_signal(signal.SIGINT)

    before_first_commit(monkeypatch, interrupt)
    with pytest.raises(KeyboardInterrupt):
        run(**MANY_BLOCKS)
    assert sweep.status("cube.zarr")["done"].sum() >= len(arrived)  # and those that were on their way
    assert not any(thread.name.startswith("sweep-dispatch") for thread in threading.enumerate())
