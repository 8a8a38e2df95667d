"""Cells side by side: a row for each setting and a column for each split. Pairs, panels and curves all start here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.analysis.notes import named
from sweep.arrays import Ints, Mask
from sweep.cell_table.entrants import entrant_name
from sweep.cell_table.prototypes import off_ratio, share_kept
from sweep.cell_table.table import Cells
from sweep.errors import listing
from sweep.stats.descriptive import moments

AXES = ("dataset", "ratio", "algorithm", "noise")


@dataclass(frozen=True)
class Settings:
    """A setting is the cells that differ only in their split. It need not have been requested."""

    cells: Cells
    positions: dict[str, Ints]  # of each setting's labels, by axis; across ratios also by "entrant"

    @classmethod
    def of(cls, cells: Cells, rows: Mask, by_noise: bool = True) -> "Settings":
        """Those that have some of these rows, in order. Without `by_noise`, their noise is left for `at` to set."""
        axes = ["dataset", *(["entrant"] if cells.contenders == "entrant" else ["ratio", "algorithm"])]
        axes += ["noise"] if by_noise else []
        return cls(cells, {}).at(**dict(zip(axes, np.nonzero(cells.present(rows, *axes)), strict=True)))

    @classmethod
    def joined(cls, parts: Sequence["Settings"]) -> "Settings":
        first = parts[0]
        return cls(first.cells, {axis: np.concatenate([part[axis] for part in parts]) for axis in first.positions})

    def __getitem__(self, axis: str) -> Ints:
        return self.positions[axis]

    def __len__(self) -> int:
        return len(self["dataset"])

    def at(self, **positions: int | Ints) -> "Settings":
        """The same settings with other labels on some axes: one for all, or one for each."""
        if "entrant" in positions:
            ratios, algorithms = self.cells.entrant_positions
            positions |= {"ratio": ratios[positions["entrant"]], "algorithm": algorithms[positions["entrant"]]}
        moved = self.positions | positions
        return Settings(self.cells, {axis: np.full(np.shape(moved["dataset"]), at) for axis, at in moved.items()})

    def only(self, chosen: Mask) -> "Settings":
        if chosen.all():
            return self
        return Settings(self.cells, {axis: positions[chosen] for axis, positions in self.positions.items()})

    def labels(self, axis: str) -> NDArray[Any]:
        return np.asarray(self.cells.coordinate(axis)[self[axis]])

    def distinct_labels(self, axis: str) -> NDArray[Any]:
        return np.asarray(self.cells.coordinate(axis)[np.unique(self[axis])])

    @cached_property
    def rows(self) -> Ints:
        """By setting and split, the row of the table of cells, or −1."""
        places = {axis: self[axis][:, None] for axis in AXES}
        return self.cells.find(**places, split=np.arange(self.cells.size("split")))

    def by_split(self, values: NDArray[Any], fill: float = np.nan) -> NDArray[Any]:
        """From a value for each cell. `fill` stands where none was requested."""
        return np.asarray(np.where(self.rows >= 0, values[self.rows], fill))

    def applies(self) -> Mask:
        """For each setting, whether some split should have a score."""
        return np.asarray(self.by_split(self.cells.expected, False).any(axis=1))

    def in_splits(self, splits: Mask) -> Mask:
        """For each cell, whether it is of these settings and splits, and should have a score."""
        found, rows = np.zeros(len(self.cells), bool), self.rows[:, splits]
        found[rows[rows >= 0]] = True
        return found & self.cells.expected


def own_shares(cells: Cells, rows: Mask) -> dict[str, float]:
    """The mean share of the training rows that each algorithm keeps in these cells, where that is not its ratio."""
    off = np.argwhere(cells.present(rows & off_ratio(cells), "algorithm", "ratio"))
    if not len(off):
        return {}
    settings, shares = Settings.of(cells, rows), {}
    kept = moments(settings.by_split(np.where(rows, share_kept(cells), np.nan))).mean
    for a, r in off.tolist():
        label, ratio = cells.coordinate("algorithm")[a], float(cells.coordinate("ratio")[r])
        own = kept[(settings["algorithm"] == a) & (settings["ratio"] == r)]
        shares[label if ratio == 1 else entrant_name(label, ratio)] = float(np.nanmean(own))
    return shares


def shares_note(shares: Mapping[str, float]) -> str:
    listed = listing((f"{named(name)} {share:.1%}" for name, share in shares.items()), 20)
    return f"The ratio does not tell how many training rows these algorithms keep. On average they keep: {listed}."
