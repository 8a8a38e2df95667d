"""Loading the cells' values, and finding those whose files are damaged or of different moments."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Ints, Mask
from sweep.cube.chunks import Region, StoredArray, finished, finished_or_skipped
from sweep.cube.integrity.cell_digests import LabelTerms, basis_of, cell_digests, covered, is_up_to_date
from sweep.cube.integrity.hashing import is_fill
from sweep.cube.integrity.list_digests import pointer_paths
from sweep.cube.manifest import Manifest
from sweep.cube.storage import Storage
from sweep.errors import counted
from sweep.methods.hubness import ALL_DIAGNOSTICS
from sweep.methods.learners import LEARNERS
from sweep.schema import (
    CELL_DIGESTS,
    DIAGNOSTICS_PENDING,
    DIMENSIONS,
    SCORES_DIGEST,
    SKIP_REASON,
    Status,
    digest_path,
    entry_counts,
    start_path,
)
from sweep.sparse_cells import cell_array, is_sparse

_CAUSE = "as in a copy made during a run"
STALE_STATUS = f"`status` lacks cells that a run asked for, {_CAUSE}"

# What the versions without digests gave every done cell. These lists do not grow with the schema.
_OLD_VARIABLES = ("n_train", "n_test", "n_prototypes", "n_corrupted", "noise_rate_achieved", "time_own")
_OLD_METRICS = {"classification": ("accuracy", "balanced_accuracy", "f1_macro"), "regression": ("mse", "rmse", "mae")}
_OLD_PARTS = ("test", "prediction", "prototype", "corrupted")


@dataclass
class CheckedCells:
    values: dict[str, NDArray[Any]]  # unfinished cells may hold half of a commit, and read as the fill value
    damaged_keys: list[str]  # of missing or corrupt chunks
    damaged: Mask  # has a value in one of those
    mismatched: Mask  # its files do not belong together
    undigested: Mask  # finished by a version that writes no digests


def check_cells(
    storage: Storage,
    manifest: Manifest,
    status: NDArray[np.int8],
    wanted: Iterable[str],
    returned: Iterable[str] = (),
    every_chunk: bool = False,
) -> CheckedCells:
    """Check the `wanted` arrays with all that share a digest, one chunk of cells at a time to bound the memory.

    `manifest` must be read after `status`, so that it knows the lists and causes of the last commit. Chunks without
    a finished or skipped cell are read only with `every_chunk`.
    """
    arrays = {path: manifest.array(storage, path) for path in _paths_to_read(manifest, wanted)}
    label_terms, with_values = LabelTerms(manifest), finished(status)
    # A version without digests leaves no trace of which cells it skipped.
    with_digests = finished_or_skipped(status) if is_up_to_date(manifest) else with_values
    expected = {path: with_digests if path in (*CELL_DIGESTS, SKIP_REASON) else with_values for path in arrays}
    gathering = _SparseValues if has_few_cells(status) else _DenseValues
    whole = gathering({path: arrays[path] for path in returned})
    damaged, mismatched, undigested = (np.zeros(status.shape, bool) for _ in range(3))
    damaged_keys: dict[str, dict[str, None]] = {path: {} for path in arrays}

    def load(region: Region, path: str) -> NDArray[Any]:
        values, lost = arrays[path].load(expected[path], region)
        for chunk in lost:
            damaged_keys[path][chunk.key] = None
            damaged[chunk.region][expected[path][chunk.region]] = True
        return values

    for chunk in manifest.array(storage, "status").chunks():
        if not every_chunk and not with_digests[chunk.region].any():
            continue
        region = _around(with_digests, chunk.region)
        values = {"status": status[region]}
        values |= zip(arrays, storage.each(partial(load, region), arrays), strict=True)
        if DIAGNOSTICS_PENDING in values and (pending := values[DIAGNOSTICS_PENDING] == 1).any():
            for path in values.keys() & set(ALL_DIAGNOSTICS):
                values[path][pending] = np.nan
        whole.add(region, with_digests[region], values)
        # Only what is true is written, as the masks take no memory until then.
        without_digests = values["run"] >= basis_of(manifest)["n_runs"]
        undigested[region][without_digests] = True
        digested = with_digests[region] & ~without_digests
        mismatched[region][_mismatched(manifest, label_terms, region, values, digested)] = True
    lost_keys = [key for keys in damaged_keys.values() for key in keys]
    return CheckedCells(whole.arrays(), lost_keys, damaged, mismatched, undigested)


def has_few_cells(status: NDArray[np.int8]) -> bool:
    """Whether so few of a cube's crossings were requested that its variables are held as `SparseCells`."""
    return is_sparse(status.shape, int(np.count_nonzero(status != Status.NOT_REQUESTED)))


