from itertools import product

import baycomp
import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

from scripts.false_positives import rates, simulate
from sweep.stats.differences import TESTS, Pairs, posterior
from sweep.stats.multiple_comparisons import holm


def pairs_of(scores, reference, test_share=1 / 9):
    scores, reference = np.atleast_2d(scores).astype(float), np.atleast_2d(reference).astype(float)
    return Pairs(scores, reference, np.full(len(scores), test_share))


def samples(m, rows=12):
    rng = np.random.default_rng(m)
    shared = rng.normal(0.7, 0.03, (rows, m))
    return shared + rng.normal(0.01, 0.02, (rows, m)), shared + rng.normal(0, 0.05, (rows, m))


@pytest.mark.parametrize("m", [2, 10, 60])
@pytest.mark.parametrize(
    ("test", "oracle", "options"),
    [
        ("student", stats.ttest_ind, {}),
        ("welch", stats.ttest_ind, {"equal_var": False}),
        ("paired", stats.ttest_rel, {}),
    ],
)
def test_t_tests_agree_with_scipy(test, oracle, options, m):
    a, b = samples(m)
    own, expected = TESTS[test].run(pairs_of(a, b), 0.1), oracle(a, b, axis=1, **options)
    np.testing.assert_allclose([own.statistic, own.p], [expected.statistic, expected.pvalue])
    np.testing.assert_allclose([own.low, own.high], expected.confidence_interval(0.9))
    np.testing.assert_allclose(own.effect_size, expected.statistic * np.sqrt((1 if test == "paired" else 2) / m))


@pytest.mark.parametrize(("m", "whole"), [(2, 0), (3, 0), (10, 0), (51, 0), (201, 0), (3, 1), (7, 1)])
def test_wilcoxon_agrees_with_scipy_also_with_ties_and_zeros(m, whole):
    a, b = (np.round(own * 30) if whole else own for own in samples(m))
    # Counts of hits tie exactly; as accuracies they tie only up to rounding.
    own = TESTS["wilcoxon"].run(pairs_of(a / 30, b / 30), 0.05)
    method = stats.PermutationMethod() if whole else "exact" if m <= 200 else "approx"
    expected = [stats.wilcoxon(x, y, method=method, correction=True) for x, y in zip(a, b, strict=True)]
    np.testing.assert_allclose(np.transpose([own.statistic, own.p]), expected)


@pytest.mark.parametrize("gaps", [[1] * 5 + [0] * 9, [1, 1, -1, 2, 2, 2, -3, 3, 4, 4, 4, 4, -5, 6, 6, 0, 0]])
def test_wilcoxon_with_ties_and_zeros_has_the_p_of_a_count_of_all_signs(gaps):
    moved = np.array([gap for gap in gaps if gap])
    ranks = stats.rankdata(np.abs(moved))
    sums = np.array(list(product([-1, 1], repeat=len(moved)))) @ ranks
    expected = np.mean(np.abs(sums) >= abs(np.sign(moved) @ ranks))  # 0.0625 for the first
    assert TESTS["wilcoxon"].run(pairs_of(gaps, np.zeros(len(gaps))), 0.05).p == pytest.approx([expected])


@pytest.mark.parametrize(("wins", "losses", "error"), [(40, 23, 1e-9), (140, 108, 0.01)])
def test_wilcoxon_of_gaps_of_one_size_is_the_sign_test(wins, losses, error):
    own = TESTS["wilcoxon"].run(pairs_of([1] * wins + [-1] * losses, np.zeros(wins + losses)), 0.05)
    assert own.p == pytest.approx([stats.binomtest(wins, wins + losses).pvalue], rel=error)


@pytest.mark.parametrize("m", [6, 10, 70])
def test_wilcoxons_interval_holds_the_shifts_that_scipy_does_not_reject(m):
    a, b = samples(m, 1)
    own = TESTS["wilcoxon"].run(pairs_of(a, b), 0.05)
    shifts = [own.low - 1e-9, own.low + 1e-9, own.difference, own.high - 1e-9, own.high + 1e-9]
    assert [stats.wilcoxon((a - b)[0] - shift, method="exact").pvalue < 0.05 for shift in shifts] == [1, 0, 0, 0, 1]


def test_the_corrected_and_the_bayesian_test_agree_with_baycomp():
    a, b = samples(20)
    pairs = pairs_of(a, b, 1 / 4)
    expected = [baycomp.two_on_single(y, x, rope=0.01, runs=4) for x, y in zip(a, b, strict=True)]
    np.testing.assert_allclose(posterior(pairs, np.full(len(a), 0.01)).T, expected)
    tails = [min(baycomp.two_on_single(y, x, runs=4)) for x, y in zip(a, b, strict=True)]
    np.testing.assert_allclose(TESTS["corrected"].run(pairs, 0.05).p, 2 * np.array(tails))


def test_holm_agrees_with_statsmodels_and_passes_over_what_was_not_tested():
    p = np.random.default_rng(0).random(40).round(2) ** 4
    p[::7] = np.nan
    np.testing.assert_allclose(holm(p)[~np.isnan(p)], multipletests(p[~np.isnan(p)], method="holm")[1])
    assert np.isnan(holm(p)[::7]).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("test", TESTS)
class TestEdges:
    def test_only_splits_that_both_have_count(self, test):
        a, b = samples(10)
        expected = TESTS[test].run(pairs_of(a[:, 2:], b[:, 2:]), 0.05)
        a[:, 0] = b[:, 1] = np.nan
        np.testing.assert_allclose(TESTS[test].run(pairs_of(a, b), 0.05), expected)

    def test_identical_scores_have_p_one(self, test):
        pairs = pairs_of([[0.3, 0.5, 0.9], [1, 1, 1], [0, 0, 0]], [[0.1 + 0.2, 0.5, 0.9], [1, 1, 1], [0, 0, 0]])
        result = TESTS[test].run(pairs, 0.05)
        assert result.p.tolist() == [1, 1, 1] and not result.effect_size.any() and not result.difference.any()
        assert not np.isnan([result.low, result.high]).any()
        assert posterior(pairs, np.zeros(3))[1].tolist() == [1, 1, 1]

    def test_a_constant_gap_has_no_p_where_its_variance_is_the_yardstick(self, test):
        pairs = pairs_of([[0.4, 0.8, 0.9], [0.7, 0.7, 0.7]], [[0.3, 0.7, 0.8], [0.1, 0.1, 0.1]])
        expected = {"student": [False, True], "welch": [False, True], "wilcoxon": [False, False]}.get(
            test, [True, True]
        )
        assert pairs.constant_gap.all() and np.isnan(TESTS[test].run(pairs, 0.05).p).tolist() == expected

    def test_fewer_than_two_pairs_are_not_tested(self, test):
        pairs = pairs_of([[1, 2], [1, np.nan]], [[3, np.nan], [np.nan, 2]])
        assert np.isnan(TESTS[test].run(pairs, 0.05).p).all()

    @pytest.mark.parametrize("unit", [1e-200, 1e200])
    def test_the_unit_does_not_matter(self, test, unit):
        a, b = samples(10)
        run = TESTS[test].run
        np.testing.assert_allclose(run(pairs_of(a * unit, b * unit), 0.05).p, run(pairs_of(a, b), 0.05).p)


def test_on_overlapping_splits_only_the_corrected_test_stays_near_its_level():
    equal, unequal = map(rates, simulate((30, 10, 1), 150))
    assert equal["corrected"] < 0.12 and min(equal["paired"], equal["student"], equal["wilcoxon"]) > 0.2
    assert unequal["corrected"] > 0.3
