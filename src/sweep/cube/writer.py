"""The only code that changes an existing cube. The order of its writes is what makes a crash harmless."""

import json
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Ints, Mask
from sweep.cube import layout
from sweep.cube.backends.base import ROOT
from sweep.cube.chunks import DamageError, finished
from sweep.cube.diagnostics import diagnostic_arrays, marked_cells, with_marks
from sweep.cube.integrity import cell_digests as digests
from sweep.cube.integrity.inspection import Inspection
from sweep.cube.integrity.list_digests import new_list_digests
from sweep.cube.integrity.renewal import Skips, renew_digests
from sweep.cube.manifest import TRIMMED, Manifest, read_manifest
from sweep.cube.matching import with_diagnostics_of, with_remarks
from sweep.cube.rechunking import better_chunks, finish_rechunking, rechunk
from sweep.cube.storage import Storage, StoreLike, UnreadableError, reason_of
from sweep.errors import InputError, RunError
from sweep.methods.outside.opened import with_opened, written_in
from sweep.schema import (
    CELL_DIGESTS,
    DETAILS_DIGEST,
    DIAGNOSTICS_PENDING,
    KEPT,
    PARTS,
    ROWS,
    SKIP_REASON,
    KeptChange,
    Label,
    Results,
    Status,
    digest_path,
    entry_counts,
    start_path,
)


@dataclass(frozen=True)
class RunSetup:
    """What the cube must look like before a run's first commit."""

    protocol: dict[str, Any]
    labels: dict[str, list[Label]]
    status: NDArray[np.int8]
    reset: Mask  # cells to clear, in the shape that the cube has now
    positions: list[Ints]  # by axis, from the spec's positions to the cube's
    keep_rows: bool
    skips: Skips  # the cells that the run marks as skipped before it computes any
    rediagnosed: tuple[int, ...] = ()  # datasets whose done cells stay, while the diagnostics change their meaning
    kept: tuple[KeptChange, ...] = ()


