"""How work is cut and placed, by counts and sizes, never by the clock."""

from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster

import sweep
from sweep.clusters.resources import Pool
from sweep.execution.blocks import JobPlanner
from sweep.execution.dispatch import admitted
from sweep.grid import Grid
from sweep.spec.load import load_spec
from tests.support import cli, ended, start, until

NOISE = [{"model": "none"}, {"model": "gaussian", "rate": [0.1, 0.2, 0.3, 0.4, 0.5]}]
LOOPBACK = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None, "threads_per_worker": 1}
LOOPBACK |= {"scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}, "worker_dashboard_address": "127.0.0.1:0"}


def table(n):
    return pd.DataFrame(np.random.default_rng(0).random((n, 3)), columns=["a", "b", "y"])


def spec(n, algorithm, repeats=1, **keys):
    datasets = [{"name": "d", "data": table(n), "target": "y"}]
    return {"datasets": datasets, "splits": {"repeats": repeats}, "algorithms": [algorithm], **keys}


def jobs(content, n_workers=2):
    grid = Grid.of(load_spec(content))
    found = JobPlanner(grid).jobs(grid.applies, n_workers)
    covered = np.zeros(grid.shape, int)
    for block in (block for job in found for block in job.blocks):
        covered[block.dataset_position, block.split_position] += block.todo
    assert (covered == grid.applies).all()
    return found


@pytest.mark.parametrize(
    ("algorithm", "keys"),
    [
        ({"learner": "rbfn", "selector": "pam"}, {"ratios": [0.2, 0.4, 0.6, 0.8, 1.0]}),
        ({"learner": "rbfn", "selector": "spam"}, {"ratios": 0.5, "noise": NOISE}),
        ({"learner": "rbfn", "c": [0.0, 1.0, 2.0, 3.0]}, {}),
        ({"learner": "mlp"}, {"noise": NOISE}),
    ],
)
def test_one_dataset_and_split_is_shared_evenly_by_two_workers(algorithm, keys):
    loads = [0, 0]
    for job in jobs(spec(6000, algorithm, **keys)):
        loads[np.argmin(loads)] += job.seconds
    assert max(loads) < 1.2 * min(loads)


def test_work_that_cells_share_is_not_cut():
    assert len(jobs(spec(6000, {"learner": "rbfn"}, noise=NOISE))) == 1
    assert len(jobs(spec(50_000, {"learner": ["knn", "ewknn"], "k": [1, 5]}, noise=NOISE))) == 1
    assert len(jobs(spec(100, {"learner": "rbfn", "selector": "pam"}, repeats=7, ratios=[0.2, 0.5]))) == 7


def test_short_blocks_share_a_task_unless_their_time_is_unknown():
    assert 80 <= len(jobs(spec(100, {"learner": "knn"}, repeats=1000))) <= 90
    assert len(jobs(spec(100, {"learner": "knn"}, repeats=1000, timeout=9))) == 1000


def test_many_workers_get_longer_tasks_but_each_still_gets_several():
    content = spec(1000, {"learner": "rbfn", "selector": "pam"}, repeats=10_000, ratios=[0.5, 0.8, 1.0])
    few, many = jobs(content, 8), jobs(content, 100)
    assert 10 * 100 <= len(many) < len(few) / 3


def test_blocks_that_do_not_fit_together_are_kept_apart():
    job = jobs(spec(20, {"learner": "knn"}))[0]
    large, small, a, b = job._replace(bytes=6e9), job._replace(bytes=1e9), frozenset("a"), frozenset("b")
    machine = [Pool(None, n_threads=2, limit=12e9, room=10e9)]
    assert list(admitted([large, small, large, small], [], None, 2, machine)) == [None, None]
    assert list(admitted([large], [(small, None)], None, 2, machine)) == [None]
    workers = [Pool(a, 2, limit=12e9, room=10e9), Pool(b, 1, limit=7e9, room=5e9)]
    assert list(admitted([large, large, small], [], a | b, 3, workers)) == [a | b, b, a | b]


def test_a_matrix_of_too_many_rows_is_refused_before_a_store_is_made(tmp_path):
    content = spec(400_000, {"learner": "knn", "selector": "ols"}, ratios=0.1)
    with pytest.raises(sweep.InputError, match=r"400,000 rows\) needs about 2,281.\d GB.*The cause: selector ols"):
        sweep.run(content, tmp_path / "cube.zarr")
    with pytest.warns(sweep.SweepWarning, match="would be refused"):
        sweep.plan(content, tmp_path / "cube.zarr")
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_blocks_go_only_to_workers_that_can_hold_them(tmp_path):
    content = spec(6000, {"learner": "knn", "selector": "pam"}, repeats=3, ratios=0.05)
    with LocalCluster(n_workers=1, memory_limit="400MB", **LOOPBACK) as cluster, Client(cluster) as client:
        with pytest.raises(sweep.InputError, match=r"needs about 0.5 GB .* the largest worker has 0.4 GB"):
            sweep.run(content, tmp_path / "cube.zarr", client)
        cluster.new_spec["options"]["memory_limit"] = "2GB"
        cluster.scale(2)
        client.wait_for_workers(2)
        assert (sweep.run(content, tmp_path / "cube.zarr", client)["status"] == 1).all()
        limits = {own: info["memory_limit"] for own, info in client.scheduler_info()["workers"].items()}
        blocks = client.run(lambda dask_worker: dask_worker.state.task_counter.cumulative_elapsed(by_prefix=True))
        assert {limits[own] for own, seen in blocks.items() if ("block", "executing") in seen} == {2e9}


def test_an_adaptive_cluster_is_asked_for_a_worker(tmp_path):
    with LocalCluster(n_workers=0, processes=False, **LOOPBACK) as cluster, Client(cluster) as client:
        cluster.adapt(minimum=0, maximum=1, interval="100ms", wait_count=100)
        assert (sweep.run(spec(20, {"learner": "knn"}), tmp_path / "cube.zarr", client)["status"] == 1).all()


@pytest.mark.slow
def test_workers_that_cannot_start_end_the_run(project, monkeypatch):
    crash = "import os, sys\nif 'sweep.clusters.local.worker' in sys.orig_argv: os.kill(os.getpid(), 9)"
    Path("sitecustomize.py").write_text(crash)
    monkeypatch.setenv("PYTHONPATH", str(project), prepend=":")
    assert "keep ending with signal 9" in cli("run", "small.toml", code=1).stderr


def test_workers_that_are_still_compiling_end_with_their_driver(project, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(project / "empty"))
    with start("run", "small.toml") as driver:
        try:
            (parent,) = until(psutil.Process(driver.pid).children)
        finally:
            driver.kill()
    until(lambda: ended(parent))
    assert not list(Path("empty").rglob("spam._search*"))


@pytest.mark.slow
def test_a_run_with_nothing_to_do_imports_neither_dask_nor_numba(cube, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    imported = {line.split("|")[-1].strip() for line in cli("run", "small.toml", "--store", cube).stderr.splitlines()}
    assert "numcodecs" in imported and not imported & {"zarr", "distributed", "numba", "sklearn", "matplotlib"}
    assert not imported & {"pandas", "xarray"}
    imported = {line.split("|")[-1].strip() for line in cli("--help").stderr.splitlines()}
    assert "typer" in imported and "numpy" not in imported


@pytest.mark.slow
def test_a_run_imports_no_table_library_and_its_workers_import_nothing_each(project, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    lines = cli("run", "small.toml", "--workers", 3).stderr.splitlines()
    imports = Counter(line.split("|")[-1].strip() for line in lines if line.startswith("import time:"))
    assert not imports.keys() & {"pandas", "xarray", "dask.array", "zarr"}
    assert imports["sweep.trial.compute"] == 2  # in the driver and in the workers' parent
    assert imports["sweep.grid"] == imports["numba"] == 1
