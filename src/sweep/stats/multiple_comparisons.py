"""Many algorithms at once: Friedman's test and its post-hoc tests (Demšar, 2006), and Holm's correction.

Pairs of algorithms come in the order of `np.triu_indices(k, 1)`.
"""

import math
from bisect import bisect_left
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, ndtr

from sweep.arrays import Floats, Ints, Mask
from sweep.stats.across_datasets import commensurable_differences
from sweep.stats.descriptive import average_ranks, slack
from sweep.stats.rank_sums import doubled, tails
from sweep.stats.signed_rank import signed_rank

_STEP = 0.05  # of the trapezoid rule, which is exact to rounding for so smooth an integrand


class Friedman(NamedTuple):
    chi2: float
    f: float  # Iman and Davenport's
    p: float  # of both, since one rises with the other
    exact: bool  # or else from random tables


def rank_rows(losses: Floats) -> Floats:
    """From and to shape (datasets, algorithms). The least loss has rank 1."""
    return np.array([average_ranks(row, slack(row, row)) for row in losses])


def friedman(ranks: Floats) -> Friedman:
    """The permutation test. Its statistics are corrected for ties, as in SciPy. Needs two datasets and algorithms."""
    n, k = ranks.shape
    total = np.square(ranks - (k + 1) / 2).sum()
    if not total:
        return Friedman(0, 0, 1, True)
    between = n * np.square(ranks.mean(axis=0) - (k + 1) / 2).sum()
    chi2 = n * (k - 1) * between / total
    f = math.inf if (ranks == ranks[0]).all() else (n - 1) * between / (total - between)
    tail = tails(ranks).squares
    return Friedman(chi2, f, tail.p(np.square(doubled(ranks).sum(axis=0)).sum(), chdtrc(k - 1, chi2)), tail.exact)


def nemenyi(ranks: Floats, alpha: float) -> tuple[Floats, float]:
    """Each pair's p, the chance of so large a gap in any pair, and the critical difference of mean ranks."""
    (n, k), tail, sums = ranks.shape, tails(ranks).range, doubled(ranks).sum(axis=0)

    def p_of(gap: int) -> float:
        return tail.p(gap, range_above(gap / math.sqrt(n * k * (k + 1) / 3), k))

    first, second = np.triu_indices(k, 1)
    gaps, places = np.unique(np.abs(sums[first] - sums[second]), return_inverse=True)
    least_significant = bisect_left(range(2 * n * (k - 1) + 1), True, key=lambda gap: p_of(gap) < alpha)
    # Half a step below it, so that no gap equals the critical difference.
    return np.array(list(map(p_of, gaps.tolist())))[places], (least_significant - 0.5) / (2 * n)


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


def holm(p: Floats, copy_of: Ints | None = None) -> Floats:
    """A NaN is no test, and does not count towards the family.

    Tests with one number in `copy_of` are of the same data, and count once, with Simes's p: an exact copy then
    changes nothing, and the luckiest of several shuffled ones gains nothing.
    """
    tested = np.flatnonzero(~np.isnan(p))
    _, members, sizes = np.unique(
        tested if copy_of is None else copy_of[tested], return_inverse=True, return_counts=True
    )
    own = p[tested]
    for copies in (np.flatnonzero(members == member) for member in np.flatnonzero(sizes > 1)):
        falling = copies[np.argsort(-own[copies])]
        own[falling] = np.minimum.accumulate(own[falling] * (len(copies) / np.arange(len(copies), 0, -1)))
    least = np.ones(len(sizes))
    np.minimum.at(least, members, own)
    order = np.argsort(least, kind="stable")
    factors, places = np.arange(len(order), 0, -1), np.argsort(order)[members]
    adjusted = np.full(len(p), np.nan)
    adjusted[tested] = np.maximum(np.maximum.accumulate(least[order] * factors)[places], own * factors[places])
    return adjusted.clip(max=1)


CORRECTIONS: dict[str, Callable[[Floats, Ints | None], Floats]] = {"holm": holm, "none": lambda p, copy_of: p.copy()}
