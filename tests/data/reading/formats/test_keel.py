import pytest
from numpy import nan
from numpy.testing import assert_array_equal

from sweep.errors import InputError, SweepWarning

pytestmark = pytest.mark.filterwarnings("error")

ROLES = "@inputs Length, Leaves, Soil\n@outputs Class\n"
CLEAN = f"""@relation plants
@attribute Length real [0.5, 9.5]
@attribute Leaves integer [1, 9]
@attribute Soil {{sand, clay}}
@attribute Class {{moss, fern, unseen}}
{ROLES}@data
1.5, 3, clay, fern
.5, 1, sand, moss
9.5, 9, clay, fern
"""
SAME = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "no roles": CLEAN.replace(ROLES, ""),
    "inputs alone": CLEAN.replace("@outputs Class\n", ""),
    "singular": CLEAN.replace("puts", "put"),
    "tight": CLEAN.replace(", ", ",").replace(" [", "[").replace(" {", "{"),
    "capitals and tabs": CLEAN.replace("@attribute ", "@ATTRIBUTE\t").replace("real", "REAL"),
    "comments": "% plants\n" + CLEAN.replace("moss\n", "moss\n\n% a note\n"),
    "quotes": CLEAN.replace("Length", "'Stem length'").replace("fern", "'fern'"),
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_ways_of_writing_give_the_same_values(read, text):
    data = read(text, "data.dat")
    assert data.inputs.tolist() == [[1.5, 3, 0], [0.5, 1, 1], [9.5, 9, 0]]
    assert data.categories == {2: ("clay", "sand")}
    assert (data.classes, data.target.tolist()) == (("fern", "moss"), [0, 1, 0])


def test_roles_choose_the_columns_and_an_integer_output_is_a_number(read):
    data = read(CLEAN.replace(ROLES, "@inputs Length\n@outputs Leaves\n"), "data.dat")
    assert (data.task, data.target.tolist()) == ("regression", [3, 1, 9])
    assert data.inputs.tolist() == [[1.5], [0.5], [9.5]]


@pytest.mark.parametrize("gap", ["?", "<null>"])
def test_missing_values(read, gap):
    with pytest.warns(SweepWarning, match="line 10, column 'Leaves'"):
        data = read(CLEAN.replace("1, sand", f"{gap}, {gap}").replace("9, clay", "9, sand"), "data.dat")
    assert_array_equal(data.inputs[1], [0.5, nan, nan])


def test_a_value_that_looks_like_a_declared_one_is_that_one(read):
    text = CLEAN.replace("clay", "wet löss")
    assert (
        read(text.replace("9, wet löss", "9, wet\xa0lo\u0308ss"), "a.dat").fingerprint
        == read(text, "a.dat").fingerprint
    )


def test_a_declared_class_is_never_a_gap(read):
    assert read(CLEAN.replace("moss", "NA"), "data.dat").classes == ("NA", "fern")


@pytest.mark.parametrize(
    "old, new, message",
    [
        ("@data\n", "", "line 8: expected a KEEL header line"),
        ("@relation plants", "x,y", 'line 1: .*format = "csv"'),
        ("integer [1, 9]", "date", "line 3: cannot read the attribute 'Leaves date'"),
        ("@outputs Class", "@outputs Clas", "@outputs = 'Clas'.*Did you mean 'Class'"),
        ("@outputs Class", "@outputs Class, Soil", "2 outputs. Choose one with `target`"),
        ("1, sand", "sand", "line 10: 3 values for 4 columns"),
        ("1, sand", "one, sand", "line 10: 'one' in column 'Leaves' is not a number"),
        ("1, sand", "1, silt", "line 10: 'silt' in column 'Soil' is not among the values"),
    ],
)
def test_bad_files_name_the_file_and_the_cause(read, old, new, message):
    with pytest.raises(InputError, match=rf"data\.dat.*{message}"):
        read(CLEAN.replace(old, new), "data.dat")
