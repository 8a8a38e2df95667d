"""The key `duplicates`. A test row whose copy is trained on is recalled, not predicted.

Rows count as copies by their inputs alone. If only whole copies were kept apart, a test row would still meet the twins
that have another label, and score below chance.

Rows that are equal by chance come with near misses, which differ in one column alone. Copies come without. Counting
near misses assumes nothing of how the columns depend on each other.
"""

from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Floats, Inputs, Ints, Mask, SparseRows, by_first_appearance, dense
from sweep.data.dataset import Dataset, spelled
from sweep.data.findings import Reading, ask, corrected, taken
from sweep.errors import InputError, counted

_FAR_MORE = 5  # times as many as chance gives
_LEAST_ROWS, _LEAST_SHARE = 10, 0.01  # fewer copies hardly move a score
_LEAST_TEST_ROWS = 3, 5  # of a small test set, and of any other
_MANY_ROWS, _COMMON_SHARE = 20, 0.05
_PASTED_SHARE = 0.9
_LANDMARKS = 32
_VALUES_AT_ONCE = 2**18
_FIRST_COLUMNS = 3  # which tell most rows apart
_MOST_FACTORS = 32  # wider inputs are judged by runs of columns
_SAMPLED_ROWS = 2_000
_VALUES_OF_A_BIT = 3  # with gaps
_FEW_VALUES, _FULL_TABLE = 20, 4  # with so many rows for each combination of few values, near misses run out

_Hashes = NDArray[np.uint64]


class _Twins:
    """The sets of rows that have equal inputs, but for those that only name the rows."""

    def __init__(self, data: Dataset, row_names: list[int]) -> None:
        self._data = data
        self._inputs: Inputs = data.inputs if data.matrix is None else data.matrix
        if isinstance(self._inputs, np.ndarray) and data.matrix is None and 0 < len(row_names) < self._inputs.shape[1]:
            self._inputs = self._inputs.copy()
            self._inputs[:, row_names] = 0
        if data.texts:
            self._inputs = np.unique(np.array(data.texts, object), return_inverse=True)[1][:, None].astype(np.float64)
        self.first = _first_equal(self._inputs)
        self.exist = bool((self.first != np.arange(data.n_rows)).any())

    @cached_property
    def first_whole(self) -> Ints:
        """For each row, the first with its inputs and its target."""
        return _first_equal(np.column_stack([self.first, self._data.target]) + 0.0) if self.exist else self.first

    @cached_property
    def chances(self) -> Floats:
        """At the first row of each set, how likely chance is to give it a twin."""
        (rows, counts), data = np.unique(self.first, return_counts=True), self._data
        # The distances to a few rows serve as columns.
        inputs = self._inputs if data.matrix is None else data.matrix[:, rows[:_LANDMARKS]]
        categorical = [0] if data.texts else list(data.categories) if data.matrix is None else []
        chances = np.zeros(data.n_rows)
        chances[rows] = _chances_of_a_twin(inputs, rows, counts, categorical)
        return chances

    def differing(self, values: Ints) -> Mask:
        """The rows of the sets in which these values are not all the same."""
        return np.isin(self.first, self.first[values != values[self.first]])

    @cached_property
    def copies(self) -> Mask:
        """The rows whose twins a split could part from them, if chance does not explain so many. Otherwise none."""
        data, none = self._data, np.zeros(self._data.n_rows, bool)
        parted = self.differing(np.arange(data.n_rows) if data.groups is None else data.groups)
        classes = data.target if data.classes else np.zeros(data.n_rows, np.int64)
        if parted.sum() < _LEAST_ROWS or (np.bincount(classes, parted) < _LEAST_SHARE * np.bincount(classes)).all():
            return none
        if len(np.unique(self.first[parted])) <= _FAR_MORE * self.chances.sum() and not self._is_pasted(parted):
            return none
        # A large share of the rows, with different targets, is a common case such as an empty text, and not one case.
        is_common = np.bincount(self.first)[self.first] > max(_MANY_ROWS, _COMMON_SHARE * data.n_rows)
        return parted & ~(is_common & self.differing(self.first_whole))

    def _is_pasted(self, parted: Mask) -> bool:
        """Even where chance gives every row a twin, it does not make all rows occur an even number of times."""
        if self._data.groups is not None or parted.mean() < _PASTED_SHARE or len(np.unique(self.first)) < _MANY_ROWS:
            return False
        counts = np.unique(self.first_whole, return_counts=True)[1]
        return any(np.mean(counts % times == 0) > _PASTED_SHARE for times in (2, 3, 5))

    def trained_on(self, train: Ints, test: Ints) -> Ints:
        return test[np.isin(self.first[test], self.first[train])]

    def are_too_many(self, trained_on: Ints, test: Ints) -> bool:
        if len(trained_on) < np.clip(len(test) / 2, *_LEAST_TEST_ROWS):
            return False
        tested = self.chances[np.unique(self.first[test])]
        # Few rows have few near misses, so the share among all rows counts too.
        by_chance = max(tested.sum(), len(tested) * self.chances[np.unique(self.first)].mean())
        return bool(len(np.unique(self.first[trained_on])) > _FAR_MORE * by_chance)


