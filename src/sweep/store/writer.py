"""The only code that writes a cube. The order of its writes is what makes a crash harmless."""

import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Ints
from sweep.errors import InputError, RunError
from sweep.methods.hubness import ALL_DIAGNOSTICS
from sweep.plugins.opened import with_opened, written_in
from sweep.schema import (
    AWAITED,
    CELL_DIGESTS,
    DIAGNOSTICS_DIGEST,
    DIAGNOSTICS_K,
    KEPT,
    PARTS,
    SCORES_DIGEST,
    SKIP_REASON,
    KeptChange,
    Label,
    Results,
    SkippedCells,
    Status,
    cell_array,
    digest_path,
    entry_counts,
    entry_path,
    is_record,
    start_path,
)
from sweep.store import layout
from sweep.store.backends.base import ROOT
from sweep.store.checks import Columns
from sweep.store.chunks import Chunk, DamageError, Located, cells_in, chunk_damage, finished, have_values
from sweep.store.digests import LabelTerms, cell_digests
from sweep.store.inspection import Inspection
from sweep.store.lists import new_list_digests
from sweep.store.manifest import TRIMMED, Manifest, read_manifest
from sweep.store.matching import with_remarks
from sweep.store.rechunking import better_chunks, finish_rechunking, rechunk
from sweep.store.storage import Storage, StoreLike, UnreadableError, reason_of
from sweep.store.upgrade import upgrade

Positions = Sequence[Ints]  # of some cells, along each axis


@dataclass(frozen=True)
class RunSetup:
    """What the cube must look like before a run's first commit. Some cells are given by their flat positions."""

    protocol: dict[str, Any]
    labels: dict[str, list[Label]]
    status: NDArray[np.int8]
    positions: list[Ints]  # by axis, from the positions in `Results` to the cube's
    keep_rows: bool
    skipped: SkippedCells  # those that were not skipped before
    reset: Ints = field(default_factory=lambda: np.empty(0, np.int64))  # to clear; in the shape that the cube has now
    undiagnosed: Ints = field(default_factory=lambda: np.empty(0, np.int64))  # done, and to lose their diagnostics
    kept: tuple[KeptChange, ...] = ()


