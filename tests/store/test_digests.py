"""What a digest depends on, and how cells keep theirs while the cube changes around them."""

import copy
import hashlib
import json
import struct
from contextlib import closing
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import zarr

import sweep
from sweep.execution.planning import make_plan
from sweep.schema import DIMENSIONS, LIST_DIGESTS, PARTS, Status, digest_path, start_path
from sweep.store import inspection, lists
from sweep.store.inspection import inspect_cube
from sweep.store.manifest import read_manifest
from sweep.store.storage import Storage
from sweep.store.writer import Writer
from tests.store.harness import TINY, Sweep, done_cells
from tests.store.moments import cube_files, laid_out, recording, without_digests

pytestmark = pytest.mark.usefixtures("small_chunks")

STORE = "cube.zarr"
WORD = 2**64
BOTH_TASKS = [*TINY["datasets"], {"path": "sizes.csv", "target": "size"}]


def key(value):
    return int.from_bytes(hashlib.sha256(json.dumps(value, sort_keys=True).encode()).digest()[:8], "little")


def scramble(word):
    word %= WORD
    word = (word ^ word >> 32) * 0xBF58476D1CE4E5B9 % WORD
    return (word ^ word >> 29) * 0x94D049BB133111EB % WORD >> 32


def bits(value):
    return int.from_bytes(struct.pack("<" + value.dtype.char, value), "little")


def test_stored_digests_follow_their_definition_one_cell_at_a_time():
    """Cubes on disk rely on this arithmetic, so it is written out a second time and may never change."""
    Sweep(splits=TINY["splits"] | {"repeats": 5}).run(STORE)
    group = zarr.open_group(STORE, mode="r")
    arrays = {path: node[...] for path, node in group.members(max_depth=1) if isinstance(node, zarr.Array)}
    root, (run,) = group.attrs, group.attrs["runs"]
    for cell in np.ndindex(arrays["status"].shape):
        for part, names in PARTS.items():
            if arrays[start_path(part)][cell] < 0:
                assert part in ("suspicion", "log") and arrays[digest_path(part)][cell] == 0
                continue
            count = {"prototype": "n_prototypes", "corrupted": "n_corrupted"}.get(part, "n_test")
            start, length = arrays[f"rows/{part}_start"][cell], arrays[count][cell] * (3 if part == "score" else 1)
            total = 0
            for name in names:
                words = map(bits, arrays[f"rows/{name}"][start : start + length])
                weighted = sum((word ^ word >> 32) * 0x9E3779B97F4A7C15**i for i, word in enumerate(words))
                total += scramble(weighted + key(name))
            assert arrays[f"rows/{part}_digest"][cell] == total % 2**32 | 1
        meaning = key(["protocol", root["protocol"]["definition"], root["protocol"]["revisions"]])
        for dimension, i in zip(DIMENSIONS, cell, strict=True):
            point = root["labels"][dimension][i]
            definition = {name: value for name, value in point["definition"].items() if name != "classes"}
            label = 1 if point["label"] == 1 else point["label"]
            meaning += key([[dimension, label], definition, point["revisions"]])
        common = sum(map(scramble, [meaning, key(["status", 1])]))
        of_run = scramble(key(["run", [run["started"], run["name"]]]))
        for digest, own in {"scores_digest": of_run, "details_digest": of_run, "diagnostics_digest": 0}.items():
            values = {path: arrays[path][cell] for path in group[digest].attrs["covers"]}
            present = {path: v for path, v in values.items() if not np.isnan(v) and v != group[path].fill_value}
            total = common + own + sum(scramble(bits(value) + key(path)) for path, value in present.items())
            assert arrays[digest][cell] == total % 2**32


def test_every_value_of_a_cell_is_in_a_digest():
    manifest = read_manifest(Storage(Sweep().run(STORE)))
    digests = ("scores_digest", "details_digest", "diagnostics_digest")
    covered = [path for digest in digests for path in manifest.nodes[digest]["attributes"]["covers"]]
    pointers = [start_path(part) for part in PARTS]
    assert sorted([*covered, *digests, *pointers, "run"]) == sorted(manifest.cell_arrays)


def test_digests_do_not_depend_on_positions(tiny):
    forward = Sweep(algorithms=[{"learner": "knn", "k": [1, 3]}])
    backward = Sweep(algorithms=[{"learner": "knn", "k": [3, 1]}])
    backward.entry["started"] = forward.entry["started"]
    forward.run("forward.zarr")
    with backward.begun("backward.zarr") as (writer, results):
        writer.commit(results[::-1])
    one, other = (zarr.open_group(store, mode="r") for store in ("forward.zarr", "backward.zarr"))
    for path in ("scores_digest", "details_digest", *LIST_DIGESTS):
        assert one[path][...].all() == ("suspicion" not in path and "log" not in path)
        np.testing.assert_array_equal(one[path][...], other[path][...][:, :, :, ::-1])


def test_a_reader_reads_only_the_arrays_that_share_a_digest_with_what_it_wants():
    expected = sweep.query(Sweep().run(STORE))
    for path in [*Path(STORE).glob("time_own/c*"), *Path(STORE).glob("rows/*/c*")]:
        path.unlink()
    assert sweep.query(STORE).equals(expected)


