"""`dask scheduler` and `dask worker`, started as a user would start them."""

import json
import shutil
import signal
import socket
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from distributed import Client, Security

import sweep
from sweep.clusters import open_cluster
from sweep.clusters.remote import monitoring
from sweep.clusters.tls import warn_if_open
from sweep.plugins.revisions import installed_revision
from tests.clusters.harness import SOURCE, certify, free_port, write_cluster
from tests.support import COMMAND, n_done, until

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
# Without `site`, Python does not follow the link by which a checkout is installed.
WITHOUT_SWEEP = {"flags": ["-S"], "env": {"PYTHONPATH": sysconfig.get_path("purelib")}}
pytestmark = pytest.mark.slow


class Dask:
    def __init__(self, spawn, folder, tls=None, **how):
        self._spawn, self.tls, self.file = spawn, tls, folder / "scheduler.json"
        self._options = [*LOOPBACK, "--scheduler-file", self.file]
        self._options += [f"--tls-{key.replace('_', '-')}={path}" for key, path in (tls or {}).items()]
        self.scheduler = self._start("scheduler", "--port", 0, **how)

    def _start(self, *words, flags=(), env=None):
        return self._spawn(sys.executable, *flags, "-m", "dask", *words, *self._options, env=env)

    def worker(self, name, **how):
        return self._start("worker", "--name", name, "--nthreads", 1, "--no-nanny", **how)

    @property
    def address(self):
        self.scheduler.until(lambda: self.file.exists() and self.file.read_text().endswith("}"))
        return json.loads(self.file.read_text())["address"]

    def client(self):
        tls = self.tls and Security(
            tls_ca_file=self.tls["ca_file"], tls_client_cert=self.tls["cert"], tls_client_key=self.tls["key"]
        )
        return closing(Client(self.address, security=tls, set_as_default=False))


@pytest.fixture
def dask(spawn, tmp_path_factory):
    return lambda **options: Dask(spawn, tmp_path_factory.mktemp("dask"), **options)


@pytest.fixture
def tls(tmp_path_factory):
    return certify(tmp_path_factory.mktemp("tls"))


def copy_of_sweep(folder):
    shutil.copytree(SOURCE / "sweep", folder / "sweep")
    return {"env": {"PYTHONPATH": str(folder)}}


def change(folder):
    with (folder / "sweep" / "metrics.py").open("a") as file:
        file.write("# changed\n")


def test_workers_over_tls_join_leave_and_are_vetted_without_seeing_the_files(dask, tls, gated, spawn, tmp_path_factory):
    cluster, other_code = dask(tls=tls), tmp_path_factory.mktemp("other")
    driver = gated.run(spawn, write_cluster("tls.toml", address=cluster.address, **tls))
    driver.says(f"Waiting for workers: the scheduler at {cluster.address} has none.")
    files = {path: path.read_bytes() for path in map(Path, ("kinds.csv", "sizes.csv", "own.py"))}
    for path in files:
        path.unlink()
    first = cluster.worker("first")
    driver.until(gated.held)

    cluster.worker("bare", **WITHOUT_SWEEP)
    how = copy_of_sweep(other_code)
    change(other_code)
    cluster.worker("other", **how)
    driver.says("lacks the package sweep, so it gets no work")
    driver.says("has a different version of sweep")
    first.kill()
    driver.says("Waiting for workers: all that have joined are unfit.")
    cluster.worker("second")
    gated.open()

    log = driver.ends(0)
    assert log.count("warning: Worker bare at tls://") == log.count("warning: Worker other at tls://") == 1
    assert log.count("warning") == 2
    for path, content in files.items():
        path.write_bytes(content)
    gated.assert_right()
    with cluster.client() as client:
        work = dict(client.run(lambda dask_worker: (dask_worker.name, dask_worker.state.executed_count)).values())
        assert work["bare"] == work["other"] == 0 < work["second"]
        until(lambda: client.run_on_scheduler(lambda dask_scheduler: not dask_scheduler.tasks))


