"""Every format gives the dataset of the clean CSV file. Other libraries write the files."""

import bz2
import gzip
import io
import lzma
import sys
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from sweep.errors import InputError, SweepWarning

pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.usefixtures("here")]

CLEAN = "area,rooms,town,price\n80.5,3,Zürich,1.25\n-3,0,New York,2\n1e3,5,Zürich,0.5\n"
FRAME = pd.read_csv(io.StringIO(CLEAN))
X, Y = FRAME[["area", "rooms"]].to_numpy(), FRAME["price"].to_numpy()


@pytest.fixture
def clean(read):
    return read(CLEAN, target="price").fingerprint


@pytest.fixture
def numeric(read):
    return read(CLEAN, target="price", drop=("town",)).fingerprint


def zipped(*members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in members:
            archive.writestr(name, CLEAN)
    return buffer.getvalue()


PACKED = {
    "a.csv.gz": gzip.compress(CLEAN.encode()),
    "a.CSV.BZ2": bz2.compress(CLEAN.encode()),
    "a.tsv.xz": lzma.compress(CLEAN.replace(",", "\t").encode()),
    "a.zip": zipped("inside/b.csv", "__MACOSX/._b.csv"),
}


@pytest.mark.parametrize("file", PACKED)
def test_compressed_files(named, clean, file):
    Path(file).write_bytes(PACKED[file])
    data = named(path=file, target="price")
    assert (data.name, data.fingerprint) == ("a", clean)
    Path(file).write_bytes(PACKED[file][:-12])
    with pytest.raises(InputError, match=f"Cannot read .*{file}"):
        named(path=file, target="price")


@pytest.mark.parametrize(
    "file, content, options, message",
    [
        ("a.zip", zipped("a.csv", "b.csv"), {}, r"2 files \(a.csv, b.csv\). Unpack"),
        ("a.parquet.gz", b"", {}, "only text formats"),
        ("a.xlsx", CLEAN, {}, "Cannot read .* as a workbook"),
        ("a.parquet", CLEAN, {}, "Cannot read .* as Parquet"),
        ("a.npz", CLEAN, {}, "Cannot read .* as an .npz"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 14 else "",
)
def test_files_that_are_not_what_they_seem(read, file, content, options, message):
    with pytest.raises(InputError, match=message):
        read(content, file, target="price", **options)


def test_a_pattern_joins_files_in_natural_order_and_by_column_name(named, clean, here, monkeypatch):
    (here / "odd [1]").mkdir()
    monkeypatch.chdir(here / "odd [1]")
    FRAME[:1].to_csv("part-2.csv", index=False)
    FRAME[:0].to_csv("part-3.csv", index=False)
    FRAME[1:].iloc[:, ::-1].rename(columns=str.upper).to_csv("part-10.csv", index=False, sep=";")
    data = named(path="part-*.csv", target="price")
    assert (data.name, data.fingerprint) == ("part", clean)
    Path("part-11.csv").write_text(CLEAN.replace("-3", "three"))
    with pytest.raises(InputError, match=r"part-11\.csv, line 3: 'three'"):
        named(path="part-*.csv", target="price")
    with pytest.raises(InputError, match=r"part-2\.csv fits both `path` and `test_path`"):
        named(path="part-?.csv", test_path="part-2.csv", target="price")


def test_a_name_with_brackets_is_no_pattern(named, clean):
    Path("a[1].csv").write_text(CLEAN)
    Path("a1.csv").write_text("other")
    assert named(path="a[1].csv", target="price").fingerprint == clean


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save("a.xlsx")


ROWS = [list(FRAME), *FRAME.to_numpy().tolist()]
BOOKS = {
    "plain": ({"Data": ROWS}, {}),
    "title, margin, gaps": ({"Data": [[], [None, "price"], [], *([None, *row] for row in ROWS), []]}, {}),
    "cover sheet": ({"Notes": [["price"], ["is in millions"]], "Data": ROWS}, {}),
    "chosen sheet": ({"Old": ROWS[:3], "New": ROWS}, {"sheet": "new"}),
    "numbers as text": ({"Data": [ROWS[0], [" 80,5", *ROWS[1][1:]], *ROWS[2:]]}, {"decimal": ","}),
    "no header": ({"Data": ROWS[1:]}, {"header": False, "target": "column4"}),
}


@pytest.mark.parametrize("sheets, options", BOOKS.values(), ids=BOOKS)
def test_workbooks(named, clean, sheets, options):
    workbook(**sheets)
    assert named(path="a.xlsx", **{"target": "price"} | options).fingerprint == clean


@pytest.mark.parametrize(
    "sheets, options, message",
    [
        ({"Old": ROWS, "New": ROWS}, {}, "'Old', 'New'. Choose one with `sheet`"),
        ({"Data": ROWS}, {"sheet": "Dat"}, "Did you mean 'Data'"),
        ({"Data": ROWS}, {"target": "prize"}, "Did you mean 'price'"),
        ({"Data": [[], [], *ROWS, ["big", 1, "Bern", 1]]}, {}, "sheet 'Data', row 7: 'big' in column 'area'"),
        ({}, {}, "is empty"),
    ],
)
def test_unclear_workbooks(named, sheets, options, message):
    workbook(**sheets)
    with pytest.raises(InputError, match=message):
        named(path="a.xlsx", **{"target": "price"} | options)


TYPED = {
    "plain": FRAME,
    "index": FRAME.set_axis([7, 3, 9]),
    "nullable": FRAME.convert_dtypes(),
    "narrow": FRAME.astype({"area": "float32", "rooms": "uint8", "town": "category"}),
}


@pytest.mark.parametrize("frame", TYPED.values(), ids=TYPED)
def test_frames_and_parquet(named, clean, frame):
    frame.to_parquet("a.parquet", row_group_size=2)
    assert named(path="a.parquet", target="price").fingerprint == clean
    assert named(name="a", data=frame, target="price").fingerprint == clean


def test_gaps_and_declared_categories_in_frames_and_parquet(named):
    frame = pd.DataFrame(
        {"n": pd.array([1, None, 3], "Int64"), "s": ["a", None, "b"], "b": [True, False, True], "x": [0.5, np.nan, 1]}
    ).assign(y=pd.Categorical([10, 2, 10]))
    frame.to_parquet("a.parquet")
    for keys in ({"path": "a.parquet"}, {"name": "a", "data": frame}):
        with pytest.warns(SweepWarning) as caught:
            data = named(**keys, target="y")
        assert "row 2, column 'n'" in str(caught[0].message)
        assert_array_equal(data.inputs, [[1, 0, 1, 0.5], [np.nan, np.nan, 0, np.nan], [3, 1, 1, 1]])
        assert (data.classes, data.categories) == (("2", "10"), {1: ("a", "b"), 2: ("False", "True")})


def test_parquet_without_its_extra(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(InputError, match=r"pip install 'sweep-cube\[parquet\]'"):
        read("", "a.parquet", target="y")


ARRAYS = {
    "pair": ((X, Y), {}),
    "lists": ((X.tolist(), Y.tolist()), {}),
    "pandas": ((FRAME[["area", "rooms"]], FRAME["price"]), {}),
    "sparse, and y as a column": ((sparse.csr_array(X), Y[:, None]), {}),
    "dict": ({"price": Y, "area": X[:, 0], "rooms": X[:, 1]}, {"target": "price"}),
    "one array": (np.column_stack([X, Y]), {"target": "column3"}),
    "records": (FRAME.to_records(index=False), {"target": "price", "drop": "town"}),
}


@pytest.mark.parametrize("data, options", ARRAYS.values(), ids=ARRAYS)
def test_arrays(named, numeric, data, options):
    assert named(name="a", data=data, **options).fingerprint == numeric


def test_masked_values_are_missing(named):
    with pytest.warns(SweepWarning, match="row 2, column 'X1'"):
        assert np.isnan(named(name="a", data=(np.ma.masked_less(X, 0), Y)).inputs[1, 0])


@pytest.mark.parametrize(
    "data, message",
    [
        ((X, Y[:2]), r"a row for each value of the target \(2,\): X \(3, 2\)"),
        ((X, X), r"target 'y' has the shape \(3, 2\)"),
        (([[1], [2, 3], [4]], Y), "differ in length"),
        ((X * 1j, Y), "one real number"),
        ((np.where(X == 5, np.inf, X), Y), "row 3: 'inf' in column 'X2' is infinite"),
        ((X, [0, 1, 1]), "2 whole numbers.*Set task"),
        (FRAME, "which column to predict"),
        (3, "should be a DataFrame"),
    ],
)
def test_bad_arrays(named, data, message):
    with pytest.raises(InputError, match=f"Dataset 'a'.*{message}"):
        named(name="a", data=data)


def test_npz(named, clean, numeric):
    np.savez("a.npz", X=X, y=Y)
    assert named(path="a.npz").fingerprint == numeric
    np.savez_compressed("a.npz", data=X, town=np.array([t.encode() for t in FRAME["town"]]), cost=Y, names=["a", "b"])
    with pytest.warns(SweepWarning, match=r"left out: names \(2,\)"):
        assert named(path="a.npz", target="cost").fingerprint == clean
    with pytest.raises(InputError, match=r"which array to predict.*data, town, cost"):
        named(path="a.npz")
    np.savez("a.npz", X=X.astype(object), y=Y)
    with pytest.raises(InputError, match="plain arrays"):
        named(path="a.npz")


@pytest.mark.parametrize("zero_based", [True, False])
def test_svmlight(named, numeric, zero_based):
    dump_svmlight_file(X, Y, "a.svm", zero_based=zero_based, comment="houses", query_id=[1, 1, 2])
    assert named(path="a.svm").fingerprint == numeric


def test_svmlight_files_of_one_set_may_differ_in_width(read):
    data = read("+1 1:2\n-1 2:3 # note\n", "a.svm", test="1 0:7 3:4\n", task="classification")
    columns = dict(zip(data.reading.inputs, data.inputs.T.tolist(), strict=True))
    assert columns == {"x0": [0, 0, 7], "x1": [2, 0, 0], "x2": [0, 3, 0], "x3": [0, 0, 4]}
    assert data.classes == ("-1", "1")


@pytest.mark.parametrize("line", ["1.5 2:1 1:1", "a 1:1", "1.5 1:x", "1,2 1:1", "1.5 1:inf", "1.5 99999999999:1"])
def test_a_bad_svmlight_line_is_named(read, line):
    with pytest.raises(InputError, match=r"a\.svm, line 6: "):
        read("# note\n\n" + "0.5 1:1\n" * 3 + line + "\n" + "0.5 1:2\n" * 3, "a.svm")
