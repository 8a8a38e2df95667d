import baycomp
import numpy as np
import pytest

from sweep.stats.across_datasets import bayesian_signed_rank

DIFFERENCES = np.random.default_rng(5).normal(0.008, 0.025, 12)


@pytest.mark.parametrize(
    ("differences", "rope"),
    [
        (DIFFERENCES, 0.01),
        (np.array([0, 0, 0.25, -0.5, 0.5, 0.75]), 0.125),  # ties, zeros, and means on the edge of the rope
        pytest.param(DIFFERENCES[:3], 0.01, marks=pytest.mark.slow),
        pytest.param(DIFFERENCES, 0, marks=pytest.mark.slow),
    ],
)
def test_the_bayesian_signed_rank_test_agrees_with_baycomp(differences, rope):
    peer = baycomp.SignedRankTest.probs(np.zeros(len(differences)), differences, rope, nsamples=20_000, random_state=1)
    expected = peer if rope else [peer[0], 0, peer[1]]
    assert 0.05 < max(expected) < 0.95
    np.testing.assert_allclose(bayesian_signed_rank(differences, rope), expected, atol=0.015)  # 3.5 standard errors


def test_neither_the_order_of_the_datasets_nor_of_the_sides_changes_a_probability():
    differences = np.array([*DIFFERENCES, 0.02, -0.02])
    found = bayesian_signed_rank(differences, 0.01)
    np.testing.assert_array_equal(found, bayesian_signed_rank(differences[::-1], 0.01))
    np.testing.assert_array_equal(found, bayesian_signed_rank(-differences, 0.01)[::-1])


def test_equal_scores_are_equivalent_even_without_a_rope():
    assert bayesian_signed_rank(np.zeros(8), 0).tolist() == [0, 1, 0]
