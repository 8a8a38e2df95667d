"""Which rows have equal inputs, and how often chance would make them so.

Rows that are equal by chance come with near misses, which differ in one column alone. Copies come without. Counting
near misses assumes nothing of how the columns depend on each other.
"""

from collections.abc import Collection
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Floats, Inputs, Ints, Mask, SparseRows, dense
from sweep.data.dataset import spelled

Hashes = NDArray[np.uint64]

_VALUES_AT_ONCE = 2**18
_FIRST_COLUMNS = 3  # which tell most rows apart
_MOST_FACTORS = 32  # wider inputs are judged by runs of columns
_SAMPLED_ROWS = 2_000
_VALUES_OF_A_BIT = 3  # with gaps
_FEW_VALUES, _FULL_TABLE = 20, 4  # with so many rows for each combination of few values, near misses run out


def first_equal(inputs: Inputs) -> Ints:
    """For each row, the first that equals it. A gap equals a gap."""
    first = rows = np.arange(len(inputs))
    if not isinstance(inputs, SparseRows):
        rows = rows[_is_shared(_hashes(inputs[:, :_FIRST_COLUMNS], rows))]
    hashes = _hashes(inputs, rows)
    is_shared = _is_shared(hashes)
    rows, hashes = rows[is_shared], hashes[is_shared]
    while len(rows):  # more than once only if rows that differ have one hash
        _, starts, codes = np.unique(hashes, return_index=True, return_inverse=True)
        candidates = rows[starts][codes]
        is_equal = _are_equal(inputs, rows, candidates)
        first[rows[is_equal]] = candidates[is_equal]
        rows, hashes = rows[~is_equal], hashes[~is_equal]
    return first


