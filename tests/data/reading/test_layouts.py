"""Labels apart, samples in columns and binary formats give what the plain table gives."""

import tomllib

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat
from scipy.sparse import csc_matrix

import sweep
from sweep.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::sweep.SweepWarning")
X = np.random.default_rng(0).normal(size=(12, 5)).round(2)
Y = np.array([*"pqqppqpqqppq"])
INPUTS = pd.DataFrame(X, pd.Index([f"S{i}" for i in range(12)], name="id"), [*"abcde"])
LABELS = pd.DataFrame({"label": Y}, INPUTS.index)


def workbook(labels, index):
    with pd.ExcelWriter("book.xlsx") as book:
        INPUTS.to_excel(book, sheet_name="data", index=index)
        labels.to_excel(book, sheet_name="classes", index=index)


@pytest.fixture(autouse=True)
def files(here):
    INPUTS.to_csv("keyed.csv")
    INPUTS.to_csv("X.csv", index=False)
    LABELS.to_csv("y.csv", index=False)
    LABELS[::-1].assign(batch=1).to_csv("shuffled.csv")
    LABELS[::-1].to_csv("renamed.csv", index_label="sample")
    INPUTS.assign(sample_id=range(12)).to_csv("id_last.csv", index=False)
    LABELS.reset_index(drop=True)[::-1].to_csv("numbered.csv", index_label="sample")
    np.savetxt("bare.txt", X)
    np.savetxt("bare.labels", Y, "%s")
    (here / "bare.svm").write_text("\n".join(" ".join(f"{i}:{x}" for i, x in enumerate(row, 1)) for row in X))
    np.save("X.npy", X)
    np.save("y.npy", Y[:, None])
    np.save("turned.npy", X.T)
    INPUTS.T.to_csv("genes.csv", index_label="gene")
    LABELS.join(INPUTS).T.to_csv("genes_and_label.csv", index_label="gene")
    savemat("cells.mat", {"X": X, "y": Y.astype(object), "note": 3})
    savemat("turned.mat", {"fea": csc_matrix(X.T), "gnd": Y})
    savemat("sides.mat", {"X_train": X, "y_train": Y, "X_test": -X, "y_test": np.roll(Y, 1)})
    (here / "row.csv").write_text(",".join(Y))
    savemat("struct.mat", {"data": {"X": X, "labels": Y}})
    INPUTS.assign(label=pd.Categorical(Y)).to_stata("table.dta", write_index=False)


def assert_plain(data):
    np.testing.assert_array_equal(np.column_stack([data.column(i) for i in range(data.inputs.shape[1])]), X)
    assert [data.classes[code] for code in data.target] == Y.tolist()


@pytest.mark.parametrize(
    "keys",
    [
        {"path": "X.csv", "labels_path": "y.csv", "target": "label"},
        {"path": "keyed.csv", "labels_path": "shuffled.csv", "target": "label"},
        {"path": "keyed.csv", "labels_path": "renamed.csv", "target": "label"},
        {"path": "id_last.csv", "labels_path": "numbered.csv", "target": "label"},
        {"path": "bare.txt", "labels_path": "bare.labels", "header": False},
        {"path": "bare.svm", "labels_path": "bare.labels"},
        {"path": "bare.txt", "labels_path": "y.csv", "header": False, "target": "label"},
        {"path": "X.csv", "labels_path": "bare.labels"},
        {"path": "X.npy", "labels_path": "y.npy"},
        {"path": "X.npy", "labels_path": "y.csv", "target": "label"},
        {"path": "turned.npy", "labels_path": "y.npy", "transpose": True},
        {"path": "genes.csv", "labels_path": "shuffled.csv", "target": "label", "transpose": True},
        {"path": "genes_and_label.csv", "target": "label", "transpose": True},
        {"path": "cells.mat"},
        {"path": "struct.mat"},
        {"path": "sides.mat", "target": "y_train"},
        {"path": "X.npy", "labels_path": "row.csv"},
        {"path": "turned.mat", "transpose": True},
        {"path": "table.dta", "target": "label"},
    ],
    ids=lambda keys: "-".join(map(str, keys.values())),
)
def test_layouts(named, keys):
    assert_plain(named(**keys))


@pytest.mark.parametrize(("labels", "index"), [(LABELS, False), (LABELS[::-1], True)])
def test_labels_on_another_sheet(named, labels, index):
    workbook(labels, index)
    assert_plain(named(path="book.xlsx", target="label", labels_sheet="classes"))
    with pytest.raises(InputError, match='labels_sheet = "classes"'):
        named(path="book.xlsx", target="label")


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (LABELS[2:].to_csv(), "keyed.csv, line 2: S0 in column 'id' is not in .* lacks 2 rows"),
        (pd.concat([LABELS, LABELS[3:4]]).to_csv(), "line 5: S3 in column 'id' comes again"),
        (LABELS.rename(str.lower).to_csv(), "S0 in column 'id' is not in .* lacks 12 rows"),
        (LABELS.rename(str.lower).to_csv(index_label="sample"), "in different ways, as in 'S0' and 's0'"),
        (LABELS[1:].to_csv(index=False), "share no column .* 12 rows and 11 labels"),
        (LABELS[:5].to_csv(index=False), "transpose = true"),
    ],
)
def test_labels_that_do_not_fit(named, here, labels, message):
    (here / "odd.csv").write_text(labels)
    with pytest.raises(InputError, match=message):
        named(path="keyed.csv", labels_path="odd.csv", target="label")


