"""The cubes that are copied, and which of them gives each cell. A cell is taken whole from one."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Floats, Ints, Mask
from sweep.errors import counted
from sweep.metrics import METRICS
from sweep.schema import (
    CELL_VARIABLES,
    DIMENSIONS,
    LIST_DIGESTS,
    SKIP_REASON,
    STARTS,
    Label,
    Status,
    cell_array,
    start_path,
)
from sweep.store.checks import cell_name
from sweep.store.chunks import chunk_damage
from sweep.store.digests import is_fill
from sweep.store.matching import diagnostics_differ, gained_folds, moved_places
from sweep.store.reader import Reader

# Of a cell that several sources have, the highest rank is taken. What a cell has beyond its status adds to its rank.
_RANKS = {Status.PENDING: 1, Status.SKIPPED: 2, Status.FAILED: 4, Status.DONE: 5}
_FOR_SKIP_BY_RUN, _FOR_DIAGNOSTICS, _FOR_ROWS = 1, 1, 2
# Two machines round differently. Scores that are further apart than this are different results.
_RELATIVE_TOLERANCE, _ABSOLUTE_TOLERANCE = 1e-6, 1e-12


class SourceCube:
    """As of one moment. The values of its cells are in memory, and their lists stay in the store."""

    def __init__(self, reader: Reader) -> None:
        self.reader, self.name = reader, reader.storage.name
        self.checker, self.cells = reader.snapshot({*CELL_VARIABLES, *STARTS, *LIST_DIGESTS}, with_records=True)
        for path, column in self.cells.values.items():  # many are empty, such as the metrics of the other task
            if len(column) and is_fill(column, cell_array(path).fill).all():
                self.cells.values[path] = np.broadcast_to(column[:1].copy(), column.shape)
        self.manifest, self.status = self.checker.manifest, self.checker.status
        self.chosen: Mask = self.status != Status.NOT_REQUESTED

    def choose(self, cells: Mask) -> None:
        """Keep only these cells. Damage to the others does not matter."""
        self.chosen &= cells
        chosen = self.chosen.take(self.cells.places)
        if (self.cells.damaged & chosen).any():
            raise chunk_damage(self.reader.storage, sorted(self.cells.damaged_keys))
        self.reader.refuse(self.cells.places[self.cells.mismatched & chosen])

    def chosen_labels(self, dimension: str) -> list[Label]:
        """Those that have a chosen cell."""
        others = tuple(axis for axis, name in enumerate(DIMENSIONS) if name != dimension)
        return [self.manifest.labels[dimension][i] for i in np.flatnonzero(self.chosen.any(axis=others))]

    def datasets_with(self, dimension: str, name: Any) -> list[Label]:
        """The datasets on which a label has a chosen cell."""
        position = [label["label"] for label in self.manifest.labels[dimension]].index(name)
        cells = self.chosen.take([position], DIMENSIONS.index(dimension)).any(axis=(1, 2, 3, 4))
        positions = [position] if dimension == "dataset" else np.flatnonzero(cells).tolist()
        return [self.manifest.labels["dataset"][i] for i in positions]


@dataclass(frozen=True)
class Share:
    """Some cells of one source. The arrays run in parallel."""

    source: SourceCube
    rows: Ints  # among the source's cells
    places: Ints  # flat positions in the copy
    status: NDArray[np.int8]
    other_diagnostics: Mask  # done, with diagnostics of another k or revision than the copy's

    def only(self, kept: Mask | Ints) -> "Share":
        return Share(self.source, self.rows[kept], self.places[kept], self.status[kept], self.other_diagnostics[kept])

    def values(self, path: str) -> NDArray[Any]:
        return np.asarray(self.source.cells.values[path][self.rows])


def merge_cells(sources: list[SourceCube], labels: dict[str, list[Label]]) -> tuple[list[Share], list[Share]]:
    """For each source the cells that it gives, and then its chosen cells that another gives.

    Done goes before failed, skipped and pending; then a cell with rows or diagnostics; then the first source.
    """
    shape = tuple(map(len, labels.values()))
    offers = [_offer(source, labels, shape) for source in sources]
    best, giver = np.zeros(math.prod(shape), np.int8), np.zeros(math.prod(shape), np.min_scalar_type(len(offers)))
    for number, offer in enumerate(offers):
        ranks = _ranks(offer)
        better = ranks > best[offer.places]
        best[offer.places[better]], giver[offer.places[better]] = ranks[better], number
    given = [offer.only(giver[offer.places] == number) for number, offer in enumerate(offers)]
    return given, [offer.only(giver[offer.places] != number) for number, offer in enumerate(offers)]


def _offer(source: SourceCube, labels: dict[str, list[Label]], shape: tuple[int, ...]) -> Share:
    """All chosen cells of a source, as they would be under the copy's labels."""
    own, positions = source.manifest.labels, []
    for dimension in DIMENSIONS:
        position = {label["label"]: i for i, label in enumerate(labels[dimension])}
        positions.append(np.array([position.get(label["label"], -1) for label in own[dimension]]))
    datasets = [
        labels["dataset"][i] if i >= 0 else label for i, label in zip(positions[0], own["dataset"], strict=True)
    ]
    other_diagnostics = np.array(list(map(diagnostics_differ, own["dataset"], datasets)))

    rows = np.flatnonzero(source.chosen.take(source.cells.places))
    places, status = source.cells.places[rows], source.cells.values["status"][rows]
    dataset, split = np.divmod(places // math.prod(source.status.shape[2:]), len(own["split"]))
    # These were skipped for want of the fold's files, which another source had.
    status[(status == Status.SKIPPED) & gained_folds(own, datasets)[dataset, split]] = Status.PENDING
    places = moved_places(places, source.status.shape, positions, shape)
    return Share(source, rows, places, status, other_diagnostics[dataset] & (status == Status.DONE))


def _ranks(offer: Share) -> NDArray[np.int8]:
    ranks = np.array([_RANKS.get(status, 0) for status in Status], np.int8)[offer.status]
    done = offer.status == Status.DONE
    by_run = np.array([reason.kind == "run" for reason in offer.source.manifest.skip_reasons] + [False])
    ranks[by_run[offer.values(SKIP_REASON)]] += _FOR_SKIP_BY_RUN
    ranks[done & ~offer.other_diagnostics & ~np.isnan(offer.values("hub_share"))] += _FOR_DIAGNOSTICS
    ranks[done & (offer.values(start_path("test")) >= 0)] += _FOR_ROWS
    return ranks


def disagreement(given: list[Share], unused: list[Share]) -> str | None:
    """A warning of the cells that are done in two sources with different scores, with the largest difference."""
    found, largest, example = [], 0.0, ""
    for loser in (share.only(share.status == Status.DONE) for share in unused):
        for winner in given if len(loser.rows) else ():
            places, ours, theirs = np.intersect1d(winner.places, loser.places, assume_unique=True, return_indices=True)
            for metric in METRICS:
                kept, dropped = winner.values(metric)[ours], loser.values(metric)[theirs]
                gaps = _gaps(kept, dropped)
                found.append(places[gaps > 0])
                if gaps.max(initial=0) > largest:
                    i, largest, source = gaps.argmax(), gaps.max(), winner.source
                    example = (
                        f"{cell_name(source.manifest, source.cells.places[winner.rows[ours[i]]])}: {metric} is "
                        f"{kept[i]:.7g} in {source.name} (kept) and {dropped[i]:.7g} in {loser.source.name}"
                    )
    if not example:
        return None
    return (
        f"The sources have different scores for {counted(len(np.unique(np.concatenate(found))), 'cell')}, and the copy "
        f"has those of the first source with predictions. The largest difference is at {example}. "
        "Is a method's randomness not seeded?"
    )


def _gaps(kept: Floats, dropped: Floats) -> Floats:
    """Relative to the larger score. 0 within the tolerance, and where either lacks the metric."""
    with np.errstate(invalid="ignore", divide="ignore"):
        gaps = np.nan_to_num(np.abs(kept - dropped) / np.maximum(np.abs(kept), np.abs(dropped)), nan=1.0)
    agree = np.isclose(kept, dropped, _RELATIVE_TOLERANCE, _ABSOLUTE_TOLERANCE) | np.isnan(kept) | np.isnan(dropped)
    return np.where(agree, 0.0, gaps)
