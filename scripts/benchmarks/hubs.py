"""winequality-white, 10 folds, 5 values of k, 7 noise settings, whole process."""

import numpy as np

import sweep
from scripts.benchmarks.grids import hub_spec
from scripts.benchmarks.processes import STORE, measure, median_seconds, run


def rows():
    ours = median_seconds(lambda: run(hub_spec('{ name = "winequality-white" }')))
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