def test_rows_that_share_a_label_by_a_key_are_asked_about(named):
    INPUTS.assign(who=np.arange(12) // 2).to_csv("visits.csv", index=False)
    pd.DataFrame({"who": range(6)[::-1], "label": [*"pppqqq"]}).to_csv("people.csv", index=False)
    keys = {"path": "visits.csv", "labels_path": "people.csv", "target": "label"}
    with pytest.raises(InputError, match='group = "who"'):
        named(**keys)
    data = named(**keys, group="who")
    assert (data.target.tolist(), data.n_groups, data.inputs.shape[1]) == ([1] * 6 + [0] * 6, 6, 5)


def test_test_rows_never_get_the_training_labels(named):
    for side, rows in (("train", slice(6)), ("test", slice(6, 12))):
        np.save(f"X_{side}.npy", X[rows])
        np.save(f"y_{side}.npy", Y[rows])
    keys = {"path": "X_train.npy", "test_path": "X_test.npy", "labels_path": "y_train.npy"}
    with pytest.raises(InputError, match="Set `test_labels_path`"):
        named(**keys)
    assert_plain(named(**keys, test_labels_path="y_test.npy"))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"path": "X.csv", "target": "label"}, "`labels_path`"),
        ({"path": "X.npy"}, "`labels_path`"),
        ({"path": "X.npy", "labels_sheet": "a"}, "is no workbook"),
        ({"path": "genes_and_label.csv", "target": "label"}, "set transpose = true"),
        ({"path": "turned.mat"}, "set transpose = true"),
        ({"path": "X.csv", "labels_path": "y.csv"}, "If the labels have a header, set `target`"),
        ({"path": "table.dta", "labels_path": "y.csv", "target": "label"}, "has a column 'label' too"),
    ],
)
def test_errors_name_the_key(named, keys, message):
    with pytest.raises(InputError, match=message):
        named(**keys)


@pytest.mark.parametrize(
    ("path", "keys"),
    [
        ("X.csv", {"target": "label"}),
        ("X.csv", {}),
        ("X.npy", {}),
        ("bare.txt", {"labels_path": "bare.labels"}),
        ("book.xlsx", {"target": "label"}),
        ("genes_and_label.csv", {"target": "label"}),
        ("genes.csv", {"labels_path": "shuffled.csv", "transpose": True}),
        ("turned.mat", {}),
        ("table.dta", {}),
    ],
)
def test_init_takes_or_writes_the_keys(named, path, keys):
    workbook(LABELS[::-1], index=True)
    assert_plain(named(**tomllib.loads(sweep.init(path, **keys))["datasets"][0]))


def test_the_line_that_converts_a_file_works(named):
    INPUTS.assign(label=Y).to_json("it's.jsonl", orient="records", lines=True)
    with pytest.raises(InputError, match=r"\.jsonl files are not read") as error:
        named(path="it's.jsonl", target="label")
    exec(str(error.value).partition("In Python: ")[2], {"pandas": pd})
    assert_plain(named(path="it's.csv", target="label"))


@pytest.mark.parametrize("suffix", ["npy", "mat", "dta"])
def test_a_damaged_file_is_named(read, suffix):
    with pytest.raises(InputError, match=f"Cannot read .*data.{suffix} as"):
        read(b"a,y\n1,2\n" * 40, f"data.{suffix}", target="y")


def test_a_number_with_a_stata_label_makes_no_categories(named):
    frame = pd.DataFrame({"age": [31, 99, 45, 52], "y": X[:4, 0]})
    frame.to_stata("ages.dta", write_index=False, value_labels={"age": {99: "refused"}})
    data = named(path="ages.dta", target="y", missing_values=["refused"])
    np.testing.assert_array_equal(data.inputs[:, 0], [31, np.nan, 45, 52])


CODES = pd.DataFrame({"zip": ["01067", "10115"] * 6, "kind": pd.Categorical([1, 2, 3] * 4), "a": X[:, 0], "y": X[:, 1]})


@pytest.mark.parametrize("partitions", [None, ["zip", "kind"]])
def test_typed_codes_stay_categories(named, partitions):
    CODES.to_parquet("codes.parquet", partition_cols=partitions)
    for data in (named(path="codes.parquet", target="y"), named(name="frame", data=CODES, target="y")):
        found = {data.reading.inputs[i]: names for i, names in data.categories.items()}
        assert found == {"zip": ("01067", "10115"), "kind": ("1", "2", "3")}


@pytest.mark.parametrize("pattern", ["delta/*/*.parquet", "delta/kind=1/*.parquet"])
def test_a_pattern_does_not_get_round_a_delta_log(named, here, pattern):
    CODES.to_parquet("delta", partition_cols=["kind"])
    (here / "delta" / "_delta_log").mkdir()
    with pytest.raises(InputError, match="is a Delta Lake table"):
        named(path=pattern, target="y", partitions=False)


def test_one_input_and_its_labels_as_pandas_saves_them(named):
    pd.Series(X[:, 0], name="a").to_csv("a.csv")
    pd.Series(Y, name="label")[::-1].to_csv("b.csv")
    data = named(path="a.csv", labels_path="b.csv", target="label")
    assert data.inputs.tolist() == X[:, :1].tolist() and [data.classes[code] for code in data.target] == Y.tolist()


def test_rows_with_unlike_names_are_paired_in_order_only_if_the_spec_says_so(named):
    LABELS.rename(lambda name: f"GSM{name[1:]}").to_csv("other.csv", index_label="accession")
    keys = {"path": "genes.csv", "transpose": True, "labels_path": "other.csv", "target": "label"}
    with pytest.raises(InputError, match=r"as in 'S0' and 'GSM0'.*drop = \[.gene.\]"):
        named(**keys)
    assert_plain(named(**keys, drop="gene"))
