"""Code that does not repeat itself is named, at a bounded cost."""

import warnings
from pathlib import Path

import pytest

import sweep
from tests.support import cli

SIZES = {"datasets": [{"path": "sizes.csv", "target": "size"}], "splits": {"kind": "kfold", "folds": 3}}
FICKLE = """
import time
import numpy as np

CALLS = []

def unseeded(y): return np.random.default_rng().permutation(len(y))[:9]
def seeded(y, rng): return rng.permutation(len(y))[:9]
def jitter(y, rate): return y + np.random.default_rng().normal(size=len(y))
def drifting(A, B): return np.abs(A[:, :1] - B[:, :1].T) * (CALLS.append(len(A) > 1) or sum(CALLS))

class Clock:
    def fit(self, X, y): self.now = time.time_ns() % 10**6
    def predict(self, X): return np.full(len(X), self.now)
    def transform(self, X): return X * self.now

def slow(y):
    time.sleep(0.3)
    return range(5 + (CALLS.append(1) or len(CALLS)))

def logging(y):
    with open("calls.txt", "a") as file:
        file.write(".")
    return range(9)
"""


def remarked(store):
    labels = sweep.open(store).attrs["labels"]
    return {one["label"] for axis in ("algorithm", "noise") for one in labels[axis] if one.get("remarks")}


@pytest.mark.slow
def test_each_kind_is_named_by_the_run_and_by_tables_until_its_code_changes(project, client):
    Path("fickle.py").write_text(FICKLE)
    algorithms = [
        {"name": "learner", "learner": "fickle:Clock"},
        {"name": "selector", "learner": "dummy", "selector": "fickle:unseeded"},
        {"name": "distance", "learner": "knn", "space": {"distance": "fickle:drifting"}},
        {"name": "fine", "learner": "knn", "selector": "fickle:seeded"},
    ]
    spec = SIZES | {"algorithms": algorithms, "noise": [{"model": "none"}, {"model": "fickle:jitter", "rate": 0.1}]}
    with pytest.warns(sweep.SweepWarning) as caught:
        sweep.run(spec, "cube.zarr", client)
    named = [str(warning.message).split()[0] for warning in caught if "does not repeat" in str(warning.message)]
    assert sorted(named) == ["fickle:Clock", "fickle:drifting", "fickle:jitter", "fickle:unseeded"]
    kinds = {"learner", "selector", "distance", "fickle.jitter"}
    assert {label.partition("-")[0] for label in remarked("cube.zarr")} == kinds

    sweep.run(spec, "cube.zarr", client)
    done = cli("query", "cube.zarr")
    assert (done.stdout + done.stderr).count("fickle:unseeded does not repeat itself") == 1
    sweep.copy("cube.zarr", to="copy.zarr")
    assert remarked("copy.zarr") == remarked("cube.zarr")

    Path("fickle.py").write_text(FICKLE.replace("default_rng().perm", "default_rng(0).perm"))
    with warnings.catch_warnings(action="ignore"):
        sweep.run(spec, "cube.zarr", client, recompute=True)
    assert {label.partition("-")[0] for label in remarked("cube.zarr")} == kinds - {"selector"}


def test_a_slow_call_and_one_that_writes_are_made_once(project, client):
    spec = SIZES | {"algorithms": {"learner": "knn", "selector": ["fickle:slow", "fickle:logging"]}}
    Path("fickle.py").write_text(FICKLE.replace("calls.txt", str(project / "calls.txt")))
    cube = sweep.run(spec, "cube.zarr", client)
    assert cube["n_prototypes"].max() == 9 and Path("calls.txt").read_text() == "..."
    assert sorted(cube["n_prototypes"].isel(algorithm=0).values.ravel()) == [6, 7, 8]
