"""Small grids, and ways to run and compare them."""

import os
import shutil
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import xarray as xr

import sweep
from sweep.schema import DIMENSIONS, TIMES, USAGE

COMMAND = [sys.executable, "-m", "sweep"]
BOOKKEEPING = [*TIMES, *USAGE, "time_spent", "run", "failure", "skip_reason"]

SPEC = """\
ratios = [0.3, 1.0]
datasets = [{ path = "kinds.csv", target = "kind" }, { path = "sizes.csv", target = "size" }]
splits = { kind = "kfold", folds = 3 }
algorithms = [{ learner = "rbfn", selector = ["pam", "spam"] }, { learner = "knn", selector = "random", k = [1, 3] }]
noise = [{ model = "none" }, { model = ["gaussian", "hubness"], rate = 0.2 }]
"""


def frames(n=45):
    """A set with classes and one with numbers, from `Generator.random` alone, whose stream is frozen."""
    rng = np.random.Generator(np.random.PCG64(7))
    a, b, c, error = rng.random((4, n)).round(3)
    kind = np.array(["ash", "elm", "oak"])[np.minimum((a + b + error / 2) * 1.2, 2).astype(int)]
    inputs = pd.DataFrame({"a": a, "b": b, "c": c})
    return inputs.assign(kind=kind), inputs.assign(size=(10 * a + 5 * b * c + error).round(3))


def write_project(folder, n=45):
    kinds, sizes = frames(n)
    kinds.to_csv(folder / "kinds.csv", index=False)
    sizes.to_csv(folder / "sizes.csv", index=False)
    shutil.copy(Path(__file__).with_name("methods_beside.py"), folder / "own.py")
    (folder / "small.toml").write_text(SPEC)


def toml(**keys):
    """The small spec with some of its lines replaced or added."""
    lines = dict(line.split(" = ", 1) for line in SPEC.splitlines()) | keys
    return "".join(f"{key} = {value}\n" for key, value in lines.items())


def cli(*words, code=0, **options):
    done = subprocess.run([*COMMAND, *map(str, words)], capture_output=True, text=True, timeout=200, **options)
    assert done.returncode == code, done.stdout + done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def start(*words, **options):
    return subprocess.Popen(
        [*COMMAND, *map(str, words)], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
    )


def until(condition, seconds=90):
    """The first true value of `condition`. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return value


def peak_bytes(work):
    """One call may also pay for imports or for the growth of Python's own tables, so take the less of two."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def stays_under(n_bytes, work):
    return any(peak_bytes(work) < n_bytes for _ in range(2))


def n_done(store):
    return int(sweep.status(store)["done"].sum()) if Path(store).exists() else 0


def files(folder):
    return {os.path.relpath(path, folder): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def assert_same(store, reference, whole=True):
    """Every finished cell of `store` equals the reference's, rows included; with `whole`, none is missing."""
    cube, other = (
        sweep.open(own).drop_vars(BOOKKEEPING, errors="ignore").reset_coords(drop=True) for own in (store, reference)
    )
    if whole:
        assert dict(cube.sizes) == dict(other.sizes)
    cube = cube[list(other.data_vars)]  # a released cube lacks the variables that were added since
    other = other.sel({axis: cube[axis] for axis in DIMENSIONS})
    if not whole:
        finished = cube["status"] == 1
        cube, other = cube.where(finished), other.where(finished)
    xr.testing.assert_allclose(cube, other, rtol=1e-9)
    if (cube["status"] == 1).any():
        for table in (sweep.predictions, sweep.prototypes, sweep.corrupted):
            own, others = (table(s).set_index([*DIMENSIONS, "row"]).sort_index() for s in (store, reference))
            others = others[others.index.droplevel("row").isin(own.index.droplevel("row"))]
            pd.testing.assert_frame_equal(
                own, others[own.columns], rtol=1e-9, check_index_type=False, check_dtype=False
            )


def ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
