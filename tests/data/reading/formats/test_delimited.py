import re

import pytest
from numpy import nan
from numpy.testing import assert_array_equal

from sweep.errors import InputError, SweepWarning

pytestmark = pytest.mark.filterwarnings("error")

CLEAN = "area,town,price\n80.5,Zürich,1.25\n-3,New York,2\n1e3,Zürich,0.5\n"
SAME = {
    "clean": (CLEAN, {}),
    "windows": ("\ufeff" + CLEAN.replace("\n", "\r\n"), {}),
    "old mac": (CLEAN.replace("\n", "\r"), {}),
    "no last line end": (CLEAN.strip(), {}),
    "tabs": (CLEAN.replace(",", "\t"), {"file": "DATA.TSV"}),
    "other separator": (CLEAN.replace(",", ":"), {"sep": ":", "file": "data.data", "format": "csv"}),
    "decimal commas": (CLEAN.replace(",", ";").replace(".", ","), {}),
    "quoted and spaced": (re.sub(r"[^,\n]+", r' "\g<0>" ', CLEAN), {}),
    "title and empty rows": ("price,,\n\n" + CLEAN.replace("2\n", "2\n,,\n\n"), {}),
    "padding column": (CLEAN.replace("\n", ",\n"), {}),
    "separator after the header alone": (CLEAN.replace("price", "price,"), {}),
    "separator after the rows alone": (CLEAN.replace("\n", ",\n").replace("price,", "price"), {}),
    "excel's hint": ("sep=;\n" + CLEAN.replace(",", ";"), {}),
    "spaces": (CLEAN.replace("New York", '"New York"').replace(",", "  ").replace("\n", " \n"), {}),
    "typeset minus": (CLEAN.replace("-", "−"), {}),
    "capitals": (CLEAN.replace("price", "Price"), {}),
    "decomposed accent": (CLEAN.replace("price", "cou\u0302t"), {"target": "coût"}),
    "cp1252": (CLEAN.encode("cp1252"), {"encoding": "cp1252"}),
    "utf-16": (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
    "no header": (CLEAN.split("\n", 1)[1], {"header": False, "target": "column3"}),
    "target first": (re.sub(r"(.*),(.*)", r"\2,\1", CLEAN), {}),
    "note of two lines": (re.sub(r"(.+)", r'"a, ""b""\nc";\1', CLEAN.replace(",", ";")), {"drop": ('a, "b" c',)}),
}


@pytest.mark.parametrize("text, options", SAME.values(), ids=SAME)
def test_ways_of_saving_give_the_same_values(read, text, options):
    data = read(text, **{"target": "price"} | options)
    assert data.inputs.tolist() == [[80.5, 1], [-3, 0], [1000, 1]]
    assert data.categories == {1: ("New York", "Zürich")}
    assert (data.task, data.target.tolist()) == ("regression", [1.25, 2, 0.5])
    assert data.fingerprint == read(CLEAN, target="price").fingerprint


@pytest.mark.parametrize("options", [{"task": "classification"}, {"categorical": ("y",)}])
def test_numbers_as_classes_are_merged_and_sorted_by_value(read, options):
    data = read("x,y\n1,10\n2,2.0\n3,2\n", target="y", **options)
    assert (data.classes, data.target.tolist()) == (("2", "10"), [1, 0, 0])


def test_a_class_named_like_the_target_is_not_the_header(read):
    data = read(",x,spam\n0,1,ham\n1,2,spam\n2,3,ham\n3,4,spam\n", target="spam", drop=("column1",))
    assert (data.inputs[:, 0].tolist(), data.target.tolist()) == ([1, 2, 3, 4], [0, 1, 0, 1])


def test_a_long_row_is_not_blamed_on_a_separator_that_is_not_in_use(read):
    values = "\t".join(["0." + "5" * 200] * 700)
    header = "\t".join(f"x{i}" for i in range(700))
    assert read(f"{header}\ty, kg\n{values}\t1.5\n{values}\t2\n", target="y, kg").inputs.shape == (2, 700)


def test_the_decimal_option_settles_an_ambiguous_comma(read):
    assert read("x;y\n1,250;a\n2,500;b\n", target="y", decimal=",").inputs.tolist() == [[1.25], [2.5]]


@pytest.mark.parametrize("gap", ["", "?", "NA", "n/a", "NaN", "null"])
@pytest.mark.parametrize("missing, x, rows", [("impute", [1, nan, 3], [0, 1, 2]), ("drop", [1, 3], [0, 2])])
def test_missing_inputs(read, gap, missing, x, rows):
    with pytest.warns(SweepWarning, match="1 row with missing values.*line 3, column 'x'"):
        data = read(f"x,y\n1,a\n{gap},b\n3,b\n", target="y", missing=missing)
    assert_array_equal(data.inputs[:, 0], x)
    assert data.source_rows.tolist() == rows


@pytest.mark.parametrize(
    "text, message",
    [
        ("x,y\n1,a\n2,\n3,b\n", "dropped 1 row without a target.*line 3"),
        ("x,y\n1,yes\n2,Yes\n3,no\n", "read 'yes' as 'Yes'"),
        ("0,a\nx,y\n1,a\n2,b\n", "line 1 is left out.*header on line 2"),
        ("x,y\n" + "".join(f"id{i},{i}.5\n" for i in range(12)), "12 categories in 12 rows"),
        ("x,y\n" + "".join(f"{i},c{i}\n" for i in range(12)), "12 classes in 12 rows"),
    ],
    ids=["no target", "spellings", "row above the header", "identifier", "many classes"],
)
def test_doubtful_files_warn_once(read, text, message):
    with pytest.warns(SweepWarning, match=message) as caught:
        read(text, target="y")
    assert len(caught) == 1


BAD = {
    "empty": (" \n", {}, "is empty"),
    "two separators": ("1,a;b,2\n3,c;d,4\n", {"header": False}, "Set `sep`"),
    "header alone": ("x,y\n", {}, "no rows of data"),
    "no target given": (CLEAN, {"target": None}, "which column to predict"),
    "misspelt target": (CLEAN, {"target": "prize"}, "'prize' is not a column. Did you mean 'price'"),
    "misspelt drop": (CLEAN, {"target": "price", "drop": ("twon",)}, "drop = 'twon'.*Did you mean 'town'"),
    "target dropped": ("x,y\n1,a\n", {"drop": ("y",)}, "`drop` names the target"),
    "target twice": ("x,y,y\n1,a,b\n", {}, "fits 2 columns"),
    "no inputs": ("y\na\nb\n", {}, "no input column"),
    "row numbers": (",x,y\n0,1,a\n", {}, r'line 1: column 1 has no name.*drop = \["column1"\]'),
    "short row": ("x,y\n1,a\n\n2\n", {}, "line 4: 1 value for 2 columns"),
    "long row": ("x,y\n1,a\n2,5,b\n", {}, "line 3: 3 values for 2 columns"),
    "open quote": ('x,y\n1,a\n2,"b\n3,a\n', {}, "line 3: .*quotation mark"),
    "open quote in the header": ('"x,y\n1,a\n', {}, "line 1: .*quotation mark"),
    "two stray quotes": ('x,y\n1,a\n2,"b\n3,"a\n4,b\n', {}, "line 3: .*quotation mark"),
    "typo": ("x,y\n1,a\n2o,b\n", {}, "line 3: '2o' in column 'x' is not a number"),
    "underscore": ("x,y\n1,a\n1_0,b\n", {}, "line 3: '1_0' in column 'x' is not a number"),
    "infinity": ("x,y\n1,a\ninf,b\n", {}, "line 3: 'inf' in column 'x' is infinite"),
    "currency": ("x,y\n$1,a\n$2,b\n", {}, "line 2: .*without units"),
    "comma or thousands": ("x;y\n1,250;a\n−2,500;b\n", {}, "(?s)1,250 can be read in two ways.*set decimal"),
    "both decimal marks": ("x;y\n1.5;a\n2,5;b\n", {}, "line 3: '2,5'.*set decimal"),
    "gap refused": ("x,y\n1,a\n?,b\n", {"missing": "error"}, "line 3: .*column 'x' is a missing value"),
    "classes or amounts": ("x,y\n1,0\n2,1\n", {}, "2 whole numbers.*Set task"),
    "one class": ("x,y\n1,a\n2,a\n", {}, "only one class, 'a'"),
    "one row": ("x,y\n1,0.5\n", {}, "1 usable row"),
    "too many categories": ("x,y\n" + "".join(f"id{i},0.5\n" for i in range(1001)), {}, "the limit is 1,000"),
    "cp1252": (CLEAN.encode("cp1252"), {}, "not UTF-8.*`encoding`"),
    "utf-16": ("x,y\n".encode("utf-16-le"), {}, "not UTF-8.*`encoding`"),
    "unknown suffix": (CLEAN, {"file": "data.xyz"}, "Set `format`"),
    "other test columns": ("x,y\n1,a\n", {"test": "z,y\n2,b\n"}, "differ in their columns: x, z"),
    "typo in the test file": ("x,y\n1,a\n", {"test": "x,y\n2o,b\n"}, r"test-data\.csv, line 2: '2o'"),
}


@pytest.mark.parametrize("text, options, message", BAD.values(), ids=BAD)
def test_bad_files_name_the_file_and_the_cause(read, text, options, message):
    with pytest.raises(InputError, match=message) as caught:
        read(text, **{"target": "y"} | options)
    assert options.get("file", "data.csv") in str(caught.value)


@pytest.mark.parametrize("name", ["absent.csv", "x" * 300], ids=["absent", "overlong"])
def test_a_path_without_a_file(read, tmp_path, name):
    with pytest.raises(InputError, match=f"no readable file .*{name}"):
        read(None, path=tmp_path / name, target="y")
