"""Wilcoxon's signed-rank test, exact with ties and zeros too."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from sweep.arrays import Floats
from sweep.stats.descriptive import average_ranks

_EXACT_UP_TO = 200  # differences that are not 0; the work grows with their cube


class SignedRank(NamedTuple):
    statistic: float  # the smaller of the two rank sums
    p: float  # two-sided
    correlation: float  # rank-biserial: the positive rank sum less the negative, over their total


@lru_cache(maxsize=256)
def _cumulative(doubled_ranks: tuple[int, ...]) -> Floats:
    """P(twice the positive rank sum ≤ i), up to the middle, if each sign is a coin's toss."""
    ways, reach = np.zeros(sum(doubled_ranks) // 2 + 1), 1
    ways[0] = 1
    for rank in doubled_ranks:
        reach = min(reach + rank, len(ways))
        ways[rank:reach] += ways[: max(reach - rank, 0)]
    return np.cumsum(ways) / 2.0 ** len(doubled_ranks)


def rank_sums(differences: Floats, slacks: Floats) -> tuple[float, float]:
    """R⁺ and R⁻: the sums of the ranks, by size, of the positive and of the negative differences. Zeros have none."""
    moved = differences != 0
    ranks, positive = average_ranks(np.abs(differences[moved]), slacks[moved]), differences[moved] > 0
    return float(ranks[positive].sum()), float(ranks[~positive].sum())


def signed_rank(differences: Floats, slacks: Floats) -> SignedRank:
    """Zeros are dropped. Differences whose sizes are within `slacks` of each other tie."""
    moved = differences != 0
    if not moved.any():
        return SignedRank(0, 1, 0)
    ranks = average_ranks(np.abs(differences[moved]), slacks[moved])
    total, positive = ranks.sum(), ranks[differences[moved] > 0].sum()
    smaller = min(positive, total - positive)
    if len(ranks) <= _EXACT_UP_TO:
        tail = _cumulative(tuple(sorted((2 * ranks).astype(int).tolist())))[int(2 * smaller)]
    else:
        # The correction for continuity: without ties the sum moves in steps of 1, with many in those of their rank.
        values, counts = np.unique_counts(ranks)
        tail = ndtr((2 * smaller + values[counts.argmax()] - total) / np.linalg.norm(ranks))
    return SignedRank(smaller, min(1, 2 * tail), 2 * positive / total - 1)


def hodges_lehmann(differences: Floats, alpha: float) -> tuple[float, float, float]:
    """The median of the pairwise means, and its interval; unbounded if so few differences can exclude nothing."""
    m = len(differences)
    first, second = np.triu_indices(m)
    means = np.sort((differences[first] + differences[second]) / 2)
    if m <= _EXACT_UP_TO:
        outside = int((_cumulative(tuple(range(2, 2 * m + 1, 2)))[::2] < alpha / 2).sum())
    else:
        outside = int(np.ceil(len(means) / 2 + ndtri(alpha / 2) * np.sqrt(len(means) * (2 * m + 1) / 12)))
    low, high = (means[outside - 1], means[-outside]) if outside > 0 else (-np.inf, np.inf)
    return float(np.median(means)), low, high


def least_p(m: int) -> float:
    """The exact p of m differences that all have one sign."""
    return 2.0 ** (1 - m)
