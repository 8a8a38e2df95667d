"""Cubes of format 1, as the two releases wrote them: read as they are, and upgraded by their first writer."""

import errno
import os
import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
import zarr

import sweep
from sweep.schema import AWAITED, CELL_VARIABLES, Status
from sweep.store.manifest import read_manifest
from sweep.store.storage import Storage
from sweep.store.upgrade import upgrade
from sweep.store.writer import Writer
from tests.store.copying.cubes import assert_sound, edit_root, states
from tests.store.harness import done_cells
from tests.store.moments import cube_files, laid_out
from tests.store.test_crashes import STORE, assert_xarray_agrees, kills, watching
from tests.support import files

FORMATS = Path(__file__).with_name("formats")
ARCHIVES = {"without digests": FORMATS / "1.zip", "with digests": FORMATS / "digests/1.zip"}

pytestmark = pytest.mark.filterwarnings("ignore::sweep.SweepWarning")


@pytest.fixture(params=ARCHIVES)
def old(request, project, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)  # matters to a power cut only
    monkeypatch.setattr(Storage, "each", lambda self, action, items: [action(item) for item in items])
    shutil.unpack_archive(ARCHIVES[request.param], STORE)
    return STORE


with_digests = pytest.mark.parametrize("old", ["with digests"], indirect=True)


def upgraded(store):
    """The first step of any run, alone."""
    with closing(Writer.open(store, (), {})) as writer, writer.writing():
        upgrade(writer.storage, writer.manifest, writer._switch_to)
    return store


def format_of(store):
    return read_manifest(Storage(store)).format_version


def contents(store):
    return states(store), done_cells(store)


def test_it_is_read_as_stored_and_without_a_write(old):
    before, plain, cube = files(old), xr.open_zarr(old, chunks=None), sweep.open(old)
    done = plain["status"].values == Status.DONE
    for name in ("status", *(name for name in CELL_VARIABLES if name in plain)):
        np.testing.assert_array_equal(cube[name].values[done], plain[name].values[done])
    np.testing.assert_array_equal(cube["skip_reason"] >= 0, cube["status"] == Status.SKIPPED)
    sweep.status(old), sweep.predictions(old), sweep.copy(old, "copy.zarr")
    assert files(old) == before and cube.attrs["format_version"] == 1
    assert contents("copy.zarr") == contents(old) and format_of("copy.zarr") == 2


@with_digests
def test_what_it_lacks_is_supplied(old):
    cube = sweep.open(old)
    codes = cube["skip_reason"].sel(split="r0-f0")

    def reason(dataset, ratio, algorithm, noise="none"):
        code = codes.sel(dataset=dataset, ratio=ratio, algorithm=algorithm, noise=noise).item()
        return codes.attrs["kinds"][code], codes.attrs["reasons"][code]

    assert reason("kinds", 1, "knn-cnn-k30") == ("run", "fewer prototypes are left than k = 30 needs")
    assert reason("kinds", 0.2, "dummy") == ("ratio", "selector none runs at ratio 1 only")
    assert reason("kinds", 0.2, "hwknn-nicdm-random-k9") == ("size", "there are too few rows")
    assert reason("sizes", 1, "hwknn-nicdm-random-k9") == ("task", "hwknn is for classification")
    assert reason("sizes", 1, "dummy", "uniform-0.2") == ("task", "uniform is for classification")
    awaited = cube["diagnostics_k"] == AWAITED
    assert awaited.sum() == awaited.sel(dataset="kinds", algorithm="knn-k2").sum() == 2
    without_reasons = cube.drop_vars("skip_reason")
    assert sweep.query(without_reasons).equals(sweep.query(old))


def test_the_upgrade_changes_no_value(old):
    before, cube = contents(old), sweep.open(old)
    assert contents(upgraded(old)) == before
    xr.testing.assert_identical(sweep.open(old), cube.assign_attrs(format_version=2))
    assert_sound(old)
    for consolidated in (None, False):
        plain = xr.open_zarr(old, chunks=None, consolidated=consolidated)
        assert "diagnostics_pending" not in plain
        xr.testing.assert_equal(
            plain[["status", "skip_reason"]],
            cube[["status", "skip_reason"]].drop_vars(set(cube.coords) - set(plain.coords)),
        )


