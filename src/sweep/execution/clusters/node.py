"""What the SSH launcher runs on a host.

`node receive` stores the key that comes on stdin. `node serve KEY_FILE …` stands in for Python in the command of
Dask's SSH launcher, which on its own would show the key in the process list, and leave its processes running if
the driver is killed.
"""

import asyncio
import json
import os
import select
import shutil
import sys
import tempfile
import threading
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

import psutil

from sweep.execution.clusters.environment import LAUNCHED_WORKER

# For a driver whose machine vanishes without closing the connection.
_SILENT_DRIVER_SECONDS = 600


def _receive() -> None:
    handle, name = tempfile.mkstemp(prefix="sweep-key-")
    with os.fdopen(handle, "w") as file:
        file.write(sys.stdin.read())
    # The third field is this host's address, on the network by which the driver came.
    reached_at = os.environ.get("SSH_CONNECTION", "").split()[2:3]
    print("\n" + json.dumps({"key_file": name, "address": next(iter(reached_at), None)}))


def _end(folder: str) -> NoReturn:
    """Workers keep nothing, so they are killed, with any process they started."""
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            # That one ends on its own, after removing the workers' semaphores.
            if "multiprocessing.resource_tracker" not in " ".join(child.cmdline()):
                child.kill()
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


def _end_with_driver(folder: str) -> None:
    try:
        while select.select([0], [], [], _SILENT_DRIVER_SECONDS)[0] and os.read(0, 1024):
            pass
    finally:
        _end(folder)


async def _run(spec: dict[str, Any], scheduler: str, pem: str | None, folder: str, report: int) -> None:
    from distributed import Nanny, Scheduler
    from distributed.comm.addressing import get_address_host, unparse_host_port
    from distributed.utils import get_ip

    from sweep.execution.clusters.keys import security_of

    servers: list[Any]
    if "cls" in spec:
        servers = [Scheduler(**spec["opts"], security=security_of(pem))]
    else:
        options = spec["0"]["opts"]
        name = options.pop("name")
        if not options["interface"]:  # or else a worker listens on all of them
            options["host"] = unparse_host_port(get_ip(get_address_host(scheduler)))
        options |= {"local_directory": folder, "security": security_of(pem)}
        servers = [Nanny(scheduler, name=f"{name}-{number}", **options) for number in spec]
    await asyncio.gather(*servers)
    for server in servers:
        os.write(report, f"{'Scheduler' if 'cls' in spec else 'worker'} at: {server.address}\n".encode())
    await asyncio.gather(*(server.finished() for server in servers))


def _serve(key_file: str, *dask_arguments: str) -> None:
    pem = Path(key_file).read_text() or None
    Path(key_file).unlink()
    *_, scheduler, _, text = dask_arguments
    spec = json.loads(text)
    parent = None if "cls" in spec else spec["0"]["opts"].get("local_directory")
    # Dask's launcher reads stderr for addresses, and takes a blank line for failure. All else goes to stdout.
    report = os.dup(2)
    os.dup2(1, 2)
    if parent:
        parent = Path(os.path.expandvars(parent)).expanduser()
        parent.mkdir(parents=True, exist_ok=True)
    folder = tempfile.mkdtemp(prefix="sweep-", dir=parent)
    os.environ.update(LAUNCHED_WORKER)
    threading.Thread(target=_end_with_driver, args=[folder], daemon=True).start()
    try:
        asyncio.run(_run(spec, scheduler, pem, folder, report))
    except Exception:
        traceback.print_exc()
    finally:
        _end(folder)


if __name__ == "__main__":
    if sys.argv[1] == "receive":
        _receive()
    else:
        _serve(*sys.argv[2:])
