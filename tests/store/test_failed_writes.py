"""Writes that fail while the process lives on."""

import shutil
import subprocess
from pathlib import Path

import pytest

import sweep
from sweep.schema import Results, Status
from tests.conftest import needs
from tests.store.harness import STEPPING_WRITER, TINY, Sweep, done_cells
from tests.support import files

PRIVATE_MOUNTS = ["unshare", "--map-root-user", "--mount"]
# A run on a small disk, which fills up after one commit and has room for two more files.
FILLING_DISK = """
mount -t tmpfs -o size=2m tmpfs disk && mkfifo orders || exit
"$@" <orders | {
    exec 3>orders
    read -r line; echo >&3; read -r line
    cat /dev/zero >disk/ballast 2>/dev/null; truncate -s -8K disk/ballast
    echo >&3; read -r line; echo "$line"
    rm disk/ballast
    echo >&3; read -r line; echo "$line"
    read -r line
}
cp -r disk/cube.zarr .
"""


@pytest.mark.slow
def test_a_full_disk_is_a_clear_error_and_no_commit_follows_it(project):
    (project / "disk").mkdir()
    trial = [*PRIVATE_MOUNTS, "mount", "-t", "tmpfs", "tmpfs", "disk"]
    needs(shutil.which("unshare") and subprocess.run(trial).returncode == 0, "a private tmpfs cannot be mounted")
    three = Sweep(splits=TINY["splits"] | {"repeats": 3})
    command = [*PRIVATE_MOUNTS, "sh", "-c", FILLING_DISK, "sh", *STEPPING_WRITER, three.script(), "disk/cube.zarr"]
    printed = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, timeout=100).stdout
    assert printed.splitlines() == [
        f"Cannot write to disk/cube.zarr: {reason}. All that was committed is intact."
        for reason in ("No space left on device", "an earlier write did not finish")
    ]
    assert not list(project.rglob("*.partial"))
    kept, expected = done_cells("cube.zarr"), done_cells(three.run("undisturbed.zarr"))
    assert len(kept) == 1 and kept.items() <= expected.items()
    assert done_cells(three.run("cube.zarr")) == expected


@pytest.mark.parametrize("array", ["accuracy", "rows/prediction", "status"])
def test_a_chunk_lost_during_a_run_stops_it_instead_of_being_started_afresh(tiny, array):
    with tiny.begun("cube.zarr") as (writer, results):
        writer.commit(results[:1])
        next(Path("cube.zarr", array).glob("c.*")).unlink()
        with pytest.raises(sweep.RunError, match=f"damaged.*{array}/c"):
            writer.commit(results[1:])
        before = files("cube.zarr")
        with pytest.raises(sweep.RunError, match="an earlier write did not finish"):
            writer.commit(results[1:])
        assert files("cube.zarr") == before
    assert done_cells(tiny.run("cube.zarr", recompute=True)) == done_cells(tiny.run("undisturbed.zarr"))


def test_a_store_that_cannot_be_made_is_a_clear_error(project):
    with pytest.raises(sweep.InputError, match=r"Cannot write the store kinds.csv/cube.zarr: \w"):
        sweep.run(TINY, "kinds.csv/cube.zarr")


def test_a_block_may_skip_cells(tiny):
    with tiny.begun("cube.zarr") as (writer, (first, second)):
        status = first.values["status"] * 0 + Status.SKIPPED
        writer.commit([Results(first.cells, first.values | {"status": status}, first.entries)])
        writer.commit([second])
    cube = sweep.open("cube.zarr").squeeze()
    assert cube["status"].values.tolist() == [Status.SKIPPED, Status.DONE]
    assert cube["accuracy"].isnull().values.tolist() == [True, False]
