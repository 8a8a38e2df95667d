"""`SparseCells` against NumPy on the same values."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from sweep import sparse_cells
from sweep.sparse_cells import SparseCells, by_rows, cell_array, filled

SHAPE = (3, 4, 1, 5, 2)


@pytest.fixture(scope="module", autouse=True)
def always_sparse():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sparse_cells, "_LARGEST_DENSE", 0)
        patch.setattr(sparse_cells, "_LEAST_ENTRIES_PER_VALUE", 0)
        patch.setattr(sparse_cells, "_ENTRIES_AT_ONCE", 15)
        yield


def both(seed, fill=np.nan, shape=SHAPE, share=0.3):
    rng = np.random.default_rng(seed)
    dense = np.full(shape, fill)
    positions = rng.permutation(dense.size)[: round(share * dense.size)]
    dense.put(positions, rng.integers(-1, 3, len(positions)).astype(dense.dtype))
    return cell_array(shape, positions, dense.take(positions), fill), dense


def assert_same(found, expected):
    np.testing.assert_array_equal(np.asarray(found), expected, strict=True)


@given(arrays.basic_indices(SHAPE, allow_newaxis=True))
def test_slices(key):
    sparse, dense = both(0)
    assert_same(sparse[key], dense[key])


@given(st.integers(0, 10**6))
def test_any_mix_of_arrays_masks_numbers_and_slices(seed):
    rng, (sparse, dense) = np.random.default_rng(seed), both(seed)
    common, key = rng.integers(0 if seed % 9 == 0 else 2, 4, 3), []
    for length in SHAPE:
        shape = np.where(rng.random(3) < 0.5, common, 1)[rng.integers(3) :]
        options = [slice(None), slice(1, None), int(rng.integers(length)), rng.integers(-length, length, shape)]
        key.append(options[rng.integers(4)])
    key.insert(rng.integers(6), [None, ...][seed % 2])
    assert_same(sparse[tuple(key)], dense[tuple(key)])
    mask = rng.random(SHAPE[1:4]) < 0.5
    assert_same(sparse[:, mask], dense[:, mask])
    assert_same(sparse[sparse > 0], dense[dense > 0])


MASK = np.random.default_rng(1).random(SHAPE) < 0.5
STAY_SPARSE = [
    lambda x, n: x / n + 1,
    lambda x, n: np.where(MASK, x, np.nan),
    lambda x, n: np.where(n > 0, x, 0).astype(int),
    lambda x, n: MASK & (n >= 0) & ~np.isnan(x),
    lambda x, n: (x * np.arange(2)).round(),
    lambda x, n: (n >= 0) & (n >= 0).any(axis=(1, 4), keepdims=True),
    lambda x, n: np.isin(n, [0, 2]),
    lambda x, n: np.moveaxis(x, 1, -1).transpose(4, 0, 2, 1, 3).reshape(4, 3, -1),
    lambda x, n: np.isnan(x).any(axis=4),
    lambda x, n: np.isnan(x).all(axis=(1, 2)),
    lambda x, n: n.sum(axis=(0, 3), keepdims=True),
    lambda x, n: x.mean(axis=-1),
    lambda x, n: np.fmax.reduce(x, axis=(2, 3)),
    lambda x, n: np.add.reduceat((n + 1).take([3, 0, 0, 2], 3), [0, 3], 3),
    lambda x, n: by_rows(lambda rows: rows.max(axis=-1), n),
    lambda x, n: np.full_like(x, 2) + filled(x.shape, 1.0, like=x),
]
TURN_DENSE = [
    lambda x, n: MASK & (n < 0),
    lambda x, n: n * np.arange(2),
    lambda x, n: np.add.reduceat(n, [0, 1], 3),
    lambda x, n: np.stack([x, n]),
    lambda x, n: np.array([n.min(), n.max(initial=7), (n > 0).sum(), (n > 5).any(), (n < 5).all()]),
    lambda x, n: np.array([*np.nonzero(n > 0), np.flatnonzero(n > 0), n.take(np.flatnonzero(n > 0))]),
    lambda x, n: np.array([*np.nonzero(n), np.flatnonzero(n)]),
]


@pytest.mark.parametrize("share", [0, 0.3])
def test_operations(share):
    (x, dense_x), (n, dense_n) = both(2, share=share), both(3, -1, share=share)
    for i, operation in enumerate(STAY_SPARSE + TURN_DENSE):
        with np.errstate(all="ignore"):
            found, expected = operation(x, n), operation(dense_x, dense_n)
        assert_same(found, expected)
        assert isinstance(found, SparseCells) == (operation in STAY_SPARSE), i


def test_no_change_is_lost_in_silence():
    sparse, dense = both(4, -1)
    for target in (sparse, sparse[0], sparse[0, 0, 0]):
        with pytest.raises((TypeError, ValueError)):
            target[0] = 1
    mask = alias = MASK.copy()
    mask &= sparse > 0
    assert_same(alias, MASK & (dense > 0))
    with pytest.raises(IndexError):
        sparse[3]
