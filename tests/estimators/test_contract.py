"""scikit-learn's own checks, and its tools."""

import pickle
import re
from pathlib import Path

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from sweep import InputError, estimators, kernels
from sweep.estimators import (
    EditedKNNClassifier,
    EditedKNNRegressor,
    EWCKNNRegressor,
    HFNNClassifier,
    PAMSelector,
    RBFNClassifier,
    RBFNRegressor,
    SPAMSelector,
)
from sweep.methods.distances import VECTOR_DISTANCES
from sweep.methods.space import Space
from tests.support import frames

CLASSES = [getattr(estimators, name) for name in estimators.__all__]
X, KINDS, SIZES = frames()[0].iloc[:, :3].to_numpy(), frames()[0]["kind"].to_numpy(), frames()[1]["size"].to_numpy()
DISTANCES = cdist(X, X)


def expected_failures(estimator):
    if isinstance(estimator, estimators.AllKNNSampler) and sklearn.__version__ == "1.7.0":
        return {"check_n_features_in_after_fitting": "Of that version's ten rows with random labels, none is kept."}
    return {}


@parametrize_with_checks(
    [
        *(make() for make in CLASSES),
        RBFNClassifier(selector="spam", ratio=0.3),
        HFNNClassifier(3, metric="precomputed"),
        SPAMSelector(metric="precomputed"),
    ],
    expected_failed_checks=expected_failures,
)
def test_scikit_learns_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # or the check of the array API skips
    check(estimator)


@pytest.mark.parametrize("make", CLASSES)
def test_the_docstring_lists_every_parameter(make):
    listed = re.findall(r"^ *(\w+) : ", make.__doc__.partition("Attributes")[0], re.MULTILINE)
    assert sorted(listed) == sorted(make().get_params()) and "$" not in make.__doc__


def test_a_grid_search_over_a_pipeline_scores_as_scikit_learns_knn_does():
    def scores(last, k):
        grid = {f"last__{k}": np.arange(1, 4), "last__weights": ["uniform", "distance"]}
        search = GridSearchCV(Pipeline([("scale", StandardScaler()), ("last", last)]), grid, cv=3, error_score="raise")
        return search.fit(X, SIZES).cv_results_["mean_test_score"]

    assert_allclose(scores(EditedKNNRegressor(), "k"), scores(KNeighborsRegressor(), "n_neighbors"))


def test_a_selector_before_least_squares_is_the_network():
    pipeline = make_pipeline(SPAMSelector(0.3, random_state=1), LinearRegression(fit_intercept=False))
    network = RBFNRegressor(selector="spam", ratio=0.3, random_state=1)
    assert_allclose(*(cross_val_predict(own, X, SIZES, cv=3) for own in (pipeline, network)))


@pytest.mark.parametrize("make", [EWCKNNRegressor, RBFNRegressor])
@pytest.mark.parametrize("metric", ["manhattan", "cosine", "mahalanobis"])
def test_a_metric_equals_scipys_matrix_precomputed(make, metric):
    options = {"VI": np.linalg.inv(np.cov(X[:35].T))} if metric == "mahalanobis" else {}
    matrix = cdist(X, X[:35], metric.replace("manhattan", "cityblock"), **options)
    found = [
        make(ratio=0.5, selector="random", metric=own, random_state=0).fit(rows[:35], SIZES[:35]).predict(rows[35:])
        for own, rows in ((metric, X), ("precomputed", matrix))
    ]
    assert_allclose(*found)


@pytest.mark.parametrize("metric", VECTOR_DISTANCES)
def test_every_vector_distance_is_the_sweeps(metric):
    rows = np.ascontiguousarray(X.round() if VECTOR_DISTANCES[metric].takes == "bits" else X)
    selector = PAMSelector(metric=metric).fit(rows[:35])
    expected = Space(rows[:35], rows[35:], metric).test[:, selector.prototype_indices_]
    assert_array_equal(selector.transform(rows[35:]), expected)


def test_cross_validation_cuts_a_precomputed_matrix_on_both_sides():
    by_matrix = cross_val_predict(HFNNClassifier(metric="precomputed"), DISTANCES, KINDS, cv=3)
    assert_array_equal(by_matrix, cross_val_predict(HFNNClassifier(), X, KINDS, cv=3))


