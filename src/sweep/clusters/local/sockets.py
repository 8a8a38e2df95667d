"""A Dask transport over Unix sockets in a folder that only its owner can enter.

An address has the form of TCP's, `SCHEME://HOST:PORT`: the host spells the folder, and the port names the socket in it.
"""

import asyncio
import errno
import os
import socket
import sys
from collections.abc import Awaitable, Callable
from itertools import count
from typing import Any
from urllib.parse import quote, unquote

from distributed import Worker
from distributed.comm.addressing import get_address_host, parse_host_port
from distributed.comm.core import BaseListener, Comm, CommClosedError, Connector
from distributed.comm.registry import Backend, backends
from distributed.comm.tcp import TCP
from tornado.iostream import IOStream
from tornado.netutil import add_accept_handler

from sweep.clusters.dashboard import ADDRESS, serving_pages
from sweep.clusters.dask_internals import QueueingScheduler

SCHEME = "sweep-unix"


def _host_of(folder: str) -> str:
    """With ~ for %, since the dashboard unquotes a worker's address twice."""
    return quote(os.fsencode(folder), safe="").replace("~", "%7E").replace("%", "~")


def _path(host: str, port: int) -> str:
    return f"{unquote(host.replace('~', '%'), errors='surrogateescape')}/{port}"


class _Socket(socket.socket):
    def setsockopt(self, *_: Any) -> None:
        """Dask sets TCP's timeouts on every connection, which a Unix socket refuses."""


def _comm(connection: socket.socket, local: str, peer: str, deserialize: bool) -> TCP:
    stream = IOStream(_Socket(fileno=connection.detach()), max_buffer_size=sys.maxsize)
    return TCP(stream, local, peer, deserialize)


class _Connector(Connector):
    async def connect(self, address: str, deserialize: bool = True, **_: Any) -> Comm:
        host, port = parse_host_port(address)
        with socket.socket(socket.AF_UNIX) as connection:
            connection.setblocking(False)
            connection.connect(_path(host, port))  # succeeds or fails at once, and Dask tries again
            return _comm(connection, f"{SCHEME}://{host}:0", f"{SCHEME}://{address}", deserialize)


class _Listener(BaseListener):
    prefix = f"{SCHEME}://"

    def __init__(self, host: str, handle: Callable[[Comm], Awaitable[None]], deserialize: bool, offload: bool) -> None:
        super().__init__()
        self._host, self._port = host, 0
        self._handle, self._deserialize, self._offload = handle, deserialize, offload
        self._serving: set[asyncio.Task[None]] = set()
        self._stop_accepting: Callable[[], None] | None = None

    async def start(self) -> None:
        self._socket = socket.socket(socket.AF_UNIX)
        for self._port in count(os.getpid()):
            try:
                self._socket.bind(_path(self._host, self._port))
                break
            except OSError as error:
                if error.errno != errno.EADDRINUSE:  # left by a dead worker that had this process id
                    raise
        self._socket.setblocking(False)
        self._socket.listen(socket.SOMAXCONN)
        self._stop_accepting = add_accept_handler(self._socket, self._accept)

    def _accept(self, connection: socket.socket, _: Any) -> None:
        comm = _comm(connection, self.listen_address, f"{self.prefix}{self._host}:0", self._deserialize)
        comm.allow_offload = self._offload
        task = asyncio.create_task(self._serve(comm))
        self._serving.add(task)  # the event loop holds tasks only weakly
        task.add_done_callback(self._serving.discard)

    async def _serve(self, comm: Comm) -> None:
        if self._stop_accepting is None:
            comm.abort()
            return
        try:
            await self.on_connection(comm)
        except CommClosedError:
            return
        await self._handle(comm)

    def stop(self) -> None:
        if self._stop_accepting is not None:
            self._stop_accepting()
            self._stop_accepting = None
            self._socket.close()

    @property
    def listen_address(self) -> str:
        return f"{self.prefix}{self._host}:{self._port}"

    contact_address = listen_address


class _Backend(Backend):
    def get_connector(self) -> Connector:
        return _Connector()

    def get_listener(self, loc: str, handle_comm: Any, deserialize: bool, **options: Any) -> BaseListener:
        return _Listener(self.get_address_host(loc), handle_comm, deserialize, options.get("allow_offload", True))

    def get_address_host(self, loc: str) -> str:
        return self.get_address_host_port(loc)[0]

    def get_address_host_port(self, loc: str) -> tuple[str, int]:
        return parse_host_port(loc, 0)

    def resolve_address(self, loc: str) -> str:
        return loc

    def get_local_address_for(self, loc: str) -> str:
        return self.get_address_host(loc)


backends[SCHEME] = _Backend()


class _WithoutHttp:
    def start_http_server(self, *_: Any, **__: Any) -> None:
        """Even without a dashboard, Dask would show its logs and tasks to anyone on a TCP port."""


class PrivateScheduler(_WithoutHttp, QueueingScheduler):
    def __init__(self, folder: str) -> None:
        super().__init__(protocol=SCHEME, host=_host_of(folder), port=0, dashboard=False)


class SchedulerWithDashboard(QueueingScheduler):
    """Its pages are on a port. Its workers and clients still come by the private socket."""

    def __init__(self, folder: str) -> None:
        with serving_pages():
            super().__init__(protocol=SCHEME, host=_host_of(folder), port=0, dashboard=True, dashboard_address=ADDRESS)


class PrivateWorker(_WithoutHttp, Worker):
    def __init__(self, scheduler: str, **options: Any) -> None:
        super().__init__(scheduler, protocol=SCHEME, host=get_address_host(scheduler), dashboard=False, **options)
