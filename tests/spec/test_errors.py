import tomllib
import tracemalloc

import pytest
from typer.testing import CliRunner

import sweep
from sweep.cli.commands import app
from sweep.clusters.settings import read_cluster
from sweep.errors import InputError
from sweep.spec.load import load_spec

GOOD = {"datasets": [{"name": "wine"}], "algorithms": [{"learner": "knn"}]}

# What replaces a key of the good spec, the place, and the cause.
BAD = [
    ("sead = 1", "sead = 1", "Did you mean 'seed'"),
    ('seed = "1"', 'seed = "1"', "whole number"),
    ("seed = true", "seed = true", "whole number"),
    ("ratios = [0.5, 20]", "ratios = 20", "less than or equal to 1"),
    ("ratios = [0]", "ratios = 0", "greater than"),
    ("ratios = [nan]", "ratios = NaN", "finite"),
    ("ratios = []", "ratios = []", "empty"),
    ('splits = "kfold"', 'splits = "kfold"', "under [splits]"),
    ('splits.kind = "k-fold"', 'splits.kind = "k-fold"', "Did you mean 'kfold'? Allowed: holdout, kfold, given"),
    ("splits.test_size = 1.0", "splits.test_size = 1.0", "less than 1"),
    ("splits.repeats = 0", "splits.repeats = 0", "greater than or equal to 1"),
    ("splits.folds = 5", "splits.folds = 5", 'does not apply to kind = "holdout"'),
    ('splits = {kind = "kfold", folds = 1}', "splits.folds = 1", "greater than or equal to 2"),
    ("splits.seed = 1", "splits.seed = 1", "above the first [table]"),
    ('splits.kind = "given"', "datasets[0].test_path", "missing"),
    ("datasets = []", "datasets = []", "empty"),
    ('datasets = ["wine"]', 'datasets[0] = "wine"', "under [[datasets]]"),
    ("datasets = [{}]", "datasets[0]", "needs a `path`"),
    ('datasets = [{name = "stok"}]', 'datasets[0].name = "stok"', "Did you mean 'stock'"),
    ('datasets = [{name = "wine"}, {path = "a/wine.csv"}]', 'datasets[1].name = "wine"', "another dataset"),
    ('datasets = [{name = "my data", path = "a.csv"}]', 'datasets[0].name = "my data"', 'Try "my_data"'),
    ('datasets = [{name = "wine", sep = ";"}]', 'datasets[0].sep = ";"', "only with a `path`"),
    ('datasets = [{path = "a", traget = "y"}]', 'datasets[0].traget = "y"', "Did you mean 'target'"),
    ('datasets = [{path = "a", task = "regresion"}]', "datasets[0].task", "Did you mean 'regression'"),
    ('datasets = [{path = "a", format = "cvs"}]', 'datasets[0].format = "cvs"', "Did you mean 'csv'"),
    ('datasets = [{path = "a", distance = "euclidian"}]', "datasets[0].distance", "Did you mean 'euclidean'"),
    ('datasets = [{path = "a", encoding = "utf-9"}]', 'datasets[0].encoding = "utf-9"', "not known"),
    ('datasets = [{path = "a", test_path = "b"}]', 'datasets[0].test_path = "b"', 'kind = "given"'),
    ('algorithms = [{lerner = "knn"}]', "algorithms[0].learner is missing", "'lerner'"),
    ('algorithms = [{learner = "knn"}, {learner = "rbf"}]', 'algorithms[1].learner = "rbf"', "Did you mean 'rbfn'"),
    ('algorithms = [{learner = "knn", selecter = "pam"}]', "algorithms[0].selecter", "Did you mean 'selector'"),
    ('algorithms = [{learner = "knn", selector = "PAM"}]', 'algorithms[0].selector = "PAM"', "Did you mean 'pam'"),
    ('algorithms = [{learner = "knn", k = [1, 0]}]', "algorithms[0].k = 0", "whole number from 1"),
    ('algorithms = [{learner = "knn", k = 2.5}]', "algorithms[0].k = 2.5", "whole number"),
    ('algorithms = [{learner = "knn", k = true}]', "algorithms[0].k = true", "whole number"),
    ('algorithms = [{learner = "knn", k = []}]', "algorithms[0].k = []", "empty"),
    ('algorithms = [{learner = "knn", weights = "dist"}]', "algorithms[0].weights", "uniform, distance, auto"),
    ('algorithms = [{learner = "rbfn", k = 3}]', "algorithms[0].k = 3", "unknown key"),
    ('algorithms = [{learner = "rbfn", bias = 1}]', "algorithms[0].bias = 1", "true or false"),
    ('algorithms = [{learner = "knn", name = "a;b"}]', 'algorithms[0].name = "a;b"', "safe in a shell"),
    ('algorithms = [{learner = "knn", selector = "spam", start = "build"}]', "algorithms[0].start", "selector_params"),
    ('noise = [{model = "gausian", rate = 0.1}]', 'noise[0].model = "gausian"', "Did you mean 'gaussian'"),
    ('noise = [{model = "gaussian"}]', "noise[0].rate is missing", "from 0 to 1"),
    ('noise = [{model = "gaussian", rate = 10}]', "noise[0].rate = 10", "less than or equal to 1"),
    ('noise = [{model = "none", rate = 0.1}]', "noise[0].rate", "takes no rate"),
    ('noise = [{model = "uniform", rate = 0.1, sigma = 2}]', "noise[0].sigma = 2", "unknown key"),
]


