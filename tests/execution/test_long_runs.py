"""Slow cells: each is stored by itself, and a kill or a wall time costs only those in progress."""

import os
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
from distributed import Client, LocalCluster

import sweep
from sweep.execution import driver
from sweep.execution.driver import Options, execute
from sweep.execution.progress import Listener
from sweep.spec.load import load_spec
from tests.execution.test_blocks import LOOPBACK
from tests.support import assert_same, n_done, toml, until

STORE = "cube.zarr"
slow = pytest.mark.slow


@pytest.fixture
def write_spec(project):
    """One block, of a cell for each number. The fits of the `held` ones wait until their files go."""
    shutil.copy(Path(__file__).with_name("held.py"), project)

    def write_spec(numbers, held=(), more="", **keys):
        for number in held:
            Path(f"hold-{number}").touch()
        algorithms = f'{{ learner = "held.Held", folder = "{project}", number = {numbers}{more} }}'
        keys |= {"datasets": '{ path = "sizes.csv", target = "size" }', "splits": "{ repeats = 1 }", "ratios": "1.0"}
        Path("held.toml").write_text(toml(algorithms=algorithms, noise='{ model = "none" }', **keys))

    return write_spec


def fits(column=0):
    """The number of each fit so far, or in column 1 its worker's process."""
    return (
        [int(line.split()[column]) for line in Path("fits").read_text().splitlines()] if Path("fits").exists() else []
    )


def status():
    return sweep.open(STORE)["status"].values.ravel().tolist()


class Watcher(Listener):
    snapshot = None

    def advanced(self, snapshot):
        self.snapshot = snapshot

    def at(self, number):
        running = self.snapshot.running if self.snapshot else ()
        return next((one for one in running if f"number{number}" in one.cell["algorithm"].replace("_", "")), None)


@contextmanager
def running(**options):
    options = Options(listener=Watcher(), **options)
    with ThreadPoolExecutor(1) as pool:
        counts = pool.submit(execute, load_spec("held.toml"), STORE, options)
        try:
            yield options.listener, counts
        finally:
            options.stop.set()


@pytest.mark.parametrize(
    ("more", "keys"),
    [
        pytest.param(", tune = { unused = [1, 2] }", {}, id="tuned"),
        pytest.param("", {"timeout": 500}, id="timeout", marks=slow),
        pytest.param("", {"timed": "true"}, id="timed", marks=slow),
    ],
)
def test_cells_are_stored_while_a_later_one_of_their_block_goes_on(write_spec, client, monkeypatch, more, keys):
    monkeypatch.setattr("sweep.execution.blocks._SHORTEST", 60)  # so that the block stays whole
    write_spec([1, 2, 3, 4], held=[3], more=more, **keys)
    with running(client=client) as (watcher, counts):
        until(lambda: watcher.at(3) and watcher.snapshot.committed_at and n_done(STORE) == 2)
    assert status() == [1, 1, 0, 0]
    assert (counts.result().stopped, counts.result().pending) == (True, 2)


@slow
def test_a_stop_keeps_a_cell_that_has_only_just_ended(write_spec, client):
    write_spec([1, 2, 3], held=[3])
    with running(client=client):
        until(lambda: 3 in fits())
    assert status() == [1, 1, 0]


@slow
def test_a_dead_worker_costs_only_the_cell_in_progress(write_spec, client):
    write_spec([1, 2, 3, 4], held=[3])
    with running(workers=1) as (watcher, counts):
        until(lambda: watcher.at(3) and 3 in fits())
        os.kill(fits(1)[0], signal.SIGKILL)
        until(lambda: fits().count(3) == 2)
        Path("hold-3").unlink()
        assert counts.result().computed == 4
    assert fits() == [1, 2, 3, 3, 4]
    sweep.run("held.toml", "undisturbed.zarr", client)
    assert_same(STORE, "undisturbed.zarr")


@slow
def test_a_block_that_turns_out_slow_is_shared_with_an_idle_worker(write_spec):
    write_spec([1, 2, 3, 4], held=[2, 3, 4], more=", seconds = 0.7")
    with running(workers=2) as (_, counts):
        until(lambda: len(fits()) == 3)  # two at once
        for hold in Path().glob("hold-*"):
            hold.unlink()
        assert counts.result().computed == 4
    assert sorted(fits()) == [1, 2, 3, 4]


