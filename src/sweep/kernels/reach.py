"""The distances that PAM and SPAM work from: a whole matrix, or neighbour lists and further distances on demand.

A candidate matters to a row only within the row's *reach*, the distance to its second-nearest medoid. While that
lies within the row's list, the reversed lists name every such pair. A row that *outruns* its list is measured
against a band of candidates at a time, until it gets a longer list. Both ways give each candidate the same rows, in
the same order and at the same distances.

Copies would fill the lists, so PAM may list only distinct rows. Each copy is still a candidate in its turn.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Floats, Ints
from sweep.kernels.distances import SLACK
from sweep.kernels.jit import inner, part, trailing_zeros

ShortInts = NDArray[np.int32]

# A band is dropped when another row outruns its list, so it is small.
_PAIRS_IN_A_BAND, _LEAST_CANDIDATES, _MOST_CANDIDATES = 2**16, 32, 2048
_PAIRS_AT_ONCE, _LEAST_ROWS_AT_ONCE = 2**21, 16
_LONGEST_LIST = 2048
_DISTANCES_PER_REVERSAL = 2  # reversing one entry of a list takes as long as measuring this many pairs


class Lists(NamedTuple):
    """Row i's list is at `starts[i]:stops[i]` of the other two."""

    starts: Ints
    stops: Ints
    rows: ShortInts
    distances: Floats


class Known(NamedTuple):
    """The distances that a kernel can see. For a matrix, the band is all of it and the rest is empty."""

    is_matrix: bool
    lists: Lists  # each includes its own row
    radius: Floats  # a row's list has every row that is nearer than this
    reverse: Lists  # the rows in whose lists a row stands, ascending
    outrunning: Ints  # ascending
    band: Floats  # (candidates, outrunning)
    band_start: int
    row_of: Ints  # each candidate's


_NO_LISTS = Lists(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.int32), np.empty(0))


def whole(matrix: Floats) -> Known:
    return Known(True, _NO_LISTS, _NO_LISTS.distances, _NO_LISTS, _NO_LISTS.starts, matrix, 0, np.arange(len(matrix)))


