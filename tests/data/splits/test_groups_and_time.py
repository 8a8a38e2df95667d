from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import TimeSeriesSplit

import sweep
from sweep.arrays import by_first_appearance
from sweep.data.dataset import Dataset
from sweep.data.splits import Split, Splitter
from sweep.errors import InputError

HOLDOUT, KFOLD = Splitter("holdout", 0, test_size=0.25), Splitter("kfold", 0, folds=3)
FORWARD = {"kind": "forward", "folds": 2}
FRAME = pd.DataFrame({"who": list("abcabcddeeff"), "x": np.sin(np.arange(12)), "y": np.arange(12) / 2})
KEYS = {"name": "a", "data": FRAME, "target": "y", "group": "who"}


@given(st.lists(st.tuples(st.integers(0, 12), st.integers(0, 2)), min_size=1, max_size=40), st.integers(0, 9))
def test_no_group_is_on_both_sides_and_folds_test_each_row_once(rows, repeat):
    groups, target = np.array([(20, 0), (21, 1), (22, 2), *rows]).T
    fields = {"inputs": np.zeros((len(target), 1)), "source_rows": np.arange(len(target)), "categories": {}}
    data = Dataset(name="a", target=target, classes=tuple("abc"), groups=by_first_appearance(groups)[0], **fields)
    for splitter in (HOLDOUT, KFOLD):
        splits = [Split(repeat, fold) for fold in range(splitter.folds)]
        sides = [splitter.rows(data, split) for split in splits]
        assert splitter.sizes(data, splits) == [(len(train), len(test)) for train, test in sides]
        for train, test in sides:
            assert len(train) and len(test) and not set(groups[train]) & set(groups[test])
            assert sorted([*train, *test]) == list(range(len(target)))
    assert sorted(np.concatenate([test for _, test in sides])) == list(range(len(target)))
    assert np.ptp([len(set(groups[test])) for _, test in sides]) <= 1


@pytest.mark.parametrize("splitter", [HOLDOUT, KFOLD])
def test_groups_of_one_row_change_nothing(dataset, splitter):
    data = dataset("abaabbcabcaa")
    alone = replace(data, groups=np.arange(12))
    for repeat in range(5):
        assert splitter.rows(alone, Split(repeat, 0))[1].tolist() == splitter.rows(data, Split(repeat, 0))[1].tolist()