class Writer:
    """Holds the lock on a store, which is created empty if it is absent."""

    def __init__(self, store: StoreLike, first_shape: tuple[int, ...], run: dict[str, Any]) -> None:
        self.storage = Storage(store)
        self._backend = self.storage.backend
        self._run = run
        self._positions: list[Ints] = []
        self._committed: Mask = np.empty(0, bool)
        self._label_terms: digests.LabelTerms  # of the labels that `begin` stores
        self._write_failed = False  # if so, the store may differ from what is known here
        try:
            if self.storage.is_vacant():
                self._backend.create(_empty_cube(first_shape, run).encoded())
            read_manifest(self.storage)  # nothing is put into a place that is not ours, not even a lock
            self._backend.lock()
            self.manifest = read_manifest(self.storage)
            finish_rechunking(self.storage, self.manifest, self._publish_with_documents)
        except BaseException as error:
            self.close()
            if isinstance(error, OSError):
                raise InputError(f"Cannot write the store {self.storage.name}: {reason_of(error)}.") from error
            raise

    def close(self) -> None:
        self._backend.unlock()

    def begin(self, found: Inspection, setup: RunSetup, log_run: bool) -> None:
        """Make the cube what `setup` describes. A dataset gets its new `hubness_k` last, once nothing is of the old."""
        if not found.damage and (chunks := better_chunks(self.manifest, setup.status)):
            with self._writing():
                rechunk(self.storage, self.manifest, found.status, chunks, self._publish_with_documents)
        datasets = list(setup.labels["dataset"])
        for i in setup.rediagnosed:
            datasets[i] = with_diagnostics_of(self.manifest.labels["dataset"][i], datasets[i])
        self._reset_and_grow(found, replace(setup, labels=setup.labels | {"dataset": datasets}), log_run)
        if setup.rediagnosed or found.diagnostics_pending.any():
            with self._writing():
                if setup.rediagnosed:
                    self._discard_diagnostics(setup)
                # Where they are off, there is nothing to wait for.
                off = np.array([label["coordinates"].get("hubness_k") == 0 for label in setup.labels["dataset"]])
                self._mark(marked_cells(self.storage, self.manifest) & off.reshape(-1, 1, 1, 1, 1), pending=False)

    def _reset_and_grow(self, found: Inspection, setup: RunSetup, log_run: bool) -> None:
        """Until the root document has the new labels, the cube is the old one."""
        old = self.manifest
        if old.runs[-1].get(TRIMMED) and setup.status.shape == old.shape:
            self._run = self._run | {TRIMMED: True}  # until a run adds labels, `resume` adds none
        if setup.kept:
            self._run, log_run = self._run | {KEPT: list(setup.kept)}, True
        runs = [*old.runs, self._run] if log_run and old.runs[-1] != self._run else old.runs
        new = replace(old.with_labels(setup.labels, setup.keep_rows), protocol=setup.protocol, runs=runs)
        self._positions, self._committed = setup.positions, finished(setup.status)
        whole = {path: values for path, (_, values) in layout.coordinates(new.labels).items()}
        whole["status"] = _before_new_labels(found, setup)
        with self._writing():
            if runs != old.runs:
                # The spec goes first, so that `resume` finishes this run and not the one before.
                # The mark goes with the next root document, which tells readers that cells may have been reset.
                self._publish(_with_unbegun_run(old, self._run))
            self._reset(found, setup.reset)
            self.storage.each(lambda path: new.array(self.storage, path).ensure(whole[path]), whole)
            added = [new.array(self.storage, path) for path in new.cell_arrays if path not in old.nodes]
            self.storage.each(
                lambda array: array.ensure(np.broadcast_to(array.fill, new.shape), self._committed), added
            )
            self._backend.flush()
            new = renew_digests(self.storage, old, new, whole["status"], setup.status, setup.skips)
            self._label_terms = digests.LabelTerms(new)
            self._publish(new)
            if not np.array_equal(whole["status"], setup.status, setup.skips):
                new.array(self.storage, "status").ensure(setup.status)
            self._write_documents(new.nodes)

    def _reset(self, found: Inspection, cells: Mask) -> None:
        if not cells.any() and not found.damaged_keys:
            return
        old, damaged = self.manifest, set(found.damaged_keys)
        status = np.where(cells & (found.status != Status.NOT_REQUESTED), Status.PENDING, found.status).astype(np.int8)
        old.array(self.storage, "status").ensure(status)
        self._backend.flush()
        for path in {key.rpartition("/c")[0] for key in damaged} - {"status"}:  # a chunk's name starts with c
            array = old.array(self.storage, path)
            for chunk in array.chunks():
                if chunk.key in damaged:
                    array.write(chunk, array.fill)
        staying = finished(status)
        self.storage.each(lambda path: old.array(self.storage, path).clear(cells, staying), old.cell_arrays)

    def _discard_diagnostics(self, setup: RunSetup) -> None:
        cells = np.zeros(setup.status.shape, bool)
        cells[list(setup.rediagnosed)] = True
        self._mark(cells & (setup.status == Status.DONE), pending=True)
        old = self.manifest
        # Plain xarray heeds no mark, so the values must be gone before the coordinate changes.
        self.storage.each(
            lambda path: old.array(self.storage, path).clear(cells, self._committed), diagnostic_arrays(old)
        )
        self._backend.flush()
        new = old.with_labels(setup.labels, setup.keep_rows)
        new.array(self.storage, "hubness_k").ensure(layout.coordinates(new.labels)["hubness_k"][1])
        new = renew_digests(self.storage, old, new, setup.status, setup.status, setup.skips)
        self._label_terms = digests.LabelTerms(new)
        self._publish(new)
        self._write_documents(new.nodes)

    def remark(self, owners: Collection[tuple[str, Any]], text: str) -> None:
        """Add a remark to some labels, each given with its axis."""
        labels = {
            axis: [with_remarks(label, [text]) if (axis, label["label"]) in owners else label for label in along]
            for axis, along in self.manifest.labels.items()
        }
        with self._writing():
            self._backend.confirm()
            self._publish(replace(self.manifest, labels=labels))

    def commit_diagnostics(self, batch: list[Results]) -> None:
        """Store the diagnostics of done cells that wait for them. It rewrites a digest of all cells.

        Those whose diagnostics failed go on waiting.
        """
        succeeded = np.concatenate([results.values["status"] for results in batch]) == Status.DONE
        if not succeeded.any():
            return
        cells, manifest = tuple(positions[succeeded] for positions in self._cells_of(batch)), self.manifest

        def put(path: str) -> None:
            values = np.concatenate([results.values[path] for results in batch])[succeeded]
            manifest.array(self.storage, path).put(cells, values, self._committed)

        arrived = np.zeros(manifest.shape, bool)
        arrived[cells] = True
        with self._writing():
            self.storage.each(put, diagnostic_arrays(manifest))
            self._mark(arrived, pending=False)

    def _mark(self, cells: Mask, pending: bool) -> None:
        new = with_marks(self.storage, self.manifest, cells, pending)
        self._backend.confirm()
        self._publish(new)
        self._write_documents([DIAGNOSTICS_PENDING, DETAILS_DIGEST])

    def _cells_of(self, batch: list[Results]) -> tuple[Ints, ...]:
        """Their positions in the cube."""
        in_spec = np.concatenate([results.cells for results in batch], axis=1)
        return tuple(positions[indices] for positions, indices in zip(self._positions, in_spec, strict=True))

    def commit(self, batch: list[Results]) -> None:
        """Store results: their lists, the root document, their values, and last their status."""
        if not batch:
            return
        old = self.manifest
        new = replace(
            old, labels=_with_opened_files(old.labels, batch), failures=list(old.failures), nodes=dict(old.nodes)
        )
        lengths = old.entries
        columns = [_with_cube_pointers(results, new, lengths) for results in batch]
        values = {path: np.concatenate([column[path] for column in columns]) for path in columns[0]}
        cells, appended = self._cells_of(batch), {}
        for part, length in old.entries.items():
            entries = _new_entries(batch, part)
            starts, counts = values[start_path(part)], entry_counts(part, values, old.labels["dataset"], cells[0])
            values[digest_path(part)] = new_list_digests(part, starts - length, counts, entries)
            if lengths[part] > length:
                for path in old.arrays_along(f"{part}_entry"):
                    new.nodes[path] = old.nodes[path] | {"shape": [lengths[part]]}
                    # An array that a later version added to the part keeps step, with its fill value.
                    blank = np.broadcast_to(old.array(self.storage, path).fill, lengths[part] - length)
                    appended[path] = entries.get(path.removeprefix(f"{ROWS}/"), blank)
        values |= self._cell_digests(new, cells, values)

        def put(path: str) -> None:
            new.array(self.storage, path).put(cells, values.get(path), self._committed)

        with self._writing():
            self.storage.each(lambda path: new.array(self.storage, path).append(appended[path]), appended)
            self._publish(new)
            self._write_documents([*appended, SKIP_REASON] if new.skip_reasons != old.skip_reasons else appended)
            self.storage.each(put, new.cell_arrays)
            self._backend.flush()
            self._backend.confirm()
            new.array(self.storage, "status").put(cells, values["status"], np.ones_like(self._committed))
            self._committed[cells] = finished(values["status"])

    def _cell_digests(
        self, manifest: Manifest, cells: tuple[Ints, ...], values: dict[str, NDArray[Any]]
    ) -> dict[str, NDArray[Any]]:
        # As a reader sees them, for whom a skipped cell has no value but its reason.
        skipped, visible = values["status"] == Status.SKIPPED, {"status": values["status"]}
        for path in values.keys() & set(manifest.cell_arrays):
            array = manifest.array(self.storage, path)
            stored = values[path].astype(array.dtype, copy=False)
            visible[path] = stored if path == SKIP_REASON else np.where(skipped, array.fill, stored)
        label_terms = self._label_terms.of(cells)
        return {path: digests.cell_digests(manifest, path, label_terms, visible) for path in CELL_DIGESTS}

    def _publish(self, manifest: Manifest) -> None:
        """Write the root document, after all that it describes and before all that relies on it."""
        if manifest != self.manifest:
            self._backend.flush()
            self._backend.write(ROOT, manifest.encoded())
            self._backend.flush()
        self.manifest = manifest

    def _publish_with_documents(self, manifest: Manifest, paths: list[str]) -> None:
        self._backend.confirm()
        self._publish(manifest)
        self._write_documents(paths)
        self._backend.flush()

    def _write_documents(self, paths: Iterable[str]) -> None:
        """Each node's own copy of its metadata, for readers that ignore the consolidated one."""

        def write(path: str) -> None:
            content = json.dumps(self.manifest.nodes[path]).encode()
            if self.storage.read(f"{path}/{ROOT}") != content:
                self._backend.write(f"{path}/{ROOT}", content)

        self.storage.each(write, paths)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        if self._write_failed:
            raise self._failure("an earlier write did not finish")
        self._write_failed = True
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
        self._write_failed = False

    def _failure(self, reason: str) -> RunError:
        return RunError(f"Cannot write to {self.storage.name}: {reason}. All that was committed is intact.")


