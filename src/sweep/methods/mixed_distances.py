"""HVDM and HEOM (Wilson and Martinez, 1997) and Gower's distance (1971), on the columns as they were read."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sweep import kernels
from sweep.arrays import Floats, Ints, Labels, Mask, varies
from sweep.kernels import kinds

MIXED_DISTANCES = {"hvdm": 1, "heom": 1, "gower": 1}  # with their revisions
HVDM = "hvdm"  # the one that learns from the labels
# So many rows with the same gaps repay an index, if their vectors are at most so many times as wide as they are.
_LEAST_ROWS_FOR_AN_INDEX, _MOST_WIDENING = 256, 4


@dataclass(frozen=True, eq=False)
class MixedDistance:
    """With the statistics of some training rows. Columns that are constant in those count for nothing."""

    name: str
    numbers: Ints  # columns
    lows: Floats
    units: Floats
    categories: dict[int, Floats]  # by column, those of the training rows. One more code stands for all others.
    shares: Floats  # (codes, classes): each category's, under HVDM; else without columns

    @classmethod
    def of(cls, name: str, train: Floats, categorical: Collection[int] = ()) -> Self:
        """HVDM must then be `taught`."""
        low, high = np.fmin.reduce(train), np.fmax.reduce(train)
        varying = np.flatnonzero(varies(low, high)).tolist()
        numbers = np.array([i for i in varying if i not in categorical], np.int64)
        categories = {i: np.unique(train[~np.isnan(train[:, i]), i]) for i in varying if i in categorical}
        lows, units = low[numbers], (high - low)[numbers]
        if name == HVDM:
            units *= 4 * np.nanstd((train[:, numbers] - lows) / units, axis=0)
        return cls(name, numbers, lows, units, categories, np.zeros((sum(len(c) + 1 for c in categories.values()), 0)))

    def points(self, inputs: Floats, are_training_rows: bool = False) -> Floats:
        """As the kernel takes them. Only a training row with gaps needs a number, to be at 0 from itself."""
        columns, first = [(inputs[:, self.numbers] - self.lows) / self.units], 0
        for i, seen in self.categories.items():
            codes = np.where(np.isin(inputs[:, i], seen), np.searchsorted(seen, inputs[:, i]), len(seen))
            columns.append(np.where(np.isnan(inputs[:, i]), np.nan, first + codes))
            first += len(seen) + 1
        values = np.column_stack(columns if len(self.numbers) or first else [np.zeros(len(inputs))])
        is_numbered = np.isnan(values).any(axis=1) & are_training_rows
        return np.column_stack([values, np.where(is_numbered, np.arange(len(values)), np.nan)])

    def taught(self, points: Floats, y: Labels) -> Self:
        """With the classes' shares among these rows alone. Those of a category that they lack are all 0."""
        if self.name != HVDM:
            return self
        codes, n_classes = points[:, len(self.numbers) :][:, : len(self.categories)], int(y.max()) + 1
        pairs = (codes * n_classes + y[:, None])[~np.isnan(codes)].astype(np.int64)
        counts = np.bincount(pairs, minlength=len(self.shares) * n_classes).reshape(-1, n_classes)
        return replace(self, shares=counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))

    def __call__(self, rows: Floats, columns: Floats) -> Floats:
        n_numbers = rows.shape[1] - 1 - len(self.categories)
        return kernels.mixed_pairwise(rows, columns, n_numbers, self.shares, self.name == "gower")

    def nearest(self, rows: Floats | None, columns: Floats, k: int, starts: Ints) -> tuple[Ints, Floats]:
        """Without `rows`, of each column among the others. Rows with the same gaps try an index together."""
        asking = columns if rows is None else rows
        gaps = np.isnan(asking[:, :-1])
        packed = np.ascontiguousarray(np.packbits(gaps, axis=1))
        _, patterns, counts = np.unique(packed.view(f"V{packed.shape[1]}")[:, 0], False, True, True)
        positions, distances = np.zeros((len(asking), k), np.int64), np.full((len(asking), k), np.nan)
        for pattern in np.flatnonzero(counts >= _LEAST_ROWS_FOR_AN_INDEX):
            some = np.flatnonzero(patterns == pattern)
            if found := self._by_index(asking[some], ~gaps[some[0]], columns, k, starts[some], rows is None):
                positions[some], distances[some] = found
        left, own = np.flatnonzero(np.isnan(distances[:, -1])), int(rows is None)
        if 2 * len(left) > len(asking):  # a graph takes each pair once
            return kernels.nearest_in_tiles(self, rows, columns, k, starts)
        found = kernels.nearest_in_tiles(self, asking[left], columns, k + own, starts[left])
        positions[left], distances[left] = (part[:, own:] for part in found)
        return positions, distances

    def _by_index(
        self, rows: Floats, known: Mask, columns: Floats, k: int, starts: Ints, within: bool
    ) -> tuple[Ints, Floats] | None:
        """Among the columns that have all that these rows have. NaN where another could be as near."""
        among = np.flatnonzero(~np.isnan(columns[:, :-1][:, known]).any(axis=1))
        has_all, is_mean = len(among) == len(columns), self.name == "gower"
        widths = [self.shares.shape[1] or len(seen) + 1 for seen in self.categories.values()]
        if len(among) <= k or not known.any() or sum(widths) > _MOST_WIDENING * len(known) or (is_mean and not has_all):
            return None
        index = kernels.Index(kinds.MANHATTAN if is_mean else kinds.EUCLIDEAN, self._vectors(columns[among], known))
        vectors = None if within and len(rows) == len(among) else self._vectors(rows, known)
        if (is_mean or not has_all) and not index.tree_wins(vectors, k):
            return None
        own = int(within and vectors is not None)
        found = index.nearest(vectors, k + own, np.searchsorted(among, starts) % len(among))
        positions, distances = (part[:, own:] for part in found)
        is_sure = has_all | (distances[:, -1:] < 0.999)  # a further gap adds 1
        distances = distances / known.sum() if is_mean else np.hypot(distances, np.sqrt((~known).sum()))
        return among[positions], np.where(is_sure, distances, np.nan)

    def _vectors(self, points: Floats, known: Mask) -> Floats:
        """Of columns without gaps. The distance is Euclidean among these, or Gower's a multiple of the Manhattan."""
        n_numbers, first = len(known) - len(self.categories), 0
        parts, mark = [points[:, :n_numbers][:, known[:n_numbers]]], 0.5 if self.name == "gower" else np.sqrt(0.5)
        for i, seen in enumerate(self.categories.values(), n_numbers):
            if known[i] and self.name == HVDM:
                parts.append(self.shares[points[:, i].astype(np.int64)])
            elif known[i]:
                parts.append(mark * (points[:, [i]] == first + np.arange(len(seen) + 1)))
            first += len(seen) + 1
        return np.hstack(parts)
