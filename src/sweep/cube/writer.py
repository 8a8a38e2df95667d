"""The only code that changes a cube. The order of its writes is what makes a crash harmless."""

import json
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Ints, Mask
from sweep.cube import layout
from sweep.cube.chunks import finished
from sweep.cube.damage import Survey
from sweep.cube.lock import FileLock
from sweep.cube.manifest import ROOT, Manifest, read_manifest
from sweep.cube.storage import PARTIAL, Storage, StoreLike, replace_file
from sweep.errors import InputError, RunError
from sweep.schema import DIMENSIONS, PARTS, ROWS, Cause, Label, Results, Status

# Causes beyond this many are pooled by step and kind of error, so the root document stays small.
_MAX_CAUSES = 200


@dataclass(frozen=True)
class Target:
    """What the cube must look like before a run's first commit."""

    protocol: dict[str, Any]
    labels: dict[str, list[Label]]
    status: NDArray[np.int8]
    reset: Mask  # cells to clear, in the shape that the cube has now
    positions: list[Ints]  # by axis, from the spec's positions to the cube's
    keep_rows: bool


class Writer:
    """Holds the lock on a store, which is created empty if it is absent."""

    def __init__(self, store: StoreLike, first_shape: tuple[int, ...], run: dict[str, Any]) -> None:
        self.storage = Storage(store, writable=True)
        self._run = run
        self._positions: list[Ints] = []
        try:
            created = self._create(first_shape) if self.storage.is_vacant() else None
            read_manifest(self.storage)  # nothing is put into a folder that is not ours, not even a lock
            self._lock = created or FileLock(self.storage.folder, self.storage.name)
        except OSError as error:
            raise InputError(f"Cannot write the store {self.storage.name}: {error.strerror}.") from error
        self.manifest = read_manifest(self.storage)

    def _create(self, shape: tuple[int, ...]) -> FileLock | None:
        """Move a cube with empty axes into place, so that the store is absent or opens."""
        labels: dict[str, list[Label]] = {dimension: [] for dimension in DIMENSIONS}
        empty = Manifest({}, labels, [self._run], [], layout.documents(labels, layout.cell_chunks(shape), None))
        folder = self.storage.folder
        staging = folder.with_name(f".{folder.name}.{uuid.uuid4().hex}{PARTIAL}")
        try:
            replace_file(staging / ROOT, empty.encoded())
            lock = FileLock(staging, self.storage.name)
            try:
                staging.rename(folder)
            except OSError:
                lock.release()
                if self.storage.is_vacant():  # a mount point, which cannot be replaced
                    self.storage.write(ROOT, empty.encoded())
                return None
            return lock
        finally:
            shutil.rmtree(staging, ignore_errors=True)

    def close(self) -> None:
        self._lock.release()

    def begin(self, found: Survey, target: Target, log_run: bool) -> None:
        """Reset, repair and grow. Until the root document is written, the cube is the old one."""
        self._positions = target.positions
        old = self.manifest
        entries = old.entries or (dict.fromkeys(PARTS, 0) if target.keep_rows else None)
        nodes = layout.documents(target.labels, layout.chunk_shape(old.nodes["status"]), entries)
        # Arrays that a later version added are kept, and grow with the rest.
        unknown = {
            path: old.nodes[path] | {"shape": list(target.status.shape)}
            for path in old.cell_arrays
            if path not in nodes
        }
        runs = [*old.runs, self._run] if log_run and old.runs[-1] != self._run else old.runs
        new = Manifest(target.protocol, target.labels, runs, old.failures, nodes | unknown)
        with self._writing():
            for leftover in self.storage.folder.rglob(f"*{PARTIAL}"):
                leftover.unlink()
            self._reset(found, target.reset)
            for path, (_, values) in layout.coordinates(new.labels).items():
                self._ensure(new, path, values)
            self._ensure(new, "status", target.status)
            for path in set(new.cell_arrays) - set(old.cell_arrays):
                self._clear(new, path, finished(target.status))
            if new != old:
                self.storage.write(ROOT, new.encoded())
            self.manifest = new
            self._write_documents(new.nodes)

    def _reset(self, found: Survey, cells: Mask) -> None:
        if not cells.any() and not found.damaged_keys:
            return
        old = self.manifest
        status = np.where(cells & (found.status != Status.NOT_REQUESTED), Status.PENDING, found.status)
        self._ensure(old, "status", status.astype(np.int8))
        for path in old.nodes.keys() & {key.rpartition("/")[0] for key in found.damaged_keys} - {"status"}:
            array = self.storage.array(path, old.nodes[path])
            for key, region in layout.chunks_of(path, old.nodes[path]):
                if key in found.damaged_keys:
                    self.storage.delete(key)
                    array[region] = array.fill_value
        _each(lambda path: self._clear(old, path, cells), old.cell_arrays)

    def _clear(self, manifest: Manifest, path: str, cells: Mask) -> None:
        array = self.storage.array(path, manifest.nodes[path])
        for _, region in layout.chunks_of(path, manifest.nodes[path]):
            if cells[region].any():
                array[region] = np.where(cells[region], array.fill_value, array[region])

    def _ensure(self, manifest: Manifest, path: str, values: NDArray[Any]) -> None:
        """Make an array hold `values` in whole chunks, writing only if it does not already."""
        document = manifest.nodes[path]
        array = self.storage.array(path, document)
        if self.manifest.nodes.get(path) == document:
            try:
                same = np.array_equal(array[...], values, equal_nan=values.dtype.kind == "f")
                if same and len([key for key in self.storage.keys(path) if f"{path}/c" in key]) >= array.nchunks:
                    return
            except (ValueError, RuntimeError):
                pass  # a corrupt chunk, replaced below
        # Padded to whole chunks, so that Zarr reads none of the old ones.
        padded = [-(-length // size) * size for length, size in zip(values.shape, array.chunks, strict=True)]
        whole = np.full(padded, array.fill_value, values.dtype)
        whole[tuple(map(slice, values.shape))] = values
        self.storage.array(path, document | {"shape": padded})[...] = whole

    def _write_documents(self, nodes: dict[str, Any]) -> None:
        """Each node's own copy of its metadata, for readers that ignore the consolidated one."""

        def write(path: str) -> None:
            content = json.dumps(nodes[path]).encode()
            if self.storage.read(f"{path}/{ROOT}") != content:
                self.storage.write(f"{path}/{ROOT}", content)

        _each(write, nodes)

    def commit(self, batch: list[Results]) -> None:
        """Store results: their lists, the root document, their values, and last their status."""
        old = self.manifest
        new = replace(old, failures=list(old.failures), nodes=dict(old.nodes))
        lengths = old.entries
        columns = [self._placed(results, new, lengths) for results in batch]
        values = {path: np.concatenate([own[path] for own in columns]) for path in columns[0]}
        in_spec = np.concatenate([results.cells for results in batch], axis=1)
        cells = tuple(positions[own] for positions, own in zip(self._positions, in_spec, strict=True))
        grown = {}
        for part, arrays in PARTS.items() if lengths else ():
            for path in (f"{ROWS}/{name}" for name in arrays):
                if lengths and old.nodes[path]["shape"] != [lengths[part]]:
                    grown[path] = new.nodes[path] = old.nodes[path] | {"shape": [lengths[part]]}

        def append(path: str) -> None:
            pieces = [results.entries.get(path.removeprefix(f"{ROWS}/")) for results in batch]
            entries = np.concatenate([piece for piece in pieces if piece is not None])
            self.storage.array(path, new.nodes[path])[old.nodes[path]["shape"][0] :] = entries

        def put(path: str) -> None:
            array = self.storage.array(path, new.nodes[path])
            array.vindex[cells] = values.get(path, np.full(len(cells[0]), array.fill_value))

        with self._writing():
            _each(append, grown)
            if grown or new.failures != old.failures:
                self.storage.write(ROOT, new.encoded())
            self.manifest = new
            self._write_documents(grown)
            _each(put, new.cell_arrays)
            put("status")

    def _placed(self, results: Results, manifest: Manifest, lengths: dict[str, int] | None) -> dict[str, NDArray[Any]]:
        """A block's values with its pointers moved to the cube's tables. Advances `lengths`."""
        values = dict(results.values)
        values["run"] = np.full_like(values["run"], len(manifest.runs) - 1)
        numbers = [*(_cause_number(manifest.failures, cause) for cause in results.causes), -1]
        values["failure"] = np.array(numbers, np.int32)[values["failure"]]
        for part, arrays in PARTS.items():
            if lengths is not None:
                starts = values[f"{ROWS}/{part}_start"]
                values[f"{ROWS}/{part}_start"] = np.where(starts < 0, -1, starts + lengths[part])
                lengths[part] += len(results.entries.get(next(iter(arrays)), ()))
        return values

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise RunError(
                f"Cannot write to {self.storage.name}: {error.strerror or error}. All that was committed is intact."
            ) from error


def _cause_number(failures: list[dict[str, str]], cause: Cause) -> int:
    if cause._asdict() not in failures and len(failures) >= _MAX_CAUSES:
        cause = cause._replace(error=f"{cause.error.partition(':')[0]}: (various messages)")
    if cause._asdict() not in failures:
        failures.append(cause._asdict())
    return failures.index(cause._asdict())


def _each(action: Callable[[str], None], paths: Iterable[str]) -> None:
    """Arrays are independent, and most of a write is waiting."""
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(action, paths))
