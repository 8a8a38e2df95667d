"""The lists that cells point to in one part of `rows`, and their digests."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Ints
from sweep.schema import PARTS, count_variable, digest_path, entry_counts, entry_path, start_path
from sweep.store.chunks import DamageError, chunk_damage
from sweep.store.digests import BATCH, Digests, batches, is_fill, list_terms, weighted_sums
from sweep.store.manifest import Manifest
from sweep.store.storage import Storage

# Gives the entries of the named array in the numbered chunk.
ReadChunk = Callable[[str, int], NDArray[Any]]
_CHUNKS_AT_ONCE = 16


def new_list_digests(part: str, starts: Ints, counts: Ints, entries: Mapping[str, NDArray[Any]]) -> Digests:
    """For cells whose lists are in memory. 0 for a cell that has none."""

    def read(name: str, number: int) -> NDArray[Any]:
        return entries[name][number * BATCH : (number + 1) * BATCH]

    cells, digests = _by_start(starts), np.zeros(len(starts), np.uint32)
    digests[cells] = _digests(part, starts, counts, cells, BATCH, read)
    return digests


def _by_start(starts: Ints) -> Ints:
    """The cells that have a list, in the order of their lists."""
    return np.flatnonzero(starts >= 0)[np.argsort(starts[starts >= 0], kind="stable")]


def _digests(part: str, starts: Ints, counts: Ints, chosen: Ints, chunk_size: int, read: ReadChunk) -> Digests:
    """Of the `chosen` lists, which come in the order of their starts."""
    read = lru_cache(len(PARTS[part]))(read)  # a batch starts in the chunk where the last one ended
    digests = np.empty(len(chosen), np.uint32)
    for batch in batches(len(chosen), BATCH):
        lists = chosen[batch]
        digests[batch] = _batch_digests(part, starts[lists], starts[lists] + counts[lists], chunk_size, read)
    return digests


def _batch_digests(part: str, starts: Ints, ends: Ints, chunk_size: int, read: ReadChunk) -> Digests:
    """A list that several cells share is hashed once."""
    is_new = np.ones(len(starts), bool)
    is_new[1:] = (starts[1:] != starts[:-1]) | (ends[1:] != ends[:-1])
    starts, ends = starts[is_new], ends[is_new]
    sums = {name: np.zeros(len(starts), np.uint64) for name in PARTS[part]}
    has_fill = np.zeros(len(starts), bool)
    for number in range(starts[0] // chunk_size, -(-ends.max() // chunk_size)):
        offset = number * chunk_size
        firsts, stops = np.maximum(starts - offset, 0), np.minimum(ends - offset, chunk_size)
        inside = np.flatnonzero(firsts < stops)
        if not len(inside):
            continue
        used = slice(firsts[inside[0]], stops[inside].max())
        firsts, stops = firsts[inside] - used.start, stops[inside] - used.start
        for name, variable in PARTS[part].items():
            entries = read(name, number)[used]
            sums[name][inside] += weighted_sums(entries, firsts, stops, offset + int(used.start))
            fills = np.flatnonzero(is_fill(entries, variable.fill))
            has_fill[inside] |= np.searchsorted(fills, firsts) < np.searchsorted(fills, stops)
    total = np.zeros(len(starts), np.uint32)
    for name in PARTS[part]:
        total += list_terms(name, sums[name], starts)
    # No committed list holds a fill value, so one that does gets 0, and all others an odd number.
    return np.asarray(np.where(has_fill, 0, total | 1)[np.cumsum(is_new) - 1])


def pointer_paths(part: str) -> list[str]:
    """The arrays that say where each cell's list is, and what it should hold."""
    return [start_path(part), count_variable(part), digest_path(part)]


