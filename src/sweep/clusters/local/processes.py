"""The worker processes of the local cluster, which can get ready while the driver does.

They are not Dask's nannies: they never import the user's script, so it needs no `__main__` guard, Ctrl-C does
not reach them, and they may start processes of their own.
"""

import os
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack, suppress

from sweep.clusters.gpus import N_GPUS
from sweep.errors import RunError, require_unix
from sweep.streams import error_descriptor
from sweep.trial.process_group import environment

_MOST_DEATHS = 5
# Dask's monitoring of itself, which only a dashboard shows, takes CPU time from the work.
_LESS_MONITORING = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system_monitor.interval": "10s",
}
# glibc's own limits grow to these, if ever. Below them, each new matrix is fetched from the system page by page.
_REUSED_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**26)}


def _temporary_folder(parent: str | None = None) -> "tempfile.TemporaryDirectory[str]":
    """Only its owner can enter it."""
    return tempfile.TemporaryDirectory(prefix="sweep-", dir=parent, ignore_cleanup_errors=True)


def _takes_sockets(folder: str) -> bool:
    """A socket's path has at most about 100 bytes, and some file systems have no sockets."""
    try:
        with socket.socket(socket.AF_UNIX) as probe:
            probe.bind(f"{folder}/0000000000")  # as long as any process id
    except OSError:
        return False
    return True


class WorkerProcesses:
    def __init__(self, monitored: bool = False, n_gpus: int | None = None) -> None:
        self._n_gpus = n_gpus or 0
        self.monitoring = {} if monitored else _LESS_MONITORING
        self._parent: subprocess.Popen[bytes] | None = None
        self._requests: list[str] = []  # all so far, as a parent that replaces a dead one needs them too
        self._deaths = 0
        self._folders = ExitStack()
        self._scratch = self.socket_folder = ""

    def prepare(self) -> "subprocess.Popen[bytes]":
        """Start on the imports. Nothing listens yet."""
        if self._parent is None:
            require_unix()
            try:
                self._make_folders()
                self._parent = self._start()
            except OSError as error:
                raise RunError(f"Cannot start the worker processes: {error}.") from error
        return self._parent

    def _make_folders(self) -> None:
        if not self._scratch:
            self._scratch = self.socket_folder = self._folders.enter_context(_temporary_folder())
            if not _takes_sockets(self._scratch):
                self.socket_folder = self._folders.enter_context(_temporary_folder("/tmp"))

    def _start(self) -> "subprocess.Popen[bytes]":
        settings = {
            N_GPUS: str(self._n_gpus),
            "DASK_LOGGING__DISTRIBUTED": "critical",
            **{"DASK_" + key.upper().replace(".", "__"): str(value) for key, value in self.monitoring.items()},
        }
        with error_descriptor() as stderr:
            return subprocess.Popen(
                [sys.executable, "-P", "-m", "sweep.clusters.local.worker", self._scratch, self.socket_folder],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                env=_REUSED_MEMORY | environment(1) | settings,
                start_new_session=True,
            )

    def compile(self, methods: Iterable[str]) -> None:
        """Go on to the kernels of these built-in methods. "sklearn" says that outside code will need that."""
        self._request("compile", *sorted(set(methods)))

    def find_spec(self, name: str, *_: object) -> None:
        """On `sys.meta_path` it finds nothing, but has the parent import scikit-learn while the driver does."""
        if name == "sklearn.base":
            self.compile(["sklearn"])

    def join(self, address: str, n_workers: int) -> None:
        self._request("join", address, str(n_workers))

    def _request(self, *words: str) -> None:
        self._requests.append(" ".join(words))
        self._send(self._requests[-1:])

    def _send(self, requests: list[str]) -> None:
        pipe = self.prepare().stdin
        assert pipe is not None
        with suppress(BrokenPipeError):  # `poll` finds that it has ended
            pipe.write("".join(f"{request}\n" for request in requests).encode())

    def poll(self) -> None:
        if (code := self.prepare().poll()) is None:
            return
        self._deaths += 1
        errors = self.kill()
        if code < 0 and self._deaths <= _MOST_DEATHS:
            self._send(self._requests)
            return
        number = -code if code < 0 else code - 128
        if number > 0:
            how = f"signal {number} ({signal.strsignal(number)}). The machine may be out of memory."
        else:
            how = f"{errors[-1]}." if errors else f"exit code {code}."
        raise RunError(f"Worker processes keep ending with {how}")

    def kill(self) -> list[str]:
        """Workers keep nothing, so they are killed. Returns the errors that any of them ended with."""
        if self._parent is None:
            return []
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._parent.pid, signal.SIGKILL)
        errors, _ = self._parent.communicate()
        self._parent = None
        return errors.decode(errors="replace").splitlines()

    def close(self) -> None:
        with suppress(ValueError):
            sys.meta_path.remove(self)
        self.kill()
        self._folders.close()
