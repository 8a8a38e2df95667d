"""The lists that cells point to in one part of `rows`, and whether they hold what was committed."""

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

_ENTRIES_AT_ONCE = 2**15  # few enough for the processor's cache

# Gives the entries of the named array in the numbered piece.
Pieces = Callable[[str, int], NDArray[Any]]


class Spans:
    """Where some lists lie, arranged to find those that reach into a stretch of the array."""

    def __init__(self, starts: Ints, ends: Ints) -> None:
        self.starts, self.ends = starts, ends
        self.order = np.argsort(starts, kind="stable")
        self.sorted_starts = starts[self.order]
        self.reach = np.maximum.accumulate(ends[self.order])

    def within(self, first: int, end: int) -> Ints:
        near = self.order[np.searchsorted(self.reach, first, "right") : np.searchsorted(self.sorted_starts, end)]
        return near[self.ends[near] > np.maximum(self.starts[near], first)]

    def pieces(self, size: int) -> list[int]:
        """The numbers of the pieces of that size which hold some of the entries."""
        filled = self.ends > self.starts
        n_pieces = int(self.ends.max(initial=0)) // size + 2
        opened = np.bincount(self.starts[filled] // size, minlength=n_pieces)
        closed = np.bincount((self.ends[filled] - 1) // size + 1, minlength=n_pieces)
        return [int(number) for number in np.flatnonzero(np.cumsum(opened - closed))]


def list_digests(part: str, spans: Spans, size: int, read: Pieces) -> Digests:
    """Odd for each list, or 0 if it has a fill value in it, which no committed list does."""
    total, holes = np.zeros(len(spans.starts), np.uint32), np.zeros(len(spans.starts), bool)
    numbers = spans.pieces(size)
    for name, variable in PARTS[part].items():
        sums = np.zeros(len(spans.starts), np.uint64)
        for number in numbers:
            entries, offset = read(name, number), number * size
            lists = spans.within(offset, offset + size)
            firsts, ends = np.maximum(spans.starts[lists] - offset, 0), np.minimum(spans.ends[lists] - offset, size)
            entries = entries[: ends.max()]
            sums[lists] += hashing.weighted_sums(entries, firsts, ends, offset)
            blanks = np.flatnonzero(hashing.is_fill(entries, variable.fill))
            if len(blanks):
                holes[lists] |= np.searchsorted(blanks, firsts) < np.searchsorted(blanks, ends)
        total += hashing.list_terms(name, sums, spans.starts)
    return np.where(holes, 0, total | 1)


def new_list_digests(part: str, starts: Ints, counts: Ints, entries: Mapping[str, NDArray[Any]]) -> Digests:
    """For cells whose lists are in memory. 0 for a cell that has none."""

    def read(name: str, number: int) -> NDArray[Any]:
        return entries[name][number * _ENTRIES_AT_ONCE : (number + 1) * _ENTRIES_AT_ONCE]

    kept, digests = starts >= 0, np.zeros(len(starts), np.uint32)
    digests[kept] = list_digests(part, Spans(starts[kept], starts[kept] + counts[kept]), _ENTRIES_AT_ONCE, read)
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

    @cached_property
    def _spans(self) -> Spans:
        return Spans(self._pointers.starts, self._pointers.ends)

    def digests(self, lists: Ints | slice = slice(None), read: Pieces | None = None) -> Digests:
        """Computed from the entries. Raises DamageError for a missing or corrupt chunk."""
        spans = Spans(self._pointers.starts[lists], self._pointers.ends[lists])
        return list_digests(self._part, spans, self.chunk_size, read or self.read)

    def read(self, name: str, number: int) -> NDArray[Any]:
        array = self.arrays[name]
        return array.read(array.chunk([number]))

    def _lists_in(self, chunks: Iterable[int]) -> Ints:
        chosen = np.zeros(len(self._pointers.cells), bool)
        for number in chunks:
            chosen[self._spans.within(number * self.chunk_size, (number + 1) * self.chunk_size)] = True
        return np.flatnonzero(chosen)

    def cells_in(self, chunks: Iterable[int]) -> Ints:
        """The cells with entries in the numbered chunks."""
        return self._pointers.cells[self._lists_in(chunks)]

    def mismatched(self, chunks: Iterable[int], read: Pieces | None = None) -> Ints:
        """Of the cells with entries in the numbered chunks, those whose list is not the one committed."""
        lists = self._lists_in(chunks)
        found, expected = self.digests(lists, read), self._pointers.digests[lists]
        wrong = np.where(expected == 0, found == 0, found != expected)
        if not expected.all():
            wrong |= (expected == 0) & self._shared_between_splits[lists]
        return self._pointers.cells[lists[wrong]]

    @cached_property
    def _shared_between_splits(self) -> Mask:
        """Lists that overlap one of another dataset or split, which no writer without digests lets them do."""
        filled = np.flatnonzero(self._pointers.ends > self._pointers.starts)
        spans = Spans(self._pointers.starts[filled], self._pointers.ends[filled])
        lists, shared = filled[spans.order], np.zeros(len(self._pointers.cells), bool)
        splits = self._pointers.cells[lists] // int(np.prod(self._shape[2:]))
        begins_group = np.concatenate([[True], spans.sorted_starts[1:] >= spans.reach[:-1]])
        firsts = np.flatnonzero(begins_group)
        mixed = np.minimum.reduceat(splits, firsts) != np.maximum.reduceat(splits, firsts)
        shared[lists] = mixed[np.cumsum(begins_group) - 1]
        return shared
