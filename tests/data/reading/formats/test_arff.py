import io

import numpy as np
import pytest
from scipy.io import arff

from sweep.errors import InputError, SweepWarning

pytestmark = pytest.mark.filterwarnings("error")

HEADER = """% plants
@relation 'some plants'
@attribute 'stem length' numeric
@attribute leaves integer
@attribute soil {sand, 'wet, heavy clay'}
@attribute class {moss, fern}
@data
"""
DENSE = "1.5,3,'wet, heavy clay',fern\n0,1,sand,moss\n9.5,0,sand,fern\n"
CLEAN = HEADER + DENSE
SAME = {
    "clean": CLEAN,
    "capitals and tabs": CLEAN.replace("@attribute ", "@ATTRIBUTE\t").replace("numeric", "Real").replace("@d", "@D"),
    "double quotes": CLEAN.replace("'", '"'),
    "comments": CLEAN.replace("integer", "integer % it's a count").replace("moss\n", "moss % a, b\n\n  % c\n"),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "trailing commas": HEADER + DENSE.replace("\n", ",\n"),
    "spaces alone": CLEAN.replace("0,1,sand,moss", "0 1\t'sand' moss"),
    "sparse": HEADER + "{0 1.5, 1 3, 2 'wet, heavy clay', 3 fern}\n{1 1}\n{ 0 9.5,3 fern }\n",
    "sparse and dense": CLEAN.replace("0,1,sand,moss", "{1 1}"),
    "leading commas": HEADER + "".join(f",{row}\n,\n" for row in DENSE.splitlines()),
    "commas and spaces": CLEAN.replace("0,1,sand,moss", "0 1,,'sand' moss,,"),
    "spaces between declared values": CLEAN.replace("{moss, fern}", "{moss fern}").replace("sand, 'wet", "'sand' 'wet"),
    "comments without a space": CLEAN.replace("\n", "%it's, a note\n").replace("plants'%", "plants' %"),
    "short comments": CLEAN.replace("moss\n", "moss%note\n").replace("@data", "@data%"),
    "commas in the header": CLEAN.replace("integer", ", integer,").replace("@data", ",\n,@data,"),
    "sparse, as Weka splits it": HEADER.replace("{moss, fern}", "{moss fern}")
    + "{0 1.5 1 3 2 'wet, heavy clay' 3 fern}\n,{1,1},\n{0 9.5 3 fern}%note\n",
    "string": CLEAN.replace("{sand, 'wet, heavy clay'}", "STRING"),
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_ways_of_writing_give_the_same_values(read, text):
    data = read(text, "a.arff")
    assert data.inputs.tolist() == [[1.5, 3, 1], [0, 1, 0], [9.5, 0, 0]]
    assert data.categories == {2: ("sand", "wet, heavy clay")}
    assert (data.classes, data.target.tolist(), data.reading.inputs[0]) == (("fern", "moss"), [0, 1, 0], "stem length")


def test_scipy_reads_the_same_numbers(read):
    values = np.random.default_rng(0).normal(size=(15, 3))
    rows = "".join(",".join(map(repr, row)) + "\n" for row in values.tolist()).replace(repr(float(values[4, 1])), "?")
    text = "@relation r\n" + "".join(f"@attribute {name} real\n" for name in "abc") + "@data\n" + rows
    with pytest.warns(SweepWarning, match="line 10, column 'b'"):
        data = read(text, "a.arff")
    np.testing.assert_array_equal(
        np.column_stack([data.inputs, data.target]), arff.loadarff(io.StringIO(text))[0].tolist()
    )


def test_escapes_and_percent_signs_are_text(read):
    text = "@attribute t string\n@attribute y real\n@data\n'it\\'s 5 %',1\n10%,2\n\"a\\\\b\\tc\",3\n"
    assert read(text, "a.arff", distance="levenshtein").texts == ("it's 5 %", "10%", "a\\b\tc")


@pytest.mark.parametrize("rows", ["New York,10%\nNew York,a b\n", "{0 'New York', 1 10%}\n{0 'New York', 1 'a b'}\n"])
def test_a_declared_value_may_hold_a_space_or_a_percent_sign(read, rows):
    data = read("@attribute t {New York}\n@attribute y {10%, a b, 10}\n@data\n" + rows, "a.arff")
    assert (data.categories, data.classes) == ({0: ("New York",)}, ("10%", "a b"))


def test_an_empty_value_is_a_gap_if_the_row_is_then_complete(read):
    with pytest.warns(SweepWarning, match="line 9, column 'stem length'"):
        assert np.isnan(read(CLEAN.replace("0,1,sand", ",1,sand"), "a.arff").inputs[1, 0])


def test_a_declared_number_needs_no_task(read):
    assert read(CLEAN, "a.arff", target="leaves").task == "regression"


@pytest.mark.parametrize(
    "old, new, message",
    [
        ("integer", "relational", "line 4: a relational attribute .* channels of a series .*precomputed"),
        ("@data\n", "", "line 7: expected an ARFF header line"),
        ("0,1,sand", "0,one,sand", "line 9: 'one' in column 'leaves' is not a number"),
        ("0,1,sand", "0,1%,sand", "line 9: '1%' in column 'leaves' is not a number"),
        ("0,1,sand", "0,sand", "line 9: 3 values for 4 columns"),
        ("1.5,3,'wet, heavy clay',fern\n0,1,", "{}\n0,", "line 9: 3 values for 4 columns"),
        ("0,1,sand", "0,1,silt", "line 9: 'silt' in column 'soil' is not among"),
        ("0,1,sand", "0,1,'sand", "line 9: .*quote left open"),
        ("sand,moss", "sand,moss,{2}", "line 9: the row has a weight"),
        ("0,1,sand,moss", "{1 1, 4 2}", "line 9: .*sparse row at '4 2'.*from 0 to 3"),
        ("0,1,sand,moss", "{1 1, 1 2}", "line 9: .*sparse row at '1 2'"),
        ("0,1,sand,moss", "{2 wet clay}", "line 9: .*sparse row at 'clay'.*quotes around a value with a space"),
        ("0,1,sand,moss", "{1 1%2}", "line 9: .*sparse row"),
        ("0,1,sand,moss", "{1 12", "line 9: .*sparse row"),
        ("0,1,sand,moss", "{1 1}, {2}", "line 9: .*sparse row"),
    ],
)
def test_bad_files_name_the_line(read, old, new, message):
    with pytest.raises(InputError, match=rf"a\.arff, {message}"):
        read(CLEAN.replace(old, new), "a.arff")
