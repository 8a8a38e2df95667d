import hashlib
import json

import pytest

from sweep import InputError
from sweep.reporting.page.folder import write
from tests.support import files

FIRST = {"index.html": b"1", "tables/a.tex": b"a", "tables/b.tex": b"b", "tables/c.tex": b"c"}


def test_a_report_replaces_its_own_files_and_no_others(tmp_path):
    write(tmp_path, FIRST)
    (tmp_path / "tables/mine.tex").write_text("mine")
    (tmp_path / "tables/c.tex").write_text("edited")
    write(tmp_path, {"index.html": b"2", "tables/a.tex": b"new"})
    found = files(tmp_path)
    del found[".sweep-report.json"]
    assert found == {"index.html": b"2", "tables/a.tex": b"new", "tables/mine.tex": b"mine", "tables/c.tex": b"edited"}


@pytest.mark.parametrize("how", ["foreign", "edited", "linked file", "linked folder", "damaged record", "a file"])
def test_what_is_in_the_way_is_refused_and_left_alone(tmp_path, how):
    out = tmp_path / "out"
    if how == "a file":
        out.write_text("mine")
    elif how == "edited":
        write(out, FIRST)
    else:
        out.mkdir()
    if how in ("foreign", "edited"):
        (out / "index.html").write_text("mine")
    if how.startswith("linked"):
        (out / ("index.html" if "file" in how else "tables")).symlink_to(tmp_path / ("absent" if "file" in how else ""))
    if how == "damaged record":
        (out / ".sweep-report.json").write_text("[")
    before = files(tmp_path)
    with pytest.raises(InputError, match="--out"):
        write(out, FIRST | {"figures/new.png": b"x"})
    assert files(tmp_path) == before


def test_the_record_cannot_name_a_file_outside(tmp_path):
    (tmp_path / "out/tables").mkdir(parents=True)
    (tmp_path / "thesis").write_bytes(b"x")
    names = ["../thesis", "tables/../../thesis", str(tmp_path / "thesis")]
    (tmp_path / "out/.sweep-report.json").write_text(
        json.dumps(dict.fromkeys(names, (hashlib.sha256(b"x").hexdigest(),)))
    )
    write(tmp_path / "out", FIRST)
    assert (tmp_path / "thesis").exists()


def test_a_report_that_was_cut_short_can_be_written_again(tmp_path):
    write(tmp_path, FIRST)
    (tmp_path / "figures").write_text("a file where a folder belongs")
    with pytest.raises(InputError, match="cannot write"):
        write(tmp_path, {"tables/a.tex": b"new", "figures/x.png": b"x", "index.html": b"2"})
    write(tmp_path, FIRST)
    assert FIRST.items() < files(tmp_path).items()
