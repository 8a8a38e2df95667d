"""One chunk, to and from the bytes that its array's metadata prescribes.

Numbers and text go straight to the libraries behind Zarr's codecs, since a call into Zarr costs more than the work on
a chunk. Whatever else a later version may add goes through Zarr.
"""

from typing import TYPE_CHECKING, Any

import google_crc32c
import numpy as np
from numcodecs import VLenUTF8, Zstd  # type: ignore[import-untyped]
from numpy.typing import NDArray

from sweep.cube.layout import NUMBER_CODECS, TEXT_CODECS, ZSTD_LEVEL, chunk_key, chunk_shape
from sweep.cube.storage import Document

if TYPE_CHECKING:
    import zarr

_ZSTD = Zstd(level=ZSTD_LEVEL)


def encode(document: Document, chunk: NDArray[Any]) -> bytes:
    if document["codecs"] not in (NUMBER_CODECS, TEXT_CODECS):
        files: dict[str, Any] = {}
        _in_memory(document, files)[...] = chunk
        return bytes(files[_first_key(document)].to_bytes())
    text = document["codecs"] == TEXT_CODECS
    plain = VLenUTF8().encode(chunk.astype(object)) if text else np.ascontiguousarray(chunk, _little_endian(document))
    packed: bytes = _ZSTD.encode(plain)
    return packed + _checksum(packed)


def decode(document: Document, content: bytes) -> NDArray[Any]:
    """Raises ValueError or RuntimeError if the bytes are corrupt."""
    if document["codecs"] not in (NUMBER_CODECS, TEXT_CODECS):
        from zarr.buffer.cpu import Buffer

        return np.asarray(_in_memory(document, {_first_key(document): Buffer.from_bytes(content)})[...])
    packed = content[:-4]
    if not packed or _checksum(packed) != content[-4:]:
        raise ValueError("wrong checksum")
    plain, text = _ZSTD.decode(packed), document["codecs"] == TEXT_CODECS
    values = VLenUTF8().decode(plain) if text else np.frombuffer(plain, _little_endian(document))
    return np.reshape(values, chunk_shape(document))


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
