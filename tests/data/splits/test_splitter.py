from dataclasses import replace

import numpy as np
import pytest

from sweep.data.splits import Split, Splitter
from sweep.errors import InputError, SweepWarning
from sweep.spec.load import load_spec

pytestmark = pytest.mark.filterwarnings("error")

LABELS = np.random.default_rng(0).permutation(list("a" * 61 + "b" * 29 + "c" * 13))
HOLDOUT, KFOLD = Splitter("holdout", 0, test_size=0.2), Splitter("kfold", 0, folds=5)
both_kinds = pytest.mark.parametrize("splitter", [HOLDOUT, KFOLD], ids=["holdout", "kfold"])


def held_out(splitter, data, repeat=0, fold=0):
    train, test = (rows.tolist() for rows in splitter.rows(data, Split(repeat, fold)))
    assert sorted(train + test) == list(range(data.n_rows))
    assert (train, test) == (sorted(train), sorted(test))
    assert splitter.sizes(data, [Split(repeat, fold)]) == [(len(train), len(test))]
    return test


# In floats, 0.07 * 100 is a little over 7.
@pytest.mark.parametrize("n, size, expected", [(100, 0.1, 10), (101, 0.1, 11), (100, 0.07, 7), (5, 1e-12, 1)])
def test_holdout_rounds_the_test_size_up(dataset, n, size, expected):
    assert len(held_out(replace(HOLDOUT, test_size=size), dataset(np.zeros(n)))) == expected


@pytest.mark.parametrize("stratify", [True, False])
def test_folds_hold_every_row_once_and_are_even(dataset, stratify):
    folds = [held_out(replace(KFOLD, stratify=stratify), dataset(LABELS), fold=fold) for fold in range(5)]
    assert [len(fold) for fold in folds] == [21, 21, 21, 20, 20]
    assert sorted(np.concatenate(folds)) == list(range(103))


@both_kinds
@pytest.mark.parametrize("stratify", [True, False])
def test_only_stratified_splits_give_each_class_its_share(dataset, splitter, stratify):
    data, splitter = dataset(LABELS), replace(splitter, stratify=stratify)
    tests = [held_out(splitter, data, repeat, fold) for repeat in range(20) for fold in range(splitter.folds)]
    counts = np.array([np.bincount(data.target[test], minlength=3) for test in tests])
    share = 21 / 103 if splitter.kind == "holdout" else 1 / 5
    assert (np.abs(counts - share * np.array([61, 29, 13])) < 1).all() == stratify


def test_holdout_tests_every_row_equally_often(dataset):
    data = dataset("aaaaaabbbc")
    tests = np.concatenate([held_out(HOLDOUT, data, repeat) for repeat in range(1000)])
    np.testing.assert_allclose(np.bincount(tests), 200, atol=50)  # four standard deviations


@both_kinds
def test_renaming_classes_changes_no_split(dataset, splitter):
    renamed = dataset([{"a": "z", "b": "x", "c": "y"}[label] for label in LABELS])
    for repeat in range(5):
        assert held_out(splitter, renamed, repeat) == held_out(splitter, dataset(LABELS), repeat)


@both_kinds
def test_seed_name_and_repeat_each_change_the_split(dataset, splitter):
    data = dataset(LABELS)
    first = held_out(splitter, data)
    assert held_out(splitter, data) == first
    assert held_out(splitter, data, repeat=1) != first
    assert held_out(replace(splitter, seed=1), data) != first
    assert held_out(splitter, replace(data, name="other")) != first


@pytest.mark.parametrize("kind", ["holdout", "kfold"])
def test_growing_repeats_changes_no_earlier_split(dataset, kind):
    base = {"datasets": [{"name": "wine"}], "algorithms": [{"learner": "knn"}]}
    specs = [load_spec(base | {"splits": {"kind": kind, "repeats": repeats}}) for repeats in (2, 5)]
    few, many = ([(split.label, held_out(s.splitter, dataset(LABELS), *split)) for split in s.splits] for s in specs)
    assert few == many[: len(many) * 2 // 5]
    assert specs[0].splitter.definition == specs[1].splitter.definition


def test_given_split_is_the_test_file_less_its_dropped_rows(read):
    with pytest.warns(SweepWarning, match=r"test-data\.csv, line 3"):
        data = read("x,y\n1,a\n2,b\n3,a\n", test="y,x\nb,4\n,5\na,6\n", target="y")
    test = held_out(Splitter("given", 0), data)
    assert data.inputs[test, 0].tolist() == [4, 6]
    assert data.target[test].tolist() == [1, 0]
    assert data.source_rows[test].tolist() == [3, 5]


def test_small_classes_warn_once_and_leave_no_fold_empty(dataset):
    data = dataset("aabbcccccd")
    with pytest.warns(SweepWarning, match="fewer rows than folds: a, b, d;.*training rows: d\\.") as caught:
        KFOLD.check(data, [Split(repeat, fold) for repeat in range(3) for fold in range(5)])
    assert len(caught) == 1
    assert [len(held_out(KFOLD, data, fold=fold)) for fold in range(5)] == [2] * 5


def test_classes_as_large_as_the_fold_count_do_not_warn(dataset):
    KFOLD.check(dataset("ab" * 5), [Split(0, fold) for fold in range(5)])


@pytest.mark.parametrize(
    "splitter, message",
    [
        (KFOLD, "splits.folds = 5, but dataset 'data' has only 4 rows"),
        (replace(HOLDOUT, test_size=0.9), "splits.test_size = 0.9 leaves 0 training and 4 test rows"),
        (Splitter("given", 0), "its files leave 4 training and 0 test rows"),
    ],
)
def test_impossible_splits_are_refused(dataset, splitter, message):
    with pytest.raises(InputError, match=message):
        splitter.check(dataset("abab"), [Split(0, 0)])