@pytest.mark.parametrize("y", [["b", "a"], ["a", "b"]])
def test_scores_agree_with_a_tied_prediction(y):
    knn, network = EditedKNNClassifier(2).fit([[0], [3]], y), RBFNClassifier().fit([[0], [3]], y)
    shares = knn.predict_proba([[1], [2]])
    assert knn.predict([[1], [2]]).tolist() == knn.classes_[shares.argmax(axis=1)].tolist() == y
    assert_allclose(shares, 0.5)
    assert network.predict([[1.5]]) == network.classes_[int(network.decision_function([[1.5]])[0] > 0)] == y[0]


@pytest.mark.parametrize("make", [EWCKNNRegressor, RBFNRegressor, EditedKNNRegressor])
def test_predicting_measures_only_from_new_rows_to_prototypes(monkeypatch, make):
    fitted, shapes, real = make(ratio=0.4).fit(X, SIZES), [], kernels.pairwise
    monkeypatch.setattr(kernels, "pairwise", lambda kind, a, b: shapes.append((len(a), len(b))) or real(kind, a, b))
    search = kernels.Index.nearest

    def searching(index, rows, *more):
        shapes.append((len(rows), len(index.columns)))
        return search(index, rows, *more)

    monkeypatch.setattr(kernels.Index, "nearest", searching)
    fitted.predict(X[:4])
    assert shapes == [(4, 18)]


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine", "mahalanobis"])
def test_rows_that_come_one_by_one_share_one_index_and_get_what_they_get_together(monkeypatch, metric):
    rng, built, build = np.random.default_rng(0), [], kernels.Index.__init__
    train, test = rng.normal(size=(1500, 2)).round(1), rng.normal(size=(100, 2)).round(1)
    fitted = EditedKNNRegressor(metric=metric, weights="distance").fit(train, rng.normal(size=1500))
    size = len(pickle.dumps(fitted))
    monkeypatch.setattr(kernels.Index, "__init__", lambda *given: built.append(1) or build(*given))
    one_by_one = [fitted.predict(row[None])[0] for row in test]
    assert one_by_one == fitted.predict(test).tolist() and built == [1]
    assert len(pickle.dumps(fitted)) == size


def test_whole_numbers_are_classes_to_spam_unless_it_is_told():
    def rows(y, task=None):
        return SPAMSelector(task=task, random_state=0).fit(X, y).prototype_indices_.tolist()

    y = SIZES.round()
    assert rows(y.astype(int)) == rows(y, "classification") != rows(y) == rows(y.astype(int), "regression")


@pytest.mark.parametrize(
    ("params", "inputs", "message"),
    [
        ({"k": 0}, X, "k = 0: not allowed. Allowed: a whole number from 1"),
        ({"k": 9, "ratio": 0.2}, X, "k = 9 needs 10 prototypes, but ratio = 0.2 of n_samples = 45 gives 9"),
        ({"ratio": 20}, X, "ratio = 20: not allowed"),
        ({"selector": "spm"}, X, "selector = 'spm'.*Did you mean 'spam'"),
        ({"selector": "none", "ratio": 0.5}, X, "needs ratio = 1"),
        ({"selector": "spam", "selector_params": {"strat": "pam"}}, X, "unknown parameter. Did you mean 'start'"),
        ({"selector_params": "build"}, X, "selector_params = 'build': should be a dict"),
        ({"metric": "dtw"}, X, "metric = 'dtw': not allowed.*precomputed"),
        ({"metric": "jaccard"}, X, "all 0 or 1"),
        ({"metric": "precomputed"}, X, "square"),
        ({"metric": "precomputed"}, np.triu(DISTANCES), r"not symmetric: X\[0, 1\]"),
        ({"metric": "precomputed"}, np.exp(-DISTANCES), "similarities"),
    ],
)
def test_a_mistake_is_explained(params, inputs, message):
    with pytest.raises(InputError, match=message):
        EWCKNNRegressor(**params).fit(inputs, SIZES)


def test_the_manuals_examples_print_what_it_shows(capsys):
    page = (Path(__file__).parents[2] / "docs/methods.md").read_text()
    examples = re.findall(r"```python\n(.*?)```\n\n```\n(.*?)```", page, re.DOTALL)
    assert len(examples) == page.count("```python") > 0
    for code, printed in examples:
        exec(code, {})
        assert capsys.readouterr().out == printed
