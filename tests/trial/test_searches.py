"""A search in parts gives the lists of the whole search, to the last digit and with the same ties."""

import numpy as np
import pytest
from scipy import sparse

from sweep import kernels
from sweep.arrays import SparseRows
from sweep.data.splits import Split
from sweep.methods.space import Space
from sweep.trial import searches
from sweep.trial.searches import CutSearch

RNG = np.random.default_rng(0)
N = 1100  # more than a small search, and than two tiles
INPUTS = {
    "normal": RNG.normal(size=(N, 5)),
    "ties": RNG.integers(0, 4, (N, 4)) * 0.1,
    "duplicates": RNG.normal(size=(9, 3))[RNG.integers(0, 9, N)],
    "sorted": np.sort(RNG.normal(size=(N, 1)), axis=0),
    "far apart": RNG.normal(size=(N, 2)) * 10.0 ** RNG.integers(-200, 200, (N, 1)),
    "sparse": SparseRows(sparse.random_array((N, 40), density=0.05, format="csr", rng=0)),
}


def cut(from_test, depth, n_bands):
    return CutSearch("", 0, Split(0, 0), None, None, from_test, depth, N, n_bands)


def graph_in_parts(space, search):
    parts = [searches.within(space, band, search.depth) for band in search.bands]
    reaches = list(map(searches.reach_of, parts))
    parts += [searches.across(space, half, reaches[i], reaches[j], search.depth) for half, i, j in search.crossings]
    assert len(parts) == search.n_parts
    return searches.merged(search.n_bands, *parts)


@pytest.mark.parametrize("name", INPUTS)
@pytest.mark.parametrize("distance", ["euclidean", "cosine", "manhattan"])
def test_parts_give_the_lists_of_the_matrix(name, distance):
    inputs, rows = INPUTS[name], np.arange(N)
    matrix = Space(inputs, inputs, distance).train
    for depth, n_bands in [(1, 2), (7, 3), (60, 2), (20, 8)]:
        found = graph_in_parts(Space(inputs, inputs, distance), cut(False, depth, n_bands))
        np.testing.assert_equal(tuple(found), kernels.nearest(matrix, rows, depth, rows, rows))
    parts = [searches.from_test_rows(Space(inputs, inputs, distance), band, 5) for band in cut(True, 5, 3).bands]
    found = searches.merged(3, *parts)
    np.testing.assert_equal(tuple(found), kernels.nearest(matrix, rows, 5, np.full(N, -1), 0 * rows))


@pytest.mark.parametrize("n_bands", [2, 3, 8])
def test_each_pair_is_in_one_part_and_the_parts_are_alike(n_bands):
    search, seen = cut(False, 5, n_bands), np.zeros((N, N), int)
    sizes = [len(band) ** 2 / 2 for band in search.bands]
    for band in search.bands:
        seen[np.ix_(band, band)] += 1
    for half, _, later in search.crossings:
        seen[np.ix_(half, search.bands[later])] += 1
        sizes.append(len(half) * len(search.bands[later]))
    assert (seen[np.triu_indices(N)] == 1).all()
    assert max(sizes) < 1.05 * min(sizes)


def test_rows_beyond_reach_do_not_enter_a_list():
    inputs, first, second = INPUTS["sorted"], np.arange(N // 2), np.arange(N // 2, N)
    space = Space(inputs, inputs)
    reach = np.concatenate([space.graph(rows, 5).distances[:, -1] for rows in (first, second)])
    assert (space.across(first, second, 5, reach).distances < 1e300).sum() < 100


def test_a_failed_part_leaves_the_search_to_its_block():
    space = Space(INPUTS["normal"], INPUTS["normal"])
    good, failed = searches.within(space, range(100), 5), searches.within(space, range(100, 103), 5)
    assert good and failed is None
    assert searches.merged(2, good, failed) is None
