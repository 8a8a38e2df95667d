"""All that sweep knows of cubes of format 1: how they are read as format 2, and how their first writer upgrades them.

Format 1 was written by two releases. The earlier wrote no digests, also when it added to a cube that had them, and
lacks some variables and the class scores. Neither stored why the planner skips a cell. In place of `diagnostics_k`
there was the mark `diagnostics_pending`, which `details_digest` covered together with the diagnostics.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Ints, Mask
from sweep.methods.distances import VECTOR_DISTANCES
from sweep.methods.hubness import ALL_DIAGNOSTICS, SPACE_DIAGNOSTICS
from sweep.methods.learners import LEARNERS
from sweep.methods.noise import NOISE_MODELS
from sweep.methods.selectors import SELECTORS
from sweep.plugins.code import Code
from sweep.plugins.opened import without_files
from sweep.schema import (
    AWAITED,
    CELL_DIGESTS,
    DIAGNOSTICS_K,
    FORMAT_VERSION,
    LIST_DIGESTS,
    NO_SUCH_SPLIT,
    SCORES_DIGEST,
    SKIP_KINDS,
    SKIP_REASON,
    Label,
    SkipReason,
    Status,
    digest_path,
    start_path,
)
from sweep.store import layout
from sweep.store.backends.base import ROOT
from sweep.store.checks import Checker, Piece, hide_diagnostics
from sweep.store.chunks import finished
from sweep.store.digests import LabelTerms, cell_digests, is_fill
from sweep.store.lists import StoredLists, pointer_paths
from sweep.store.manifest import Manifest, Publish
from sweep.store.storage import Storage

Definition = dict[str, Any]

if TYPE_CHECKING:
    import xarray as xr

_PENDING = "diagnostics_pending"
# What the release without digests gave every done cell.
_VARIABLES = ("n_train", "n_test", "n_prototypes", "n_corrupted", "noise_rate_achieved", "time_own")
_METRICS = {"classification": ("accuracy", "balanced_accuracy", "f1_macro"), "regression": ("mse", "rmse", "mae")}
_PARTS = ("test", "prediction", "prototype", "corrupted")
UNKNOWN_REASON = SkipReason("for too few rows or because it does not apply", "unknown")


def checker_for(storage: Storage, manifest: Manifest, status: NDArray[np.int8]) -> Checker:
    return (Checker if manifest.format_version == FORMAT_VERSION else _Format1)(storage, manifest, status)


def upgrade(storage: Storage, manifest: Manifest, publish: Publish) -> None:
    """Changes no file that format 1 reads, until one write of the root document makes the cube one of format 2."""
    if manifest.format_version < FORMAT_VERSION:
        manifest = _with_files_of_format_2(storage, manifest)
        publish(manifest, list(manifest.nodes))
    # A reader that ignores the root document would find this array, which no longer grows. Its metadata goes last.
    if storage.read(f"{_PENDING}/{ROOT}") is not None:
        keys = [key for key in storage.all_keys() if key.startswith(f"{_PENDING}/")]
        storage.backend.remove(sorted(keys, key=lambda key: key.endswith(ROOT)))


def _with_files_of_format_2(storage: Storage, old: Manifest) -> Manifest:
    checker = _Format1(storage, old, old.array(storage, "status").load()[0])
    pointers = checker.read([path for part in old.entries for path in pointer_paths(part)])
    for part in old.entries:
        lists = checker.lists(part, pointers.places, {path: pointers.values[path] for path in pointer_paths(part)})
        lacking = np.flatnonzero((lists.digests == 0) & ~lists.mismatched & ~pointers.mismatched[lists.rows])
        pointers.values[digest_path(part)][lists.rows[lacking]] = lists.digests_of(lacking)

    new = checker.manifest  # whose reasons for skipping grow as the cells are read
    changed = {*CELL_DIGESTS, *LIST_DIGESTS, SKIP_REASON, *SPACE_DIAGNOSTICS}
    paths = [path for path in new.cell_arrays if path in changed or path not in old.nodes]
    new.nodes |= {path: layout.with_other_names(new.nodes[path]) for path in paths if path in old.nodes}
    label_terms = LabelTerms(new)
    for piece in checker.pieces(new.cell_arrays):
        rows = np.searchsorted(pointers.places, piece.places)
        values = piece.values | {digest_path(part): pointers.values[digest_path(part)][rows] for part in old.entries}
        terms = label_terms.of(piece.cells) + (piece.damaged | piece.mismatched)  # so that damage stays damage
        values |= {digest: cell_digests(new, digest, terms, values) for digest in CELL_DIGESTS}
        for array in (new.array(storage, path) for path in paths):
            array.write_only(piece.index, piece.offsets, values.get(array.path, array.fill))
    return replace(new, format_version=FORMAT_VERSION)


class _Format1(Checker):
    """Checks the files by the rules of format 1, and gives the values of format 2."""

    def __init__(self, storage: Storage, manifest: Manifest, status: NDArray[np.int8]) -> None:
        # The cube as it was when the release with digests last began a run.
        basis = manifest.nodes.get(SCORES_DIGEST, {}).get("attributes", {}).get("basis", {})
        recorded = basis.get("revisions", {})
        super().__init__(storage, _with_recorded_revisions(manifest, recorded), status)
        self._n_runs_with_digests = basis.get("n_runs", 0)
        # Otherwise the earlier release wrote last, which leaves no trace of which cells it skipped or asked for.
        self._is_up_to_date = self._n_runs_with_digests == len(manifest.runs) and recorded == _revisions(manifest)
        self.manifest = manifest.with_labels(manifest.labels, keep_rows=False)
        self.manifest.n_requested = basis["n_requested"] if self._is_up_to_date else 0

    def lists(self, part: str, places: Ints, pointers: Mapping[str, NDArray[Any]]) -> StoredLists:
        """The release without digests shared no entries between datasets or splits."""
        lists = super().lists(part, places, pointers)
        if (filled := lists.counts > 0).any() and not lists.digests.all():
            starts, splits = lists.starts[filled], lists.places[filled] // math.prod(self.manifest.shape[2:])
            # A group of overlapping lists begins where all earlier lists have ended.
            reach = np.maximum.accumulate(starts + lists.counts[filled])
            begins = np.flatnonzero(np.append(True, starts[1:] >= reach[:-1]))
            mixed = np.minimum.reduceat(splits, begins) != np.maximum.reduceat(splits, begins)
            lists.mismatched[filled] = np.repeat(mixed, np.diff(begins, append=len(starts)))
            lists.mismatched &= lists.digests == 0
        return lists

    def _paths_to_read(self, wanted: Collection[str]) -> list[str]:
        wanted = {*wanted, *(plain for name, plain in SPACE_DIAGNOSTICS.items() if name in wanted)}
        if not wanted.isdisjoint([*ALL_DIAGNOSTICS, DIAGNOSTICS_K]):
            wanted.add(_PENDING)
        return super()._paths_to_read(wanted)

    def _have_values(self, path: str, status: NDArray[np.int8]) -> Mask:
        return super()._have_values(path, status) if self._is_up_to_date else finished(status)

    def _check(self, piece: Piece, has_digests: Mask | bool = True) -> None:
        values, labels = piece.values, self.manifest.labels
        awaited = values.get(_PENDING, np.zeros(len(piece.places))) == 1
        hide_diagnostics(values, awaited)
        has_digests = self._have_values(SCORES_DIGEST, values["status"]) & (values["run"] < self._n_runs_with_digests)
        super()._check(piece, has_digests)
        if (undigested := finished(values["status"]) & ~has_digests).any():
            piece.mismatched |= undigested & self._is_implausible(piece)

        # From here on the values are those of format 2.
        ks = np.array([label["coordinates"].get("hubness_k", 0) for label in labels["dataset"]])[piece.cells[0]]
        done = values["status"] == Status.DONE
        values[DIAGNOSTICS_K] = np.where(done, np.where(awaited, AWAITED, ks), -1).astype(np.int32)
        has_no_space = np.array(list(map(_has_no_space, labels["algorithm"])))[piece.cells[3]]
        for name, plain in SPACE_DIAGNOSTICS.items():
            if plain in values:
                own = values.get(name, np.nan)
                values[name] = np.where(np.isnan(own) & has_no_space, values[plain], own)
        codes = values.setdefault(SKIP_REASON, np.full(len(done), -1, np.int32))
        if (lacking := (values["status"] == Status.SKIPPED) & (codes < 0)).any():
            likely = _likely_reasons(self.manifest, self.status, piece.places[lacking])
            codes[lacking] = self.manifest.skip_codes(*likely)

    def _is_implausible(self, piece: Piece) -> Mask:
        """Cells that lack something that the release without digests would have written."""
        values, manifest, (dataset, _, _, algorithm, _) = piece.values, self.stored, piece.cells
        datasets, algorithms = manifest.labels["dataset"], manifest.labels["algorithm"]
        done, run = values["status"] == Status.DONE, values["run"].clip(0, len(manifest.runs) - 1)
        could_compute = [
            [
                entry["fingerprints"].get(label["label"]) == label["definition"]["fingerprint"]
                and entry["spec"].get("seed", 0) == manifest.protocol["definition"]["seed"]
                for entry in manifest.runs
            ]
            for label in datasets
        ]
        wrong = ~np.array(could_compute)[dataset, run]
        tasks = np.array([label["coordinates"]["task"] for label in datasets])
        for task, metrics in _METRICS.items():
            for path in values.keys() & {*_VARIABLES, *metrics}:
                wrong |= done & (tasks == task)[dataset] & is_fill(values[path], manifest.nodes[path]["fill_value"])
        if "tuned" in values:
            is_tuned = np.array(["tune" in label["coordinates"] for label in algorithms])[algorithm]
            wrong |= done & is_tuned & (values["tuned"] == -1)
        if (failure := values.get("failure")) is not None:
            wrong |= np.where(done, failure >= 0, (failure < 0) | (failure >= len(manifest.failures)))
        kept_rows = np.array([bool(entry["spec"].get("predictions", True)) for entry in manifest.runs])[run]
        for path in values.keys() & set(map(start_path, _PARTS)):
            wrong |= done & (kept_rows != (values[path] >= 0))
        if (starts := values.get(start_path("score"))) is not None:
            gives_scores = np.array([label["coordinates"]["learner"] in LEARNERS for label in algorithms])[algorithm]
            wrong |= done & kept_rows & (starts < 0) & (tasks == "classification")[dataset] & gives_scores
        return np.asarray(wrong)


def _has_no_space(algorithm: Label) -> bool:
    """Whether its own diagnostics are the dataset's. Under these filters, they are of the rows that are kept."""
    return "space" not in algorithm["definition"] and algorithm["coordinates"].get("filter") not in ("sample", "clean")


