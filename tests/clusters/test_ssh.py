"""The SSH launcher, against a real sshd."""

import socket
import ssl
import sys
from pathlib import Path

import psutil
import pytest

import sweep
from tests.clusters.harness import (
    Sshd,
    alive,
    dashboard_of,
    free_port,
    gpus_seen,
    listening,
    needs_module,
    pages,
    python_command,
    write_cluster,
)
from tests.support import cli, toml, until

GREEDY = """
import time

class Model:
    def __init__(self, megabytes=0):
        self.megabytes = megabytes

    def fit(self, X, y):
        held = b"x" * (self.megabytes * 10**6)
        time.sleep(2 if len(held) < 1e9 else 60)

    def predict(self, X):
        return [0] * len(X)
"""
pytestmark = pytest.mark.slow


@pytest.fixture
def sshd(spawn, tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("sshd"), free_port()
    server = Sshd(folder).start(spawn, "127.0.0.1", port, env={"OMP_NUM_THREADS": 7})
    server.folder = folder
    server.keys = {
        "launcher": "ssh",
        "hosts": ["127.0.0.1"],
        "cores": 1,
        "port": port,
        "key_file": folder / "user",
        "known_hosts": folder / "host.known",
        "python": python_command(),
    }
    return server


def assert_nothing_left(sshd, processes):
    assert processes
    until(lambda: not alive(processes) and not sshd.descendants())
    assert not list((sshd.folder / "tmp").glob("sweep-*"))


def test_ssh_leaves_nothing_after_a_killed_driver_and_replaces_a_lost_host(sshd, gated, spawn):
    port = free_port()
    file = write_cluster("ssh.toml", **sshd.keys | {"cores": 2, "gpus": 2, "memory": "4 GB", "scheduler_port": port})
    driver = gated.run(spawn, file)
    driver.until(gated.half_done)
    assert driver.until(lambda: len(gpus := gpus_seen(gated)) == 2 and gpus) == ["0", "1"]
    remote = sshd.descendants()
    assert ("127.0.0.1", port) in listening(remote)
    assert {host for host, _ in listening(remote)} == {"127.0.0.1"}
    with pytest.raises(ssl.SSLCertVerificationError, match=r"self.signed"):
        ssl.create_default_context().wrap_socket(socket.socket(), server_hostname="a").connect(("127.0.0.1", port))
    assert pages(remote) == [set()] * 3  # of the scheduler and two workers
    assert not any("PRIVATE KEY" in " ".join(process.cmdline()) for process in remote)
    assert gated.held()[0].environ()["OMP_NUM_THREADS"] == "1"
    driver.kill()
    assert_nothing_left(sshd, remote)

    driver = gated.run(spawn, write_cluster("plain.toml", **sshd.keys, tls=False))
    (worker,) = driver.until(gated.held)
    remote = sshd.descendants()
    session = next(parent for parent in worker.parents() if parent.name().startswith("sshd"))
    assert session in remote
    session.kill()  # the connection drops
    until(lambda: not alive([worker]))
    gated.open()
    assert "another takes its place" in driver.ends(0)
    assert_nothing_left(sshd, remote)
    gated.assert_right()


def test_ssh_explains_why_it_cannot_start(sshd, project):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for keys, message in [
            ({"port": free_port()}, "Cannot start Dask on 127.0.0.1 by SSH"),
            ({"known_hosts": sshd.folder / "stranger.known"}, "host key of 127.0.0.1 is unknown or has changed"),
            ({"key_file": sshd.folder / "stranger"}, "127.0.0.1 refused the login"),
            ({"python": f"{sys.executable} -S"}, "(?s)127.0.0.1. Install sweep there.*No module named 'sweep'"),
            (
                {"scheduler_port": taken.getsockname()[1]},
                "(?s)did not start on 127.0.0.1. It says.*already in use",
            ),
        ]:
            with pytest.raises(sweep.RunError, match=message):
                sweep.run("small.toml", "cube.zarr", cluster=write_cluster("ssh.toml", **sshd.keys | keys))
    until(lambda: not psutil.Process(sshd.pid).children())


def test_the_dashboard_on_the_first_host_is_forwarded_from_loopback_to_loopback(sshd, gated, spawn):
    needs_module("bokeh")
    driver = gated.run(spawn, write_cluster("ssh.toml", **sshd.keys), options=["--dashboard"])
    address = dashboard_of(driver)
    assert listening([psutil.Process(driver.pid)]) == {address}
    driver.until(gated.held)
    assert {host for host, _ in listening(sshd.descendants())} == {"127.0.0.1"}
    gated.open()
    driver.ends(0)


def test_outside_code_may_have_more_than_its_workers_share_of_memory_but_not_more_than_the_host(sshd, project):
    Path("greedy.py").write_text(GREEDY)
    algorithms = '[{ learner = "greedy.Model", megabytes = [700, 1500], memory = "900 MB" }]'
    keys = {"datasets": '[{ path = "kinds.csv", target = "kind" }]', "splits": "{ repeats = 1 }"}
    Path("greedy.toml").write_text(toml(algorithms=algorithms, noise='[{ model = "none" }]', **keys))
    file = write_cluster("ssh.toml", **sshd.keys | {"cores": 2, "memory": "1400 MB"})
    cli("run", "greedy.toml", "--store", "cube.zarr", "--cluster", file, code=1)
    (cause,) = sweep.failures("cube.zarr").to_dict("records")
    assert "for want of memory" in cause["error"] and "megabytes1500" in str(cause["algorithms"])
    assert sweep.status("cube.zarr")[["done", "failed"]].sum().tolist() == [1, 1]
