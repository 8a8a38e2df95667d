"""The hubness reductions against their formulas, for training rows and for test rows."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.stats import norm

from sweep import kernels
from sweep.chain import stages
from sweep.chain.settings import CLEAN_LABELS, ConfiguredReduction, SpaceSetting
from sweep.methods import space as space_module
from sweep.methods.reductions import REDUCTIONS
from sweep.methods.space import Space
from tests.methods import reduced_by_hand
from tests.methods.learning import cache_of
from tests.methods.selectors.selecting import FOR_CLASSES, expected, select


def reduce(space, name, k=10):
    reduction = ConfiguredReduction(name, {"k": k} if REDUCTIONS[name].parameters else {})
    return cache_of(space, np.zeros(space.n_train))[
        stages.space_stage(SpaceSetting(hubness_reduction=reduction), CLEAN_LABELS)
    ]


@pytest.mark.parametrize("in_bands", [False, True])
@pytest.mark.parametrize("name", REDUCTIONS)
def test_literal_among_ties_duplicates_and_few_rows(name, in_bands, monkeypatch):
    if in_bands:
        monkeypatch.setattr(space_module, "_SMALL", 0)
        monkeypatch.setattr("sweep.kernels.search._TILE", 6)
    rng = np.random.default_rng([list(REDUCTIONS).index(name), in_bands])
    for n in [2, 2, 3, 3, *rng.integers(4, 40, 24).tolist()]:
        points = rng.integers(rng.choice([1, 2, 4, 50]), size=(n + 5, rng.integers(1, 5)))
        k, distance = int(rng.integers(1, min(n, 12))), rng.choice(["euclidean", "cityblock"])
        exact = cdist(points, points[:n], distance)
        values, keys = reduced_by_hand.reduced(name, exact[:n], exact[n:], k)
        tenths = points / 10 + 0.7  # equal distances then differ by rounding
        space = reduce(Space(tenths[:n], tenths[n:], str(distance)), name, k)
        among = np.sort(rng.permutation(n)[: rng.integers(2, n + 1)])
        depth = min(4, len(among) - 1)
        assert_array_equal(
            space.test_neighbours(among, depth).positions, reduced_by_hand.nearest(keys[n:], among, depth)
        )
        assert_array_equal(
            space.graph(among, depth).positions, reduced_by_hand.nearest(keys[among], among, depth, True)
        )
        unit = {"csls": 10, "dissim_local": 100}.get(name, 1)
        assert_allclose(unit * np.concatenate([space.train, space.test]), values, rtol=1e-9, atol=1e-10)
        assert_array_equal(space.train, space.train.T)
        assert_array_equal(space.subset(among).test, space.test[:, among])


def test_the_tabulated_tail_is_scipys_far_out_on_both_sides():
    z = np.concatenate([np.random.default_rng(0).uniform(-9, 9, 20_000), np.linspace(-36, 60, 385), [8 - 1e-15, 1e6]])
    found = kernels.summed_log_tails(z[None].copy(), np.array([[0.0, 1.0]]), np.tile([1e300, 1.0], (len(z), 1)))
    assert_allclose(found[0], -norm.logsf(z), rtol=2e-12)


@pytest.mark.parametrize("name", ["local_scaling", "mp_gaussian"])
def test_rows_whose_distance_saturates_at_one_still_rank(name):
    train = np.concatenate([[60, 60.1, 30, 30.1], np.arange(900) * 1e-6])[:, None]
    space, far = reduce(Space(train, np.array([[-0.05]])), name, 1), np.array([0, 2])
    assert space.test[0, far].tolist() == [1, 1]
    assert space.test_neighbours(far, 2).positions.tolist() == [[1, 0]]


def test_dissim_local_measures_to_the_centroid_and_under_cosine_on_unit_rows():
    rows = np.random.default_rng(1).random((30, 6))
    units = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    squares = cdist(units, units, "sqeuclidean")
    offsets = np.square(units - units[np.argsort(squares, axis=1)[:, 1:6]].mean(axis=1)).sum(axis=1)
    for inputs, distance, factor in ((units, "euclidean", 1), (units, "sqeuclidean", 1), (rows, "cosine", 2)):
        found = reduce(Space(inputs, inputs[:0], distance), "dissim_local", 5).train
        assert_allclose(factor * found, squares - offsets - offsets[:, None], atol=1e-12)


@pytest.mark.parametrize("name", REDUCTIONS)
def test_the_selectors_equal_their_literal_versions_under_a_reduction(name):
    rng = np.random.default_rng(2)
    inputs = rng.random((36, 4))
    inputs[30:] = inputs[:6]
    y = np.where(rng.random(36) < 0.15, 2, inputs[:, 0] > 0.5)
    values, keys = reduced_by_hand.reduced(name, cdist(inputs, inputs), np.empty((0, 36)), 4)
    tied = np.vectorize(lambda key: float(f"{key:.9e}"))(keys)
    for selector in FOR_CLASSES:
        literal = expected(selector, tied, y, lambda row, rows: round(values[row, rows].sum(), 9))
        assert select(selector, reduce(Space(inputs, inputs[:0]), name, 4), y) == literal, selector


@pytest.mark.parametrize("name", ["local_scaling", "nicdm", "csls", "dissim_local"])
def test_a_search_holds_no_matrix(name, monkeypatch):
    monkeypatch.setattr("sweep.kernels.search._TILE", 256)
    train, test = np.split(np.random.default_rng(3).random((2400, 3)), [2000])

    def search(train):
        space = reduce(Space(train, test), name)
        return space.graph(space.rows, 5), space.test_neighbours(space.rows, 5)

    search(train)  # compiling takes memory too
    tracemalloc.start()
    search(train)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(train) ** 2 / 4
