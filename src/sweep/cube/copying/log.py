"""The log of runs of a copy. Its last entry is what `resume` continues."""

import heapq
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np

from sweep.cube.copying.cells import Share
from sweep.cube.manifest import TRIMMED
from sweep.schema import KEPT, Label, Status
from sweep.spec.titles import titles_by_spec

Run = dict[str, Any]


@dataclass(frozen=True)
class CopyRequest:
    """What the log says of how the copy was made."""

    version: str  # of sweep
    where: list[str]
    spec: Run | None  # the spec that chose the cells, with the keys that describe it in a run's entry
    keep_results: bool = False


def joined_log(shares: list[Share]) -> list[Run]:
    """All runs by their start, each once. The order within a source stays, even if its clock was set back."""
    log: list[Run] = []
    for run in heapq.merge(*(share.source.manifest.runs for share in shares), key=lambda run: run["started"]):
        if run not in log:
            log.append(run)
    return log


def share_to_resume(shares: list[Share]) -> Share:
    """The first that gives pending cells, or else the first. An earlier state of another source does not count."""
    current = [
        share
        for share in shares
        if not any(share.source.manifest.runs[-1] in other.source.manifest.runs[:-1] for other in shares)
    ]
    return max(current or shares, key=lambda share: bool(np.any(share.status == Status.PENDING)))


def copy_entry(request: CopyRequest, shares: list[Share], sources: list[str], datasets: list[Label]) -> Run:
    """An entry like that of a run, to which no cell points."""
    latest = share_to_resume(shares).source.manifest.runs[-1]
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
    if titles := _displaced_titles(shares, [*joined_log(shares), entry]):
        entry["copy"]["titles"] = titles
    return entry


def _displaced_titles(shares: list[Share], log: list[Run]) -> list[dict[str, Any]]:
    """The sources' `[titles]` that would be lost, as the log has a later spec of the same name and folder."""
    in_log = titles_by_spec(log)
    return [
        titles
        for share in shares
        for spec, titles in titles_by_spec(share.source.manifest.runs).items()
        if not titles.items() <= in_log[spec].items()
    ]
