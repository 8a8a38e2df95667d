"""The digests of the lists that cells point to in one part of `rows`."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Ints, Mask
from sweep.cube.chunks import DamageError, chunk_damage
from sweep.cube.integrity import hashing
from sweep.cube.integrity.hashing import Digests
from sweep.cube.manifest import Manifest
from sweep.cube.storage import Storage
from sweep.schema import PARTS, ROWS, count_variable, digest_path, entry_counts, start_path

# Gives the entries of the named array in the numbered chunk.
ReadChunk = Callable[[str, int], NDArray[Any]]
_CHUNKS_AT_ONCE = 16


def new_list_digests(part: str, starts: Ints, counts: Ints, entries: Mapping[str, NDArray[Any]]) -> Digests:
    """For cells whose lists are in memory. 0 for a cell that has none."""

    def read(name: str, number: int) -> NDArray[Any]:
        return entries[name][number * hashing.BATCH : (number + 1) * hashing.BATCH]

    cells, digests = _by_start(starts, starts >= 0), np.zeros(len(starts), np.uint32)
    digests[cells] = _digests(part, starts, counts, cells, hashing.BATCH, read)
    return digests


def _by_start(starts: Ints, cells: Mask) -> Ints:
    """The flat positions of the cells, in the order of their lists."""
    return np.flatnonzero(cells)[np.argsort(starts[cells], kind="stable")]


def _digests(part: str, starts: Ints, counts: Ints, chosen: Ints, chunk_size: int, read: ReadChunk) -> Digests:
    """Of the `chosen` lists, which come in the order of their starts."""
    read = lru_cache(len(PARTS[part]))(read)  # a batch starts in the chunk where the last one ended
    digests = np.empty(len(chosen), np.uint32)
    for batch in hashing.batches(len(chosen), hashing.BATCH):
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
            sums[name][inside] += hashing.weighted_sums(entries, firsts, stops, offset + int(used.start))
            fills = np.flatnonzero(hashing.is_fill(entries, variable.fill))
            has_fill[inside] |= np.searchsorted(fills, firsts) < np.searchsorted(fills, stops)
    total = np.zeros(len(starts), np.uint32)
    for name in PARTS[part]:
        total += hashing.list_terms(name, sums[name], starts)
    # No committed list holds a fill value, so one that does gets 0, and all others an odd number.
    return np.asarray(np.where(has_fill, 0, total | 1)[np.cumsum(is_new) - 1])


def pointer_paths(manifest: Manifest, part: str) -> list[str]:
    """The arrays that say where each cell's list is, and what it should hold."""
    return [path for path in (start_path(part), count_variable(part), digest_path(part)) if path in manifest.nodes]


class StoredLists:
    """The lists of some cells in one part. Reading checks them, and notes what is wrong in `lost` and `mismatched`.

    `pointers` holds the `pointer_paths`, with the fill value in all other cells.
    """

    def __init__(
        self, storage: Storage, manifest: Manifest, part: str, pointers: Mapping[str, NDArray[Any]], undigested: Mask
    ) -> None:
        self._storage, self._part, self._cells_per_split = storage, part, math.prod(manifest.shape[2:])
        self.arrays = {name: manifest.array(storage, f"{ROWS}/{name}") for name in PARTS[part]}
        (self.chunk_size,) = next(iter(self.arrays.values())).chunk_shape
        starts = pointers[start_path(part)]
        self.cells = _by_start(starts, starts >= 0)
        self._starts = starts.take(self.cells)
        own = {path: values.take(self.cells) for path, values in pointers.items()}
        self._counts = entry_counts(part, own, manifest.labels["dataset"], self.cells // math.prod(manifest.shape[1:]))
        self._longest = int(self._counts.max(initial=0))
        self._committed = np.where(undigested.take(self.cells), 0, own.get(digest_path(part), np.uint32(0)))
        self._checked: set[int] = set()
        self._hashed = np.zeros(len(self.cells), bool)
        self.lost: dict[str, int] = {}  # the keys and numbers of missing or corrupt chunks
        self.mismatched = np.zeros(len(self.cells), bool)  # the list is not the one committed

    def check(self, numbers: Sequence[int]) -> None:
        """Check the numbered chunks, and every list with entries in them."""
        for batch in hashing.batches(len(numbers), _CHUNKS_AT_ONCE):
            self._read_and_check(numbers[batch])

    def entries(self, name: str, positions: Ints) -> NDArray[Any]:
        """Raises DamageError for a lost chunk. The caller must see to `mismatched`."""
        places, values = list(self.arrays[name].locate([positions])), np.empty(len(positions), self.arrays[name].dtype)
        for batch in hashing.batches(len(places), _CHUNKS_AT_ONCE):
            numbers = [chunk.region[0].start // self.chunk_size for chunk, _, _ in places[batch]]
            chunks = self._read_and_check(numbers, [name])
            for number, (_, chosen, within) in zip(numbers, places[batch], strict=True):
                values[chosen] = chunks[name, number][within]
        self._require_intact()
        return values

    def completed_digests(self) -> Digests:
        """For each of `cells`, the digest that it has, or else that of its entries."""
        digests, lacking = self._committed.copy(), np.flatnonzero(self._committed == 0)
        digests[lacking] = self._computed(lacking, self._read)
        self._require_intact()
        return digests

    def lost_cells(self) -> Ints:
        return self.cells[self._in_chunks(self.lost.values())]

    def _require_intact(self) -> None:
        if self.lost:
            raise chunk_damage(self._storage, sorted(self.lost))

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
        # A list may reach into a neighbouring chunk.
        found = self._computed(lists, lambda *key: chunks[key] if key in chunks else self._read(*key))
        committed = self._committed[lists]
        self.mismatched[lists] |= np.where(committed == 0, found == 0, found != committed)
        self._checked |= unchecked
        return chunks

    def _in_chunks(self, numbers: Iterable[int]) -> Ints:
        """The lists with entries in the numbered chunks."""
        chosen = np.zeros(len(self.cells), bool)
        for number in numbers:
            first = number * self.chunk_size
            near = slice(*np.searchsorted(self._starts, [first - self._longest, first + self.chunk_size]))
            chosen[near] |= self._counts[near] > np.maximum(first - self._starts[near], 0)
        return np.flatnonzero(chosen)

    def _computed(self, lists: Ints, read: ReadChunk) -> Digests:
        """From the entries. 0 for a list that no run can have committed."""
        digests = _digests(self._part, self._starts, self._counts, lists, self.chunk_size, read)
        undigested = self._committed[lists] == 0
        if undigested.any():
            digests[undigested & self._overlaps_another_split[lists]] = 0
        return digests

    @cached_property
    def _overlaps_another_split(self) -> Mask:
        """No version without digests shares entries between datasets or splits."""
        filled, overlaps = self._counts > 0, np.zeros(len(self.cells), bool)
        if filled.any():
            starts, splits = self._starts[filled], self.cells[filled] // self._cells_per_split
            # A group of overlapping lists begins where all earlier lists have ended.
            reach = np.maximum.accumulate(starts + self._counts[filled])
            begins = np.flatnonzero(np.append(True, starts[1:] >= reach[:-1]))
            mixed = np.minimum.reduceat(splits, begins) != np.maximum.reduceat(splits, begins)
            overlaps[filled] = np.repeat(mixed, np.diff(begins, append=len(starts)))
        return overlaps
