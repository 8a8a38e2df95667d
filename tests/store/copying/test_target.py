"""The place of a copy: what is refused, and what a fault at each write leaves."""

import errno
import os
import shutil
import threading
from itertools import count
from pathlib import Path

import pytest

import sweep
from sweep.store.backends.folder import Folder
from sweep.store.storage import Storage
from tests.store import s3_servers
from tests.store.copying.cubes import ONE, THREE, assert_equal
from tests.store.harness import Sweep, done_cells
from tests.store.moments import laid_out
from tests.support import files, start, until

TARGET = "out/copy.zarr"


@pytest.fixture
def sources(tiny):
    return [tiny.run("ann.zarr"), Sweep(algorithms=[THREE]).run("bob.zarr")]


@pytest.fixture
def whole(tiny):
    return Sweep(algorithms=[ONE, THREE]).run("whole.zarr")


@pytest.fixture
def one_at_a_time(monkeypatch):
    monkeypatch.setattr(Storage, "each", lambda self, action, items: [action(item) for item in items])


def before_each_change(patch, action):
    """Every call by which a file or folder is made, replaced or removed."""
    for change in (os.mkdir, os.replace, os.rename, os.unlink, os.rmdir):

        def call(*arguments, change=change, **options):
            action()
            return change(*arguments, **options)

        patch.setattr(os, change.__name__, call)


def is_cube(store):
    try:
        sweep.open(store)
    except sweep.InputError as error:
        assert "There is no cube at" in str(error)
        return False
    return True


def test_a_place_that_is_taken_is_left_alone(sources):
    Path("papers").mkdir(), Path("papers/draft.tex").write_text("mine")
    Path("link").symlink_to("ann.zarr")
    before = files(".")
    refusals = {
        "bob.zarr": "exists already",
        "papers": "exists already",
        "kinds.csv": "exists already",
        "./ann.zarr/": "overlaps",
        "link": "overlaps",
        "ann.zarr/rows/inner.zarr": "overlaps",
        "link/inner.zarr": "overlaps",
        ".": "overlaps",
        "": "is empty",
        "kinds.csv/copy.zarr": "Cannot write the store",
    }
    for target, cause in refusals.items():
        with pytest.raises(sweep.InputError, match=cause):
            sweep.copy("ann.zarr", target)
    for stores in ([], sweep.open("ann.zarr"), ["ann.zarr", "absent.zarr"], "papers"):
        with pytest.raises(sweep.InputError):
            sweep.copy(stores, "copy.zarr")
    assert files(".") == before
    sweep.copy("ann.zarr", "ann.zarr.backup")


def test_an_empty_folder_is_kept(sources):
    Path("mine").mkdir(mode=0o750)
    before = Path("mine").stat()
    sweep.copy("ann.zarr", "mine")
    assert os.path.samestat(before, Path("mine").stat()) and not Path("mine/status/unfinished.copy").exists()
    assert_equal("mine", "ann.zarr")


@pytest.mark.parametrize("exists", [False, True])
def test_a_second_copy_to_the_same_place_is_refused_while_the_first_lives(sources, monkeypatch, exists):
    if exists:
        Path(TARGET).mkdir(parents=True)
    write = Folder.write

    def write_with_rival(folder, key, content):
        if key == "zarr.json":
            with pytest.raises(sweep.InputError, match=f"{TARGET} is being written by process"):
                sweep.copy("bob.zarr", TARGET)
        write(folder, key, content)

    monkeypatch.setattr(Folder, "write", write_with_rival)
    sweep.copy("ann.zarr", TARGET)
    assert_equal(TARGET, "ann.zarr")


def test_a_cube_that_appears_meanwhile_is_left_alone(sources, monkeypatch):
    lock = Folder.lock
    monkeypatch.setattr(Folder, "lock", lambda it: (shutil.copytree("bob.zarr", TARGET, dirs_exist_ok=True), lock(it)))
    with pytest.raises(sweep.InputError, match="exists already"):
        sweep.copy("ann.zarr", TARGET)
    assert files(TARGET) == files("bob.zarr")


@pytest.mark.slow
def test_a_kill_before_every_write(one_at_a_time, sources, whole):
    Path("out").mkdir()
    moments, expected, before = [], done_cells(whole), [files(source) for source in sources]
    with pytest.MonkeyPatch.context() as patch:
        before_each_change(patch, lambda: moments.append(files("out")))
        sweep.copy(sources, TARGET)
    moments.append(files("out"))
    assert len(moments) > len(files(TARGET)) and [files(source) for source in sources] == before
    moments = [moment for i, moment in enumerate(moments) if i == 0 or moment != moments[i - 1]]
    for moment in moments:
        laid_out(moment, "out")
        if not is_cube(TARGET):
            sweep.copy(sources, TARGET)
        assert done_cells(TARGET) == expected


@pytest.mark.slow
@pytest.mark.parametrize("exists", [False, True], ids=["new", "empty"])
def test_a_full_disk_at_every_write(one_at_a_time, sources, whole, exists):
    Path(TARGET if exists else "out").mkdir(parents=True)
    before = [files(source) for source in sources]
    for failing in count():
        calls = count()

        def fail(failing=failing, calls=calls):
            if next(calls) == failing:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        with pytest.MonkeyPatch.context() as patch:
            before_each_change(patch, fail)
            try:
                sweep.copy(sources, TARGET)
            except sweep.SweepError as error:
                assert "No space left on device" in str(error)
                assert not files("out") and Path(TARGET).exists() == exists
                continue
        # The fault hit a step that does not matter, such as making a folder that exists, or there was none.
        assert done_cells(TARGET) == done_cells(whole)
        if next(calls) <= failing:
            break
        laid_out({}, "out")
        Path(TARGET if exists else "out").mkdir(parents=True)
    assert failing > len(files(TARGET)) and [files(source) for source in sources] == before


