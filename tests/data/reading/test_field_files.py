"""Kinds of public files, from `init` to the dataset that its spec gives."""

import re
import tomllib
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sweep
from sweep.errors import InputError, SweepWarning
from sweep.grid import Grid
from sweep.spec.load import load_spec

pytestmark = [pytest.mark.usefixtures("here"), pytest.mark.filterwarnings("ignore::sweep.errors.SweepWarning")]
N = 30
NUMBERS = np.random.default_rng(0).uniform(1, 50, (N, 3)).round(2)
BASE = pd.DataFrame(NUMBERS[:, :2], columns=["a", "b"]).assign(y=["hi", "lo", "lo"] * 10)


def started(content, file="d.csv", target="y", **options):
    """The keys that init wrote, and the dataset that they give."""
    if content is not None:
        Path(file).write_text(content if isinstance(content, str) else content.to_csv(index=False))
    Path("spec.toml").write_text(text := sweep.init(file, target, **options))
    return tomllib.loads(text)["datasets"][0], Grid.of(load_spec("spec.toml")).datasets[0]


def warned(function, *arguments, **options):
    with warnings.catch_warnings(record=True, action="always", category=SweepWarning) as caught:
        function(*arguments, **options)
    return "\n".join(str(one.message) for one in caught)


def test_a_gap_in_a_column_of_one_value_becomes_a_category(named):
    frame = BASE.assign(tea=np.where(np.arange(N) % 4 == 0, "t", ""))
    keys, data = started(frame)
    assert keys["missing_as_category"] == ["tea"] and data.categories[2] == ("", "t")
    assert data.inputs[:, 2].tolist() == (frame["tea"] == "t").tolist()
    assert "'tea' has one value and gaps" in warned(named, path="d.csv", target="y")


def test_na_is_a_category_in_one_column_and_a_gap_in_another(named):
    Path("d.csv").write_text("area,pool,y\n1,good,p\nNA,NA,q\n3,poor,p\n4,NA,q\n")
    data = named(path="d.csv", target="y", missing_as_category="pool")
    np.testing.assert_array_equal(data.inputs, [[1, 1], [np.nan, 0], [3, 2], [4, 0]])
    assert not data.reading.nominal  # so a Pipeline gets texts, as without the key


def test_classes_that_differ_by_a_full_stop(named):
    BASE.to_csv("a.csv", index=False)
    BASE.assign(a=BASE["a"] + 1, y=BASE["y"] + ".").to_csv("b.csv", index=False)
    with pytest.warns(SweepWarning, match="read 'hi.' as 'hi'"):
        data = named(path="a.csv", test_path="b.csv", target="y")
    renamed = named(path="a.csv", test_path="b.csv", target="y", rename_classes={"hi.": "hi", "lo.": "lo"})
    assert data.fingerprint == renamed.fingerprint
    with pytest.raises(InputError, match="share no class"):
        named(path="a.csv", test_path="b.csv", target="y", keep="y")
    assert data.classes == ("hi", "lo") and data.target.tolist() == [0, 1, 1] * 20
    with pytest.raises(InputError, match="no class 'high' to rename"):
        named(path="a.csv", target="y", rename_classes={"high": "hi"})


@pytest.mark.parametrize("amount", ["${}", "₹{}", "${}M", "{} €"])
@pytest.mark.parametrize("column", ["a", "y"])
def test_money_is_neither_an_identifier_nor_a_class(amount, column):
    with pytest.raises(InputError, match=rf"line 2: .* in column '{column}' is not a number. Write plain numbers"):
        started(BASE.assign(**{column: list(map(amount.format, NUMBERS[:, 2]))}))


def test_programs_marks_for_gaps():
    _, data = started(BASE.assign(y=["<NA>"] * 5 + BASE["y"].tolist()[5:]))
    assert (data.n_rows, data.classes) == (25, ("hi", "lo"))
    with pytest.raises(InputError, match=r'missing_values = \["NA", "None"\]'):
        started(BASE.assign(a=["None", "NA", *BASE["a"][2:]]))


@pytest.mark.parametrize("first", [0, 1])
def test_a_first_column_that_counts_the_rows_is_dropped(first):
    keys, data = started(BASE.set_axis(np.arange(N) + first).reset_index(names="nummer"))
    assert keys["drop"] == ["nummer"] and np.array_equal(data.inputs, NUMBERS[:, :2])


def test_dates_are_no_texts_to_compare():
    with pytest.raises(InputError, match=r"no input is left, as 'day' looks like dates"):
        started(pd.DataFrame({"day": pd.date_range("2020-01-01", periods=N), "y": NUMBERS[:, 0]}))


