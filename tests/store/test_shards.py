"""Many writers of one cube: what readers see, what is refused, and what a kill leaves."""

import fcntl
import gc
import multiprocessing
import os
import re
import shutil
import signal
import sys
from collections import Counter
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import sweep
from sweep.execution.driver import Options, _planned
from sweep.execution.sharding import shares
from sweep.schema import Cause, Status
from sweep.store import journal, shards
from sweep.store.backends import file_lock
from sweep.store.backends.folder import Folder
from sweep.store.reader import Reader
from sweep.store.shards import ShardWriter, live_shards, merge, open_alone
from sweep.store.storage import Storage
from sweep.store.writer import Writer
from tests.store.copying.cubes import edit_root
from tests.store.harness import TINY, Sweep, done_cells
from tests.support import files, until

STORE = "cube.zarr"
FORK = multiprocessing.get_context("fork")
pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


def with_splits(n, **keys):
    return Sweep(splits=TINY["splits"] | {"repeats": n}, **keys)


@pytest.fixture
def four(project, few_variables):
    return with_splits(4)


@contextmanager
def shard(study, number, n_shards, store=STORE, **options):
    """A shard that has begun as the driver's does, and the results that it has yet to commit."""
    options = Options(shard=(number, n_shards), **options)
    entry = study.entry | {"started": f"{study.entry['started']} {number}"}
    with closing(ShardWriter(store, study.grid.shape, entry, options.own_shard)) as writer:
        found, plan = _planned(writer, study.grid, options.chosen(study.grid), options)
        writer.begin(found, plan.target, log_run=True)
        yield writer, [*study.results(plan.todo), *study.results(plan.to_diagnose, only_diagnostics=True)]


def run_shard(*arguments, **options):
    with shard(*arguments, **options) as (writer, results):
        for one in results:
            writer.commit([one])
    return len(results)


def forked(work, *arguments):
    (process := FORK.Process(target=work, args=arguments)).start()
    return process


def killed_after_commits(study, number, n_shards):
    def work():
        with shard(study, number, n_shards) as (writer, results):
            writer.commit(results)
            os.kill(os.getpid(), signal.SIGKILL)

    (process := forked(work)).join()
    assert process.exitcode == -signal.SIGKILL


def assert_plain(store, reference):
    assert done_cells(store) == done_cells(reference)
    assert Storage(store).keys("status") == Storage(reference).keys("status")
    assert files(store).keys() == files(reference).keys()


def in_the_cube_itself(store=STORE):
    return int((xr.open_zarr(store, chunks=None)["status"] == Status.DONE).sum())


def test_readers_and_copies_see_live_shards_and_the_end_is_a_single_runs_cube(four):
    expected = done_cells(four.run("single.zarr"))
    with shard(four, 1, 2) as (first, ours), shard(four, 2, 2) as (second, theirs):
        first.commit(ours)
        second.commit(theirs[:1])
        second.remark({("algorithm", "knn-k1")}, "It is moody.")
        seen = done_cells(STORE)
        assert len(seen) == 3 and seen.items() <= expected.items() and in_the_cube_itself() == 0
        assert sweep.open(STORE).attrs["labels"]["algorithm"][0]["remarks"] == ["It is moody."]
        assert [holder.split(",")[0] for holder in live_shards(Storage(STORE))] == ["shard 1/2", "shard 2/2"]
        sweep.copy(STORE, "copy.zarr")
        assert done_cells("copy.zarr") == seen and in_the_cube_itself("copy.zarr") == 3
        second.commit(theirs[1:])
    assert_plain(STORE, "single.zarr")
    cube = xr.open_zarr(STORE, chunks=None)
    assert len(cube.attrs["runs"]) == 1 and cube.attrs["labels"]["algorithm"][0]["remarks"] == ["It is moody."]


def test_what_would_disturb_a_live_shard_is_refused_and_growth_is_not(four):
    with shard(four, 1, 2) as (writer, results):
        with pytest.raises(sweep.InputError, match="being written by shard 1/2, process"):
            open_alone(STORE, four.grid.shape, four.entry)
        with pytest.raises(sweep.InputError, match="being written by shard 1/2, process"):
            run_shard(four, 1, 2)
        for options in ({}, {"recompute": True}):  # nothing is stored yet that the seed would contradict
            with pytest.raises(sweep.InputError, match=r"shard 1/2.*another spec, code or data"):
                run_shard(with_splits(4, seed=1), 2, 2, **options)
        grown = with_splits(5, algorithms=[{"learner": "knn", "k": [3, 1]}])
        run_shard(grown, 2, 2)
        writer.commit(results)
    run_shard(grown, 1, 2)
    assert done_cells(STORE) == done_cells(grown.run("single.zarr"))


