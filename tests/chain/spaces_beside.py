"""Transforms and distances, as a user writes them beside a spec."""

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler


def fractional(a, b, p=0.5):
    return (np.abs(a - b) ** p).sum() ** (1 / p)


def by_both_sets(A, B):
    """SciPy takes the variances of both arguments together."""
    return cdist(A, B, "seuclidean")


def similarity(a, b):
    return np.exp(-np.abs(a - b).sum())


def one_way(a, b):
    return np.maximum(a - b, 0).sum()


def for_matrices(a, b):
    return np.abs(a - b)


def for_rows(A, B):
    return np.abs(A - B).sum()


def scribbling(a, b):
    a -= b
    return np.abs(a).sum()


def centred_by_batch():
    return FunctionTransformer(lambda X: X - 0.5 * X.mean(axis=0))


def with_gaps():
    return FunctionTransformer(lambda X: np.where(X > 0, X, np.nan))


def unsupervised():
    return make_pipeline(MinMaxScaler(), PCA(2))


def supervised():
    return make_pipeline(SelectKBest(k=2), PCA(2))
