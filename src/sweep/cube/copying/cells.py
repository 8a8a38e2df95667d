"""Which source gives each cell of a copy. A cell is taken whole from one of them."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Floats, Ints, Mask
from sweep.cube.copying.source import SourceCube
from sweep.cube.matching import diagnostics_differ
from sweep.metrics import METRICS
from sweep.schema import DIMENSIONS, SKIP_REASON, Label, Status, start_path
from sweep.sparse_cells import cell_array

# Of a cell that several sources have, the highest rank is taken. What a cell has beyond its status adds to its rank.
_RANKS = {Status.PENDING: 1, Status.SKIPPED: 2, Status.FAILED: 4, Status.DONE: 5}
_FOR_SKIP_REASON, _FOR_DIAGNOSTICS, _FOR_ROWS = 1, 1, 2
# Two machines round differently. Scores that are further apart than this are different results.
_RELATIVE_TOLERANCE, _ABSOLUTE_TOLERANCE = 1e-6, 1e-12


@dataclass(frozen=True)
class Share:
    """Some cells of one source. The arrays run in parallel."""

    source: SourceCube
    cells: Ints  # flat positions in the source
    places: Ints  # flat positions in the copy
    status: NDArray[np.int8]
    other_diagnostics: Mask  # done, with diagnostics of another k or revision than the copy's

    def only(self, kept: Mask) -> "Share":
        return Share(self.source, self.cells[kept], self.places[kept], self.status[kept], self.other_diagnostics[kept])

    def values(self, path: str, fill: Any) -> NDArray[Any]:
        return self.source.at(path, self.cells, fill)

    @property
    def has_rows(self) -> Mask:
        return np.asarray(self.values(start_path("test"), -1) >= 0)


class Disagreement(NamedTuple):
    """Cells that are done in two sources, with different scores."""

    places: Ints
    # The largest difference:
    place: int
    metric: str
    kept: float
    dropped: float
    dropped_source: str


@dataclass(frozen=True)
class MergedCells:
    shape: tuple[int, ...]
    shares: list[Share]  # the cells that each source gives
    unused: list[Share]  # its chosen cells that another source gives

    def gathered(self, path: str, fill: NDArray[Any]) -> NDArray[Any]:
        """One array of the copy, as the sources hold it."""
        return self.spread([share.values(path, fill) for share in self.shares], fill)

    def spread(self, by_share: list[NDArray[Any]], fill: NDArray[Any]) -> NDArray[Any]:
        """An array of the copy, from the values of each share's cells."""
        places = np.concatenate([share.places for share in self.shares])
        return cell_array(self.shape, places, np.concatenate(by_share).astype(fill.dtype, copy=False), fill)

    def status(self) -> NDArray[np.int8]:
        return np.asarray(self.spread([share.status for share in self.shares], np.array(Status.NOT_REQUESTED, np.int8)))

    def disagreement(self) -> Disagreement | None:
        twice = [share.only(share.status == Status.DONE) for share in self.unused]
        found, largest, example = [], 0.0, None
        for metric in METRICS if any(len(share.cells) for share in twice) else ():
            scores = self.gathered(metric, np.array(np.nan))
            for share in twice:
                kept, dropped = scores.take(share.places), share.values(metric, np.nan)
                gaps = _gaps(kept, dropped)
                found.append(share.places[gaps > 0])
                if gaps.max(initial=0) > largest:
                    i, largest = gaps.argmax(), gaps.max()
                    example = int(share.places[i]), metric, float(kept[i]), float(dropped[i]), share.source.name
        return Disagreement(np.unique(np.concatenate(found)), *example) if example else None


def merge_cells(sources: list[SourceCube], labels: dict[str, list[Label]]) -> MergedCells:
    """Done goes before failed, skipped and pending; then a cell with rows or diagnostics; then the first source."""
    shape = tuple(len(labels[dimension]) for dimension in DIMENSIONS)
    offers = [_offer(source, labels, shape) for source in sources]
    best, giver = np.zeros(math.prod(shape), np.int8), np.zeros(math.prod(shape), np.min_scalar_type(len(offers)))
    for number, offer in enumerate(offers):
        ranks = _ranks(offer)
        better = ranks > best[offer.places]
        best[offer.places[better]], giver[offer.places[better]] = ranks[better], number
    taken = [giver[offer.places] == number for number, offer in enumerate(offers)]
    return MergedCells(
        shape,
        [offer.only(cells) for offer, cells in zip(offers, taken, strict=True)],
        [offer.only(~cells) for offer, cells in zip(offers, taken, strict=True)],
    )


def _offer(source: SourceCube, labels: dict[str, list[Label]], shape: tuple[int, ...]) -> Share:
    """All chosen cells of a source, as they would be under the copy's labels."""
    own, positions = source.manifest.labels, []
    for dimension in DIMENSIONS:
        position = {label["label"]: i for i, label in enumerate(labels[dimension])}
        positions.append(np.array([position.get(label["label"], -1) for label in own[dimension]]))
    other_diagnostics = np.zeros(len(own["dataset"]), bool)
    gained_folds = np.zeros(source.status.shape[:2], bool)
    for i in np.flatnonzero(positions[0] >= 0):
        before, after = own["dataset"][i], labels["dataset"][positions[0][i]]
        other_diagnostics[i] = diagnostics_differ(before, after)
        gained = after["definition"].get("given_folds", {}).keys() - before["definition"].get("given_folds", {}).keys()
        gained_folds[i] = [split["label"] in gained for split in own["split"]]

    cells = np.flatnonzero(source.chosen)
    indices = np.unravel_index(cells, source.chosen.shape)
    places = np.ravel_multi_index([moved[index] for moved, index in zip(positions, indices, strict=True)], shape)
    status = source.status.take(cells)
    # These were skipped for want of the fold's files, which another source had.
    status[(status == Status.SKIPPED) & gained_folds[indices[:2]]] = Status.PENDING
    return Share(source, cells, np.asarray(places), status, other_diagnostics[indices[0]] & (status == Status.DONE))


def _ranks(offer: Share) -> NDArray[np.int8]:
    ranks = np.array([_RANKS.get(status, 0) for status in Status], np.int8)[offer.status]
    done = offer.status == Status.DONE
    ranks[(offer.status == Status.SKIPPED) & (offer.values(SKIP_REASON, -1) >= 0)] += _FOR_SKIP_REASON
    ranks[done & ~offer.other_diagnostics & ~np.isnan(offer.values("hub_share", np.nan))] += _FOR_DIAGNOSTICS
    ranks[done & offer.has_rows] += _FOR_ROWS
    return ranks


def _gaps(kept: Floats, dropped: Floats) -> Floats:
    """Relative to the larger score. 0 within the tolerance, and where either lacks the metric."""
    with np.errstate(invalid="ignore", divide="ignore"):
        gaps = np.nan_to_num(np.abs(kept - dropped) / np.maximum(np.abs(kept), np.abs(dropped)), nan=1.0)
    agree = np.isclose(kept, dropped, _RELATIVE_TOLERANCE, _ABSOLUTE_TOLERANCE) | np.isnan(kept) | np.isnan(dropped)
    return np.where(agree, 0.0, gaps)