def test_times_of_day_are_no_numbers_with_a_unit():
    assert "unit" not in warned(started, BASE.assign(time=[f"{i % 12:02}:00:00" for i in range(N)]))


def test_one_number_among_texts_and_one_word_among_codes():
    keys, data = started(BASE[["y"]].assign(text=["1984", *(f"a tale of {i} towns" for i in range(1, N))]))
    assert keys["distance"] == "levenshtein" and data.texts[0] == "1984"
    assert started(BASE.assign(kids=["0", "1", "2", "3+", "1"] * 6))[1].categories[2] == ("0", "1", "2", "3+")


def series(separator, line):
    return "".join(line.format(separator.join(map(str, row)), i % 2 + 1) for i, row in enumerate(NUMBERS))


SERIES = {
    "tsv": series("\t", "{1}\t{0}\n"),
    "ts": '# A "wave"\n@problemName W\n@univariate true\n@classLabel true 1 2\n@data\n' + series(",", "{}:{}\n"),
    "arff": "@relation w\n"
    + "".join(f"@attribute att{i} numeric\n" for i in (1, 2, 3))
    + "@attribute target {1,2}\n@data\n"
    + series(",", "{},{}\n"),
}


@pytest.mark.parametrize("suffix", SERIES)
def test_each_copy_of_the_archive_gives_the_same_series(suffix):
    Path(f"W_TEST.{suffix}").write_text(SERIES[suffix])
    _, data = started(SERIES[suffix], f"W_TRAIN.{suffix}", None)
    assert (data.distance, data.scale, data.classes, data.n_given_test) == ("dtw", "none", ("1", "2"), N)
    assert np.array_equal(data.inputs, np.tile(NUMBERS, (2, 1))) and data.target.tolist() == [0, 1] * N


@pytest.mark.parametrize(
    "text, cause",
    [
        ("@classLabel true a\n@data\n1,2:3,4:a\n", "line 3 has 2 channels"),
        ("@timeStamps true\n@classLabel true a\n@data\n", "time stamps"),
        ("@classLabel false\n@data\n1,2\n", "nothing to predict"),
        ("@classLabel true a\n", "no @data line"),
    ],
)
def test_a_ts_file_that_is_not_read_says_why(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text, "w.ts")


def lines(pattern):
    return "".join(pattern.format(*row, i=i + 1) for i, row in enumerate(NUMBERS))


