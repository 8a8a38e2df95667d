"""A copy, step by step. Whatever can be refused without reading `rows` is refused before anything is written."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Mask
from sweep.cube import layout
from sweep.cube.backends.base import ROOT
from sweep.cube.chunks import finished_or_skipped
from sweep.cube.copying.cells import MergedCells, Share, merge_cells
from sweep.cube.copying.labels import JoinedLabels, join_labels
from sweep.cube.copying.lists import CopiedPart, parts_of
from sweep.cube.copying.log import CopyRequest, copy_entry, joined_log, share_to_resume
from sweep.cube.copying.source import SourceCube
from sweep.cube.copying.target import Target
from sweep.cube.integrity import cell_digests as digests
from sweep.cube.manifest import Manifest
from sweep.cube.reader import Reader
from sweep.cube.storage import Storage, StoreLike
from sweep.errors import InputError, listing
from sweep.methods.hubness import ALL_DIAGNOSTICS
from sweep.schema import (
    CELL_DIGESTS,
    DIAGNOSTICS_PENDING,
    KEPT,
    ROWS,
    SKIP_REASON,
    Status,
    digest_path,
    start_path,
)
from sweep.sparse_cells import cell_array
from sweep.spec.limits import check_cell_count

# For each source, the cells to copy.
Chooser = Callable[[list[SourceCube]], list[Mask]]

# The variables that point into a table, and where a cube keeps that table.
_TABLES: dict[str, Callable[[Manifest], list[Any]]] = {
    "run": lambda manifest: manifest.runs,
    "failure": lambda manifest: manifest.failures,
    SKIP_REASON: lambda manifest: manifest.skip_reasons,
}


@dataclass(frozen=True)
class Copy:
    """What was written, and from what."""

    name: str
    manifest: Manifest
    sources: list[SourceCube]  # all, those without a chosen cell too
    cells: MergedCells
    status: NDArray[np.int8]
    resumed: Share  # whose spec `resume` continues, unless a spec chose the cells


def copy_cubes(stores: list[StoreLike], to: StoreLike, choose: Chooser, request: CopyRequest) -> Copy:
    readers = [Reader(store) for store in stores]
    target = Target(to, [reader.storage for reader in readers])
    sources = [SourceCube(reader) for reader in readers]
    givers = _with_chosen_cells(sources, choose)
    joined = join_labels(givers, request.keep_results)
    check_cell_count("The copy", tuple(map(len, joined.labels.values())))
    cells = merge_cells(givers, joined.labels)

    runs = joined_log(cells.shares)
    if len(sources) > 1 or request.where or request.spec:
        names, datasets = [source.name for source in sources], joined.labels["dataset"]
        runs.append(copy_entry(request, cells.shares, names, datasets) | ({KEPT: joined.kept} if joined.kept else {}))
    manifest = _manifest(joined, cells, runs)
    with target.writing() as storage:
        _write_arrays(storage, manifest, cells)
        _write_documents(storage, manifest)
    return Copy(target.name, manifest, sources, cells, cells.status(), share_to_resume(cells.shares))


def _with_chosen_cells(sources: list[SourceCube], choose: Chooser) -> list[SourceCube]:
    names = listing(source.name for source in sources)
    if not any(source.chosen.any() for source in sources):
        raise InputError(f"There is nothing to copy: no run has begun in {names}.")
    for source, cells in zip(sources, choose(sources), strict=True):
        source.choose(cells)
    if givers := [source for source in sources if source.chosen.any()]:
        return givers
    raise InputError(f"There is nothing to copy: no run has asked for any of the chosen cells in {names}.")


def _manifest(joined: JoinedLabels, cells: MergedCells, runs: list[dict[str, Any]]) -> Manifest:
    """The copy's root document, with lists of no length yet."""
    manifests = [share.source.manifest for share in cells.shares]
    keep_rows = any(ROWS in manifest.nodes for manifest in manifests)
    nodes = layout.documents(joined.labels, layout.chunks_for(cells.status() != Status.NOT_REQUESTED), keep_rows, {})
    new = Manifest(joined.protocol, joined.labels, runs, _entries_in_use("failure", cells), nodes)
    for reason in _entries_in_use(SKIP_REASON, cells):
        new.add_skip_reason(reason)
    for manifest in manifests:
        _add_later_arrays(new, manifest)
    n_requested = sum(len(share.cells) for share in cells.shares)
    basis = digests.Basis(n_runs=len(runs), n_requested=n_requested, revisions=digests.revisions_of(new))
    return digests.with_basis(new, basis)


