"""kNN and the three hubness-aware regressors on 60,000 × 280 generated rows: 10 folds, 5 k, 7 noise settings."""

import numpy as np
from scipy.spatial.distance import cdist

import sweep
from scripts.benchmarks.processes import STORE, run
from scripts.benchmarks.workloads import counts, hub_spec, saved
from sweep.methods.space import Space

CHECKED = 300


def agreeing(inputs, y):
    """How many of one cell's last predictions equal those from SciPy's distances."""
    table = sweep.predictions(STORE, {"split": "r0-f0", "algorithm": "knn-k5", "noise": "none"})
    train = np.delete(np.arange(len(y)), table["row"])
    inputs = inputs[:, inputs[train].std(axis=0) > 0]
    inputs = inputs / inputs[train].std(axis=0)
    distances = cdist(inputs[table["row"][-CHECKED:]], inputs[train]).round(9)
    expected = y[train][distances.argsort(axis=1, kind="stable")[:, :5]].mean(axis=1)
    return np.isclose(table["predicted"][-CHECKED:], expected).sum()


def agreeing_graph(inputs):
    """The same for the training rows' neighbours among themselves, which the hubness-aware learners use."""
    scaled = inputs / np.maximum(inputs.std(axis=0), 1e-9)
    graph = Space(scaled, scaled[:0]).graph(np.arange(len(scaled)), 20)[0][:CHECKED]
    distances = cdist(scaled[:CHECKED], scaled).round(9)
    np.fill_diagonal(distances, np.inf)
    return (graph == distances.argsort(axis=1, kind="stable")[:, :20]).all(axis=1).sum()


def rows():
    data = counts(60_000, 280)
    measured = run(hub_spec(saved(*data)), memory=True)
    yield {
        "seconds": f"{measured.seconds:.0f}",
        "worker, MB": f"{measured.worker_mb:.0f}",
        "planned, MB": sweep.plan("spec.toml", STORE)["memory_mb"].max(),
        "driver, MB": f"{measured.driver_mb:.0f}",
        "predictions equal to brute force": f"{agreeing(*data)} of {CHECKED}",
        "rows of the graph likewise": f"{agreeing_graph(data[0])} of {CHECKED}",
    }
