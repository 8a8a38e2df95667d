"""PAM and SPAM against `kmedoids.fasterpam`: one thread, the same matrix, the same random start."""

import time

import kmedoids
import numpy as np
from sklearn.neighbors import NearestNeighbors

import sweep
from scripts.benchmarks import workloads
from scripts.benchmarks.processes import STORE, run
from sweep import kernels
from sweep.chain.settings import warm_up
from sweep.kernels import kinds

SIZES = {1_000: 9, 3_000: 3, 10_000: 1}  # rows, and repeats
RATIOS = (0.05, 0.2, 0.5, 0.8)


def timed(function, *args, **options):
    started = time.process_time()
    result = function(*args, **options)
    return result, time.process_time() - started


def loss(distances, medoids):
    return distances[medoids].min(axis=0).sum()


def problem(n, rng):
    """Ten overlapping clusters in ten dimensions, with five classes and a number that depend on them."""
    cluster = rng.integers(10, size=n)
    inputs = rng.normal(size=(10, 10))[cluster] + rng.normal(size=(n, 10))
    return (
        kernels.pairwise(kinds.EUCLIDEAN, inputs, inputs),
        cluster % 5,
        inputs[:, :3].sum(axis=1) + rng.normal(size=n),
    )


def one_trial(distances, classes, numbers, start):
    # Column order is several times faster for it.
    theirs, their_time = timed(kmedoids.fasterpam, distances.T, start.copy(), n_cpu=1)
    ours, our_time = timed(kernels.pam_swap, distances, start)
    spam_times = [timed(kernels.spam_swap, distances, y, ours)[1] for y in (classes, numbers)]
    return their_time, our_time, *spam_times, loss(distances, ours), loss(distances, theirs.medoids)


def rows():
    rng = np.random.default_rng(0)
    one_trial(*problem(50, rng), np.arange(5))
    for n, repeats in SIZES.items():
        data = problem(n, rng)
        for ratio in RATIOS:
            trials = [one_trial(*data, rng.permutation(n)[: round(ratio * n)]) for _ in range(repeats)]
            theirs, pam, classes, numbers, our_loss, their_loss = np.mean(trials, axis=0)
            yield {
                "n": n,
                "ratio": ratio,
                "FasterPAM, s": f"{theirs:.3g}",
                "PAM's speed": f"{theirs / pam:.1f}×",
                "PAM's loss": f"{our_loss / their_loss - 1:+.2%}",
                "SPAM's time, classes": f"{classes / theirs:.2f}×",
                "SPAM's time, numbers": f"{numbers / theirs:.2f}×",
            }


def standardised(inputs):
    return (inputs - inputs.mean(axis=0)) / inputs.std(axis=0)


def brute_graph_seconds(inputs):
    started = time.perf_counter()
    NearestNeighbors(n_neighbors=64, algorithm="brute", n_jobs=-1).fit(standardised(inputs)).kneighbors()
    return time.perf_counter() - started


def large():
    """kNN on the medoids of one split, whole process, against scikit-learn's brute 64-NN graph of the training rows."""
    inputs, _, numbers = workloads.clusters(111_112, 20)  # of which 100,000 train
    sets = [("clusters", inputs, numbers, [("pam", 0.2), ("spam", 0.2), ("pam", 0.05)])]
    sets += [(name, *workloads.real(name), [("spam", 0.2)]) for name in workloads.LARGE_REAL]
    warm_up(["pam", "spam"])
    for name, inputs, y, cases in sets:
        n_train = int(0.9 * len(y))
        dataset, their_time = workloads.saved(inputs, y), brute_graph_seconds(inputs[:n_train])
        for selector, ratio in cases:
            spec = f"""
ratios = {ratio}
datasets = [{dataset}]
splits = {{ repeats = 1, test_size = 0.1 }}
algorithms = [{{ learner = "knn", selector = "{selector}" }}]
"""
            measured = run(spec, memory=True)
            yield {
                "data": name,
                "training rows": f"{n_train:,}",
                "selector": selector,
                "ratio": ratio,
                "seconds": f"{measured.seconds:.1f}",
                "scikit-learn's graph, s": f"{their_time:.1f}",
                "time over the graph's": f"{measured.seconds / their_time:.2f}×",
                "worker, MB": f"{measured.worker_mb:.0f}",
                "planned, MB": sweep.plan("spec.toml", STORE)["memory_mb"].max(),
            }
