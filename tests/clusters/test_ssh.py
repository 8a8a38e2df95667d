"""The SSH launcher, against a real sshd."""

import os
import shutil
import socket
import ssl
import sys
from pathlib import Path

import psutil
import pytest

import sweep
from tests.clusters.harness import (
    alive,
    dashboard_of,
    free_port,
    listening,
    needs_module,
    pages,
    python_command,
    write_cluster,
)
from tests.conftest import needs
from tests.support import until

SSHD = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
pytestmark = pytest.mark.slow


@pytest.fixture
def sshd(spawn, tmp_path_factory):
    needs(SSHD, "sshd is not installed")
    needs_module("asyncssh")
    import asyncssh

    folder, port = tmp_path_factory.mktemp("sshd"), free_port()
    for name in ("host", "user", "stranger"):
        key = asyncssh.generate_private_key("ssh-ed25519")
        (folder / name).touch(0o600)
        key.write_private_key(folder / name)
        key.write_public_key(folder / f"{name}.pub")
        (folder / f"{name}.known").write_text(f"[127.0.0.1]:{port} {key.export_public_key().decode()}")
    (folder / "tmp").mkdir()
    (folder / "config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nAuthorizedKeysFile {folder}/user.pub\n"
        "PidFile none\nStrictModes no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n"
        f"SetEnv TMPDIR={folder}/tmp HOME={folder} OMP_NUM_THREADS=7\n"
    )
    if os.getuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)  # which the system's service would make
    server = spawn(SSHD, "-D", "-e", "-f", folder / "config")
    server.says("Server listening")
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
    file = write_cluster("ssh.toml", **sshd.keys | {"cores": 2, "memory": "4 GB", "scheduler_port": port})
    driver = gated.run(spawn, file)
    driver.until(gated.half_done)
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
            ({"python": f"{sys.executable} -S"}, "(?s)127.0.0.1. Is sweep installed there.*No module named 'sweep'"),
            (
                {"scheduler_port": taken.getsockname()[1]},
                "(?s)did not start on 127.0.0.1. It says.*already in use",
            ),
        ]:
            with pytest.raises(sweep.RunError, match=message):
                sweep.run("small.toml", "cube.zarr", cluster=write_cluster("ssh.toml", **sshd.keys | keys))
    until(lambda: not psutil.Process(sshd.pid).children())


@pytest.mark.exhaustive
def test_the_dashboard_on_the_first_host_is_forwarded_from_loopback_to_loopback(sshd, gated, spawn):
    needs_module("bokeh")
    driver = gated.run(spawn, write_cluster("ssh.toml", **sshd.keys), options=["--dashboard"])
    address = dashboard_of(driver)
    assert listening([psutil.Process(driver.pid)]) == {address}
    driver.until(gated.held)
    assert {host for host, _ in listening(sshd.descendants())} == {"127.0.0.1"}
    gated.open()
    driver.ends(0)
