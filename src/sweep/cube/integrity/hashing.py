"""The arithmetic of digests, for many cells at once. Stored cubes depend on every constant here.

A digest is a sum of 32-bit terms, so terms can be computed in any order, and one can be exchanged for another.
It guards against accidents, not against forgery.
"""

import hashlib
import json
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Ints, Mask

Digests = NDArray[np.uint32]
Hashes = NDArray[np.uint64]

_WORD = 2**64
# The multipliers of SplitMix64.
_FIRST, _SECOND = 0xBF58476D1CE4E5B9, 0x94D049BB133111EB
# A list hashes to the sum of its entries times powers of this number, which is odd and so has an inverse.
_BASE = 0x9E3779B97F4A7C15
BATCH = 2**15  # words that fit the processor's cache, where the work is several times as fast


def key(value: Any) -> int:
    """64 bits from anything that JSON can hold. Values that compare equal after storing, as 1 and 1.0, agree."""
    stored = json.loads(json.dumps(value), parse_float=_whole_if_possible)
    return int.from_bytes(hashlib.sha256(json.dumps(stored, sort_keys=True).encode()).digest()[:8], "little")


def _whole_if_possible(text: str) -> int | float:
    number = float(text)
    return int(number) if number.is_integer() else number


def scramble(words: Hashes) -> Digests:
    """32 bits that each depend on the whole word."""
    mixed = words >> 32
    mixed ^= words
    mixed *= _FIRST
    mixed ^= mixed >> 29
    mixed *= _SECOND
    mixed >>= 32
    return mixed.astype(np.uint32)


def batches(length: int, size: int) -> list[slice]:
    return [slice(first, first + size) for first in range(0, length, size)]


def is_fill(values: NDArray[Any], fill: Any) -> Mask:
    return np.asarray(np.isnan(values) if values.dtype.kind == "f" else values == fill)


def value_terms(name: str, values: NDArray[Any], fill: Any) -> Digests:
    """The term of each value. That of the fill value is 0, so a new variable changes no older cell's digest."""
    flat, terms, name_key = values.ravel(), np.zeros(values.size, np.uint32), np.uint64(key(name))
    for batch in batches(values.size, BATCH):
        absent = is_fill(flat[batch], fill)
        if not absent.all():
            terms[batch] = scramble(_bits(flat[batch]) + name_key)
            terms[batch][absent] = 0
    return terms.reshape(values.shape)


def weighted_sums(entries: NDArray[Any], firsts: Ints, ends: Ints, offset: int) -> Hashes:
    """For each span of `entries`, its share of a list's hash. `offset` is the position of `entries` in their array."""
    bits = _bits(entries)
    words = bits >> 32
    words ^= bits  # a small whole float has zeros in all its low bits, and a product only carries upwards
    words *= _powers_of_base(len(words).bit_length())[: len(words)]
    sums = np.zeros(len(words) + 1, np.uint64)
    np.cumsum(words, out=sums[1:])
    return (sums[ends] - sums[firsts]) * np.uint64(pow(_BASE, offset, _WORD))


def list_terms(name: str, sums: Hashes, starts: Ints) -> Digests:
    """The term of each list from the total of its `weighted_sums`, as if it began at position 0."""
    shifts = np.uint64(pow(_BASE, -1, _WORD)) ** starts.astype(np.uint64)
    return scramble(sums * shifts + np.uint64(key(name)))


def _bits(values: NDArray[Any]) -> Hashes:
    return values.view(f"u{values.itemsize}").astype(np.uint64, copy=False)


@cache
def _powers_of_base(log_length: int) -> Hashes:
    return np.uint64(_BASE) ** np.arange(2**log_length, dtype=np.uint64)
