"""Timing whole processes, and reading their peak memory."""

import ctypes
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

STORE = "cube.zarr"
_PR_SET_CHILD_SUBREAPER = 36


class Measured(NamedTuple):
    seconds: float
    driver_mb: float
    worker_mb: float  # of the largest
    cpu_seconds: float  # of the process and all its descendants

    def spent(self, cpu):
        return self.cpu_seconds if cpu else self.seconds


def _cpu_of_children():
    return sum(os.times()[2:4])


def measure(module, *arguments, memory=False):
    # Workers that outlive their parent become children of this process, so that their CPU time counts too.
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1)
    others, cpu = set(psutil.Process().children()), _cpu_of_children()
    peaks, started = {}, time.perf_counter()
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen([sys.executable, "-m", module, *map(str, arguments)], stdout=log, stderr=log)
        while memory and process.poll() is None:
            with suppress(psutil.Error, OSError):
                for pid in (
                    process.pid,
                    *(child.pid for child in psutil.Process(process.pid).children(recursive=True)),
                ):
                    if peak := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()):
                        peaks[pid] = int(peak[1]) * 1024 / 1e6
            time.sleep(0.1)
        if process.wait():
            log.seek(0)
            sys.exit(f"{module} failed:\n{log.read()}")
    seconds = time.perf_counter() - started
    psutil.wait_procs(set(psutil.Process().children(recursive=True)) - others, timeout=5)
    return Measured(seconds, peaks.pop(process.pid, 0), max(peaks.values(), default=0), _cpu_of_children() - cpu)


def run(spec, *options, memory=False):
    """`sweep run` of a spec, given as TOML text, into a new store."""
    Path("spec.toml").write_text(spec)
    shutil.rmtree(STORE, ignore_errors=True)
    return measure("sweep", "run", "spec.toml", "--store", STORE, *options, memory=memory)


def median_seconds(work, repeats=3):
    """After one run that fills the caches."""
    return statistics.median([work().seconds for _ in range(1 + repeats)][1:])
