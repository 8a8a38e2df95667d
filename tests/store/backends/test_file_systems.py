"""What other file systems are known to answer, injected into the calls of the operating system."""

import errno
import fcntl
import os
import stat
import uuid
from collections import Counter
from pathlib import Path

import pytest

import sweep
from sweep.store.backends import file_lock
from sweep.store.storage import Storage
from tests.store.harness import Sweep, done_cells
from tests.support import files

F_FULLFSYNC = 51


def failing(code):
    def fail(*_):
        raise OSError(code, os.strerror(code))

    return fail


@pytest.mark.parametrize("code", [524, errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP])
def test_a_file_system_without_flock_has_one_writer_too(tiny, monkeypatch, code):
    monkeypatch.setattr(fcntl, "flock", failing(code))
    monkeypatch.setenv("SWEEP_LEASE_SECONDS", "1")
    monkeypatch.setattr("time.monotonic", lambda: 0.0)  # however busy this machine is, no term runs out
    with tiny.begun("cube.zarr") as (writer, results):
        with pytest.raises(sweep.InputError, match=f"being written by process {os.getpid()}"):
            tiny.run("cube.zarr")
        writer.commit(results)
    assert len(done_cells("cube.zarr")) == 2 and not Path("cube.zarr/status/writer").exists()


def test_a_writer_that_stands_still_on_another_machine_is_taken_over_and_can_write_no_more(tiny, monkeypatch):
    monkeypatch.setattr(fcntl, "flock", lambda *_: None)  # as where each machine has its own locks
    monkeypatch.setattr(file_lock, "_machine", lambda file: uuid.uuid4().hex)
    monkeypatch.setenv("SWEEP_LEASE_SECONDS", "1")
    monkeypatch.setattr(os, "utime", failing(errno.EIO))
    with tiny.begun("cube.zarr") as (writer, results):
        before = files(Sweep(seed=1).run("cube.zarr"))
        with pytest.raises(sweep.RunError, match="another writer took it over"):
            writer.commit(results)
        # It may also have been held up between its last look at the lock and its write.
        monkeypatch.setattr(writer.storage.backend, "confirm", lambda: None)
        with pytest.raises(FileNotFoundError):
            writer.storage.backend.write("zarr.json", b"")
    assert files("cube.zarr") == before


def test_a_writer_of_the_release_is_waited_for(tiny):
    with Path(tiny.run("cube.zarr"), "status/writer.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        print("process 7 on elm", end="", file=lock, flush=True)
        with pytest.raises(sweep.InputError, match="being written by process 7 on elm"):
            tiny.run("cube.zarr")
    tiny.run("cube.zarr")


def test_a_reader_opens_a_file_again_that_was_replaced_on_nfs(tiny, monkeypatch):
    expected, read_bytes, n_reads = done_cells(tiny.run("cube.zarr")), Path.read_bytes, Counter()

    def stale_twice(path):
        n_reads[path] += 1
        return failing(errno.ESTALE)() if n_reads[path] % 3 else read_bytes(path)

    monkeypatch.setattr(Path, "read_bytes", stale_twice)
    assert done_cells("cube.zarr") == expected and n_reads


@pytest.mark.parametrize("code", [errno.ESTALE, errno.EIO])
def test_a_read_that_keeps_failing_is_not_taken_for_damage(tiny, monkeypatch, code):
    storage = Storage(tiny.run("cube.zarr"))
    monkeypatch.setattr(Path, "read_bytes", failing(code))
    with pytest.raises(sweep.InputError, match=f"Cannot read the store cube.zarr: {os.strerror(code)}"):
        storage.read("accuracy/c.0.0.0.0.0")


def test_a_lock_file_that_another_host_deleted_stops_the_writer(tiny):
    with tiny.begun("cube.zarr") as (writer, results), pytest.MonkeyPatch.context() as patch:
        patch.setattr(Path, "stat", failing(errno.ESTALE))
        with pytest.raises(sweep.RunError, match="moved or deleted during the run"):
            writer.commit(results)


@pytest.fixture
def macos(monkeypatch):
    """Takes what the system does when it is asked for a full sync of a descriptor."""

    def with_full_sync(action):
        def control(descriptor, command):
            assert command == F_FULLFSYNC
            action(descriptor)

        monkeypatch.setattr(fcntl, "F_FULLFSYNC", F_FULLFSYNC, raising=False)
        monkeypatch.setattr(fcntl, "fcntl", control)

    return with_full_sync


@pytest.mark.parametrize("supported", [True, False], ids=["apfs", "smb"])
def test_on_macos_each_file_reaches_the_disk_before_its_name(tiny, macos, monkeypatch, supported):
    synced, replace = {}, os.replace

    def record(descriptor):
        found = os.fstat(descriptor)
        synced[found.st_ino] = "folder" if stat.S_ISDIR(found.st_mode) else found.st_size

    def replace_if_synced(partial, path):
        assert synced.pop(Path(partial).stat().st_ino) == Path(partial).stat().st_size
        synced.pop(Path(path).parent.stat().st_ino, None)
        replace(partial, path)

    macos(record if supported else failing(errno.ENOTSUP))
    monkeypatch.setattr(os, "fsync", (lambda descriptor: None) if supported else record)
    monkeypatch.setattr(os, "replace", replace_if_synced)
    assert len(done_cells(tiny.run("cube.zarr"))) == 2
    assert {synced[path.parent.stat().st_ino] for path in Path("cube.zarr").rglob("zarr.json")} == {"folder"}


def test_on_macos_a_full_sync_that_fails_is_a_failed_write(tiny, macos):
    with tiny.begun("cube.zarr") as (writer, results):
        macos(failing(errno.EIO))
        with pytest.raises(sweep.RunError, match="Input/output error"):
            writer.commit(results)
