"""One writer and many readers, in a folder and on S3."""

import os
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import sweep
from sweep.store.on_demand import dataset_of
from sweep.store.reader import Reader
from sweep.store.writer import Writer
from tests.store.harness import TINY, OtherProcess, Sweep, done_cells
from tests.support import files


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Incomplete")
def test_a_second_writer_is_refused_by_name_until_the_first_is_killed(tiny, store, recwarn):
    with OtherProcess(tiny, store) as first:
        assert first.commit() == "committed"
        name = f"process {first.process.pid} on {socket.gethostname()}"
        with pytest.raises(sweep.InputError, match=f"being written by {name}"):
            sweep.run(TINY, store)
        assert f"Being written by {name}." in sweep.status(store).attrs["notes"]
        assert sweep.query(store)["n"].tolist() == [1]
    assert "Being written" not in str(sweep.status(store).attrs["notes"])
    recwarn.clear()
    assert done_cells(tiny.run(store)) == done_cells(tiny.run("undisturbed.zarr"))
    # A lease whose process is known to be gone is not waited for.
    assert not [warning for warning in recwarn if "Taking over" in str(warning.message)]


@pytest.mark.slow
def test_readers_see_only_whole_cells_while_another_process_commits(store, few_variables):
    long = Sweep(splits=TINY["splits"] | {"repeats": 5})
    expected, counts = done_cells(long.run("undisturbed.zarr")), []
    with OtherProcess(long, store) as writer, ThreadPoolExecutor(1) as pool:
        for _ in expected:
            committing = pool.submit(writer.commit)
            seen = done_cells(store)
            while not committing.done():
                assert seen.items() <= expected.items()
                seen = done_cells(store)
            assert seen.items() <= expected.items()
            counts.append(int(sweep.status(store)["done"].sum()))
    assert counts == [1, 2, 3, 4, 5]


@pytest.mark.slow
def test_a_reader_starts_over_if_cells_are_recomputed_under_it(tiny):
    reader, reseeded = Reader(tiny.run("cube.zarr")), Sweep(seed=1)
    read, interruptions = reader.storage.read, [lambda: reseeded.run("cube.zarr", recompute=True)]

    def read_then_interrupt(key):
        content = read(key)
        if key.startswith("accuracy/") and interruptions:
            interruptions.pop()()
        return content

    before = sweep.open("cube.zarr")
    reader.storage.read = read_then_interrupt
    assert dataset_of(reader.cells()).identical(sweep.open("cube.zarr"))
    assert not before["accuracy"].equals(sweep.open("cube.zarr")["accuracy"])


@pytest.mark.slow
@pytest.mark.parametrize("place", ["folder", "empty folder", "s3"])
def test_of_writers_that_start_together_exactly_one_gets_the_store(tiny, place, request):
    store = request.getfixturevalue("s3") if place == "s3" else "cube.zarr"
    if place == "empty folder":
        Path(store).mkdir()
    with ThreadPoolExecutor(4) as pool:
        attempts = [pool.submit(Writer.open, store, tiny.grid.shape, tiny.entry) for _ in range(4)]
    (winner,) = [attempt.result() for attempt in attempts if not attempt.exception()]
    winner.close()
    assert sum("is being written by" in str(attempt.exception()) for attempt in attempts) == 3
    assert len(done_cells(tiny.run(store))) == 2
    assert not list(Path().glob(".*partial"))


def test_a_writer_whose_folder_was_replaced_leaves_the_new_cube_alone(tiny):
    with tiny.begun("cube.zarr") as (writer, results):
        shutil.rmtree("cube.zarr")
        before = files(Sweep(seed=1).run("cube.zarr"))
        with pytest.raises(sweep.RunError, match="moved or deleted during the run"):
            writer.commit(results)
    assert files("cube.zarr") == before


def test_a_folder_that_the_user_made_is_kept_with_its_permissions(tiny):
    Path("shared").mkdir()
    Path("shared").chmod(0o2770)
    before = Path("shared").stat()
    after = Path(tiny.run("shared")).stat()
    assert os.path.samestat(before, after) and after.st_mode == before.st_mode
