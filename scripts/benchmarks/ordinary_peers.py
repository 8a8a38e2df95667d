"""The jobs of ordinary.py without sweep: `python -m scripts.benchmarks.ordinary_peers NAME`.

Each imports only what it needs, uses all cores, and keeps its accuracies in scores.npy.
"""

import sys
from functools import partial

import numpy as np


def cross_validated(X, y, is_test, *steps, scaled=True):
    from sklearn.model_selection import cross_val_score
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    model = make_pipeline(StandardScaler(), *steps) if scaled else make_pipeline(*steps)
    splits = [(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in is_test]
    return cross_val_score(model, X, y, cv=splits, n_jobs=-1, error_score="raise")


def knn(*data, metric="minkowski"):
    from sklearn.neighbors import KNeighborsClassifier

    return cross_validated(*data, KNeighborsClassifier(5, metric=metric), scaled=metric != "cosine")


def warped(X, y, is_test, window=None):
    from dtaidistance import dtw

    series, n_train = [row[~np.isnan(row)] for row in X], int((~is_test).sum())
    block = dtw.distance_matrix_fast(series, block=((0, n_train), (n_train, len(y))), compact=True, window=window)
    return np.mean(y[np.reshape(block, (n_train, -1)).argmin(axis=0)] == y[n_train:])


def transform(*data):
    from sklearn.decomposition import PCA
    from sklearn.linear_model import LogisticRegression

    return [cross_validated(*data, PCA(n), LogisticRegression(max_iter=1000)) for n in (5, 20)]


def cheap_fits(*data):
    from sklearn.naive_bayes import GaussianNB

    return [cross_validated(*data, GaussianNB(var_smoothing=smoothing)) for smoothing in (1e-9, 1e-3, 1e-1)]


def tuning(*data):
    from sklearn.model_selection import GridSearchCV
    from sklearn.neighbors import KNeighborsClassifier

    return cross_validated(*data, GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 3, 5, 9, 15, 25]}))


PEERS = {
    "few-inputs": knn,
    "million-rows": knn,
    "cosine": partial(knn, metric="cosine"),
    "wide": knn,
    "manhattan": partial(knn, metric="manhattan"),
    "dtw-window": partial(warped, window=26),  # dtaidistance counts the diagonal too
    "dtw": warped,
    "dtw-unequal": warped,
    "transform": transform,
    "cheap-fits": cheap_fits,
    "tuning": tuning,
}

if __name__ == "__main__":
    with np.load("data.npz") as data:
        np.save("scores", PEERS[sys.argv[1]](data["X"], data["y"], np.load("is_test.npy")))
