"""One chunk, to and from the bytes that its array's metadata prescribes.

Numbers go straight to the libraries behind Zarr's codecs, since a call into Zarr costs more than the work on a chunk.
Text, and whatever else a later version may add, goes through Zarr.
"""

from typing import TYPE_CHECKING, Any

import google_crc32c
import numpy as np
from numcodecs import Zstd  # type: ignore[import-untyped]
from numpy.typing import NDArray

from sweep.cube.layout import NUMBER_CODECS, ZSTD_LEVEL, chunk_key, chunk_shape
from sweep.cube.storage import Document

if TYPE_CHECKING:
    import zarr

_ZSTD = Zstd(level=ZSTD_LEVEL)


def encode(document: Document, chunk: NDArray[Any]) -> bytes:
    if document["codecs"] != NUMBER_CODECS:
        files: dict[str, Any] = {}
        _in_memory(document, files)[...] = chunk
        return bytes(files[_first_key(document)].to_bytes())
    packed: bytes = _ZSTD.encode(np.ascontiguousarray(chunk, _little_endian(document)))
    return packed + _checksum(packed)


def decode(document: Document, content: bytes) -> NDArray[Any]:
    """Raises ValueError or RuntimeError if the bytes are corrupt."""
    if document["codecs"] != NUMBER_CODECS:
        from zarr.buffer.cpu import Buffer

        return np.asarray(_in_memory(document, {_first_key(document): Buffer.from_bytes(content)})[...])
    packed = content[:-4]
    if not packed or _checksum(packed) != content[-4:]:
        raise ValueError("wrong checksum")
    return np.frombuffer(_ZSTD.decode(packed), _little_endian(document)).reshape(chunk_shape(document))


def _checksum(content: bytes) -> bytes:
    return int(google_crc32c.value(content)).to_bytes(4, "little")


def _little_endian(document: Document) -> np.dtype[Any]:
    dtype: np.dtype[Any] = np.dtype(document["data_type"])
    return dtype.newbyteorder("<")


def _first_key(document: Document) -> str:
    return chunk_key(document, [0] * len(document["shape"]))


def _in_memory(document: Document, files: dict[str, Any]) -> "zarr.Array[Any]":
    """An array of one chunk, kept in `files`."""
    import zarr
    from zarr.storage import MemoryStore, StorePath

    metadata: Any = document | {"shape": chunk_shape(document)}
    return zarr.Array(zarr.AsyncArray(metadata, StorePath(MemoryStore(files)), {"write_empty_chunks": True}))
