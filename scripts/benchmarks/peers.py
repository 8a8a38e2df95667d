"""The same grids without sweep, as a competent user would write them: `python -m scripts.benchmarks.peers NAME`.

Each uses all cores, keeps its scores in NAME.npy, and imports nothing of sweep.
"""

import itertools
import os
import sys
from functools import cache
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from sklearn.model_selection import KFold, train_test_split
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors
from sklearn.preprocessing import StandardScaler

from scripts.benchmarks.workloads import CLASSES, HUB_KS, HUB_RATES, KS, NUMBERS, RATES, RATIOS, REPEATS

ALGORITHMS = ["rbfn", *KS]


@cache
def keel(name):
    table = pd.read_csv(Path(os.environ["SWEEP_DATA"], "keel", f"{name}.dat"), comment="@", header=None)
    y = table.iloc[:, -1]
    return table.iloc[:, :-1].to_numpy(float), pd.factorize(y)[0] if name in CLASSES else y.to_numpy(float)


def scaled(train, test):
    scaler = StandardScaler().fit(train)
    return scaler.transform(train), scaler.transform(test)


def split(name, repeat):
    train, test, y, truth = train_test_split(*keel(name), test_size=0.1, random_state=repeat)
    return *scaled(train, test), y, truth


def hub_weights(train, algorithm="auto"):
    return 1 + np.bincount(
        NearestNeighbors(algorithm=algorithm).fit(train).kneighbors(return_distance=False).ravel(), minlength=len(train)
    )


def noisy(y, weights, rate, seed):
    rng, y = np.random.default_rng(seed), y.copy()
    hit = rng.choice(len(y), round(rate * len(y)), replace=False, p=weights / weights.sum())
    if y.dtype.kind == "f":
        y[hit] += rng.normal(0, y.std(), len(hit))
    else:
        y[hit] = (y[hit] + rng.integers(1, y.max() + 1, len(hit))) % (y.max() + 1)
    return y


def medoids(distances, ratio, seed):
    import kmedoids

    if ratio == 1:
        return np.arange(len(distances))
    return kmedoids.fasterpam(distances.T, round(ratio * len(distances)), random_state=seed, n_cpu=1).medoids


def rbfn(inverse, activations, y):
    if y.dtype.kind == "f":
        return activations @ (inverse @ y)
    return (activations @ (inverse @ np.eye(y.max() + 1)[y])).argmax(axis=1)


def knn(k, train, y, test):
    model = KNeighborsRegressor(k, weights="distance") if y.dtype.kind == "f" else KNeighborsClassifier(k)
    return model.fit(train, y).predict(test)


def score(predicted, truth):
    return np.mean((predicted - truth) ** 2 if truth.dtype.kind == "f" else predicted == truth)


def one_cell(name, repeat, ratio, algorithm, rate):
    train, test, y, truth = split(name, repeat)
    y = noisy(y, hub_weights(train), rate, repeat) if rate else y
    kept = medoids(cdist(train, train), ratio, repeat) if ratio < 1 else np.arange(len(y))
    if algorithm == "rbfn":
        return score(rbfn(np.linalg.pinv(cdist(train, train[kept])), cdist(test, train[kept]), y), truth)
    return score(knn(int(algorithm), train[kept], y[kept], test), truth)


def cell_by_cell():
    import xyzpy

    axes = {
        "name": CLASSES + NUMBERS,
        "repeat": range(REPEATS),
        "ratio": RATIOS,
        "algorithm": ALGORITHMS,
        "rate": RATES,
    }
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # for its worker processes
    return xyzpy.combo_runner(one_cell, axes, num_workers=joblib.cpu_count(), verbosity=0)


def one_split(name, repeat):
    train, test, y, truth = split(name, repeat)
    distances, to_test, weights = cdist(train, train), cdist(test, train), hub_weights(train)
    label_sets, scores = [noisy(y, weights, rate, repeat) for rate in RATES], []
    for ratio in RATIOS:
        kept = medoids(distances, ratio, repeat)
        inverse, activations = np.linalg.pinv(distances[:, kept]), to_test[:, kept]
        scores += [score(rbfn(inverse, activations, labels), truth) for labels in label_sets]
        scores += [score(knn(k, train[kept], labels[kept], test), truth) for k in KS for labels in label_sets]
    return scores


def careful():
    blocks = itertools.product(CLASSES + NUMBERS, range(REPEATS))
    return joblib.Parallel(-1)(joblib.delayed(one_split)(*block) for block in blocks)


def one_fold(inputs, y, train_rows, test_rows, tuned):
    train, test = scaled(inputs[train_rows], inputs[test_rows])
    weights = hub_weights(train, "brute" if tuned else "auto")
    settings = [(weights, 0), *itertools.product([np.ones(len(train)), weights], HUB_RATES)]
    label_sets = [noisy(y[train_rows], chances, rate, 0) for chances, rate in settings]
    if tuned:  # the faster search for this data, and one fit for all noise settings
        models = (KNeighborsRegressor(k, algorithm="brute").fit(train, np.transpose(label_sets)) for k in HUB_KS)
        return [score(predicted, y[test_rows]) for model in models for predicted in model.predict(test).T]
    models = (KNeighborsRegressor(k).fit(train, labels) for k in HUB_KS for labels in label_sets)
    return [score(model.predict(test), y[test_rows]) for model in models]


def plain_knn(tuned=False):
    table = pd.read_csv(Path(os.environ["SWEEP_DATA"], "uci", "winequality-white.csv"), sep=";").to_numpy(float)
    folds = KFold(10, shuffle=True, random_state=0).split(table)
    return joblib.Parallel(-1)(joblib.delayed(one_fold)(table[:, :-1], table[:, -1], *fold, tuned) for fold in folds)


PEERS = {"xyzpy": cell_by_cell, "careful": careful, "knn": plain_knn, "tuned": lambda: plain_knn(True)}

if __name__ == "__main__":
    from scripts.benchmarks import peers  # under its importable name, so that workers keep the files they have read

    np.save(sys.argv[1], peers.PEERS[sys.argv[1]]())