def chances_of_a_twin(inputs: Inputs, rows: Ints, counts: Ints, categorical: Collection[int]) -> Floats:
    """For each of the distinct `rows`, which occur `counts` times, how likely another case is to equal it."""
    sample = inputs[rows[:: 1 + len(rows) // _SAMPLED_ROWS]]
    spans = _factors(sample)
    factors = {span: _hashes(_columns(inputs, *span), rows, seed=span[0]) for span in spans}
    n_values = {span: len(_sizes(hashes)) for span, hashes in factors.items()}
    if counts.mean() >= _FULL_TABLE and max(n_values.values()) < _FEW_VALUES:
        return np.ones(len(rows))
    # A column that the others determine hides near misses, so leave out all that tell no rows apart.
    # Not so among bits alone, a dozen of which tell a small table's rows apart by chance.
    whole = np.sum(list(factors.values()), axis=0)
    needed: list[tuple[int, int]] = []
    for span in sorted(spans, key=lambda span: -n_values[span]):
        are_bits = all(1 < n_values[one] <= _VALUES_OF_A_BIT for one in (*needed, span))
        is_new_bit = are_bits and all(len(_sizes(factors[one] + factors[span])) > n_values[one] for one in needed)
        if not is_new_bit and len(_sizes(whole - factors[span])) == len(rows):
            whole = whole - factors[span]
        else:
            needed.append(span)
    if len(needed) > 1:
        chances = np.zeros(len(rows))
        for span in reversed(needed):
            chances = max(chances, _by_near_misses(whole - factors[span], factors[span], counts), key=np.sum)
            if 2 * chances.sum() > (counts > 1).sum():
                break  # the twins are explained
        return chances
    # One column tells all rows apart. What counts is how many values it, and others like it, might have had.
    chance = 1.0
    for start, end in (span for span in spans if 2 * n_values[span] > len(rows)):
        if end - start == 1 and start not in categorical:
            chance *= _share_of_grid_filled(dense(_columns(inputs, start, end)[rows]))
        elif counts.mean() <= 2 or (end - start > 1 and not _are_dummies(_columns(sample, start, end))):
            chance = 0.0
    return np.full(len(rows), chance)


def _by_near_misses(others: Hashes, column: Hashes, counts: Ints) -> Floats:
    """Of the cases that agree with a row in the `others`, some would agree in the `column` too."""
    family = np.unique(others, return_inverse=True)[1]
    near_misses = np.bincount(family, counts)[family] - counts
    # Near misses lie where rows are dense, and there values agree more often.
    agreeing = max(_share_of_equal_pairs(column), _share_of_equal_pairs(column[near_misses > 0]))
    return np.asarray(-np.expm1(-near_misses * agreeing / (1 - agreeing)))


def _share_of_equal_pairs(hashes: Hashes) -> float:
    sizes = _sizes(hashes)
    return float((sizes * (sizes - 1)).sum() / max(1, len(hashes) * (len(hashes) - 1)))


def _share_of_grid_filled(column: Floats) -> float:
    """Of the steps from one value to the next, those that are as short as the shortest."""
    steps = np.diff(np.unique(column[~np.isnan(column)]))
    return float(np.mean(steps < 1.5 * steps.min())) if len(steps) else 1.0


def _factors(sample: Inputs) -> list[tuple[int, int]]:
    """The spans of columns that count as one: a run of dummies, of which each row sets at most one, or a column."""
    matrix = SparseRows.of(sample).matrix
    previous = np.r_[-1, matrix.indices][:-1]
    previous[matrix.indptr[:-1][np.diff(matrix.indptr) > 0]] = -1
    set_with = np.full(matrix.shape[1], -1)  # the nearest earlier column that is set in the same row
    np.maximum.at(set_with, matrix.indices, previous)
    starts = [0]
    for column, earlier in enumerate(set_with.tolist()):
        if earlier >= starts[-1]:
            starts.append(column)
    return list(pairwise([*starts[:: -(-len(starts) // _MOST_FACTORS)], matrix.shape[1]]))


def _are_dummies(columns: Inputs) -> bool:
    return len(_factors(columns)) == 1 and len(np.unique(SparseRows.of(columns).matrix.data)) == 1


def _columns(inputs: Inputs, start: int, end: int) -> Inputs:
    return SparseRows(inputs.matrix[:, start:end]) if isinstance(inputs, SparseRows) else inputs[:, start:end]


def _sizes(hashes: Hashes) -> Ints:
    return np.unique(hashes, return_counts=True)[1]


def _pieces(inputs: Inputs, rows: Ints) -> list[Ints]:
    n_values = inputs.matrix.nnz if isinstance(inputs, SparseRows) else len(rows) * inputs.shape[1]
    return np.array_split(rows, 1 + n_values // _VALUES_AT_ONCE)


def _bits(inputs: Inputs, rows: Ints) -> Any:
    """The rows as whole numbers that are equal where the values are, and as sparse as those."""
    if not isinstance(inputs, SparseRows):
        return _folded(spelled(inputs[rows]).view(np.uint64))
    matrix = inputs[rows].matrix
    matrix.data = _folded(spelled(matrix.data).view(np.uint64))
    return matrix


def _folded(bits: Hashes) -> Hashes:
    """Round numbers differ only in their high bits, most of which a product would lose."""
    return bits ^ (bits >> np.uint64(32))


def _hashes(inputs: Inputs, rows: Ints, seed: int = 0) -> Hashes:
    weights = np.random.default_rng(seed).integers(2**64, size=inputs.shape[1], dtype=np.uint64) | np.uint64(1)
    return np.concatenate([_bits(inputs, some) @ weights for some in _pieces(inputs, rows)])


def _is_shared(hashes: Hashes) -> Mask:
    ascending = np.sort(hashes)
    return np.isin(hashes, ascending[1:][ascending[1:] == ascending[:-1]])


def _are_equal(inputs: Inputs, rows: Ints, others: Ints) -> Mask:
    pairs = zip(_pieces(inputs, rows), _pieces(inputs, others), strict=True)
    return np.concatenate([(_bits(inputs, ours) != _bits(inputs, theirs)).sum(axis=1) == 0 for ours, theirs in pairs])
