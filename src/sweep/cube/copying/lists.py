"""Copying one part of `rows`: only the entries that the copy's cells point to, a few chunks at a time."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Ints
from sweep.cube.chunks import Chunk, StoredArray
from sweep.cube.copying.cells import Share
from sweep.cube.integrity.hashing import Digests, batches
from sweep.cube.integrity.list_digests import StoredLists, pointer_paths
from sweep.cube.manifest import Manifest
from sweep.schema import PARTS, ROWS, Status, digest_path, entry_counts, start_path
from sweep.sparse_cells import cell_array

_CHUNKS_AT_ONCE = 4


class _Spans:
    """The stretches of a source's entries that some lists cover, laid end to end. Shared entries stay shared."""

    def __init__(self, starts: Ints, ends: Ints) -> None:
        order = np.argsort(starts, kind="stable")
        starts, reach = starts[order], np.maximum.accumulate(ends[order])
        begins = np.flatnonzero(np.append(True, starts[1:] > reach[:-1]))
        self._firsts = starts[begins]
        lengths = reach[np.append(begins[1:], len(starts)) - 1] - self._firsts
        self._bounds = np.append(0, np.cumsum(lengths))
        self.length = int(self._bounds[-1])

    def packed(self, starts: Ints) -> Ints:
        """Where lists with these starts lie once the gaps are closed."""
        span = np.searchsorted(self._firsts, starts, "right") - 1
        return np.asarray(starts - self._firsts[span] + self._bounds[span])

    def origins(self, first: int, end: int) -> Ints:
        """The source's positions of a range of the packed entries."""
        n_within = np.diff(self._bounds.clip(first, end))
        return np.asarray(np.arange(first, end) + np.repeat(self._firsts - self._bounds[:-1], n_within))


class _SourceLists:
    """The lists that one source gives. Those of a part that this version does not know are all kept, unchecked."""

    def __init__(self, part: str, share: Share, offset: int) -> None:
        self._part, self.share, self.offset, self._source = part, share, offset, share.source
        manifest, starts = self._source.manifest, share.values(start_path(part), -1)
        self._stored: StoredLists | None = None
        if part in PARTS:
            pointers = {path: self._source.values[path] for path in pointer_paths(manifest, part)}
            pointers[start_path(part)] = cell_array(manifest.shape, share.cells, starts, -1)
            self._stored = StoredLists(self._source.storage, manifest, part, pointers, self._source.undigested)
            own = {path: values.take(share.cells) for path, values in pointers.items()}
            counts = entry_counts(part, own, manifest.labels["dataset"], share.cells // math.prod(manifest.shape[1:]))
            self.spans = _Spans(starts, starts + counts)
        else:
            length = manifest.nodes[manifest.arrays_along(f"{part}_entry")[0]]["shape"][0]
            self.spans = _Spans(np.array([0]), np.array([length]))
        self.starts = offset + self.spans.packed(starts)

    def entries(self, target: StoredArray, first: int, end: int) -> NDArray[Any]:
        """What it gives to a range of one of the copy's arrays."""
        first, end = np.clip([first - self.offset, end - self.offset], 0, self.spans.length).tolist()
        name = target.path.removeprefix(f"{ROWS}/")
        if first == end or target.path not in self._source.manifest.nodes:
            return np.full(end - first, target.fill)
        positions = self.spans.origins(first, end)
        if self._stored and name in PARTS[self._part]:
            values = self._stored.entries(name, positions)
            self._source.refuse_mismatched(self._stored.cells[self._stored.mismatched])
            return values
        array, values = (
            self._source.manifest.array(self._source.storage, target.path),
            np.empty(end - first, target.dtype),
        )
        for chunk, chosen, within in array.locate([positions]):
            values[chosen] = array.read(chunk)[within]
        return values

    def digests(self) -> Digests:
        """Lists from a version without digests get theirs here."""
        if not self._stored:
            return self.share.values(digest_path(self._part), 0)
        by_cell = cell_array(self._source.status.shape, self._stored.cells, self._stored.completed_digests(), 0)
        return by_cell.take(self.share.cells)


class CopiedPart:
    """The lists of all sources in one part, one source after another."""

    def __init__(self, part: str, shares: list[Share], shape: tuple[int, ...]) -> None:
        self._shape, self.length = shape, 0
        self._lists: list[_SourceLists] = []
        for share in shares:
            has_list = (share.status == Status.DONE) & (share.values(start_path(part), -1) >= 0)
            if has_list.any():
                self._lists.append(_SourceLists(part, share.only(has_list), self.length))
                self.length += self._lists[-1].spans.length

    def write(self, arrays: list[StoredArray]) -> None:
        for array in arrays:
            chunks = array.chunks()
            for batch in batches(len(chunks), _CHUNKS_AT_ONCE):
                self._write_chunks(array, chunks[batch])

    def _write_chunks(self, array: StoredArray, chunks: list[Chunk]) -> None:
        first, end = chunks[0].region[0].start, chunks[-1].region[0].stop
        entries = np.concatenate([lists.entries(array, first, end) for lists in self._lists])

        def write(chunk: Chunk) -> None:
            array.write(chunk, entries[chunk.region[0].start - first : chunk.region[0].stop - first])

        array.storage.each(write, chunks)

    def starts(self) -> Ints:
        return self._spread([lists.starts for lists in self._lists], np.int64(-1))

    def digests(self) -> Digests:
        return self._spread([lists.digests() for lists in self._lists], np.uint32(0))

    def _spread(self, by_source: list[NDArray[Any]], fill: np.generic) -> NDArray[Any]:
        places = np.concatenate([np.empty(0, np.int64), *(lists.share.places for lists in self._lists)])
        return cell_array(self._shape, places, np.concatenate([np.full(0, fill), *by_source]).astype(fill.dtype), fill)


def parts_of(manifest: Manifest) -> list[str]:
    """The parts of `rows`, those of a later version included."""
    names = [path.removeprefix(f"{ROWS}/").removesuffix("_start") for path in manifest.cell_arrays]
    return [
        name
        for name in dict.fromkeys(names)
        if start_path(name) in manifest.nodes and manifest.arrays_along(f"{name}_entry")
    ]
