"""Changing one array. Chunks of fill values are written too, so that a missing chunk is always damage."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Ints, Mask
from sweep.cube import codec
from sweep.cube.chunks import Chunk, DamageError, StoredArray


def write(array: StoredArray, chunk: Chunk, values: Any) -> None:
    """Replace a chunk. What lies past the array's end is blank, whatever an unfinished write left there."""
    whole = array.blank()
    whole[chunk.used] = values
    array.storage.backend.write(chunk.key, codec.encode(array.document, whole))


def ensure(array: StoredArray, values: NDArray[Any], needed: Mask | None = None) -> None:
    """Make the array hold `values`, writing only the chunks that do not. Those with no `needed` cell are left."""
    for chunk in array.chunks():
        if needed is not None and not needed[chunk.region].any():
            continue
        with suppress(DamageError):
            if np.array_equal(array.read(chunk)[chunk.used], values[chunk.region], equal_nan=values.dtype.kind == "f"):
                continue
        write(array, chunk, values[chunk.region])


def clear(array: StoredArray, cells: Mask, committed: Mask) -> None:
    for chunk in array.chunks():
        if cells[chunk.region].any():
            before = array.read(chunk, required=bool(committed[chunk.region].any()))[chunk.used]
            after = np.where(cells[chunk.region], array.fill, before)
            if not np.array_equal(before, after, equal_nan=array.dtype.kind == "f"):
                write(array, chunk, after)


def put(array: StoredArray, cells: Sequence[Ints], values: NDArray[Any] | None, committed: Mask) -> None:
    """Set some cells, to the fill value if there are no `values`."""
    for chunk, chosen, within in array.locate(cells):
        # Starting a lost chunk afresh would hide the loss behind a valid checksum.
        exists = bool(committed[chunk.region].any())
        before = array.read(chunk, required=exists)[chunk.used]
        new = np.broadcast_to(array.fill, len(chosen)) if values is None else values[chosen]
        # Many variables are empty in most cubes, such as the metrics of the other task.
        if exists and np.array_equal(before[within], new, equal_nan=array.dtype.kind == "f"):
            continue
        merged = before.copy()
        merged[within] = new
        write(array, chunk, merged)


def append(array: StoredArray, entries: NDArray[Any]) -> None:
    """Make `entries` the end of a list whose document already has the new length."""
    (length,), (size,) = array.shape, array.chunk_shape
    start = length - len(entries)
    for number in range(start // size, -(-length // size)):
        chunk = array.chunk([number])
        (span,) = chunk.region
        values = entries[max(span.start - start, 0) : span.stop - start]
        if span.start < start:
            values = np.concatenate([array.read(chunk)[: start - span.start], values])
        write(array, chunk, values)
