"""The hubness reductions, pair by pair from their formulas. They share no code with the package."""

import math
from statistics import fmean, pstdev

import numpy as np
from scipy.stats import norm

from tests.oracles import neighbours


def _over(numerator, denominator):
    return numerator / denominator if denominator else math.copysign(math.inf, numerator) if numerator else 0.0


def reduced(name, train, test, k=10):
    """From (n, n) and (m, n) distances: the (n + m, n) reduced ones, and values that rank as those do unrounded."""
    n, rows = len(train), np.concatenate([train, test]).tolist()
    others = [[j for j in range(n) if j != x] for x in range(len(rows))]
    nearest = [neighbours(row, k, x if x < n else None) for x, row in enumerate(rows)]
    near = [[row[j] for j in among] for row, among in zip(rows, nearest, strict=True)]
    moments = [
        (fmean(row[j] for j in among), pstdev(row[j] for j in among)) for row, among in zip(rows, others, strict=True)
    ]
    offsets = [
        fmean(d**2 for d in to_them) - fmean(rows[i][j] ** 2 for i in them for j in them) / 2
        for to_them, them in zip(near, nearest, strict=True)
    ]
    x, y = np.indices((len(rows), n)).reshape(2, -1).tolist()
    pairs = [(x, y, rows[x][y]) for x, y in zip(x, y, strict=True)]
    if name == "mp":
        keys = [1 - sum(rows[x][j] > d and rows[y][j] > d for j in range(n)) / n for x, y, d in pairs]
    elif name == "mp_gaussian":
        z = [[_over(round(d - moments[i][0], 12), moments[i][1]) for i in (x, y)] for x, y, d in pairs]
        keys = -norm.logsf(z).sum(axis=1)
    elif name == "local_scaling":
        keys = [_over(d**2, near[x][-1] * near[y][-1]) for x, y, d in pairs]
    elif name == "nicdm":
        keys = [_over(d, math.sqrt(fmean(near[x]) * fmean(near[y]))) for x, y, d in pairs]
    elif name == "csls":
        keys = [2 * d - fmean(near[x]) - fmean(near[y]) for x, y, d in pairs]
    else:
        keys = [d**2 - offsets[x] - offsets[y] for x, y, d in pairs]
    keys = np.reshape(keys, (len(rows), n))
    if name in ("csls", "dissim_local"):
        keys[np.abs(keys) < 1e-11] = 0
    if name in ("mp", "mp_gaussian"):
        np.fill_diagonal(keys, 0)
    return 1 - np.exp(-keys) if name in ("mp_gaussian", "local_scaling") else keys, keys


def nearest(keys, among, k, own=False, places=None):
    """Positions in `among`. With `own`, the rows are those of `among`, and skip themselves."""
    tied = np.array([[float(f"{key:.9e}") for key in row] for row in keys[:, among]])
    return np.array([neighbours(row, k, i if own else None, places) for i, row in enumerate(tied)])