def compact_status(status: NDArray[np.int8]) -> NDArray[np.int8]:
    """Sparse if the cube has few cells."""
    if not has_few_cells(status):
        return status
    requested = np.flatnonzero(status != Status.NOT_REQUESTED)
    return cell_array(status.shape, requested, status.take(requested), Status.NOT_REQUESTED)


def _around(cells: Mask, region: Region) -> Region:
    """The smallest part of a region that has all its cells; its first corner if it has none."""
    inside, spans = cells[region], []
    if inside.all():
        return region
    for axis, span in enumerate(region):
        used = np.flatnonzero(np.moveaxis(inside, axis, 0).reshape(inside.shape[axis], -1).any(axis=1)).tolist() or [0]
        spans.append(slice(span.start + used[0], span.start + used[-1] + 1))
    return tuple(spans)


class _DenseValues:
    """Whole arrays, put together from regions."""

    def __init__(self, stored: Mapping[str, StoredArray]) -> None:
        self._arrays = {path: np.full(array.shape, array.fill, array.dtype) for path, array in stored.items()}

    def add(self, region: Region, cells: Mask, values: Mapping[str, NDArray[Any]]) -> None:
        for path, array in self._arrays.items():
            array[region] = values[path]

    def arrays(self) -> dict[str, NDArray[Any]]:
        return self._arrays


class _SparseValues:
    """The same, of the given cells of each region alone."""

    def __init__(self, stored: Mapping[str, StoredArray]) -> None:
        self._stored, self._indices = stored, [np.empty((len(DIMENSIONS), 0), np.int64)]
        self._pieces = {path: [np.empty(0, array.dtype)] for path, array in stored.items()}

    def add(self, region: Region, cells: Mask, values: Mapping[str, NDArray[Any]]) -> None:
        within = np.nonzero(cells)
        self._indices.append(np.array([index + span.start for index, span in zip(within, region, strict=True)]))
        for path, pieces in self._pieces.items():
            pieces.append(values[path][within])

    def arrays(self) -> dict[str, NDArray[Any]]:
        indices, arrays = tuple(np.concatenate(self._indices, axis=1)), {}
        for path, array in self._stored.items():
            positions = np.asarray(np.ravel_multi_index(indices, array.shape))
            arrays[path] = cell_array(array.shape, positions, np.concatenate(self._pieces[path]), array.fill)
        return arrays


def _paths_to_read(manifest: Manifest, wanted: Iterable[str]) -> list[str]:
    paths = {"run", "failure", *wanted}
    if not paths.isdisjoint(ALL_DIAGNOSTICS):
        paths.add(DIAGNOSTICS_PENDING)
    for part in manifest.entries:
        if start_path(part) in paths:
            paths.update(pointer_paths(manifest, part))
    for digest in CELL_DIGESTS:
        if digest in manifest.nodes and (digest == SCORES_DIGEST or not paths.isdisjoint(covered(manifest, digest))):
            paths.update([digest, *covered(manifest, digest)])
    return [path for path in manifest.cell_arrays if path in paths]


