"""Other operating systems, and libraries whose private names have changed."""

import os
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numba
import numpy as np
import psutil
import pytest
from distributed import Scheduler, get_worker

import sweep
from sweep.clusters.dask_internals import allow_workers, cancellation_check
from sweep.kernels import jit
from sweep.trial.process_group import end_group
from tests.support import files, until

AS_ON_WINDOWS = """
import runpy, sys
import psutil  # which takes other modules there
sys.modules["fcntl"] = sys.modules["resource"] = None
runpy.run_module("sweep", run_name="__main__")
"""


def without_unix(*words):
    return subprocess.run([sys.executable, "-c", AS_ON_WINDOWS, *words], capture_output=True, text=True)


@pytest.mark.slow
def test_without_fcntl_a_cube_is_read_and_a_writer_names_wsl(cube, project):
    before = files(project)
    for words in (["query", cube], ["status", cube], ["plan", "small.toml"]):
        done = without_unix(*words)
        assert done.returncode == 0 and "kinds" in done.stdout, done.stderr
    for words in (["run", "small.toml"], ["resume", cube], ["copy", cube, "--to", "copy.zarr"]):
        done = without_unix(*words)
        assert done.returncode == 2 and "WSL" in done.stderr, done.stderr
    assert files(project) == before


def test_a_run_from_python_names_wsl(project, monkeypatch):
    monkeypatch.setitem(sys.modules, "fcntl", None)
    with pytest.raises(sweep.InputError, match="WSL"):
        sweep.run("small.toml", "cube.zarr")
    assert not (project / "cube.zarr").exists()


class AsOnMacOS(psutil.Process):
    def __init__(self, pid):
        if pid == 0:
            raise ValueError("as from sending a signal to process 0")
        super().__init__(pid)


def test_a_group_ends_where_the_kernel_is_listed_as_process_0(monkeypatch):
    with subprocess.Popen(["sleep", "20"], start_new_session=True) as member:
        monkeypatch.setattr(psutil, "pids", lambda: [0, member.pid])
        monkeypatch.setattr(os, "getpgid", lambda _: member.pid)  # which it is for 0 too, if the caller is a member
        monkeypatch.setattr(psutil, "Process", AsOnMacOS)
        end_group(member.pid)
    assert member.returncode < 0


def test_numba_has_the_private_names_that_make_kernels_fast():
    from sweep.kernels.numba_internals import speed_up

    options = {"_nrt": False, "forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    allocating = numba.njit(lambda: np.empty(1))
    speed_up(allocating, options)
    assert options.items() <= allocating.targetoptions.items()
    assert "kernels" in Path(allocating.stats.cache_path).parts
    with pytest.raises(numba.TypingError, match="empty"):  # without reference counts, no array can be made
        allocating()


def test_a_kernel_runs_without_them(monkeypatch):
    monkeypatch.setitem(sys.modules, "sweep.kernels.numba_internals", None)
    zeros = jit.trailing_zeros
    count = jit.inner(lambda bits: zeros(bits))
    assert [count(np.uint64(bits)) for bits in (1, 40, 2**63, 0)] == [0, 3, 63, 64]
    assert count.stats.cache_path is None


def test_dask_lets_a_sent_task_go_to_other_workers(client, monkeypatch):
    future = client.submit(abs, -1, workers=["absent"], pure=False)
    allowed = {future.key: list(client.nthreads())}
    until(lambda: allow_workers(client, allowed), 10)
    key = future.key
    restrictions = client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.tasks[key].worker_restrictions)
    assert restrictions == set(allowed[future.key])
    monkeypatch.delattr(Scheduler, "set_restrictions")
    assert not allow_workers(client, allowed)


def test_dask_tells_a_task_that_it_is_cancelled(client, tmp_path):
    def waiting():
        is_cancelled = cancellation_check(get_worker())
        (tmp_path / f"started-{is_cancelled()}").touch()
        until(is_cancelled, 10)
        (tmp_path / "noticed").touch()

    future = client.submit(waiting, pure=False)
    until((tmp_path / "started-False").exists, 10)
    future.cancel()
    until((tmp_path / "noticed").exists, 10)
    assert not cancellation_check(SimpleNamespace())()


def test_dask_asks_which_tasks_to_queue(client):
    """It would queue only large groups of tasks."""
    busy = client.map(lambda _: time.sleep(0.3), range(sum(client.nthreads().values())), pure=False)
    last = client.submit(abs, -1, pure=False)
    client.gather([*busy, last])
    assert "queued" in [transition[2] for transition in client.story(last.key) if len(transition) > 2]
