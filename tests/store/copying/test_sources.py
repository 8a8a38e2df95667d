"""Backups and trimmed copies of one cube: live, recomputed, damaged, or of another version."""

import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import sweep
from sweep.store import layout
from sweep.store.backends.folder import Folder
from sweep.store.reader import Reader
from tests.store.copying.cubes import (
    KINDS,
    ONE,
    SIZES,
    THREE,
    assert_equal,
    manifest_of,
    states,
)
from tests.store.harness import TINY, Sweep, done_cells
from tests.store.moments import cube_files, laid_out, mixed, recording
from tests.support import files, peak_bytes

FORMATS = Path(__file__).parents[1] / "formats"
GROWN = {"splits": TINY["splits"] | {"repeats": 3}}


@pytest.mark.slow
def test_a_backup_is_identical(reference):
    table = sweep.copy(reference, "backup.zarr")
    xr.testing.assert_identical(sweep.open("backup.zarr"), sweep.open(reference))
    assert_equal("backup.zarr", reference)
    assert table.loc[0, "done"] == sweep.status(reference)["done"].sum() and table.loc[0, "left_out"] == 0


def test_a_trimmed_cube_equals_a_single_run_and_has_no_other_rows(small_chunks, few_variables):
    noise = [{"model": "none"}, {"model": "hubness", "rate": 0.2}]
    algorithms = [one | {"selector": "pam"} for one in (ONE, THREE)]
    Sweep(datasets=[SIZES, KINDS], ratios=[0.3, 0.5], algorithms=algorithms, noise=noise, **GROWN).run("big.zarr")
    where = ["dataset!=sizes", "algorithm=*-k3", "ratio=0.5", "repeat=0..1"]
    table = sweep.copy("big.zarr", "small.zarr", where)
    Sweep(ratios=[0.5], algorithms=algorithms[1:], noise=noise).run("single.zarr")
    assert_equal("small.zarr", "single.zarr")
    assert manifest_of("small.zarr").entries == manifest_of("single.zarr").entries
    assert table.loc[0, ["done", "left_out"]].tolist() == [4, 44]
    assert (
        "Left out: the dataset sizes; the split r2-f0; the ratio 0.3; the algorithm knn-pam-k1." in table.attrs["notes"]
    )
    sweep.copy("big.zarr", "pairs.zarr", "algorithm=knn-pam-k1@0.3,knn-pam-k3@0.5")
    assert {cell[2:4] for cell in states("pairs.zarr")} == {(0.3, "knn-pam-k1"), (0.5, "knn-pam-k3")}


def test_discarded_rows_are_left_behind(tiny):
    Sweep(seed=1).run("cube.zarr")
    sweep.copy(tiny.run("cube.zarr", recompute=True), "copy.zarr")
    assert_equal("copy.zarr", tiny.run("single.zarr"))
    lengths = [manifest_of(store).entries["prediction"] for store in ("cube.zarr", "copy.zarr", "single.zarr")]
    assert lengths == [36, 18, 18]


def test_a_spec_chooses_the_cells_and_is_what_resume_continues(few_variables):
    Sweep(algorithms=[ONE, THREE]).run("big.zarr")
    Path("kinds.csv").rename("away.csv")
    with pytest.warns(sweep.SweepWarning, match="also asks for what the cube lacks: the split r2-f0"):
        sweep.copy("big.zarr", "small.zarr", spec=TINY | GROWN)
    with pytest.raises(sweep.InputError, match=r"(?s)big.zarr: .*seed"):
        sweep.copy("big.zarr", "none.zarr", spec=TINY | {"seed": 1})
    Path("away.csv").rename("kinds.csv")
    assert_equal("small.zarr", Sweep().run("single.zarr"))
    assert manifest_of("small.zarr").runs[-1]["spec"] == TINY | GROWN


