"""The only code that changes a cube. The order of its writes is what makes a crash harmless."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Ints, Mask
from sweep.cube import digests, edits, layout
from sweep.cube.backends.base import ROOT
from sweep.cube.chunks import DamageError, StoredArray, finished
from sweep.cube.damage import Survey
from sweep.cube.manifest import Manifest, read_manifest
from sweep.cube.renewal import renew_digests
from sweep.cube.row_lists import new_list_digests
from sweep.cube.storage import Document, Storage, StoreLike, UnreadableError, reason_of
from sweep.errors import InputError, RunError
from sweep.schema import CELL_DIGESTS, DIMENSIONS, PARTS, ROWS, Cause, Label, Results, Status, count_variable, n_classes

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
        self.storage = Storage(store)
        self._backend = self.storage.backend
        self._run = run
        self._positions: list[Ints] = []
        self._committed: Mask = np.empty(0, bool)
        self._meaning: digests.Meaning  # of the labels that `begin` stores
        self._unsure = False  # whether a write has failed, so that the store may differ from what is known here
        try:
            if self.storage.is_vacant():
                self._backend.create(_empty_cube(first_shape, run).encoded())
            read_manifest(self.storage)  # nothing is put into a place that is not ours, not even a lock
            self._backend.lock()
            self.manifest = read_manifest(self.storage)
        except BaseException as error:
            self.close()
            if isinstance(error, OSError):
                raise InputError(f"Cannot write the store {self.storage.name}: {reason_of(error)}.") from error
            raise

    def close(self) -> None:
        self._backend.unlock()

    def begin(self, found: Survey, target: Target, log_run: bool) -> None:
        """Reset, repair and grow. Until the root document has the new labels, the cube is the old one."""
        old = self.manifest
        runs = [*old.runs, self._run] if log_run and old.runs[-1] != self._run else old.runs
        new = Manifest(target.protocol, target.labels, runs, old.failures, _grown_nodes(old, target))
        self._positions, self._committed = target.positions, finished(target.status)
        whole = {path: values for path, (_, values) in layout.coordinates(new.labels).items()}
        whole["status"] = _before_new_labels(found, target)
        with self._writing():
            if runs != old.runs:
                # The spec goes first, so that `resume` finishes this run and not the one before.
                # The mark goes with the next root document, which tells readers that cells may have been reset.
                self._publish(_with_unbegun_run(old, self._run))
            self._reset(found, target.reset)
            self.storage.each(lambda path: edits.ensure(self._array(new, path), whole[path]), whole)
            self.storage.each(lambda path: self._add(new, path), set(new.cell_arrays) - set(old.cell_arrays))
            self._backend.flush()
            new = renew_digests(self.storage, old, new, whole["status"], target.status)
            self._meaning = digests.Meaning(new)
            self._publish(new)
            if not np.array_equal(whole["status"], target.status):
                edits.ensure(self._array(new, "status"), target.status)
            self._write_documents(new.nodes)

    def _reset(self, found: Survey, cells: Mask) -> None:
        if not cells.any() and not found.damaged_keys:
            return
        old, damaged = self.manifest, set(found.damaged_keys)
        status = np.where(cells & (found.status != Status.NOT_REQUESTED), Status.PENDING, found.status).astype(np.int8)
        edits.ensure(self._array(old, "status"), status)
        self._backend.flush()
        for path in [
            path for path in old.nodes if path != "status" and any(_is_chunk_of(path, key) for key in damaged)
        ]:
            array = self._array(old, path)
            for chunk in array.chunks():
                if chunk.key in damaged:
                    edits.write(array, chunk, array.fill)
        staying = finished(status)
        self.storage.each(lambda path: edits.clear(self._array(old, path), cells, staying), old.cell_arrays)

    def _add(self, manifest: Manifest, path: str) -> None:
        """Give a new array its chunks under the cells that are finished already."""
        array = self._array(manifest, path)
        for chunk in array.chunks():
            if self._committed[chunk.region].any():
                edits.write(array, chunk, array.fill)

    def commit(self, batch: list[Results]) -> None:
        """Store results: their lists, the root document, their values, and last their status."""
        if not batch:
            return
        old = self.manifest
        new = replace(old, failures=list(old.failures), nodes=dict(old.nodes))
        lengths = old.entries
        columns = [self._placed(results, new, lengths) for results in batch]
        values = {path: np.concatenate([own[path] for own in columns]) for path in columns[0]}
        in_spec = np.concatenate([results.cells for results in batch], axis=1)
        cells = tuple(positions[own] for positions, own in zip(self._positions, in_spec, strict=True))
        grown = []
        for part, length in (lengths or {}).items():
            for path in (f"{ROWS}/{name}" for name in PARTS[part]):
                if old.nodes[path]["shape"] != [length]:
                    new.nodes[path] = old.nodes[path] | {"shape": [length]}
                    grown.append(path)

        entries = {
            name: np.concatenate([results.entries[name] for results in batch if name in results.entries])
            for name in (path.removeprefix(f"{ROWS}/") for path in grown)
        }
        values |= _list_digests(old, cells[0], values, entries)
        values |= self._cell_digests(new, cells, values)

        def append(path: str) -> None:
            edits.append(self._array(new, path), entries[path.removeprefix(f"{ROWS}/")])

        def put(path: str) -> None:
            edits.put(self._array(new, path), cells, values.get(path), self._committed)

        with self._writing():
            self.storage.each(append, grown)
            self._publish(new)
            self._write_documents(grown)
            self.storage.each(put, new.cell_arrays)
            self._backend.flush()
            self._backend.confirm()
            edits.put(self._array(new, "status"), cells, values["status"], np.ones_like(self._committed))
            self._committed[cells] = finished(values["status"])

    def _cell_digests(
        self, manifest: Manifest, cells: tuple[Ints, ...], values: dict[str, NDArray[Any]]
    ) -> dict[str, NDArray[Any]]:
        # As a reader sees them, for whom a skipped cell has no values.
        skipped, visible = values["status"] == Status.SKIPPED, {"status": values["status"]}
        for path in values.keys() & set(manifest.cell_arrays):
            array = self._array(manifest, path)
            visible[path] = np.where(skipped, array.fill, values[path].astype(array.dtype, copy=False))
        meaning = self._meaning.of(cells)
        return {path: digests.cell_digests(manifest, path, meaning, visible) for path in CELL_DIGESTS}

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

    def _array(self, manifest: Manifest, path: str) -> StoredArray:
        return StoredArray(self.storage, path, manifest.nodes[path])

    def _publish(self, manifest: Manifest) -> None:
        """Write the root document, after all that it describes and before all that relies on it."""
        if manifest != self.manifest:
            self._backend.flush()
            self._backend.write(ROOT, manifest.encoded())
            self._backend.flush()
        self.manifest = manifest

    def _write_documents(self, paths: Iterable[str]) -> None:
        """Each node's own copy of its metadata, for readers that ignore the consolidated one."""

        def write(path: str) -> None:
            content = json.dumps(self.manifest.nodes[path]).encode()
            if self.storage.read(f"{path}/{ROOT}") != content:
                self._backend.write(f"{path}/{ROOT}", content)

        self.storage.each(write, paths)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        if self._unsure:
            raise self._failure("an earlier write did not finish")
        self._unsure = True
        try:
            self._backend.confirm()
            yield
            self._backend.flush()
        except OSError as error:
            raise self._failure(reason_of(error)) from error
        except UnreadableError as error:
            raise self._failure(error.reason) from error
        except DamageError as error:
            raise RunError(str(error)) from error
        self._unsure = False

    def _failure(self, reason: str) -> RunError:
        return RunError(f"Cannot write to {self.storage.name}: {reason}. All that was committed is intact.")


