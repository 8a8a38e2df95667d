"""One large neighbour search in parts that different workers can compute. The result is that of the whole search.

The test rows are simply cut into bands. A graph measures each pair once for both its rows, which bands would do twice.
So the rows of each band are searched among themselves first. Then the pairs between two bands are offered to both
rows, of which each already knows how far to look. Last, each row's lists are merged.

A part that fails gives None, and so does all that needs it. The block then searches by itself, and reports the failure.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from itertools import combinations, pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np

from sweep import kernels
from sweep.arrays import Floats, Ints
from sweep.data.dataset import Dataset
from sweep.data.splits import Split
from sweep.methods.space import Neighbours, Space
from sweep.trial.block import Design, SplitRows

Value = TypeVar("Value")


class CutSearch(NamedTuple):
    """A `SearchStage` among all training rows of one split, in a space that no method or noise has touched."""

    key: str  # of the stage
    dataset_position: int
    split: Split
    scale: str | None
    distance: str | None
    from_test: bool
    depth: int
    n_rows: int  # whose neighbours are sought
    n_bands: int  # of a graph, each has more than twice `depth` rows

    @property
    def n_parts(self) -> int:
        return self.n_bands if self.from_test else self.n_bands**2

    @property
    def bands(self) -> list[range]:
        edges = [self.n_rows * band // self.n_bands for band in range(self.n_bands + 1)]
        return [range(start, stop) for start, stop in pairwise(edges)]

    @property
    def crossings(self) -> list[tuple[range, int, int]]:
        """Half of a band, that band and a later one. Each holds as many pairs as a band within itself."""
        bands = self.bands
        return [
            (half, earlier, later)
            for earlier, later in combinations(range(self.n_bands), 2)
            for half in (bands[earlier][: len(bands[earlier]) // 2], bands[earlier][len(bands[earlier]) // 2 :])
        ]


@dataclass
class Part:
    spans: tuple[range, ...]  # the rows of its lists
    neighbours: Neighbours
    split_rows: Ints  # what the positions in its space stand for


@dataclass
class Reach:
    """For each row of a band, the distance of the last neighbour that it has within that band."""

    band: range
    distances: Floats


def _or_none(step: Callable[..., Value]) -> Callable[..., Value | None]:
    @wraps(step)
    def attempt(*arguments: Any) -> Value | None:
        if any(argument is None for argument in arguments):
            return None
        try:
            return step(*arguments)
        except Exception:
            logging.getLogger(__name__).info("A part of a search failed; its block will search alone.", exc_info=True)
            return None

    return attempt


@_or_none
def space_of(data: Dataset, design: Design, search: CutSearch) -> Space:
    space = (
        SplitRows.of(data, design.splitter, search.split).split_data().space(search.scale, search.distance, None, None)
    )
    return space if search.from_test else space.subset(space.tie_order)  # so that positions can decide ties


@_or_none
def from_test_rows(space: Space, band: range, depth: int) -> Part:
    return Part((band,), space.test_neighbours(np.arange(space.n_train), depth, _rows(band)), space.rows)


@_or_none
def within(space: Space, band: range, depth: int) -> Part:
    positions, distances = space.graph(_rows(band), depth)
    positions += band.start
    return Part((band,), Neighbours(positions, distances), space.rows)


@_or_none
def reach_of(part: Part) -> Reach:
    return Reach(part.spans[0], part.neighbours.distances[:, -1].copy())


@_or_none
def across(space: Space, half: range, earlier: Reach, later: Reach, depth: int) -> Part:
    reach = np.concatenate([earlier.distances[_rows(half) - earlier.band.start], later.distances])
    return Part((half, later.band), space.across(_rows(half), _rows(later.band), depth, reach), space.rows)


@_or_none
def merged(n_bands: int, *parts: Part) -> Neighbours:
    """From the part of each band, in order, and then those across bands."""
    lists = [part.neighbours for part in parts]
    positions = np.concatenate([found.positions for found in lists[:n_bands]])
    distances = np.concatenate([found.distances for found in lists[:n_bands]])
    for part, found in zip(parts[n_bands:], lists[n_bands:], strict=True):
        end = 0
        for span in part.spans:
            own, whole = slice(end, end := end + len(span)), slice(span.start, span.stop)
            offered = found.positions[own], found.distances[own]
            kernels.merge_nearest(positions[whole], distances[whole], *offered, _rows(span))
    neighbours = Neighbours(positions, distances)
    if len(parts) > n_bands:  # a graph
        neighbours = neighbours.reordered(np.argsort(parts[0].split_rows))
    return neighbours


def _rows(span: range) -> Ints:
    return np.arange(span.start, span.stop)
