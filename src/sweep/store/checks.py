"""Loading the cells' values, and finding those whose files are damaged or of different moments."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Ints, Mask
from sweep.errors import counted
from sweep.methods.hubness import ALL_DIAGNOSTICS
from sweep.schema import (
    AWAITED,
    CELL_DIGESTS,
    DIAGNOSTICS_DIGEST,
    DIAGNOSTICS_K,
    DIMENSIONS,
    PARTS,
    SCORES_DIGEST,
    Status,
    cell_array,
    digest_path,
    entry_counts,
    start_path,
)
from sweep.store.chunks import DamageError, cells_in, finished, finished_or_skipped, have_values
from sweep.store.digests import LabelTerms, cell_digests, covered
from sweep.store.lists import StoredLists, pointer_paths
from sweep.store.manifest import Manifest
from sweep.store.storage import Storage

Columns = dict[str, NDArray[Any]]  # by path, a value for each of some cells

_CAUSE = "as in a copy made during a run"
STALE_STATUS = f"`status` lacks cells that a run asked for, {_CAUSE}"


@dataclass
class CheckedCells:
    """Some cells of a cube. An unfinished one may hold half of a commit, and reads as the fill value."""

    places: Ints  # their flat positions, rising
    values: Columns
    damaged: Mask  # has a value in a missing or corrupt chunk
    mismatched: Mask  # its files do not belong together
    damaged_keys: list[str] = field(default_factory=list)


@dataclass
class Piece(CheckedCells):
    """The finished and skipped cells of one chunk."""

    index: tuple[int, ...] = ()  # of the chunk
    cells: tuple[Ints, ...] = ()  # their positions along each axis
    offsets: Ints = field(kw_only=True)  # their flat positions in the chunk


class Checker:
    """`manifest` must be read after `status`, so that it knows the lists and causes of the last commit."""

    def __init__(self, storage: Storage, manifest: Manifest, status: NDArray[np.int8]) -> None:
        self.storage, self.status = storage, status
        self.stored = manifest  # which describes the files
        self.manifest = manifest  # which describes the values that come out
        self._label_terms = LabelTerms(manifest)

    @property
    def lacks_requests(self) -> bool:
        """A cell that was asked for never turns back, so `status` is older than the root document if it has fewer."""
        return bool(np.count_nonzero(self.status != Status.NOT_REQUESTED) < self.manifest.n_requested)

    def read(self, paths: Collection[str], everything: bool = False) -> CheckedCells:
        """All requested cells, with `status` and the given arrays. With `everything`, all files are checked."""
        places = np.flatnonzero(self.status != Status.NOT_REQUESTED)
        values = {path: np.full(len(places), cell_array(path).fill, cell_array(path).dtype) for path in paths}
        checked = CheckedCells(places, values, np.zeros(len(places), bool), np.zeros(len(places), bool))
        for piece in self.pieces(self.manifest.cell_arrays if everything else paths, everything):
            rows = np.searchsorted(places, piece.places)
            for path in values.keys() & piece.values.keys():
                values[path][rows] = piece.values[path]
            checked.damaged[rows], checked.mismatched[rows] = piece.damaged, piece.mismatched
            checked.damaged_keys += piece.damaged_keys
        checked.values = {"status": self.status.take(places)} | values
        return checked

    def pieces(self, wanted: Collection[str], every_chunk: bool = False) -> Iterator[Piece]:
        """With the `wanted` arrays and all that share a digest. One chunk at a time, which bounds the memory."""
        paths, status = self._paths_to_read(wanted), self.stored.array(self.storage, "status")
        for chunk in status.chunks():
            cells, offsets = cells_in(chunk, finished_or_skipped(self.status[chunk.region]), status.chunk_shape)
            if len(offsets) or every_chunk:
                places, sound = np.asarray(np.ravel_multi_index(cells, status.shape)), np.zeros(len(offsets), bool)
                values = {"status": self.status.take(places)}
                piece = Piece(places, values, sound, sound.copy(), [], chunk.position, cells, offsets=offsets)
                self._load(piece, paths)
                self._check(piece)
                yield piece

    def lists(self, part: str, places: Ints, pointers: Mapping[str, NDArray[Any]]) -> StoredLists:
        return StoredLists(self.storage, self.manifest, part, places, pointers)

    def _paths_to_read(self, wanted: Collection[str]) -> list[str]:
        paths = {"run", "failure", *wanted}
        paths.update(path for part in PARTS if start_path(part) in wanted for path in pointer_paths(part))
        for digest in CELL_DIGESTS.keys() & self.stored.nodes.keys():
            if digest == SCORES_DIGEST or not paths.isdisjoint(covered(self.stored, digest)):
                paths.update([digest, *covered(self.stored, digest)])
        return [path for path in self.stored.cell_arrays if path in paths]

    def _load(self, piece: Piece, paths: list[str]) -> None:
        # `diagnostics_k` is to the diagnostics what `status` is to the cell: it is read before them, and again after.
        before = self._column(piece, DIAGNOSTICS_K) if DIAGNOSTICS_K in paths else None
        others = [path for path in paths if path != DIAGNOSTICS_K]
        piece.values |= zip(others, self.storage.each(lambda path: self._column(piece, path), others), strict=True)
        if before is not None:
            piece.values[DIAGNOSTICS_K] = np.where(self._column(piece, DIAGNOSTICS_K) == before, before, AWAITED)
            hide_diagnostics(piece.values, piece.values[DIAGNOSTICS_K] == AWAITED)
        piece.damaged_keys = sorted(set(piece.damaged_keys))

    def _column(self, piece: Piece, path: str) -> NDArray[Any]:
        array, expected = self.stored.array(self.storage, path), self._have_values(path, piece.values["status"])
        chunk = array.chunk(piece.index)
        try:
            values: NDArray[Any] = array.read(chunk, required=bool(expected.any())).take(piece.offsets)
        except DamageError:
            piece.damaged_keys.append(chunk.key)
            piece.damaged[expected] = True
            return np.full(len(expected), array.fill)
        values[~expected] = array.fill
        return values

    def _have_values(self, path: str, status: NDArray[np.int8]) -> Mask:
        return have_values(path, status)

    def _check(self, piece: Piece, has_digests: Mask | bool = True) -> None:
        values, manifest = piece.values, self.stored
        begun = [i for i, run in enumerate(manifest.runs) if run.get("begun", True)]
        piece.mismatched |= finished(values["status"]) & ~np.isin(values["run"], begun)
        label_terms = self._label_terms.of(piece.cells)
        for digest in CELL_DIGESTS.keys() & values.keys():
            wrong = has_digests & (values[digest] != cell_digests(manifest, digest, label_terms, values))
            piece.mismatched |= wrong & (values[DIAGNOSTICS_K] != AWAITED) if digest == DIAGNOSTICS_DIGEST else wrong
        for part, length in manifest.entries.items():
            if (starts := values.get(start_path(part))) is not None:
                counts = entry_counts(part, values, manifest.labels["dataset"], piece.cells[0])
                outside = (starts >= 0) & ((counts < 0) | (starts + counts > length))
                unpaired = has_digests & ((starts >= 0) != (values.get(digest_path(part), 0) != 0))
                piece.mismatched |= (values["status"] == Status.DONE) & (outside | unpaired)


def hide_diagnostics(values: Columns, cells: Mask) -> None:
    for path in values.keys() & set(ALL_DIAGNOSTICS):
        values[path][cells] = np.nan


def cell_name(manifest: Manifest, place: int) -> str:
    position = zip(DIMENSIONS, np.unravel_index(place, manifest.shape), strict=True)
    return "/".join(str(manifest.labels[dimension][i]["label"]) for dimension, i in position)


def describe_mismatch(manifest: Manifest, places: Ints) -> str:
    first = cell_name(manifest, int(places.min())) + (", ..." if len(places) > 1 else "")
    return f"the files of {counted(len(places), 'cell')} ({first}) do not belong together, {_CAUSE}"
