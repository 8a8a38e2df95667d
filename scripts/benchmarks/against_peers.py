"""Whole grids, by sweep and by the programs in peers.py."""

import numpy as np

import sweep
from scripts.benchmarks.processes import STORE, measure, median_seconds, run
from scripts.benchmarks.workloads import CLASSES, hub_spec, keel_spec

PARTS = ["careful", "xyzpy"]


def grid(peers, scale, cpu):
    """12,000 cells on the KEEL sets, whole process. The mean accuracy shows that all do the same work."""
    if scale != 1:
        raise SystemExit("error: grid has only one size.")
    ours = np.median([run(keel_spec()).spent(cpu) for _ in range(6)][1:])

    def row(name, seconds, accuracy):
        return {
            "program": name,
            "seconds": f"{seconds:.1f}",
            "sweep's speed": f"{seconds / ours:.1f}×",
            "mean accuracy": f"{accuracy:.3f}",
        }

    yield row("sweep", ours, sweep.open(STORE)["accuracy"].mean().item())
    for name in peers:
        seconds = measure("scripts.benchmarks.peers", name).spent(cpu)
        yield row(name, seconds, np.load(f"{name}.npy").reshape(12, -1)[: len(CLASSES)].mean())


def hubs():
    """winequality-white, 10 folds, 5 values of k, 7 noise settings, whole process."""
    ours = median_seconds(lambda: run(hub_spec('{ name = "winequality-white", duplicates = "keep" }')))
    theirs = median_seconds(lambda: measure("scripts.benchmarks.peers", "knn"))
    tuned = median_seconds(lambda: measure("scripts.benchmarks.peers", "tuned"))
    mse = sweep.open(STORE)["mse"]
    for name, seconds, cells, error in (
        ("scikit-learn: kNN alone", theirs, np.load("knn.npy").size, np.load("knn.npy").mean()),
        (
            "the same by brute force, all noise in one fit",
            tuned,
            np.load("tuned.npy").size,
            np.load("tuned.npy").mean(),
        ),
        ("sweep: all four learners", ours, mse.size, mse.where(mse["learner"] == "knn").mean().item()),
    ):
        yield {
            "program": name,
            "cells": cells,
            "seconds": f"{seconds:.1f}",
            "share of scikit-learn's time": f"{seconds / theirs:.2f}",
            "kNN's mean MSE": f"{error:.3f}",
        }
