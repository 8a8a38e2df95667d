import math
from collections import Counter
from itertools import combinations, combinations_with_replacement, permutations, product

import numpy as np
import pandas as pd
import pytest
import scikit_posthocs
from scipy import stats
from statsmodels.stats.anova import AnovaRM

from sweep.stats.multiple_comparisons import (
    cliques,
    friedman,
    holm,
    nemenyi,
    pairwise_wilcoxon,
    range_above,
    rank_rows,
)
from sweep.stats.rank_sums import N_TABLES

LOSSES = np.random.default_rng(3).normal(size=(14, 5)) + np.arange(5) / 2


@pytest.mark.parametrize("losses", [LOSSES, LOSSES.round()], ids=["untied", "tied"])
def test_ranks_and_statistics_agree_with_their_peers(losses):
    ranks = rank_rows(losses)
    np.testing.assert_array_equal(ranks, stats.rankdata(losses, axis=1))
    own = friedman(ranks)
    assert own.chi2 == pytest.approx(stats.friedmanchisquare(*losses.T).statistic)
    # Iman and Davenport's F is that of a repeated-measures analysis of the ranks.
    long = pd.DataFrame(ranks).stack().rename_axis(["dataset", "algorithm"]).reset_index(name="place")
    anova = AnovaRM(long, "place", "dataset", ["algorithm"]).fit().anova_table.iloc[0]
    assert own.f == pytest.approx(anova["F Value"])


def squares(sums):
    return np.square(sums).sum(axis=-1)


def gaps(ranks):
    return np.abs([a - b for a, b in combinations(ranks.sum(axis=0), 2)])


@pytest.mark.parametrize(
    "losses",
    [
        LOSSES[:3, :3],
        LOSSES[:5, :3].round(),
        LOSSES[:3, :4].round(),
        LOSSES[:2],
        LOSSES[:9, :2].round(),
        [[1, 1, 2]] * 3,
    ],
)
def test_small_tables_have_the_p_of_a_count_of_all_tables(losses):
    ranks = rank_rows(np.array(losses, float))
    sums = np.array(list(product(*map(permutations, ranks)))).sum(axis=1)
    assert friedman(ranks)[2:] == (pytest.approx(np.mean(squares(sums) >= squares(ranks.sum(axis=0)))), True)
    p, critical = nemenyi(ranks, 0.2)
    np.testing.assert_allclose(p, [np.mean(np.ptp(sums, axis=1) >= gap) for gap in gaps(ranks)])
    spans = np.ptp(sums, axis=1) / len(ranks)
    assert np.mean(spans > critical) < 0.2 <= np.mean(spans > critical - 0.5 / len(ranks))


@pytest.mark.parametrize(("k", "n"), [(3, 3), (3, 4), (3, 7), (4, 2), (2, 7), (2, 8), (2, 16), (2, 21), (2, 100)])
def test_equal_algorithms_differ_in_at_most_alpha_of_all_tables(k, n):
    orders, overall, in_a_pair = list(permutations(range(1, k + 1))), 0, 0
    for rows in combinations_with_replacement(orders, n):
        chance = math.factorial(n) / math.prod(map(math.factorial, Counter(rows).values())) / len(orders) ** n
        overall += chance * (friedman(np.array(rows, float)).p < 0.05)
        in_a_pair += chance * (nemenyi(np.array(rows, float), 0.05)[0] < 0.05).any()
    assert 0 < overall <= 0.05 and in_a_pair <= 0.05


def test_two_algorithms_get_the_sign_test():
    ranks = np.array([[1, 2]] * 40 + [[2, 1]] * 23 + [[1.5, 1.5]] * 9)
    assert [friedman(ranks).p, *nemenyi(ranks, 0.05)[0]] == pytest.approx([stats.binomtest(40, 63).pvalue] * 2)


@pytest.mark.parametrize(("n", "k", "digits"), [(14, 5, 9), (4, 12, 9), (25, 8, 0)])
def test_larger_tables_have_a_p_just_above_that_of_many_shuffles(n, k, digits):
    rng = np.random.default_rng(n)
    ranks = rank_rows((rng.normal(size=(n, k)) + np.linspace(0, 3 / np.sqrt(n), k)).round(digits))
    sums = sum(rng.permuted(np.tile(row, (60_000, 1)), axis=1) for row in ranks)
    spans, overall, (p, critical) = np.ptp(sums, axis=1), friedman(ranks), nemenyi(ranks, 0.05)
    expected = np.array([np.mean(squares(sums) >= squares(ranks.sum(axis=0))), np.mean(spans >= gaps(ranks).max())])
    errors = (np.array([overall.p, p.min()]) - expected) / np.sqrt(expected * (1 - expected) / N_TABLES)
    assert not overall.exact and (errors > -1).all() and (errors < 6).all()
    assert 0.025 < np.mean(spans > critical * n) < 0.05
    assert friedman(ranks[::-1, ::-1]).p == overall.p


def test_beyond_the_random_tables_p_is_that_of_the_peers():
    losses = LOSSES + 2 * np.arange(5)
    assert friedman(rank_rows(losses)).p == pytest.approx(stats.friedmanchisquare(*losses.T).pvalue)
    expected = scikit_posthocs.posthoc_nemenyi_friedman(losses).to_numpy()[0, 4]
    assert nemenyi(rank_rows(losses), 0.05)[0][3] == pytest.approx(expected, rel=1e-4)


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
    assert friedman(rank_rows(np.ones((3, 3)))) == (0, 0, 1, True)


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
    assert range_above(30, 2) == pytest.approx(2 * stats.norm.sf(30 / np.sqrt(2)), rel=1e-9, abs=0)
