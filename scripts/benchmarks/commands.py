"""What a user waits for at the command line."""

import os
from pathlib import Path
from unittest.mock import patch

import sweep
from scripts.benchmarks.processes import STORE, measure, median_seconds, run
from scripts.benchmarks.workloads import keel_spec

TEN_CELLS = 'datasets = [{ name = "iris" }]\nalgorithms = [{ learner = "knn" }]'


def startup():
    """Fixed costs, whole process."""
    run(keel_spec())
    seconds = {
        "`sweep --help`": median_seconds(lambda: measure("sweep", "--help"), 5),
        "`sweep run` with all 12,000 cells done": median_seconds(
            lambda: measure("sweep", "run", "spec.toml", "--store", STORE)
        ),
        "`sweep run` of ten cells": median_seconds(lambda: run(TEN_CELLS), 5),
    }
    with patch.dict(os.environ, NUMBA_CACHE_DIR=str(Path("kernels").absolute())):
        for i, name in enumerate(("`sweep run demo`, the first time, compiling", "`sweep run demo` after that")):
            seconds[name] = measure("sweep", "run", "demo", "--store", f"demo{i}.zarr").seconds
    for name, value in seconds.items():
        yield {"command": name, "seconds": f"{value:.2f}"}


def presets():
    """The presets on public data, and their reports, whole process."""
    for name in ("rbfn-vs-knn", "full", "bad-hubs", "selection", "hubness-reduction"):
        store = f"store/{name}.zarr"
        ran, reported = measure("sweep", "run", name), measure("sweep", "report", store, "--out", name)
        yield {
            "preset": f"`{name}`",
            "cells": f"{sweep.status(store)['done'].sum():,}",
            "`run`, s": f"{ran.seconds:.0f}",
            "`report`, s": f"{reported.seconds:.0f}",
            "`index.html`, MB": f"{Path(name, 'index.html').stat().st_size / 1e6:.2f}",
        }
