"""Reading a cube, also while it is written. Never imports a method or opens a data file."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from sweep.arrays import Ints
from sweep.cube import layout
from sweep.cube.chunks import chunk_damage, damage_error, finished_or_skipped
from sweep.cube.integrity.cell_checks import (
    STALE_STATUS,
    CheckedCells,
    check_cells,
    compact_status,
    describe_mismatch,
    lacks_requests,
)
from sweep.cube.integrity.list_digests import StoredLists, pointer_paths
from sweep.cube.manifest import Manifest, read_manifest
from sweep.cube.storage import Storage, StoreLike
from sweep.cube.upgrade import likely_reasons, with_space_diagnostics
from sweep.errors import InputError, RunError
from sweep.methods.hubness import SPACE_DIAGNOSTICS
from sweep.schema import (
    CELL_DIGESTS,
    CELL_VARIABLES,
    DIMENSIONS,
    LIST_DIGESTS,
    PARTS,
    ROWS,
    SKIP_REASON,
    STARTS,
    Status,
    start_path,
)
from sweep.sparse_cells import cell_array, filled

_ATTEMPTS = 8  # the start of one run replaces the root document up to six times


class Snapshot(NamedTuple):
    """A cube's cells as of one moment. The lists that they point to stay as they are, whatever is written later."""

    manifest: Manifest
    status: NDArray[np.int8]
    checked: CheckedCells


class StoredCells(NamedTuple):
    """The requested cells of a cube, as of one moment."""

    manifest: Manifest
    places: Ints  # their flat positions in the cube, rising
    values: dict[str, NDArray[Any]]  # by path, in the order of `places`


