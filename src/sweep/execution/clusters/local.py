"""A Dask cluster on this machine, on loopback only.

Workers are plain subprocesses and not Dask's nannies: they never import the user's script, so it needs
no `__main__` guard, Ctrl-C does not reach them, and they may start processes of their own.
"""

import logging
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import dask
from distributed import Client, LocalCluster

from sweep.errors import RunError
from sweep.execution.clusters.base import Cluster
from sweep.trial.threads import ONE_THREAD

_SCHEDULER_CONFIG = {
    # A dead local worker is seen by its connection; a silent one is only busy, or the laptop slept.
    "distributed.scheduler.worker-ttl": None,
    "distributed.worker.profile.enabled": False,
}


class _Local(Cluster):
    def __init__(self, client: Client, address: str, folder: str, n_workers: int) -> None:
        super().__init__(client)
        self._command = [sys.executable, "-P", "-m", "sweep.execution.clusters.worker", address, folder]
        self._crashes = 0
        self._workers = [self._start() for _ in range(n_workers)]

    @property
    def n_threads(self) -> int:
        return len(self._workers)

    def _start(self) -> "subprocess.Popen[bytes]":
        settings = ONE_THREAD | {
            "PYTHONPATH": os.pathsep.join(sys.path),
            "DASK_LOGGING__DISTRIBUTED": "critical",
            "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
        }
        # What a learner prints must not mix with results, hence stdout goes to stderr.
        return subprocess.Popen(
            self._command, stdin=subprocess.PIPE, stdout=2, env=os.environ | settings, start_new_session=True
        )

    def tend(self) -> None:
        for i, worker in enumerate(self._workers):
            if worker.poll() is None:
                continue
            self._crashes += worker.returncode > 0
            if self._crashes > 10 * len(self._workers):
                raise RunError(f"Worker processes keep ending with exit code {worker.returncode}.")
            _end(worker)
            self._workers[i] = self._start()

    def stop(self) -> None:
        for worker in self._workers:
            _end(worker)


def _end(worker: "subprocess.Popen[bytes]") -> None:
    """Workers keep nothing, so they are killed, with any process they started."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(worker.pid, signal.SIGKILL)
    worker.communicate()


@contextmanager
def local_cluster(n_workers: int) -> Iterator[Cluster]:
    with (
        tempfile.TemporaryDirectory(prefix="sweep-", ignore_cleanup_errors=True) as folder,
        dask.config.set(_SCHEDULER_CONFIG),
        LocalCluster(
            n_workers=0,
            host="127.0.0.1",
            protocol="tcp",
            dashboard_address=None,
            # Without a dashboard the scheduler still serves HTTP, by default on every interface.
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            silence_logs=logging.CRITICAL,
        ) as scheduler,
        Client(scheduler, set_as_default=False) as client,
    ):
        cluster = _Local(client, scheduler.scheduler_address, folder, n_workers)
        try:
            yield cluster
        finally:
            cluster.stop()
