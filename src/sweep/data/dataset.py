"""A dataset as the spec names it, and as it is once read."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from sweep.arrays import Floats, Inputs, Ints, Labels, SparseRows, Task, by_first_appearance, task_of
from sweep.data.limits import MAX_CATEGORIES
from sweep.data.text import sorted_categories
from sweep.methods.candidates import Candidates
from sweep.methods.space import Neighbours, Side
from sweep.seeds import Seed

_HASHED_AT_ONCE = 2**18
# Inputs up to this size are hashed with their zeros, and larger ones without, whichever way they are held.
# Cubes hold such fingerprints, so these two never change, even if the limits of datasets do.
_MOST_COLUMNS_HASHED_DENSE, _MOST_VALUES_HASHED_DENSE = 100_000, 500 * 10**6


class ColumnMark(NamedTuple):
    """One of `missing_values` that holds in a single column."""

    column: str
    mark: str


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
    labels_path: Path | None = None  # where the target is, if not among the inputs
    test_labels_path: Path | None = None
    labels_sheet: str | None = None
    format: str | None = None
    target: str | None = None
    task: Task | None = None
    drop: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()  # columns that are taken as they are, however suspect
    categorical: tuple[str, ...] = ()
    group: str | None = None
    own_group: bool = True  # whether a set of the catalogue may bring its own `group`
    group_pattern: str | None = None  # whose first group, found in a value of `group`, is the group
    time: str | Literal[False] | None = False  # the column to sort by; None to check the dates; False to do neither
    missing: str = "impute"
    missing_values: tuple[str | ColumnMark, ...] | None = None
    missing_as_category: tuple[str, ...] = ()  # columns
    rename_classes: tuple[tuple[str, str], ...] = ()  # from, to
    duplicates: str | None = None  # None groups those that chance does not explain
    scale: str | None = None  # None is "zscore", but for word counts
    distance: str = "euclidean"
    sep: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    encoding: str | None = None
    header: bool = True
    skip_lines: int = 0
    test_skip_lines: int | None = None
    sheet: str | None = None
    transpose: bool = False
    multiline: bool | None = None  # whether a quoted value may span lines
    extra_rows: str | None = None  # what becomes of repeated headers, totals and rows of types
    partitions: bool | None = None  # whether folders such as year=2024 give columns
    hubness_k: int | None = None
    window: int | None = None
    text: str | None = None
    matrix: Path | None = None
    takes_texts: bool = False  # no key: whether an algorithm gets raw inputs, which may hold any number of texts
    label_columns: tuple[str, ...] = ()  # no key: those from which the spec's noise takes labels
    table: int = field(default=0, compare=False)  # its place among the spec's `datasets`

    @property
    def has_labels_apart(self) -> bool:
        return self.labels_path is not None or self.labels_sheet is not None

    @property
    def decimal_mark(self) -> str | None:
        """The spec's, or the one that its `thousands` leaves."""
        return self.decimal or {",": ".", ".": ","}.get(self.thousands or "")


class Fold(NamedTuple):
    train: Ints
    test: Ints


class ReadSummary(NamedTuple):
    """What was read and what was left out, for messages. Only a method that takes raw inputs sees the names."""

    target: str = ""
    inputs: tuple[str, ...] = ()
    nominal: tuple[str, ...] = ()  # the inputs that the source itself declares as categories
    text: str = ""  # the column of `texts`
    left_out: tuple[str, ...] = ()  # columns
    without_target: int = 0  # rows, all dropped
    incomplete_dropped: int = 0
    imputed: int = 0  # rows
    n_grouped: int = 0  # rows that share a group since they have the same inputs
    copies_dropped: int = 0
    credit: str = ""  # of public data