def _mismatched(
    manifest: Manifest, label_terms: LabelTerms, region: Region, values: dict[str, NDArray[Any]], digested: Mask
) -> Mask:
    """The cells of a region whose `values` do not belong together."""
    status = values["status"]
    begun = [i for i, run in enumerate(manifest.runs) if run.get("begun", True)]
    wrong = finished(status) & ~np.isin(values["run"], begun)
    if (undigested := finished(status) & ~digested).any():
        wrong |= undigested & _implausible(manifest, region, values)
    if digested.any():
        terms = label_terms.of(np.ogrid[region])
        for digest in CELL_DIGESTS.keys() & values.keys():
            wrong |= digested & (values[digest] != cell_digests(manifest, digest, terms, values))
    for part, length in manifest.entries.items():
        if start_path(part) in values:
            starts = values[start_path(part)]
            counts = entry_counts(part, values, manifest.labels["dataset"][region[0]])
            outside = (starts >= 0) & ((counts < 0) | (starts + counts > length))
            unpaired = digested & ((starts >= 0) != (values.get(digest_path(part), 0) != 0))
            wrong |= (status == Status.DONE) & (outside | unpaired)
    return np.asarray(wrong)


def _implausible(manifest: Manifest, region: Region, values: dict[str, NDArray[Any]]) -> Mask:
    """Cells that lack something that a version without digests would have written."""
    done = values["status"] == Status.DONE
    datasets, run = manifest.labels["dataset"][region[0]], values["run"].clip(0, len(manifest.runs) - 1)
    seed = manifest.protocol["definition"]["seed"]
    wrong = np.zeros(done.shape, bool)
    for i, dataset in enumerate(datasets):
        name, fingerprint = dataset["label"], dataset["definition"]["fingerprint"]
        could_compute = [
            entry["fingerprints"].get(name) == fingerprint and entry["spec"].get("seed", 0) == seed
            for entry in manifest.runs
        ]
        wrong[i] = ~np.array(could_compute)[run[i]]
        for path in values.keys() & {*_OLD_VARIABLES, *_OLD_METRICS[dataset["coordinates"]["task"]]}:
            wrong[i] |= done[i] & is_fill(values[path][i], manifest.nodes[path]["fill_value"])
    if "tuned" in values:
        is_tuned = np.array(["tune" in label["coordinates"] for label in manifest.labels["algorithm"][region[3]]])
        wrong |= done & is_tuned[:, None] & (values["tuned"] == -1)
    if "failure" in values:
        failure = values["failure"]
        wrong |= np.where(done, failure >= 0, (failure < 0) | (failure >= len(manifest.failures)))
    kept_rows = np.array([bool(entry["spec"].get("predictions", True)) for entry in manifest.runs])[run]
    for path in values.keys() & set(map(start_path, _OLD_PARTS)):
        wrong |= done & (kept_rows != (values[path] >= 0))
    if (starts := values.get(start_path("score"))) is not None:
        has_classes = np.array([dataset["coordinates"]["task"] == "classification" for dataset in datasets])
        algorithms = manifest.labels["algorithm"][region[3]]
        gives_scores = np.array([label["coordinates"]["learner"] in LEARNERS for label in algorithms])
        wrong |= done & kept_rows & (starts < 0) & has_classes[:, None, None, None, None] & gives_scores[:, None]
    return wrong


def lacks_requests(manifest: Manifest, status: NDArray[np.int8]) -> bool:
    """A cell that was asked for never turns back, so `status` is older than the root document if it has fewer."""
    n_requested = np.count_nonzero(status != Status.NOT_REQUESTED)
    return is_up_to_date(manifest) and bool(n_requested < basis_of(manifest)["n_requested"])


def describe_mismatch(manifest: Manifest, cells: Ints) -> str:
    """`cells` are flat positions."""
    place = zip(DIMENSIONS, np.unravel_index(cells.min(), manifest.shape), strict=True)
    first = "/".join(str(manifest.labels[dimension][i]["label"]) for dimension, i in place)
    more = ", ..." if len(cells) > 1 else ""
    return f"the files of {counted(len(cells), 'cell')} ({first}{more}) do not belong together, {_CAUSE}"