def begin_with_a_new_revision(run):
    """The algorithm's code has changed for the second dataset alone."""
    with closing(Writer.open(STORE, run.grid.shape, run.entry | {"name": "upgraded"})) as writer:
        found = inspect_cube(writer.storage, writer.manifest, thorough=True)
        target = make_plan(run.grid, found).target
        labels, status = copy.deepcopy(target.labels), target.status.copy()
        labels["algorithm"][0]["revisions"]["knn"] += 1
        status[1] = Status.PENDING
        skipped = target.skipped._replace(places=target.skipped.places[:0], codes=target.skipped.codes[:0])
        reset = np.flatnonzero(status == Status.PENDING)
        writer.begin(found, replace(target, labels=labels, status=status, reset=reset, skipped=skipped), log_run=True)


@pytest.mark.slow
@pytest.mark.parametrize("older", [False, True], ids=["with digests", "without"])
def test_cells_that_outlive_a_change_of_revision_are_valid_at_every_write(few_variables, older):
    run = Sweep(datasets=BOTH_TASKS, noise=[{"model": "none"}], algorithms=[{"learner": "knn", "k": [1, 99]}])
    before = done_cells(run.run(STORE))
    if older:
        laid_out(without_digests(cube_files(STORE)), STORE)
    surviving = {cell: values for cell, values in before.items() if cell[0] == "kinds"}
    with recording(STORE) as moments:
        begin_with_a_new_revision(run)
    assert done_cells(STORE) == surviving and len(surviving) == 2
    for previous, moment in pairwise(moments):
        if not any(key.endswith("/zarr.json") and previous.get(key) != moment[key] for key in moment):
            assert surviving.items() <= done_cells(laid_out(moment)).items() <= before.items()
    # The discarded cells do not come back under the new revision, whole as they are.
    first, last = next(one for one in moments if b'"format_version": 2' in one["zarr.json"]), moments[-1]
    store = laid_out(last | first | {"zarr.json": last["zarr.json"]})
    with pytest.raises(sweep.InputError, match="is damaged"):
        sweep.open(store)
    found = inspect_cube(Storage(store), read_manifest(Storage(store)), False)
    assert np.isin(np.arange(found.status.size).reshape(found.status.shape)[1, :, :, 0], found.damaged).all()


def test_the_next_run_gives_older_cells_their_digests(tiny):
    whole = cube_files(tiny.run(STORE))
    assert cube_files(tiny.run(laid_out(without_digests(whole)))) == whole


def edit_root(change):
    manifest = read_manifest(Storage(STORE))
    change(manifest)
    Path(STORE, "zarr.json").write_bytes(manifest.encoded())


def test_only_a_change_of_meaning_in_the_root_document_voids_a_digest(tiny):
    expected = done_cells(tiny.run(STORE))

    def change_nothing_of_substance(manifest):
        dataset = manifest.labels["dataset"][0]
        dataset["revisions"]["the file weights.npy"] = "abc"
        dataset["definition"] |= {"given_folds": {"r0-f0": "abc"}, "window": None}
        manifest.protocol["definition"]["seed"] = 0.0

    edit_root(change_nothing_of_substance)
    assert done_cells(STORE) == expected
    edit_root(lambda manifest: manifest.protocol["revisions"].update(metrics=99))
    with pytest.raises(sweep.InputError, match="do not belong together"):
        sweep.open(STORE)


def test_without_digests_a_list_that_belongs_to_another_split_is_noticed(tiny):
    laid_out(without_digests(cube_files(tiny.run(STORE))), STORE)
    zarr.open_array(f"{STORE}/rows/prediction_start")[...] = 0
    with pytest.raises(sweep.InputError, match="do not belong together"):
        sweep.predictions(STORE)


def test_a_run_gives_no_digest_to_such_a_list_in_a_part_too_long_to_check(few_variables, monkeypatch):
    monkeypatch.setattr(inspection, "_ENTRIES_READ", 0)
    run = Sweep(splits=TINY["splits"] | {"repeats": 13})
    laid_out(without_digests(cube_files(run.run(STORE))), STORE)
    zarr.open_array(f"{STORE}/rows/prediction_start")[0, 1] = 0
    with pytest.raises(sweep.InputError, match="do not belong together"):
        sweep.resume(STORE)


def test_cells_without_digests_need_not_have_a_metric_that_came_later():
    cube = sweep.open(laid_out(without_digests(cube_files(Sweep().run(STORE)), ["f1_macro"])))
    assert (cube["status"] == Status.DONE).all() and cube["f1_macro"].isnull().all()


def test_digests_do_not_depend_on_how_many_lists_are_hashed_at_once(few_variables, monkeypatch):
    run = Sweep(algorithms=[{"learner": "knn", "k": [1, 3, 5]}], splits=TINY["splits"] | {"repeats": 5})
    expected = cube_files(run.run("at_once.zarr"))
    monkeypatch.setattr(lists, "BATCH", 2)
    assert cube_files(run.run(STORE)) == expected and len(done_cells(STORE)) == 15


def test_a_plan_made_during_a_commit_sees_no_damage(tiny):
    with tiny.begun(STORE) as (writer, results):
        storage = Storage(STORE)
        manifest = read_manifest(storage)
        writer.commit(results)
        found = inspect_cube(storage, manifest, thorough=False)
    assert (found.status == Status.DONE).all() and not found.damage