@dataclass(frozen=True, kw_only=True)
class Dataset:
    """The usable rows of a source, parsed but not yet imputed, encoded or scaled."""

    name: str
    inputs: Inputs  # (rows, columns); NaN where missing, a code in a categorical column
    categories: dict[int, tuple[str, ...]]  # by column, the names of its codes
    target: Labels
    classes: tuple[str, ...]  # sorted; empty for numbers
    source_rows: Ints  # each row's number in its file, from 0; a test file's numbers follow on
    other_labels: dict[str, Floats] = field(default_factory=dict)  # by column: as the target, and NaN for a gap
    n_given_test: int = 0  # the last rows, which came from `test_path`
    folds: dict[int, Fold] = field(default_factory=dict)  # ready-made ones; the first has the first rows, in order
    groups: Ints | None = None  # numbered by first appearance
    inner_groups: Ints | None = None  # for the inner folds of a given split: `groups`, linked by copies
    n_duplicated: int = 0  # rows with a copy that `duplicates = "keep"` lets a split part from them
    scale: str = "zscore"
    distance: str = "euclidean"
    hubness_k: int = 0  # of the diagnostics; 0 for none
    window: int | None = None  # of `dtw`, whose inputs are series: NaN fills the end of the shorter ones
    texts: tuple[str, ...] = ()  # for `levenshtein`
    matrix: Floats | None = None  # for `precomputed`: (rows, rows)
    # By scale and distance. A worker adds them, and the matrix of sequences.
    candidates: dict[tuple[str | None, str | None], Candidates] = field(default_factory=dict)
    found: dict[tuple[str | None, str | None, Seed], dict[Side, Neighbours]] = field(default_factory=dict)  # and split
    reading: ReadSummary = field(default_factory=ReadSummary)
    remarks: tuple[str, ...] = ()  # for the cube
    corrections: tuple[str, ...] = ()  # why a cube may hold another fingerprint of the same file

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
    def has_given_split(self) -> bool:
        return bool(self.folds or self.n_given_test)

    @property
    def given_folds(self) -> dict[int, Fold]:
        """The ready-made folds, or the one split that a test file gives."""
        return self.folds or {0: Fold(*np.split(np.arange(self.n_rows), [self.n_rows - self.n_given_test]))}

    @property
    def raw_only(self) -> list[int]:
        """The inputs with too many texts to be encoded. They are no part of the prepared inputs."""
        return [i for i, names in self.categories.items() if len(names) > MAX_CATEGORIES + ("" in names[:1])]

    @property
    def encoded_width(self) -> int:
        """The most columns that one-hot encoding can give."""
        encoded = self.categories.keys() - self.raw_only
        return int(self.inputs.shape[1]) + sum(len(self.categories[i]) - 1 for i in encoded)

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

    @property
    def label_fingerprints(self) -> dict[str, str]:
        """Of `other_labels`, which `fingerprint` leaves out, so that a cube can gain their noise."""
        rows = np.concatenate(self.folds[min(self.folds)]) if self.folds else slice(None)
        return {name: hashlib.sha256(spelled(y[rows]).data).hexdigest()[:16] for name, y in self.other_labels.items()}

    def column(self, position: int) -> Floats:
        """Of the inputs."""
        if isinstance(self.inputs, SparseRows):
            return self.inputs.column(position)
        return self.inputs[:, position]

    def only(self, rows: Ints) -> "Dataset":
        """These rows, in this order. Not for ready-made folds."""
        return replace(
            self,
            inputs=self.inputs[rows],
            target=self.target[rows],
            other_labels={name: labels[rows] for name, labels in self.other_labels.items()},
            source_rows=self.source_rows[rows],
            n_given_test=int((rows >= self.n_rows - self.n_given_test).sum()),
            groups=None if self.groups is None else by_first_appearance(self.groups[rows])[0],
            texts=tuple(self.texts[row] for row in rows) if self.texts else (),
            matrix=None if self.matrix is None else self.matrix[np.ix_(rows, rows)],
        )

    def _coded_for(self, rows: Ints) -> tuple[Inputs, dict[int, tuple[str, ...]]]:
        """The inputs and categories without those that only other rows have, on which no result depends."""
        recoded, categories = {}, dict(self.categories)
        for i, names in self.categories.items():
            column = self.column(i)
            known = rows[~np.isnan(column[rows])]
            used, codes = np.unique(column[known].astype(int), return_inverse=True)
            if len(used) < len(names):
                categories[i] = tuple(sorted_categories([names[code] for code in used]))
                recoded[i] = column.copy()
                position = {name: code for code, name in enumerate(categories[i])}
                recoded[i][known] = np.array([position[names[code]] for code in used])[codes]
        if isinstance(self.inputs, SparseRows):
            return self.inputs.with_columns(recoded.items()), categories
        inputs = self.inputs.copy() if recoded else self.inputs
        for i, column in recoded.items():
            inputs[:, i] = column
        return inputs, categories

    def _digest(self, rows: Ints, n_test: int) -> str:
        inputs, categories = self._coded_for(rows)
        outline = [(len(rows), inputs.shape[1]), sorted(categories.items()), self.classes, n_test]
        digest = hashlib.sha256(json.dumps(outline).encode())
        # A matrix of another distance follows from the rest.
        matrix = self.matrix if self.distance == "precomputed" else None
        for piece in _input_bytes(inputs, rows):
            digest.update(piece)
        for values in (self.target, self.source_rows, matrix, self.groups):
            for piece in () if values is None else _array_bytes(values, rows):
                digest.update(piece)
        if self.texts:
            digest.update(json.dumps([self.texts[row] for row in rows]).encode())
        return digest.hexdigest()


def spelled(values: Labels) -> Floats:
    """One spelling for NaN, whose bits vary, and for zero. Infinity is never a value."""
    floats = values + 0.0
    return np.where(np.isnan(floats), np.inf, floats).astype("<f8")


def _array_bytes(values: Labels, rows: Ints) -> Iterator[bytes | memoryview]:
    for some in np.array_split(rows, 1 + values.size // _HASHED_AT_ONCE):
        yield spelled(values[some]).tobytes()


def _input_bytes(inputs: Inputs, rows: Ints) -> Iterator[bytes | memoryview]:
    width = inputs.shape[1]
    if width > _MOST_COLUMNS_HASHED_DENSE or len(rows) * width > _MOST_VALUES_HASHED_DENSE:
        matrix = SparseRows.of(inputs[rows]).matrix
        yield from (part.data for part in (matrix.indptr.astype("<i8"), matrix.indices.astype("<i8")))
        yield spelled(matrix.data).data
    elif isinstance(inputs, SparseRows):
        matrix = inputs[rows].matrix
        matrix.data = spelled(matrix.data)
        step = 1 + _HASHED_AT_ONCE // width
        yield from (matrix[start : start + step].toarray().data for start in range(0, len(rows), step))
    else:
        yield from _array_bytes(inputs, rows)
