"""What the rules look at. They refute on a few rows, and confirm on all, so that they cost little on any data."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from sweep.arrays import Floats, Ints, Labels, Mask, SparseRows, dense
from sweep.data.dataset import Dataset, Source
from sweep.data.findings import Keys, Reading, ask, remark
from sweep.data.reading.roles import ColumnRoles
from sweep.data.reading.table import Table
from sweep.errors import listing

MANY = 10  # distinct values; fewer say little about a column
LEAST_ROWS = 20
_FEW_ROWS, _SOME_ROWS = 160, 20_000
_RARE_CLASSES, _ROWS_OF_EACH = 12, 8
_WIDE, _LEAST_FILLED = 1_000, 5
_COMPARED_COLUMNS = 50
_CHANCE = 1e-4  # that any column of an ordinary dataset passes for a leak


@dataclass
class Evidence:
    """A dataset with the table that it came from. Inputs are known by their positions in the dataset."""

    source: Source
    table: Table
    roles: ColumnRoles
    data: Dataset
    row_names: list[int] = field(default_factory=list)  # inputs that only tell rows apart, and so hide copies
    _settled: set[int] = field(default_factory=set)  # inputs that a rule has spoken of
    _doubts: list[tuple[str, tuple[Reading, ...], list[int]]] = field(default_factory=list)

    @property
    def names(self) -> tuple[str, ...]:
        return self.data.reading.inputs

    def unsettled(self, inputs: Iterable[int]) -> Iterator[int]:
        """Without those that `keep` lists, or an earlier rule has spoken of. A series' values are not judged singly."""
        for i in inputs if self.data.distance != "dtw" else ():
            if i not in self._settled and self.roles.inputs[i] not in self.roles.kept:
                yield int(i)

    def accept(self, i: int) -> None:
        self._settled.add(i)

    def doubt(self, i: int, finding: str, *first: Reading) -> None:
        """Have it asked whether a column is an input. The `first` readings come before `drop` and `keep`."""
        self._settled.add(i)
        if self._doubts and self._doubts[-1][:2] == (finding, first):
            self._doubts[-1][2].append(i)
        else:
            self._doubts.append((finding, first, [i]))

    def suspect(self, i: int, finding: str, advice: Keys | None = None) -> None:
        self._settled.add(i)
        remark(f"the input {self.names[i]!r} {finding}", advice if len(self._settled) < len(self.names) else None)

    def ask_of_doubts(self) -> None:
        """If no input would be left without them, there is only one reading."""
        are_all = sum(len(inputs) for _, _, inputs in self._doubts) == len(self.names)
        for finding, first, inputs in self._doubts:
            names = [self.names[i] for i in inputs]
            subject = f"{'each of the inputs' if inputs[1:] else 'the input'} {listing(map(repr, names), 8)}"
            ungrouped = Reading("If they do not, and it is no input", {"drop": names, "group": False})
            no_input = ungrouped if first else Reading("If it is no input", {"drop": names})
            real_input = Reading("If it is a real input", {"keep": names})
            if are_all:
                remark(f"{subject} {finding}")
            else:
                ask(f"{subject[0].upper()}{subject[1:]} {finding}", *first, no_input, real_input)

    @property
    def could_group(self) -> bool:
        return self.source.group is None and self.source.own_group and not self.data.has_given_split

    @cached_property
    def extremes(self) -> tuple[Floats, Floats]:
        """The least and the greatest value of each input. Those of sparse inputs include 0."""
        if not isinstance(inputs := self.data.inputs, SparseRows):
            return np.fmin.reduce(inputs), np.fmax.reduce(inputs)
        low, high = np.zeros((2, inputs.shape[1]))
        np.fmin.at(low, inputs.matrix.indices, inputs.matrix.data)
        np.fmax.at(high, inputs.matrix.indices, inputs.matrix.data)
        return low, high

    @cached_property
    def some_rows(self) -> Ints:
        return self._drawn(_SOME_ROWS)

    @cached_property
    def few_rows(self) -> Ints:
        """With some of each rare class."""
        y = self.data.target
        rare = np.argsort(np.bincount(y))[:_RARE_CLASSES] if self.data.classes else ()
        return np.unique(
            np.concatenate([self._drawn(_FEW_ROWS), *(np.flatnonzero(y == c)[:_ROWS_OF_EACH] for c in rare)])
        )

    def _drawn(self, size: int) -> Ints:
        n = self.data.n_rows
        return np.arange(n) if n <= size else np.sort(np.random.default_rng(0).choice(n, size, replace=False))

    @cached_property
    def sample(self) -> tuple[Ints, Floats, Labels]:
        """Inputs, their values in the few rows, and the target there. Wide sparse data loses its rarest columns."""
        rows = self.data.inputs[self.few_rows]
        inputs = np.arange(rows.shape[1])
        if isinstance(rows, SparseRows) and len(inputs) > _WIDE:
            inputs = np.flatnonzero(np.bincount(rows.matrix.indices) >= _LEAST_FILLED)
            rows = SparseRows(rows.matrix[:, inputs])
        return inputs, dense(rows), self.data.target[self.few_rows]

    def gives_target(self, values: Floats) -> bool:
        """Whether rows with one value have one target, which chance does not explain."""
        y, rows = self.data.target, self.some_rows
        return bool(
            determine(values[rows, None], y[rows])[0]
            and self.is_beyond_chance(values[rows], y[rows])
            and determine(values[:, None], y)[0]
        )

    def is_beyond_chance(self, values: Floats, y: Labels, tries: int = 1) -> bool:
        """Whether shuffled targets would hardly ever agree within each value, in so many tries for each input."""
        known = ~np.isnan(values)
        if known.sum() < LEAST_ROWS:
            return False
        shares = np.unique(y[known], return_counts=True)[1] / known.sum()
        sizes, counts = np.unique(np.unique(values[known], return_counts=True)[1], return_counts=True)
        log_agree = [np.logaddexp.reduce(size * np.log(shares)) for size in sizes]
        return bool(counts @ log_agree < np.log(_CHANCE / (tries * len(self.names))))

    @cached_property
    def unlike_rows(self) -> Ints:
        """Of `some_rows`, one for each set of inputs. That copies of a row agree in their target says nothing."""
        rows, rng = self.some_rows, np.random.default_rng(0)
        if isinstance(inputs := self.data.inputs, SparseRows):
            sums = inputs[rows].matrix @ rng.random(inputs.shape[1])
        else:
            values = inputs[:, :_COMPARED_COLUMNS][rows]
            sums = np.nansum(values * rng.random(values.shape[1]), axis=1)
        return np.sort(rows[np.unique(sums, return_index=True)[1]])

    def crosses_splits(self, values: Floats, rows: Ints) -> bool:
        """Whether some of these rows with one value may lie on both sides. `values` has one for each of them."""
        sides = rows if self.data.groups is None else self.data.groups[rows]
        if self.data.has_given_split:
            sides = np.isin(rows, self.data.given_folds[min(self.data.given_folds)].test).astype(np.int64)
        return not determine(values[:, None], sides)[0]


def determine(values: Floats, y: Labels) -> Mask:
    """For each column, whether rows with one value have one `y`. A gap equals nothing."""
    order = np.argsort(values, axis=0)
    ascending, ys = np.take_along_axis(values, order, axis=0), y[order]
    return np.asarray(~((ascending[1:] == ascending[:-1]) & (ys[1:] != ys[:-1])).any(axis=0))


def are_whole(values: Floats) -> Mask:
    """For each column, gaps aside."""
    return np.asarray(~(np.abs(values - np.rint(values)) > 0).any(axis=0))


def n_distinct(values: Floats) -> Ints:
    """For each column, gaps aside."""
    return np.asarray((np.diff(np.sort(values, axis=0), axis=0) > 0).sum(axis=0) + 1)


def n_changes(values: Labels) -> int:
    return int((values[1:] != values[:-1]).sum())
