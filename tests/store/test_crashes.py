"""What a kill leaves behind, for a kill before every single write."""

import errno
import json
import os
import shutil
import sys
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import sweep
from sweep.schema import CELL_VARIABLES, DIMENSIONS, Status
from sweep.store import layout
from tests.store.harness import TINY, Sweep, done_cells
from tests.support import files, frames

STORE = Path("live/cube.zarr")
GROWN = {"algorithms": [{"learner": "knn", "k": [1, 3]}], "splits": TINY["splits"] | {"repeats": 3}}
_watchers = []


def _audit(event, arguments):
    if _watchers and event in ("os.rename", "os.remove"):
        path = Path(arguments[1 if event == "os.rename" else 0])
        if path.name not in ("writer", "claim.lock"):  # the lock's own steps are in test_shards.py
            _watchers[0](path)


@cache
def _start_auditing():
    sys.addaudithook(_audit)  # once, as it cannot be taken off again


@pytest.fixture(autouse=True)
def place_for_the_store(small_chunks):
    STORE.parent.mkdir()


def copy(source, target):
    # Files are replaced and never changed, so links will do.
    return shutil.copytree(source, target, copy_function=os.link)


@contextmanager
def watching(watch):
    _start_auditing()
    _watchers.append(watch)
    try:
        yield
    finally:
        _watchers.clear()


@contextmanager
def kills(wanted=lambda key: True):
    """Collects the file about to be written, and a copy of the store's surroundings at that moment."""
    found = []

    def watch(path):
        key = os.path.relpath(path, STORE)
        if wanted(key):
            found.append((key, copy(STORE.parent, Path(f"killed-{len(found)}")) / STORE.name))

    with watching(watch):
        yield found


def root_of(store):
    return json.loads((store / "zarr.json").read_text())["attributes"]


def assert_xarray_agrees(store, rows=False):
    plain, ours = xr.open_zarr(store, chunks=None), sweep.open(store)
    for name in (*DIMENSIONS, "k", "status"):
        assert plain[name].values.tolist() == ours[name].values.tolist()
    done = ours["status"].values == Status.DONE
    np.testing.assert_array_equal(plain["accuracy"].values[done], ours["accuracy"].values[done])
    if rows:
        xr.open_zarr(store, chunks=None, group="rows").load()


def assert_all_recover(killed, again, expected, whole, recompute=False):
    """`whole(store, cells)` says whether the done cells of a killed store are right."""
    seen_by_xarray = set()
    for key, store in killed:
        if store.exists():
            assert whole(store, done_cells(store)), key
            # Opening reads the root document and the axes, so stores that share those files open alike.
            opened = [store / "zarr.json", *(f for axis in (*DIMENSIONS, "status") for f in store.glob(f"{axis}/c*"))]
            inodes = frozenset(f.stat().st_ino for path in opened for f in (path, *path.glob("*")) if f.is_file())
            if inodes not in seen_by_xarray:
                seen_by_xarray.add(inodes)
                assert_xarray_agrees(store, rows=(store / "rows/zarr.json").exists())
        assert done_cells(again.run(store, recompute)) == expected, key
        assert ".partial" not in str(list(os.walk(store.parent))), key
        for path, node in json.loads((store / "zarr.json").read_text())["consolidated_metadata"]["metadata"].items():
            assert json.loads((store / path / "zarr.json").read_text()) == node, key
        shutil.rmtree(store.parent)


def test_a_kill_at_any_write_of_a_first_run(tiny):
    with kills() as killed:
        expected = done_cells(tiny.run(STORE))
    assert len(expected) == 2 and {".", "zarr.json", "status/c.0.0.0.0.0"} <= {key for key, _ in killed}
    assert list(killed[0][1].parent.glob(".*.partial"))
    assert_all_recover(killed, tiny, expected, lambda store, cells: cells.items() <= expected.items())


@pytest.mark.slow
def test_a_full_disk_at_any_write_is_a_clear_error_and_leaves_what_a_kill_would(tiny):
    def cube_files(store):
        return {key: content for key, content in files(store).items() if not key.endswith((".partial", ".lock"))}

    with kills() as killed:
        tiny.run(STORE)
    for n, (key, store) in enumerate(killed):
        shutil.rmtree(STORE, ignore_errors=True)
        room = [True] * n

        def fill_up(path, room=room):
            if path.suffix != ".partial" and path.is_relative_to(STORE.parent.resolve()):
                if not room:
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
                room.pop()

        with watching(fill_up), pytest.raises((sweep.InputError, sweep.RunError), match=f"{STORE}: No space left"):
            tiny.run(STORE)
        assert cube_files(STORE) == cube_files(store) and not list(STORE.parent.rglob("*.partial")), key


class Recording(Sweep):
    """Its later splits bring a variable that the first did not."""

    def results(self, todo, only_diagnostics=False):
        for results in super().results(todo, only_diagnostics):
            split = results.cells[1]
            yield replace(results, values=results.values | {"record_split": split + 0.5}) if split.any() else results


