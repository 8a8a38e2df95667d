"""Which algorithms differ across datasets. Pairs come in the order of `np.triu_indices(k, 1)`."""

import numpy as np

from sweep.arrays import Floats, Mask
from sweep.stats.rounding import difference, slack
from sweep.stats.signed_rank import signed_rank


def nemenyi(mean_ranks: Floats, n_datasets: int, alpha: float) -> tuple[Floats, float]:
    """Each pair's p, which allows for all pairs, and the critical difference of mean ranks."""
    from scipy.stats import studentized_range  # takes most of a second

    k = len(mean_ranks)
    first, second = np.triu_indices(k, 1)
    unit = np.sqrt(k * (k + 1) / (12 * n_datasets))
    # Each p is an integral, and many pairs have the same gap.
    gaps, places = np.unique(np.abs(mean_ranks[first] - mean_ranks[second]).round(12), return_inverse=True)
    p = np.asarray(studentized_range.sf(gaps / unit, k, np.inf))[places]
    return p, float(studentized_range.ppf(1 - alpha, k, np.inf) * unit)


def pairwise_wilcoxon(losses: Floats, relative: Mask) -> tuple[Floats, Floats]:
    """Each pair's unadjusted p, and its rank-biserial correlation: negative if the first has the smaller losses.

    `losses` has shape (datasets, algorithms). On the `relative` datasets a difference is divided by the mean of
    its two scores, or else the unit of a dataset's target would decide its weight.
    """
    results = []
    for i, j in zip(*np.triu_indices(losses.shape[1], 1), strict=True):
        first, second = losses[:, i], losses[:, j]
        size = (np.abs(first) + np.abs(second)) / 2
        unit = np.where(relative & (size > 0), size, 1)
        results.append(signed_rank(difference(first, second) / unit, slack(first, second) / unit))
    return np.array([own.p for own in results], float), np.array([own.correlation for own in results], float)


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
