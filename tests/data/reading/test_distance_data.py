"""Series, texts and given matrices."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_array_equal
from scipy.spatial.distance import squareform

from sweep.errors import InputError, SweepWarning

pytestmark = [pytest.mark.filterwarnings("error", "ignore:.*classes absent"), pytest.mark.usefixtures("here")]


@pytest.mark.parametrize(
    "text",
    [
        "1\t.5\t2\tNaN\n2\t3\t4\t5\n",
        '"1";"0.5";"2";\n2;3;4;5\n',
        "1,0.5,2\r\n\r\n2,3,4,5\r\n",
        "  1.0e+00  5.0e-01  2\n  2.0e+00  3 4 5\n",
    ],
)
def test_ucr_files(named, text):
    Path("s_TRAIN.txt").write_text(text)
    Path("s_TEST.txt").write_text("2 6 7 8 9\n")
    data = named(path="s_TRAIN.txt", test_path="s_TEST.txt", distance="dtw", window=0)
    assert_array_equal(data.inputs, [[0.5, 2, nan, nan], [3, 4, 5, nan], [6, 7, 8, 9]])
    assert (data.classes, data.target.tolist(), data.scale, data.window) == (("1", "2"), [0, 1, 1], "none", 0)


@pytest.mark.parametrize("row, column", [("1,1,NaN,3", "t2"), ("1,NaN,2,3", "t1"), ("1,NaN", "t1")])
def test_only_the_end_of_a_series_may_be_empty(named, row, column):
    Path("s.txt").write_text(f"1,1,2\n{row}\n2,3,4,5\n")
    keys = {"path": "s.txt", "format": "ucr", "distance": "dtw"}
    with pytest.raises(InputError, match=f"line 2: .* in column '{column}' is a gap"):
        named(**keys)
    with pytest.warns(SweepWarning, match="dropped 1 row"):
        assert named(**keys, missing="drop").source_rows.tolist() == [0, 2]


def test_a_line_without_values_is_no_series(read):
    with pytest.raises(InputError, match="line 3: expected a label and then values, found only 'end'"):
        read("1,2\n2,3\nend\n", format="ucr")


def test_any_numeric_table_holds_series(named):
    Path("s.csv").write_text("who,a,b,y\nann,1,2,0.5\nbob,3,,1.5\n")
    with pytest.raises(InputError, match=r"line 2: 'ann'.*drop = \[\"who\"\]"):
        named(path="s.csv", target="y", distance="dtw")
    assert_array_equal(named(path="s.csv", target="y", distance="dtw", drop="who").inputs, [[1, 2], [3, nan]])


def test_texts_stay_as_written_however_many(named):
    texts = ["null", "007", "1.0", "a, b", *(f"w{i}" for i in range(1500))]
    frame = pd.DataFrame({"word": texts, "y": np.arange(len(texts)) / 2})
    frame.to_csv("t.csv", index=False)
    data = named(path="t.csv", target="y", distance="levenshtein")
    assert (data.texts, data.inputs.shape, data.scale) == (tuple(texts), (1504, 0), "none")
    keys = {"name": "t", "target": "y", "distance": "levenshtein"}
    assert named(data=frame.assign(other=1), text="Word", **keys).fingerprint == data.fingerprint
    assert named(data=frame.replace("007", "7"), **keys).fingerprint != data.fingerprint
    with pytest.raises(InputError, match=r"with `text`. It has: word, other"):
        named(data=frame.assign(other=1), **keys)


def test_empty_texts_and_dropped_rows(named):
    Path("t.csv").write_text("w,y\na,0.5\n,1.5\nb,\nc,2.5\n")
    with pytest.warns(SweepWarning):
        assert named(path="t.csv", target="y", distance="levenshtein").texts == ("a", "", "c")
        assert named(path="t.csv", target="y", distance="levenshtein", missing="drop").texts == ("a", "c")


MATRIX = np.array([[0, 1.5, 2], [1.5, 0, 4], [2, 4, 0]])
NAMED = pd.DataFrame(MATRIX, list("abc"), list("abc"))


@pytest.fixture
def given(named):
    def given(matrix, table="y\n0.5\n1.5\n2.5\n", **keys):
        file = "m.csv" if isinstance(matrix, str) else "m.npy"
        Path(file).write_text(matrix) if isinstance(matrix, str) else np.save(file, matrix)
        Path("y.csv").write_text(table)
        return named(path="y.csv", target="y", distance="precomputed", matrix=file, **keys)

    return given


FORMS = {
    "npy": MATRIX,
    "float32": MATRIX.astype("f4"),
    "bare": NAMED.to_csv(header=False, index=False),
    "spaces": NAMED.to_csv(header=False, index=False, sep=" "),
    "names": NAMED.to_csv(),
    "corner": NAMED.to_csv(index_label="id", sep="\t"),
    "no corner": NAMED.to_csv(index_label=False),
    "top": NAMED.to_csv(index=False),
    "side": NAMED.to_csv(header=False),
    "numbers as names": pd.DataFrame(MATRIX, [7, 3, 5], [7, 3, 5]).to_csv(),
    "counted top": pd.DataFrame(MATRIX).to_csv(index=False),
    "trailing separators": NAMED.to_csv().replace("\n", ",\n"),
    "decimal commas": NAMED.to_csv(sep=";", decimal=","),
}


@pytest.mark.parametrize("matrix", FORMS.values(), ids=FORMS)
def test_forms_of_a_matrix(given, matrix):
    data = given(matrix)
    assert_array_equal(data.matrix, MATRIX, strict=True)
    assert data.inputs.shape == (3, 0)
    assert data.fingerprint == given(MATRIX).fingerprint != given(2 * MATRIX).fingerprint


def changed(i, j, value):
    matrix = MATRIX.copy()
    matrix[i, j] = value
    return matrix


@pytest.mark.parametrize("pairs", [squareform(MATRIX), "\n".join(map(str, squareform(MATRIX)))], ids=["npy", "text"])
def test_one_distance_for_each_pair(given, pairs):
    assert_array_equal(given(pairs).matrix, MATRIX)


def test_rounding_is_evened_out(given):
    matrix = given(changed(0, 1, 1.5 + 1e-9) + 1e-12 * np.eye(3)).matrix
    assert_array_equal(matrix, matrix.T)
    assert (matrix[0, 1], matrix.trace()) == (pytest.approx(1.5 + 5e-10, abs=1e-14), 0)


def test_a_matrix_is_cut_to_the_kept_rows(given):
    with pytest.warns(SweepWarning, match="without a target"):
        assert given(MATRIX, "y\n0.5\n?\n2.5\n").matrix.tolist() == [[0, 2], [2, 0]]


BAD = {
    "asymmetric": (changed(1, 2, 4.1), "not symmetric: row 2, column 3 is 4.1, but row 3, column 2 is 4.0"),
    "negative": (changed(2, 0, -1), "row 3, column 1 is -1.0"),
    "nan": (changed(0, 1, nan), "row 1, column 2 is nan"),
    "infinite": (changed(0, 1, np.inf), "row 1, column 2 is inf"),
    "diagonal": (changed(1, 1, 1), "row 2, column 2 is 1.0.*similarities"),
    "oblong": (MATRIX[:2], "not a square matrix: its shape is 2 × 3"),
    "condensed": (np.ones(4), "vector of 4 distances, but the 3 rows of .* make 3 pairs"),
    "too large": (np.zeros((4, 4)), r"is 4 × 4, but .*y\.csv has 3 rows"),
    "too large as text": ("0,1,2,3\n1,0,1,2\n2,1,0,1\n3,2,1,0\n", "is 4 × 4"),
    "pickled": (MATRIX.astype(object), "Cannot read"),
    "complex": (MATRIX * 1j, "not real numbers"),
    "word": ("0,1,2\n1,0,far\n2,4,0\n", "line 2: 'far' in column '3'"),
    "empty corner": (",1,2\n1,0,4\n2,4,0\n", "is 2 × 2|row 1, column 1 is nan"),
    "shuffled names": (NAMED[list("bac")].to_csv(), "same names as its row names, but in another order"),
}


@pytest.mark.parametrize("matrix, message", BAD.values(), ids=BAD)
def test_bad_matrices(given, matrix, message):
    with pytest.raises(InputError, match=message):
        given(matrix)


def test_names_in_another_order_than_the_table(given):
    with pytest.raises(InputError, match="same names as column 'id'"):
        given(NAMED.to_csv(), "id,y\nb,0.5\na,1.5\nc,2.5\n", drop="id")


@pytest.mark.parametrize(
    "keys, message",
    [
        ({"window": 3}, 'window = 3: applies only with distance = "dtw"'),
        ({"distance": "dtw", "text": "a"}, 'applies only with distance = "levenshtein"'),
        ({"matrix": "m.npy"}, 'applies only with distance = "precomputed"'),
        ({"distance": "precomputed"}, "matrix is missing"),
        ({"distance": "dtw", "window": 0.1}, "window = 0.1: .*whole number"),
        ({"distance": "dtw", "scale": "zscore"}, "takes the values as they are"),
        ({"distance": "levenshtein", "missing": "impute"}, "nothing is imputed"),
    ],
)
def test_keys_of_another_distance(named, keys, message):
    with pytest.raises(InputError, match=message):
        named(path="a.csv", **keys)


def test_a_missing_extra(named, monkeypatch):
    monkeypatch.setitem(sys.modules, "rapidfuzz", None)
    with pytest.raises(InputError, match=r"sweep-cube\[text\]"):
        named(path="a.csv", distance="levenshtein")