def _entries_in_use(path: str, cells: MergedCells) -> list[Any]:
    """The causes or the reasons of the copied cells, each once."""
    found = []
    for share in cells.shares:
        table, indices = _TABLES[path](share.source.manifest), np.unique(_table_indices(path, share))
        for index in indices[indices >= 0]:
            if table[index] not in found:
                found.append(table[index])
    return found


def _table_indices(path: str, share: Share) -> NDArray[Any]:
    return np.where(share.status == Status.PENDING, -1, share.values(path, -1))


def _add_later_arrays(new: Manifest, source: Manifest) -> None:
    """Arrays of a later version come along if they have a value for each cell, or for each entry of a part."""
    lists = [path for part in parts_of(source) for path in source.arrays_along(f"{part}_entry")]
    for path in (*source.cell_arrays, *lists):
        node = source.nodes[path]
        if path not in new.nodes:
            like = {} if path in lists else {key: new.nodes["status"][key] for key in ("shape", "chunk_grid")}
            new.nodes[path] = node | like
    for digest in CELL_DIGESTS.keys() & source.nodes.keys():
        covers = [*digests.covered(new, digest), *digests.covered(source, digest)]
        new.nodes[digest]["attributes"]["covers"] = list(dict.fromkeys(covers))


def _write_arrays(storage: Storage, manifest: Manifest, cells: MergedCells) -> None:
    """One array at a time. Every value has been checked against its source's digests, so the new ones are computed."""
    for path, (_, values) in layout.coordinates(manifest.labels).items():
        manifest.array(storage, path).write_all(values)
    status = cells.status()
    present = finished_or_skipped(status)
    places = np.flatnonzero(present)
    label_terms = digests.LabelTerms(manifest).of(np.unravel_index(places, cells.shape))
    of_status = {"status": status.take(places)}
    totals = {digest: digests.cell_digests(manifest, digest, label_terms, of_status) for digest in CELL_DIGESTS}
    for path, values in _cell_arrays(storage, manifest, cells):
        manifest.array(storage, path).write_all(values, present)
        for digest, total in totals.items():
            if path == "run" or path in digests.covered(manifest, digest):
                total += digests.terms(manifest, path, values.take(places))
    for digest, total in totals.items():
        manifest.array(storage, digest).write_all(cell_array(cells.shape, places, total, 0), present)
    manifest.array(storage, "status").write_all(status)


def _cell_arrays(storage: Storage, manifest: Manifest, cells: MergedCells) -> Iterator[tuple[str, NDArray[Any]]]:
    """The values of each array but `status` and the cells' digests. Writes each part's lists before its starts."""
    remaining = dict.fromkeys(path for path in manifest.cell_arrays if path not in CELL_DIGESTS)
    for part in parts_of(manifest):
        copied, paths = CopiedPart(part, cells.shares, cells.shape), manifest.arrays_along(f"{part}_entry")
        for path in paths:
            manifest.nodes[path] = manifest.nodes[path] | {"shape": [copied.length]}
        copied.write([manifest.array(storage, path) for path in paths])
        for path, values in ((start_path(part), copied.starts), (digest_path(part), copied.digests)):
            if path in remaining:
                del remaining[path]
                yield path, values()
    for path in remaining:
        yield path, _values(manifest, cells, path, manifest.array(storage, path).fill)


def _values(manifest: Manifest, cells: MergedCells, path: str, fill: NDArray[Any]) -> NDArray[Any]:
    values = cells.spread([_values_of_share(manifest, share, path, fill) for share in cells.shares], fill)
    if path == DIAGNOSTICS_PENDING:  # where they are off, there is nothing to wait for
        off = np.array([label["coordinates"].get("hubness_k") == 0 for label in manifest.labels["dataset"]])
        return np.where(off[:, None, None, None, None], fill, values)
    return values


def _values_of_share(manifest: Manifest, share: Share, path: str, fill: NDArray[Any]) -> NDArray[Any]:
    if path in _TABLES:
        table = _TABLES[path](manifest)
        moved = [table.index(entry) if entry in table else -1 for entry in _TABLES[path](share.source.manifest)]
        return np.asarray(np.array([*moved, -1])[_table_indices(path, share)])
    values = share.values(path, fill)
    if path in (*ALL_DIAGNOSTICS, DIAGNOSTICS_PENDING):
        values[share.other_diagnostics] = 1 if path == DIAGNOSTICS_PENDING else fill
    return values


def _write_documents(storage: Storage, manifest: Manifest) -> None:
    def write(path: str) -> None:
        storage.backend.write(f"{path}/{ROOT}", json.dumps(manifest.nodes[path]).encode())

    storage.each(write, manifest.nodes)
    storage.backend.flush()
    storage.backend.confirm()
    storage.backend.write(ROOT, manifest.encoded())
