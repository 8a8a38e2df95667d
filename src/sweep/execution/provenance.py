"""A run's entry in the cube's log."""

import platform
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import sweep
from sweep.grid import Grid
from sweep.methods.outside.revisions import PYTHON
from sweep.trial.block import Design

_PACKAGES = ("numpy", "scipy", "numba", "scikit-learn", "dask", "distributed", "xarray", "zarr")


def run_entry(grid: Grid) -> dict[str, Any]:
    versions = {"sweep": sweep.__version__, "python": platform.python_version()}
    outside: dict[str, str] = {}
    for code in Design.of(grid.spec).outside_code:
        outside |= code.fingerprint.packages | ({} if code.by_value else {code.path: code.revision})
    outside.pop(PYTHON, None)  # which `versions` has in full
    return {
        "started": datetime.now(UTC).isoformat(timespec="milliseconds"),
        "name": grid.spec.name,
        "spec": grid.spec.content,
        "folder": str(grid.spec.folder),
        "versions": versions | outside | {package: version(package) for package in _PACKAGES},
        "asked": {axis: [label["label"] for label in labels] for axis, labels in grid.labels.items()},
        "fingerprints": {data.name: data.fingerprint for data in grid.datasets},
    }
