"""The machine's trouble is never stored as a method's failure."""

import json
import os
import pty
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import sweep
from sweep.clusters.local.cluster import local_cluster
from tests.conftest import needs
from tests.support import COMMAND, cli, ended, start, toml, until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full, /dev/shm and /proc")

PRINTED = ["from Python", "to stderr", "from C", "from a subprocess"]
FROM_SHELL = [*COMMAND, "run", "spec.toml", "--workers", "1"]
FROM_PYTHON = [sys.executable, "-c", "import sweep; sweep.run('spec.toml', workers=1)"]
STORE = "store/spec.zarr"


@pytest.fixture
def write_spec(project):
    shutil.copy(Path(__file__).with_name("troubled.py"), project)

    def write_spec(algorithms, repeats=1, **keys):
        datasets, splits = '{ path = "sizes.csv", target = "size" }', f"{{ repeats = {repeats} }}"
        keys |= {"datasets": datasets, "splits": splits, "ratios": "1.0", "noise": '{ model = "none" }'}
        Path("spec.toml").write_text(toml(algorithms=algorithms, **keys))

    return write_spec


def counts():
    return sweep.status(STORE)[["done", "pending", "failed"]].sum().tolist()


@pytest.mark.slow
@pytest.mark.parametrize(
    "command, redirection",
    [
        pytest.param(FROM_SHELL, ">/dev/full 2>&1", id="shell-full"),
        pytest.param(FROM_SHELL, "", id="shell-pipe"),
        pytest.param(FROM_SHELL, "<&- >&- 2>&-", id="shell-closed"),
        pytest.param(FROM_PYTHON, "", id="python-pipe"),
        pytest.param(FROM_PYTHON, "<&- >&- 2>&-", id="python-closed"),
    ],
)
def test_a_run_finishes_with_nowhere_to_print(write_spec, command, redirection, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    write_spec('{ learner = "troubled.Printing" }')
    reader, broken = os.pipe()
    os.close(reader)
    words = ["sh", "-c", f'exec "$@" {redirection}', "sh", *command]
    code = subprocess.call(words, stdout=broken, stderr=broken, timeout=200)
    os.close(broken)
    assert (code, counts()) == (0, [1, 0, 0])


@pytest.mark.slow
def test_a_run_outlives_its_terminal(write_spec, project):
    write_spec(f'{{ learner = "troubled.Printing", gate = "{project}" }}')
    screen, terminal = pty.openpty()
    login = "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"
    with subprocess.Popen([sys.executable, "-c", login, *FROM_SHELL], stdin=terminal) as driver:
        os.close(terminal)
        os.set_blocking(screen, False)
        try:
            until(Path("reached").exists)
            assert b"Computing 1 cell" in os.read(screen, 10_000)
        finally:
            os.close(screen)
            Path("open").touch()
    assert (driver.returncode, counts()) == (0, [1, 0, 0])


@pytest.mark.slow
def test_what_a_learner_prints_reaches_stderr_and_does_not_put_off_its_timeout(write_spec):
    write_spec('{ learner = ["troubled.Printing", "troubled.Endless"] }', timeout="2")
    done = cli("run", "spec.toml", code=1)
    for text in [*PRINTED, "still here"]:
        assert f"/none: {text}" in done.stderr and text not in done.stdout
    assert sweep.failures(STORE)["error"].tolist() == ["TimeoutError: still running after timeout = 2 s"]


@pytest.mark.slow
def test_a_module_that_prints_on_import_leaves_json_whole(write_spec):
    Path("loud.py").write_text(
        "import sys, troubled\ntroubled.Printing().fit(0, 0)\nprint('past sys.stdout', file=sys.__stdout__)\n"
        "Learner = troubled.Printing"
    )
    write_spec('{ learner = "loud.Learner" }')
    done = cli("plan", "spec.toml", "--format", "json")
    assert json.loads(done.stdout)
    assert all(text in done.stderr for text in [*PRINTED, "past sys.stdout"])


@pytest.mark.slow
def test_a_metric_that_prints_leaves_json_whole(write_spec, cube):
    Path("loud.py").write_text(
        "import troubled\ntroubled.Printing().fit(0, 0)\ndef one(truth, predicted):\n    print('scoring')\n    return 1"
    )
    done = cli("query", cube, "--metric", "loud:one", "--format", "json")
    assert json.loads(done.stdout)
    assert all(text in done.stderr for text in [*PRINTED, "scoring"])


@pytest.mark.slow
@pytest.mark.parametrize("what", ["memory", "files"])
def test_a_leak_fails_no_cell(write_spec, client, what):
    write_spec(f'{{ learner = "troubled.Leaking", what = "{what}" }}', repeats=3)
    sweep.run("spec.toml", client=client)
    assert counts() == [3, 0, 0]


@pytest.mark.slow
def test_a_full_disk_under_a_learner_leaves_its_cells_pending(write_spec, client):
    write_spec(f'{{ learner = "troubled.Writing", path = "{Path("checkpoint").resolve()}" }}')
    Path("checkpoint").symlink_to("/dev/full")
    with pytest.raises(sweep.RunError, match=r"stay pending: sizes/r0-f0 .*troubled\.Writing.*No space left"):
        sweep.run("spec.toml", client=client)
    assert counts() == [0, 1, 0]
    Path("checkpoint").unlink()
    sweep.resume(STORE, client)
    assert counts() == [1, 0, 0]


@pytest.mark.slow
def test_a_child_that_cannot_start_leaves_its_cells_pending(write_spec):
    write_spec('{ learner = "knn" }', timeout="60")
    with local_cluster(1) as cluster:
        client = cluster.client
        sweep.run("small.toml", "warm.zarr", client)
        worker = psutil.Process(client.submit(os.getpid).result())
        limits = worker.rlimit(resource.RLIMIT_NOFILE)
        worker.rlimit(resource.RLIMIT_NOFILE, (worker.num_fds() + 4, limits[1]))
        with pytest.raises(sweep.RunError, match=r"cannot start a child process: .*Too many open files"):
            sweep.run("spec.toml", client=client)
        assert counts() == [0, 1, 0]
        worker.rlimit(resource.RLIMIT_NOFILE, limits)
        sweep.resume(STORE, client)
    assert counts() == [1, 0, 0]


@pytest.mark.slow
def test_a_driver_without_file_descriptors_says_so(write_spec):
    write_spec('{ learner = "knn" }')
    done = cli("run", "spec.toml", code=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (15, 15)))
    assert "the limit is 15" in done.stderr
    assert counts() == [0, 1, 0]


