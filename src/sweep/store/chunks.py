"""An array, chunk by chunk. Chunks of fill values are written too, so that a missing one is always damage."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import product
from typing import Any, NamedTuple

import google_crc32c
import numpy as np
from numcodecs import VLenUTF8, Zstd  # type: ignore[import-untyped]
from numpy.typing import NDArray

from sweep.arrays import Ints, Mask
from sweep.errors import InputError, listing
from sweep.schema import DETAILS_DIGEST, SCORES_DIGEST, SKIP_REASON, Status
from sweep.store.layout import ZSTD_LEVEL, chunk_key, chunk_shape
from sweep.store.storage import Document, Storage

Region = tuple[slice, ...]
# Chunks go straight to the libraries behind Zarr's codecs, since a call into Zarr costs more than the work on one.
_ZSTD = Zstd(level=ZSTD_LEVEL)


class DamageError(InputError):
    """Chunks are missing or corrupt, or do not belong together."""


class Chunk(NamedTuple):
    key: str
    position: tuple[int, ...]  # among the array's chunks
    region: Region  # of the array
    used: Region  # the same entries within the chunk, which may reach past the array's end


Located = tuple[Chunk, Ints, Ints]  # a chunk, which of some entries it holds, and their flat offsets in it


class StoredArray:
    """The array as `document` describes it, whatever its own metadata file says."""

    def __init__(self, storage: Storage, path: str, document: Document) -> None:
        self.storage, self.path, self.document = storage, path, document
        self.shape, self.chunk_shape = tuple(document["shape"]), chunk_shape(document)
        self.dtype = np.dtype(object if document["data_type"] == "string" else document["data_type"])
        self.fill = np.array(document["fill_value"], self.dtype)
        self._stored_dtype = self.dtype.newbyteorder("<")
        self._whole = tuple(slice(0, length) for length in self.shape)
        self._counts = [-(-length // size) for length, size in zip(self.shape, self.chunk_shape, strict=True)]

    def chunk(self, index: Sequence[int]) -> Chunk:
        region = tuple(
            slice(i * size, min((i + 1) * size, length))
            for i, size, length in zip(index, self.chunk_shape, self.shape, strict=True)
        )
        used = tuple(slice(span.stop - span.start) for span in region)
        return Chunk(f"{self.path}/{chunk_key(self.document, index)}", tuple(index), region, used)

    def chunks(self, region: Region | None = None) -> list[Chunk]:
        """Those that overlap a region, by default the whole array."""
        spans = zip(region or self._whole, self.chunk_shape, strict=True)
        indices = product(*(range(span.start // size, -(-span.stop // size)) for span, size in spans))
        return [self.chunk(index) for index in indices]

    def chunk_numbers(self, positions: Sequence[Ints]) -> tuple[Ints, Ints]:
        """For positions along each axis, the number of the chunk and the flat offset in it."""
        numbers, offsets = np.zeros((2, len(positions[0])), np.int64)
        for along, size, count in zip(positions, self.chunk_shape, self._counts, strict=True):
            index = along // size
            numbers, offsets = numbers * count + index, offsets * size + (along - index * size)
        return numbers, offsets

    def locate(self, positions: Sequence[Ints]) -> Iterator[Located]:
        if not len(positions[0]):
            return
        numbers, offsets = self.chunk_numbers(positions)
        order = np.argsort(numbers, kind="stable")
        for chosen in np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1):
            yield (
                self.chunk(list(map(int, np.unravel_index(numbers[chosen[0]], self._counts)))),
                chosen,
                offsets[chosen],
            )

    def blank(self) -> NDArray[Any]:
        return np.full(self.chunk_shape, self.fill, self.dtype)

    def read(self, chunk: Chunk, required: bool = True) -> NDArray[Any]:
        """A whole chunk, not to be changed. One that is absent and not `required` is blank."""
        content = self.storage.read(chunk.key)
        if content is None and not required:
            return self.blank()
        if not (plain := unpacked(content)):
            raise chunk_damage(self.storage, [chunk.key])
        try:
            values = VLenUTF8().decode(plain) if self.dtype == object else np.frombuffer(plain, self._stored_dtype)
            return np.reshape(values, self.chunk_shape)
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

    def at(self, located: list[Located]) -> NDArray[Any]:
        """The values of some cells, as any array with these chunks has located them."""
        values = np.empty(sum(len(chosen) for _, chosen, _ in located), self.dtype)
        for chunk, chosen, offsets in located:
            values[chosen] = self.read(self.chunk(chunk.position)).take(offsets)
        return values

    def write(self, chunk: Chunk, values: Any) -> None:
        """Replace a chunk. What lies past the array's end is blank, whatever an unfinished write left there."""
        whole = self.blank()
        whole[chunk.used] = values
        plain = VLenUTF8().encode(whole) if self.dtype == object else whole.astype(self._stored_dtype, copy=False)
        self.storage.backend.write(chunk.key, packed(plain))

    def write_only(self, index: Sequence[int], offsets: Ints, values: Any) -> None:
        """Replace a chunk with one that is blank but for these values."""
        chunk, whole = self.chunk(index), self.blank()
        whole.put(offsets, values)
        self.write(chunk, whole[chunk.used])

    def ensure(self, values: NDArray[Any], needed: Mask | None = None) -> None:
        """Make the array hold `values`, writing only the chunks that do not. Those with no `needed` cell are left."""
        for chunk in self.chunks():
            if needed is not None and not needed[chunk.region].any():
                continue
            with suppress(DamageError):
                if _equal(self.read(chunk)[chunk.used], values[chunk.region]):
                    continue
            self.write(chunk, values[chunk.region])

    def put(self, index: Sequence[int], offsets: Ints, values: NDArray[Any] | None, exists: bool, needed: bool) -> None:
        """Set some cells of a chunk, to the fill value if there are no `values`. One that is `needed` is created."""
        chunk = self.chunk(index)
        # Starting a lost chunk afresh would hide the loss behind a valid checksum.
        before = self.read(chunk, required=exists)
        new = np.broadcast_to(self.fill, len(offsets)) if values is None else values
        # Many variables are empty in most cubes, such as the metrics of the other task.
        if (needed and not exists) or not _equal(before.take(offsets), new):
            merged = before.copy()
            merged.put(offsets, new)
            self.write(chunk, merged[chunk.used])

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


