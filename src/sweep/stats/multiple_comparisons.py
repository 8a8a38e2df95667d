"""Many algorithms at once: Friedman's test and its post-hoc tests (Demšar, 2006), and Holm's correction.

Pairs of algorithms come in the order of `np.triu_indices(k, 1)`.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, fdtrc, ndtr

from sweep.arrays import Floats, Mask
from sweep.stats.across_datasets import commensurable_differences
from sweep.stats.descriptive import average_ranks, slack
from sweep.stats.signed_rank import signed_rank

_STEP = 0.05  # of the trapezoid rule, which is exact to rounding for so smooth an integrand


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


def nemenyi(mean_ranks: Floats, n_datasets: int, alpha: float) -> tuple[Floats, float]:
    """Each pair's p, which allows for all pairs, and the critical difference of mean ranks."""
    k = len(mean_ranks)
    first, second = np.triu_indices(k, 1)
    unit = np.sqrt(k * (k + 1) / (12 * n_datasets))
    # Each p is an integral, and many pairs have the same gap.
    gaps, places = np.unique(np.abs(mean_ranks[first] - mean_ranks[second]).round(12), return_inverse=True)
    p = np.array([range_above(gap / unit, k) for gap in gaps.tolist()])[places]
    return p, float(critical_range(alpha, k) * unit)


def range_above(width: float, k: int) -> float:
    """The chance that k standard normal values span more than `width`: the studentised range with infinite df.

    SciPy's takes milliseconds for each value, and a report needs thousands.
    """
    if width <= 0:
        return 1.0
    largest = np.arange(-9, 9 + width, _STEP)
    below = ndtr(largest)
    density = k * np.exp(-(largest**2) / 2) / math.sqrt(2 * math.pi) * below ** (k - 1)
    with np.errstate(divide="ignore"):
        any_far = -np.expm1((k - 1) * np.log1p(-np.minimum(ndtr(largest - width) / below, 1)))
    return min(1.0, float(density @ any_far) * _STEP)


@lru_cache
def critical_range(alpha: float, k: int) -> float:
    low, high = 0.0, 60.0
    while (middle := (low + high) / 2) not in (low, high):
        low, high = (middle, high) if range_above(middle, k) > alpha else (low, middle)
    return high


def pairwise_wilcoxon(losses: Floats, relative: Mask) -> tuple[Floats, Floats]:
    """Each pair's unadjusted p, and its rank-biserial correlation: negative if the first has the smaller losses.

    `losses` has shape (datasets, algorithms). The `relative` datasets are compared by relative differences.
    """
    pairs = zip(*np.triu_indices(losses.shape[1], 1), strict=True)
    tests = [signed_rank(*commensurable_differences(losses[:, i], losses[:, j], relative)) for i, j in pairs]
    p, correlation = [test.p for test in tests], [test.correlation for test in tests]
    return np.array(p, float), np.array(correlation, float)


def cliques(differ: Mask, k: int) -> list[range]:
    """For k algorithms in order of rank, the longest runs in which no two differ. Each algorithm is in one."""
    matrix = np.zeros((k, k), bool)
    matrix[np.triu_indices(k, 1)] = differ
    runs, end = [], 0
    for start in range(k):
        before = end
        while end < k and not matrix[start:end, end].any():
            end += 1
        if end > before:
            runs.append(range(start, end))
    return runs


def holm(p: Floats) -> Floats:
    """A NaN is no test, and does not count towards the family."""
    order = np.argsort(p, kind="stable")[: np.count_nonzero(~np.isnan(p))]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.minimum(np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)), 1)
    return adjusted


CORRECTIONS: dict[str, Callable[[Floats], Floats]] = {"holm": holm, "none": np.copy}
