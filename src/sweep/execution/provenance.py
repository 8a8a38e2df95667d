"""A run's entry in the cube's log."""

import platform
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import sweep
from sweep.grid import Grid
from sweep.trial.block import Design

_PACKAGES = ("numpy", "scipy", "numba", "scikit-learn", "dask", "distributed", "xarray", "zarr")


def run_entry(grid: Grid) -> dict[str, Any]:
    versions = {"sweep": sweep.__version__, "python": platform.python_version()}
    outside = {code.path: code.revision for code in Design.of(grid.spec).outside_code}
    return {
        "started": datetime.now(UTC).isoformat(timespec="milliseconds"),
        "name": grid.spec.name,
        "spec": grid.spec.content,
        "folder": str(grid.spec.folder),
        "versions": versions | outside | {package: version(package) for package in _PACKAGES},
        "fingerprints": {data.name: data.fingerprint for data in grid.datasets},
    }
