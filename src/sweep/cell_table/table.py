"""The table that every summary, test, figure and report starts from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweep.arrays import Floats, Ints, Mask
from sweep.errors import InputError
from sweep.schema import CELL_VARIABLES, DIMENSIONS, SKIP_KINDS, SkipKind, Status

Array = NDArray[Any]
# For some axes, the labels that are chosen.
Keep = dict[str, Mask]
# In a `Keep`, by ratio and algorithm. Only there if `label@ratio` names leave out some pairs of the kept labels.
PAIRS = "pairs"
# Reads the entries of one of the store's lists at some positions.
Entries = Callable[[str, Ints], Array]


@dataclass(frozen=True, eq=False)
class Cells:
    """A row for each cell that a run has requested, sorted by the positions of its five labels.

    Beside the labels and the variables that were loaded, a row has its `state` (a `Status`), the `reason` for a skip
    with its `skip_kind`, and whether a score is `expected`: the cell is not skipped, or its algorithm runs on other
    splits of its dataset at its ratio. A crossing of labels that was never requested has no row.
    """

    frame: pd.DataFrame
    labels: dict[str, pd.DataFrame]  # by axis, a row for each label and a column for each coordinate
    attrs: dict[str, Any]  # the cube's, which describe every label that it has
    titles: dict[str, str]  # by label, if it has one
    # By dataset, algorithm and each of `all_ratios`, whether the whole cube has cells that apply.
    runs_at: Mask
    all_ratios: Floats
    entries: Entries | None = None  # absent if no lists were asked for, or none can be had
    remarks: tuple[str, ...] = ()  # what every table should say of the changes that a user has made to a Dataset
    _columns: dict[str, Array] = field(default_factory=dict, init=False, repr=False)  # a report asks a million times

    def __len__(self) -> int:
        return len(self.frame)

    def has(self, name: str) -> bool:
        return name in self.frame.columns

    def values(self, name: str) -> Array:
        """A column, not to be changed. Of a categorical one, the codes."""
        if name not in self._columns:
            if not self.has(name):
                raise InputError(f"This Dataset has no variable {name}. Pass one that has, or the store's path.")
            column = self.frame[name].array
            self._columns[name] = column.codes if isinstance(column, pd.Categorical) else np.asarray(column)
        return self._columns[name]

    def numbers(self, name: str) -> Floats:
        """NaN where a variable has no value, which a count or a position shows by being negative."""
        numbers = self.values(name).astype(float)
        if name in CELL_VARIABLES and CELL_VARIABLES[name].dtype.startswith("int"):
            numbers[numbers < 0] = np.nan
        return numbers

    def codes(self, axis: str) -> Ints:
        """For each row, the position of its label."""
        return self.values(axis).astype(np.int64)

    def grouped(self, column: str, rows: Mask) -> dict[str, Mask]:
        """The rows that have a value in a categorical column, by that value."""
        if not self.has(column):
            return {}
        codes = self.values(column)
        found = np.unique(codes[rows & (codes >= 0)])
        return {self.frame[column].cat.categories[code]: rows & (codes == code) for code in found}

    @property
    def state(self) -> NDArray[np.int8]:
        return self.values("state")

    @property
    def expected(self) -> Mask:
        return self.values("expected")

    @cached_property
    def done(self) -> Mask:
        return np.asarray(self.state == Status.DONE)

    def skipped_for(self, *kinds: SkipKind) -> Mask:
        return np.asarray(np.array([*(kind in kinds for kind in SKIP_KINDS), False])[self.values("skip_kind")])

    @property
    def tried(self) -> Mask:
        """The cells that were planned, even if a run then skipped every split."""
        return self.expected | self.skipped_for("run")

    @property
    def contenders(self) -> str:
        """The axis whose labels a table sets against each other."""
        return "entrant" if "entrant" in self.labels else "algorithm"

    @cached_property
    def entrant_positions(self) -> tuple[Ints, Ints]:
        """Of each entrant's ratio and algorithm."""
        entrants = self.labels["entrant"]
        return entrants["position of the ratio"].to_numpy(), entrants["position of the algorithm"].to_numpy()

    @cached_property
    def axes(self) -> dict[str, str]:
        """The axis of each coordinate, and of each axis itself."""
        return {name: axis for axis in DIMENSIONS for name in (axis, *self.labels[axis].columns)}

    def size(self, axis: str) -> int:
        return len(self.labels[axis].index)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(self.size, DIMENSIONS))

    def coordinate(self, name: str) -> Array:
        """For each label of its axis. The name of an axis gives the labels themselves."""
        if (key := f"coordinate {name}") not in self._columns:
            source = self.labels[name].index if name in self.labels else self.labels[self.axes[name]][name]
            self._columns[key] = source.to_numpy()
        return self._columns[key]

    def by_row(self, name: str) -> Array:
        """A coordinate or a label, for each row."""
        return np.asarray(self.coordinate(name)[self.values(self.axes.get(name, name))])

    def definitions(self, axis: str) -> list[dict[str, Any]]:
        """For each label. That of one which the attributes do not describe is empty."""
        by_label = {label["label"]: label["definition"] for label in self.attrs["labels"][axis]}
        return [by_label.get(label, {}) for label in self.coordinate(axis)]

    def ratios_run(self, dataset: int, algorithm: int) -> list[float]:
        """Rising, those at which the whole cube has cells that apply."""
        return sorted(self.all_ratios[self.runs_at[dataset, algorithm]].tolist())

    def everything(self) -> Keep:
        return {axis: np.ones(self.size(axis), bool) for axis in self.labels}

    def within(self, keep: Mapping[str, Mask]) -> Mask:
        """The rows whose labels are all kept."""
        rows = np.ones(len(self), bool)
        for axis, kept in keep.items():
            if axis == PAIRS:
                rows &= kept[self.values("ratio"), self.values("algorithm")]
            elif not kept.all():
                rows &= kept[self.values(axis)]
        return rows

    def pivot(self, values: Array, rows: Mask, *axes: str, fill: Any = np.nan) -> Array:
        """The values of some rows as an array over the axes, which must tell those rows apart."""
        array = np.full([self.size(axis) for axis in axes], fill, np.result_type(values, fill))
        array[tuple(self.values(axis)[rows] for axis in axes)] = values[rows]
        return array

    def present(self, rows: Mask, *axes: str) -> Mask:
        """Over the axes, whether any of the rows lies there."""
        return self.pivot(rows, rows, *axes, fill=False)

    def named(self, rows: Mask, axis: str) -> Array:
        """The labels that the rows have, in the order of the axis."""
        return np.asarray(self.coordinate(axis)[self.present(rows, axis)])

    def labels_of(self, rows: Mask | Ints) -> pd.DataFrame:
        """The five labels of some rows, as plain columns."""
        return pd.DataFrame({axis: self.coordinate(axis)[self.values(axis)[rows]] for axis in DIMENSIONS})

    @cached_property
    def positions(self) -> Ints:
        """Of each row among all crossings of the labels. They rise."""
        return np.asarray(np.ravel_multi_index([self.values(axis) for axis in DIMENSIONS], self.shape))

    def find(self, **at: Any) -> Ints:
        """The row at these positions on the five axes, which broadcast. It is -1 where no cell was requested."""
        wanted = np.ravel_multi_index([at[axis] for axis in DIMENSIONS], self.shape)
        if not len(self):
            return np.full(np.shape(wanted), -1)
        rows = np.searchsorted(self.positions, wanted).clip(max=len(self) - 1)
        return np.where(self.positions[rows] == wanted, rows, -1)

    def assign(self, **columns: Any) -> "Cells":
        return self._with_columns({name: column.array for name, column in self.frame.items()} | columns)

    def take(self, rows: Mask) -> "Cells":
        """Fewer rows under the same labels."""
        if rows.all():
            return self
        numbers = np.flatnonzero(rows)
        return self._with_columns({name: column.array[numbers] for name, column in self.frame.items()})

    def cut(self, keep: Mapping[str, Mask]) -> "Cells":
        """Only the kept labels, and their rows."""
        cells, labels, columns, runs_at = self.take(self.within(keep)), dict(self.labels), {}, self.runs_at
        for axis in (axis for axis in DIMENSIONS if axis in keep and not keep[axis].all()):
            labels[axis] = labels[axis][keep[axis]]
            columns[axis] = categorical((np.cumsum(keep[axis]) - 1)[cells.values(axis)], labels[axis].index)
            if axis in ("dataset", "algorithm"):
                runs_at = runs_at.compress(keep[axis], int(axis == "algorithm"))
        return replace(cells.assign(**columns), labels=labels, runs_at=runs_at) if columns else cells

    def _with_columns(self, columns: dict[Any, Any]) -> "Cells":
        return replace(self, frame=pd.DataFrame(columns, copy=False))


def categorical(codes: Array, categories: Any) -> Any:
    """A code of -1 stands for no value."""
    index = categories if isinstance(categories, pd.Index) else pd.Index(list(categories), dtype="object")
    return pd.Categorical.from_codes(codes, index, validate=False)


def crossed(keep: Mapping[str, Mask]) -> Mask:
    """In the cube's own shape, the crossings of the kept labels, whether requested or not."""
    crossings = np.asarray(reduce(np.logical_and.outer, (keep[axis] for axis in DIMENSIONS)))
    return crossings & keep[PAIRS][:, :, None] if PAIRS in keep else crossings


def n_crossings(keep: Mapping[str, Mask]) -> int:
    pairs = np.outer(keep["ratio"], keep["algorithm"]) & keep.get(PAIRS, True)
    return int(pairs.sum()) * int(keep["dataset"].sum()) * int(keep["split"].sum()) * int(keep["noise"].sum())
