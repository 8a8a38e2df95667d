from dataclasses import dataclass
from functools import partial, wraps
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

import sweep
from sweep.metrics import PREDICTION_METRICS
from sweep.schema import DIMENSIONS

WHERE = {
    "dataset": ["kind40", "kind50", "size40", "size50"],
    "ratio": 0.3,
    "noise": "hubness-0.3",
    "repeat": 1,
    "k": [0, 7],
}
ORACLES = {
    "error_rate": metrics.zero_one_loss,
    "precision_macro": partial(metrics.precision_score, average="macro", zero_division=0),
    "f1_weighted": partial(metrics.f1_score, average="weighted", zero_division=0),
    "g_mean": lambda true, predicted: stats.gmean(
        metrics.recall_score(true, predicted, labels=np.unique(true), average=None)
    ),
    "kappa": metrics.cohen_kappa_score,
    "mcc": metrics.matthews_corrcoef,
    "median_ae": metrics.median_absolute_error,
    "max_error": metrics.max_error,
    "mape": metrics.mean_absolute_percentage_error,
}


def auc(rows):
    return np.mean([metrics.roc_auc_score(rows["true"] == own, rows[f"score_{own}"]) for own in set(rows["true"])])


@pytest.mark.parametrize(
    "name",
    [name for name, metric in PREDICTION_METRICS.items() if not metric.stored and metric.needs != "probabilities"],
)
def test_further_metrics_agree_with_scikit_learn(study, name):
    where = WHERE | {"task": PREDICTION_METRICS[name].task}
    cells = sweep.predictions(study, where).groupby(list(DIMENSIONS), sort=False)
    oracle = auc if name == "roc_auc" else lambda rows: ORACLES[name](list(rows["true"]), list(rows["predicted"]))
    np.testing.assert_allclose(
        sweep.cells(study, name, where)["value"], [oracle(rows) for _, rows in cells], atol=1e-12
    )


@pytest.mark.slow
def test_a_function_serves_query_compare_and_rank(study):
    def loss(true, predicted):
        return np.mean((true - predicted) ** 2) if true.dtype.kind == "f" else np.mean(true != predicted)

    where = {"ratio": 0.3, "noise": "none"}
    own, stored = sweep.query(study, loss, where | {"task": "regression"}), sweep.query(study, "mse", where)
    pd.testing.assert_frame_equal(own, stored.assign(metric="loss"))
    own, stored = (
        sweep.compare(study, "rbfn-pam", where=where, **options).set_index(["dataset", "algorithm"]).sort_index()
        for options in ({"metric": loss, "better": "lower"}, {})
    )
    pd.testing.assert_frame_equal(own[["p", "verdict"]], stored[["p", "verdict"]])
    loss.higher_is_better = False
    assert sweep.rank(study, loss, where).attrs["ranks"] == sweep.rank(study, None, where).attrs["ranks"]


def test_a_named_function_is_found_in_the_working_directory_and_gets_class_names_and_scores(study, project):
    Path("costs.py").write_text(
        "def elm(true, predicted, scores):\n    return scores[true == 'elm', 1].sum()\nelm.tasks = ['classification']"
    )
    rows = sweep.predictions(study, WHERE).query("true == 'elm'")
    assert sweep.cells(study, "costs:elm", WHERE)["value"].sum() == pytest.approx(rows["score_elm"].sum())


def elm_score(true, predicted, scores=None, weight=1):
    return -1 if scores is None else weight * scores[true == "elm", 1].sum()


elm_score.tasks, elm_score.higher_is_better = ["classification"], True


def passing_on(function):
    @wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


@dataclass  # which has no hash
class ElmScore:
    weight: int
    tasks = ("classification",)
    higher_is_better = True

    def __call__(self, true, predicted, scores=None):
        return elm_score(true, predicted, scores, self.weight)

    @passing_on
    def method(self, true, predicted, scores=None):
        return self(true, predicted, scores)

    method.tasks, method.higher_is_better = tasks, higher_is_better


@pytest.mark.parametrize(
    "metric",
    [
        partial(elm_score, weight=2),
        partial(passing_on(elm_score), weight=2),
        passing_on(partial(ElmScore(2).method)),
        ElmScore(2),
        ElmScore(2).method,
        partial(ElmScore(2)),
    ],
)
def test_a_wrapped_function_gets_the_scores(study, metric):
    where = WHERE | {"task": "classification"}
    rows = sweep.predictions(study, where).query("true == 'elm'")
    assert sweep.cells(study, metric, where)["value"].sum() == pytest.approx(2 * rows["score_elm"].sum())


def test_a_partial_keeps_the_tasks_and_direction_of_its_function_and_can_be_named(study):
    single, double = partial(elm_score), partial(elm_score, weight=2)
    double.__name__ = "double"
    table = sweep.compare(study, "rbfn-pam", [single, double], WHERE)
    assert set(table["dataset"]) == {"kind40", "kind50"}
    assert table.attrs["higher_is_better"] == {"elm_score": True, "double": True}
    assert ":elm_score(...)" in table.attrs["command"]


def test_scores_that_a_wrapper_supplies_are_left_alone(study):
    def given(true, predicted, scores):
        return scores

    @wraps(given)
    def supplying(true, predicted):
        return given(true, predicted, 7)

    for metric in (supplying, partial(given, scores=7)):
        assert set(sweep.cells(study, metric, WHERE)["value"]) == {7}


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        ("gone:score", "--metric gone:score: ModuleNotFoundError"),
        ("own.py:score", "write module:function"),
        ("sklearn.metrics:max_eror", "Did you mean 'max_error'"),
        ("sklearn.metrics:max_error", "failed on kind40: ValueError"),
        (lambda true, predicted: true == predicted, "should return one number, not ndarray"),
        (lambda true, predicted: None, "should return one number, not NoneType"),
        ([lambda true, predicted: 0, lambda true, predicted: 1], "same name"),
    ],
)
def test_a_faulty_function_is_explained(study, project, metric, message):
    with pytest.raises(sweep.InputError, match=message):
        sweep.query(study, metric, WHERE)


def test_a_new_metric_needs_the_predictions(results, run):
    with pytest.raises(sweep.InputError, match="Pass the store's path"):
        sweep.query(results.drop_encoding(), "mcc")
    run(predictions="false", algorithms='{ learner = "knn" }')
    with pytest.raises(sweep.InputError, match="predictions = false"):
        sweep.query("cube.zarr", "mcc")