def _revisions(manifest: Manifest) -> dict[str, Any]:
    by_label = {
        dimension: {label["label"]: without_files(label["revisions"]) for label in manifest.labels[dimension]}
        for dimension in ("dataset", "algorithm", "noise")
    }
    return {"protocol": manifest.protocol.get("revisions", {}), **by_label}


def _with_recorded_revisions(manifest: Manifest, recorded: dict[str, Any]) -> Manifest:
    """The release without digests adds and drops revisions under cells that it keeps. Only a changed one counts."""

    def as_recorded(label: Any, before: dict[str, Any] | None) -> Any:
        now = label.get("revisions", {})
        return label if before is None else label | {"revisions": {key: now.get(key, before[key]) for key in before}}

    labels = {
        axis: [as_recorded(label, recorded.get(axis, {}).get(label["label"])) for label in along]
        for axis, along in manifest.labels.items()
    }
    return replace(manifest, protocol=as_recorded(manifest.protocol, recorded.get("protocol")), labels=labels)


def without_unchanged_modules(label: Label, codes: Sequence[Code]) -> Label:
    """Both releases hashed a user's modules whole. If those are as they were, so is what the label uses of them."""
    unchanged = {(code.path, code.fingerprint.of_whole_files) for code in codes}
    return {**label, "revisions": dict(item for item in label["revisions"].items() if item not in unchanged)}


