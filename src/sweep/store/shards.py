"""Many writers of one cube. Each commits to files of its own, and they take turns to merge those under the lock."""

import os
import random
import threading
import time
import uuid
from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from itertools import count
from typing import Any, cast

import numpy as np

from sweep.arrays import Ints
from sweep.errors import InputError, RunError
from sweep.schema import FORMAT_VERSION, Results
from sweep.store.backends.base import OccupiedError
from sweep.store.backends.folder import WRITER, Folder
from sweep.store.chunks import DamageError
from sweep.store.digests import LabelTerms
from sweep.store.inspection import Inspection
from sweep.store.journal import SUFFIX, Basis, Entry, replay, unmerged
from sweep.store.manifest import Manifest, read_manifest
from sweep.store.storage import Storage, StoreLike, reason_of
from sweep.store.writer import RunSetup, Writer, create_cube

# A shard merges once a file of its own has waited this long, or up to twice that, so that few try at once.
_MERGE_SECONDS = 10.0
_PAUSE = 0.5
_SHARD_LOCK = "status/shard-"
_IN_TURN = "a shard"  # the role of one who holds the cube's lock briefly, and so is waited for


def live_shards(storage: Storage, clear: bool = False) -> Iterator[str]:
    """With `clear` none is missed, and the locks of the dead go."""
    if isinstance(folder := storage.backend, Folder):
        with storage.reading():
            locks = sorted(key for key in folder.keys("status") if key.startswith(_SHARD_LOCK))
            yield from folder.holders(locks, clear)


def open_alone(store: StoreLike, first_shape: tuple[int, ...], run: dict[str, Any]) -> Writer:
    """For a run that is no shard. What shards have left is merged first."""
    writer = Writer.open(store, first_shape, run)
    try:
        if shard := next(live_shards(writer.storage, clear=True), None):
            raise OccupiedError(writer.storage.name, shard)
        _merge_before_a_start(writer)
    except BaseException:
        writer.close()
        raise
    return writer


def merge(store: StoreLike, own: Collection[str] = ()) -> None:
    """Bring all that shards have committed so far into the cube, and clear away what dead ones have left.

    A listing may lag, so a shard names its `own` files.
    """
    storage = Storage(store)
    if not isinstance(storage.backend, Folder):
        return
    with suppress(OccupiedError):  # by a whole run; the files count for readers, and go with the next merge
        keys = unmerged(storage) | set(own)
        while any(map(storage.read, keys)) and not _merge_if_free(store, keys):
            time.sleep(_PAUSE)
    # Of two shards that end together, each has given up its lock by now.
    if not any(live_shards(storage, clear=True)):
        any(storage.backend.holders([WRITER], clear=True))


def _turn(store: StoreLike, run: dict[str, Any]) -> Writer | None:
    """None while another shard has its turn."""
    try:
        return Writer.locked(Storage(store, Folder(os.fspath(store), role=_IN_TURN)), run)
    except OccupiedError as error:
        _raise_unless_in_turn(error)
        return None


def _raise_unless_in_turn(error: OccupiedError) -> None:
    if error.holder and not error.holder.startswith(_IN_TURN):
        raise error


def _merge_if_free(store: StoreLike, wanted: Collection[str]) -> bool:
    if not (writer := _turn(store, {})):
        return False
    with closing(writer):
        try:
            if any(map(writer.storage.read, wanted)):  # or else the shard before us has seen to them
                _merge(writer, wanted)
        except RunError:
            if _has_lock(writer.storage):
                raise
            return False
    return True


def _has_lock(storage: Storage) -> bool:
    """A process that stood still for a whole term may have lost it."""
    try:
        storage.backend.confirm()
    except OSError:
        return False
    return True


def _merge(writer: Writer, own: Collection[str] = ()) -> None:
    if keys := sorted(unmerged(writer.storage) | set(own)):
        replay(writer, map(writer.storage.read, keys))
        with writer.writing():
            cast(Folder, writer.storage.backend).remove(keys, prune=False)


def _merge_before_a_start(writer: Writer) -> None:
    """Damage must not keep a run from naming and mending it."""
    try:
        _merge(Writer(writer.storage, writer.manifest, {}))
    except RunError as error:
        if not isinstance(error.__cause__, DamageError):
            raise
    writer.manifest = read_manifest(writer.storage)


