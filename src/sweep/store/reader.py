"""Reading a cube, also while it is written. Never imports a method or opens a data file."""

from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Ints
from sweep.errors import InputError, RunError
from sweep.schema import CELL_VARIABLES, PARTS, SKIP_REASON, STARTS, group_of, start_path
from sweep.store.checks import STALE_STATUS, CheckedCells, Checker, Columns, describe_mismatch
from sweep.store.chunks import chunk_damage, damage_error, finished_or_skipped
from sweep.store.journal import as_merged
from sweep.store.lists import StoredLists, pointer_paths
from sweep.store.manifest import Manifest, read_manifest
from sweep.store.storage import Storage, StoreLike
from sweep.store.upgrade import checker_for

_ATTEMPTS = 8  # the start of one run replaces the root document up to five times


class StoredCells(NamedTuple):
    """The requested cells of a cube, as of one moment."""

    manifest: Manifest
    places: Ints  # their flat positions in the cube, rising
    values: Columns  # in the order of `places`


class Reader:
    """Hands out nothing that it has not checked against its digest, and reads little beyond what is asked for."""

    def __init__(self, store: StoreLike) -> None:
        self.storage = Storage(store)
        self._look()
        # By part, as of the last reading of its starts. Each is sorted when it is first needed.
        self._lists: dict[str, Callable[[], StoredLists]] = {}

    def _look(self) -> None:
        self._view = as_merged(self.storage)
        self.manifest = read_manifest(self._view)

    def cells(self, paths: Iterable[str] | None = None) -> StoredCells:
        """`status`, `skip_reason` and the given arrays, by default all at the root. One that is lacking is empty."""
        given = {SKIP_REASON, *(CELL_VARIABLES if paths is None else paths)}
        wanted = [path for path in (*CELL_VARIABLES, *self.manifest.records, *STARTS) if path in given]
        parts = [part for part in PARTS if start_path(part) in wanted]
        to_read = {*wanted, *(path for part in parts for path in pointer_paths(part))}
        checker, checked = self.snapshot(to_read, with_records=paths is None)
        if checked.damaged_keys:
            raise chunk_damage(self.storage, sorted(checked.damaged_keys))
        self.refuse(checked.places[checked.mismatched])
        for part in parts:
            pointers = {path: checked.values[path] for path in pointer_paths(part)}
            self._lists[part] = cache(partial(checker.lists, part, checked.places, pointers))
        records = checker.manifest.records if paths is None else ()
        values = {path: checked.values[path] for path in ("status", *wanted, *records)}
        return StoredCells(checker.manifest, checked.places, values)

    def entries(self, name: str, positions: Ints) -> NDArray[Any]:
        """Entries of one of the arrays in `rows` or `logs`."""
        part = next(part for part, arrays in PARTS.items() if name in arrays)
        if group_of(part) not in self.manifest.nodes:
            raise InputError(f"{self.storage.name} keeps no rows: it was run with predictions = false.")
        if not len(positions):
            return np.empty(0, PARTS[part][name].dtype)
        if part not in self.manifest.entries or positions.min() < 0:
            raise InputError(f"{self.storage.name} has cells from a version that kept no `{name}`.")
        if part not in self._lists:
            self.cells([start_path(part)])
        return self.checked_entries(self._lists[part](), name, positions)

    def checked_entries(self, lists: StoredLists, name: str, positions: Ints) -> NDArray[Any]:
        values = lists.entries(name, positions)
        self.refuse(lists.places[lists.mismatched])
        return values

    def snapshot(self, paths: set[str], with_records: bool) -> tuple[Checker, CheckedCells]:
        """The cells as of one moment. The lists that they point to stay as they are. The caller must see to damage."""
        for attempts_left in reversed(range(_ATTEMPTS)):
            before = self.manifest
            if (status := self._status(before)) is None:
                continue
            checker = checker_for(self._view, self.manifest, status)
            checked = checker.read([*paths, *(self.manifest.records if with_records else ())])  # a commit may add some
            # Such cells change only when a run begins by resetting them.
            if (later := self._status(before)) is None or finished_or_skipped(status[later != status]).any():
                continue
            # In a view of shards' results, `status` stands still, and a run that begins looks like damage.
            if attempts_left and self._view is not self.storage and (checked.damaged | checked.mismatched).any():
                self._look()
                continue
            if checker.lacks_requests:
                raise damage_error(self.storage, STALE_STATUS)
            return checker, checked
        raise RunError(f"{self.storage.name} kept changing while it was read. Try again.")

    def refuse(self, mismatched: Ints) -> None:
        if len(mismatched):
            raise damage_error(self.storage, describe_mismatch(self.manifest, mismatched))

    def _status(self, before: Manifest) -> NDArray[np.int8] | None:
        """Reads the root document after it. None if a run has begun, which may also have moved the chunks."""
        status, damaged = before.array(self._view, "status").load()
        self.manifest = read_manifest(self._view)
        if not self.manifest.is_same_run(before):
            return None
        if damaged:
            raise chunk_damage(self.storage, [chunk.key for chunk in damaged])
        return status
