"""Everyday jobs, by `sweep run` with its defaults and by a few lines of the usual library, on the same splits.

Whole processes on all cores. sweep runs twice, and the faster run counts, since the first may compile. The scores can
differ where votes tie, and where each program draws its own folds for tuning.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

import sweep
from scripts.benchmarks.processes import STORE, measure, run
from scripts.benchmarks.workloads import classes, walks

FOLDS, GIVEN = 'kind = "kfold", folds = 5', 'kind = "given"'
KNN, NEAREST = 'learner = "knn", k = 5', 'learner = "knn", k = 1'
SAME_SCORE = 0.01


class Job(NamedTuple):
    """Its peer has the same name in ordinary_peers.py."""

    work: str
    data: Callable  # from the number of rows to inputs and classes
    n_rows: int
    algorithm: str
    target: float  # for sweep's speed over the peer's
    dataset: str = ""
    splits: str = FOLDS
    n_holdouts: int = 0  # if these are many, `--scale` changes their number, and not that of the rows


def embeddings(n):
    inputs, y = classes(n, 768)
    return inputs.astype(np.float32), y


JOBS = {
    "few-inputs": Job("5-NN, {n} × 4", partial(classes, p=4), 200_000, KNN, 2),
    "million-rows": Job("5-NN, {n} × 4", partial(classes, p=4), 1_000_000, KNN, 2),
    "cosine": Job(
        "cosine 5-NN, {n} × 768 in float32", embeddings, 20_000, KNN, 3, 'distance = "cosine", scale = "none"'
    ),
    "wide": Job("5-NN, {n} × 768 in float32", embeddings, 20_000, KNN, 3),
    "manhattan": Job("Manhattan 5-NN, {n} × 50", partial(classes, p=50), 15_000, KNN, 2, 'distance = "manhattan"'),
    "dtw-window": Job(
        "1-NN by DTW, {n} × 256, half of them tested, window 25",
        walks,
        1_500,
        NEAREST,
        5,
        'distance = "dtw", window = 25',
        GIVEN,
    ),
    "dtw": Job("the same without a window, {n} × 256", walks, 600, NEAREST, 5, 'distance = "dtw"', GIVEN),
    "dtw-unequal": Job(
        "the same with lengths from 128 to 256",
        partial(walks, shortest=128),
        600,
        NEAREST,
        1,
        'distance = "dtw"',
        GIVEN,
    ),
    "transform": Job(
        "PCA to 5 and 20, then `linear`, {n} × 60",
        partial(classes, p=60),
        30_000,
        'learner = "linear", space.transform = "sklearn.decomposition.PCA", '
        "space.transform_params.n_components = [5, 20]",
        1.2,
    ),
    "cheap-fits": Job(
        "`GaussianNB`, 3 settings × {holdouts} splits, {n} × 10",
        partial(classes, p=10),
        500,
        'learner = "sklearn.naive_bayes.GaussianNB", var_smoothing = [1e-9, 1e-3, 1e-1]',
        1.5,
        splits='kind = "holdout", repeats = {holdouts}',
        n_holdouts=1_000,
    ),
    "tuning": Job(
        "`knn` tuned over six k, {n} × 30",
        partial(classes, p=30),
        10_000,
        'learner = "knn", tune.k = [1, 3, 5, 9, 15, 25]',
        3.2,
    ),
}
PARTS = list(JOBS)


def spec_of(job, n, holdouts):
    inputs, y = job.data(n)
    np.savez("data", X=inputs, y=y)
    files = 'path = "data.npz"'
    if job.splits == GIVEN:
        np.savez("train", X=inputs[: n // 2], y=y[: n // 2])
        np.savez("test", X=inputs[n // 2 :], y=y[n // 2 :])
        files = 'path = "train.npz", test_path = "test.npz"'
    dataset = ", ".join(filter(None, [files, 'task = "classification"', job.dataset]))
    splits = job.splits.format(holdouts=holdouts)
    return f"datasets = [{{ {dataset} }}]\nsplits = {{ {splits} }}\nalgorithms = [{{ {job.algorithm} }}]\n"


def save_splits(cube, n):
    """For the peer, as a mask of the test rows for each."""
    tested = sweep.predictions(STORE, {"algorithm": cube["algorithm"].values[0]})
    is_test = np.zeros((cube.sizes["split"], n), bool)
    is_test[tested["split"].factorize()[0], tested["row"]] = True
    np.save("is_test", is_test)


def rows(parts, scale, cpu):
    for name in parts:
        job = JOBS[name]
        n, holdouts = job.n_rows if job.n_holdouts else round(scale * job.n_rows), round(scale * job.n_holdouts)
        spec = spec_of(job, n, holdouts)
        ours = min(run(spec).spent(cpu) for _ in range(2))
        cube = sweep.open(STORE)
        save_splits(cube, n)
        theirs = measure("scripts.benchmarks.ordinary_peers", name).spent(cpu)
        our_score, their_score = cube["accuracy"].mean(skipna=False).item(), np.load("scores.npy").mean()
        yield {
            "name": f"`{name}`",
            "work": job.work.format(n=f"{n:,}", holdouts=f"{holdouts:,}"),
            "sweep, s": f"{ours:.1f}",
            "peer, s": f"{theirs:.1f}",
            "sweep's speed": f"{theirs / ours:.2f}×",
            "target": f"{job.target}×",
            "accuracies": f"{our_score:.4f}, {their_score:.4f}"
            + ("" if abs(our_score - their_score) <= SAME_SCORE else " **differ**"),
        }
