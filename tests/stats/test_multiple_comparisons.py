from itertools import combinations, permutations, product

import numpy as np
import pandas as pd
import pytest
import scikit_posthocs
from scipy import stats
from statsmodels.stats.anova import AnovaRM

from sweep.stats.multiple_comparisons import (
    cliques,
    critical_range,
    friedman,
    holm,
    nemenyi,
    pairwise_wilcoxon,
    range_above,
    rank_rows,
)

LOSSES = np.random.default_rng(3).normal(size=(14, 5)) + np.arange(5) / 2


@pytest.mark.parametrize("losses", [LOSSES, LOSSES.round()], ids=["untied", "tied"])
def test_ranks_friedman_and_nemenyi_agree_with_their_peers(losses):
    ranks = rank_rows(losses)
    np.testing.assert_array_equal(ranks, stats.rankdata(losses, axis=1))
    own = friedman(ranks)
    np.testing.assert_allclose(own[:2], stats.friedmanchisquare(*losses.T))
    # Iman and Davenport's F is that of a repeated-measures analysis of the ranks.
    long = pd.DataFrame(ranks).stack().rename_axis(["dataset", "algorithm"]).reset_index(name="place")
    anova = AnovaRM(long, "place", "dataset", ["algorithm"]).fit().anova_table.iloc[0]
    np.testing.assert_allclose(own[2:], anova[["F Value", "Pr > F"]])
    expected = scikit_posthocs.posthoc_nemenyi_friedman(losses).to_numpy()[np.triu_indices(5, 1)]
    np.testing.assert_allclose(nemenyi(ranks.mean(axis=0), 14, 0.05)[0], expected, rtol=1e-6)


@pytest.mark.parametrize("alpha", [0.05, 0.1])
def test_a_gap_of_the_critical_difference_has_p_alpha(alpha):
    critical = nemenyi(np.arange(4.0), 14, alpha)[1]
    assert nemenyi(np.array([0, critical, 0, 0]), 14, alpha)[0][0] == pytest.approx(alpha)
    assert nemenyi(np.arange(2.0), 9, alpha)[1] == pytest.approx(stats.norm.isf(alpha / 2) / 3)


def test_wilcoxon_holm_agrees_with_scikit_posthocs():
    expected = scikit_posthocs.posthoc_wilcoxon(LOSSES.T.tolist(), p_adjust="holm").to_numpy()[np.triu_indices(5, 1)]
    np.testing.assert_allclose(holm(pairwise_wilcoxon(LOSSES, np.zeros(14, bool))[0]), expected)


def test_a_targets_unit_does_not_weigh_in_wilcoxon():
    errors, relative = np.exp(LOSSES), np.ones(14, bool)
    rescaled = errors * 10.0 ** np.arange(14)[:, None]
    np.testing.assert_allclose(pairwise_wilcoxon(rescaled, relative), pairwise_wilcoxon(errors, relative))


def test_scores_equal_up_to_rounding_tie():
    assert rank_rows(np.array([[0.1 + 0.2, 0.3, 0.3001, 0], [1e-30, 2e-30, 0, 0]])).tolist() == [
        [2.5, 2.5, 4, 1],
        [3, 4, 1.5, 1.5],
    ]
    assert friedman(rank_rows(np.ones((3, 3)))) == (0, 1, 0, 1)


@pytest.mark.parametrize("row", [(1, 2, 3), (1.5, 1.5, 3)])
def test_full_agreement_has_its_exact_chance_and_not_zero(row):
    agree = [len(set(rows)) == 1 for rows in product(permutations(row), repeat=3)]
    assert friedman(np.array([row] * 3, float)).f_p == pytest.approx(np.mean(agree))


def test_cliques_are_the_longest_runs_without_a_difference():
    pairs = list(combinations(range(5), 2))
    for differ in product([False, True], repeat=len(pairs)):
        apart = {pair for pair, own in zip(pairs, differ, strict=True) if own}
        free = [range(i, j) for i, j in combinations(range(6), 2) if apart.isdisjoint(combinations(range(i, j), 2))]
        assert cliques(np.array(differ), 5) == [run for run in free if not any(set(run) < set(own) for own in free)]


@pytest.mark.parametrize("k", [2, 3, 10, 200, 5000])
def test_the_range_of_normal_values_agrees_with_scipy(k):
    for width in (0, 0.01, 1, 3, 5, 7, 9):
        assert range_above(width, k) == pytest.approx(stats.studentized_range.sf(width, k, np.inf), rel=1e-6, abs=1e-9)
    assert critical_range(0.05, k) == pytest.approx(stats.studentized_range.ppf(0.95, k, np.inf), rel=1e-7)
    assert range_above(30, 2) == pytest.approx(2 * stats.norm.sf(30 / np.sqrt(2)), rel=1e-9, abs=0)
