"""Timing whole processes, and reading their peak memory."""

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


class Measured(NamedTuple):
    seconds: float
    driver_mb: float
    worker_mb: float  # of the largest


def measure(module, *arguments, memory=False):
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
    return Measured(time.perf_counter() - started, peaks.pop(process.pid, 0), max(peaks.values(), default=0))


def run(spec, *options, memory=False):
    """`sweep run` of a spec, given as TOML text, into a new store."""
    Path("spec.toml").write_text(spec)
    shutil.rmtree(STORE, ignore_errors=True)
    return measure("sweep", "run", "spec.toml", "--store", STORE, *options, memory=memory)


def median_seconds(work, repeats=3):
    """After one run that fills the caches."""
    return statistics.median([work().seconds for _ in range(1 + repeats)][1:])
