"""Work that the splits of a dataset share changes no neighbour, and spares them their own."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sweep.data.dataset import Dataset
from sweep.methods import space as space_module
from sweep.seeds import Seed
from sweep.trial.ahead import Pairs, Search, done_here
from sweep.trial.block import prepared_space

N, WIDTH = 400, 12
TRAIN, TEST = np.flatnonzero(np.arange(N) % 5), np.flatnonzero(np.arange(N) % 5 == 0)
EVERY_PAIR = Pairs(TEST[:0], np.arange(N), True)


def inputs(kind):
    rng = np.random.default_rng(0)
    normal, is_first = rng.normal(size=(N, WIDTH)), np.arange(N)[:, None] == 0
    return {
        "normal": normal,
        "grid": normal.round() / 10,
        "copies": normal[rng.integers(30, size=N)],
        "gaps": np.where(rng.random((N, WIDTH)) < 0.02, np.nan, normal),
        "heavy tails": rng.standard_cauchy((N, WIDTH)),
        "a column that only a test row fills": np.hstack([is_first * 3.0, normal]),
        "a test row far out": np.where(is_first & (np.arange(WIDTH) < 3), 50.0, normal),
        "far from the origin": normal + 1e6,
        "tiny": normal * 1e-42,
        "huge": normal * 1e200,
    }[kind]


@pytest.fixture
def searched_alone(monkeypatch):
    """The numbers of rows that the dataset's search did not settle."""
    monkeypatch.setattr(space_module, "_SMALL", 0)
    monkeypatch.setattr("sweep.kernels.search._TILE", 64)
    counts, nearest = [], space_module._Searched.nearest

    def counting(self, points, k, starts):
        counts.append(len(starts))
        return nearest(self, points, k, starts)

    monkeypatch.setattr(space_module._Searched, "nearest", counting)
    return counts


def spaces(kind, scale, distance, pairs=EVERY_PAIR, n_parts=2):
    fields = {"categories": {}, "target": np.zeros(N), "classes": (), "source_rows": np.arange(N)}
    data = replace(Dataset(name="d", inputs=inputs(kind), **fields), scale=scale, distance=distance)
    supplied = done_here(data, [Search((None, None), pairs, 40, n_parts)])
    served, alone = (prepared_space(one, TRAIN, TEST, seed=Seed((1,))) for one in (supplied, data))
    assert served.served and not alone.served
    return served, alone


def searches(space):
    some = np.flatnonzero(space.rows % 4)
    inner = space.inner_split(some, space.rows[::4])
    yield from (space.test_neighbours(space.rows, 5), space.graph(space.rows, 5))
    yield from (space.train_neighbours(space.rows, some, 2), inner.test_neighbours(inner.rows, 3))
    yield space.subset(some).graph(np.arange(len(some)), 1)


@pytest.mark.parametrize("distance", ["euclidean", "cosine", "manhattan", "chebyshev", "sqeuclidean"])
@pytest.mark.parametrize("scale", ["none", "zscore", "minmax"])
def test_a_split_finds_what_it_would_find_alone(scale, distance, searched_alone):
    kinds = ["normal", "grid", "copies", "gaps", "heavy tails", "a column that only a test row fills"]
    for kind in [*kinds, "a test row far out", "far from the origin", "tiny", "huge"]:
        for found, expected in zip(*map(searches, spaces(kind, scale, distance)), strict=True):
            assert_array_equal(found, expected, kind)


@pytest.mark.parametrize("distance", ["euclidean", "cosine", "manhattan"])
@pytest.mark.parametrize("scale", ["none", "zscore"])
@pytest.mark.parametrize("n_parts", [1, 3])
def test_hardly_any_row_is_searched_again(scale, distance, n_parts, searched_alone):
    served, _ = spaces("normal", scale, distance, n_parts=n_parts)
    served.test_neighbours(served.rows, 3), served.graph(served.rows, 3)
    assert sum(searched_alone) < N / 10


def test_rows_without_candidates_are_searched_alone(searched_alone):
    served, alone = spaces("normal", "zscore", "euclidean", Pairs(TEST, TRAIN, False))
    served.test_neighbours(served.rows, 5)
    assert searched_alone == []
    for found, expected in zip(searches(served), searches(alone), strict=True):
        assert_array_equal(found, expected)