def test_a_shard_is_refused_beside_a_whole_run_and_on_s3(four):
    four.run(STORE)
    with four.begun(STORE), pytest.raises(sweep.InputError, match="being written by process"):
        run_shard(four, 1, 2)
    with pytest.raises(sweep.InputError, match="Shards need a store in a folder"):
        run_shard(four, 1, 2, "s3://bucket/cube.zarr")


def test_shards_of_two_counts_overlap_and_each_cell_is_stored_once(four):
    with shard(four, 1, 1) as (first, ours), shard(four, 2, 3) as (second, theirs):
        first.commit(ours)
        second.commit(theirs)
        assert theirs
    assert_plain(STORE, four.run("single.zarr"))
    assert len({xr.open_zarr(store, group="rows").sizes["prediction_entry"] for store in (STORE, "single.zarr")}) == 1


def test_the_results_of_a_killed_shard_count_against_a_change_and_are_not_computed_again(four):
    killed_after_commits(four, 1, 2)
    assert len(done_cells(STORE)) == 2 and not list(live_shards(Storage(STORE)))
    assert "`sweep stop cube.zarr` merges them" in sweep.status(STORE).attrs["notes"][-1]
    sweep.stop(shutil.copytree(STORE, "stopped.zarr"))
    assert in_the_cube_itself("stopped.zarr") == 2 and "merges" not in str(sweep.status("stopped.zarr").attrs)
    with pytest.raises(sweep.InputError, match="seed was 0 and is now 1"):
        run_shard(with_splits(4, seed=1), 2, 2)
    killed_after_commits(four, 2, 2)
    assert (run_shard(four, 1, 2), run_shard(four, 2, 2)) == (0, 0)
    assert_plain(STORE, four.run("single.zarr"))


def test_a_shard_that_was_taken_for_dead_goes_on_unless_the_cube_has_changed_its_meaning(four):
    with pytest.raises(sweep.RunError, match="another spec, code or data"), shard(four, 1, 1) as (writer, results):
        shutil.rmtree(f"{STORE}/status/shard-1-of-1")
        writer.commit(results[:1])
        (late,) = journal.unmerged(Storage(STORE))
        content = Path(STORE, late).read_bytes()
        shutil.rmtree(f"{STORE}/status/shard-1-of-1")
        reseeded = with_splits(4, seed=1)
        run_shard(reseeded, 2, 2, recompute=True)
        writer.commit(results[1:])
    Path(STORE, late).write_bytes(content)  # as if no listing had shown it until now
    assert len(done_cells(STORE)) == run_shard(reseeded, 1, 2) == 2
    assert done_cells(STORE) == done_cells(reseeded.run("single.zarr"))


def test_a_shard_retries_only_its_own_failures(project):
    study = with_splits(2)
    for number in (1, 2):
        with shard(study, number, 2) as (writer, (result,)):
            values = result.values | {"status": np.int8([Status.FAILED]), "failure": np.int32([0])}
            writer.commit([replace(result, values=values, causes=[Cause("knn", f"OSError: {number}")])])
            assert len(sweep.failures(STORE)) == number
    with shard(study, 2, 2):
        assert run_shard(study, 1, 2, retry_failed=True) == 1
    assert sweep.failures(STORE)["error"].tolist() == ["OSError: 2"]


def test_shards_compute_the_diagnostics_that_a_new_k_asks_for(project):
    with_splits(2).run(STORE)
    changed = with_splits(2, datasets=[TINY["datasets"][0] | {"hubness_k": 2}])
    expected = done_cells(changed.run("single.zarr"))
    with shard(changed, 1, 2) as (first, ours), shard(changed, 2, 2) as (second, theirs):
        first.commit_diagnostics(ours)
        second.commit_diagnostics(theirs)
        assert done_cells(STORE) == expected
    assert done_cells(STORE) == expected


