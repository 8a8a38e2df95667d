"""The parent of the local workers: `python -m sweep.clusters.local.worker SCRATCH SOCKETS`.

It imports once for all of them, and reads lines from stdin: `compile METHOD...`, and last `join ADDRESS COUNT`. Then it
forks the workers, and replaces any that ends. An error that ends one of these processes is a line on stdout, for
the driver.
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
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from sweep.clusters.gpus import take_gpu

_EARLY_SECONDS = 3  # workers that keep ending so soon will never work


@contextmanager
def _exiting_on_error(to_driver: int) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        try:
            reason = error.__cause__ or error  # Dask's own says only that the worker failed to start
            text = " ".join(f"{type(reason).__name__}: {reason}".split())
            os.write(to_driver, f"{text[:500]}\n".encode(errors="replace"))
        finally:
            os._exit(1)


def _exit_with_driver(folders: list[str]) -> None:
    # The driver holds the other end of stdin, which closes however the driver ends.
    while os.read(0, 1):
        pass
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)
    os.killpg(0, signal.SIGKILL)


def _get_ready(folders: list[str]) -> tuple[str, int, bool]:
    """Returns the scheduler's address, the number of workers, and whether each is to fork a child for outside code.

    A first compile takes long enough to outlive the driver. A timer watches, as a thread must not be forked.
    """
    hang_up = select.poll()
    hang_up.register(0, select.POLLHUP)
    signal.signal(signal.SIGALRM, lambda *_: _exit_with_driver(folders) if hang_up.poll(0) else None)
    signal.setitimer(signal.ITIMER_REAL, 0.2, 0.2)
    gc.disable()
    import_module("sweep.trial.isolation")
    import_module("sweep.clusters.local.sockets")
    warm_up = import_module("sweep.chain.settings").warm_up
    warm_up([])
    has_outside_code = False
    while (request := sys.stdin.readline().split())[:1] == ["compile"]:
        warm_up(request[1:])
        if has_outside_code := has_outside_code or "sklearn" in request:
            import_module("sklearn.base")
    if not request:
        _exit_with_driver(folders)
    gc.freeze()
    gc.enable()
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    _, address, n_workers = request
    return address, int(n_workers), has_outside_code


async def _serve(address: str, scratch: str) -> None:
    from sweep.clusters.local.sockets import PrivateWorker

    folder = f"{scratch}/{os.getpid()}"  # in a common one, they queue for a lock
    async with PrivateWorker(address, nthreads=1, memory_limit=0, local_directory=folder) as worker:
        await worker.finished()


def _main(to_driver: int, scratch: str, sockets: str) -> int:
    folders = [sockets, scratch]
    (address, n_workers, has_outside_code), crashes = _get_ready(folders), 0
    workers: dict[int, tuple[int, float]] = {}  # by process id: the worker's number, and when it started

    def fork_worker(number: int) -> None:
        if pid := os.fork():
            workers[pid] = number, time.monotonic()
            return
        with _exiting_on_error(to_driver):
            take_gpu(number)
            if has_outside_code:
                import_module("sweep.trial.isolation").fork_first_child(scratch)
            threading.Thread(target=_exit_with_driver, args=[folders], daemon=True).start()
            asyncio.run(_serve(address, scratch))
        os._exit(0)

    for number in range(n_workers):
        fork_worker(number)
    while True:
        pid, status = os.wait()
        number, started_at = workers.pop(pid)
        crashes = crashes + 1 if time.monotonic() - started_at < _EARLY_SECONDS else 0
        if crashes > 10 * n_workers:
            code = os.waitstatus_to_exitcode(status)
            return code if code >= 0 else 128 - code
        fork_worker(number)


if __name__ == "__main__":
    errors = os.dup(1)
    os.set_blocking(errors, False)  # the driver reads them only at the end
    os.dup2(2, 1)
    with _exiting_on_error(errors):
        code = _main(errors, *sys.argv[1:])
    sys.exit(code)
