"""The presets on public data, and their reports, whole process."""

from pathlib import Path

import sweep
from scripts.benchmarks.processes import measure


def rows():
    for name in ("rbfn-vs-knn", "full", "bad-hubs"):
        store = f"store/{name}.zarr"
        run, report = measure("sweep", "run", name), measure("sweep", "report", store, "--out", name)
        yield {
            "preset": f"`{name}`",
            "cells": f"{sweep.status(store)['done'].sum():,}",
            "`run`, s": f"{run.seconds:.0f}",
            "`report`, s": f"{report.seconds:.0f}",
            "`index.html`, MB": f"{Path(name, 'index.html').stat().st_size / 1e6:.2f}",
        }
