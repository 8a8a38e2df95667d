"""Reading arrays chunk by chunk, so that a missing or corrupt one is noticed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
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


class DamageError(InputError):
    """Chunks are missing or corrupt, or do not belong together."""


class Chunk(NamedTuple):
    key: str
    region: tuple[slice, ...]  # of the array
    used: tuple[slice, ...]  # the same entries within the chunk, which may reach past the array's end


@dataclass
class Loaded:
    values: NDArray[Any]
    damaged: list[Chunk] = field(default_factory=list)  # read as the fill value


class StoredArray:
    """The array as `document` describes it, whatever its own metadata file says."""

    def __init__(self, storage: Storage, path: str, document: Document) -> None:
        self.storage, self.path, self.document = storage, path, document
        self.shape, self.chunk_shape = tuple(document["shape"]), chunk_shape(document)
        self.dtype = np.dtype(object if document["data_type"] == "string" else document["data_type"])
        self.fill = np.array(document["fill_value"], self.dtype)
        self._counts = [-(-length // size) for length, size in zip(self.shape, self.chunk_shape, strict=True)]

    def chunk(self, index: Sequence[int]) -> Chunk:
        region = tuple(
            slice(i * size, min((i + 1) * size, length))
            for i, size, length in zip(index, self.chunk_shape, self.shape, strict=True)
        )
        used = tuple(slice(span.stop - span.start) for span in region)
        return Chunk(f"{self.path}/{chunk_key(self.document, index)}", region, used)

    def chunks(self) -> list[Chunk]:
        return [self.chunk(index) for index in product(*map(range, self._counts))]

    def locate(self, positions: Sequence[Ints]) -> Iterator[tuple[Chunk, Ints, tuple[Ints, ...]]]:
        """Each chunk that holds some of `positions`, which of them, and where they are in it."""
        if not len(positions[0]):
            return
        indices, offsets = zip(*map(np.divmod, positions, self.chunk_shape), strict=True)
        numbers = np.asarray(np.ravel_multi_index(indices, self._counts))
        order = np.argsort(numbers, kind="stable")
        for own in np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1):
            yield self.chunk([int(index[own[0]]) for index in indices]), own, tuple(offset[own] for offset in offsets)

    def blank(self) -> NDArray[Any]:
        return np.full(self.chunk_shape, self.fill, self.dtype)

    def read(self, chunk: Chunk, required: bool = True) -> NDArray[Any]:
        """A whole chunk, not to be changed. One that is absent and not `required` is blank."""
        content = self.storage.read(chunk.key)
        if content is None:
            if required:
                raise damage_error(self.storage, [chunk])
            return np.broadcast_to(self.fill, self.chunk_shape)
        try:
            return codec.decode(self.document, content)
        except (ValueError, RuntimeError) as error:
            raise damage_error(self.storage, [chunk]) from error

    def load(self, expected: Mask | None) -> Loaded:
        """All values. Chunks must exist under the `expected` cells, or everywhere if that is None."""
        loaded = Loaded(np.full(self.shape, self.fill, self.dtype))
        for chunk in self.chunks():
            try:
                required = expected is None or bool(expected[chunk.region].any())
                loaded.values[chunk.region] = self.read(chunk, required)[chunk.used]
            except DamageError:
                loaded.damaged.append(chunk)
        return loaded


def finished(status: NDArray[np.int8]) -> Mask:
    """The cells whose values have been committed."""
    return np.asarray((status == Status.DONE) | (status == Status.FAILED))


def settled(status: NDArray[np.int8]) -> Mask:
    """The cells that have digests."""
    return np.asarray(finished(status) | (status == Status.SKIPPED))


def damage_error(storage: Storage, chunks: list[Chunk]) -> DamageError:
    return described_damage(storage, f"missing or corrupt chunks {listing((chunk.key for chunk in chunks), 5)}")


def described_damage(storage: Storage, what: str) -> DamageError:
    return DamageError(
        f"{storage.name} is damaged: {what}. `sweep resume STORE --recompute` computes their cells again."
    )