def test_records_logs_and_opened_files_reach_readers_before_any_merge(project):
    Path("extra.txt").write_text("1")
    Path("noting.py").write_text(
        "import sweep\n"
        "def pick(rows):\n"
        "    print(open('extra.txt').read())\n"
        "    return sweep.Selection([0, 1, 2], record={f'first_{rows[0]}_{rows[-1]}_{rows.sum()}': 1.5})\n"
    )
    study = with_splits(2, algorithms=[{"learner": "knn", "k": 1, "selector": "noting.pick"}])
    single = sweep.open(study.run("single.zarr"))
    records = [name for name in single if name.startswith("record_")]
    with shard(study, 1, 2) as (first, ours), shard(study, 2, 2) as (second, theirs):
        first.commit(ours)
        second.commit(theirs)
        live = sweep.open(STORE)
        assert len(records) == 2 and live[records].equals(single[records])
        assert live.attrs["labels"] == single.attrs["labels"] and "extra.txt" in str(live.attrs["labels"])
        assert len(sweep.log(STORE)) == 2 and sweep.log(STORE).equals(sweep.log("single.zarr"))
    assert sweep.open(STORE)[records].equals(single[records])


def test_a_corrupt_file_costs_its_cells_and_a_damaged_cube_can_be_mended(four):
    killed_after_commits(four, 1, 4)
    (key,) = journal.unmerged(Storage(STORE))
    Path(STORE, key).write_bytes(Path(STORE, key).read_bytes()[:-1])
    assert not done_cells(STORE) and run_shard(four, 1, 4) == 1
    killed_after_commits(four, 2, 4)
    Path(STORE, "accuracy/c.0.0.0.0.0").unlink()
    with pytest.raises(sweep.InputError, match=r"damaged.*accuracy"):
        sweep.open(STORE)
    run_shard(four, 1, 1, recompute=True)
    assert done_cells(STORE) == done_cells(four.run("single.zarr"))


def test_a_live_shard_merges_as_it_goes_even_if_no_listing_shows_its_files(four, monkeypatch):
    monkeypatch.setattr(shards, "_MERGE_SECONDS", 0.02)
    with monkeypatch.context() as patch, shard(four, 1, 1) as (writer, results):
        patch.setattr(Folder, "keys", lambda *_: set())
        writer.commit(results[:3])
        until(lambda: not list(Path(STORE).glob("status/*.results")))
        assert in_the_cube_itself() == 3
        writer.commit(results[3:])
    assert_plain(STORE, four.run("single.zarr"))


def test_a_whole_run_that_is_refused_does_not_end_a_shard_that_merges_meanwhile(four, monkeypatch):
    monkeypatch.setattr(shards, "_MERGE_SECONDS", 0.02)
    attempts, merge_if_free = [], shards._merge_if_free
    monkeypatch.setattr(shards, "_merge_if_free", lambda *given: attempts.append(given) or merge_if_free(*given))
    with shard(four, 1, 1) as (writer, results):
        with closing(Writer.open(STORE, four.grid.shape, four.entry)):  # as while it watches the shards' locks
            writer.commit(results[:1])
            until(lambda: len(attempts) > 1 or not writer._merger.is_alive())
        writer.commit(results[1:])
    assert_plain(STORE, four.run("single.zarr"))


def test_a_shard_without_work_follows_a_start_that_was_killed(four):
    edit_root(four.run(STORE), lambda manifest: manifest.runs.append(four.entry | {"started": "3", "begun": False}))
    options = Options(shard=(1, 2))
    with closing(ShardWriter(STORE, four.grid.shape, four.entry | {"started": "4"}, (1, 2))) as writer:
        found, plan = _planned(writer, four.grid, options.chosen(four.grid), options)
        writer.begin(found, plan.target, log_run=False)
    assert_plain(STORE, four.run("single.zarr"))


def test_reading_the_results_of_a_killed_shard_writes_nothing(four):
    killed_after_commits(four, 1, 2)

    def work():
        def refuse(event, arguments):
            is_write = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
            if (is_write or event in ("os.rename", "os.remove", "os.mkdir", "os.rmdir")) and STORE in str(arguments):
                os._exit(3)

        sys.addaudithook(refuse)
        assert sweep.status(STORE)["done"].sum() == sweep.copy(STORE, "copy.zarr")["done"].sum() == 2
        assert len(done_cells(STORE)) == 2 and sweep.plan(TINY, STORE) is not None

    (process := forked(work)).join()
    assert process.exitcode == 0


def test_a_reader_keeps_its_view_while_a_merge_goes_by_and_starts_over_after_a_recompute(four):
    run_shard(four, 1, 4)
    killed_after_commits(four, 3, 4)
    early, late = Reader(STORE), Reader(STORE)
    before = early.cells()
    assert run_shard(four, 2, 4) == 1
    np.testing.assert_equal(early.cells().values, before.values)
    run_shard(with_splits(4, seed=1), 1, 1, recompute=True)
    accuracy = late.cells().values["accuracy"]
    assert any(
        np.array_equal(accuracy, one.values["accuracy"], equal_nan=True) for one in (before, Reader(STORE).cells())
    )