class Reader:
    """Hands out nothing that it has not checked against its digest, and reads little beyond what is asked for."""

    def __init__(self, store: StoreLike) -> None:
        self.storage = Storage(store)
        self.manifest = read_manifest(self.storage)
        # By part, as of the last reading of its starts. Each is sorted when it is first needed.
        self._lists: dict[str, Callable[[], StoredLists]] = {}

    def cells(self, paths: Iterable[str] | None = None) -> StoredCells:
        """`status`, `skip_reason` and the given arrays, by default all at the root. One that is lacking is empty."""
        names = ["status", SKIP_REASON, *(CELL_VARIABLES if paths is None else paths)]
        cube = self.dataset(names)
        places = np.flatnonzero(cube["status"].data != Status.NOT_REQUESTED)
        values = {}
        for path in names:
            if (name := path.removeprefix(f"{ROWS}/")) in cube:
                values[path] = cube[name].data.take(places)
            elif variable := STARTS.get(path):
                values[path] = np.full(len(places), variable.fill, variable.dtype)
        node = {SKIP_REASON: self.manifest.nodes.get(SKIP_REASON, {}) | {"attributes": cube[SKIP_REASON].attrs}}
        return StoredCells(replace(self.manifest, nodes=self.manifest.nodes | node), places, values)

    def dataset(self, paths: Iterable[str] | None = None) -> xr.Dataset:
        """`status` and the given arrays (by default all at the root), as of one moment, in memory.

        A variable that the cube lacks reads as its fill value, and so do the starts of a part if the cube has rows.
        The arrays are `SparseCells` if few of the cube's crossings were requested.
        """
        wanted = None if paths is None else list(paths)
        if wanted:
            wanted += [plain for name, plain in SPACE_DIAGNOSTICS.items() if name in wanted and plain not in wanted]

        def named(manifest: Manifest) -> list[str]:
            paths = [path for path in manifest.cell_arrays if ("/" not in path if wanted is None else path in wanted)]
            return [path for path in paths if path not in CELL_DIGESTS | LIST_DIGESTS]

        manifest, status, checked = self.snapshot(named)
        if checked.damaged_keys:
            raise chunk_damage(self.storage, sorted(checked.damaged_keys))
        self._refuse(np.flatnonzero(checked.mismatched))
        for part in manifest.entries:
            if start_path(part) in checked.values:
                lists = partial(StoredLists, self.storage, manifest, part, checked.values, checked.undigested)
                self._lists[part] = cache(lists)
        values = {"status": compact_status(status)} | {name: checked.values[name] for name in named(manifest)}
        cube = with_space_diagnostics(_as_dataset(self.manifest, values, wanted), wanted)
        if SKIP_REASON in cube:
            skipped, reasons = np.flatnonzero(status == Status.SKIPPED), manifest.skip_reasons
            codes = cube[SKIP_REASON].data.take(skipped)
            codes[codes < 0] = likely_reasons(manifest.protocol, manifest.labels, status, skipped[codes < 0], reasons)
            cube[SKIP_REASON] = (
                DIMENSIONS,
                cell_array(status.shape, skipped, codes, -1),
                layout.skip_attributes(reasons),
            )
        return cube

    def snapshot(self, named: Callable[[Manifest], list[str]]) -> Snapshot:
        """The arrays that `named` picks, and the pointers that go with any starts. The caller must see to damage."""
        for _ in range(_ATTEMPTS):
            if snapshot := self._read_once(named):
                if lacks_requests(snapshot.manifest, snapshot.status):
                    raise damage_error(self.storage, STALE_STATUS)
                return snapshot
        raise RunError(f"{self.storage.name} kept changing while it was read. Try again.")

    def _read_once(self, named: Callable[[Manifest], list[str]]) -> Snapshot | None:
        """None if a run began meanwhile."""
        before = self.manifest
        if (status := self._status(before)) is None:
            return None
        manifest = self.manifest
        names = named(manifest)
        parts = [part for part in manifest.entries if start_path(part) in names]
        pointers = [path for part in parts for path in pointer_paths(manifest, part)]
        checked = check_cells(self.storage, manifest, status, names, returned={*names, *pointers})
        # Such cells change only when a run begins by resetting them, and then the reading starts over.
        if (later := self._status(before)) is None or finished_or_skipped(status[later != status]).any():
            return None
        return Snapshot(manifest, status, checked)

    def entries(self, name: str, positions: Ints) -> NDArray[Any]:
        """Entries of one of the arrays in `rows`. A part that the cube lacks has none."""
        if ROWS not in self.manifest.nodes:
            raise InputError(f"{self.storage.name} keeps no rows: it was run with predictions = false.")
        part = next(part for part, arrays in PARTS.items() if name in arrays)
        if not len(positions):
            return np.empty(0, PARTS[part][name].dtype)
        if part not in self.manifest.entries or positions.min() < 0:
            raise InputError(f"{self.storage.name} has cells from a version that kept no `{name}`.")
        if part not in self._lists:
            self.dataset([start_path(part)])
        lists = self._lists[part]()
        values = lists.entries(name, positions)
        self._refuse(lists.cells[lists.mismatched])
        return values

    def _status(self, before: Manifest) -> NDArray[np.int8] | None:
        """Reads the root document after it. None if a run has begun, which may also have moved the chunks."""
        status, damaged = before.array(self.storage, "status").load()
        self.manifest = read_manifest(self.storage)
        if not self.manifest.is_same_run(before):
            return None
        if damaged:
            raise chunk_damage(self.storage, [chunk.key for chunk in damaged])
        return status

    def _refuse(self, mismatched: Ints) -> None:
        if len(mismatched):
            raise damage_error(self.storage, describe_mismatch(self.manifest, mismatched))


def _as_dataset(manifest: Manifest, values: dict[str, NDArray[Any]], wanted: list[str] | None) -> xr.Dataset:
    variables = {
        path.removeprefix(f"{ROWS}/"): (DIMENSIONS, array, manifest.nodes[path]["attributes"])
        for path, array in values.items()
    }
    # What was added since the cube was written reads as it will once a run has added it: empty in the old cells.
    known = CELL_VARIABLES | STARTS if ROWS in manifest.nodes else CELL_VARIABLES
    for path, variable in known.items():
        if path not in values and path in (CELL_VARIABLES if wanted is None else wanted):
            empty = filled(manifest.shape, variable.fill, variable.dtype, like=values["status"])
            variables[path.removeprefix(f"{ROWS}/")] = DIMENSIONS, empty, {"long_name": variable.description}
    coordinates = layout.coordinates(manifest.labels)
    coordinates.setdefault("hubness_k", ("dataset", np.full(manifest.shape[0], np.nan)))
    return xr.Dataset(variables, coordinates, manifest.attributes)