@pytest.mark.slow
def test_resume_finishes_a_trimmed_copy_and_only_a_run_grows_it(client):
    spec = TINY | {"datasets": [KINDS, SIZES], "algorithms": [ONE, THREE], "noise": [{"model": "none"}]}
    with Sweep(**spec).begun("big.zarr") as (writer, results):
        writer.commit(results[:1])
    Sweep(**spec | {"algorithms": [ONE | {"k": 5}]}).run("big.zarr")  # of which nothing is left
    sweep.copy("big.zarr", "small.zarr", ["dataset=kinds", "k=1"])
    Path("sizes.csv").rename("away.csv")
    for _ in range(2):
        sweep.resume("small.zarr", client)
        assert sweep.open("small.zarr")["status"].values.ravel().tolist() == [1, 1]
    Path("away.csv").rename("sizes.csv")
    sweep.run(spec, "small.zarr", client)
    assert "trimmed" not in manifest_of("small.zarr").runs[-1]
    assert_equal("small.zarr", Sweep(**spec).run("single.zarr"))


def test_a_copy_of_a_cube_without_chosen_cells_is_refused(few_variables):
    Sweep().run("cube.zarr"), Sweep(datasets=[SIZES], algorithms=[THREE]).run("cube.zarr")
    with pytest.raises(sweep.InputError, match="nothing to copy"):
        sweep.copy("cube.zarr", "copy.zarr", ["dataset=kinds", "k=3"])
    with pytest.raises(sweep.InputError, match="Did you mean 'kinds'"):
        sweep.copy("cube.zarr", "copy.zarr", "dataset=kind")
    assert not Path("copy.zarr").exists()


@pytest.mark.slow
@pytest.mark.parametrize("change", [GROWN, {"seed": 1}], ids=["growth", "recompute"])
def test_a_copy_at_any_moment_of_a_run_has_its_cells_and_resumes(small_chunks, tiny, change):
    later = Sweep(**change)
    with recording(tiny.run("cube.zarr")) as moments:
        expected = done_cells(later.run("cube.zarr", recompute=True))
    for i, moment in enumerate(moments):
        sweep.copy(laid_out(moment, "moment.zarr"), store := f"{i}.zarr")
        assert done_cells(store) == done_cells("moment.zarr")
        assert done_cells(later.run(store, recompute="seed" in change)) == expected


@pytest.mark.slow
@pytest.mark.parametrize("change", [GROWN, {"seed": 1}], ids=["growth", "recompute"])
def test_a_whole_run_between_any_two_reads_gives_the_cube_before_or_after(small_chunks, tiny, change):
    before = cube_files(tiny.run("cube.zarr"))
    states_of_source = [done_cells("cube.zarr"), done_cells(Sweep(**change).run("cube.zarr", recompute=True))]
    after, read, found = cube_files("cube.zarr"), Folder.read, set()
    for moment in range(1, 10_000):
        n_reads = 0

        def read_live(folder, key, moment=moment):
            nonlocal n_reads
            if not folder.address.endswith("/cube.zarr/"):
                return read(folder, key)
            n_reads += 1
            return (before if n_reads <= moment else after).get(key)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Folder, "read", read_live)
            sweep.copy("cube.zarr", f"{moment}.zarr")
        found.add(states_of_source.index(done_cells(f"{moment}.zarr")))
        if n_reads <= moment:
            break
    assert found == {0, 1}


def test_a_store_is_copied_while_its_writer_holds_the_lock(tiny):
    with tiny.begun("cube.zarr") as (writer, results):
        writer.commit(results[:1])
        assert sweep.copy("cube.zarr", "copy.zarr").loc[0, ["done", "pending"]].tolist() == [1, 1]
        writer.commit(results[1:])
    assert_equal(tiny.run("copy.zarr"), "cube.zarr")


