import shlex
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import sweep
from tests.support import assert_same, cli, ended, frames, n_done, start, toml, until


@pytest.mark.parametrize(
    "stop",
    [signal.SIGINT, pytest.param(signal.SIGTERM, marks=pytest.mark.slow), signal.SIGKILL],
    ids=lambda stop: stop.name,
)
def test_a_stopped_run_leaves_no_process_and_resumes_with_what_is_missing(project, client, stop):
    gate, store = project / "gate", project / "store/gated.zarr"
    gate.mkdir()
    algorithms = f'{{ learner = ["own.First", "rbfn"], selector = "pam", gate = "{gate}", free = 10 }}'
    Path("gated.toml").write_text(toml(algorithms=algorithms))
    with start("run", "gated.toml", "--workers", 1) as driver:
        try:
            until(lambda: len(list(gate.iterdir())) > 10 and n_done(store))
            family = psutil.Process(driver.pid).children(recursive=True)
        finally:
            driver.send_signal(stop)
        message = driver.communicate()[1]
    assert len(family) == 4  # the workers' parent, the worker, its child, and the process that ends that child
    until(lambda: all(map(ended, family)))
    before = sweep.open(store)["status"]
    assert (before == 0).any() and (before == 1).any()
    (gate / "open").touch()
    if stop == signal.SIGKILL:
        cli("resume", store, "--workers", 1, cwd="/")
    else:
        assert driver.returncode == 130
        assert shlex.split(message.splitlines()[-1]) == ["sweep", "run", "gated.toml", "--workers", "1"]
        sweep.resume(store, client)
    assert ((sweep.open(store)["run"] == 1) == (before == 0)).all()
    sweep.run("gated.toml", "undisturbed.zarr", client)
    assert_same(store, "undisturbed.zarr")


@pytest.mark.slow
def test_stopping_frees_a_shared_worker_from_a_method_that_hangs(project, client, run):
    gate = project / "gate"
    gate.mkdir()
    Path("hung.toml").write_text(toml(algorithms=f'{{ learner = "own.First", gate = "{gate}" }}'))
    script = (
        "import sys, distributed, sweep, sweep.clusters.local.sockets\n"
        "sweep.run('hung.toml', client=distributed.Client(sys.argv[1]))"
    )
    with subprocess.Popen([sys.executable, "-c", script, client.scheduler.address], stderr=subprocess.PIPE) as driver:
        try:
            (mark,) = until(lambda: list(gate.iterdir()))
            child = psutil.Process(int(mark.name.split("-")[0]))
        finally:
            driver.terminate()
        driver.communicate()
    until(lambda: ended(child))
    assert client.submit(abs, -1).result(60) == 1


@pytest.mark.slow
def test_resume_names_the_datasets_that_came_from_memory(project, client, reference):
    content = sweep.open(reference).attrs["runs"][0]["spec"]
    datasets = [{"name": "kinds", "data": frames()[0], "target": "kind"}, content["datasets"][1]]
    sweep.run(content | {"datasets": datasets}, "cube.zarr", client)
    assert_same("cube.zarr", reference)
    with pytest.raises(sweep.InputError, match="kinds came from memory and cannot be reloaded"):
        sweep.resume("cube.zarr")
