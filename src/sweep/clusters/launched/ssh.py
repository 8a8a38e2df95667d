"""A scheduler on the first of some hosts, and workers on all, by SSH.

The layout is that of Dask's `SSHCluster`, which itself would show the key in the hosts' process lists, leave its
processes running if the driver is killed, and not replace a host's workers.
"""

import asyncio
import json
import shlex
import sys
import threading
from collections.abc import Callable, Coroutine, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import asyncssh
from dask.utils import parse_bytes

from sweep.clusters.base import Cluster, Notify
from sweep.clusters.dashboard import LOOPBACK, announcement, port_of
from sweep.clusters.launched import ssh_host
from sweep.clusters.launched.jobs import LaunchedCluster, log_tail
from sweep.clusters.remote.existing import connected
from sweep.clusters.settings import Ssh
from sweep.clusters.tls import new_pem, security_of
from sweep.errors import RunError, counted

_CONNECT_SECONDS = 8
_START_SECONDS = 120
_HEARTBEAT_SECONDS = 15
_LOG_CHARACTERS = 10_000


@contextmanager
def ssh_cluster(
    settings: Ssh, packages: Mapping[str, str], notify: Notify, dashboard: bool = False
) -> Iterator[Cluster]:
    pem = new_pem() if settings.tls else None
    scheduler = _Session(settings, settings.hosts[0], _scheduler_request(settings, pem) | {"dashboard": dashboard})
    sessions: list[_Session] = []

    def session(host: str, name: str) -> _Session:
        sessions.append(_Session(settings, host, _workers_request(settings, pem, scheduler.address, name)))
        return sessions[-1]

    async def end_sessions() -> None:
        await asyncio.gather(*(started.close() for started in sessions))

    with ExitStack() as stack:
        wait_for = stack.enter_context(_own_event_loop())
        stack.callback(lambda: wait_for(scheduler.close()))
        notify(f"Starting a scheduler on {settings.hosts[0]}.")
        wait_for(scheduler.start())
        is_placed = settings.scheduler_host or settings.interface
        address = scheduler.address if is_placed else wait_for(scheduler.address_from_here())
        client = stack.enter_context(connected(address, security_of(pem)))
        stack.callback(client.sync, end_sessions)
        slots = [partial(session, host) for host in settings.hosts]
        awaited = f"they are starting on {counted(len(slots), 'host')}"
        cluster = stack.enter_context(
            closing(LaunchedCluster(client, packages, notify, slots, settings.cores, awaited))
        )
        if dashboard:
            port = wait_for(scheduler.forward(LOOPBACK, port_of(client)))
            cluster.dashboard = announcement(port, f"this machine and of {settings.hosts[0]}")
        yield cluster


@contextmanager
def _own_event_loop() -> Iterator[Callable[[Coroutine[Any, Any, Any]], Any]]:
    """Yields a function that waits for a coroutine. Between calls the loop goes on, and keeps connections alive."""
    runner, ended = asyncio.Runner(loop_factory=asyncio.new_event_loop), asyncio.Event()
    loop = runner.get_loop()

    def serve() -> None:
        with runner:
            runner.run(ended.wait())

    thread = threading.Thread(target=serve, daemon=True)
    thread.start()
    try:
        yield lambda coroutine: asyncio.run_coroutine_threadsafe(coroutine, loop).result()
    finally:
        loop.call_soon_threadsafe(ended.set)
        thread.join(_CONNECT_SECONDS)


def _scheduler_request(settings: Ssh, pem: str | None) -> dict[str, Any]:
    options = {
        "host": settings.scheduler_host,
        "interface": None if settings.scheduler_host else settings.interface,
        "port": settings.scheduler_port or 0,
        "protocol": "tls" if pem else "tcp",
    }
    return {"pem": pem, "options": options}


