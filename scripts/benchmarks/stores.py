"""Stores of awkward shapes. Each command is a process of its own, and the memory is that of its largest process."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

from scripts.benchmarks.processes import measure

# The keys of a spec, from the number of labels on their axis.
_AXES = {
    "datasets": lambda n: "[" + ", ".join(f'{{ path = "d{i}.csv", target = "y" }}' for i in range(n)) + "]",
    "splits": lambda n: f'{{ kind = "holdout", repeats = {n} }}',
    "ratios": lambda n: str([round(1 - i / 1000, 3) for i in range(n)]),
    "algorithms": lambda n: f'[{{ learner = "knn", selector = "random", k = {list(range(1, n + 1))} }}]',
    "noise": lambda n: (
        '[{ model = "none" }'
        + (f', {{ model = "uniform", rate = {[i / 1000 for i in range(1, n)]} }}]' if n > 1 else "]")
    ),
}
# Three specs, each long on its own axis: 1,491 cells in 19.9 million crossings.
CROSSED = [{"datasets": 100, "noise": 2}, {"splits": 500}, {"algorithms": 199, "splits": 4}]
_COMMANDS = [
    ["status"],
    ["query"],
    ["compare", "--reference", "knn-random-k1"],
    ["table"],
    ["robustness"],
    ["tradeoff"],
    ["copy", "--to", "copy.zarr"],
    ["report", "--out", "report", "--where", "dataset=d0,d1"],
]


def spec(**lengths):
    return "".join(f"{key} = {value(lengths.get(key, 1))}\n" for key, value in _AXES.items())


def write_data(n_datasets, n_rows=300, n_classes=3):
    for i in range(n_datasets):
        rng, y = np.random.default_rng(i), np.arange(n_rows) % n_classes
        inputs = rng.normal(size=(n_classes, 4))[y] + rng.normal(size=(n_rows, 4))
        frame = pd.DataFrame(inputs.round(3), columns=list("abcd")).assign(y=[f"c{code}" for code in y])
        frame.to_csv(f"d{i}.csv", index=False)


def _run(store, **lengths):
    Path("spec.toml").write_text(spec(**lengths))
    measured = measure("sweep", "run", "spec.toml", "--store", store, memory=True)
    return measured.seconds, max(measured.driver_mb, measured.worker_mb)


def _command(name, store, *options):
    """The system reports the peak when the process ends, which polling would miss in so short a one."""
    started, words = time.perf_counter(), [sys.executable, "-m", "sweep", name, store, *options]
    with Path("errors.txt").open("w") as errors:
        process = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"sweep {name} failed:\n{Path('errors.txt').read_text()}")
    return time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e6


def _row(described, store, command, seconds, peak):
    sizes = [path.stat().st_size for path in Path(store).rglob("*") if path.is_file()]
    on_disk = {"files": f"{len(sizes):,}", "MB on disk": f"{sum(sizes) / 1e6:.1f}"}
    return {"store": described, **on_disk, "command": command, "seconds": f"{seconds:.1f}", "peak MB": f"{peak:.0f}"}


def rows():
    write_data(100)
    described, store = "1,491 cells of three specs, in 19.9 million crossings", "crossed.zarr"
    runs = [_run(store, **lengths) for lengths in CROSSED]
    yield _row(described, store, "run, of the third", *runs[-1])
    for name, *options in _COMMANDS:
        yield _row("the same", store, " ".join([name, *options]), *_command(name, store, *options))

    _run("grown.zarr")
    for described, store in (("20,000 cells", "fresh.zarr"), ("the same, after a trial of one cell", "grown.zarr")):
        yield _row(described, store, "run", *_run(store, splits=1000, algorithms=20))

    write_data(1, n_rows=10_000, n_classes=1000)
    _run("classes.zarr", splits=2, algorithms=10)
    for metric in ("roc_auc", "brier"):
        measured = _command("query", "classes.zarr", "--metric", metric)
        yield _row("20 cells with 1,000 classes", "classes.zarr", f"query --metric {metric}", *measured)
