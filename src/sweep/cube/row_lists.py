"""The lists that cells point to in one part of `rows`, and whether they hold what was committed."""

import math
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Ints, Mask
from sweep.cube import hashing
from sweep.cube.chunks import StoredArray
from sweep.cube.hashing import Digests
from sweep.cube.manifest import Manifest
from sweep.cube.storage import Storage
from sweep.schema import PARTS, ROWS

# Gives the entries of the named array in the numbered piece.
Pieces = Callable[[str, int], NDArray[Any]]


class Spans:
    """Where some lists lie, in the order of their starts."""

    def __init__(self, starts: Ints, ends: Ints) -> None:
        self.starts, self.ends = starts, ends
        self.reach = np.maximum.accumulate(ends)

    @classmethod
    def distinct(cls, starts: Ints, ends: Ints) -> tuple["Spans", Ints]:
        """The spans, and which one each given list is. Lists that cells share are then hashed once."""
        order = np.argsort(starts, kind="stable")
        starts, ends = starts[order], ends[order]
        is_new = np.ones(len(order), bool)
        is_new[1:] = (starts[1:] != starts[:-1]) | (ends[1:] != ends[:-1])
        numbers = np.empty(len(order), np.int64)
        numbers[order] = np.cumsum(is_new) - 1
        return cls(starts[is_new], ends[is_new]), numbers

    def within(self, first: int, end: int) -> Ints:
        """The spans with entries in a stretch of the array."""
        near = slice(np.searchsorted(self.reach, first, "right"), np.searchsorted(self.starts, end))
        return np.asarray(near.start + np.flatnonzero(self.ends[near] > np.maximum(self.starts[near], first)))


def list_digests(part: str, spans: Spans, size: int, read: Pieces) -> Digests:
    """Odd for each list, or 0 if it has a fill value in it, which no committed list does."""
    sums = {name: np.zeros(len(spans.starts), np.uint64) for name in PARTS[part]}
    holes = np.zeros(len(spans.starts), bool)
    for offset in range(0, int(spans.ends.max(initial=0)), size):
        lists = spans.within(offset, offset + size)
        if not len(lists):
            continue
        firsts, ends = np.maximum(spans.starts[lists] - offset, 0), np.minimum(spans.ends[lists] - offset, size)
        for name, variable in PARTS[part].items():
            entries = read(name, offset // size)[: ends.max()]
            sums[name][lists] += hashing.weighted_sums(entries, firsts, ends, offset)
            blanks = np.flatnonzero(hashing.is_fill(entries, variable.fill))
            if len(blanks):
                holes[lists] |= np.searchsorted(blanks, firsts) < np.searchsorted(blanks, ends)
    total = np.zeros(len(spans.starts), np.uint32)
    for name in PARTS[part]:
        total += hashing.list_terms(name, sums[name], spans.starts)
    return np.where(holes, 0, total | 1)


def new_list_digests(part: str, starts: Ints, counts: Ints, entries: Mapping[str, NDArray[Any]]) -> Digests:
    """For cells whose lists are in memory. 0 for a cell that has none."""

    def read(name: str, number: int) -> NDArray[Any]:
        return entries[name][number * hashing.AT_ONCE : (number + 1) * hashing.AT_ONCE]

    kept, digests = starts >= 0, np.zeros(len(starts), np.uint32)
    spans, span_of_cell = Spans.distinct(starts[kept], starts[kept] + counts[kept])
    digests[kept] = list_digests(part, spans, hashing.AT_ONCE, read)[span_of_cell]
    return digests


class Pointers(NamedTuple):
    """Of the cells that have a list in one part."""

    cells: Ints  # flat positions in the cube
    starts: Ints
    ends: Ints
    digests: Digests  # 0 for a cell from before digests


class StoredLists:
    def __init__(self, storage: Storage, manifest: Manifest, part: str, pointers: Pointers) -> None:
        self._part, self._pointers, self._shape = part, pointers, manifest.shape
        paths = {name: f"{ROWS}/{name}" for name in PARTS[part]}
        self.arrays = {name: StoredArray(storage, path, manifest.nodes[path]) for name, path in paths.items()}
        first = next(iter(self.arrays.values()))
        (self.length,), (self.chunk_size,) = first.shape, first.chunk_shape
        self._spans, self._span_of_cell = Spans.distinct(pointers.starts, pointers.ends)

    def read(self, name: str, number: int) -> NDArray[Any]:
        array = self.arrays[name]
        return array.read(array.chunk([number]))

    def digests(self) -> Digests:
        """Of each cell's list, computed from the entries. Raises DamageError for a missing or corrupt chunk."""
        return list_digests(self._part, self._spans, self.chunk_size, self.read)[self._span_of_cell]

    def cells_in(self, chunks: Iterable[int]) -> Ints:
        """The cells with entries in the numbered chunks."""
        return self._pointers.cells[self._spans_in(chunks)[self._span_of_cell]]

    def mismatched(self, chunks: Iterable[int], read: Pieces) -> Ints:
        """Of the cells with entries in the numbered chunks, those whose list is not the one committed."""
        chosen, by_span = self._spans_in(chunks), np.zeros(len(self._spans.starts), np.uint32)
        spans = Spans(self._spans.starts[chosen], self._spans.ends[chosen])
        by_span[chosen] = list_digests(self._part, spans, self.chunk_size, read)
        lists = np.flatnonzero(chosen[self._span_of_cell])
        found, expected = by_span[self._span_of_cell[lists]], self._pointers.digests[lists]
        wrong = np.where(expected == 0, found == 0, found != expected)
        if not expected.all():
            wrong |= (expected == 0) & self._shared_between_splits[lists]
        return np.asarray(self._pointers.cells[lists[wrong]])

    def _spans_in(self, chunks: Iterable[int]) -> Mask:
        chosen = np.zeros(len(self._spans.starts), bool)
        for number in chunks:
            chosen[self._spans.within(number * self.chunk_size, (number + 1) * self.chunk_size)] = True
        return chosen

    @cached_property
    def _shared_between_splits(self) -> Mask:
        """Cells whose list overlaps one of another dataset or split, which no version without digests writes."""
        spans = self._spans
        # Spans that overlap form a group.
        groups = np.cumsum(np.concatenate([[False], spans.starts[1:] >= spans.reach[:-1]]))[self._span_of_cell]
        splits = self._pointers.cells // math.prod(self._shape[2:])
        filled = self._pointers.ends > self._pointers.starts
        any_split, mixed = np.zeros(len(spans.starts), np.int64), np.zeros(len(spans.starts), bool)
        any_split[groups[filled]] = splits[filled]
        mixed[groups[filled & (splits != any_split[groups])]] = True
        return np.asarray(mixed[groups])