def _workers_request(settings: Ssh, pem: str | None, scheduler: str, name: str) -> dict[str, Any]:
    memory = parse_bytes(settings.memory) // settings.cores if settings.memory else 0
    return {
        "pem": pem,
        "options": {"interface": settings.interface, "memory_limit": memory},
        "scheduler": scheduler,
        "names": [f"{name}-{number}" for number in range(settings.cores)],
        "gpus": settings.gpus or 0,
        "local_directory": settings.local_directory,
    }


class _Session:
    """The scheduler, or one host's workers. They end when their stdin is closed."""

    def __init__(self, settings: Ssh, host: str, request: dict[str, Any]) -> None:
        self._host, self._request = host, request
        self._command = f"{settings.python or shlex.quote(sys.executable)} -P -m {ssh_host.__name__}"
        given = {
            "username": settings.user,
            "port": settings.port,
            "client_keys": settings.key_file and [str(settings.key_file)],
            "known_hosts": settings.known_hosts and str(settings.known_hosts),
            "connect_timeout": _CONNECT_SECONDS,
            "keepalive_interval": _HEARTBEAT_SECONDS,
        }
        self._options: dict[str, Any] = {key: value for key, value in given.items() if value}
        self.address = self._log = ""
        self._connection: asyncssh.SSHClientConnection | None = None
        self._remote: asyncssh.SSHClientProcess[str] | None = None
        self._log_reader: asyncio.Task[None] | None = None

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
        self._connection = await asyncssh.connect(self._host, **self._options)
        self._remote = remote = await self._connection.create_process(
            self._command, stderr=asyncssh.STDOUT, errors="replace"
        )
        with suppress(BrokenPipeError):  # it has ended already, and its log says why
            remote.stdin.write(json.dumps(self._request) + "\n")
        async for line in remote.stdout:
            if line.startswith(ssh_host.READY):
                self.address = line.removeprefix(ssh_host.READY).strip()
                self._log_reader = asyncio.create_task(self._read_log(remote))
                return
            self._log += line
        await remote.wait_closed()
        # Once it runs, our program exits with 0 whatever Dask does.
        hint = (
            "Install sweep there, and set the key `python` to that environment's Python. " if remote.exit_status else ""
        )
        raise RunError(self.failure_message(hint))

    async def _read_log(self, remote: "asyncssh.SSHClientProcess[str]") -> None:
        """Show that the driver lives, and read the log, since a process stalls once its output is not read."""
        with suppress(OSError, asyncssh.Error):
            while not remote.stdout.at_eof():
                remote.stdin.write("\n")
                with suppress(TimeoutError):
                    text = await asyncio.wait_for(remote.stdout.read(_LOG_CHARACTERS), _HEARTBEAT_SECONDS)
                    self._log = (self._log + text)[-_LOG_CHARACTERS:]

    async def address_from_here(self) -> str:
        """Behind NAT or a jump host, the scheduler's own address may be out of our reach, so SSH carries us there."""
        assert self._connection
        parts, peer = urlsplit(self.address), self._connection.get_extra_info("peername")
        assert parts.hostname and parts.port
        if peer and peer[0] == parts.hostname:
            return self.address
        try:
            (await self._connection.open_connection(parts.hostname, parts.port))[1].close()
        except asyncssh.ChannelOpenError:  # the server forwards nothing
            return self.address
        return f"{parts.scheme}://{LOOPBACK}:{await self.forward(parts.hostname, parts.port)}"

    async def forward(self, host: str, port: int) -> int:
        """A port on our loopback that leads there from the other end, for as long as the session lasts."""
        assert self._connection
        return (await self._connection.forward_local_port(LOOPBACK, 0, host, port)).get_port()

    async def has_ended(self) -> bool:
        return self._log_reader is None or self._log_reader.done()

    async def close(self) -> None:
        if self._remote:
            with suppress(OSError, asyncssh.Error):
                self._remote.stdin.write_eof()
                await asyncio.wait_for(self._remote.wait_closed(), _CONNECT_SECONDS)
        if self._connection:
            self._connection.close()
        if self._log_reader:
            self._log_reader.cancel()

    def failure_message(self, hint: str = "") -> str:
        return f"Dask did not start on {self._host}. {hint}It says:{log_tail(self._log)}"