class Writer:
    """`begin`, and then any number of commits, to a store whose lock is held."""

    def __init__(self, storage: Storage, manifest: Manifest, run: dict[str, Any]) -> None:
        self.storage, self.manifest, self._backend, self._run = storage, manifest, storage.backend, run
        self._positions: list[Ints] = []
        self._status = np.empty(0, np.int8)  # as stored
        self._label_terms: LabelTerms  # of the labels that `begin` stores
        self._write_failed = False  # if so, the store may differ from what is known here

    @classmethod
    def open(cls, store: StoreLike, first_shape: tuple[int, ...], run: dict[str, Any]) -> "Writer":
        """Lock a store, which is created empty if it is absent."""
        storage = Storage(store)
        if storage.is_vacant():
            create_cube(storage, first_shape, run)
        return cls.locked(storage, run)

    @classmethod
    def locked(cls, storage: Storage, run: dict[str, Any]) -> "Writer":
        read_manifest(storage)  # nothing is put into a place that is not ours, not even a lock
        with _opening(storage):
            storage.backend.lock()
            writer = cls(storage, read_manifest(storage), run)
            finish_rechunking(storage, writer.manifest, writer._switch_to)
        return writer

    def close(self) -> None:
        self._backend.unlock()

    def begin(self, found: Inspection, setup: RunSetup, log_run: bool) -> None:
        """Make the cube what `setup` describes. Until the root document has the new labels, it is the old one."""
        self._positions, self._status = setup.positions, found.status.copy()
        undiagnosed = np.unravel_index(setup.undiagnosed, setup.status.shape)
        with self.writing():
            upgrade(self.storage, self.manifest, self._switch_to)
            if not found.damage and (chunks := better_chunks(self.manifest, setup.status)):
                rechunk(self.storage, self.manifest, found.status, chunks, self._switch_to)
            runs = self._log(setup, log_run)
            self._reset(setup.reset, found.damaged_keys)
            # Plain xarray does not heed `diagnostics_k`, so the values must be gone before `hubness_k` changes.
            self._put(self.manifest, undiagnosed, {DIAGNOSTICS_K: np.full(len(undiagnosed[0]), AWAITED)})
            self._backend.flush()
            self._put(self.manifest, undiagnosed, {}, ALL_DIAGNOSTICS)
            self._grow(setup, runs)
            # Where diagnostics are off, there is nothing to wait for.
            is_off = np.array([label["coordinates"].get("hubness_k") == 0 for label in setup.labels["dataset"]], bool)
            if (off := is_off[undiagnosed[0]]).any():
                self._put_diagnostics([along[off] for along in undiagnosed], {DIAGNOSTICS_K: np.zeros(off.sum(), "i4")})

    def rejoin(self) -> NDArray[np.int8]:
        """In place of `begin`, to commit to the cube as it is, in its own axes. Returns its `status`."""
        self._positions, self._label_terms = list(map(np.arange, self.manifest.shape)), LabelTerms(self.manifest)
        with self.writing():
            self._status, damaged = self.manifest.array(self.storage, "status").load()
            if damaged:
                raise chunk_damage(self.storage, [chunk.key for chunk in damaged])
            self._write_documents(self.manifest.nodes)
        return self._status.copy()

    def _log(self, setup: RunSetup, log_run: bool) -> list[dict[str, Any]]:
        """The spec goes first, so that `resume` finishes this run and not the one before. Returns the whole log."""
        old = self.manifest
        if old.runs[-1].get(TRIMMED) and setup.status.shape == old.shape:
            self._run = self._run | {TRIMMED: True}  # until a run adds labels, `resume` adds none
        if setup.kept:
            self._run = self._run | {KEPT: list(setup.kept)}
        if not (log_run or setup.kept or len(setup.reset)) or old.runs[-1] == self._run:
            return old.runs
        # The mark goes with the next root document, which tells readers that cells may have been reset.
        self._publish(replace(old, runs=[*old.runs, self._run | {"begun": False}]))
        return [*old.runs, self._run]

    def _reset(self, places: Ints, damaged_keys: list[str]) -> None:
        if not len(places) and not damaged_keys:
            return
        self._status.put(places, Status.PENDING)
        self.manifest.array(self.storage, "status").ensure(self._status)
        self._backend.flush()
        # The name of a chunk starts with c.
        for path in {key.rpartition("/c")[0] for key in damaged_keys} & self.manifest.nodes.keys() - {"status"}:
            array = self.manifest.array(self.storage, path)
            for chunk in array.chunks():
                if chunk.key in damaged_keys:
                    array.write(chunk, array.fill)
        self._put(self.manifest, np.unravel_index(places, self._status.shape), {}, self.manifest.cell_arrays)

    def _grow(self, setup: RunSetup, runs: list[dict[str, Any]]) -> None:
        old, before = self.manifest, self._status
        new = replace(old.with_labels(setup.labels, setup.keep_rows), protocol=setup.protocol, runs=runs)
        new.n_requested = int(np.count_nonzero(setup.status != Status.NOT_REQUESTED))
        # An old cell is newly skipped only by the new labels, and so is pending until those are stored.
        status = setup.status.copy()
        held_back = status[tuple(map(slice, old.shape))]
        held_back[(held_back == Status.SKIPPED) & (before != Status.SKIPPED)] = Status.PENDING
        whole = {path: values for path, (_, values) in layout.coordinates(new.labels).items()} | {"status": status}
        self._backend.flush()
        self.storage.each(lambda path: new.array(self.storage, path).ensure(whole[path]), whole)
        self._fill_new_arrays(new, status)
        self._label_terms = LabelTerms(new)
        self._shift_digests(old, new)

        self._status = setup.status.copy()
        self._status.put(setup.skipped.places, Status.PENDING)
        cells = np.unravel_index(setup.skipped.places, new.shape)
        values: Columns = {"status": setup.status.take(setup.skipped.places)}
        values[SKIP_REASON] = new.skip_codes(setup.skipped.reasons, setup.skipped.codes)
        self._put(new, cells, {SKIP_REASON: values[SKIP_REASON]} | self._digests(new, cells, values))
        self._publish(new)
        if not np.array_equal(status, setup.status):
            new.array(self.storage, "status").ensure(setup.status)
        self._status = setup.status.copy()
        self._write_documents(new.nodes)

    def _fill_new_arrays(self, new: Manifest, status: NDArray[np.int8]) -> None:
        """The cells that were finished without them have no value there, which changes none of their digests."""
        added = [new.array(self.storage, path) for path in new.cell_arrays if path not in self.manifest.nodes]
        self.storage.each(lambda array: array.ensure(np.broadcast_to(array.fill, new.shape), finished(status)), added)

    def _shift_digests(self, old: Manifest, new: Manifest) -> None:
        """Give the cells that stay the digests of their labels' new meaning, and name those files in `new`.

        They are shifted and not computed again, which would vouch for whatever the other files now hold.
        """
        old_terms, chunk_shape = LabelTerms(old), layout.chunk_shape(old.nodes["status"])

        def shifts(path: str) -> Iterator[tuple[Chunk, Ints, NDArray[np.uint32]]]:
            for chunk in old.array(self.storage, path).chunks():
                cells, offsets = cells_in(chunk, have_values(path, self._status[chunk.region]), chunk_shape)
                if len(offsets):
                    yield chunk, offsets, self._label_terms.of(cells) - old_terms.of(cells)

        if not any(shift.any() for _, _, shift in shifts(SCORES_DIGEST)):
            return
        for path in CELL_DIGESTS:
            # The old digests must last until the root document changes, so the new ones get other file names.
            new.nodes[path] = layout.with_other_names(new.nodes[path])
            source, target = old.array(self.storage, path), new.array(self.storage, path)
            for chunk, offsets, shift in shifts(path):
                target.write_only(chunk.position, offsets, source.read(chunk).take(offsets) + shift)

    def commit(self, batch: Iterable[Results]) -> None:
        """Store results: their lists, the root document, their values, and last their status.

        Lists are written as they come, so those of a batch need not fit in memory.
        """
        old = self.manifest
        new = replace(old, failures=list(old.failures), nodes=dict(old.nodes))
        with self.writing():
            groups = [self._append_lists(new, group) for group in _in_groups(batch)]
            if not groups:
                return
            cells = np.concatenate([cells for cells, _ in groups], axis=1)
            values = _joined([columns for _, columns in groups])
            if records := [path for path in values if is_record(path) and path not in new.nodes]:
                new = new.with_labels(new.labels, False, records)
                self._fill_new_arrays(new, self._status)
            values |= self._digests(new, list(cells), values)
            self._publish(new)
            self._write_documents(path for path, node in new.nodes.items() if node != old.nodes.get(path))
            self._put(new, list(cells), values, new.cell_arrays)
            self._backend.flush()
            self._backend.confirm()
            self._put(new, list(cells), values, ["status"])
            self._status[tuple(cells)] = values["status"]

    def _append_lists(self, new: Manifest, group: list[Results]) -> tuple[Ints, Columns]:
        """Returns the cells, and their values as they point into the tables and lists of `new`, which grow."""
        new.labels = _with_opened_files(new.labels, group)
        before, lengths = new.entries, new.entries
        values = _joined([_with_cube_pointers(results, new, lengths) for results in group])
        cells, appended = self._cells_of(group), {}
        for part, length in before.items():
            pieces = {name: [one.entries[name] for one in group if name in one.entries] for name in PARTS[part]}
            entries = {name: np.concatenate(arrays) for name, arrays in pieces.items() if arrays}
            known = values.get(digest_path(part), np.uint32(0))  # a copy brings those of its sources
            starts = np.where(known, -1, values[start_path(part)] - length)
            counts = entry_counts(part, values, new.labels["dataset"], cells[0])
            values[digest_path(part)] = known | new_list_digests(part, starts, counts, entries)
            for name in entries if lengths[part] > length else ():
                new.nodes[entry_path(name)] = new.nodes[entry_path(name)] | {"shape": [lengths[part]]}
                appended[entry_path(name)] = entries[name]
        self.storage.each(lambda path: new.array(self.storage, path).append(appended[path]), appended)
        return cells, values

    def commit_diagnostics(self, batch: list[Results]) -> None:
        """Store the diagnostics of done cells that wait for them. Those whose diagnostics failed go on waiting."""
        paths = ["status", DIAGNOSTICS_K, *ALL_DIAGNOSTICS]
        values = {path: np.concatenate([results.values[path] for results in batch]) for path in paths}
        if (done := values.pop("status") == Status.DONE).any():
            with self.writing():
                self._put_diagnostics(list(self._cells_of(batch)[:, done]), {key: values[key][done] for key in values})

    def _put_diagnostics(self, cells: Positions, values: Columns) -> None:
        """As in a commit, with `diagnostics_k` in the place of `status`."""
        values = values | {"status": self._status[tuple(cells)]}
        values |= self._digests(self.manifest, cells, values)
        self._put(self.manifest, cells, values, [*ALL_DIAGNOSTICS, DIAGNOSTICS_DIGEST])
        self._backend.flush()
        self._backend.confirm()
        self._put(self.manifest, cells, values, [DIAGNOSTICS_K])

    def remark(self, owners: Collection[tuple[str, Any]], text: str) -> None:
        """Add a remark to some labels, each given with its axis."""
        labels = {
            axis: [with_remarks(label, [text]) if (axis, label["label"]) in owners else label for label in along]
            for axis, along in self.manifest.labels.items()
        }
        with self.writing():
            self._publish(replace(self.manifest, labels=labels))

    def _cells_of(self, batch: list[Results]) -> Ints:
        """Their positions in the cube, by axis."""
        given = np.concatenate([results.cells for results in batch], axis=1)
        return np.array([positions[indices] for positions, indices in zip(self._positions, given, strict=True)])

    def _digests(self, manifest: Manifest, cells: Positions, values: Columns) -> Columns:
        """Of the values as a reader sees them, for whom a skipped cell has none but its reason."""
        visible, label_terms = {"status": values["status"]}, self._label_terms.of(cells)
        for path in values.keys() & set(manifest.cell_arrays):
            array = manifest.array(self.storage, path)
            stored = values[path].astype(array.dtype, copy=False)
            visible[path] = np.where(have_values(path, values["status"]), stored, array.fill)
        return {path: cell_digests(manifest, path, label_terms, visible) for path in CELL_DIGESTS}

    def _put(self, manifest: Manifest, cells: Positions, values: Columns, paths: Iterable[str] | None = None) -> None:
        """Set some cells in the arrays at `paths`, by default those of `values`. The others get the fill value."""
        chunks = list(manifest.array(self.storage, "status").locate(cells))

        def put(item: tuple[str, Located]) -> None:
            path, (chunk, chosen, offsets) = item
            exists = bool(have_values(path, self._status[chunk.region]).any())
            own = values[path][chosen] if path in values else None
            manifest.array(self.storage, path).put(chunk.position, offsets, own, exists, needed=bool(values))

        self.storage.each(put, product([path for path in paths or values if path in manifest.nodes], chunks))

    def _publish(self, manifest: Manifest) -> None:
        """Write the root document, after all that it describes and before all that relies on it."""
        if manifest != self.manifest:
            self._backend.flush()
            self._backend.write(ROOT, manifest.encoded())
            self._backend.flush()
        self.manifest = manifest

    def _switch_to(self, manifest: Manifest, paths: list[str]) -> None:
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
    def writing(self) -> Iterator[None]:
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


