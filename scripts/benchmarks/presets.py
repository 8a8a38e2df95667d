"""The presets that take less than a few minutes, and their reports, whole process."""

from scripts.benchmarks.processes import measure


def rows():
    for name in ("rbfn-vs-knn", "full"):
        yield {"command": f"`sweep run {name}`", "seconds": f"{measure('sweep', 'run', name).seconds:.1f}"}
    seconds = measure("sweep", "report", "store/rbfn-vs-knn.zarr", "--out", "report").seconds
    yield {"command": "`sweep report` of `rbfn-vs-knn`", "seconds": f"{seconds:.1f}"}
