"""Seeing and stopping a run from another process, and what `submit` refuses before it queues anything."""

import shutil
import socket
import time
from pathlib import Path

import pandas as pd
import pytest

import sweep
from tests.clusters.harness import needs_module, write_cluster
from tests.support import cli, n_done

JOBS = {"launcher": "slurm", "cores": 1, "memory": "2 GB", "walltime": "10"}


def live(key):
    return sweep.status("cube.zarr").attrs[key] if Path("cube.zarr").exists() else None


@pytest.mark.slow
def test_status_shows_a_run_only_while_it_lives_and_stop_ends_only_that_run(gated, spawn):
    file, started = write_cluster("c.toml", launcher="local", workers=1), time.time()
    driver = gated.run(spawn, file)
    driver.until(gated.half_done)
    (running,) = driver.until(lambda: live("committed_at") and live("running"))
    assert running["host"] == socket.gethostname() and running["cell"]["algorithm"].startswith("first")
    assert started < running["since"] < time.time() and started < live("committed_at") < time.time()
    shown = cli("status", "cube.zarr").stdout
    assert f" on {socket.gethostname()}: dataset=" in shown and "Last commit 0:0" in shown and "Time left" in shown
    (note,) = Path("cube.zarr/status").glob("live-run*")
    request = note.read_text()  # which has the token
    driver.kill()
    driver.wait()
    assert not live("running") and live("seconds_left") is None
    assert sweep.stop("cube.zarr") == "Nothing is running on cube.zarr."

    note.with_name(note.name.replace("live-", "live-stop-")).write_text(request)
    driver = gated.run(spawn, file)
    driver.until(lambda: live("running"))
    assert f"Stopped process {driver.pid} on" in cli("stop", "cube.zarr").stdout
    assert "To go on" in driver.ends(130)
    assert n_done("cube.zarr") and not list(Path("cube.zarr/status").glob("live-*"))
    gated.open()
    sweep.resume("cube.zarr", gated.client)
    gated.assert_right()


@pytest.fixture
def commands(project, monkeypatch):
    """Of a batch system that refuses everything."""
    needs_module("dask_jobqueue")
    for command in ("sbatch", "squeue", "scancel"):
        (project / command).symlink_to(shutil.which("false"))
    monkeypatch.setenv("PATH", str(project))


@pytest.mark.parametrize(
    ("spec", "store", "keys", "message"),
    [
        ("small.toml", "cube.zarr", {"launcher": "local"}, "launcher is slurm, pbs or sge"),
        ("small.toml", "s3://cubes/a.zarr", JOBS, "a folder that the nodes see"),
        ("small.toml", "cube.zarr", JOBS | {"launcher": "pbs", "walltime": "10:00"}, "`qsub` is not on the PATH"),
        ("small.toml", "cube.zarr", JOBS | {"log_directory": "kinds.csv/logs"}, "Cannot make log_directory"),
        ({"datasets": [{"path": "absent.csv"}], "algorithms": [{"learner": "knn"}]}, "cube.zarr", JOBS, "absent.csv"),
    ],
)
def test_submit_refuses_before_it_touches_the_store(commands, spec, store, keys, message):
    with pytest.raises(sweep.InputError, match=message):
        sweep.submit(spec, store, cluster=write_cluster("c.toml", **keys))
    assert not Path("cube.zarr").exists()


def test_submit_refuses_data_that_jobs_cannot_read(commands):
    spec = {"datasets": [{"name": "a", "data": pd.read_csv("kinds.csv"), "target": "kind"}]}
    with pytest.raises(sweep.InputError, match="cannot get the objects"):
        sweep.submit(spec | {"algorithms": [{"learner": "knn"}]}, cluster=write_cluster("c.toml", **JOBS))


def test_a_refused_submission_leaves_a_store_that_runs(commands, client):
    with pytest.raises(sweep.RunError, match="`sbatch` refused"):
        sweep.submit("small.toml", "cube.zarr", cluster=write_cluster("c.toml", **JOBS))
    assert not live("jobs") and sweep.status("cube.zarr")["pending"].all()
    assert not any("jobs named" in note for note in live("notes"))


def test_a_run_in_a_job_of_several_nodes_says_that_it_uses_one(project, monkeypatch):
    monkeypatch.setenv("SLURM_JOB_NUM_NODES", "3")
    with pytest.warns(sweep.SweepWarning, match="3 nodes, and this run uses one.*--shard auto"):
        sweep.run("small.toml", "cube.zarr", workers=1, where={"split": "r0-f0", "selector": "random"})
