"""Rows that are equal in their inputs and target. A test row whose copy is trained on is recalled, not predicted."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Inputs, Ints, Mask, SparseRows, by_first_appearance
from sweep.data.dataset import Dataset, Fold, spelled

_VALUES_AT_ONCE = 2**18
_FIRST_COLUMNS = 3  # which, with the target, tell most rows apart


def handled(data: Dataset, how: str | None, is_imputed: Mask) -> Dataset:
    """With the copies counted, and as the key `duplicates` says, kept, put in one group or dropped."""
    first = first_copies(data)
    is_first = first == np.arange(data.n_rows)
    if how == "drop":
        reading = data.reading._replace(copies_dropped=int((~is_first).sum()), imputed=int(is_imputed[is_first].sum()))
        return replace(_only(data, is_first), reading=reading._replace(duplicates=how))
    n_with_copy = int((~is_first).sum()) + len(np.unique(first[~is_first]))
    data = replace(data, reading=data.reading._replace(duplicates=how, n_with_copy=n_with_copy))
    return replace(data, groups=_linked(first, data.groups)) if how == "group" else data


def first_copies(data: Dataset) -> Ints:
    """For each row, the first that equals it. A gap equals a gap."""
    parts: list[Inputs] = [data.target[:, None].astype(np.float64), data.inputs]
    if data.texts:
        numbers: dict[str, int] = {}
        parts.append(np.array([[numbers.setdefault(text, len(numbers))] for text in data.texts], np.float64))
    if data.matrix is not None:
        parts = [parts[0], data.matrix]
    first = rows = np.arange(data.n_rows)
    if not isinstance(parts[1], SparseRows):
        rows = rows[_is_shared(_hashes([parts[0], parts[1][:, :_FIRST_COLUMNS]], rows))]
    hashes = _hashes(parts, rows)
    is_shared = _is_shared(hashes)
    rows, hashes = rows[is_shared], hashes[is_shared]
    while len(rows):  # more than once only if rows that differ have one hash
        _, starts, codes = np.unique(hashes, return_index=True, return_inverse=True)
        candidates = rows[starts][codes]
        is_equal = np.logical_and.reduce([_are_equal(part, rows, candidates) for part in parts])
        first[rows[is_equal]] = candidates[is_equal]
        rows, hashes = rows[~is_equal], hashes[~is_equal]
    return first


def _pieces(part: Inputs, rows: Ints) -> list[Ints]:
    n_values = part.matrix.nnz if isinstance(part, SparseRows) else len(rows) * part.shape[1]
    return np.array_split(rows, 1 + n_values // _VALUES_AT_ONCE)


def _bits(part: Inputs, rows: Ints) -> Any:
    """The rows as whole numbers that are equal where the values are, and as sparse as those."""
    if not isinstance(part, SparseRows):
        return _folded(spelled(part[rows]).view(np.uint64))
    matrix = part[rows].matrix
    matrix.data = _folded(spelled(matrix.data).view(np.uint64))
    return matrix


def _folded(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Round numbers differ only in their high bits, most of which a product would lose."""
    return bits ^ (bits >> np.uint64(32))


def _hashes(parts: Sequence[Inputs], rows: Ints) -> NDArray[np.uint64]:
    hashes, rng = np.zeros(len(rows), np.uint64), np.random.default_rng(0)
    for part in parts:
        weights = rng.integers(2**64, size=part.shape[1], dtype=np.uint64) | np.uint64(1)
        hashes += np.concatenate([_bits(part, some) @ weights for some in _pieces(part, rows)])
    return hashes


def _is_shared(hashes: NDArray[np.uint64]) -> Mask:
    ascending = np.sort(hashes)
    return np.isin(hashes, ascending[1:][ascending[1:] == ascending[:-1]])


def _are_equal(part: Inputs, rows: Ints, others: Ints) -> Mask:
    pairs = zip(_pieces(part, rows), _pieces(part, others), strict=True)
    return np.concatenate([(_bits(part, ours) != _bits(part, theirs)).sum(axis=1) == 0 for ours, theirs in pairs])


def _linked(first: Ints, groups: Ints | None) -> Ints:
    """Groups that hold copies of one row become one."""
    if groups is None:
        return by_first_appearance(first)[0]
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(first)), (groups, groups[first])), (len(first), len(first)))
    return by_first_appearance(connected_components(links, directed=False)[1][groups])[0]


def _only(data: Dataset, kept: Mask) -> Dataset:
    rows, renumbered = np.flatnonzero(kept), np.cumsum(kept) - 1
    return replace(
        data,
        inputs=data.inputs[rows],
        target=data.target[rows],
        source_rows=data.source_rows[rows],
        n_given_test=int(kept[data.n_rows - data.n_given_test :].sum()),
        folds={i: Fold(*(renumbered[side[kept[side]]] for side in fold)) for i, fold in data.folds.items()},
        groups=None if data.groups is None else by_first_appearance(data.groups[rows])[0],
        texts=tuple(data.texts[row] for row in rows) if data.texts else (),
        matrix=None if data.matrix is None else data.matrix[np.ix_(rows, rows)],
    )
