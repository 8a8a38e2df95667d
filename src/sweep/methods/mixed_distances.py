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
_GOWER = "gower"  # the one that is a mean
_LEAST_ROWS_FOR_AN_INDEX = 128
_WIDEST = 4  # coordinates for each column, beyond which the kernel beats an index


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
        return kernels.mixed_pairwise(rows, columns, n_numbers, self.shares, self.name == _GOWER)

    def nearest(self, rows: Floats | None, columns: Floats, k: int, starts: Ints) -> tuple[Ints, Floats]:
        """Without `rows`, of each column among the others. Rows with the same gaps try an index together."""
        asking, own = columns if rows is None else rows, int(rows is None)  # a row that is searched finds itself first
        known = ~np.isnan(asking[:, :-1])
        is_narrow = (
            sum(self.shares.shape[1] or len(seen) for seen in self.categories.values()) <= _WIDEST * known.shape[1]
        )
        if not is_narrow or len(asking) < _LEAST_ROWS_FOR_AN_INDEX:
            return kernels.nearest_in_tiles(self, rows, columns, k, starts)
        if self.name != _GOWER and known.all() and not np.isnan(columns[:, :-1]).any():
            index = kernels.Index(kinds.EUCLIDEAN, self._vectors(columns, known[0]))
            return index.nearest(None if rows is None else self._vectors(rows, known[0]), k, starts)
        positions, distances = np.zeros((len(asking), k + own), np.int64), np.full((len(asking), k + own), np.nan)
        patterns = _patterns(known)
        for pattern in np.flatnonzero(np.bincount(patterns) >= _LEAST_ROWS_FOR_AN_INDEX):
            some = np.flatnonzero(patterns == pattern)
            if found := self._by_tree(asking[some], columns, k + own, starts[some]):
                positions[some], distances[some] = found
        left = np.flatnonzero(np.isnan(distances[:, -1]))
        if 2 * len(left) > len(asking):  # a graph takes each pair once
            return kernels.nearest_in_tiles(self, rows, columns, k, starts)
        positions[left], distances[left] = kernels.nearest_in_tiles(self, asking[left], columns, k + own, starts[left])
        return positions[:, own:].copy(), distances[:, own:].copy()

    def _by_tree(self, rows: Floats, columns: Floats, k: int, starts: Ints) -> tuple[Ints, Floats] | None:
        """Of rows with the same gaps, and NaN for those that it cannot settle. None if a tree does not pay."""
        shared = ~np.isnan(rows[0, :-1])
        theirs = ~np.isnan(columns[:, :-1]) & shared
        if self.name == _GOWER:  # the largest group with the same gaps, and then the next
            patterns = _patterns(theirs)
            shared = theirs[(patterns == np.bincount(patterns).argmax()).argmax()]
        is_searched = (theirs == shared).all(axis=1)
        among, others = np.flatnonzero(is_searched), np.flatnonzero(~is_searched)
        if len(among) < k or not shared.any():
            return None
        kind = kinds.MANHATTAN if self.name == _GOWER else kinds.EUCLIDEAN
        index, vectors = kernels.Index(kind, self._vectors(columns[among], shared)), self._vectors(rows, shared)
        if not index.tree_wins(vectors, k):
            return None
        positions, distances = index.nearest(vectors, k, np.searchsorted(among, starts) % len(among))
        positions = among[positions]
        if self.name != _GOWER:
            distances[distances[:, -1] > 0.999] = np.nan  # the others have a further gap, which counts 1
            return positions, np.hypot(distances, np.sqrt((~shared).sum()))
        distances /= shared.sum()
        if not len(others):
            return positions, distances
        rest = rows, columns[others], min(k, len(others)), np.searchsorted(others, starts) % len(others)
        more = self._by_tree(*rest) or kernels.nearest_in_tiles(self, *rest)
        positions, distances = np.hstack([positions, others[more[0]]]), np.hstack([distances, more[1]])
        order = np.lexsort([(positions - starts[:, None]) % len(columns), kernels.snapped(distances)])[:, :k]
        return np.take_along_axis(positions, order, 1), np.take_along_axis(distances, order, 1)

    def _vectors(self, points: Floats, known: Mask) -> Floats:
        """Of columns without gaps. The distance is Euclidean among these, or Gower's a multiple of the Manhattan."""
        n_numbers, first = len(known) - len(self.categories), 0
        parts, mark = [points[:, :n_numbers][:, known[:n_numbers]]], 0.5 if self.name == _GOWER else np.sqrt(0.5)
        for i, seen in enumerate(self.categories.values(), n_numbers):
            if known[i] and self.name == HVDM:
                parts.append(self.shares[points[:, i].astype(np.int64)])
            elif known[i]:
                parts.append(mark * (points[:, [i]] == first + np.arange(len(seen) + 1)))
            first += len(seen) + 1
        return np.hstack(parts)


def _patterns(known: Mask) -> Ints:
    """A number from 0 for each row, the same for equal ones."""
    packed = np.ascontiguousarray(np.packbits(known, axis=1))
    return np.unique(packed.view(f"V{packed.shape[1]}" if packed.shape[1] > 1 else "u1")[:, 0], return_inverse=True)[1]
