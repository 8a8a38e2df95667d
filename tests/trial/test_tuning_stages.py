"""Tuning a selector's and a filter's parameters, and by a chosen metric, against a search by hand."""

import numpy as np
import pandas as pd
import pytest
from imblearn.under_sampling import EditedNearestNeighbours
from sklearn import metrics
from sklearn.datasets import make_classification
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler

import sweep
from sweep.execution.advice import check_grid
from sweep.spec.load import load_spec
from tests.store.harness import Sweep
from tests.support import assert_same
from tests.trial.test_tuning import inner_folds

X, Y = make_classification(150, 4, weights=[0.8], flip_y=0.15, random_state=3)
KEYS = {"datasets": [{"name": "rare", "data": (X, Y), "task": "classification"}], "noise": {"model": "none"}}
KEYS["splits"] = {"kind": "kfold", "folds": 4}
KS, EDITS = [1, 3, 7], [1, 3, 9]


def fitted(x, y, k, edit):
    kept = EditedNearestNeighbours(sampling_strategy="all", n_neighbors=edit, kind_sel="mode").fit_resample(x, y)
    return KNeighborsClassifier(k).fit(*kept)


ORACLES = {
    "accuracy": lambda y, p: metrics.accuracy_score(y, p.argmax(axis=1)),
    "f1_macro": lambda y, p: metrics.f1_score(y, p.argmax(axis=1), average="macro"),
    "roc_auc": lambda y, p: metrics.roc_auc_score(y, p[:, 1]),
    "brier": lambda y, p: -metrics.brier_score_loss(y, p[:, 1]),
}


@pytest.mark.parametrize(
    ("stage", "metric"),
    [("selector", "accuracy"), ("selector", "f1_macro"), ("filter", "roc_auc"), ("filter", "brier")],
)
def test_the_pick_is_that_of_a_literal_search(tmp_path, stage, metric):
    tune = {"k": KS, f"{stage}_params": {"k": EDITS}}
    algorithm = {"learner": "knn", stage: "enn", "tune": tune, "tune_metric": metric}
    store = Sweep(**KEYS, algorithms=algorithm).run(tmp_path / "cube.zarr")
    picks, predictions = sweep.tuned(store), sweep.predictions(store)
    assert len(picks) == 4
    for pick in picks.to_dict("records"):
        stored = predictions[predictions["split"] == pick["split"]]
        train = np.setdiff1d(np.arange(len(Y)), stored["row"])
        scaled = StandardScaler().fit(X[train]).transform(X)
        x, y, folds = scaled[train], Y[train], inner_folds("rare", pick["split"], len(train))
        scores = {}
        for candidate in [(k, edit) for k in KS for edit in EDITS]:
            found = np.empty((len(y), 2))
            for fold in range(5):
                model = fitted(x[folds != fold], y[folds != fold], *candidate)
                found[folds == fold] = pd.DataFrame(model.predict_proba(x[folds == fold])).reindex(
                    columns=[0, 1], fill_value=0
                )
            scores[candidate] = round(ORACLES[metric](y, found), 10)
        best = max(scores, key=scores.get)
        assert (pick["k"], pick[f"{stage}_k"]) == best
        assert stored["predicted"].astype(int).tolist() == fitted(x, y, *best).predict(scaled[stored["row"]]).tolist()
    assert f"{stage}_k" not in sweep.open(store).coords  # its default would be untrue


@pytest.mark.parametrize("most_repeated", [0, 1e9], ids=["together", "apart"])
def test_large_folds_give_the_results_of_small_ones(tmp_path, monkeypatch, most_repeated):
    algorithms = {"learner": ["knn", "hwknn"], "filter": ["none", "enn", "clean"], "tune": {"k": KS}}
    noise = [{"model": "none"}, {"model": "uniform", "rate": 0.2}]
    keys = KEYS | {"algorithms": algorithms, "noise": noise, "splits": {"repeats": 1}}
    small = Sweep(**keys).run(tmp_path / "small.zarr")
    monkeypatch.setattr("sweep.trial.tuning._MOST_FOLD_FLOATS", 0)
    monkeypatch.setattr("sweep.trial.tuning._MOST_REPEATED", most_repeated)
    assert_same(small, Sweep(**keys).run(tmp_path / "large.zarr"))


def labels(**table):
    return [algorithm.label for algorithm in load_spec(KEYS | {"algorithms": {"learner": "knn"} | table}).algorithms]


def test_labels_name_what_is_tuned_and_by_what():
    tune = {"k": [3, 1], "selector_params": {"k": [5, 3]}}
    assert labels(selector=["none", "enn"], tune=tune, tune_metric=["f1_macro", "mse"]) == [
        "knn-tune_k_1_3-by_f1_macro",
        "knn-enn-tune_k_1_3-tune_selector_k_3_5-by_f1_macro",
    ]
    assert labels(tune={"k": [1, 3]}, tune_metric="accuracy") == ["knn-tune_k_1_3"]
    only_selector = {"selector": ["none", "enn"], "tune": {"selector_params": {"k": [3, 5]}}, "tune_metric": "kappa"}
    assert labels(**only_selector) == ["knn-k5", "knn-enn-k5-tune_selector_k_3_5-by_kappa"]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"tune_metric": "kappa"}, "applies only with `tune`"),
        ({"tune": {"k": KS}, "tune_metric": "f1"}, "not known"),
        ({"tune": {"k": KS}, "tune_metric": ["kappa", "mcc"]}, "one metric for classes"),
        ({"selector": "enn", "selector_params": {"k": 3}, "tune": {"selector_params": {"k": KS}}}, "both set and"),
        ({"selector": "enn", "tune": {"selector_params": KS}}, "should be a table"),
        ({"tune": {"selector_params": {"k": KS}}}, "unknown key"),
        ({"selector": "spam", "tune": {"start": ["pam"]}}, "write tune = { selector_params"),
        ({"selector": "enn", "tune": {"k": range(1, 50), "selector_params": {"k": range(1, 50)}}}, "combinations"),
    ],
)
def test_bad_tuning_is_refused(table, message):
    with pytest.raises(sweep.InputError, match=message):
        labels(**table)


def test_a_metric_that_cannot_apply_is_named(tmp_path):
    network = {"learner": "rbfn", "tune": {"c": [0.5, 1]}}
    with pytest.warns(sweep.SweepWarning, match="tune_metric is not for classification"):
        check_grid(Sweep(**KEYS, algorithms=network | {"tune_metric": "mae"}).grid)
    store = Sweep(**KEYS, algorithms=network | {"tune_metric": "log_loss"}).run(tmp_path / "cube.zarr")
    assert any("needs probabilities" in note for note in sweep.status(store).attrs["notes"])