def _with_opened_files(labels: dict[str, list[Label]], batch: list[Results]) -> dict[str, list[Label]]:
    """These are revisions that no digest covers, so that they can come with any commit."""
    if not (opened := [item for results in batch for item in results.opened.items()]):
        return labels
    revisions = {
        (axis, label["label"]): label["revisions"] for axis in ("algorithm", "noise") for label in labels[axis]
    }
    written = written_in([*revisions.values(), *(files for _, files in opened)])
    for key, files in (*opened, *((key, {}) for key in revisions)):
        revisions[key] = with_opened(revisions[key], files, written)
    return {
        axis: [{**label, "revisions": revisions.get((axis, label["label"]), label["revisions"])} for label in along]
        for axis, along in labels.items()
    }


def _empty_cube(shape: tuple[int, ...], run: dict[str, Any]) -> Manifest:
    """With no labels there are no chunks, so the root document alone is a cube that opens."""
    empty = Manifest.empty()
    return replace(empty, runs=[run], nodes=layout.documents(empty.labels, layout.cell_chunks(shape), False, {}))


def _with_unbegun_run(old: Manifest, run: dict[str, Any]) -> Manifest:
    logged = replace(old, runs=[*old.runs, run | {"begun": False}])
    if not digests.is_up_to_date(old):
        return logged
    # Otherwise the entry would pass for that of a version without digests.
    basis = digests.basis_of(old).copy()
    basis["n_runs"] += 1
    return digests.with_basis(logged, basis)


