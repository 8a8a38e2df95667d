"""A copy, step by step. Whatever can be refused without reading `rows` is refused before anything is written."""

import heapq
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Mask
from sweep.errors import InputError, listing
from sweep.schema import KEPT, ROWS, SKIP_REASON, Label, SkippedCells, SkipReason, Status
from sweep.spec.limits import check_cell_count
from sweep.spec.titles import titles_by_spec
from sweep.store import layout
from sweep.store.copying.batches import Batches
from sweep.store.copying.labels import join_labels
from sweep.store.copying.sources import Share, SourceCube, merge_cells
from sweep.store.copying.target import Target
from sweep.store.inspection import Inspection
from sweep.store.manifest import TRIMMED, Manifest
from sweep.store.matching import Labels
from sweep.store.reader import Reader
from sweep.store.storage import Storage, StoreLike
from sweep.store.writer import DraftWriter, RunSetup

Chooser = Callable[[list[SourceCube]], list[Mask]]  # for each source, the cells to copy
Run = dict[str, Any]  # an entry in a cube's log


@dataclass(frozen=True)
class CopyRequest:
    """What the log says of how the copy was made."""

    version: str  # of sweep
    where: list[str]
    spec: Run | None  # the spec that chose the cells, with the keys that describe it in a run's entry
    keep_results: bool = False


@dataclass(frozen=True)
class Copy:
    """What was written, and from what."""

    name: str
    manifest: Manifest
    status: NDArray[np.int8]
    sources: list[SourceCube]  # all, those without a chosen cell too
    shares: list[Share]  # the cells that each of the others gave
    unused: list[Share]  # its chosen cells that another source gave
    resumed: Share  # whose spec `resume` continues, unless a spec chose the cells


def copy_cubes(stores: list[StoreLike], to: StoreLike, choose: Chooser, request: CopyRequest) -> Copy:
    readers = [Reader(store) for store in stores]
    target = Target(to, [reader.storage for reader in readers])
    sources = [SourceCube(reader) for reader in readers]
    givers = _with_chosen_cells(sources, choose)
    joined, kept = join_labels(givers, request.keep_results)
    shape = tuple(map(len, joined.labels.values()))
    check_cell_count("The copy", shape)
    shares, unused = merge_cells(givers, joined.labels)
    status = np.full(shape, Status.NOT_REQUESTED, np.int8)
    for share in shares:
        status.put(share.places, share.status)

    runs = _joined_log(shares)
    if len(sources) > 1 or request.where or request.spec:
        names, datasets = [source.name for source in sources], joined.labels["dataset"]
        runs.append(_copy_entry(request, shares, names, datasets) | ({KEPT: kept} if kept else {}))
    with target.writing() as storage:
        manifest = _write(storage, joined, runs, shares, status)
    return Copy(target.name, manifest, status, sources, shares, unused, _share_to_resume(shares))


def _with_chosen_cells(sources: list[SourceCube], choose: Chooser) -> list[SourceCube]:
    names = listing(source.name for source in sources)
    if not any(source.chosen.any() for source in sources):
        raise InputError(f"There is nothing to copy: no run has begun in {names}.")
    for source, cells in zip(sources, choose(sources), strict=True):
        source.choose(cells)
    if givers := [source for source in sources if source.chosen.any()]:
        return givers
    raise InputError(f"There is nothing to copy: no run has asked for any of the chosen cells in {names}.")


def _write(
    storage: Storage, joined: Labels, runs: list[Run], shares: list[Share], status: NDArray[np.int8]
) -> Manifest:
    """As a run would, with one commit for each chunk of cells."""
    empty = Manifest.without_cells(layout.chunks_for(status != Status.NOT_REQUESTED), runs)
    for share in shares:  # listed beforehand, since a writer pools the causes that come after very many others
        causes = (share.source.manifest.failures[i] for i in np.unique(share.values("failure")) if i >= 0)
        empty.failures += [cause for cause in causes if cause not in empty.failures]
    writer = DraftWriter(storage, empty, runs[-1])
    begun = np.where(status < Status.SKIPPED, np.int8(Status.PENDING), status)
    keep_rows = any(ROWS in share.source.manifest.nodes for share in shares)
    positions = [np.arange(length) for length in status.shape]
    setup = RunSetup(joined.protocol, joined.labels, begun, positions, keep_rows, _skipped(shares))
    writer.begin(Inspection.of_no_cube(), setup, log_run=False)

    chunked = writer.manifest.array(storage, "status")
    sources = [Batches(share, writer.manifest) for share in shares]
    numbers = [chunked.chunk_numbers(np.unravel_index(source.share.places, status.shape))[0] for source in sources]
    for number in np.unique(np.concatenate(numbers)):
        writer.commit(chain(*(source.of(own == number) for source, own in zip(sources, numbers, strict=True))))
    writer.finish()
    return writer.manifest


def _skipped(shares: list[Share]) -> SkippedCells:
    reasons: list[SkipReason] = []
    places, codes = [], []
    for share in (share.only(share.status == Status.SKIPPED) for share in shares):
        places.append(share.places)
        codes.append(len(reasons) + share.values(SKIP_REASON))
        reasons += share.source.manifest.skip_reasons
    return SkippedCells(np.concatenate(places), np.concatenate(codes), reasons)


def _joined_log(shares: list[Share]) -> list[Run]:
    """All runs by their start, each once. The order within a source stays, even if its clock was set back."""
    log: list[Run] = []
    for run in heapq.merge(*(share.source.manifest.runs for share in shares), key=lambda run: run["started"]):
        if run not in log:
            log.append(run)
    return log


def _share_to_resume(shares: list[Share]) -> Share:
    """The first that gives pending cells, or else the first. An earlier state of another source does not count."""
    current = [
        share
        for share in shares
        if not any(share.source.manifest.runs[-1] in other.source.manifest.runs[:-1] for other in shares)
    ]
    return max(current or shares, key=lambda share: bool(np.any(share.status == Status.PENDING)))


def _copy_entry(request: CopyRequest, shares: list[Share], sources: list[str], datasets: list[Label]) -> Run:
    """An entry like that of a run, to which no cell points. As the last of the log, it is what `resume` continues."""
    latest = _share_to_resume(shares).source.manifest.runs[-1]
    fingerprints = {label["label"]: label["definition"]["fingerprint"] for label in datasets}
    if not request.spec:
        fingerprints = {name: value for name, value in latest["fingerprints"].items() if name in fingerprints}
    entry = {
        **(request.spec or {key: value for key, value in latest.items() if key not in ("begun", KEPT)}),
        "started": datetime.now(UTC).isoformat(timespec="milliseconds"),
        "versions": {"sweep": request.version},
        "fingerprints": fingerprints,
        "copy": {"sources": sources, "where": request.where},
        **({TRIMMED: True} if request.where else {}),
    }
    # A source's `[titles]` would be lost if the log has a later spec of the same name and folder.
    in_log = titles_by_spec([*_joined_log(shares), entry])
    of_sources = (item for share in shares for item in titles_by_spec(share.source.manifest.runs).items())
    if displaced := [titles for spec, titles in of_sources if not titles.items() <= in_log[spec].items()]:
        entry["copy"]["titles"] = displaced
    return entry
