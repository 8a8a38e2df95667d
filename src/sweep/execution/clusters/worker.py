"""A worker of the local cluster: `python -m sweep.execution.clusters.worker ADDRESS FOLDER`."""

import asyncio
import os
import shutil
import signal
import sys
import threading


def _die_with_driver(folder: str) -> None:
    # The driver holds the other end of stdin, which closes however the driver ends.
    while os.read(0, 1):
        pass
    shutil.rmtree(folder, ignore_errors=True)
    os.killpg(0, signal.SIGKILL)


async def _serve(address: str, folder: str) -> None:
    from distributed import Worker

    async with Worker(
        address,
        nthreads=1,
        host="127.0.0.1",
        dashboard=False,
        dashboard_address="127.0.0.1:0",
        memory_limit=0,
        local_directory=folder,
    ) as worker:
        await worker.finished()


if __name__ == "__main__":
    threading.Thread(target=_die_with_driver, args=[sys.argv[2]], daemon=True).start()
    asyncio.run(_serve(*sys.argv[1:]))
