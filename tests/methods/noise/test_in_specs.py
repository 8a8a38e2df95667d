"""Noise settings as a user writes them: their labels, their errors, and what a run stores and tells."""

import re
import shlex
import tomllib
import warnings
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sweep
from sweep.schema import Status
from sweep.spec.load import load_spec
from tests.support import assert_same, frames

KINDS, SIZES = frames(40)
TREES = {"name": "trees", "data": KINDS, "target": "kind"}
PETS = {"name": "pets", "data": KINDS.assign(kind=["cat", "dog"] * 20), "target": "kind"}
NUMBERS = {"name": "numbers", "data": SIZES, "target": "size"}
pytestmark = pytest.mark.usefixtures("project")


def spec(noise, datasets=TREES, **keys):
    base = {"splits": {"kind": "kfold", "folds": 2}, "algorithms": {"learner": "knn", "k": 1}}
    return base | {"datasets": datasets, "noise": noise} | keys


def labels(model, **params):
    return [noise.label for noise in load_spec(spec({"model": model, "rate": 0.2} | params)).noises]


def told(function, *arguments):
    """Its result, and what it said about skipped cells."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = function(*arguments)
    return result, [str(warning.message) for warning in caught if "kipped" in str(warning.message)]


def test_labels_are_readable_and_ignore_the_order_of_typing():
    assert labels("pair") == ["pair-0.2"]
    assert labels("pair", order=["b", "c", "a"]) == ["pair-0.2-order_a_b_c"]
    orders = [["a", "b", "c"], ["c", "a", "b"], ["b", "a", "c"], [2.0, 1], ["1", "2"], [True, False]]
    assert labels("pair", order=orders) == [
        f"pair-0.2-order_{text}" for text in ("a_b_c", "a_c_b", "1_2", "false_true")
    ]
    same = [{"b": {"a": 1}, "a": {"c": 0.5, "b": 2}}, {"a": {"a": 0, "b": 2.0, "c": 0.5}, "c": {}, "b": {"a": 1.0}}]
    assert labels("transition", weights=same) == ["transition-0.2-weights_a_to_b_2+a_to_c_0.5+b_to_a"]
    assert labels("pair", order=["no, sir", "yes"]) == ["pair-0.2-order_no_sir_yes__e1f20bb011c8"]
    assert labels("boundary", rows=["border", "uniform"]) == ["boundary-0.2", "boundary-0.2-rows_uniform"]
    assert labels("attribute", draw="normal", c=[0.2, 1]) == [
        "attribute-0.2-draw_normal",
        "attribute-0.2-c1-draw_normal",
    ]


def test_distinct_settings_have_distinct_labels_that_are_short_and_safe():
    names = ["a", "a_b", "a b", "b", "b_2", "b_to_a", "<=50K", ">50K", "", "-1", "1", "x" * 70, "x" * 71]
    pairs = [(old, new) for old, new in product(names, names) if old != new]
    tables = [{old: {new: weight}} for old, new in pairs for weight in (1, 2)]
    long = {f"c{i}": {f"c{j}": 1 for j in range(9) if j != i} for i in range(9)}
    tables += [long, long | {"c8": long["c8"] | {"c7": 1 + 1e-15}}]
    orders = [[old, new] for old, new in pairs if old < new] + [["a", "b", "2"], ["a", "b", "b_2"]]
    found = labels("transition", weights=tables) + labels("pair", order=orders)
    assert len(set(found)) == len(tables) + len(orders)
    assert all(len(label) < 100 and shlex.quote(label) == label and "," not in label for label in found)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ('model = "transition"', "it needs `weights`"),
        ('model = "transition", weights = [[0, 1], [1, 0]]', "for each class a table"),
        ('model = "transition", weights = { ash.elm = -1 }', "from 'ash' to 'elm' is negative"),
        ('model = "transition", weights = { ash.elm = nan }', "should be 0, or from"),
        ('model = "transition", weights = { ash.elm = "1" }', "is not a number"),
        ('model = "transition", weights = { ash = { ash = 0.8, elm = 0.2 } }', "is on the diagonal"),
        ('model = "transition", weights = { ash.elm = 0 }', "must be above 0"),
        ('model = "transition", weights = { 1.0 = { 2 = 1 } }', "Quote a class whose name has a dot"),
        ('model = "transition", weights = { ash.Elm = 1 }', r"'trees', it names the class 'Elm'.* of 'elm'"),
        ('model = "transition", weights = { ash.elm = 1 }', r"only rows of 'ash'.*too few.* are \d+ of 'ash'"),
        ('model = "pair", order = ["ash", "fir"]', "names the class 'fir'"),
        ('model = "pair", order = ["ash", "oak"]', "too few to reach the rate"),
        ('model = "pair", order = ["ash", "elm", "ash"]', "'ash' twice"),
        ('model = "pair", order = "ash"', "two or more classes"),
        ('model = "pair", order = ["ash", ["elm", "oak"]]', "A class is a text"),
        ('model = "pair", order = []', "should not be empty"),
        ('model = "attribute", c = 0.5', 'is for draw = "normal" only'),
    ],
)
def test_a_mistake_is_refused_before_a_store_is_made(client, keys, message):
    with pytest.raises(sweep.InputError, match=message):
        sweep.run(spec(tomllib.loads(f"noise = {{ rate = 0.9, {keys} }}")["noise"]), "new.zarr", client)
    assert not Path("new.zarr").exists()


def test_two_spellings_of_one_class_are_no_way_onto_the_diagonal():
    data = TREES | {"data": KINDS.assign(kind=[1, 2] * 20), "task": "classification"}
    with pytest.raises(sweep.InputError, match=r"one class both as '1' and as '1\.0'"):
        sweep.plan(spec({"model": "transition", "rate": 0.1, "weights": {"1": {"1.0": 1}}}, data))


@pytest.mark.parametrize(
    ("in_file", "in_spec", "stored"),
    [
        (["2", "1", "10"], ["2", 1], "1"),
        (["1.0", "0.0", "2.0"], ["1.0", 0.0], "0"),
        (["True", "False", "unsure"], ["true", False], "False"),
    ],
)
def test_classes_are_named_as_in_the_file(client, in_file, in_spec, stored):
    KINDS.assign(kind=(in_file * 14)[:40]).to_csv("own.csv", index=False)
    old, new = in_spec
    noise = {"model": ["pair", "transition"], "rate": 0.2, "order": in_spec, "weights": {old: {str(new): 1}}}
    sweep.run(spec(noise, {"path": "own.csv", "target": "kind", "task": "classification"}), "cube.zarr", client)
    hit = sweep.corrupted("cube.zarr")
    pairs, moved = (hit[hit["noise"].str.startswith(model)] for model in noise["model"])
    assert set(moved["row"] % 3) == {0} and set(map(str, moved["label"])) == {stored} and len(moved) == 8
    assert set(pairs["row"] % 3) == {0, 1} and len(pairs) == 8
    assert ((pairs["row"] % 3 == 0) == (pairs["label"].astype(str) == stored)).all()


@pytest.mark.slow
def test_a_setting_that_only_some_datasets_or_splits_allow_is_skipped_there_with_the_reason(client):
    rare = PETS | {"name": "rare", "data": KINDS.assign(kind=["cat", "dog"] * 19 + ["cat", "emu"])}
    noise = [{"model": "pair", "rate": 0.2}, {"model": "transition", "rate": 0.5, "weights": {"dog": {"cat": 1}}}]
    content = spec(noise, [TREES, PETS, rare, NUMBERS])
    cube, messages = told(sweep.run, content, "cube.zarr", client)
    skipped = (cube["status"] == Status.SKIPPED).squeeze()
    tested = sweep.predictions("cube.zarr", {"dataset": "rare", "noise": "pair-0.2"})
    (ran,) = set(tested["split"])
    (other,) = {"r0-f0", "r0-f1"} - {ran}
    assert 39 not in set(tested["row"]) and not (cube["status"] == Status.FAILED).any()
    assert skipped.sum("split").values.tolist() == [[0, 2], [0, 0], [1, 1], [2, 2]]
    short = skipped.sel(dataset="rare").isel(noise=1).idxmax().item()
    label = "transition-0.5-weights_dog_to_cat"
    assert messages == [
        f"Skipped on rare (in {other}): pair-0.2, since it moves rows to the class 'emu', which no training row has.",
        f"Skipped on trees: {label}, since it names the class 'dog', which the dataset does not have.",
        f"Skipped on rare (in {short}): {label}, since it changes only rows of 'dog', and they are too few to reach "
        "the rate.",
    ]
    plan, planned = told(sweep.plan, content, "cube.zarr")
    assert planned == messages and plan["to_do"].sum() == 0


def test_each_dataset_on_which_a_method_cannot_run_is_named_with_the_reason():
    series, matches = TREES | {"name": "series", "distance": "dtw"}, TREES | {"name": "matches", "distance": "hamming"}
    texts = {"name": "texts", "data": pd.DataFrame({"word": list("abcdef"), "kind": list("xyxyxy")})}
    texts |= {"target": "kind", "distance": "levenshtein"}
    algorithms = [{"learner": "knn", "k": 1, "filter": "rsp3"}, {"learner": ["tree", "knn", "ecknn"], "k": 4}]
    noise = {"model": ["none", "attribute", "hubness", "outlier"], "rate": 0.2}
    plan, messages = told(sweep.plan, spec(noise, [TREES, series, matches, texts], algorithms=algorithms))
    expected = [
        *(
            f'on {name}: knn-filter_rsp3-k1, since rsp3 generates new points, and distance = "{distance}" has no coord'
            for name, distance in {"series": "dtw", "matches": "hamming", "texts": "levenshtein"}.items()
        ),
        "on texts: tree, since tree needs input columns",
        "on texts: knn-k4, since too few prototypes are left",
        "everywhere: ecknn-k4, since ecknn is for regression",
        'on series: attribute-0.2, since attribute changes inputs, and distance = "dtw"',
        'on texts: attribute-0.2, since attribute changes inputs, and distance = "levenshtein"',
        "on texts: hubness-0.2, since hubness needs 6 training rows",
        "everywhere: outlier-0.2, since outlier is for regression",
    ]
    assert all(message.startswith(f"Skipped {start}") for message, start in zip(messages, expected, strict=True))
    assert plan["to_do"].tolist() == [18, 8, 12, 0]
    generators = {"learner": "knn", "k": 1, "selector": ["kmeans", "lvq"]}
    _, messages = told(sweep.plan, spec({"model": "none"}, matches, algorithms=generators))
    assert [re.match(r"Skipped everywhere: .*since (\w+) generates", text)[1] for text in messages] == ["kmeans", "lvq"]


@pytest.mark.slow
def test_results_are_paired_and_the_same_whatever_else_the_spec_holds(client):
    weights = {"ash": {"elm": 1, "oak": 2}, "elm": {"ash": 1}}
    noise = {"model": ["pair", "transition", "boundary", "attribute", "outlier"], "rate": 0.3, "weights": weights}
    others = [
        {"model": ["none", "hubness", "attribute"], "rate": 0.1},
        {"model": "pair", "rate": 0.3, "order": list(weights)},
    ]
    algorithms = {"learner": ["rbfn", "knn"], "k": 1}
    cube = sweep.run(spec([*others, noise], [NUMBERS, TREES], algorithms=algorithms), "large.zarr", client)
    small = spec(noise | {"weights": dict(reversed(weights.items()))}, [TREES, NUMBERS])
    sweep.run(small, "small.zarr", client)
    assert_same("small.zarr", "large.zarr", whole=False)
    assert sweep.plan(small, "large.zarr")["to_do"].sum() == 0
    by_algorithm = [sweep.corrupted("large.zarr", {"algorithm": name}) for name in ("rbfn", "knn-k1")]
    assert len({table.drop(columns="algorithm").to_csv(index=False) for table in by_algorithm}) == 1
    assert set(cube["noise_order"].values) == {"", "[]", '["ash", "elm"]'}
    assert set(cube["noise_weights"].values) == {"", '{"ash": {"elm": 1.0, "oak": 2.0}, "elm": {"ash": 1.0}}'}
    cell = cube.sel(dataset="trees", split="r0-f0", algorithm="rbfn").squeeze()
    hit, clean = cell.sel(noise="attribute-0.3"), cell.sel(noise="none")
    assert 6 < hit["n_corrupted"] <= 18 and hit["noise_rate_achieved"] == hit["n_corrupted"] / 20
    assert not np.isclose(hit["hubness_skewness"], clean["hubness_skewness"])
