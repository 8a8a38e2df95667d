"""A scheduler on the first of some hosts, and workers on all, by SSH.

These are the processes of Dask's `SSHCluster`, started one by one, so that a host can fail or come back on its own.
"""

import asyncio
import json
import logging
import shlex
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import Any

import asyncssh
from dask.utils import parse_bytes
from distributed.deploy.ssh import Scheduler, Worker
from distributed.utils import LoopRunner, silence_logging_cmgr

from sweep.errors import RunError, counted
from sweep.execution.clusters.base import Cluster
from sweep.execution.clusters.environment import DEATH_SECONDS, HTTP_ADDRESS
from sweep.execution.clusters.existing import connected
from sweep.execution.clusters.fleet import Fleet, log_tail
from sweep.execution.clusters.keys import new_pem, security_of
from sweep.execution.clusters.settings import Ssh
from sweep.execution.events import Listener

_CONNECT_SECONDS = 8
_START_SECONDS = 120
_PULSE_SECONDS = 15
_LOG_CHARACTERS = 10_000


@contextmanager
def ssh_cluster(settings: Ssh, packages: Mapping[str, str], listener: Listener) -> Iterator[Cluster]:
    pem = new_pem() if settings.tls else None
    runner = LoopRunner()
    runner.start()
    head = _Session(settings, pem, settings.hosts[0], partial(_scheduler, settings))
    sessions: set[_Session] = set()

    def session(host: str, name: str) -> _Session:
        made = _Session(settings, pem, host, partial(_workers, settings, head.process.address, name))
        sessions.add(made)
        return made

    async def end_sessions() -> None:
        await asyncio.gather(*(own.clear_away() for own in list(sessions)))

    try:
        listener.note(f"Starting a scheduler on {settings.hosts[0]}.")
        with silence_logging_cmgr(logging.CRITICAL):
            runner.run_sync(head.start)
        with connected(head.process.address, security_of(pem)) as client:
            slots = [partial(session, host) for host in settings.hosts]
            awaited = f"they are starting on {counted(len(slots), 'host')}"
            try:
                with closing(Fleet(client, packages, listener, slots, settings.cores, awaited)) as fleet:
                    yield fleet
            finally:
                client.sync(end_sessions)
    finally:
        try:
            runner.run_sync(head.clear_away)
        finally:
            runner.stop()


def _scheduler(settings: Ssh, own_address: str, **session: Any) -> Any:
    where = {"host": settings.scheduler_host or own_address}
    if settings.interface and not settings.scheduler_host:
        where = {"interface": settings.interface}
    options = {"port": settings.scheduler_port or 0, "protocol": "tls" if settings.tls else "tcp"}
    return Scheduler(kwargs=where | options | {"dashboard": False, "dashboard_address": HTTP_ADDRESS}, **session)


def _workers(settings: Ssh, scheduler: str, name: str, own_address: str, **session: Any) -> Any:
    options = {
        "name": name,
        "n_workers": settings.cores,
        "nthreads": 1,
        "memory_limit": parse_bytes(settings.memory) // settings.cores if settings.memory else 0,
        "interface": settings.interface,
        "local_directory": settings.local_directory,
        "death_timeout": DEATH_SECONDS,
        "dashboard": False,
        "dashboard_address": HTTP_ADDRESS,
    }
    return Worker(scheduler, kwargs=options, **session)


class _Session:
    """The scheduler, or one host's workers. They end when their stdin is closed."""

    def __init__(self, settings: Ssh, pem: str | None, host: str, make_process: Callable[..., Any]) -> None:
        self._pem, self._host, self._make_process = pem, host, make_process
        self._node = f"{settings.python or shlex.quote(sys.executable)} -P -m sweep.execution.clusters.node"
        given = {
            "username": settings.user,
            "port": settings.port,
            "client_keys": settings.key_file and [str(settings.key_file)],
            "known_hosts": settings.known_hosts and str(settings.known_hosts),
        }
        self._options: dict[str, Any] = {key: value for key, value in given.items() if value} | {
            "connect_timeout": _CONNECT_SECONDS,
            "keepalive_interval": _PULSE_SECONDS,
            "errors": "replace",
        }
        self.process: Any = None
        self._log = ""
        self._attending: asyncio.Task[None] | None = None

    async def start(self) -> None:
        try:
            async with asyncio.timeout(_START_SECONDS):
                await self._start()
        except asyncssh.HostKeyNotVerifiable:
            raise RunError(
                f"The host key of {self._host} is unknown or has changed. Log in once with ssh, or set known_hosts."
            ) from None
        except asyncssh.PermissionDenied:
            raise RunError(
                f"{self._host} refused the login. Check user and key_file, or add the key to your SSH agent."
            ) from None
        except (OSError, asyncssh.Error, ValueError) as error:
            raise RunError(f"Cannot start Dask on {self._host} by SSH: {str(error) or 'no answer'}.") from error

    async def _start(self) -> None:
        async with asyncssh.connect(self._host, **self._options) as connection:
            done = await connection.run(f"{self._node} receive", input=self._pem or "", stdin=asyncssh.DEVNULL)
        if done.exit_status != 0:
            raise RunError(
                f"{self._host} cannot run sweep. Install it there, and set python to that environment's. "
                f"It says:{log_tail(str(done.stderr))}"
            )
        received = json.loads(str(done.stdout).rstrip().rpartition("\n")[2])
        self.process = self._make_process(
            received["address"] or self._host,
            address=self._host,
            connect_options=self._options,
            remote_python=f"{self._node} serve {shlex.quote(received['key_file'])}",
        )
        try:
            await self.process.start()
        except Exception as error:  # Dask raises a bare Exception
            if not self.process.proc:
                raise OSError(str(error)) from error
            self.process.proc.stdin.write_eof()
            self._log = await self.process.proc.stdout.read()
            raise RunError(self.last_words()) from error
        self._attending = asyncio.create_task(self._attend(self.process.proc))

    async def _attend(self, remote: Any) -> None:
        """Show that the driver lives, and read the log, since a process stalls once its output is not read."""
        with suppress(OSError, asyncssh.Error):
            while not remote.stdout.at_eof():
                remote.stdin.write("\n")
                with suppress(TimeoutError):
                    text = await asyncio.wait_for(remote.stdout.read(_LOG_CHARACTERS), _PULSE_SECONDS)
                    self._log = (self._log + text)[-_LOG_CHARACTERS:]

    async def has_ended(self) -> bool:
        return self._attending is None or self._attending.done()

    async def clear_away(self) -> None:
        if self.process is None or self.process.connection is None:
            return
        with suppress(OSError, asyncssh.Error):
            if self.process.proc:
                self.process.proc.stdin.write_eof()
                await asyncio.wait_for(self.process.proc.wait_closed(), _CONNECT_SECONDS)
        self.process.connection.close()
        if self._attending:
            self._attending.cancel()

    def last_words(self) -> str:
        return f"Dask did not start on {self._host}. It says:{log_tail(self._log)}"