@pytest.mark.slow
def test_a_kill_at_any_write_of_the_upgrade_loses_nothing(old):
    before = contents(old)
    with kills() as killed:
        upgraded(old)
    whole = cube_files(old)
    assert {format_of(store) for _, store in killed} == {1, 2}
    for key, store in killed:
        assert contents(store) == before, key
        if key.endswith("/zarr.json") and not key.startswith("diagnostics_pending"):
            continue  # the arrays' own metadata, which every run completes
        assert_xarray_agrees(store)
        again = cube_files(upgraded(store))
        assert {key: content for key, content in again.items() if not key.endswith(".partial")} == whole, key


@pytest.mark.slow
def test_a_failed_write_of_the_upgrade_is_a_clear_error_and_leaves_what_a_kill_would(old):
    original = cube_files(old)
    with kills() as killed:
        upgraded(old)
    for n, (key, store) in enumerate(killed):
        laid_out(original, old)
        room = [True] * n

        def fill_up(path, room=room):
            if path.suffix != ".partial" and path.is_relative_to(old.resolve()):
                if not room:
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
                room.pop()

        with watching(fill_up), pytest.raises(sweep.RunError, match="No space left"):
            upgraded(old)
        assert cube_files(old) == {k: v for k, v in cube_files(store).items() if not k.endswith(".partial")}, key


@with_digests
@pytest.mark.parametrize("array", ["accuracy", "hub_share", "scores_digest", "rows/prediction"])
def test_the_upgrade_vouches_for_no_damage(old, array):
    zarr.open_array(old / array, mode="r+", config={"write_empty_chunks": True})[...] = 1
    for _ in range(2):
        with pytest.raises(sweep.InputError, match="is damaged"):
            done_cells(old)
        upgraded(old)


@with_digests
def test_cells_that_the_earlier_release_added_to_a_cube_with_digests(old):
    before = done_cells(old)

    def as_if_it_made_the_second_run(manifest):
        manifest.nodes["scores_digest"]["attributes"]["basis"]["n_runs"] = 1
        manifest.labels["dataset"][1]["revisions"].pop("diagnostics")

    edit_root(old, as_if_it_made_the_second_run)
    of_second = zarr.open_array(old / "run", mode="r")[...] == 1
    for path in (path for path in read_manifest(Storage(old)).nodes if path.endswith("_digest")):
        array = zarr.open_array(old / path, mode="r+", config={"write_empty_chunks": True})
        array[...] = np.where(of_second, 0, array[...])
    assert of_second.any() and done_cells(old) == before == done_cells(upgraded(old))
    assert_sound(old)


@pytest.mark.slow
@with_digests
def test_it_is_upgraded_by_a_run_that_is_not_refused_and_resumes_and_grows(old, client):
    for name in ("spec.toml", "mine.py"):
        shutil.copy(FORMATS / "digests" / name, ".")
    before, stored = done_cells(old), cube_files(old)
    with pytest.raises(sweep.InputError, match="--keep-results"):
        sweep.run("spec.toml", old, client)
    assert cube_files(old) == stored
    resumed = sweep.resume(old, client, keep_results=True)
    assert format_of(old) == 2 and not (resumed["status"] == Status.PENDING).any()
    Path("spec.toml").write_text(Path("spec.toml").read_text().replace("repeats = 2", "repeats = 3"))
    for store in (old, "fresh.zarr"):
        sweep.run("spec.toml", store, client)
    assert states("fresh.zarr").items() <= states(old).items()
    after = done_cells(old)
    assert all(after[cell]["prediction"] == values["prediction"] for cell, values in before.items())
    assert all(after[cell] == values for cell, values in done_cells("fresh.zarr").items() if cell[1] == "r2-f0")
    assert_sound(old)


@pytest.mark.slow
def test_on_s3(old, s3):
    storage, expected = Storage(s3), contents(old)
    storage.backend.create((old / "zarr.json").read_bytes())
    storage.backend.lock()
    storage.each(lambda item: storage.backend.write(*item), [one for one in cube_files(old).items() if "/" in one[0]])
    storage.backend.unlock()
    keys = storage.all_keys()
    assert contents(s3) == expected and storage.all_keys() == keys and format_of(s3) == 1
    assert contents(upgraded(s3)) == expected and format_of(s3) == 2
