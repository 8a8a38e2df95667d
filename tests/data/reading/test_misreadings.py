"""Files that could be read wrongly without a word."""

from pathlib import Path

import numpy as np
import pytest

from sweep.errors import InputError, SweepWarning

pytestmark = pytest.mark.usefixtures("here")
unwarned = pytest.mark.filterwarnings("ignore::sweep.errors.SweepWarning")
strict = pytest.mark.filterwarnings("error")
KEEL = "@attribute c {a, b, c}\n@attribute y real\n@data\n"


@pytest.mark.parametrize("other", ["a.csv", "link.csv"])
def test_one_file_is_not_both_sides(named, other):
    Path("a.csv").write_text("x,y\n1,a\n2,b\n")
    Path("link.csv").symlink_to("a.csv")
    with pytest.raises(InputError, match="both `path` and `test_path`"):
        named(path="a.csv", test_path=other, target="y")


@pytest.mark.parametrize("a, b", [("1.1", "1.10"), ("007", "7"), ("100", "1E2")])
def test_codes_stay_apart(read, a, b):
    text = "c,g,y\n" + "".join(f"{code},{code},{code}\n" for code in (a, b, "500", "500.0"))
    with pytest.warns(SweepWarning, match=f"'{a}', '{b}' are different values") as caught:
        data = read(text, target="y", categorical=("c", "y"), group="g")
    assert data.classes == data.categories[0] == (a, b, "500")
    assert data.groups.tolist() == [0, 1, 2, 2] and len(caught) == 3


def test_missing_values_replace_the_usual_ones(named):
    Path("a.csv").write_text("x,c,y\n1,NA,null\n.,EU,b\n-999.0,NA,b\n4,EU,null\n")
    with pytest.warns(SweepWarning, match=r"Read as missing: '-999.0', '\.'"):
        data = named(path="a.csv", target="y", missing_values=[".", "-999"])
    assert (data.classes, data.categories) == (("b", "null"), {1: ("EU", "NA")})
    np.testing.assert_array_equal(data.inputs[:, 0], [1, np.nan, np.nan, 4])


WARNED = {
    "NA as a category": ("x,y\nNA,a\nEU,b\nUS,a\n", "Read as missing: 'NA'"),
    "null as a class": ("x,y\n1,null\n2,a\n3,b\n", "Read as missing: 'null'"),
    "repeated header": ("x,y\nu,a\nx,y\nv,b\n", "line 3 repeats the header"),
    "namesakes": ("x,x,y\n1,2,a\n3,4,b\n", "2 columns are called 'x'"),
    "row names": ("x\ty\nann\t1\ta\nbob\t2\tb\n", "one name short"),
}


@pytest.mark.parametrize("text, message", WARNED.values(), ids=WARNED)
def test_one_warning_names_the_ambiguity(read, text, message):
    with pytest.warns(SweepWarning, match=message) as caught:
        read(text, target="y")
    assert len(caught) == 1


REFUSED = {
    "a word": ("x,y\n80.5,6.5\nabout 60,4.5\n", "line 3: 'about 60' in column 'x' .* the only such value"),
    "SAS": ("x,y\n.,a\n2,b\n", r'missing_values = \["\."\]'),
    "thousands": ("x;y\n1.383;7,5\n759;2,5\n", "'1.383' in column 'x'.*points between thousands"),
    "bare decimal commas": ("x,y\n30,1,400\n31,2,407\n", "line 2: .*decimal comma"),
    "one unit": ("x,y\nm2,a\n1,b\n2,a\n", "line 2: .*remove the line if it holds units"),
    "ditto marks": ('x,c,y\n1,u,a\n2,",b\n3,",a\n4,u,b\n', "line 3: .* up to 4 into one row"),
    "quoted commas": ('x,z,y\n"1,2","13,100",a\n3,900,b\n', "column 'z': numbers such as 13,100"),
    "thousands and tabs": ("x\ty\n800\ta\n1.395\tb\n", "column 'x': numbers such as 1.395"),
    "empty input": ("x,z,y\n,1,a\n,2,b\n", "column 'x' has no values"),
    "empty target": ("x,y\n1,\n2,\n", "target 'y' has no values"),
}


@pytest.mark.parametrize("text, message", REFUSED.values(), ids=REFUSED)
def test_a_refusal_names_the_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text, target="y", missing="drop")


@pytest.mark.parametrize("text", ["Report,y\nx,z,y\n5,2,a\n7,4,b\n", '"x" "z" "y"\n"1" 5 2 "a"\n"2" 7 4 "b"\n'])
@strict
def test_a_title_or_row_numbers_change_nothing(read, text):
    assert read(text, target="y").fingerprint == read("x,z,y\n5,2,a\n7,4,b\n", target="y").fingerprint


@unwarned
def test_categories_of_other_rows_leave_the_fingerprint(read, named):
    text = "c,y\n2,a\n10,b\n"
    assert len({read(text + end, target="y", categorical=("c",)).fingerprint for end in ("", "1,\n", "u,\n")}) == 1
    prints = set()
    for fold, tested in ((1, "c, 3"), (2, "a, 4")):
        Path(f"t-{fold}tra.dat").write_text(KEEL + "b, 1\nc, 2")
        Path(f"t-{fold}tst.dat").write_text(KEEL + tested)
        prints.add(named(path="t-*tra.dat", test_path="t-*tst.dat").fingerprint)
    assert len(prints) == 1


@pytest.mark.parametrize("keys", [{"sep": ";"}, {"sheet": "x"}, {"header": False}])
def test_a_layout_key_of_another_format_is_ignored(read, keys):
    text = KEEL + "a, 1\nb, 2"
    with pytest.warns(SweepWarning, match='does not apply to the format "keel"') as caught:
        assert read(text, "a.dat", **keys).fingerprint == read(text, "a.dat").fingerprint
    assert len(caught) == 1