def handled(data: Dataset, how: str | None, row_names: list[int]) -> Dataset:
    _check_groups_apart(data)
    twins = _Twins(data, row_names if how is None else [])
    if how in ("group", "drop"):
        if (twins.first != twins.first_whole).any():
            corrected(f'duplicates = "{how}" now also keeps rows together whose inputs are equal and targets are not')
        if how == "drop" and twins.exist:
            twins = _Twins(data := _without_copies(data, twins.first_whole), [])
        return _grouped(data, twins.first) if how == "group" or twins.exist else data
    if not twins.exist:
        return data
    n_copies, leaked = int(twins.copies.sum()), _leaked_test_rows(data, twins)
    if how == "keep":
        return replace(data, n_duplicated=n_copies or int(np.isin(twins.first, twins.first[leaked]).sum()))
    if len(leaked):
        _ask_of_test_rows(data, twins, leaked)
    if not n_copies:
        return data
    first = np.where(twins.copies, twins.first, np.arange(data.n_rows))
    if data.has_given_split:
        return replace(data, inner_groups=_linked(first, data.groups))
    taken(
        f"{data.name}: {n_copies:,} of {data.n_rows:,} rows have the same inputs as another, far more than chance "
        "explains, so such rows stay on one side of each split",
        undo={"duplicates": "keep"},
    )
    return _grouped(data, first)


def _check_groups_apart(data: Dataset) -> None:
    if (groups := data.groups) is None:
        return
    for train, test in data.given_folds.values():
        if len(shared := test[np.isin(groups[test], groups[train])]):
            raise InputError(
                f"Dataset {data.name!r}: the given split has {counted(len(np.unique(groups[shared])), 'group')} on "
                f"both sides, first that of row {data.source_rows[shared[0]]} (from 0). Split one file by `group` "
                "instead, or remove that key."
            )


def _leaked_test_rows(data: Dataset, twins: _Twins) -> Ints:
    """Those of a given split that have the inputs of a training row, if chance does not explain so many."""
    tests = [(twins.trained_on(train, test), test) for train, test in data.given_folds.values()]
    shared = np.concatenate([rows for rows, _ in tests])
    matter = len(shared) >= max(1, _LEAST_SHARE * sum(len(test) for _, test in tests))
    if matter and (twins.copies[shared].any() or any(twins.are_too_many(rows, test) for rows, test in tests)):
        return shared
    return shared[:0]


def _ask_of_test_rows(data: Dataset, twins: _Twins, leaked: Ints) -> None:
    folds = data.given_folds.values()
    apart = Reading("If they are the same cases, which must not be trained on", {"duplicates": "group"})
    kept = Reading("If they are other cases, or the split must stay as it is", {"duplicates": "keep"})
    leaves_none = any(len(twins.trained_on(test, train)) == len(train) for train, test in folds)
    ask(
        f"A training row has the same inputs as {len(leaked):,} of the {sum(len(test) for _, test in folds):,} test "
        f"rows, far more than chance explains (first: row {data.source_rows[leaked[0]]}, from 0)",
        *((kept, Reading("If they are the same cases, test on other rows")) if leaves_none else (apart, kept)),
    )


def _grouped(data: Dataset, first: Ints) -> Dataset:
    n_grouped = int((np.bincount(first)[first] > 1).sum())
    return replace(data, groups=_linked(first, data.groups), reading=data.reading._replace(n_grouped=n_grouped))


def _linked(first: Ints, groups: Ints | None) -> Ints:
    """Groups that hold copies of one row become one."""
    if groups is None:
        return by_first_appearance(first)[0]
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(first)), (groups, groups[first])), (len(first), len(first)))
    return by_first_appearance(connected_components(links, directed=False)[1][groups])[0]


def _without_copies(data: Dataset, first: Ints) -> Dataset:
    rest = data.only(np.unique(first))
    values = rest.inputs.matrix if isinstance(rest.inputs, SparseRows) else rest.inputs
    imputed = int(np.isnan(values.sum(axis=1)).sum()) if data.reading.imputed else 0
    return replace(rest, reading=data.reading._replace(copies_dropped=data.n_rows - rest.n_rows, imputed=imputed))


def _first_equal(inputs: Inputs) -> Ints:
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


def _chances_of_a_twin(inputs: Inputs, rows: Ints, counts: Ints, categorical: Collection[int]) -> Floats:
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


def _by_near_misses(others: _Hashes, column: _Hashes, counts: Ints) -> Floats:
    """Of the cases that agree with a row in the `others`, some would agree in the `column` too."""
    family = np.unique(others, return_inverse=True)[1]
    near_misses = np.bincount(family, counts)[family] - counts
    # Near misses lie where rows are dense, and there values agree more often.
    agreeing = max(_share_of_equal_pairs(column), _share_of_equal_pairs(column[near_misses > 0]))
    return np.asarray(-np.expm1(-near_misses * agreeing / (1 - agreeing)))


def _share_of_equal_pairs(hashes: _Hashes) -> float:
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


def _sizes(hashes: _Hashes) -> Ints:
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


def _folded(bits: _Hashes) -> _Hashes:
    """Round numbers differ only in their high bits, most of which a product would lose."""
    return bits ^ (bits >> np.uint64(32))


def _hashes(inputs: Inputs, rows: Ints, seed: int = 0) -> _Hashes:
    weights = np.random.default_rng(seed).integers(2**64, size=inputs.shape[1], dtype=np.uint64) | np.uint64(1)
    return np.concatenate([_bits(inputs, some) @ weights for some in _pieces(inputs, rows)])


def _is_shared(hashes: _Hashes) -> Mask:
    ascending = np.sort(hashes)
    return np.isin(hashes, ascending[1:][ascending[1:] == ascending[:-1]])


def _are_equal(inputs: Inputs, rows: Ints, others: Ints) -> Mask:
    pairs = zip(_pieces(inputs, rows), _pieces(inputs, others), strict=True)
    return np.concatenate([(_bits(inputs, ours) != _bits(inputs, theirs)).sum(axis=1) == 0 for ours, theirs in pairs])