@slow
def test_a_job_names_the_cell_that_had_all_its_time_and_a_longer_job_takes_it_up(write_spec, client, monkeypatch):
    def job(number, wall_time=60):
        clock, started = SimpleNamespace(time=lambda: 0, monotonic=time.monotonic), time.time()
        monkeypatch.setattr(driver, "time", clock)
        with running(client=client, wall_time=wall_time, deadline=1) as (watcher, counts):
            since = until(lambda: watcher.at(number)).since
            until(lambda: time.time() - since > since - started)
            clock.time = lambda: 2
            counts.result()
        return status()

    monkeypatch.setattr("sweep.execution.blocks._SHORTEST", 600)  # so that the cells keep their order
    write_spec([1, 2, 3, 4], held=[2, 4])
    assert job(2) == [1, 0, 0, 0]  # it began late
    assert job(2) == [1, 2, 0, 0]
    assert job(4) == [1, 2, 1, 0]
    (failure,) = sweep.failures(STORE).itertuples()
    assert failure.step == "wall time" and "wall time of 60 s" in failure.error
    for hold in Path().glob("hold-*"):
        hold.unlink()
    for wall_time, expected in ((60, [1, 2, 1, 1]), (61, [1, 1, 1, 1])):
        execute(load_spec("held.toml"), STORE, Options(client=client, wall_time=wall_time))
        assert status() == expected


@slow
def test_a_cell_that_was_cut_off_gets_a_whole_job_of_workers_before_it_is_named(write_spec):
    write_spec([1, 2, 3], held=[2])
    with (
        LocalCluster(n_workers=1, processes=False, **LOOPBACK) as cluster,
        Client(cluster) as client,
        running(client=client, wall_time=1) as (watcher, counts),
    ):
        joined = time.time()
        for worker in range(2):
            address = cluster.workers[worker].address
            at = until(lambda address=address: (one := watcher.at(2)) and one.worker == address and one)
            until(lambda at=at, joined=joined: time.time() - at.since > 1 + at.since - joined)
            assert 3 not in fits()
            cluster.sync(cluster.workers[worker].close, executor_wait=False)
            until(lambda: not watcher.at(2))
            joined = time.time()
            cluster.scale(worker + 2)
            until(lambda worker=worker: worker + 1 in cluster.workers)
        counts.result()
        made = fits()
        Path("hold-2").unlink()  # for the closed workers, which are threads
    assert status() == [1, 2, 1] and made == [1, 2, 2, 3]


def test_a_pilot_leaves_the_rest_pending_and_gives_the_plan_its_times(project, client, reference):
    assert "core_hours" not in sweep.plan("small.toml", STORE)
    pilot = sweep.run("small.toml", STORE, client, where={"split": "r0-f0"})
    whole = sweep.open(reference)["status"]
    assert (pilot["status"] == whole.where((whole["split"] == "r0-f0") | (whole != 1), 0)).all()
    plan = sweep.plan("small.toml", STORE)
    spent = pilot["time_spent"].sum(["split", "ratio", "algorithm", "noise"]).values
    assert plan["core_hours"].tolist() == pytest.approx(2 * spent / 3600, rel=0.01)
    assert (plan["longest_cell_s"] > 0.99 * pilot["time_spent"].max(["split", "ratio", "algorithm", "noise"])).all()
    assert sweep.plan("small.toml", STORE, where=["dataset=kinds"])["to_do"].tolist() == [plan["to_do"][0], 0]
    with pytest.raises(sweep.InputError, match="split=r9-f9: no such value"):
        sweep.resume(STORE, client, where="split=r9-f9")
    sweep.resume(STORE, client)
    assert_same(STORE, reference)


LOGS_ITS_END = """\
import time

class Model:
    def __init__(self, variant=0, log=""):
        self.log = log

    def fit(self, X, y):
        time.sleep(0.1)
        with open(self.log, "a") as log:
            log.write("ended\\n")

    def predict(self, X):
        return [0] * len(X)
"""


@pytest.mark.slow
def test_a_stopped_run_lets_no_further_fits_end(project, client):
    Path("ends.py").write_text(LOGS_ITS_END)
    learner = f'{{ learner = "ends.Model", variant = {list(range(100))}, log = "{project}/ends" }}'
    Path("ends.toml").write_text(toml(algorithms=f"[{learner}]", noise='[{ model = "none" }]'))
    with ThreadPoolExecutor() as pool:
        running = pool.submit(sweep.run, "ends.toml", "cube.zarr", client, progress=False)
        until(lambda: n_done("cube.zarr"))
        sweep.stop("cube.zarr")
        wait([running])
    # One may have been between its fit and its scores, and one call is made twice, to see that it repeats itself.
    assert n_done("cube.zarr") <= len(Path("ends").read_text().split()) <= n_done("cube.zarr") + 2 < 600
