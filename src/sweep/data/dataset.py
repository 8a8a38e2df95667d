"""A dataset as the spec names it, and as it is once read."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sweep.arrays import Floats, Ints, Labels, Task, task_of
from sweep.data.text import sorted_categories

_HASHED_AT_ONCE = 2**18


@dataclass(frozen=True, kw_only=True)
class Source:
    """The checked keys of one `[[datasets]]` table, with its paths resolved."""

    name: str
    path: Path | None = None  # a file, or a pattern
    data: object = field(default=None, compare=False, repr=False)  # a DataFrame or arrays, in place of a file
    remote: str | None = None  # such as "openml:61" or "pmlb:adult", in place of a file
    member: str | None = None  # in a suite or a folder, what `exclude` and `override` call it
    test_path: Path | None = None
    fold_files: dict[int, tuple[Path, Path]] = field(default_factory=dict)  # if `path` stands for ready-made folds
    format: str | None = None
    target: str | None = None
    task: Task | None = None
    drop: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    group: str | None = None
    missing: str = "impute"
    missing_values: tuple[str, ...] | None = None
    scale: str = "zscore"
    distance: str = "euclidean"
    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool = True
    sheet: str | None = None
    hubness_k: int | None = None
    window: int | None = None
    text: str | None = None
    matrix: Path | None = None


class Fold(NamedTuple):
    train: Ints
    test: Ints


class ReadSummary(NamedTuple):
    """What was read and what was left out, for messages. Only a method that takes raw inputs sees the names."""

    target: str = ""
    inputs: tuple[str, ...] = ()
    nominal: tuple[str, ...] = ()  # the inputs that the source itself declares as categories
    left_out: tuple[str, ...] = ()  # columns
    without_target: int = 0  # rows, all dropped
    incomplete_dropped: int = 0
    imputed: int = 0  # rows
    newest_first: str | None = None  # a column of dates that descend
    credit: str = ""  # of public data


@dataclass(frozen=True, kw_only=True)
class Dataset:
    """The usable rows of a source, parsed but not yet imputed, encoded or scaled."""

    name: str
    inputs: Floats  # (rows, columns); NaN where missing, a code in a categorical column
    categories: dict[int, tuple[str, ...]]  # by column, the names of its codes
    target: Labels
    classes: tuple[str, ...]  # sorted; empty for numbers
    source_rows: Ints  # each row's number in its file, from 0; a test file's numbers follow on
    n_given_test: int = 0  # the last rows, which came from `test_path`
    folds: dict[int, Fold] = field(default_factory=dict)  # ready-made ones; the first has the first rows, in order
    groups: Ints | None = None  # numbered by first appearance
    scale: str = "zscore"
    distance: str = "euclidean"
    hubness_k: int = 0  # of the diagnostics; 0 for none
    window: int | None = None  # of `dtw`, whose inputs are series: NaN fills the end of the shorter ones
    texts: tuple[str, ...] = ()  # for `levenshtein`
    matrix: Floats | None = None  # for `precomputed`: (rows, rows)
    reading: ReadSummary = field(default_factory=ReadSummary)

    @property
    def task(self) -> Task:
        return task_of(self.target)

    @property
    def n_rows(self) -> int:
        return len(self.target)

    @property
    def n_groups(self) -> int:
        """Without `groups`, each row is a group."""
        return self.n_rows if self.groups is None else int(self.groups.max()) + 1

    @property
    def encoded_width(self) -> int:
        """The most columns that one-hot encoding can give."""
        return int(self.inputs.shape[1]) + sum(len(names) - 1 for names in self.categories.values())

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the parsed values, so the file's name, layout and column names do not count.

        Of ready-made folds it covers the first, so that more can be added.
        """
        if self.folds:
            return self.fold_fingerprints[min(self.folds)]
        return self._digest(np.arange(self.n_rows), self.n_given_test)

    @cached_property
    def fold_fingerprints(self) -> dict[int, str]:
        return {number: self._digest(np.concatenate(fold), len(fold.test)) for number, fold in self.folds.items()}

    def _coded_for(self, rows: Ints) -> tuple[Floats, dict[int, tuple[str, ...]]]:
        """The inputs and categories without those that only other rows have, on which no result depends."""
        inputs, categories = self.inputs, dict(self.categories)
        for i, names in self.categories.items():
            known = rows[~np.isnan(self.inputs[rows, i])]
            used, codes = np.unique(self.inputs[known, i].astype(int), return_inverse=True)
            if len(used) < len(names):
                categories[i] = tuple(sorted_categories([names[code] for code in used]))
                inputs = inputs.copy() if inputs is self.inputs else inputs
                inputs[known, i] = np.array([categories[i].index(names[code]) for code in used])[codes]
        return inputs, categories

    def _digest(self, rows: Ints, n_test: int) -> str:
        inputs, categories = self._coded_for(rows)
        outline = [(len(rows), inputs.shape[1]), sorted(categories.items()), self.classes, n_test]
        digest = hashlib.sha256(json.dumps(outline).encode())
        # A matrix of another distance follows from the rest.
        matrix = self.matrix if self.distance == "precomputed" else None
        for values in (inputs, self.target, self.source_rows, matrix, self.groups):
            if values is None:
                continue
            for some in np.array_split(rows, 1 + values.size // _HASHED_AT_ONCE):
                # One spelling for NaN, whose bits vary, and for zero. Infinity is never a value.
                floats = values[some] + 0.0
                digest.update(np.where(np.isnan(floats), np.inf, floats).astype("<f8").tobytes())
        if self.texts:
            digest.update(json.dumps([self.texts[row] for row in rows]).encode())
        return digest.hexdigest()