def test_a_run_whose_scheduler_is_killed_resumes_on_another_past_a_hung_worker(dask, tls, gated, spawn):
    doomed, cluster = dask(), dask(tls=tls)
    doomed.worker("doomed")
    driver = gated.run(spawn, doomed.address)
    hung = cluster.worker("hung")
    cluster.worker("sound")
    driver.until(gated.half_done)
    doomed.scheduler.kill()
    assert f"error: The connection to the scheduler at {doomed.address} is lost. To go on:" in driver.ends(1)
    saved = n_done("cube.zarr")

    gated.open()
    hung.says("Registered to")
    hung.send_signal(signal.SIGSTOP)
    settings = {"CA_FILE": tls["ca_file"], "CLIENT__CERT": tls["cert"], "CLIENT__KEY": tls["key"]}
    env = {f"DASK_DISTRIBUTED__COMM__TLS__{key}": path for key, path in settings.items()}
    log = spawn(*COMMAND, "resume", "cube.zarr", "--cluster", cluster.file, cwd=gated.project, env=env).ends(0)
    assert f"; {saved} already done" in log
    assert n_done("cube.zarr") > saved
    gated.assert_right()


def test_unfit_clusters_end_the_run_and_a_given_client_stays_open(dask, project, tmp_path_factory, monkeypatch):
    monkeypatch.setattr(monitoring, "_UNFIT_SECONDS", 0.2)
    cluster, bare, code = dask(), dask(**WITHOUT_SWEEP), tmp_path_factory.mktemp("code")
    how = copy_of_sweep(code)
    original = (code / "sweep" / "metrics.py").read_bytes()
    change(code)
    cluster.worker("stale", **how)

    with pytest.raises(sweep.RunError, match=f"The scheduler at {bare.address} lacks the package sweep"):
        sweep.run("small.toml", "cube.zarr", cluster=bare.address)
    with cluster.client() as client:
        # The second time its files are right, but not the code that it has loaded.
        for _ in range(2):
            with (
                pytest.warns(sweep.SweepWarning, match="Worker stale at .* has a different version of sweep"),
                pytest.raises(sweep.RunError, match="No worker can take part"),
            ):
                sweep.run("small.toml", "cube.zarr", client)
            (code / "sweep" / "metrics.py").write_bytes(original)
        assert client.submit(abs, -1).result() == 1
    assert n_done("cube.zarr") == 0


@pytest.mark.parametrize(
    ("package", "why"),
    [("sklearn", "has a different version of sklearn"), ("not_there", "lacks the package not_there")],
)
def test_the_packages_of_outside_methods_are_checked_too(client, package, why):
    packages = {"sweep": installed_revision("sweep"), package: "0.0"}
    with (
        pytest.warns(sweep.SweepWarning, match=why) as caught,
        open_cluster(None, client, 1, packages, print) as cluster,
    ):
        until(lambda: cluster.poll() or len(caught))
        assert cluster.usable() == {}


def test_what_is_no_reachable_scheduler_is_explained(dask, tls, project, tmp_path_factory):
    cluster, stranger = dask(tls=tls), certify(tmp_path_factory.mktemp("stranger"))
    address = cluster.address

    def error(target):
        with pytest.raises(sweep.RunError, match="Cannot reach a Dask scheduler at") as caught:
            open_cluster(target, None, 1, {}, print).__enter__()
        return str(caught.value)

    with socket.create_server(("127.0.0.1", 0)) as silent, ThreadPoolExecutor(5) as pool:
        cases = {
            f"tcp://127.0.0.1:{free_port()}": "nothing listens there",
            f"127.0.0.1:{silent.getsockname()[1]}": "no answer",
            address.replace("tls", "tcp"): "use tls://",
            write_cluster("distrust.toml", address=address, **stranger): "not signed by our ca_file",
            write_cluster("distrusted.toml", address=address, **stranger | {"ca_file": tls["ca_file"]}): "trusts our",
        }
        for message, expected in zip(pool.map(error, cases), cases.values(), strict=True):
            assert expected in message


def test_only_plain_tcp_off_loopback_is_warned_of(recwarn):
    for address in ("tcp://127.0.0.1:1", "tcp://localhost:1", "tcp://[::1]:1", "tls://head:1", "tcp://head:1"):
        warn_if_open(address)
    assert [str(warning.message).partition(": ")[0] for warning in recwarn] == ["tcp://head:1 is plain TCP"]
