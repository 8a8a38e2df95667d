"""Ranks across datasets, and the test that all algorithms are alike (Demšar, 2006)."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, fdtrc

from sweep.arrays import Floats
from sweep.stats.rounding import average_ranks, slack


class Friedman(NamedTuple):
    chi2: float
    chi2_p: float
    f: float  # Iman and Davenport's
    f_p: float


def rank_rows(losses: Floats) -> Floats:
    """From and to shape (datasets, algorithms). The least loss has rank 1."""
    return np.array([average_ranks(row, slack(row, row)) for row in losses])


def friedman(ranks: Floats) -> Friedman:
    """Corrected for ties, as in SciPy. Needs two datasets and two algorithms."""
    n, k = ranks.shape
    total = np.square(ranks - (k + 1) / 2).sum()
    if not total:
        return Friedman(0, 1, 0, 1)
    between = n * np.square(ranks.mean(axis=0) - (k + 1) / 2).sum()
    chi2 = n * (k - 1) * between / total
    if (ranks == ranks[0]).all():
        # F is infinite, and its p would be 0 even for two datasets. The chance of such agreement is known exactly.
        orders = math.lgamma(k + 1) - sum(math.lgamma(size + 1) for size in np.unique_counts(ranks[0]).counts)
        return Friedman(chi2, float(chdtrc(k - 1, chi2)), math.inf, math.exp(-orders * (n - 1)))
    f = (n - 1) * between / (total - between)
    return Friedman(chi2, float(chdtrc(k - 1, chi2)), f, float(fdtrc(k - 1, (k - 1) * (n - 1), f)))
