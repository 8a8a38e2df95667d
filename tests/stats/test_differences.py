import json
from itertools import product

import baycomp
import numpy as np
import pytest
from scipy import stats
from sklearn.neighbors import KNeighborsClassifier
from statsmodels.stats.multitest import multipletests

from scripts.false_positives import Y, accuracies, rate, rows_tested, simulate
from sweep.analysis.false_positives import RATES
from sweep.stats.differences import TESTS, Pairs, posterior
from sweep.stats.multiple_comparisons import holm


def pairs_of(scores, reference, test_share=1 / 9, n_rows=100, counts_rows=False):
    scores, reference = np.atleast_2d(scores).astype(float), np.atleast_2d(reference).astype(float)
    return Pairs(scores, reference, np.full(len(scores), test_share), np.array(n_rows), counts_rows)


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

    @pytest.mark.parametrize("base", [0, 1500])
    def test_the_same_number_of_rows_gives_the_same_result_in_folds_of_unequal_size(self, test, base):
        def lose_19(n_rows, counts_rows):
            pairs = pairs_of((base + 19) / n_rows, base / n_rows, 1 / 2, n_rows, counts_rows)
            assert pairs.constant_gap.all()
            return TESTS[test].run(pairs, 0.05)

        equal, unequal = np.full(6, 1695), np.array([1695, 1695, 1696] * 2)
        for counts_rows in (False, True):
            np.testing.assert_allclose(lose_19(unequal, counts_rows)[1:5], lose_19(equal, counts_rows)[1:5], rtol=0.05)
        counted = lose_19(unequal, True)
        assert counted.p > 1e-6 and counted.high - counted.low > 0.004

    def test_one_more_row_does_not_turn_a_constant_gap_into_a_certain_one(self, test):
        def lose(rows):
            scores = 1500 + np.array([0, 9, -7, 4, -11])
            return TESTS[test].run(pairs_of((scores + rows) / 1695, scores / 1695, 1 / 4, 1695, True), 0.05)

        constant, nearly = lose([19] * 5), lose([19] * 4 + [20])
        assert nearly.p == pytest.approx(constant.p, rel=0.3)
        assert nearly.high - nearly.low == pytest.approx(constant.high - constant.low, rel=0.3)

    def test_a_large_constant_gap_is_found(self, test):
        assert TESTS[test].run(pairs_of([1] * 10, [0.5] * 10, n_rows=20, counts_rows=True), 0.05).p < 0.01

    def test_gaps_that_vary_by_a_row_keep_their_own_variance(self, test):
        n_rows = np.array([15, 16, 16, 15])
        scores, run = np.array([[13, 14, 14, 14], [12, 12, 13, 13]]) / n_rows, TESTS[test].run
        np.testing.assert_array_equal(
            run(pairs_of(*scores, 1 / 3, n_rows, True), 0.05), run(pairs_of(*scores, 1 / 3), 0.05)
        )

    def test_fewer_than_two_pairs_are_not_tested(self, test):
        pairs = pairs_of([[1, 2], [1, np.nan]], [[3, np.nan], [np.nan, 2]])
        assert np.isnan(TESTS[test].run(pairs, 0.05).p).all()

    @pytest.mark.parametrize("unit", [1e-200, 1e200])
    def test_the_unit_does_not_matter(self, test, unit):
        a, b = samples(10)
        run = TESTS[test].run
        np.testing.assert_allclose(run(pairs_of(a * unit, b * unit), 0.05).p, run(pairs_of(a, b), 0.05).p)


def test_the_stored_rates_are_those_of_the_simulation_and_the_plain_tests_err_far_more():
    ((equal, unequal),) = simulate({("holdout", 0.1, True): [30]}, 300).values()
    stored = json.loads(RATES.read_text())["30 holdouts of 10%"]["0.05"]
    assert rate("corrected", equal) == pytest.approx(stored, abs=0.04) and rate("corrected", unequal) > 0.3
    assert min(rate(test, equal) for test in ("paired", "student", "wilcoxon")) > 0.3


def test_the_simulated_learner_is_scikit_learns():
    x, tested = np.random.default_rng(0).normal(size=(200, 4)), rows_tested("kfold", 2, True, 4, 0)
    expected = [KNeighborsClassifier().fit(x[~rows], Y[~rows]).score(x[rows], Y[rows]) for rows in tested.T]
    np.testing.assert_allclose(accuracies(x, tested), expected)


def test_holm_counts_copies_once():
    p = np.array([0.01, 0.002, 0.03, np.nan])
    copy_of = np.array([0, 1, 2, 3, 1, 1, 0])
    np.testing.assert_allclose(holm(p[copy_of], copy_of), holm(p)[copy_of])
    # Copies that differ by luck: the best of four is no likelier to pass than one test.
    draws = np.random.default_rng(0).random((2000, 5))
    rejected = [(holm(draw, np.array([0, 0, 0, 0, 1])) < 0.1).any() for draw in draws]
    assert np.mean(rejected) == pytest.approx(1 - 0.95**2, abs=0.02)
    within = multipletests([0.001, 0.4, 0.01], method="fdr_bh")[1]
    np.testing.assert_allclose(holm(np.array([0.001, 0.4, 0.01, 0.9]), np.array([0, 0, 0, 1])), [*(2 * within), 0.9])
