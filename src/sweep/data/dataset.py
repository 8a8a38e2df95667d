"""A dataset as the spec names it, and as it is once read."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from sweep.arrays import Floats, Ints, Labels, Task, task_of


@dataclass(frozen=True, kw_only=True)
class Source:
    name: str
    path: Path | None = None
    data: object = field(default=None, compare=False, repr=False)  # a DataFrame, in place of a file
    test_path: Path | None = None
    format: str | None = None
    target: str | None = None
    task: Task | None = None
    drop: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    missing: str = "impute"
    scale: str = "zscore"
    distance: str = "euclidean"
    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool = True
    hubness_k: int | None = None
    window: int | None = None
    text: str | None = None
    matrix: Path | None = None


@dataclass(frozen=True, kw_only=True)
class Dataset:
    name: str
    inputs: Floats  # (rows, columns); NaN where missing, a code in a categorical column
    categories: dict[int, tuple[str, ...]]  # by column, the names of its codes
    target: Labels
    classes: tuple[str, ...]  # sorted; empty for numbers
    source_rows: Ints  # each row's number in its file, from 0; a test file's numbers follow on
    n_given_test: int = 0  # the last rows, which came from `test_path`
    scale: str = "zscore"
    distance: str = "euclidean"
    hubness_k: int = 0  # of the diagnostics; 0 for none
    window: int | None = None  # of `dtw`, whose inputs are series: NaN fills the end of the shorter ones
    texts: tuple[str, ...] = ()  # for `levenshtein`
    matrix: Floats | None = None  # for `precomputed`: (rows, rows)

    @property
    def task(self) -> Task:
        return task_of(self.target)

    @property
    def n_rows(self) -> int:
        return len(self.target)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the parsed values, so the file's name, layout and column names do not count."""
        outline = [self.inputs.shape, sorted(self.categories.items()), self.classes, self.n_given_test]
        digest = hashlib.sha256(json.dumps(outline).encode())
        for values in (self.inputs, self.target, self.source_rows):
            # One spelling for NaN, whose bits vary, and for zero. Infinity is never a value.
            digest.update(np.where(np.isnan(values), np.inf, values + 0.0).astype("<f8").tobytes())
        if self.texts:
            digest.update(json.dumps(self.texts).encode())
        if self.matrix is not None and self.distance == "precomputed":  # other matrices follow from the rest
            for row in self.matrix:
                digest.update((row + 0.0).astype("<f8").tobytes())
        return digest.hexdigest()