LAYOUTS = {
    "spaces, then a tab": lines("{}   {}\t{}\n"),
    "doubled tabs": lines("{}\t{}\t{}\n").replace("\t", "\t\t", 3),
    "savetxt": "# a b y\n" + lines("{} {} {}\n"),
    "comments": ";;; made up\n;;; for this test\n\n" + lines("{},{},{}\n"),
    "write.table": '"a","b","y"\n' + lines('"{i}",{},{},{}\n'),
    "a trailing comma": "a,b,y\n" + lines("{},{},{}\n").replace(f"{NUMBERS[0, 2]}\n", f"{NUMBERS[0, 2]},\n", 1),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(layout):
    _, data = started(LAYOUTS[layout], "d.txt", None)
    assert np.array_equal(data.inputs, NUMBERS[:, :2]) and np.array_equal(data.target, NUMBERS[:, 2])


@pytest.mark.parametrize("mark, decimal", [(",", "."), (".", ","), (" ", ","), ("\u202f", ","), ("'", ".")])
def test_numbers_with_thousands_that_have_one_reading_are_read(named, mark, decimal):
    values = [1718.82, 12.5, -2_500_000.25, 3000.0]
    texts = [f"{value:,.2f}".translate({44: mark, 46: decimal}) for value in values]
    Path("d.csv").write_text("x;y\n" + "".join(f"{text};{'pq'[i % 2]}\n" for i, text in enumerate(texts)))
    with pytest.warns(SweepWarning, match="stands between thousands"):
        assert named(path="d.csv", target="y").inputs[:, 0].tolist() == values
    key = " " if mark.isspace() else mark
    assert named(path="d.csv", target="y", thousands=key).inputs[:, 0].tolist() == values


def test_no_mark_is_taken_for_thousands_from_words_or_against_other_columns(read):
    assert read("x;y\n1 000;p\nroom 2 000;q\n", target="y").categories == {0: ("1 000", "room 2 000")}
    with pytest.raises(InputError, match=r"'12\.345\.678' in column 'x'"):
        read("x,z,y\n12.345.678,0.5,p\n12.345.679,1.250,q\n", target="y")


@pytest.mark.parametrize("text", ["1,5", "17,18.82", "1,7182", "0,125"])
def test_a_thousands_mark_in_another_place_is_an_error(read, text):
    with pytest.raises(InputError, match="line 3"):
        read(f"x;y\n1,000;p\n{text};q\n", target="y", thousands=",")


def test_partitions_give_their_columns(named):
    frame = BASE.assign(year=[2023] * 15 + [2024] * 15, town=["a/b"] * 15 + ["Zürich"] * 15)
    frame.to_parquet("whole.parquet")
    frame.to_parquet("parts", partition_cols=["year", "town"])
    expected = named(path="whole.parquet", target="y").fingerprint
    pattern = {"name": "d", "path": "parts/*/*/*.parquet", "target": "y"}
    assert named(path="parts", target="y").fingerprint == expected
    assert named(**pattern, partitions=True).fingerprint == expected
    assert started(None, "parts")[1].fingerprint == started(None, pattern["path"])[1].fingerprint == expected
    with pytest.raises(InputError, match="hold the columns 'year', 'town'"):
        named(**pattern)
    assert named(**pattern, partitions=False).reading.inputs == ("a", "b")
    Path("parts/_delta_log").mkdir()
    with pytest.raises(InputError, match="Delta Lake"):
        named(path="parts", target="y")


def test_a_partition_may_be_the_target_and_keeps_its_decimal_point(named):
    for folder in ("y=p/dose=1.125", "y=q/dose=2.250"):
        Path("parts", folder).mkdir(parents=True)
        Path("parts", folder, "a.csv").write_text("x;z\n1.000,5;1\n0,25;2\n")
    data = named(path="parts", target="y", thousands=".", drop="z")
    assert data.inputs.tolist() == [[1000.5, 1.125], [0.25, 1.125], [1000.5, 2.25], [0.25, 2.25]]
    Path("parts/README.md").write_text("Doses")
    with pytest.raises(InputError, match="with partitions = true") as caught:
        named(path="parts", target="y")
    pattern = re.search(r"as in (\S+),", str(caught.value))[1]
    assert named(path=pattern, partitions=True, target="y", thousands=".", drop="z").fingerprint == data.fingerprint


def test_a_test_file_with_a_line_above_its_rows(named):
    Path("a.data").write_text(lines("{},{},{}\n"))
    Path("b.data").write_text("|made for testing\n" + lines("{1},{0},{2}\n"))
    keys = {"path": "a.data", "test_path": "b.data", "header": False, "target": "column3"}
    with pytest.raises(InputError, match="set test_skip_lines = 1"):
        named(**keys)
    assert named(**keys, test_skip_lines=1).n_rows == 2 * N
    assert "`skip_lines` leaves out line 1 of a.data, which looks like a row" in warned(named, **keys, skip_lines=1)


def test_ready_made_folds_keep_their_copies(grid):
    for file in ("t-2-1tra.dat", "t-2-1tst.dat"):
        Path(file).write_text("@attribute x real\n@attribute y real\n@data\n1,2\n3,4\n")
    with pytest.raises(InputError, match="would lose most of their test rows"):
        grid({"kind": "given"}, path="t-2-*tra.dat", duplicates="drop")


def test_a_header_that_starts_with_a_number_is_not_passed_over_for_a_row(read):
    data = read("2019,sex,y\n" + "0.5,m,n\n1.5,f,y\n" * 3 + "NA,f,y\n" + "2.5,m,n\n", target="y")
    assert (data.n_rows, data.reading.inputs) == (8, ("2019", "sex"))


@pytest.mark.parametrize("keys", [{"thousands": ".", "drop": ("c",)}, {"missing_as_category": ("c",)}])
def test_a_sparse_arff_file_is_read_like_a_dense_one(read, keys):
    header = "@relation r\n@attribute x real\n@attribute c real\n@attribute y {p,q}\n@data\n"
    dense = read(header + "1.201,1.1,p\n3,1.10,q\n", "d.arff", **keys)
    sparse = read(header + "{0 1.201,1 1.1,2 p}\n{0 3,1 1.10,2 q}\n", "s.arff", **keys)
    assert sparse.fingerprint == dense.fingerprint


def test_a_workbook_of_numbers_and_of_texts_with_a_decimal_comma(named):
    pd.DataFrame({"a": [1.251, 2.125], "b": ["1 100,5", "7,25"], "y": ["p", "q"]}).to_excel("w.xlsx", index=False)
    keys = {"path": "w.xlsx", "target": "y", "thousands": " "}
    with pytest.raises(InputError, match='If the cell holds a number, set decimal = ","'):
        named(**keys)
    assert named(**keys, decimal=",").inputs.tolist() == [[1.251, 1100.5], [2.125, 7.25]]
