"""One study in which size is a result, shared by the tests of tables and of figures."""

import numpy as np
import pandas as pd

import sweep
from sweep.schema import DIMENSIONS
from tests.support import frames

DATASETS = ["kind45", "kind60"]
NOISY = "uniform-0.25"
# In `alternating`, no row has a neighbour of its own class, so ENN leaves nothing.
EMPTIED = "enn keeps no row"


def run_study(folder, client):
    for name in DATASETS:
        frames(int(name[4:]))[0].to_csv(folder / f"{name}.csv", index=False)
    spec = {
        "ratios": [0.2, 1.0],
        "datasets": [{"path": str(folder / f"{name}.csv"), "target": "kind"} for name in DATASETS],
        "splits": {"kind": "kfold", "folds": 3},
        "algorithms": [
            {"learner": "knn", "k": 1, "selector": ["none", "enn", "drop3", "pam", "kmeans"]},
            {"learner": "knn", "k": 1, "filter": "enn", "selector": ["pam", "random"]},
            {"learner": "knn", "k": 1, "filter": "rsp3", "selector": "random"},
            {"learner": "knn", "k": 1, "filter": "clean"},
            {"learner": "knn", "k": [1, 3], "filter": "sample", "filter_params": {"share": [0.3, 0.6]}},
            {"learner": "knn", "selector": "cnn", "tune": {"k": [1, 3]}},
            {"learner": "rbfn", "selector": "pam"},
        ],
        "noise": [{"model": "none"}, {"model": ["uniform", "boundary", "attribute"], "rate": 0.25}],
    }
    sweep.run(spec, folder / "sized.zarr", client)
    return folder / "sized.zarr"


def emptying_spec(folder):
    """Of one dataset on which `knn-filter_enn-k1` is skipped in every split, and one on which it runs."""
    rows = np.arange(40)
    pd.DataFrame({"x": rows + rows**2 / 1000, "kind": [f"c{i % 10}" for i in rows]}).to_csv(
        folder / "alternating.csv", index=False
    )
    frames(45)[0].to_csv(folder / "kind45.csv", index=False)
    return {
        "timed": True,
        "ratios": [1.0],
        "datasets": [{"path": str(folder / f"{name}.csv"), "target": "kind"} for name in ("alternating", "kind45")],
        "splits": {"kind": "kfold", "folds": 4},
        "algorithms": [
            {"learner": "knn", "k": 1, "filter": ["none", "enn"]},
            {"learner": "knn", "k": 1, "selector": "cnn"},
        ],
    }


def rows_by_cell(table):
    """From `sweep.prototypes` or `sweep.corrupted`."""
    return {cell: set(rows) for cell, rows in table.groupby(list(DIMENSIONS))["row"]}


def values_by_cell(store, metric, where=None):
    return sweep.cells(store, metric, where).set_index(list(DIMENSIONS))["value"].to_dict()
