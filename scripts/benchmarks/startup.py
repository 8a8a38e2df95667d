"""Fixed costs, whole process."""

import os
from pathlib import Path
from unittest.mock import patch

from scripts.benchmarks.grids import keel_spec
from scripts.benchmarks.processes import STORE, measure, median_seconds, run


def rows():
    run(keel_spec())
    seconds = {
        "`sweep --help`": median_seconds(lambda: measure("sweep", "--help"), 5),
        "`sweep run` with all 12,000 cells done": median_seconds(
            lambda: measure("sweep", "run", "spec.toml", "--store", STORE)
        ),
    }
    with patch.dict(os.environ, NUMBA_CACHE_DIR=str(Path("kernels").absolute())):
        for i, name in enumerate(("`sweep run demo`, the first time, compiling", "`sweep run demo` after that")):
            seconds[name] = measure("sweep", "run", "demo", "--store", f"demo{i}.zarr").seconds
    for name, value in seconds.items():
        yield {"command": name, "seconds": f"{value:.2f}"}