def _empty_cube(shape: tuple[int, ...], run: dict[str, Any]) -> Manifest:
    """With no labels there are no chunks, so the root document alone is a cube that opens."""
    labels: dict[str, list[Label]] = {dimension: [] for dimension in DIMENSIONS}
    return Manifest({}, labels, [run], [], layout.documents(labels, layout.cell_chunks(shape), False, {}))


def _with_unbegun_run(old: Manifest, run: dict[str, Any]) -> Manifest:
    logged = replace(old, runs=[*old.runs, run | {"begun": False}])
    if not digests.is_up_to_date(old):
        return logged
    # Otherwise the entry would pass for that of a version without digests.
    basis = digests.basis_of(old).copy()
    basis["n_runs"] += 1
    return digests.with_basis(logged, basis)


def _is_chunk_of(path: str, key: str) -> bool:
    return key.startswith((f"{path}/c.", f"{path}/c/"))


def _list_digests(
    old: Manifest, datasets: Ints, values: dict[str, NDArray[Any]], entries: dict[str, NDArray[Any]]
) -> dict[str, NDArray[Any]]:
    """For the cells of a commit, whose `entries` go after those that `old` has."""
    found = {}
    for part, length in (old.entries or {}).items():
        starts, counts = values[f"{ROWS}/{part}_start"] - length, values[count_variable(part)].astype(np.int64)
        if part == "score":
            counts *= n_classes(old.labels["dataset"])[datasets]
        found[f"{ROWS}/{part}_digest"] = new_list_digests(part, starts, counts, entries)
    return found


def _before_new_labels(found: Survey, target: Target) -> NDArray[np.int8]:
    """The target's status, less what would be untrue of the old labels: a cell is newly skipped only by the new."""
    status = target.status.copy()
    old = status[tuple(map(slice, found.status.shape))]
    old[(target.reset | (found.status != Status.SKIPPED)) & (old == Status.SKIPPED)] = Status.PENDING
    return status


def _grown_nodes(old: Manifest, target: Target) -> dict[str, Document]:
    keep_rows = target.keep_rows or ROWS in old.nodes
    nodes = layout.documents(target.labels, layout.chunk_shape(old.nodes["status"]), keep_rows, old.nodes)
    # Arrays that a later version added are kept, and grow with the rest.
    unknown = [path for path in old.cell_arrays if path not in nodes]
    return nodes | {path: old.nodes[path] | {"shape": list(target.status.shape)} for path in unknown}


def _cause_number(failures: list[dict[str, str]], cause: Cause) -> int:
    if cause._asdict() not in failures and len(failures) >= _MAX_CAUSES:
        cause = cause._replace(error=f"{cause.error.partition(':')[0]}: (various messages)")
    if cause._asdict() not in failures:
        failures.append(cause._asdict())
    return failures.index(cause._asdict())
