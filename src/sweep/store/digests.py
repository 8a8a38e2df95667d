"""A cell's digests, for many cells at once. Stored cubes depend on every constant here.

A digest is a sum of 32-bit terms, so terms can be computed in any order, and one can be exchanged for another. None
depends on the cell's position in an axis, a table or a list. It guards against accidents, not against forgery.
"""

import hashlib
import json
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Ints, Mask
from sweep.plugins.opened import without_files
from sweep.schema import DIAGNOSTICS_DIGEST, DIMENSIONS, SKIP_REASON, Status
from sweep.store.chunks import have_values
from sweep.store.manifest import Manifest

Digests = NDArray[np.uint32]
Hashes = NDArray[np.uint64]

_WORD = 2**64
# The multipliers of SplitMix64.
_FIRST, _SECOND = 0xBF58476D1CE4E5B9, 0x94D049BB133111EB
# A list hashes to the sum of its entries times powers of this number, which is odd and so has an inverse.
_BASE = 0x9E3779B97F4A7C15
BATCH = 2**15  # words that fit the processor's cache, where the work is several times as fast
# Either may change without outdating a cell. A ready-made fold counts for the cells of its split alone.
_NOT_MEANING = ("given_folds", "classes")


class LabelTerms:
    """The term of a digest for what the cell's labels and the protocol mean: their definitions and revisions."""

    def __init__(self, manifest: Manifest) -> None:
        labels = manifest.labels
        self._keys = [
            np.array([_meaning_key([dimension, label["label"]], label) for label in labels[dimension]], np.uint64)
            for dimension in DIMENSIONS
        ]
        protocol = np.uint64(_meaning_key("protocol", manifest.protocol))
        self._block_keys = self._keys[0][:, None] + self._keys[1] + protocol
        if manifest.protocol.get("definition", {}).get("kind") == "given":
            for i, dataset in enumerate(labels["dataset"]):
                folds = dataset["definition"].get("given_folds", {})
                self._block_keys[i] += np.array([key(folds.get(one["label"])) for one in labels["split"]], np.uint64)

    def of(self, cells: Sequence[Ints]) -> Digests:
        dataset, split, ratio, algorithm, noise = cells
        setting_keys = self._keys[2][ratio] + self._keys[3][algorithm] + self._keys[4][noise]
        return scramble(self._block_keys[dataset, split] + setting_keys)

    def summary(self, shape: Sequence[int]) -> str:
        """Of the first labels of each axis. It changes with the meaning of any cell among those."""
        settings = (keys[:length] for keys, length in zip(self._keys[2:], shape[2:], strict=True))
        terms = np.concatenate([self._block_keys[: shape[0], : shape[1]].ravel(), *settings])
        return hashlib.sha256(terms.astype("<u8").tobytes()).hexdigest()[:16]


def _meaning_key(name: Any, label: Mapping[str, Any]) -> int:
    given = label.get("definition", {})
    definition = {part: value for part, value in given.items() if part not in _NOT_MEANING and value is not None}
    return key([name, definition, without_files(label.get("revisions", {}))])


def covered(manifest: Manifest, digest: str) -> list[str]:
    """The arrays whose values go into a digest, `status` and `run` aside."""
    return list(manifest.nodes[digest]["attributes"]["covers"])


def cell_digests(manifest: Manifest, digest: str, label_terms: Digests, values: Mapping[str, NDArray[Any]]) -> Digests:
    """One of the digests of some cells. An array that `values` lacks counts as its fill value."""
    total = label_terms.copy()
    # Any run may replace the diagnostics.
    for path in ("status", *(["run"] if digest != DIAGNOSTICS_DIGEST else []), *covered(manifest, digest)):
        if path in values:
            total += _terms(manifest, path, values[path])
    total[~have_values(digest, values["status"])] = 0
    return total


def _terms(manifest: Manifest, path: str, values: NDArray[Any]) -> Digests:
    """The term of one array's values. An index into a table stands for what it points to."""
    if path == "status":
        return _table_terms(path, [int(status) for status in Status], values)
    if path == "run":
        return _table_terms(path, [[run["started"], run["name"]] for run in manifest.runs], values)
    if path == "failure":
        return _table_terms(path, manifest.failures, values)
    if path == SKIP_REASON:
        return _table_terms(path, [reason.text for reason in manifest.skip_reasons], values)
    return _value_terms(path, values, manifest.nodes[path]["fill_value"])


def _table_terms(path: str, table: list[Any], indices: NDArray[Any]) -> Digests:
    keys = np.array([key([path, entry]) for entry in table], np.uint64)
    # The ends stand for the fill value, and for an index past the table.
    padded = np.pad(scramble(keys), 1, constant_values=(0, 1))
    if indices.size and indices.min() == indices.max():  # as in most cubes, and far quicker
        return np.full(indices.shape, padded.take(int(indices.flat[0]) + 1, mode="clip"))
    return np.asarray(padded.take(indices + 1, mode="clip"))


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


def _value_terms(name: str, values: NDArray[Any], fill: Any) -> Digests:
    """The term of each value. That of the fill value is 0."""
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
