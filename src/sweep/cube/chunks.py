"""An array, chunk by chunk. Chunks of fill values are written too, so that a missing one is always damage."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Ints, Mask
from sweep.cube import codec
from sweep.cube.layout import chunk_key, chunk_shape
from sweep.cube.storage import Document, Storage
from sweep.errors import InputError, listing
from sweep.schema import Status
from sweep.sparse_cells import cell_array, is_sparse

Region = tuple[slice, ...]


class DamageError(InputError):
    """Chunks are missing or corrupt, or do not belong together."""


class Chunk(NamedTuple):
    key: str
    region: Region  # of the array
    used: Region  # the same entries within the chunk, which may reach past the array's end


class StoredArray:
    """The array as `document` describes it, whatever its own metadata file says."""

    def __init__(self, storage: Storage, path: str, document: Document) -> None:
        self.storage, self.path, self.document = storage, path, document
        self.shape, self.chunk_shape = tuple(document["shape"]), chunk_shape(document)
        self.dtype = np.dtype(object if document["data_type"] == "string" else document["data_type"])
        self.fill = np.array(document["fill_value"], self.dtype)
        self._whole = tuple(slice(0, length) for length in self.shape)
        self._counts = [-(-length // size) for length, size in zip(self.shape, self.chunk_shape, strict=True)]

    def chunk(self, index: Sequence[int]) -> Chunk:
        region = tuple(
            slice(i * size, min((i + 1) * size, length))
            for i, size, length in zip(index, self.chunk_shape, self.shape, strict=True)
        )
        used = tuple(slice(span.stop - span.start) for span in region)
        return Chunk(f"{self.path}/{chunk_key(self.document, index)}", region, used)

    def chunks(self, region: Region | None = None) -> list[Chunk]:
        """Those that overlap a region, by default the whole array."""
        spans = zip(region or self._whole, self.chunk_shape, strict=True)
        indices = product(*(range(span.start // size, -(-span.stop // size)) for span, size in spans))
        return [self.chunk(index) for index in indices]

    def locate(self, positions: Sequence[Ints]) -> Iterator[tuple[Chunk, Ints, tuple[Ints, ...]]]:
        """Each chunk that holds some of `positions`, which of them, and where they are in it."""
        if not len(positions[0]):
            return
        indices, offsets = zip(*map(np.divmod, positions, self.chunk_shape), strict=True)
        numbers = np.asarray(np.ravel_multi_index(indices, self._counts))
        order = np.argsort(numbers, kind="stable")
        for chosen in np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1):
            chunk = self.chunk([int(index[chosen[0]]) for index in indices])
            yield chunk, chosen, tuple(offset[chosen] for offset in offsets)

    def blank(self) -> NDArray[Any]:
        return np.full(self.chunk_shape, self.fill, self.dtype)

    def read(self, chunk: Chunk, required: bool = True) -> NDArray[Any]:
        """A whole chunk, not to be changed. One that is absent and not `required` is blank."""
        content = self.storage.read(chunk.key)
        if content is None:
            if required:
                raise chunk_damage(self.storage, [chunk.key])
            return np.broadcast_to(self.fill, self.chunk_shape)
        try:
            return codec.decode(self.document, content)
        except (ValueError, RuntimeError) as error:
            raise chunk_damage(self.storage, [chunk.key]) from error

    def load(self, cells: Mask | None = None, region: Region | None = None) -> tuple[NDArray[Any], list[Chunk]]:
        """A region with the fill value outside `cells`, and its chunks that are corrupt or missing under those cells.

        `cells` has the shape of the whole array. Both default to all of it.
        """
        region, damaged = region or self._whole, []
        values = np.full([span.stop - span.start for span in region], self.fill, self.dtype)
        for chunk in self.chunks(region):
            try:
                stored = self.read(chunk, required=cells is None or bool(cells[chunk.region].any()))
                values[_overlap(chunk.region, region)] = stored[_overlap(region, chunk.region)]
            except DamageError:
                damaged.append(chunk)
        if cells is not None and not cells[region].all():
            np.putmask(values, ~cells[region], self.fill)
        return values, damaged

    def values_of(self, cells: Mask | None = None, region: Region | None = None) -> NDArray[Any]:
        """As `load`, but raises if a chunk under the cells is damaged. The others may be left from anything."""
        values, damaged = self.load(cells, region)
        if keys := [chunk.key for chunk in damaged if cells is None or cells[chunk.region].any()]:
            raise chunk_damage(self.storage, keys)
        return values

    def compact_values_of(self, cells: Mask) -> NDArray[Any]:
        """As `values_of`, but sparse if the cells are few, and then from their chunks alone."""
        if not is_sparse(self.shape, int(np.count_nonzero(cells))):
            return self.values_of(cells)
        positions = np.flatnonzero(cells)
        values = np.empty(len(positions), self.dtype)
        for chunk, chosen, within in self.locate(np.unravel_index(positions, self.shape)):
            values[chosen] = self.read(chunk)[within]
        return cell_array(self.shape, positions, values, self.fill)

    def write(self, chunk: Chunk, values: Any) -> None:
        """Replace a chunk. What lies past the array's end is blank, whatever an unfinished write left there."""
        whole = self.blank()
        whole[chunk.used] = values
        self.storage.backend.write(chunk.key, codec.encode(self.document, whole))

    def write_all(self, values: NDArray[Any], needed: Mask | None = None) -> None:
        """Write a new array, less the chunks with no `needed` cell."""
        chunks = [chunk for chunk in self.chunks() if needed is None or needed[chunk.region].any()]
        self.storage.each(lambda chunk: self.write(chunk, values[chunk.region]), chunks)

    def ensure(self, values: NDArray[Any] | Callable[[Region], NDArray[Any]], needed: Mask | None = None) -> None:
        """Make the array hold `values`, writing only the chunks that do not. Those with no `needed` cell are left.

        A function is asked for one chunk's region at a time.
        """
        for chunk in self.chunks():
            if needed is not None and not needed[chunk.region].any():
                continue
            wanted = values(chunk.region) if callable(values) else np.asarray(values[chunk.region])
            with suppress(DamageError):
                if _equal(self.read(chunk)[chunk.used], wanted):
                    continue
            self.write(chunk, wanted)

    def clear(self, cells: Mask, committed: Mask) -> None:
        """Set the cells to the fill value. Chunks must exist under the `committed` ones."""
        for chunk in self.chunks():
            if cells[chunk.region].any():
                before = self.read(chunk, required=bool(committed[chunk.region].any()))[chunk.used]
                after = np.where(cells[chunk.region], self.fill, before)
                if not _equal(before, after):
                    self.write(chunk, after)

    def put(self, cells: Sequence[Ints], values: NDArray[Any] | None, committed: Mask) -> None:
        """Set some cells, to the fill value if there are no `values`."""
        for chunk, chosen, within in self.locate(cells):
            # Starting a lost chunk afresh would hide the loss behind a valid checksum.
            exists = bool(committed[chunk.region].any())
            before = self.read(chunk, required=exists)[chunk.used]
            new = np.broadcast_to(self.fill, len(chosen)) if values is None else values[chosen]
            # Many variables are empty in most cubes, such as the metrics of the other task.
            if exists and _equal(before[within], new):
                continue
            merged = before.copy()
            merged[within] = new
            self.write(chunk, merged)

    def append(self, entries: NDArray[Any]) -> None:
        """Make `entries` the end of a list whose document already has the new length."""
        (length,) = self.shape
        start = length - len(entries)
        for chunk in self.chunks((slice(start, length),)):
            (span,) = chunk.region
            values = entries[max(span.start - start, 0) : span.stop - start]
            if span.start < start:
                values = np.concatenate([self.read(chunk)[: start - span.start], values])
            self.write(chunk, values)


def _equal(stored: NDArray[Any], values: NDArray[Any]) -> bool:
    return np.array_equal(stored, values, equal_nan=values.dtype.kind == "f")


def _overlap(region: Region, frame: Region) -> Region:
    """The part of `region` that lies in `frame`, counted from the frame's corner."""
    return tuple(
        slice(max(inner.start - outer.start, 0), min(inner.stop, outer.stop) - outer.start)
        for inner, outer in zip(region, frame, strict=True)
    )


def finished(status: NDArray[np.int8]) -> Mask:
    """The cells whose values have been committed."""
    cells: Mask = status == Status.DONE
    cells |= status == Status.FAILED
    return cells


def finished_or_skipped(status: NDArray[np.int8]) -> Mask:
    """The cells that have digests."""
    cells = finished(status)
    cells |= status == Status.SKIPPED
    return cells


def chunk_damage(storage: Storage, keys: Iterable[str]) -> DamageError:
    return damage_error(storage, f"missing or corrupt chunks {listing(keys, 5)}")


def damage_error(storage: Storage, what: str) -> DamageError:
    return DamageError(
        f"{storage.name} is damaged: {what}. `sweep resume STORE --recompute` computes their cells again."
    )
