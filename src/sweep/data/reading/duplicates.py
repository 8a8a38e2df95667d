"""The key `duplicates`. A test row whose copy is trained on is recalled, not predicted.

Rows count as copies by their inputs alone. If only whole copies were kept apart, a test row would still meet the twins
that have another label, and score below chance.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from sweep.arrays import Floats, Inputs, Ints, Mask, SparseRows, by_first_appearance
from sweep.data.dataset import Dataset
from sweep.data.findings import Reading, ask, corrected, taken
from sweep.data.reading.equal_rows import chances_of_a_twin, first_equal
from sweep.errors import InputError, counted

_FAR_MORE = 5  # times as many as chance gives
_LEAST_ROWS, _LEAST_SHARE = 10, 0.01  # fewer copies hardly move a score
_LEAST_TEST_ROWS = 3, 5  # of a small test set, and of any other
_MANY_ROWS, _COMMON_SHARE = 20, 0.05
_PASTED_SHARE = 0.9
_LANDMARKS = 32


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
        self.first = first_equal(self._inputs)
        self.exist = bool((self.first != np.arange(data.n_rows)).any())

    @cached_property
    def first_whole(self) -> Ints:
        """For each row, the first with its inputs and its target."""
        return first_equal(np.column_stack([self.first, self._data.target]) + 0.0) if self.exist else self.first

    @cached_property
    def chances(self) -> Floats:
        """At the first row of each set, how likely chance is to give it a twin."""
        (rows, counts), data = np.unique(self.first, return_counts=True), self._data
        # The distances to a few rows serve as columns.
        inputs = self._inputs if data.matrix is None else data.matrix[:, rows[:_LANDMARKS]]
        categorical = [0] if data.texts else list(data.categories) if data.matrix is None else []
        chances = np.zeros(data.n_rows)
        chances[rows] = chances_of_a_twin(inputs, rows, counts, categorical)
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