@pytest.mark.slow
@pytest.mark.parametrize("inodes", [2, 5])
def test_a_full_temporary_folder_is_named(write_spec, project, inodes):
    needs(subprocess.call(["unshare", "--mount", "true"]) == 0, "cannot mount a file system")
    write_spec('{ learner = "knn" }', timeout="60")
    Path("small").mkdir()
    script = f'mount -t tmpfs -o nr_inodes={inodes} tmpfs small && TMPDIR="$PWD/small" exec "$@"'
    done = subprocess.run(["unshare", "--mount", "sh", "-c", script, "sh", *FROM_SHELL], capture_output=True, text=True)
    assert done.returncode == 1
    assert "No space left on device" in done.stderr and "Traceback" not in done.stderr, done.stderr
    assert counts() == [0, 1, 0]


@pytest.mark.slow
@pytest.mark.parametrize("end", ["finished", "timed out", "killed"])
def test_nothing_stays_in_shared_memory(write_spec, project, end):
    log, hang = project / "log", json.dumps(end != "finished")
    keys = {"timeout": "10"} if end == "timed out" else {}
    write_spec(f'{{ learner = "troubled.Sharing", log = "{log}", hang = {hang} }}', **keys)
    with start("run", "spec.toml") as driver:
        try:
            paths = until(lambda: log.exists() and log.read_text().splitlines())
            family = psutil.Process(driver.pid).children(recursive=True)
        finally:
            if end == "killed" or not log.exists():
                driver.kill()
        assert "leaked" not in driver.communicate()[1]
    assert driver.returncode == {"finished": 0, "timed out": 1, "killed": -9}[end]
    until(lambda: all(map(ended, family)))
    assert not [path for path in paths if Path(path).exists()]
