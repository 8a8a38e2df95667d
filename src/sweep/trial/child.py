"""The process that runs outside and timed code: `python -m sweep.trial.child DESCRIPTOR FOLDER`.

It reports each step as it starts, so that its parent knows which one hung or killed it.
"""

import fcntl
import gc
import os
import signal
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

from sweep import kernels
from sweep.trial.protocol import block_outcomes
from sweep.trial.steps import Steps


def _die_with_parent() -> None:
    """The parent holds the other end of stdin, which closes however the parent ends."""
    lifeline = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    # On Linux the kernel then ends the whole group, even if a method never lets go of the GIL.
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)

    def wait() -> None:
        os.read(lifeline, 1)
        os.killpg(0, signal.SIGKILL)

    threading.Thread(target=wait, daemon=True).start()


def _serve(parent: Connection) -> None:
    while True:
        shared, block, failures = parent.recv()
        if shared:
            data, design = shared
            if design.timeout:
                kernels.warm_up()
        for outcome in block_outcomes(data, design, block, Steps(failures, parent.send)):
            parent.send(outcome)


if __name__ == "__main__":
    _die_with_parent()
    gc.set_threshold(100_000)  # imports make many objects and little garbage
    with suppress(OSError):  # when memory runs out, Linux should pick this process and not the worker
        Path("/proc/self/oom_score_adj").write_text("1000")
    descriptor = int(sys.argv[1])
    os.set_inheritable(descriptor, False)
    sys.path.insert(0, sys.argv[2])
    with suppress(EOFError, ConnectionError):
        _serve(Connection(descriptor))