def as_on_a_node_of_its_own():
    fcntl.flock = lambda *_: None
    file_lock._machine = lambda file: str(os.getpid())


@pytest.mark.slow
def test_a_shard_that_is_killed_on_another_node_while_it_merges_blocks_nobody(four, monkeypatch):
    def work():
        as_on_a_node_of_its_own()
        os.environ["SWEEP_LEASE_SECONDS"] = "1"
        with shard(four, 1, 2) as (writer, results):
            writer.commit(results)
            Folder.write = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
            merge(STORE)

    forked(work).join()
    assert Path(STORE, "status/writer").exists() and Path(STORE, "status/shard-1-of-2").exists()
    assert run_shard(four, 2, 2) == 2
    assert_plain(STORE, four.run("single.zarr"))


def kind_of(event, arguments):
    path = os.fspath(arguments[1 if event == "os.rename" else 0])
    path = re.sub(r"[0-9a-f]{32}", "", path.rpartition(STORE)[2])
    return event, re.sub(r"^/(?!status)(rows/)?\w+", lambda found: f"/{found[1] or ''}array", path)


@pytest.mark.slow
def test_a_kill_at_every_kind_of_write_with_a_reader_beside_it(four, monkeypatch):
    """The start, the commits, the merge and the locks. Of each kind the first and the last are taken."""
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)  # matters to a power cut only
    monkeypatch.setattr(Storage, "each", lambda self, action, items: [action(item) for item in items])
    expected, changes = done_cells(four.run("single.zarr")), FORK.SimpleQueue()
    n_committed = FORK.Value("i", lock=False)

    def work(fatal):
        numbers = count()

        def audit(event, arguments):
            if event in ("os.rename", "os.remove", "os.mkdir", "os.rmdir"):
                if fatal is None:
                    changes.put(kind_of(event, arguments))
                elif next(numbers) == fatal:
                    os.kill(os.getpid(), signal.SIGKILL)

        sys.addaudithook(audit)
        with shard(four, 1, 2) as (writer, results):
            for one in results:
                writer.commit([one])
                n_committed.value += 1

    forked(work, None).join()
    kinds = list(iter(lambda: None if changes.empty() else changes.get(), None))
    seen, totals = Counter(), Counter(kinds)
    moments = [n for n, kind in enumerate(kinds) if not seen.update([kind]) and seen[kind] in (1, totals[kind])]
    assert {("os.rename", "/status/-000000.results"), ("os.remove", "/status/-000001.results")} <= seen.keys()
    for fatal in moments:
        shutil.rmtree(STORE)
        n_committed.value, process = 0, forked(work, fatal)
        while process.is_alive():
            n_before = n_committed.value
            if Path(STORE).exists():
                cells = done_cells(STORE)
                assert len(cells) >= n_before and cells.items() <= expected.items(), kinds[fatal]
            process.join(0.02)
        assert process.exitcode == -signal.SIGKILL, kinds[fatal]
        n_stored = len(done_cells(STORE)) if Path(STORE).exists() else 0
        assert n_stored >= n_committed.value, kinds[fatal]
        assert (run_shard(four, 2, 2), run_shard(four, 1, 2)) == (2, 2 - n_stored), kinds[fatal]
        assert_plain(STORE, "single.zarr")


@pytest.mark.slow
def test_200_shards_that_start_together_without_common_locks_leave_one_cube(project, few_variables, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    study = with_splits(200)
    expected, together = done_cells(study.run("single.zarr")), FORK.Barrier(201)
    numbers = shares(study.grid, 200)
    monkeypatch.setattr("sweep.execution.driver.shares", lambda *_: numbers)
    monkeypatch.setenv("SWEEP_LEASE_SECONDS", "30")

    def work(number):
        os.nice(10)
        as_on_a_node_of_its_own()
        together.wait()
        assert run_shard(study, number, 200) == 1

    gc.freeze()  # or each process would copy all objects to look at them
    processes = [forked(work, number) for number in range(1, 201)]
    try:
        together.wait()
        for process in processes:
            while process.exitcode is None:
                assert not Path(STORE).exists() or done_cells(STORE).items() <= expected.items()
                process.join(1)
            assert process.exitcode == 0
    finally:
        gc.unfreeze()
        for process in processes:
            process.kill()
    assert_plain(STORE, "single.zarr")
    assert in_the_cube_itself() == 200 and len(sweep.open(STORE).attrs["runs"]) == 1
