"""The parent of the local workers: `python -m sweep.execution.clusters.worker FOLDER [SELECTOR...]`.

It imports and compiles once for all of them, reads the scheduler's address and their number from stdin, forks
them, and replaces any that ends.
"""

import asyncio
import gc
import os
import select
import shutil
import signal
import sys
import threading
import time
import traceback
from importlib import import_module

_EARLY_SECONDS = 3  # workers that keep ending so soon will never work


def _die_with_driver(folder: str) -> None:
    # The driver holds the other end of stdin, which closes however the driver ends.
    while os.read(0, 1):
        pass
    shutil.rmtree(folder, ignore_errors=True)
    os.killpg(0, signal.SIGKILL)


def _get_ready(folder: str, selectors: tuple[str, ...]) -> None:
    """A first compile takes long enough to outlive the driver. A timer watches, as a thread must not be forked."""
    hang_up = select.poll()
    hang_up.register(0, select.POLLHUP)
    signal.signal(signal.SIGALRM, lambda *_: _die_with_driver(folder) if hang_up.poll(0) else None)
    signal.setitimer(signal.ITIMER_REAL, 0.2, 0.2)
    gc.disable()
    import_module("sweep.execution.remote")
    import_module("sweep.kernels").warm_up(selectors)
    gc.freeze()
    gc.enable()
    signal.setitimer(signal.ITIMER_REAL, 0)


async def _serve(address: str, folder: str) -> None:
    from distributed import Worker

    async with Worker(
        address,
        nthreads=1,
        host="127.0.0.1",
        dashboard=False,
        dashboard_address="127.0.0.1:0",
        memory_limit=0,
        local_directory=f"{folder}/{os.getpid()}",  # in a common one, they queue for a lock
    ) as worker:
        await worker.finished()


def _fork_worker(address: str, folder: str) -> int:
    if pid := os.fork():
        return pid
    try:
        threading.Thread(target=_die_with_driver, args=[folder], daemon=True).start()
        asyncio.run(_serve(address, folder))
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def _main(folder: str, *selectors: str) -> int:
    _get_ready(folder, selectors)
    if not (order := sys.stdin.readline().split()):
        _die_with_driver(folder)
    address, n_workers, crashes = order[0], int(order[1]), 0
    born = {_fork_worker(address, folder): time.monotonic() for _ in range(n_workers)}
    while True:
        pid, status = os.wait()
        crashes = crashes + 1 if time.monotonic() - born.pop(pid) < _EARLY_SECONDS else 0
        if crashes > 10 * n_workers:
            code = os.waitstatus_to_exitcode(status)
            return code if code >= 0 else 128 - code
        born[_fork_worker(address, folder)] = time.monotonic()


if __name__ == "__main__":
    sys.exit(_main(*sys.argv[1:]))