class ListedDistances:
    """Stands in for an (n, n) matrix in one search of medoids, in O(n · depth) memory.

    Parameters
    ----------
    neighbours, distances : (n, depth) arrays
        Each row's nearest others.
    radius : (n,) array
        No row that is left out of a list is nearer than this, but for rounding.
    between : callable
        Gives the distances from some rows to some others. It must be exactly symmetric.
    spare : int
        How many entries may be added for rows that outrun their lists.
    row_of : array, optional
        If the rows are the distinct ones of a larger set: for each row of that, which of them it equals.
    """

    def __init__(
        self,
        neighbours: Ints,
        distances: Floats,
        radius: Floats,
        between: Callable[[Ints, Ints], Floats],
        spare: int,
        row_of: Ints | None = None,
    ) -> None:
        n, self._depth = neighbours.shape
        self._between, self._used = between, n * (self._depth + 1)
        starts, capacity = np.arange(n) * (self._depth + 1), self._used + spare
        self._lists = Lists(starts, starts + self._depth + 1, np.empty(capacity, np.int32), np.empty(capacity))
        for entries, own, others in (self._lists.rows, np.arange(n), neighbours), (self._lists.distances, 0, distances):
            table = entries[: self._used].reshape(n, -1)
            table[:, 0], table[:, 1:] = own, others
        self._radius = radius / SLACK**2 if self._depth < n - 1 else np.full(n, np.inf)
        self._may_grow = np.ones(n, bool)
        self._avoidable = 0  # pairs measured since lists last grew, for rows whose lists could
        reverse, row_of = _reversed(self._lists), np.arange(n) if row_of is None else row_of
        self.known = Known(False, self._lists, self._radius, reverse, starts[:0], np.empty((0, 0)), 0, row_of)

    def __len__(self) -> int:
        return len(self._radius)

    def in_bands(self, rows: Ints, columns: Ints) -> Iterator[tuple[Ints, Floats]]:
        """Some of the rows at a time, with their distances to the columns."""
        step = max(_LEAST_ROWS_AT_ONCE, _PAIRS_AT_ONCE // len(columns))
        for start in range(0, len(rows), step):
            band = rows[start : start + step]
            yield band, np.ascontiguousarray(self._between(band, columns))

    def prepare(self, candidate: int, reach: Floats) -> None:
        """Make `known` cover this candidate, and some after it."""
        known, outrunning = self.known, np.flatnonzero(~(reach < self._radius))
        if 0 <= candidate - known.band_start < len(known.band) and np.isin(outrunning, known.outrunning).all():
            return
        growing = outrunning[self._may_grow[outrunning]]
        count = min(max(_PAIRS_IN_A_BAND // max(1, len(outrunning)), _LEAST_CANDIDATES), _MOST_CANDIDATES)
        self._avoidable += count * len(growing)
        # Longer lists must be reversed anew, so rows wait until their bands have cost as much as that.
        if len(growing) and self._avoidable > _DISTANCES_PER_REVERSAL * self._used:
            self._lengthen(growing, reach)
            outrunning = np.flatnonzero(~(reach < self._radius))
        if len(outrunning):
            band = np.ascontiguousarray(self._between(known.row_of[candidate : candidate + count], outrunning))
        else:
            candidate, band = 0, np.empty((len(known.row_of), 0))
        self.known = self.known._replace(outrunning=outrunning, band=band, band_start=candidate)

    def _lengthen(self, rows: Ints, reach: Floats) -> None:
        """To well past their reach. A row for which there is no room stays with the bands."""
        lists = self._lists
        for band, distances in self.in_bands(rows, np.arange(len(self))):
            for row, to_all in zip(band, distances, strict=True):
                length = 2 * np.count_nonzero(to_all <= reach[row]) + self._depth
                if length > min(_LONGEST_LIST, len(lists.rows) - self._used) or not reach[row] < np.inf:
                    self._may_grow[row] = False
                    continue
                self._radius[row] = np.partition(to_all, length)[length] if length < len(self) else np.inf
                nearer = np.flatnonzero(to_all < self._radius[row])
                start, self._used = self._used, self._used + len(nearer)
                lists.starts[row], lists.stops[row] = start, self._used
                lists.rows[start : self._used], lists.distances[start : self._used] = nearer, to_all[nearer]
        self._avoidable = 0
        self.known = self.known._replace(reverse=_NO_LISTS)  # so that two are never held
        self.known = self.known._replace(reverse=_reversed(lists))


def _reversed(lists: Lists) -> Lists:
    size, n = int((lists.stops - lists.starts).sum()), len(lists.starts)
    reverse = Lists(np.empty(n, np.int64), np.zeros(n, np.int64), np.empty(size, np.int32), np.empty(size))
    _fill_reverse(lists, reverse)
    return reverse


@inner
def _fill_reverse(lists: Lists, reverse: Lists) -> None:
    starts, stops, rows, distances = reverse
    for row in range(len(starts)):
        for entry in range(lists.starts[row], lists.stops[row]):
            stops[lists.rows[entry]] += 1
    total = 0
    for row in range(len(starts)):
        starts[row], stops[row], total = total, total, total + stops[row]
    for row in range(len(starts)):
        for entry in range(lists.starts[row], lists.stops[row]):
            other = lists.rows[entry]
            rows[stops[other]], distances[stops[other]] = row, lists.distances[entry]
            stops[other] += 1


@part
def within_reach(to_candidate: Floats, reach: Floats, rows: Ints) -> int:
    """Fill `rows` with the rows that a candidate can affect, and return their number.

    With many medoids they are few, so vector compares fill a word with bits, and only those that are set are visited.
    """
    n, count = len(reach), 0
    for start in range(0, n - 63, 64):
        bits = np.uint64(0)
        for offset in range(64):
            index = np.uint64(start + offset)
            bits |= np.uint64(to_candidate[index] <= reach[index]) << np.uint64(offset)
        while bits:
            rows[np.uint64(count)] = start + np.int64(trailing_zeros(bits))
            count += 1
            bits &= bits - np.uint64(1)
    for row in range(n - n % 64, n):
        rows[np.uint64(count)] = row
        count += to_candidate[np.uint64(row)] <= reach[np.uint64(row)]
    return count


@part
def gather(known: Known, candidate: int, reach: Floats, rows: Ints, distances: Floats) -> int:
    """Fill in the rows that a candidate can affect, ascending, with its distances to them; return their number."""
    in_band = known.band[candidate - known.band_start]
    if known.is_matrix:
        count = within_reach(in_band, reach, rows)
        for i in range(count):
            distances[i] = in_band[np.uint64(rows[i])]
        return count
    reverse, outrunning = known.reverse, known.outrunning
    count, column, stop = 0, 0, reverse.stops[known.row_of[candidate]]
    for entry in range(reverse.starts[known.row_of[candidate]], stop + 1):
        row = np.int64(reverse.rows[entry]) if entry < stop else len(reach)
        is_merged = entry == stop
        while column < len(outrunning) and outrunning[column] <= row:
            is_merged |= outrunning[column] == row
            rows[count], distances[count] = outrunning[column], in_band[column]
            count += in_band[column] <= reach[outrunning[column]]
            column += 1
        if not is_merged:
            rows[count], distances[count] = row, reverse.distances[entry]
            count += reverse.distances[entry] <= reach[row]
    return count
