"""Tests of many differences at once. Scores have shape (comparisons, splits), with NaN where a split is absent."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from sweep.arrays import Floats, Mask
from sweep.stats.descriptive import difference, moments, slack
from sweep.stats.signed_rank import hodges_lehmann, signed_rank


class Pairs:
    """The splits that both sides have. `test_share` is each comparison's n_test / n_train."""

    def __init__(self, scores: Floats, reference: Floats, test_share: Floats) -> None:
        both = ~np.isnan(scores) & ~np.isnan(reference)
        scores, reference = np.where(both, scores, np.nan), np.where(both, reference, np.nan)
        self.test_share = test_share
        self.differences, self.slacks = difference(scores, reference), slack(scores, reference)
        self.subject, self.reference, self.gap = moments(scores), moments(reference), moments(self.differences)
        self.m = self.gap.n
        self.testable: Mask = self.m > 1
        self.identical: Mask = self.testable & ~(np.abs(self.differences) > 0).any(axis=1)
        varies = (np.abs(self.differences - self.gap.mean[:, None]) > self.slacks).any(axis=1)
        self.constant_gap: Mask = self.testable & ~self.identical & ~varies


class Inference(NamedTuple):
    """All are signed as scores − reference. NaN where there are too few pairs or no variance to judge by."""

    statistic: Floats
    p: Floats
    difference: Floats
    low: Floats
    high: Floats
    effect_size: Floats


class _Spread(NamedTuple):
    error: Floats  # the standard error of the mean difference
    freedom: Floats
    sd: Floats  # what the effect size is measured in


def _paired(pairs: Pairs, overlap: Floats | float = 0) -> _Spread:
    sd = np.where(pairs.constant_gap, np.nan, pairs.gap.sd)
    return _Spread(sd * np.sqrt(1 / pairs.m + overlap), (pairs.m - 1).astype(float), sd)


def _corrected(pairs: Pairs) -> _Spread:
    return _paired(pairs, pairs.test_share)


def _student(pairs: Pairs) -> _Spread:
    sd = np.hypot(pairs.subject.sd, pairs.reference.sd) / np.sqrt(2)
    sd[pairs.constant_gap & (sd <= slack(pairs.subject.mean, pairs.reference.mean))] = np.nan
    return _Spread(sd * np.sqrt(2 / pairs.m), 2 * (pairs.m - 1.0), sd)


def _welch(pairs: Pairs) -> _Spread:
    """With equal numbers of splits, only the degrees of freedom differ from Student's."""
    pooled = _student(pairs)
    shares = np.square([pairs.subject.sd / pooled.sd, pairs.reference.sd / pooled.sd]) / 2
    return pooled._replace(freedom=(pairs.m - 1) / np.square(shares).sum(axis=0))


def _t_test(spread_of: Callable[[Pairs], _Spread]) -> Callable[[Pairs, float], Inference]:
    def run(pairs: Pairs, alpha: float) -> Inference:
        mean, same = pairs.gap.mean, pairs.identical
        with np.errstate(invalid="ignore", divide="ignore"):
            error, freedom, sd = spread_of(pairs)
            t, effect = np.where(same, 0, mean / error), np.where(same, 0, mean / sd)
        margin = np.where(same & (error == 0), 0, -stdtrit(freedom, alpha / 2) * error)
        p = np.where(same, 1, 2 * stdtr(freedom, -np.abs(t)))
        return Inference(t, p, mean, mean - margin, mean + margin, effect)

    return run


def _wilcoxon(pairs: Pairs, alpha: float) -> Inference:
    result = Inference(*np.full((len(Inference._fields), len(pairs.m)), np.nan))
    result.difference[:] = pairs.gap.mean
    for i in np.flatnonzero(pairs.testable):
        present = ~np.isnan(pairs.differences[i])
        differences = pairs.differences[i, present]
        result.statistic[i], result.p[i], result.effect_size[i] = signed_rank(differences, pairs.slacks[i, present])
        result.difference[i], result.low[i], result.high[i] = hodges_lehmann(differences, alpha)
    return result


def posterior(pairs: Pairs, rope: Floats) -> Floats:
    """P(mean difference < −rope), P(within ±rope) and P(> rope), with shape (3, comparisons)."""
    with np.errstate(invalid="ignore", divide="ignore"):
        error, freedom, _ = _corrected(pairs)
        below = stdtr(freedom, (-rope - pairs.gap.mean) / error)
        above = stdtr(freedom, (pairs.gap.mean - rope) / error)
    below, above = np.where(pairs.identical, 0, [below, above])
    return np.array([below, np.maximum(1 - below - above, 0), above])


@dataclass(frozen=True)
class DifferenceTest:
    title: str
    run: Callable[[Pairs, float], Inference]  # (pairs, alpha)
    effect: str = "the mean difference over its sd"
    allows_for_overlap: bool = False
    estimate: str = "the mean"  # of the differences, split by split


_POOLED = "the mean difference over the pooled sd"
TESTS = {
    "corrected": DifferenceTest(
        "Corrected resampled t-test (Nadeau and Bengio)", _t_test(_corrected), allows_for_overlap=True
    ),
    "student": DifferenceTest("Student's two-sample t-test", _t_test(_student), _POOLED),
    "welch": DifferenceTest("Welch's two-sample t-test", _t_test(_welch), _POOLED),
    "paired": DifferenceTest("Paired t-test", _t_test(_paired)),
    "wilcoxon": DifferenceTest(
        "Wilcoxon signed-rank test", _wilcoxon, "the rank-biserial correlation", estimate="the Hodges-Lehmann estimate"
    ),
    # Its credible interval is the corrected test's confidence interval. `posterior` takes the place of p.
    "bayes": DifferenceTest("Bayesian correlated t-test", _t_test(_corrected), allows_for_overlap=True),
}