def noises_without_rate(noises: list[Label]) -> list[str]:
    """Both releases stored the rate 0 for a function that takes none. A label spells every real rate."""
    return [
        label["label"]
        for label in noises
        if label["coordinates"]["noise_rate"] == 0
        and label["definition"]["model"] != "none"
        and "0" not in label["label"].split("-")
    ]


def upgraded_dataset(cube: "xr.Dataset") -> "xr.Dataset":
    """With the diagnostics of today, if plain xarray has read it from a store of format 1. It may be cut down."""
    if cube.attrs.get("format_version") == FORMAT_VERSION or DIAGNOSTICS_K in cube:
        return cube
    added = {DIAGNOSTICS_K: cube[_PENDING] * AWAITED} if _PENDING in cube else {}
    without_space = [label["label"] for label in cube.attrs["labels"]["algorithm"] if _has_no_space(label)]
    for name, plain in SPACE_DIAGNOSTICS.items():
        if plain in cube:
            values = cube[plain].where(cube["algorithm"].isin(without_space))
            added[name] = cube[name].fillna(values) if name in cube else values
    return cube.assign(added)


def _likely_reasons(manifest: Manifest, status: NDArray[np.int8], places: Ints) -> tuple[list[SkipReason], Ints]:
    """Why the planner skipped the cells at `places`, as far as their labels and the cells around them tell.

    Returns some reasons, and each cell's position among them.
    """
    labels, numbers = manifest.labels, {SkipReason("there are too few rows", "size"): 0}
    algorithms, is_given = labels["algorithm"], manifest.protocol["definition"]["kind"] == "given"
    is_partial = np.array([label["label"] != 1 for label in labels["ratio"]])
    codes, per_dataset = np.zeros(len(places), np.int64), math.prod(status.shape[1:])
    for i in np.unique(places // per_dataset):
        own, dataset = slice(*np.searchsorted(places, [i * per_dataset, (i + 1) * per_dataset])), labels["dataset"][i]
        split, ratio, algorithm, noise = np.unravel_index(places[own] % per_dataset, status.shape[1:])
        ran = status[i] < Status.SKIPPED
        folds = dataset["definition"].get("given_folds", ["r0-f0"])  # a test file is the only fold
        # The cells that a rule is for, their labels' positions on one axis, and what it says of each such label.
        rules: list[tuple[Any, Ints, list[SkipReason | None]]] = [
            (is_given, split, [None if label["label"] in folds else NO_SUCH_SPLIT for label in labels["split"]]),
            (is_partial[ratio], algorithm, [_why_ratio_one(label["definition"]) for label in algorithms]),
            (~ran.any((0, 1, 3))[algorithm], algorithm, [_why_no_algorithm(label, dataset) for label in algorithms]),
            (~ran.any((0, 1, 2))[noise], noise, [_why_no_noise(one, dataset, ran.any()) for one in labels["noise"]]),
            (~ran.any((0, 3))[ratio, algorithm], algorithm, [_why_unknown(label, dataset) for label in algorithms]),
        ]
        best = np.full(len(split), np.inf)
        for holds, positions, reasons in rules:
            ranks = np.array([SKIP_KINDS.index(one.kind) if one else np.inf for one in reasons])[positions]
            coded = np.array([numbers.setdefault(one, len(numbers)) if one else 0 for one in reasons])[positions]
            first = holds & (ranks < best)
            codes[own][first], best[first] = coded[first], ranks[first]
    return list(numbers), codes


def _why_ratio_one(algorithm: Definition) -> SkipReason | None:
    selector = SELECTORS.get(algorithm["selector"])
    return SkipReason.at_ratio_one(algorithm["selector"]) if selector and not selector.runs_at(0.5) else None


def _why_no_noise(noise: Label, dataset: Label, others_ran: np.bool_) -> SkipReason | None:
    """For a setting that ran in no cell of the dataset."""
    name = noise["definition"]["model"]
    if (model := NOISE_MODELS.get(name)) and dataset["coordinates"]["task"] not in model.tasks:
        return SkipReason.for_task(name, model.tasks[0])
    return SkipReason(f"{name} does not apply", "noise" if model else "task") if others_ran else None


def _why_no_algorithm(label: Label, dataset: Label) -> SkipReason | None:
    """For one that ran in no cell of the dataset."""
    algorithm = label["definition"]
    stages: list[tuple[Any, ...]] = [
        (SELECTORS, *algorithm.get("filter", (None, None))),
        (SELECTORS, algorithm.get("selector"), algorithm.get("selector_params")),
        (LEARNERS, algorithm.get("learner"), algorithm.get("params")),
    ]
    for family, name, given in (stage for stage in stages if stage[1] in stage[0]):
        if dataset["coordinates"]["task"] not in (tasks := family[name].tasks_with(family[name].defaults | given)):
            return SkipReason.for_task(name, tasks[0])
    if dataset["definition"].get("only_sparse"):
        return SkipReason("for want of dense inputs, which would be too large, or because it does not apply", "unknown")
    return UNKNOWN_REASON if algorithm.get("space") or "tune" in algorithm else None


def _why_unknown(algorithm: Label, dataset: Label) -> SkipReason | None:
    """The labels do not show what a user's own method, or one without vectors, can do."""
    named = algorithm["coordinates"]
    is_built_in = named["learner"] in LEARNERS and {named["selector"], named.get("filter", "none")} <= SELECTORS.keys()
    return None if is_built_in and dataset["definition"]["distance"] in VECTOR_DISTANCES else UNKNOWN_REASON