class DraftWriter(Writer):
    """Fills a place that holds no cube until `finish` writes the metadata. Errors are left to the caller."""

    def finish(self) -> None:
        super()._write_documents(self.manifest.nodes)
        self._backend.flush()
        self._backend.confirm()
        self._backend.write(ROOT, self.manifest.encoded())

    def _publish(self, manifest: Manifest) -> None:
        self.manifest = manifest

    def _write_documents(self, paths: Iterable[str]) -> None:
        pass

    @contextmanager
    def writing(self) -> Iterator[None]:
        yield


def create_cube(storage: Storage, first_shape: tuple[int, ...], run: dict[str, Any]) -> None:
    """Without labels, unless another process is first."""
    with _opening(storage):
        storage.backend.create(Manifest.without_cells(layout.cell_chunks(first_shape), [run]).encoded())


@contextmanager
def _opening(storage: Storage) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        storage.backend.unlock()
        if isinstance(error, OSError):
            raise InputError(f"Cannot write the store {storage.name}: {reason_of(error)}.") from error
        raise


def _joined(parts: list[Columns]) -> Columns:
    """End to end. Only some of them may have a record."""

    def column(part: Columns, path: str) -> NDArray[Any]:
        return part[path] if path in part else np.full(len(part["status"]), cell_array(path).fill)

    paths = dict.fromkeys(path for part in parts for path in part)
    return {path: np.concatenate([column(part, path) for part in parts]) for path in paths}


def _in_groups(batch: Iterable[Results]) -> Iterator[list[Results]]:
    group, n_entries = [], 0
    for results in batch:
        group.append(results)
        n_entries += sum(map(len, results.entries.values()))
        if n_entries >= layout.entries_at_once():
            yield group
            group, n_entries = [], 0
    if group:
        yield group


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


def _with_cube_pointers(results: Results, manifest: Manifest, lengths: dict[str, int]) -> Columns:
    """The values, pointing into the cube's tables and lists. Extends `manifest`'s tables and `lengths`."""
    values = dict(results.values)
    values["run"] = np.where(values["run"] < 0, np.int32(len(manifest.runs) - 1), values["run"])
    values["failure"] = np.array([*map(manifest.add_failure, results.causes), -1], np.int32)[values["failure"]]
    if results.skip_reasons:
        values[SKIP_REASON] = manifest.skip_codes(results.skip_reasons, values[SKIP_REASON])
    for part, length in lengths.items():
        starts = values[start_path(part)]
        values[start_path(part)] = np.where(starts < 0, -1, starts + length)
        lengths[part] += len(results.entries.get(next(iter(PARTS[part])), ()))
    return values
