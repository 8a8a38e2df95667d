"""Methods on rows whose matrix of distances would not fit, beside the bare arithmetic or scikit-learn's search.

As `python -m scripts.benchmarks.without_matrix PEER ARGUMENT...` it is that peer, on all cores, without sweep.
"""

import os
import sys

import numpy as np

from scripts.benchmarks.processes import STORE, measure, run
from scripts.benchmarks.workloads import LARGE_REAL, clusters, normal, real, saved

CORES = len(os.sched_getaffinity(0))
TRAINING_SHARE, BAND = 0.9, 4096
SELECTORS = {"enn": 1.0, "cnn": 1.0, "fcnn": 1.0, "drop3": 1.0, "kmeans": 0.05}  # with their ratios


def training_rows():
    with np.load("data.npz") as data:
        n = round(TRAINING_SHARE * len(data["y"]))
        inputs, y = data["X"][:n], data["y"][:n]
    return (inputs - inputs.mean(axis=0)) / inputs.std(axis=0), y


def bare_network(n_centres):
    """For each core's split: distances by one product, ΦᵀΦ, ΦᵀY and Cholesky, with no check of the condition."""
    from scipy.linalg import blas, lapack

    inputs, y = training_rows()
    squares, ones = np.square(inputs).sum(axis=1), np.ones(len(y))
    left = np.column_stack([-2 * inputs, squares, ones])
    right = np.column_stack([inputs, ones, squares])[: int(n_centres)]
    for _ in range(CORES):
        gram, products = np.zeros((len(right), len(right)), order="F"), np.zeros(len(right))
        for top in range(0, len(y), BAND):
            band = blas.dgemm(1.0, right.T, left[top : top + BAND].T, trans_a=True)
            np.sqrt(np.abs(band, out=band), out=band)
            gram = blas.dsyrk(1.0, band, 1.0, gram, lower=True, overwrite_c=True)
            products += blas.dgemv(1.0, band, y[top : top + BAND])
        lapack.dposv(gram, products, lower=True)


def neighbour_graph():
    from sklearn.neighbors import NearestNeighbors

    NearestNeighbors(n_neighbors=3, algorithm="brute").fit(training_rows()[0]).kneighbors()


def measured(dataset, algorithm, ratio, n_splits):
    """The run's seconds, and the columns that both tables have."""
    import sweep

    spec = f"ratios = {ratio}\nsplits.repeats = {n_splits}\nalgorithms = [{{ {algorithm} }}]\n"
    ours = run(f"{spec}datasets = [{dataset}]", memory=True)
    cube = sweep.open(STORE)
    assert (cube["status"] == 1).all()
    return ours.seconds, {
        "algorithm": cube["algorithm"].item(),
        "prototypes": f"{cube['n_prototypes'].mean().item():,.0f}",
        "worker, MB": f"{ours.worker_mb:.0f}",
        "planned, MB": sweep.plan("spec.toml", STORE)["memory_mb"].max(),
        "seconds": f"{ours.seconds:.1f}",
    }


def networks():
    """`rbfn` on one split for each core, beside the bare products and Cholesky of as many. Whole process."""
    cases = [("200,000 × 20", normal(200_000, 20), 2_000, ""), ("50,000 × 20", normal(50_000, 20), 90, "")]
    cases += [(name, real(name), 2_000, "") for name in LARGE_REAL]
    cases.append(("california", real("california"), 1_000, ", c = 1.0"))  # too ill-conditioned for Cholesky
    algorithm = 'learner = "rbfn", selector = "random"'
    measured(saved(*normal(100, 4)), algorithm, 0.5, 1)  # compiles
    for name, (inputs, y), n_centres, params in cases:
        ratio = n_centres / round(TRAINING_SHARE * len(y))
        seconds, columns = measured(saved(inputs, y), algorithm + params, ratio, CORES)
        bare = measure(__name__, "bare_network", n_centres).seconds
        yield {"data": name, **columns, "bare, s": f"{bare:.1f}", "time over that": f"{seconds / bare:.2f}×"}


def selection():
    """1-NN after a selector on one split of 100,000 × 20, so on one core. scikit-learn's 3-NN graph has all cores."""
    inputs, classes, _ = clusters(100_000, 20)
    classes ^= np.random.default_rng(1).random(len(classes)) < 0.1
    run(
        f"ratios = [0.5, 1.0]\nsplits.repeats = 1\ndatasets = [{saved(inputs[:1000], classes[:1000])}]\n"
        f"algorithms = [{{ learner = 'knn', selector = {list(SELECTORS)} }}]"
    )  # compiles
    dataset = saved(inputs, classes)
    graph = measure(__name__, "neighbour_graph").seconds
    for name, ratio in SELECTORS.items():
        seconds, columns = measured(dataset, f'learner = "knn", k = 1, selector = "{name}"', ratio, 1)
        yield {**columns, "time over the graph's": f"{seconds / graph:.2f}×"}


if __name__ == "__main__":
    {"bare_network": bare_network, "neighbour_graph": neighbour_graph}[sys.argv[1]](*sys.argv[2:])
