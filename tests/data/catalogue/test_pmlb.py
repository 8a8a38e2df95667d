import gzip
from pathlib import Path

import numpy as np
import pytest

import sweep
from sweep.data.load import load
from sweep.errors import InputError, SweepWarning
from sweep.spec.sources import lone_source

pytestmark = pytest.mark.filterwarnings("error::sweep.errors.SweepWarning")

ROWS = "on\t01\tgrade\tsize\ttarget\n1\t5\t1\t1.250\t0\n2\t6\t2\t2\t1\n3\t5\t3\t3.500\t2\n"
METADATA = """# Reviewed
dataset: toy
source: >
  https://example.org/toy
  and elsewhere
publication: None yet. See our contributing guide to help us add one.
task: {task}
target:
  type: categorical
features:
  - name: on
    type: categorical
    code: # optional
  - name: 01
    type: nominal
  - name: grade
    type: ordinal
  - name: size
    type: continuous
"""


def get(name="pmlb:toy", **keys):
    return load(lone_source({"name": name} | keys))


@pytest.fixture
def file(server):
    return server.add_pmlb("toy", ROWS, METADATA.format(task="classification"))


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_the_metadata_gives_the_task_the_categories_and_the_credit(server, go_offline, task):
    server.add_pmlb("toy", ROWS, METADATA.format(task=task))
    for _ in ("online", "offline"):
        data = get()
        assert (data.name, data.task, data.target.tolist()) == ("pmlb-toy", task, [0, 1, 2])
        assert data.categories == {0: ("1", "2", "3"), 1: ("5", "6")}
        np.testing.assert_array_equal(data.inputs[:, 2:], [[1, 1.25], [2, 2], [3, 3.5]])
        assert data.reading.credit == "PMLB's toy, https://example.org/toy and elsewhere"
        go_offline()


@pytest.mark.parametrize(
    "body, cause",
    [
        (None, "cut off after"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "Git LFS pointer"),
        (b"<html>Sign in</html>", "Not a gzipped file"),
        (gzip.compress(ROWS.encode())[:-9], "ended before"),
    ],
    ids=lambda value: "bytes" if isinstance(value, bytes) else None,  # gzip's hold the time
)
def test_a_bad_download_is_explained_and_not_kept(server, file, body, cause):
    if body is None:
        server.cut_off.add(file)
    else:
        server.bodies[file] = body
    with pytest.raises(InputError, match=f"Downloading pmlb:toy from .* failed .*{cause}"):
        get()
    assert [path.name for path in Path("cache/pmlb/toy").iterdir()] == ["metadata.yaml"]


@pytest.mark.parametrize(
    "name, message",
    [("pmlb:Toy", "PMLB has no set 'Toy'.*case-sensitive"), ("pmlb:../toy", "expected the name of a set")],
)
def test_names_that_give_no_set(file, name, message):
    with pytest.raises(InputError, match=message):
        get(name)


def test_categories_that_pmlb_has_only_guessed_are_numbers(server, file):
    server.add_pmlb("guessed", ROWS, METADATA.format(task="classification") + "description: None yet. See our guide.")
    with pytest.warns(SweepWarning, match=r'read as numbers.*`categorical`.* "on", "01"'):
        assert get("pmlb:guessed").categories == {}
    assert get("pmlb:guessed", categorical=["on", "01"]).fingerprint == get().fingerprint


def test_a_deprecated_set_is_found_by_its_old_name(server, file, go_offline):
    server.add_pmlb("_deprecated_old", ROWS, METADATA.format(task="classification").replace("toy", "_deprecated_old"))
    for _ in ("online", "offline"):
        with pytest.warns(SweepWarning, match="PMLB has deprecated this set, and calls it _deprecated_old"):
            data = get("pmlb:old")
        assert (data.name, data.fingerprint, len(data.remarks)) == ("pmlb-old", get().fingerprint, 1)
        go_offline()


def test_offline_and_damaged_are_told_apart(file, go_offline):
    get()
    go_offline()
    with pytest.raises(InputError, match="pmlb:other is not on this machine"):
        get("pmlb:other")
    Path("cache/pmlb/toy/toy.tsv.gz").write_bytes(b"")
    with pytest.raises(InputError, match=r"toy\.tsv\.gz is damaged"):
        get()


def test_init_writes_a_spec_for_a_table_and_not_for_series(file):
    text = sweep.init("pmlb:toy")
    assert 'name = "pmlb:toy"' in text
    assert "dtw" not in text