def _before_new_labels(found: Inspection, setup: RunSetup) -> NDArray[np.int8]:
    """The run's status, less what would be untrue of the old labels: a cell is newly skipped only by the new."""
    status = setup.status.copy()
    old = status[tuple(map(slice, found.status.shape))]
    old[(setup.reset | (found.status != Status.SKIPPED)) & (old == Status.SKIPPED)] = Status.PENDING
    return status


def _new_entries(batch: list[Results], part: str) -> dict[str, NDArray[Any]]:
    pieces = {name: [results.entries[name] for results in batch if name in results.entries] for name in PARTS[part]}
    return {name: np.concatenate(arrays) for name, arrays in pieces.items() if arrays}


def _with_cube_pointers(results: Results, manifest: Manifest, lengths: dict[str, int]) -> dict[str, NDArray[Any]]:
    """A block's values, pointing into the cube's tables and lists. Extends `manifest`'s tables and `lengths`."""
    values = dict(results.values)
    values["run"] = np.full_like(values["run"], len(manifest.runs) - 1)
    numbers = [*(manifest.add_failure(cause) for cause in results.causes), -1]
    values["failure"] = np.array(numbers, np.int32)[values["failure"]]
    numbers = [*map(manifest.add_skip_reason, results.skip_reasons), -1]
    values[SKIP_REASON] = np.array(numbers, np.int32)[values[SKIP_REASON]]
    for part, length in lengths.items():
        starts = values[start_path(part)]
        values[start_path(part)] = np.where(starts < 0, -1, starts + length)
        lengths[part] += len(results.entries.get(next(iter(PARTS[part])), ()))
    return values
