import numpy as np
import pytest

from sweep import kernels
from sweep.kernels import kinds
from sweep.kernels.tree import Tree


def clouds(rng, n, p):
    normal = rng.normal(size=(n, p))
    return {
        "normal": normal,
        "ties and duplicates": rng.integers(0, 3, (n, p)) * 0.1,
        "all equal": np.full((n, p), 0.3),
        "far from the origin": normal + 1e9,
        "tight clusters far apart": normal * 1e-4 + rng.integers(0, 3, (n, 1)) * 1e3,
        "one outlier": np.vstack([normal[1:], np.full(p, 1e30)]),
        "tiny": normal * 1e-200,
        "huge": normal * 1e200,
        "heavy tails": rng.standard_cauchy((n, p)) ** 3,
    }


def assert_exact(kind, n, p, k, by_tree):
    rng = np.random.default_rng(n)
    for (name, points), others in zip(clouds(rng, n, p).items(), clouds(rng, n // 2 + 1, p).values(), strict=True):
        everyone, starts = np.arange(n), rng.integers(0, n, len(others)) * rng.integers(0, 2, len(others))
        index = kernels.Index(kind, points)
        index.tree_wins = lambda *_: by_tree
        for found, expected in (
            (
                index.nearest(None, k, everyone),
                kernels.nearest(kernels.pairwise(kind, points, points), everyone, k, everyone, everyone),
            ),
            (
                index.nearest(others, k, starts),
                kernels.nearest(kernels.pairwise(kind, others, points), everyone, k, np.full(len(others), -1), starts),
            ),
        ):
            np.testing.assert_array_equal(found[0], expected[0], name)
            np.testing.assert_array_equal(found[1], expected[1], name)


@pytest.mark.parametrize("by_tree", [False, True])
@pytest.mark.parametrize(("n", "p", "k"), [(2, 1, 1), (40, 3, 39), (700, 2, 7), (300, 3, 130), (600, 40, 10)])
def test_the_search_without_a_matrix_finds_exactly_what_the_matrix_gives(n, p, k, by_tree):
    assert_exact(kinds.EUCLIDEAN, n, p, k, by_tree)


@pytest.mark.parametrize("by_tree", [False, True])
@pytest.mark.parametrize("kind", range(1, kinds.HAMMING + 1))
def test_so_it_does_under_every_other_kind(kind, by_tree, monkeypatch):
    monkeypatch.setattr("sweep.kernels.search._TILE", 100)
    assert_exact(kind, 250, 3, 7, by_tree)


@pytest.mark.parametrize("values", [np.asarray, np.round, np.sign, np.zeros_like])
def test_a_tree_takes_few_steps_however_many_rows_are_copies(values):
    points = values(np.random.default_rng(0).normal(size=(50_000, 4)))
    assert kernels.Index(kinds.EUCLIDEAN, points).tree_wins(None, 5)
    assert Tree.of(points).nearest(kinds.EUCLIDEAN, points[:500].copy(), 5, np.arange(500))[2] < 100 * 500


def test_a_tree_is_chosen_by_the_dimension_that_the_rows_fill():
    rng = np.random.default_rng(0)
    assert kernels.Index(kinds.EUCLIDEAN, rng.normal(size=(8000, 2)) @ rng.normal(size=(2, 20))).tree_wins(None, 5)
    assert not kernels.Index(kinds.EUCLIDEAN, rng.normal(size=(8000, 20))).tree_wins(None, 5)


def test_too_few_candidates_are_refused():
    with pytest.raises(ValueError, match="fewer than k"):
        kernels.Index(kinds.EUCLIDEAN, np.eye(3)).nearest(None, 3, np.arange(3))