def test_groups_are_stratified_by_their_commonest_class(dataset):
    data = dataset("abb" * 3 + "baa" * 6, groups=np.arange(27) // 3)
    for split in (Split(repeat, fold) for repeat in range(10) for fold in range(3)):
        assert np.bincount(data.target[KFOLD.rows(data, split)[1]]).tolist() == [5, 4]


def test_the_group_is_no_input_and_its_partition_is_in_the_fingerprint(named):
    data = named(**KEYS)
    assert (data.reading.inputs, data.groups.tolist()) == (("x",), [0, 1, 2, 0, 1, 2, 3, 3, 4, 4, 5, 5])
    assert named(**KEYS | {"data": FRAME.replace("a", "z"), "drop": "who"}).fingerprint == data.fingerprint
    assert named(**KEYS | {"data": FRAME.replace("a", "b")}).fingerprint != data.fingerprint


def test_a_pattern_takes_the_group_from_part_of_a_value(named):
    takes = FRAME.assign(who=[f"take-{who}_{i}" for i, who in enumerate(FRAME["who"])])
    assert named(**KEYS | {"data": takes, "group_pattern": "-(.)_"}).fingerprint == named(**KEYS).fingerprint


def test_false_is_no_group(named):
    data = named(**KEYS | {"group": False})
    assert data.groups is None and data.reading.inputs == ("who", "x")


@pytest.mark.parametrize("n, folds, gap", [(12, 3, 0), (103, 10, 0), (50, 4, 3)])
def test_forward_splits_are_scikit_learns(dataset, n, folds, gap):
    splitter, data = Splitter("forward", 0, folds=folds, gap=gap), dataset(np.zeros(n))
    for fold, expected in enumerate(TimeSeriesSplit(folds, gap=gap).split(data.inputs)):
        assert [rows.tolist() for rows in splitter.rows(data, Split(0, fold))] == [rows.tolist() for rows in expected]


def test_forward_splits_do_not_train_on_a_tested_group(dataset):
    data = dataset(np.zeros(9), groups=np.array([0, 0, 1, 1, 2, 2, 2, 3, 3]))
    sides = [Splitter("forward", 0, folds=2).rows(data, Split(0, fold)) for fold in range(2)]
    assert [[rows.tolist() for rows in pair] for pair in sides] == [[[0, 1], [3, 4, 5]], [[0, 1, 2, 3], [6, 7, 8]]]


@pytest.mark.parametrize(
    "splits, keys, message",
    [
        ({"kind": "kfold"}, {}, "folds = 10, but dataset 'a' has only 6 groups"),
        ({"test_size": 0.9}, {}, "leaves 0 training and 12 test rows.*6 groups"),
        ({"kind": "forward", "folds": 3}, {}, "tested groups out of training leaves 0 training"),
        ({"kind": "forward", "folds": 12}, {"group": None}, "leaves 12 training and 0 test rows"),
        ({"kind": "forward", "folds": 2, "gap": 10**30}, {"group": None}, "leaves 0 training"),
        ({"kind": "forward", "repeats": 2}, {}, "same rows again"),
        ({"kind": "forward", "stratify": True}, {}, "does not apply"),
        ({"gap": 1}, {}, "does not apply"),
        ({}, {"time": "x"}, 'applies only with splits.kind = "forward"'),
        (FORWARD, {"time": "who"}, "'a' in column 'who' is neither a date nor a number"),
        ({}, {"group": True}, "group = true: should be the name of a column, or false"),
        ({}, {"group": False, "group_pattern": "(.)"}, "needs `group`"),
        ({}, {"group_pattern": "(."}, "not a regular expression"),
        ({}, {"group_pattern": "."}, "in parentheses"),
        ({}, {"group_pattern": "([ab])"}, "row 3: 'c' in column 'who' does not match group_pattern"),
        ({}, {"group": "y"}, "`group` names the target"),
        ({}, {"data": FRAME.replace("c", None)}, "row 3: '' in column 'who'.*needs a `group`"),
    ],
)
def test_refusals(grid, splits, keys, message):
    with pytest.raises(InputError, match=message):
        grid(splits, **KEYS | keys)


DAYS = pd.date_range("2023-12-20", periods=60, freq="11h")
ORDERS = {"newest first": np.arange(60)[::-1], "shuffled": np.random.default_rng(0).permutation(60)}


def dated(dates, order=slice(None)):
    frame = pd.DataFrame({"date": dates, "x": np.sin(np.arange(60)), "y": np.cos(np.arange(60))})
    return {"name": "a", "data": frame.iloc[order], "target": "y", "drop": "date"}


@pytest.mark.parametrize("order", ORDERS.values(), ids=ORDERS)
@pytest.mark.parametrize(
    "form",
    [None, "%Y-%m-%dT%H:%M+02:00", "%Y/%m/%d %H:%M", "%d.%m.%Y %H:%M", "%m/%d/%y %I:%M %p", "%b %d, %Y %H:%M", "%s"],
)
def test_forward_on_dates_out_of_order_stops_with_a_way_on_for_each_reading(grid, form, order):
    dates = DAYS if form is None else np.arange(60) * 3600 + 10**9 if form == "%s" else DAYS.strftime(form)
    (expected,) = grid(FORWARD, **dated(dates)).datasets
    with pytest.raises(InputError, match=r'(?s)do not ascend.*set time = "date".*set time = false'):
        grid(FORWARD, **dated(dates, order))
    (by_time,) = grid(FORWARD, **dated(dates, order) | {"drop": [], "time": "date"}).datasets
    assert (by_time.inputs == expected.inputs).all() and (by_time.target == expected.target).all()
    assert by_time.source_rows.tolist() == np.argsort(order).tolist()
    assert grid(FORWARD, **dated(dates, order), time=False).datasets[0].source_rows.tolist() == list(range(60))
    assert grid(**dated(dates, order)).datasets[0].n_rows == 60


@pytest.mark.parametrize("name", ["date", "order_date", "year"])
def test_forward_sees_time_run_backwards_in_an_index_and_in_numbers(grid, name):
    frame = dated(DAYS if name == "date" else np.arange(1950, 2010))["data"].rename(columns={"date": name})[::-1]
    keys = {"name": "a", "data": frame.set_index(name) if name == "date" else frame, "target": "y"}
    with pytest.raises(InputError, match=f'time = "{name}"'):
        grid(FORWARD, **keys)
    assert grid(FORWARD, **keys, time=name).datasets[0].inputs[:, 0].tolist() == np.sin(np.arange(60)).tolist()


def test_dates_in_order_change_nothing_and_excuse_the_other_dates(grid):
    keys = dated(DAYS.strftime("%d/%m/%Y")) | {"drop": ["date", "born"]}
    keys["data"] = keys["data"].assign(born=DAYS[::-1].strftime("%Y-%m-%d"))
    found = [grid(FORWARD, **keys, **time).datasets[0] for time in ({}, {"time": "date"}, {"time": False})]
    assert len({data.fingerprint for data in found}) == 1


def test_days_that_could_be_months_are_not_sorted_by_a_guess(grid):
    dates = [f"{1 + i % 10}/{1 + i // 10}/2024" for i in range(60)]
    assert grid(FORWARD, **dated(dates, ORDERS["newest first"]), time="date").datasets[0].source_rows[0] == 59
    with pytest.raises(InputError, match="does not tell its days from its months"):
        grid(FORWARD, **dated(dates, ORDERS["shuffled"]), time="date")


def test_a_given_split_must_keep_groups_apart(named):
    FRAME[:7].to_csv("a.csv", index=False)
    FRAME[7:].to_csv("b.csv", index=False)
    with pytest.raises(InputError, match="1 group on both sides, first that of row 7"):
        named(path="a.csv", test_path="b.csv", target="y", group="who")


@pytest.mark.slow
def test_a_forward_run_skips_by_each_folds_own_training_rows(here, client):
    spec = {
        "splits": {"kind": "forward", "folds": 3},
        "datasets": [{"name": "a", "data": (np.arange(12.0), np.arange(12) / 2)}],
        "algorithms": [{"learner": "knn", "k": [1, 5]}],
    }
    cube = sweep.run(spec, "a.zarr", client).squeeze()
    assert cube["status"].values.tolist() == [[1, 3], [1, 1], [1, 1]]
    nearest = cube.sel(algorithm="knn-k1")
    assert nearest["n_train"].values.tolist() == [3, 6, 9]
    assert nearest["mae"].values.tolist() == [1, 1, 1]  # the last training row, 1, 2 and 3 half steps away