class ShardWriter:
    """Used as a Writer is. It holds the cube's lock only to change the labels or `status` at its start, and to merge.

    Without a `shard`, a pair of its number and their count, it can only `begin`.
    """

    def __init__(
        self, store: StoreLike, first_shape: tuple[int, ...], run: dict[str, Any], shard: tuple[int, int] | None
    ) -> None:
        self._store, self._run, self._shard, name = store, run, shard, os.fspath(store)
        if not isinstance(Storage(store).backend, Folder):
            raise InputError(
                f"Shards need a store in a folder that all of them share, which {name} is not. "
                "Afterwards, `sweep copy` can take the cube to S3."
            )
        number, n_shards = shard or (0, 0)
        own = Folder(name, role=f"shard {number}/{n_shards}", lock=f"{_SHARD_LOCK}{number}-of-{n_shards}")
        self.storage = Storage(store, own)
        self._starter: Writer | None = None
        self._token, self._numbers = uuid.uuid4().hex, count()
        self._waiting: set[str] = set()  # its files that it has not yet seen merged
        self._positions: list[Ints] = []
        self._merger = threading.Thread(target=self._keep_merging, name="sweep-merge", daemon=True)
        self._closing, self._placing = threading.Event(), threading.Lock()
        self._error: Exception | None = None
        while self.storage.is_vacant():
            try:
                create_cube(Storage(store, Folder(name, role=_IN_TURN)), first_shape, run)
            except OccupiedError as error:
                _raise_unless_in_turn(error)
                time.sleep(_PAUSE)
        self.manifest = read_manifest(self.storage)

    @property
    def has_turn(self) -> bool:
        return self._starter is not None

    def waited_for_turn(self, found: Inspection, setup: RunSetup) -> bool:
        """Whether the cube must be looked at again before `begin`, as it has to change and another may have done so."""
        if self._starter or self._is_begun(found, setup):
            return False
        while (now := read_manifest(self.storage)).runs == found.manifest.runs and now.shape == found.manifest.shape:
            if starter := _turn(self._store, self._run):
                self._starter = starter
                _merge_before_a_start(starter)
                self.manifest = starter.manifest
                break
            time.sleep(_PAUSE)
        return True

    def _is_begun(self, found: Inspection, setup: RunSetup) -> bool:
        wanted = replace(found.manifest.with_labels(setup.labels, setup.keep_rows), protocol=setup.protocol)
        is_laid_out = wanted == found.manifest and wanted.format_version == FORMAT_VERSION
        is_sound = not (found.damage or len(setup.reset))
        return is_laid_out and is_sound and np.array_equal(found.status, setup.status) and self._is_logged(wanted)

    def _is_logged(self, manifest: Manifest) -> bool:
        """The shards of one command share an entry in the log, whenever they start."""
        latest = manifest.runs[-1]
        return latest.get("begun", True) and latest | self._run | {"started": latest["started"]} == latest

    def begin(self, found: Inspection, setup: RunSetup, log_run: bool) -> None:
        """Whatever `log_run` says, the log ends in this command afterwards, since its files will name that entry."""
        self.manifest, self._positions = found.manifest, setup.positions
        if starter := self._starter:
            old, shape = found.manifest, found.manifest.shape
            new = replace(old, labels=setup.labels, protocol=setup.protocol)
            outdates = len(setup.reset) or LabelTerms(old).summary(shape) != LabelTerms(new).summary(shape)
            if outdates and (shard := next(live_shards(self.storage, clear=True), None)):
                raise InputError(
                    f"{self.storage.name} is being written by {shard}, which began with another spec, code or data. "
                    "Wait for the shards or stop them, or use another store."
                )
            starter.begin(found, setup, log_run=not self._is_logged(old))
            self.manifest = starter.manifest
        self._basis = Basis.of(self.manifest)
        if self._shard:
            self._take_place()
            self._merger.start()
        if starter:
            starter.close()

    def _take_place(self) -> None:
        """It shows itself before it looks for a whole run, which does the same, so one of them sees the other."""
        try:
            self.storage.backend.lock()
        except OSError as error:
            raise RunError(f"Cannot write to {self.storage.name}: {reason_of(error)}.") from error
        _raise_unless_in_turn(OccupiedError(self.storage.name, self.storage.holder()))
        self._check_basis()

    def _keep_place(self) -> None:
        """A shard that was suspended may have been taken for dead."""
        with self._placing:
            if not _has_lock(self.storage):
                self._take_place()

    def _check_basis(self) -> None:
        self.manifest = read_manifest(self.storage)
        if self._basis.run_in(self.manifest, LabelTerms(self.manifest)) is None:
            raise RunError(f"Another run has given {self.storage.name} another spec, code or data than this shard's.")

    def commit(self, batch: list[Results]) -> None:
        moved = [replace(one, cells=np.array(list(map(np.take, self._positions, one.cells)))) for one in batch]
        self._write(Entry(self._basis, moved))

    commit_diagnostics = commit

    def remark(self, owners: Collection[tuple[str, Any]], text: str) -> None:
        self._write(Entry(self._basis, [], [(owners, text)]))

    def _write(self, entry: Entry) -> None:
        self._keep_place()
        key = f"status/{self._token}-{next(self._numbers):06}{SUFFIX}"
        try:
            self.storage.backend.write(key, entry.encoded())
            self.storage.backend.flush()
        except OSError as error:
            name, reason = self.storage.name, reason_of(error)
            raise RunError(f"Cannot write to {name}: {reason}. All that was committed is intact.") from error
        self._waiting.add(key)
        if self._error:
            raise self._error

    def _keep_merging(self) -> None:
        try:
            while True:
                older = self._waiting.copy()
                if self._closing.wait(random.SystemRandom().uniform(_MERGE_SECONDS, 2 * _MERGE_SECONDS)):
                    return
                self._keep_place()
                self._waiting -= {key for key in older if self.storage.read(key) is None}
                if older := older & self._waiting:
                    with suppress(OccupiedError):  # by a whole run, which is about to see this shard and give up
                        _merge_if_free(self._store, older)
                    self._check_basis()
        except Exception as error:
            self._error = error

    def close(self) -> None:
        self._closing.set()
        if self._starter:
            self._starter.close()
        if self._merger.ident:
            self._merger.join()
        self.storage.backend.unlock()
        if self._merger.ident:
            merge(self._store, self._waiting)
            self._check_basis()
