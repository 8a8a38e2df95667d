"""Which rows are for training and which for testing."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from sweep.arrays import Ints, Mask, by_first_appearance
from sweep.data.dataset import Dataset
from sweep.errors import InputError, listing, warn
from sweep.seeds import Seed, shuffled

REVISIONS = {"holdout": 1, "kfold": 1, "given": 1}


class Split(NamedTuple):
    repeat: int
    fold: int

    @property
    def label(self) -> str:
        return f"r{self.repeat}-f{self.fold}"


@dataclass(frozen=True)
class Splitter:
    kind: str
    seed: int
    test_size: float = 0.1
    folds: int = 1
    stratify: bool = True

    @property
    def definition(self) -> dict[str, Any]:
        """Everything that decides the rows of a split, beside its label."""
        keys = {"holdout": ("test_size", "stratify"), "kfold": ("folds", "stratify"), "given": ()}[self.kind]
        return {"seed": self.seed, "kind": self.kind, **{key: getattr(self, key) for key in keys}}

    def n_test(self, data: Dataset, fold: int) -> int:
        if self.kind == "given":
            return data.n_given_test
        if self.kind == "kfold":
            return len(range(fold, data.n_rows, self.folds))
        return max(1, math.ceil(round(self.test_size * data.n_rows, 9)))

    def rows(self, data: Dataset, split: Split) -> tuple[Ints, Ints]:
        """Training and test rows, both ascending."""
        is_test = self._test_mask(data, split)
        return np.flatnonzero(~is_test), np.flatnonzero(is_test)

    def _test_mask(self, data: Dataset, split: Split) -> Mask:
        n, n_test = data.n_rows, self.n_test(data, split.fold)
        if self.kind == "given":
            return np.arange(n) >= n - n_test
        rng = Seed((self.seed, data.name, split.repeat, "split")).rng()
        order = shuffled(n, rng)
        if self.stratify and data.classes:
            order = order[np.argsort(by_first_appearance(data.target)[0][order], kind="stable")]
        # Even steps through the order give every class its share of the test rows, to within one.
        if self.kind == "kfold":
            steps = np.arange(split.fold, n, self.folds)
        else:
            steps = (np.arange(n_test) * n + int(rng.random() * n)) // n_test
        is_test = np.zeros(n, bool)
        is_test[order[steps]] = True
        return is_test

    def check(self, data: Dataset, splits: list[Split]) -> None:
        """Refuse a dataset that cannot be split so, and warn once of classes that come off badly."""
        n, n_test = data.n_rows, self.n_test(data, 0)
        if self.kind == "kfold" and n < self.folds:
            raise InputError(f"splits.folds = {self.folds}, but dataset {data.name!r} has only {n} rows.")
        if not 0 < n_test < n:
            cause = "its files leave" if self.kind == "given" else f"splits.test_size = {self.test_size} leaves"
            raise InputError(f"Dataset {data.name!r}: {cause} {n - n_test} training and {n_test} test rows.")
        if not data.classes:
            return
        sizes = np.bincount(data.target)
        small = (sizes < self.folds) & self.stratify
        absent = np.zeros(len(sizes), bool)
        if sizes.min() <= n_test:
            for split in splits:
                absent |= np.bincount(data.target[self._test_mask(data, split)], minlength=len(sizes)) == sizes
        names = np.array(data.classes)
        notes = [f"classes with fewer rows than folds: {listing(names[small])}"] * bool(small.any())
        notes += [f"classes absent from a split's training rows: {listing(names[absent])}"] * bool(absent.any())
        if notes:
            warn(f"{data.name}: {'; '.join(notes)}. The splits stay as specified.")
