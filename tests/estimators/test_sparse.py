"""The estimators on SciPy's matrices."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from sweep import InputError, estimators
from sweep.estimators import EditedKNNClassifier, HWKNNClassifier, PAMSelector, RBFNClassifier
from tests.word_counts import scattered, word_counts

X, Y = word_counts(160)
TRAIN, TEST = slice(130), slice(130, None)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize(
    "estimator",
    [
        EditedKNNClassifier(weights="distance"),
        EditedKNNClassifier(1, selector="fcnn"),
        HWKNNClassifier(hubness_reduction="nicdm"),
        RBFNClassifier(ratio=0.2, random_state=0),
    ],
)
def test_a_sparse_matrix_gives_the_predictions_of_the_array(estimator, metric, monkeypatch):
    monkeypatch.setattr("sweep.arrays._MOST_VALUES_MADE_DENSE", 1000)
    monkeypatch.setattr("sweep.methods.space._SMALL", 1000)
    estimator.set_params(metric=metric)
    expected = estimator.fit(X[TRAIN], Y[TRAIN]).predict(X[TEST]), estimator.prototype_indices_
    assert_array_equal(estimator.predict(sparse.csr_array(X[TEST])), expected[0])
    fitted = pickle.loads(pickle.dumps(estimator.fit(sparse.coo_matrix(X[TRAIN]), Y[TRAIN])))
    assert_array_equal(fitted.prototype_indices_, expected[1])
    for test in (X[TEST], sparse.csc_array(X[TEST])):
        assert_array_equal(fitted.predict(test), expected[0])


def test_a_selector_transforms_a_wide_matrix():
    wide, array = (
        PAMSelector(metric="cosine", random_state=0).fit_transform(inputs, Y) for inputs in (scattered(X), X)
    )
    assert_allclose(wide, array, atol=1e-15)


@pytest.mark.parametrize("name", ["ENNSampler", "KMeansSampler"])
def test_a_sampler_returns_the_kind_of_matrix_that_it_got(name):
    sampler = getattr(estimators, name)(random_state=0)
    points, labels = sampler.fit_resample(sparse.coo_matrix(X), Y)
    assert type(points) is sparse.coo_matrix
    expected = sampler.fit_resample(X, Y)
    assert_array_equal(points.toarray(), expected[0])
    assert_array_equal(labels, expected[1])


@pytest.mark.parametrize(
    "params, named", [({"metric": "chebyshev"}, "metric"), ({"selector": "kmeans", "ratio": 0.2}, "selector")]
)
def test_what_needs_a_large_matrix_dense_is_refused(params, named):
    large = sparse.random_array((2000, 10**6), density=1e-5, rng=0)
    with pytest.raises(InputError, match=f"{named} = .* needs dense inputs, which would take 16.0 GB"):
        EditedKNNClassifier(**params).fit(large, np.arange(2000) % 2)
