"""Tests of many differences at once. Scores have shape (comparisons, splits), with NaN where a split is absent."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from sweep.arrays import Floats, Mask
from sweep.stats.descriptive import difference, moments, slack
from sweep.stats.signed_rank import hodges_lehmann, signed_rank

_IMPLAUSIBLE_SHARE_OF_SD = 0.2  # five samples show so little of their true sd 3 times in 1,000


class Pairs:
    """The splits that both sides have. `test_share` is each comparison's n_test / n_train.

    `n_rows` has the number of rows behind each score. With `counts_rows`, a score moves by about 1 / n_rows for each
    row that is right or wrong, so no finer variation of the gap is evidence of its variance.
    """

    def __init__(
        self, scores: Floats, reference: Floats, test_share: Floats, n_rows: Floats, counts_rows: bool = False
    ) -> None:
        both = ~np.isnan(scores) & ~np.isnan(reference)
        scores, reference, n_rows = (np.where(both, values, np.nan) for values in (scores, reference, n_rows))
        self.test_share = test_share
        self.differences, self.slacks = difference(scores, reference), slack(scores, reference)
        self.subject, self.reference, self.gap = moments(scores), moments(reference), moments(self.differences)
        self.m = self.gap.n
        self.testable: Mask = self.m > 1
        self.identical: Mask = self.testable & ~(np.abs(self.differences) > 0).any(axis=1)
        usual_rows = moments(n_rows).mean
        resolution = np.maximum(np.fmax.reduce(self.slacks, axis=1), counts_rows * 0.5 / usual_rows)

        def is_constant(values: Floats) -> Mask:
            """As a mean or as a total: 19 rows of 1,695 and 19 of 1,696 are the same loss."""
            forms = np.array([values, values * (n_rows / usual_rows[:, None])])
            return np.asarray((np.fmax.reduce(forms, axis=2) - np.fmin.reduce(forms, axis=2) <= resolution).any(axis=0))

        # Two learners that are a share q apart disagree on at least that share of the rows, so over samples of rows
        # their gap has at least the binomial variance. Laplace's estimate of q keeps that above 0.
        q = (np.minimum(np.abs(self.gap.mean), 1) * usual_rows + 1) / (usual_rows + 2)
        self.least_sd: Floats = np.sqrt(q * (1 - q) / usual_rows) if counts_rows else np.full(len(q), np.nan)
        hardly_varies = is_constant(self.differences) | (self.gap.sd < _IMPLAUSIBLE_SHARE_OF_SD * self.least_sd)
        self.constant_gap: Mask = self.testable & ~self.identical & hardly_varies
        self.constant_scores: Mask = self.constant_gap & is_constant(scores) & is_constant(reference)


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
    sd = np.where(pairs.constant_gap, np.maximum(pairs.gap.sd, pairs.least_sd), pairs.gap.sd)
    return _Spread(sd * np.sqrt(1 / pairs.m + overlap), (pairs.m - 1).astype(float), sd)


def _corrected(pairs: Pairs) -> _Spread:
    return _paired(pairs, pairs.test_share)


def _sds_of_sides(pairs: Pairs) -> Floats:
    sds = np.array([pairs.subject.sd, pairs.reference.sd])
    return np.where(pairs.constant_scores, np.maximum(sds, pairs.least_sd / np.sqrt(2)), sds)


def _student(pairs: Pairs) -> _Spread:
    sd = np.hypot.reduce(_sds_of_sides(pairs)) / np.sqrt(2)
    return _Spread(sd * np.sqrt(2 / pairs.m), 2 * (pairs.m - 1.0), sd)


def _welch(pairs: Pairs) -> _Spread:
    """With equal numbers of splits, only the degrees of freedom differ from Student's."""
    pooled = _student(pairs)
    shares = np.square(_sds_of_sides(pairs) / pooled.sd) / 2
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
    # The ranks of a constant gap give an interval of no width.
    constant, paired = pairs.constant_gap, _t_test(_paired)(pairs, alpha)
    result.low[constant] = np.minimum(result.low, paired.low)[constant]
    result.high[constant] = np.maximum(result.high, paired.high)[constant]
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
