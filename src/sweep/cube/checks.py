"""Finding cells whose files are each intact but of different moments, as in a copy made during a run."""

import threading
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Ints, Mask
from sweep.cube import digests, hashing
from sweep.cube.chunks import Loaded, StoredArray, finished
from sweep.cube.manifest import Manifest
from sweep.cube.row_lists import Pointers
from sweep.cube.storage import Storage
from sweep.errors import counted
from sweep.metrics import METRICS
from sweep.schema import (
    CELL_DIGESTS,
    DIMENSIONS,
    PARTS,
    ROWS,
    SCORES_DIGEST,
    Status,
    count_variable,
    entry_counts,
)

_ALWAYS_SET = ("n_train", "n_test", "n_prototypes", "n_corrupted", "noise_rate_achieved", "time_own")
_CAUSE = "as in a copy made during a run"
STALE_STATUS = f"`status` lacks cells that a run asked for, {_CAUSE}"


class CellChecks:
    """Checks the `wanted` arrays. `load` each array in `paths`, from any thread, and then ask for `mismatched`."""

    def __init__(self, manifest: Manifest, status: NDArray[np.int8], wanted: Iterable[str]) -> None:
        self._manifest, self._status = manifest, status
        self._finished, self._done = finished(status), status == Status.DONE
        # A version without digests leaves no trace of which cells it skipped.
        self._skipped = (status == Status.SKIPPED) & digests.is_up_to_date(manifest)
        paths = {"run", "failure", *wanted}
        self.parts = [part for part in PARTS if f"{ROWS}/{part}_start" in paths & manifest.nodes.keys()]
        self._kept_paths = {"run", "failure", *CELL_DIGESTS}
        for part in self.parts:
            paths |= {count_variable(part), f"{ROWS}/{part}_digest"}
            self._kept_paths |= {count_variable(part), f"{ROWS}/{part}_start", f"{ROWS}/{part}_digest"}
        self._covers = {
            digest: digests.covered(manifest, digest)
            for digest in CELL_DIGESTS
            if digest in manifest.nodes
            if digest == SCORES_DIGEST or not paths.isdisjoint(digests.covered(manifest, digest))
        }
        paths = paths.union(self._covers, *self._covers.values())
        self.paths = [path for path in manifest.cell_arrays if path in paths]
        self._kept: dict[str, NDArray[Any]] = {}
        self._sums = {digest: np.zeros(status.shape, np.uint32) for digest in self._covers}
        self._incomplete = np.zeros(status.shape, bool)
        self._lock = threading.Lock()

    def expected(self, path: str) -> Mask:
        """The cells that have a value in an array."""
        return self._finished | self._skipped if path in CELL_DIGESTS else self._finished

    def load(self, storage: Storage, path: str) -> Loaded:
        """The values of the `expected` cells. The others may hold half of a commit, and read as the fill value."""
        array, expected = StoredArray(storage, path, self._manifest.nodes[path]), self.expected(path)
        loaded = array.load(expected)
        if not expected.all():
            np.putmask(loaded.values, ~expected, array.fill)
        self._add(path, loaded.values)
        return loaded

    def _add(self, path: str, values: NDArray[Any]) -> None:
        if path in self._kept_paths:
            self._kept[path] = values
        for digest, covers in self._covers.items():
            # The causes of failures are looked up last, in a table that a live run extends.
            if path in covers and path != "failure":
                terms = digests.terms(self._manifest, path, values)
                with self._lock:
                    self._sums[digest] += terms
        if (due := self._cells_due(path)) is not None:
            absent = due & hashing.is_fill(values, self._manifest.nodes[path]["fill_value"])
            with self._lock:
                self._incomplete |= absent

    def _cells_due(self, path: str) -> Mask | None:
        """The cells that every version gives a value in an array. None if digests leave no need to ask."""
        labels = self._manifest.labels
        if digests.basis_of(self._manifest)["n_runs"] == len(self._manifest.runs):
            return None
        if path in METRICS and path != "r2":
            of_task = [point["coordinates"]["task"] == METRICS[path].task for point in labels["dataset"]]
            return np.asarray(self._done & np.array(of_task, bool).reshape(-1, 1, 1, 1, 1))
        if path == "tuned":
            tuned = ["tune" in point["coordinates"] for point in labels["algorithm"]]
            return np.asarray(self._done & np.array(tuned, bool).reshape(-1, 1))
        return self._done if path in _ALWAYS_SET else None

    def mismatched(self, latest: Manifest) -> Mask:
        """`latest` is a root document of the same run that was read after `status`."""
        run = self._kept["run"]
        unbegun = [i for i, entry in enumerate(latest.runs) if not entry.get("begun", True)]
        wrong = self._finished & ((run < 0) | (run >= len(latest.runs)) | np.isin(run, unbegun))
        older = self.without_digests()
        if older.any():
            wrong |= older & self._implausible(latest)
        checked = (self._finished & ~older) | self._skipped
        if self._covers and checked.any():
            common = digests.Meaning(latest).of_all()
            common += digests.terms(latest, "status", self._status) + digests.terms(latest, "run", run)
            for digest, covers in self._covers.items():
                total = common + self._sums[digest]
                if "failure" in covers:
                    total += digests.terms(latest, "failure", self._kept["failure"])
                wrong |= checked & (total != self._kept[digest])
        for part in self.parts:
            starts, ends = self._span(part)
            wrong |= self._done & (starts >= 0) & ((ends < starts) | (ends > (latest.entries or {})[part]))
            wrong |= self._done & ~older & ((starts >= 0) != (self._list_digests(part) != 0))
        return np.asarray(wrong)

    def without_digests(self) -> Mask:
        """The finished cells of runs by a version that writes none."""
        return np.asarray(self._kept["run"] >= digests.basis_of(self._manifest)["n_runs"])

    def _implausible(self, latest: Manifest) -> Mask:
        """What can be said of cells without digests."""
        run = self._kept["run"].clip(0, len(latest.runs) - 1)
        datasets = latest.labels["dataset"]
        seed = latest.protocol["definition"]["seed"]
        could_compute = np.array(
            [
                [entry["fingerprints"].get(point["label"]) == point["definition"]["fingerprint"] for point in datasets]
                for entry in latest.runs
            ]
        )
        could_compute[[entry["spec"].get("seed", 0) != seed for entry in latest.runs]] = False
        wrong = self._incomplete | ~could_compute[run, np.arange(len(datasets)).reshape(-1, 1, 1, 1, 1)]
        if "failure" in self._kept:
            failure = self._kept["failure"]
            wrong |= np.where(self._done, failure >= 0, (failure < 0) | (failure >= len(latest.failures)))
        kept_rows = np.array([bool(entry["spec"].get("predictions", True)) for entry in latest.runs])[run]
        for part in self.parts:
            if part != "score":  # which not every learner gives
                wrong |= self._done & (kept_rows != (self._span(part)[0] >= 0))
        return np.asarray(wrong)

    def _span(self, part: str) -> tuple[Ints, Ints]:
        starts = self._kept[f"{ROWS}/{part}_start"]
        return starts, starts + entry_counts(part, self._kept, self._manifest.labels["dataset"])

    def _list_digests(self, part: str) -> hashing.Digests:
        stored = self._kept.get(f"{ROWS}/{part}_digest")
        return np.zeros(self._status.shape, np.uint32) if stored is None else stored

    def pointers(self, part: str, among: Mask | bool = True) -> Pointers:
        starts, ends = self._span(part)
        kept = among & self._done & (starts >= 0)
        expected = np.where(self.without_digests()[kept], 0, self._list_digests(part)[kept])
        return Pointers(np.flatnonzero(kept), starts[kept], ends[kept], expected)


def lacks_requests(manifest: Manifest, status: NDArray[np.int8]) -> bool:
    """A cell that was asked for never turns back, so `status` is older than the root document if it has fewer."""
    n_requested = np.count_nonzero(status != Status.NOT_REQUESTED)
    return digests.is_up_to_date(manifest) and bool(n_requested < digests.basis_of(manifest)["n_requested"])


def describe_mismatch(manifest: Manifest, cells: Ints) -> str:
    """`cells` are flat positions."""
    place = zip(DIMENSIONS, np.unravel_index(cells[0], manifest.shape), strict=True)
    first = "/".join(str(manifest.labels[dimension][i]["label"]) for dimension, i in place)
    more = ", ..." if len(cells) > 1 else ""
    return f"the files of {counted(len(cells), 'cell')} ({first}{more}) do not belong together, {_CAUSE}"
