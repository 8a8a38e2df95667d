"""The process that runs outside and timed code: `python -m sweep.trial.child PIPE STEP FOLDER`.

It notes each step in the file of descriptor STEP, so that its parent can see which one hung or killed it.
"""

import fcntl
import gc
import os
import pickle
import select
import shutil
import sys
import time
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NoReturn

from sweep.arrays import SparseRows
from sweep.chain.settings import SPARSE_KERNELS, methods_of, warm_up
from sweep.plugins.opened import Watch
from sweep.plugins.sources import Copies
from sweep.trial.block import SplitRows
from sweep.trial.breakpoints import breakpoints_refused
from sweep.trial.causes import cause_of
from sweep.trial.compute import block_outcomes
from sweep.trial.process_group import end_group
from sweep.trial.steps import Exhausted, MachineTrouble, Step
from sweep.trial.usage import METER, ChildMeter

_TENDING_SECONDS = 0.1


def _die_with_parent(parent: Connection, folder: str) -> None:
    """The parent holds the other end of stdin, which closes however the parent ends.

    A process waits for that, since a thread would never wake under a method that keeps the GIL.
    """
    METER.child = meter = ChildMeter()
    meter.tender = os.fork()
    if not meter.tender:
        try:
            parent.close()
            meter.tender = os.getpid()
            while not select.select([0], [], [], _TENDING_SECONDS)[0]:
                meter.tend()
            shutil.rmtree(folder, ignore_errors=True)
            end_group(os.getpgrp())
        finally:
            os._exit(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)


def _share_threads_among_jobs() -> None:
    """Each of joblib's processes would inherit all of this one's threads."""
    import joblib

    joblib.register_parallel_backend("loky", partial(joblib.parallel.BACKENDS["loky"], inner_max_num_threads=1))


def _serve(parent: Connection, step_file: int) -> None:
    watch: Watch | None = None

    def report(step: Step | None) -> None:
        if watch and step:
            watch.step = step.name
        os.pwrite(step_file, pickle.dumps((time.monotonic(), step)), 0)

    while True:
        shared, block, failures = parent.recv()
        if shared:
            data, design = shared
            watch = watch or (Watch(design.outside_code) if design.outside_code else None)
            if design.timeout:
                warm_up([data.distance, *(method.name for method in methods_of(design.algorithms, design.noises))])
                if isinstance(data.inputs, SparseRows):
                    warm_up([SPARSE_KERNELS])
        rows = SplitRows.of(data, design.splitter, block.split)
        for outcome in block_outcomes(
            rows, design, block.todo, failures, report, block.only_diagnostics, block.patience
        ):
            if watch and watch.has_news():
                parent.send(dict(watch.files))
            parent.send(outcome)


def _main(descriptor: int, step_file: int, folder: str) -> NoReturn:
    os.set_inheritable(descriptor, False)
    fcntl.fcntl(1, fcntl.F_SETFL, os.O_APPEND)  # for the file is emptied after each step
    parent = Connection(descriptor)
    try:
        _die_with_parent(parent, folder)
        gc.set_threshold(100_000)  # imports make many objects and little garbage
        with suppress(OSError):  # when memory runs out, Linux should pick this process and not the worker
            Path("/proc/self/oom_score_adj").write_text("1000")
        sys.path.insert(0, folder)
        sys.meta_path.insert(0, Copies(folder, parent.recv()))
        if os.environ["OMP_NUM_THREADS"] != "1":
            _share_threads_among_jobs()
        with breakpoints_refused():
            _serve(parent, step_file)
    except Exception as error:
        known = isinstance(error, Exhausted | MachineTrouble)
        with suppress(ConnectionError):
            parent.send(error if known else MachineTrouble(cause_of("", error).error))
    os._exit(0)  # without waiting for a method's threads


def serve_as_fork(descriptor: int, step_file: int, folder: str) -> NoReturn:
    """In the place of the program that `Popen` would start next. Closing the other files tells it of success."""
    for number in {int(path.name) for path in Path("/dev/fd").iterdir()} - {0, 1, 2, descriptor, step_file}:
        os.closerange(number, number + 1)  # which ignores that of the listing, closed by now
    gc.enable()
    try:
        _main(descriptor, step_file, folder)
    finally:
        os._exit(1)


if __name__ == "__main__":
    _main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3])