class StoredLists:
    """The lists of some cells in one part. Reading checks them, and notes what is wrong in `lost` and `mismatched`.

    `pointers` has the cells' values at the `pointer_paths`. A list without a digest need only be whole.
    """

    def __init__(
        self, storage: Storage, manifest: Manifest, part: str, places: Ints, pointers: Mapping[str, NDArray[Any]]
    ) -> None:
        self._storage, self._part = storage, part
        self.arrays = {name: manifest.array(storage, entry_path(name)) for name in PARTS[part]}
        (self.chunk_size,) = next(iter(self.arrays.values())).chunk_shape
        self.rows = _by_start(pointers[start_path(part)])  # of the given cells. All that follows is in their order.
        own = {path: values[self.rows] for path, values in pointers.items()}
        self.places, self.starts = places[self.rows], own[start_path(part)]
        self.counts = entry_counts(part, own, manifest.labels["dataset"], self.places // math.prod(manifest.shape[1:]))
        self.digests = own.get(digest_path(part), np.zeros(len(self.rows), np.uint32))
        self._longest = int(self.counts.max(initial=0))
        self._checked: set[int] = set()
        self._hashed = np.zeros(len(self.rows), bool)
        self.lost: dict[str, int] = {}  # the keys and numbers of missing or corrupt chunks
        self.mismatched = np.zeros(len(self.rows), bool)  # the list is not the one committed

    def check(self, numbers: Sequence[int]) -> None:
        """Check the numbered chunks, and every list with entries in them."""
        for batch in batches(len(numbers), _CHUNKS_AT_ONCE):
            self._read_and_check(numbers[batch])

    def entries(self, name: str, positions: Ints) -> NDArray[Any]:
        """Raises DamageError for a lost chunk. The caller must see to `mismatched`."""
        places, values = list(self.arrays[name].locate([positions])), np.empty(len(positions), self.arrays[name].dtype)
        for batch in batches(len(places), _CHUNKS_AT_ONCE):
            numbers = [chunk.position[0] for chunk, _, _ in places[batch]]
            chunks = self._read_and_check(numbers, [name])
            for number, (_, chosen, offsets) in zip(numbers, places[batch], strict=True):
                values[chosen] = chunks[name, number][offsets]
        if self.lost:
            raise chunk_damage(self._storage, sorted(self.lost))
        return values

    def digests_of(self, lists: Ints) -> Digests:
        """From the entries. 0 for a list that no run can have committed."""
        return _digests(self._part, self.starts, self.counts, lists, self.chunk_size, self._read)

    def lost_rows(self) -> Ints:
        return self.rows[self._in_chunks(self.lost.values())]

    def _read(self, name: str, number: int) -> NDArray[Any]:
        array = self.arrays[name]
        chunk = array.chunk([number])
        try:
            return array.read(chunk)
        except DamageError:
            self.lost[chunk.key] = number
            return array.blank()

    def _read_and_check(self, numbers: Sequence[int], names: Iterable[str] = ()) -> dict[tuple[str, int], NDArray[Any]]:
        """The chunks of the named arrays, by name and number. Each is checked the first time."""
        unchecked = set(numbers) - self._checked
        keys = {*product(names, numbers), *product(self.arrays, unchecked)}
        chunks = dict(zip(keys, self._storage.each(lambda key: self._read(*key), keys), strict=True))
        lists = self._in_chunks(unchecked)
        lists = lists[~self._hashed[lists]]  # a long one lies in many chunks
        self._hashed[lists] = True

        def read(name: str, number: int) -> NDArray[Any]:  # a list may reach into a neighbouring chunk
            return chunks[name, number] if (name, number) in chunks else self._read(name, number)

        found = _digests(self._part, self.starts, self.counts, lists, self.chunk_size, read)
        committed = self.digests[lists]
        self.mismatched[lists] |= np.where(committed == 0, found == 0, found != committed)
        self._checked |= unchecked
        return chunks

    def _in_chunks(self, numbers: Iterable[int]) -> Ints:
        """The lists with entries in the numbered chunks."""
        chosen = np.zeros(len(self.rows), bool)
        for number in numbers:
            first = number * self.chunk_size
            near = slice(*np.searchsorted(self.starts, [first - self._longest, first + self.chunk_size]))
            chosen[near] |= self.counts[near] > np.maximum(first - self.starts[near], 0)
        return np.flatnonzero(chosen)
