"""The results that shards have left beside a cube: one file for each commit, which is never changed.

Merging them is an ordinary commit. A reader makes that same commit in memory, and so sees the cube as it will be.
"""

import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sweep.arrays import Mask
from sweep.schema import AWAITED, DIAGNOSTICS_K, Cause, Results, SkipReason, Status
from sweep.store.backends.base import ROOT
from sweep.store.backends.folder import Folder
from sweep.store.chunks import DamageError, packed, unpacked
from sweep.store.digests import LabelTerms
from sweep.store.inspection import Inspection, inspect_cube
from sweep.store.manifest import Manifest, read_manifest
from sweep.store.storage import Storage
from sweep.store.writer import DraftWriter, Writer

SUFFIX = ".results"


class Basis(NamedTuple):
    """What a shard's results belong to."""

    run: str  # the start of an entry in the log
    shape: Sequence[int]
    meaning: str  # of the labels within that shape

    @classmethod
    def of(cls, manifest: Manifest) -> "Basis":
        return cls(manifest.runs[-1]["started"], manifest.shape, LabelTerms(manifest).summary(manifest.shape))

    def run_in(self, manifest: Manifest, terms: LabelTerms) -> int | None:
        """None unless the results hold in this cube, which may have grown since."""
        runs = {run["started"]: i for i, run in enumerate(manifest.runs) if run.get("begun", True)}
        return runs.get(self.run) if terms.summary(self.shape) == self.meaning else None


class Entry(NamedTuple):
    """What one file holds. Positions are in the cube's axes."""

    basis: Basis
    batch: Sequence[Results]
    remarks: Sequence[tuple[Collection[tuple[str, Any]], str]] = ()

    def encoded(self) -> bytes:
        """A line of JSON, then the bytes of the arrays."""
        arrays = bytearray()

        def plain(value: Any) -> Any:
            if not isinstance(value, np.ndarray):
                return list(value)
            arrays.extend(value.tobytes())
            return {"": [value.dtype.str, value.shape, len(arrays) - value.nbytes]}

        batch = [vars(results) | {"opened": list(results.opened.items())} for results in self.batch]
        return packed(json.dumps([self.basis, batch, self.remarks], default=plain).encode() + b"\n" + arrays)

    @classmethod
    def decoded(cls, content: bytes) -> "Entry":
        header, _, arrays = content.partition(b"\n")

        def restored(value: dict[str, Any]) -> Any:
            if "" not in value:
                return value
            dtype, shape, offset = value[""]
            return np.frombuffer(arrays, dtype, np.prod(shape, dtype=int), offset).reshape(shape)

        basis, batch, remarks = json.loads(header, object_hook=restored)
        for fields in batch:
            fields["causes"] = list(map(Cause._make, fields["causes"]))
            fields["skip_reasons"] = list(map(SkipReason._make, fields["skip_reasons"]))
            fields["opened"] = {tuple(owner): files for owner, files in fields["opened"]}
        remarks = [(set(map(tuple, owners)), text) for owners, text in remarks]
        return cls(Basis(*basis), [Results(**fields) for fields in batch], remarks)


def unmerged(storage: Storage) -> set[str]:
    listed = storage.keys("status") if isinstance(storage.backend, Folder) else ()
    return {key for key in listed if key.endswith(SUFFIX)}


def replay(writer: Writer, contents: Iterable[bytes | None]) -> None:
    """Commit what some files hold and the cube lacks. The cells of a damaged file stay pending."""
    manifest, terms = writer.manifest, LabelTerms(writer.manifest)
    is_pending = writer.rejoin() == Status.PENDING
    diagnostics, remarks = list[Results](), list[Any]()

    def batch() -> Iterator[Results]:
        for entry in map(Entry.decoded, filter(None, map(unpacked, contents))):
            if (run := entry.basis.run_in(manifest, terms)) is not None:
                remarks.extend(entry.remarks)
                diagnostics.extend(results for results in entry.batch if results.only_diagnostics)
                for results in _first_for((one for one in entry.batch if not one.only_diagnostics), is_pending):
                    results.values["run"] = np.full(results.cells.shape[1], run, np.int32)
                    yield results

    writer.commit(batch())
    if diagnostics:
        is_awaited = manifest.array(writer.storage, DIAGNOSTICS_K).load(writer.rejoin() == Status.DONE)[0] == AWAITED
        if awaited := list(_first_for(diagnostics, is_awaited)):
            writer.commit_diagnostics(awaited)
    for owners, text in remarks:
        writer.remark(owners, text)


def _first_for(batch: Iterable[Results], is_open: Mask) -> Iterator[Results]:
    """Only the open cells, which are open no more. Another shard or an earlier merge may have had the others."""
    for results in batch:
        if (kept := is_open[tuple(results.cells)]).any():
            is_open[tuple(results.cells)] = False
            values = {path: column[kept] for path, column in results.values.items()}
            yield replace(results, cells=results.cells[:, kept], values=values)


def as_merged(storage: Storage) -> Storage:
    """The store as of this moment, with all that shards have committed. If there is no such file, it is itself."""
    # The files come first, since one that is gone by now is in the cube.
    while contents := storage.each(storage.read, sorted(unmerged(storage))):
        before, draft = read_manifest(storage), _Draft(storage)
        view = Storage(storage.name, draft)
        for path in ("status", DIAGNOSTICS_K):  # which say what the other arrays must hold
            before.array(view, path).load()
        manifest = read_manifest(view)
        try:
            if manifest.is_same_run(before):
                replay(writer := DraftWriter(view, manifest, {}), contents)
                draft.write(ROOT, writer.manifest.encoded())
                draft.keeps_reads = False
                return view
        except DamageError:
            if read_manifest(storage).is_same_run(manifest):
                break  # the cube's own checks name it
    return storage


def inspect_as_merged(storage: Storage, thorough: bool) -> Inspection:
    """Without the lock."""
    while True:
        before, view = read_manifest(storage), as_merged(storage)
        found = inspect_cube(view, read_manifest(view), thorough)
        if not found.damage or view is storage or read_manifest(storage).is_same_run(before):
            return found


class _Draft(Folder):
    """Keeps its writes in memory, and with them what they were based on, which a merge may change meanwhile."""

    def __init__(self, storage: Storage) -> None:
        super().__init__(storage.name)
        self._files: dict[str, bytes | None] = {}
        self.keeps_reads = True

    def read(self, key: str) -> bytes | None:
        content = self._files[key] if key in self._files else super().read(key)
        return self._files.setdefault(key, content) if self.keeps_reads else content

    def write(self, key: str, content: bytes) -> None:
        self._files[key] = content

    def confirm(self) -> None:
        """It needs no lock."""
