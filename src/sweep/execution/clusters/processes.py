"""The worker processes of the local cluster, which can get ready while the driver does.

They are not Dask's nannies: they never import the user's script, so it needs no `__main__` guard, Ctrl-C does
not reach them, and they may start processes of their own.
"""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from contextlib import suppress

from sweep.errors import RunError
from sweep.trial.threads import ONE_THREAD

_MOST_DEATHS = 5
# Dask's watch on itself, which nobody reads here, takes CPU time from the work.
UNWATCHED = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system_monitor.interval": "10s",
}


class WorkerProcesses:
    def __init__(self, selectors: Iterable[str] = ()) -> None:
        self._selectors = sorted(set(selectors))
        self._parent: subprocess.Popen[bytes] | None = None
        self._order, self._deaths = b"", 0

    def prepare(self) -> "subprocess.Popen[bytes]":
        """Start on the imports. Nothing listens yet."""
        if self._parent is None:
            self._folder = tempfile.TemporaryDirectory(prefix="sweep-", ignore_cleanup_errors=True)
            settings = ONE_THREAD | {
                "PYTHONPATH": os.pathsep.join(sys.path),
                "DASK_LOGGING__DISTRIBUTED": "critical",
                **{"DASK_" + key.upper().replace(".", "__"): str(value) for key, value in UNWATCHED.items()},
            }
            self._parent = subprocess.Popen(
                [sys.executable, "-P", "-m", "sweep.execution.clusters.worker", self._folder.name, *self._selectors],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=2,  # what a learner prints must not mix with results
                env=os.environ | settings,
                start_new_session=True,
            )
        return self._parent

    def join(self, address: str, n_workers: int) -> None:
        self._order = f"{address} {n_workers}\n".encode()
        self._give_order()

    def _give_order(self) -> None:
        pipe = self.prepare().stdin
        assert pipe is not None
        with suppress(BrokenPipeError):  # `tend` will find it dead
            pipe.write(self._order)

    def tend(self) -> None:
        if (code := self.prepare().poll()) is None:
            return
        self._deaths += 1
        if code >= 0 or self._deaths > _MOST_DEATHS:
            number = -code if code < 0 else code - 128
            how = f"signal {number} ({signal.strsignal(number)})" if number > 0 else f"exit code {code}"
            raise RunError(f"Worker processes keep ending with {how}. Is there the memory for them?")
        self.close()
        self._give_order()

    def close(self) -> None:
        """Workers keep nothing, so they are killed, with any process they started."""
        if self._parent is not None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._parent.pid, signal.SIGKILL)
            self._parent.communicate()
            self._parent = None
            self._folder.cleanup()
