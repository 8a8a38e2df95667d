"""What the SSH launcher runs on a host: the scheduler, or the host's workers.

The first line of stdin is the request, in JSON. It holds the run's key, which so reaches neither a disk nor the
process list. Everything ends when stdin does.
"""

import asyncio
import json
import os
import select
import shutil
import socket
import sys
import tempfile
import threading
import time
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn
from urllib.parse import urlsplit

import psutil

from sweep.clusters import gpus
from sweep.clusters.dashboard import check_bokeh
from sweep.clusters.launched import HTTP_ADDRESS, LAUNCHED_WORKER, SCHEDULER_WAIT_SECONDS, scheduler_pages
from sweep.trial.process_group import is_resource_tracker

READY = "sweep is ready at "
# For a driver whose machine vanishes without closing the connection.
_SILENT_DRIVER_SECONDS = 600
_MEMORY_SECONDS = 0.2


def _end(folder: str) -> NoReturn:
    """Workers keep nothing, so they are killed, with any process they started."""
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if not is_resource_tracker(child):
                child.kill()
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


def _end_with_driver(folder: str) -> None:
    try:
        while select.select([0], [], [], _SILENT_DRIVER_SECONDS)[0] and os.read(0, 1024):
            pass
    finally:
        _end(folder)


def _own_address_toward(scheduler: str) -> str:
    """Connecting a datagram socket sends nothing, and picks the route. Dask's own way knows only IPv4."""
    parts = urlsplit(scheduler)
    family, kind, _, _, address = socket.getaddrinfo(parts.hostname, parts.port, type=socket.SOCK_DGRAM)[0]
    with socket.socket(family, kind) as probe:
        probe.connect(address)
        return str(probe.getsockname()[0])


def _keep_within_memory(limit: int) -> NoReturn:
    """A nanny measures its worker alone, and not the child in which outside code runs. Do as a job's cgroup would."""
    while True:
        time.sleep(_MEMORY_SECONDS)
        with suppress(psutil.Error):
            family = psutil.Process().children(recursive=True)
            if sum(process.memory_info().rss for process in family) > limit:
                # Slower to read, but without the pages that processes share, which would count many times.
                sizes = {process: process.memory_full_info().uss for process in family}
                if sum(sizes.values()) > limit:
                    max(sizes, key=sizes.__getitem__).kill()


async def _serve(request: dict[str, Any], folder: str) -> None:
    # Dask reads the environment when it is imported.
    os.environ.update(LAUNCHED_WORKER)
    from distributed import Nanny, Scheduler

    from sweep.clusters.tls import bracketed, security_of

    options = request["options"] | {"security": security_of(request["pem"])}
    servers: list[Any]
    # Told neither a host nor an interface, Dask listens on all of them.
    if scheduler := request.get("scheduler"):
        if not options["interface"]:
            options["host"] = bracketed(_own_address_toward(scheduler))
        options |= {"nthreads": 1, "local_directory": folder, "death_timeout": SCHEDULER_WAIT_SECONDS}
        options |= {"dashboard": False, "dashboard_address": HTTP_ADDRESS}
        gpus.granted_gpus(request["gpus"])
        options |= {"preload": [gpus.__name__], "env": {gpus.N_GPUS: request["gpus"]}}
        servers = [Nanny(scheduler, name=name, **options) for name in request["names"]]
    else:
        if not options["interface"] and not options["host"]:
            options["host"] = os.environ["SSH_CONNECTION"].split()[2]  # the address by which the driver came
        options["host"] = options["host"] and bracketed(options["host"])
        if dashboard := request.get("dashboard", False):
            check_bokeh()
        with scheduler_pages(dashboard) as http:
            servers = [Scheduler(**options, **http)]
    await asyncio.gather(*servers)
    print(f"\n{READY}{servers[0].address}", flush=True)
    if limit := options.get("memory_limit"):
        threading.Thread(target=_keep_within_memory, args=[limit * len(servers)], daemon=True).start()
    await asyncio.gather(*(server.finished() for server in servers))


def _main() -> None:
    request = json.loads(sys.stdin.readline())
    if parent := request.get("local_directory"):
        parent = Path(os.path.expandvars(parent)).expanduser()
        parent.mkdir(parents=True, exist_ok=True)
    folder = tempfile.mkdtemp(prefix="sweep-", dir=parent)
    threading.Thread(target=_end_with_driver, args=[folder], daemon=True).start()
    try:
        asyncio.run(_serve(request, folder))
    except Exception:
        traceback.print_exc()
    finally:
        _end(folder)


if __name__ == "__main__":
    _main()
