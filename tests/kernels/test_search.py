import numpy as np
import pytest

from sweep import kernels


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


@pytest.mark.parametrize(("n", "p", "k"), [(2, 1, 1), (40, 3, 39), (700, 2, 7), (600, 3, 130), (1100, 40, 10)])
def test_the_search_without_a_matrix_finds_exactly_what_the_matrix_gives(n, p, k):
    rng = np.random.default_rng(n)
    for (name, points), others in zip(clouds(rng, n, p).items(), clouds(rng, n // 2 + 1, p).values(), strict=True):
        everyone, starts = np.arange(n), rng.integers(0, n, len(others)) * rng.integers(0, 2, len(others))
        for found, expected in (
            (
                kernels.euclidean_nearest(points, None, k, everyone),
                kernels.nearest(kernels.euclidean(points, points), everyone, k, everyone, everyone),
            ),
            (
                kernels.euclidean_nearest(others, points, k, starts),
                kernels.nearest(kernels.euclidean(others, points), everyone, k, np.full(len(others), -1), starts),
            ),
        ):
            np.testing.assert_array_equal(found[0], expected[0], name)
            np.testing.assert_array_equal(found[1], expected[1], name)


def test_too_few_candidates_are_refused():
    with pytest.raises(ValueError, match="fewer than k"):
        kernels.euclidean_nearest(np.eye(3), None, 3, np.arange(3))
