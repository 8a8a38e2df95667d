"""PAM and SPAM against `kmedoids.fasterpam`: one thread, the same matrix, the same random start."""

import time

import kmedoids
import numpy as np

from sweep import kernels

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
    return kernels.euclidean(inputs, inputs), cluster % 5, inputs[:, :3].sum(axis=1) + rng.normal(size=n)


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
