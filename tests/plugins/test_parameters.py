"""What a spec's parameters become in users' code."""

import warnings
from pathlib import Path

import numpy as np
import pytest

import sweep
from sweep.spec.load import load_spec
from tests.support import frames

KINDS = {"path": "kinds.csv", "target": "kind"}
SIZES = {"path": "sizes.csv", "target": "size"}


def spec(algorithms, datasets=KINDS, **keys):
    return {"datasets": datasets, "splits": {"repeats": 3}, "algorithms": algorithms} | keys


def labels(**algorithm):
    return [algorithm.label for algorithm in load_spec(spec(algorithm)).algorithms]


@pytest.mark.slow
def test_what_a_call_changes_in_its_parameters_reaches_no_other(project, client):
    Path("greedy.py").write_text(
        "class Counts:\n"
        "    def __init__(self, seen=[]): self.seen = seen\n"
        "    def fit(self, X, y): self.seen.append(0)\n"
        "    def predict(self, X): return [len(self.seen)] * len(X)\n"
        "ONE = Counts([])\n"
        "def same(): return ONE\n"
        "def select(y, lists): lists['kept'].append(len(lists['kept'])); return lists['kept']\n"
    )
    algorithms = [
        {"learner": "greedy:Counts", "name": "given", "seen": [[0, 0]]},
        {"learner": ["greedy:Counts", "greedy:same"], "selector": "greedy:select"}
        | {"selector_params": {"lists": {"kept": [0]}}},
    ]
    cube = sweep.run(spec(algorithms, SIZES, noise={"model": "gaussian", "rate": [0.1, 0.2]}), "cube.zarr", client)
    answers = sweep.predictions("cube.zarr").groupby("algorithm", sort=False)["predicted"].agg(set)
    assert answers.tolist() == [{3}, {1}, {1}] and (cube["n_prototypes"][..., 1:, :] == 2).all()


def test_a_key_goes_to_the_learner_that_declares_it(project):
    both = labels(learner=["knn", "xgboost.XGBClassifier"], k=[1, 5], max_depth=2)
    assert both == ["knn-k1", "knn-k5", "XGBClassifier-max_depth2"]
    assert labels(learner=["knn", "lightgbm.LGBMClassifier"], tune={"k": [1, 5]}) == [
        "knn-tune_k_1_5",
        "LGBMClassifier",
    ]
    Path("opaque.py").write_text("from own import First\ndef make(**keys): return First()")
    assert labels(learner=["knn", "opaque:make"], k=1) == ["knn-k1", "make-k1"]


@pytest.mark.parametrize("learner", ["xgboost.XGBClassifier", "lightgbm.LGBMClassifier", "boost:make"])
@pytest.mark.parametrize("keys", [{"max_dept": [1, 6]}, {"tune": {"max_dept": [1, 6]}}], ids=["set", "tuned"])
def test_a_key_that_nothing_declares_is_named(project, learner, keys):
    Path("boost.py").write_text("import xgboost\ndef make(**keys): return xgboost.XGBClassifier(**keys)")
    with pytest.warns(sweep.SweepWarning, match="no parameter 'max_dept'.*Did you mean 'max_depth'"):
        labels(learner=learner, **keys)
    with warnings.catch_warnings(action="error", category=sweep.SweepWarning):
        labels(learner=learner, max_depth=3)


@pytest.mark.slow
def test_none_and_infinity_reach_the_code_and_survive_a_resume(project, client):
    Path("echo.py").write_text(
        "class Echo:\n"
        "    def __init__(self, limit=1.0, depth=3, mode='fast'): self.given = limit, depth, mode\n"
        "    def fit(self, X, y): assert self.given[1:] == (None, 'None')\n"
        "    def predict(self, X): return [min(self.given[0], 99)] * len(X)\n"
    )
    Path("s.toml").write_text(
        'datasets = { path = "sizes.csv", target = "size" }\n'
        'algorithms = { learner = "echo:Echo", limit = [2.0, inf], depth = "None", mode = "None" }\n'
    )
    cube = sweep.run("s.toml", "cube.zarr", client)
    assert cube["limit"].values.tolist() == [2, np.inf]
    assert set(sweep.predictions("cube.zarr", "limit=inf")["predicted"]) == {99}
    assert sweep.resume("cube.zarr", client).equals(cube)
    tree = labels(learner="sklearn.ensemble.RandomForestClassifier", max_depth=[3, "None"], max_features="None")
    assert tree == ["RandomForestClassifier-max_depth3-max_features_null", "RandomForestClassifier-max_features_null"]


@pytest.mark.slow
def test_a_stack_runs_and_a_pipeline_without_a_predictor_is_refused(project, client):
    Path("nested.py").write_text(
        "from sklearn import ensemble, naive_bayes, pipeline, preprocessing\n"
        "def stack(): return ensemble.StackingClassifier([('nb', naive_bayes.GaussianNB())], cv=2)\n"
        "def scaler(): return pipeline.make_pipeline(preprocessing.StandardScaler())\n"
    )
    assert (sweep.run(spec({"learner": "nested:stack"}), "cube.zarr", client)["status"] == 1).all()
    with pytest.raises(sweep.InputError, match="needs the methods `fit` and `predict`"):
        labels(learner="nested:scaler")


def test_negative_inputs_are_named_before_the_run(project):
    counts = {"learner": "sklearn.naive_bayes.MultinomialNB"}
    with pytest.warns(sweep.SweepWarning, match='MultinomialNB will fail on kinds.*Set scale = "none" or "minmax"'):
        sweep.plan(spec(counts))
    frames()[0].assign(a=lambda frame: frame["a"] - 0.5).to_csv("signed.csv", index=False)
    with pytest.warns(sweep.SweepWarning, match='Set scale = "minmax"'):
        sweep.plan(spec(counts, KINDS | {"path": "signed.csv", "scale": "none"}))
    with warnings.catch_warnings(action="error", category=sweep.SweepWarning):
        sweep.plan(spec(counts, [KINDS | {"scale": "none"}, SIZES]))