@pytest.mark.parametrize(
    "read", [sweep.open, lambda store: (sweep.copy(store, "copy.zarr"), sweep.open("copy.zarr"))[1]]
)
def test_a_record_that_first_appears_while_a_store_is_read_comes_along(tiny, monkeypatch, read):
    with tiny.begun("cube.zarr") as (writer, results):
        results[0].values["record_depth"], snapshot = np.array([1.5]), Reader.snapshot

        def after_a_commit(*arguments, **options):
            monkeypatch.setattr(Reader, "snapshot", snapshot)
            writer.commit(results)
            return snapshot(*arguments, **options)

        monkeypatch.setattr(Reader, "snapshot", after_a_commit)
        assert read("cube.zarr")["record_depth"].max() == 1.5


@pytest.mark.parametrize("array", ["status", "accuracy", "rows/prediction", "rows/test_label"])
def test_a_damaged_source_is_refused(tiny, array):
    chunk = next(Path(tiny.run("cube.zarr"), array).glob("c.*"))
    chunk.write_bytes(chunk.read_bytes()[:-1])
    with pytest.raises(sweep.InputError, match=f"cube.zarr is damaged: .*{array}/c.*--recompute"):
        sweep.copy("cube.zarr", "copy.zarr")
    assert not Path("copy.zarr").exists()


@pytest.mark.parametrize("array", ["accuracy", "rows/prediction"])
def test_files_of_two_moments_are_refused_and_the_sound_cells_can_be_copied(tiny, array):
    with tiny.begun("cube.zarr") as (writer, results):
        writer.commit(results[:1])
        earlier = cube_files("cube.zarr")
        writer.commit(results[1:])
    laid_out(mixed(earlier, cube_files("cube.zarr"), lambda key: key.startswith(f"{array}/c")), "mixed.zarr")
    with pytest.raises(sweep.InputError, match=r"the files of 1 cell \(kinds/r1-f0.*do not belong together"):
        sweep.copy("mixed.zarr", "copy.zarr")
    sweep.copy("mixed.zarr", "copy.zarr", "split!=r1-f0")
    assert_equal(tiny.run("copy.zarr"), "cube.zarr")


@pytest.mark.slow
@pytest.mark.parametrize("archive", sorted(FORMATS.rglob("*.zip")), ids=lambda path: path.parent.name)
def test_a_released_cube_is_copied_whole(archive):
    shutil.unpack_archive(archive, "old.zarr")
    before = files("old.zarr")
    Path("own.py").unlink()
    sweep.copy("old.zarr", "copy.zarr")
    assert_equal("copy.zarr", "old.zarr")
    assert manifest_of("copy.zarr").runs == manifest_of("old.zarr").runs and files("old.zarr") == before


@pytest.mark.slow
@pytest.mark.parametrize("order", [1, -1])
def test_a_released_cube_merges_with_one_of_today(order):
    shutil.unpack_archive(FORMATS / "1.zip", "old.zarr")
    today = Sweep(algorithms=[THREE], noise=[{"model": "none"}])
    sweep.copy(["old.zarr", today.run("new.zarr")][::order], "all.zarr")
    assert done_cells(today.run("all.zarr")) == done_cells("old.zarr") | done_cells("new.zarr")
    assert sweep.open("all.zarr")["hubness_k"].sel(dataset="kinds") == 10


@pytest.mark.slow
def test_memory_does_not_follow_the_size_of_rows(few_variables, monkeypatch):
    monkeypatch.setattr(layout, "_ENTRIES_PER_CHUNK", 2**11)
    peaks = []
    for n_entries in (2**12, 2**15):
        with Sweep(splits=TINY["splits"] | {"repeats": 32}).begun(store := f"{n_entries}.zarr") as (writer, results):
            for block in results:
                block.values["n_prototypes"][:] = n_entries
                block.entries["prototype_row"] = np.arange(n_entries, dtype=np.int32)
            writer.commit(results)
        peaks.append(min(peak_bytes(partial(sweep.copy, store, f"copy {i} of {store}")) for i in range(2)))
        assert done_cells(f"copy 0 of {store}") == done_cells(store)
    assert peaks[1] < 1.25 * peaks[0]
