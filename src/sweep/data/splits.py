"""Holdout, k-fold, forward and given splits, and the checks that a dataset can be split so."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from sweep.arrays import Ints, Mask, by_first_appearance
from sweep.data.dataset import Dataset, Fold
from sweep.data.findings import remark
from sweep.errors import InputError, counted, listing
from sweep.seeds import Seed, shuffled

REVISIONS = {"holdout": 1, "kfold": 1, "given": 1, "forward": 1}
_KEYS = {
    "holdout": ("test_size", "stratify"),
    "kfold": ("folds", "stratify"),
    "given": (),
    "forward": ("folds", "gap"),
}


class Split(NamedTuple):
    repeat: int
    fold: int

    @property
    def label(self) -> str:
        return f"r{self.repeat}-f{self.fold}"


@dataclass(frozen=True)
class Splitter:
    """A spec's `[splits]`: the rule that gives the rows of each `Split`."""

    kind: str
    seed: int
    test_size: float = 0.1
    folds: int = 1
    stratify: bool = True
    gap: int = 0

    @property
    def definition(self) -> dict[str, Any]:
        """Everything that decides the rows of a split, beside its label."""
        return {"seed": self.seed, "kind": self.kind, **{key: getattr(self, key) for key in _KEYS[self.kind]}}

    @property
    def is_random(self) -> bool:
        return self.kind in ("holdout", "kfold")

    def rows(self, data: Dataset, split: Split) -> tuple[Ints, Ints]:
        """Training and test rows: ascending, or as a ready-made fold has them. Empty if the set lacks the fold."""
        if self.kind == "given":
            return self._given(data, split.fold)
        if self.kind == "forward":
            return self.forward(np.arange(data.n_rows) if data.groups is None else data.groups, split.fold)
        is_test = self._drawn(data, self._strata(data), split)
        return np.flatnonzero(~is_test), np.flatnonzero(is_test)

    def sizes(self, data: Dataset, splits: list[Split]) -> list[tuple[int, int]]:
        """The numbers of training and test rows in each split."""
        if not self.is_random:
            return [(len(train), len(test)) for train, test in (self.rows(data, split) for split in splits)]
        if data.groups is None:
            tested = [self._n_drawn(data.n_rows, split.fold) for split in splits]
        else:
            strata = self._strata(data)
            tested = [int(self._drawn(data, strata, split).sum()) for split in splits]
        return [(data.n_rows - n, n) for n in tested]

    def _given(self, data: Dataset, fold: int) -> tuple[Ints, Ints]:
        train, test = data.given_folds.get(fold, Fold(data.source_rows[:0], data.source_rows[:0]))
        return (train if data.groups is None else _apart(data.groups, train, test)), test

    def forward(self, groups: Ints, fold: int) -> tuple[Ints, Ints]:
        """Of rows in the order of time, each with its group."""
        size = len(groups) // (self.folds + 1)
        start = len(groups) - (self.folds - fold) * size
        train, test = np.arange(max(0, start - self.gap)), np.arange(start, start + size)
        return _apart(groups, train, test), test

    def _n_drawn(self, n: int, fold: int) -> int:
        if self.kind == "kfold":
            return len(range(fold, n, self.folds))
        return max(1, math.ceil(round(self.test_size * n, 9)))

    def _strata(self, data: Dataset) -> Ints:
        """For each of the units that are drawn, rows or groups: its class, or its commonest one."""
        if not (self.stratify and data.classes):
            return np.zeros(data.n_groups, np.int64)
        n_classes = len(data.classes)
        classes = by_first_appearance(data.target.astype(np.min_scalar_type(n_classes)))[0]
        if data.groups is None:
            return classes
        pairs, counts = np.unique(data.groups * n_classes + classes, return_counts=True)
        pairs = pairs[np.lexsort((-counts, pairs // n_classes))]
        return np.asarray(pairs[np.unique(pairs // n_classes, return_index=True)[1]] % n_classes)

    def _drawn(self, data: Dataset, strata: Ints, split: Split) -> Mask:
        """Which rows are tested."""
        n, n_test = len(strata), self._n_drawn(len(strata), split.fold)
        rng = Seed((self.seed, data.name, split.repeat, "split")).rng()
        order = shuffled(n, rng)
        narrow = strata.astype(np.min_scalar_type(len(data.classes)))  # which NumPy sorts in linear time
        order = order[np.argsort(narrow[order], kind="stable")]
        # Even steps through the order give every class its share of the test units, to within one.
        if self.kind == "kfold":
            steps = np.arange(split.fold, n, self.folds)
        else:
            steps = (np.arange(n_test) * n + int(rng.random() * n)) // n_test
        is_test = np.zeros(n, bool)
        is_test[order[steps]] = True
        return is_test if data.groups is None else is_test[data.groups]

    def check(self, data: Dataset, splits: list[Split]) -> None:
        """Refuse a dataset that cannot be split so, and remark on classes that are too small."""
        units = counted(data.n_groups, "row" if data.groups is None else "group")
        if data.reading.n_grouped:
            units += ', as rows with the same inputs are one group. To split those too, set duplicates = "keep"'
        if self.kind == "kfold" and data.n_groups < self.folds:
            raise InputError(f"splits.folds = {self.folds}, but dataset {data.name!r} has only {units}.")
        if self.kind == "given":
            splits = [split for split in splits if split.fold in (data.folds or [0])]
        sizes = self.sizes(data, splits)
        for split, (n_train, n_test) in zip(splits, sizes, strict=True):
            if not n_train or not n_test:
                raise InputError(
                    f"Dataset {data.name!r}: {self._cause(data)} {n_train} training and {n_test} test rows "
                    f"in split {split.label}. It has {units}."
                )
            if self.kind == "given" and data.classes:
                _check_classes_shared(data, split, *self.rows(data, split))
        if data.classes:
            self._remark_on_classes(data, splits, data.n_rows - min(n_train for n_train, _ in sizes))

    def _cause(self, data: Dataset) -> str:
        grouped = "" if data.groups is None else " and keeping the tested groups out of training"
        if self.kind == "forward":
            return f"splits.folds = {self.folds} with gap = {self.gap}{grouped} leaves"
        return f"its files{grouped} leave" if self.kind == "given" else f"splits.test_size = {self.test_size} leaves"

    def _remark_on_classes(self, data: Dataset, splits: list[Split], most_held_out: int) -> None:
        sizes = np.bincount(data.target)
        small = (sizes < self.folds) & (self.stratify and self.is_random)
        absent = np.zeros(len(sizes), bool)
        if sizes.min() <= most_held_out:
            for split in splits:
                absent |= np.bincount(data.target[self.rows(data, split)[0]], minlength=len(sizes)) == 0
        names = np.array(data.classes)
        findings = {"with fewer rows than folds": names[small], "absent from a split's training rows": names[absent]}
        if notes := [f"classes {finding}: {listing(classes)}" for finding, classes in findings.items() if len(classes)]:
            remark(f"{'; '.join(notes)}. The splits stay as specified")


def _check_classes_shared(data: Dataset, split: Split, train: Ints, test: Ints) -> None:
    trained, tested = ([data.classes[code] for code in np.unique(data.target[rows])] for rows in (train, test))
    if set(trained).isdisjoint(tested):
        raise InputError(
            f"Dataset {data.name!r}: in split {split.label}, the test rows ({listing(map(repr, tested), 5)}) and the "
            f"training rows ({listing(map(repr, trained), 5)}) share no class. If the files spell them differently, "
            "set `rename_classes`."
        )


def _apart(groups: Ints, train: Ints, test: Ints) -> Ints:
    """The training rows of the groups that are not tested."""
    return train[~np.isin(groups[train], groups[test])]