def refusal(spec):
    with pytest.raises(InputError) as caught:
        load_spec(spec)
    return str(caught.value)


@pytest.mark.parametrize("change, place, cause", BAD, ids=[row[0] for row in BAD])
def test_a_bad_spec_is_told_the_place_and_the_cause(change, place, cause):
    message = refusal(GOOD | tomllib.loads(change))
    assert place in message
    assert cause in message
    assert "\n" not in message


@pytest.mark.parametrize(
    "content, cause",
    [
        (b"", "datasets is missing"),
        (b"seed = 0\nratios = 0,5\n", "line 2"),
        ("seed = 0".encode("utf-16"), "Save it as UTF-8"),
    ],
)
def test_a_bad_file_is_named(tmp_path, content, cause):
    (tmp_path / "mine.toml").write_bytes(content)
    message = refusal(tmp_path / "mine.toml")
    assert "mine.toml" in message
    assert cause in message


def test_a_misspelt_preset():
    assert "Did you mean 'rbfn-vs-knn'" in refusal("rbfn_vs_knn")


def test_a_dict_holds_only_what_the_log_can_keep():
    assert "not a set" in refusal(GOOD | {"ratios": {0.5}})


DEEP, LONG = "the limit is 100 levels", "the limit is 300 digits"
EXTREME_TOML = {
    "arrays": ("a = " + "[" * 600 + "]" * 600, DEEP),
    "arrays that parse": ("a = " + "[" * 150 + "]" * 150, DEEP),
    "tables": ("a = " + "{a = " * 600 + "1" + "}" * 600, DEEP),
    "key": ("a." * 1500 + "a = 1", DEEP),
    "key of many MB": ("a = {" + "'a' . \"b\"." * 500_000 + "a = 1}", DEEP),
    "keys within keys": ("a = " + ("{" + "a." * 90 + "a = ") * 20 + "1" + "}" * 20, DEEP),
    "decimal": ("seed = " + "9" * 5000, LONG),
    "hexadecimal": ("seed = 0x" + "f" * 5000, LONG),
    "beyond floats": ("timeout = [-1" + "0" * 400 + "]", LONG),
}


@pytest.mark.parametrize("text, limit", EXTREME_TOML.values(), ids=EXTREME_TOML)
def test_extreme_toml_is_refused_wherever_it_is_read(tmp_path, text, limit):
    path = tmp_path / "extreme.toml"
    path.write_text(text)
    for read in (load_spec, read_cluster):
        with pytest.raises(InputError, match=rf"extreme\.toml.*{limit}"):
            read(path)
    result = CliRunner().invoke(app, ["hubness", "wine", "--set", f"drop={{{text}}}"])
    assert isinstance(result.exception, InputError)
    assert limit in str(result.exception)


def test_an_extreme_dict_is_refused():
    endless = []
    endless.append(endless)
    assert DEEP in refusal(GOOD | {"ratios": endless})
    assert f"seed: a whole number is too long; {LONG}" in refusal(GOOD | {"seed": 10**300})
    assert LONG in refusal(GOOD | {"ratios": range(10**5000)})
    assert "not a set" in refusal(GOOD | {"ratios": {10**5000}})
    with pytest.raises(InputError, match=LONG):
        sweep.plan(GOOD, workers=-(10**5000))
    assert load_spec(GOOD | {"seed": 10**300 - 1}).splitter.seed == 10**300 - 1


TOO_LARGE = {
    "repeats": ({"splits": {"repeats": 10**7}}, "splits.repeats", "100,000"),
    "folds": ({"splits": {"kind": "kfold", "folds": 10**7}}, "10,000,000 fold", "100,000"),
    "range": ({"algorithms": [{"learner": "knn", "k": range(1, 10**7)}]}, "range(1, 10000000)", "100,000"),
    "product": (
        {"noise": [{"model": "hubness", "rate": 0.1, "k": range(1, 1001), "sigma": range(1000)}]},
        "noise[0] gives 1,000,000",
        "100,000",
    ),
    "cells": (
        {
            "splits": {"repeats": 1000},
            "ratios": [i / 1000 for i in range(1, 1001)],
            "algorithms": [{"learner": "knn", "k": range(1, 101)}],
        },
        "1 × 1,000 × 1,000 × 100 × 1 = 100,000,000 cells",
        "20,000,000",
    ),
}


@pytest.mark.parametrize("change, place, limit", TOO_LARGE.values(), ids=TOO_LARGE)
def test_a_grid_beyond_the_limits_is_refused_before_it_is_built(change, place, limit):
    tracemalloc.start()
    try:
        message = refusal(GOOD | change)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert place in message
    assert f"is {limit}" in message
    assert peak < 5e6
