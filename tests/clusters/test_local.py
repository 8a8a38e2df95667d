import io
import logging
import os
import socket
import stat
import tempfile
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest

from sweep.clusters.base import dask_silenced
from tests.clusters.harness import alive
from tests.conftest import needs
from tests.support import COMMAND, until

NOBODY = 65534


@pytest.fixture
def public_folder():
    """Like /tmp. pytest's own folders are closed to others already."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        Path(folder).chmod(0o1777)
        yield Path(folder)


def connects_as(uid, path):
    if (pid := os.fork()) == 0:
        code = 2
        try:
            os.setgroups([])
            os.setgid(uid)
            os.setuid(uid)
            socket.socket(socket.AF_UNIX).connect(str(path))
            code = 0
        except PermissionError:
            code = 1
        finally:
            os._exit(code)
    return {0: True, 1: False}[os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("name", ["a:é%", "long" * 40], ids=["odd", "long"])
def test_only_its_owner_can_reach_the_default_run_and_it_leaves_nothing(gated, spawn, public_folder, name):
    temporary = public_folder / name
    temporary.mkdir(0o755)
    without_umask = ("sh", "-c", 'umask 0; exec "$@"', "sh")
    words = (*without_umask, *COMMAND, "run", "gated.toml", "--workers", 2)
    driver = spawn(*words, cwd=gated.project, env={"TMPDIR": str(temporary)})
    driver.until(lambda: len(gated.held()) == 2)
    processes = [psutil.Process(driver.pid), *driver.descendants()]
    connections = [connection for process in processes for connection in process.net_connections("all")]
    assert {connection.family for connection in connections} == {socket.AF_UNIX}
    addresses = {connection.laddr for connection in connections} - {""}
    assert len(addresses) == 3  # the scheduler and two workers
    (folder,) = {Path(address).parent for address in addresses}
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    if os.getuid() == 0:
        assert all(connects_as(0, address) and not connects_as(NOBODY, address) for address in addresses)
    driver.kill()
    until(lambda: not alive(processes))
    assert not folder.exists()
    assert not list(temporary.glob("sweep-*"))
    needs(os.getuid() == 0, "only root can connect as another user")


def test_dask_stays_silent_until_the_last_of_two_overlapping_runs_ends(monkeypatch):
    logger = logging.getLogger("distributed")
    monkeypatch.setattr(logger, "handlers", [logging.StreamHandler(shown := io.StringIO())])
    with ExitStack() as first:
        first.enter_context(dask_silenced())
        with dask_silenced():
            first.close()
            logger.error("during")
    logger.error("after")
    assert shown.getvalue() == "after\n"