def packed(plain: Any) -> bytes:
    compressed: bytes = _ZSTD.encode(plain)
    return compressed + _checksum(compressed)


def unpacked(content: bytes | None) -> bytes | None:
    """None for a file that is missing or corrupt."""
    if content and len(content) > 4 and _checksum(content[:-4]) == content[-4:]:
        with suppress(ValueError, RuntimeError):
            return bytes(_ZSTD.decode(content[:-4]))
    return None


def _checksum(content: bytes) -> bytes:
    return int(google_crc32c.value(content)).to_bytes(4, "little")


def _equal(stored: NDArray[Any], values: NDArray[Any]) -> bool:
    return np.array_equal(stored, values, equal_nan=values.dtype.kind == "f")


def _overlap(region: Region, frame: Region) -> Region:
    """The part of `region` that lies in `frame`, counted from the frame's corner."""
    return tuple(
        slice(max(inner.start - outer.start, 0), min(inner.stop, outer.stop) - outer.start)
        for inner, outer in zip(region, frame, strict=True)
    )


def cells_in(chunk: Chunk, chosen: Mask, chunk_shape: Sequence[int]) -> tuple[tuple[Ints, ...], Ints]:
    """Of the `chosen` cells of a chunk's region, the positions along each axis and the flat offsets in the chunk."""
    within = np.unravel_index(np.flatnonzero(chosen), chosen.shape)
    cells = tuple(index + span.start for index, span in zip(within, chunk.region, strict=True))
    return cells, np.asarray(np.ravel_multi_index(within, chunk_shape))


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


def have_values(path: str, status: NDArray[np.int8]) -> Mask:
    """The cells whose values count in an array. Their chunks must exist."""
    if path == "status":
        return np.ones(status.shape, bool)
    return finished_or_skipped(status) if path in (SCORES_DIGEST, DETAILS_DIGEST, SKIP_REASON) else finished(status)


def chunk_damage(storage: Storage, keys: Iterable[str]) -> DamageError:
    return damage_error(storage, f"missing or corrupt chunks {listing(keys, 5)}")


def damage_error(storage: Storage, what: str) -> DamageError:
    return DamageError(
        f"{storage.name} is damaged: {what}. `sweep resume STORE --recompute` computes their cells again."
    )