@pytest.mark.slow
def test_a_kill_at_any_write_of_a_commit_that_adds_a_record(tiny):
    recording = Recording()
    expected = done_cells(recording.run("undisturbed.zarr"))
    with recording.begun(STORE) as (writer, (first, second)):
        writer.commit([first])
        with kills() as killed:
            writer.commit([second])
    np.testing.assert_array_equal(xr.open_zarr(STORE)["record_split"].values.ravel(), [np.nan, 1.5])

    def whole(store, cells):
        return cells and all(values.items() <= expected[cell].items() for cell, values in cells.items())

    assert_all_recover(killed, recording, expected, whole)


@pytest.mark.slow
def test_a_kill_at_any_write_of_growth_and_its_commit(tiny):
    tiny.run(STORE)
    layout.CELL_VARIABLES["tuned_k"] = CELL_VARIABLES["tuned_k"]  # a run adds the arrays that a cube lacks
    before, grown = done_cells(STORE), Sweep(**GROWN)
    expected = done_cells(grown.run("undisturbed.zarr"))
    with kills() as killed:
        grown.run(STORE)
    # `resume` takes the latest spec in the log, and must find the grown one after the very first write.
    assert [root_of(store)["runs"][-1]["spec"] == grown.entry["spec"] for _, store in killed] == [False] + [True] * (
        len(killed) - 1
    )
    assert_all_recover(
        killed, grown, expected, lambda store, cells: before.items() <= cells.items() <= expected.items()
    )


@pytest.mark.slow
def test_a_kill_at_any_write_of_a_recompute_never_mixes_old_and_new(tiny):
    before, old_labels = done_cells(tiny.run(STORE)), root_of(STORE)["labels"]
    frames(50)[0].to_csv("kinds.csv", index=False)
    changed = Sweep()
    expected = done_cells(changed.run("undisturbed.zarr"))
    assert all(before[cell] != expected[cell] for cell in before)
    with kills() as killed:
        changed.run(STORE, recompute=True)

    def whole(store, cells):
        return cells.items() <= (before if root_of(store)["labels"] == old_labels else expected).items()

    assert_all_recover(killed, changed, expected, whole, recompute=True)


def test_a_kill_at_any_write_of_a_repair(tiny):
    expected = done_cells(tiny.run(STORE))
    (STORE / "rows/prediction/c.0").unlink()
    with kills(lambda key: key.startswith(("status/c", "rows/prediction/c", "rows/prediction_start/c"))) as killed:
        tiny.run(STORE, recompute=True)
    assert len(killed) == 6
    for key, store in killed:
        assert done_cells(tiny.run(store, recompute=True)) == expected, key


def test_a_kill_while_an_empty_folder_becomes_a_cube(tiny):
    STORE.mkdir()
    with kills(lambda key: key == "zarr.json") as killed:
        expected = done_cells(tiny.run(STORE))
    with pytest.raises(sweep.InputError, match="There is no cube"):
        sweep.open(killed[0][1])
    assert done_cells(tiny.run(killed[0][1])) == expected


@pytest.mark.slow
def test_what_a_killed_run_leaves_never_shows_under_other_labels(tiny):
    other = Sweep(algorithms=[{"learner": "knn", "k": 5}], ratios=[1.0], splits=TINY["splits"] | {"repeats": 4})
    undisturbed = other.run(copy(tiny.run(STORE), Path("undisturbed.zarr")))
    with kills(lambda key: key == "zarr.json" or key.startswith("status/c")) as killed:
        Sweep(**GROWN).run(STORE)
    assert {len(root_of(store)["labels"]["algorithm"]) for _, store in killed} == {1, 2}
    expected = xr.open_zarr(undisturbed, chunks=None)[["status", "accuracy", "n_test"]].load()
    for key, store in killed:
        plain = xr.open_zarr(other.run(store), chunks=None)[["status", "accuracy", "n_test"]]
        plain = plain.sel(algorithm=expected["algorithm"].values).load()
        assert plain.sel(algorithm="knn-k5").equals(expected.sel(algorithm="knn-k5")), key
        # The killed run may have asked for, and finished, a third split of the first algorithm.
        first = {"algorithm": 0, "split": [0, 1, 3]}
        assert plain.isel(first).equals(expected.isel(first)), key


def test_a_killed_recompute_skips_no_cell_of_the_old_labels(project):
    large = Sweep(algorithms=[{"learner": "knn", "k": 20}])
    large.run(STORE)
    frames(20)[0].to_csv("kinds.csv", index=False)
    with kills(lambda key: key == "zarr.json") as killed:
        Sweep(algorithms=[{"learner": "knn", "k": [1, 20]}]).run(STORE, recompute=True)
    assert sweep.status(STORE)["skipped"].sum() == 2
    assert sweep.status(killed[1][1])[["pending", "skipped"]].values.tolist() == [[2, 0]]
