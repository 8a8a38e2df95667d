import os
import subprocess
from contextlib import suppress

import psutil
import pytest

from tests.clusters.harness import Gated, Process


@pytest.fixture
def spawn(tmp_path_factory):
    """Start processes that end with the test, their descendants too. Each works in an empty folder by default."""
    started = []

    def spawn(*words, cwd=None, env=None):
        folder = tmp_path_factory.mktemp("process")
        with (folder / "log").open("w") as log:
            process = Process(
                list(map(str, words)),
                cwd=cwd or folder,
                env=os.environ | {"TMPDIR": str(folder)} | (env or {}),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        process.log_file = folder / "log"
        started.append(process)
        return process

    yield spawn
    for process in reversed(started):
        if process.poll() is None:
            for member in [psutil.Process(process.pid), *process.descendants()]:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
        process.wait()


@pytest.fixture
def gated(project, tmp_path_factory, client):
    gated = Gated(project, tmp_path_factory.mktemp("gate"), client)
    yield gated
    gated.open()