def test_the_files_of_an_unfinished_copy_do_not_get_into_the_next(small_chunks, sources, monkeypatch):
    Path(TARGET).mkdir(parents=True)
    write, left = Folder.write, {}
    with monkeypatch.context() as patch:
        patch.setattr(Folder, "write", lambda *args: (left.update(files(TARGET)), write(*args)))
        sweep.copy("ann.zarr", TARGET)
    laid_out(left, TARGET)
    with pytest.raises(sweep.InputError, match=r"a copy to it has not finished.*`sweep copy` again"):
        Sweep().run(TARGET)
    Path(TARGET, "notes.txt").write_text("mine")
    with pytest.raises(sweep.InputError, match=r"an unfinished copy, and other files too: notes\.txt"):
        sweep.copy("ann.zarr", TARGET)
    Path(TARGET, "notes.txt").unlink()
    sweep.copy(Sweep(predictions=False).run("bare.zarr"), TARGET)
    sweep.copy("bare.zarr", "clean.zarr")
    assert files(TARGET) == files("clean.zarr")


@pytest.mark.slow
def test_from_folders_to_s3_and_back(sources, whole, s3, seaweed, monkeypatch):
    sweep.copy("bob.zarr", f"{s3}-bob")
    before = seaweed.objects(f"{s3}-bob")
    sweep.copy(["ann.zarr", f"{s3}-bob"], s3)
    for target, cause in {s3: "exists already", f"{s3}-bob/inner": "overlaps"}.items():
        with pytest.raises(sweep.InputError, match=cause):
            sweep.copy(f"{s3}-bob", target)
    assert seaweed.objects(f"{s3}-bob") == before
    grown = Sweep(algorithms=[ONE, THREE, ONE | {"k": 5}])
    grown.run(s3)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", s3_servers.READER_KEY)
    sweep.copy(s3, "back.zarr")
    assert_equal("back.zarr", grown.run(whole))
    with pytest.raises(sweep.InputError, match="denies access"):
        sweep.copy("ann.zarr", f"{s3}-denied")


@pytest.mark.slow
def test_s3_falls_away_at_each_kind_of_write_and_the_next_copy_works(one_at_a_time, sources, relay, seaweed):
    """From that write on the server takes nothing but the lease, so the copy cannot clean up, as after a kill."""
    expected, kinds = done_cells("ann.zarr"), []

    def is_write(request):
        return request.command != "GET" and not request.path.endswith("writer.lock")

    def note(request, forward):
        if is_write(request):  # one array is written like the next
            kinds.append([part in request.path for part in ("/rows/", "/status/", "zarr.json", ".zarr/zarr.json")])
        return forward()

    relay.meddle = note
    sweep.copy("ann.zarr", f"{relay.store}/whole.zarr")
    assert len(kinds) >= len(files("ann.zarr")) - 1
    for last in sorted({*map(kinds.index, kinds), len(kinds) - 1}):
        store, writes = f"{relay.store}/{last}.zarr", count()

        def refuse(request, forward, last=last, writes=writes):
            if is_write(request) and next(writes) >= last:
                return 403, {}, b"<Error><Code>AccessDenied</Code></Error>"
            return forward()

        relay.meddle = refuse
        if last < len(kinds) - 1:  # the very last only tidies up
            with pytest.raises(sweep.RunError, match="denies access"):
                sweep.copy("ann.zarr", store)
            assert not is_cube(store)
            relay.meddle = relay.pass_on
        sweep.copy("ann.zarr", store)
        assert done_cells(store) == expected


@pytest.mark.slow
def test_a_copy_that_is_killed_on_s3_leaves_no_cube_and_no_files_in_the_next(sources, relay, seaweed):
    held = threading.Event()

    def hold_the_root(request, forward):
        if request.command == "PUT" and request.path.endswith(f"{relay.store.rpartition('/')[2]}/zarr.json"):
            held.set()
            process.wait()
            return None
        return forward()

    relay.meddle = hold_the_root
    with start("copy", *sources, "--to", relay.store) as process:
        try:
            until(lambda: held.is_set() or process.poll() is not None)
        finally:
            process.kill()
    relay.meddle = relay.pass_on
    assert held.is_set() and not is_cube(relay.store)
    sweep.copy(Sweep(predictions=False).run("bare.zarr"), relay.store)
    sweep.copy("bare.zarr", "clean.zarr")
    assert {key.partition("/")[2] for key in seaweed.objects(relay.store)} == {
        *files("clean.zarr"),
        "status/writer.lock",
    }
    assert_equal(relay.store, "bare.zarr")


@pytest.mark.slow
def test_a_copy_to_s3_that_meets_damage_leaves_the_place_free(sources, s3):
    next(Path("bob.zarr/rows/score").glob("c.*")).unlink()
    with pytest.raises(sweep.InputError, match=r"bob\.zarr is damaged"):
        sweep.copy(sources, s3)
    assert_equal(Sweep().run(s3), "ann.zarr")
