"""The network on large data, tried on small data with the limits lowered."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_limits

from sweep import kernels
from sweep.chain import stages
from sweep.chain.settings import CLEAN_LABELS
from sweep.errors import InputError
from sweep.estimators import RBFNClassifier, RBFNRegressor
from sweep.methods.learners import centre_distances
from sweep.methods.method import Unsuited
from sweep.methods.space import Space
from sweep.spec.load import load_spec
from tests.methods.learning import cache_of, learn
from tests.methods.test_rbfn import by_pinv

SETTINGS = [
    {},
    {"bias": True, "c": 0.5},
    {"kernel": "gaussian"},
    {"kernel": "gaussian", "c": 2.0, "bias": True},  # too ill-conditioned for Cholesky
    {"ridge": 1e-3, "bias": True},
]


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    with threadpool_limits(1):
        yield


@pytest.fixture
def lower_limits(monkeypatch):
    def lower(held=1000):
        for name, value in {"MATRIX_ROWS": 0, "HELD_FLOATS": held, "BAND_ROWS": 32}.items():
            monkeypatch.setattr(centre_distances, name, value)

    return lower


def sample(n=300, m=100):
    """With equal rows, also among the first few."""
    rng = np.random.default_rng(0)
    train = rng.uniform(-1, 1, (n, 3))
    train[1:60:6] = train[:60:6]
    return train, rng.uniform(-1, 1, (m, 3)), rng


@pytest.mark.parametrize("params", SETTINGS)
@pytest.mark.parametrize("n_centres", [1, 30, 200, 300])
@pytest.mark.parametrize("task", ["numbers", "classes"])
def test_the_answers_are_those_from_the_whole_matrix(params, n_centres, task, lower_limits):
    train, test, rng = sample()
    labels = rng.normal(size=(3, 300)) if task == "numbers" else rng.integers(0, 4, (3, 300))
    whole = learn("rbfn", train, labels, test, np.arange(n_centres), **params)
    lower_limits()
    banded = learn("rbfn", train, labels, test, np.arange(n_centres), **params)
    # Near a square Gaussian Φ the weights are huge, and magnify the rounding of the test rows' products.
    tolerance = 1e-4 if n_centres >= 200 and params.get("kernel") else 1e-8
    assert_allclose(banded.values, whole.values, rtol=0, atol=tolerance)
    if task == "classes":
        assert_allclose(banded.scores, whole.scores, rtol=0, atol=tolerance)


def test_ill_conditioned_bands_agree_with_the_pseudo_inverse_in_any_batch(lower_limits):
    (train, test, rng), kept, params = sample(), np.arange(60, 140), {"kernel": "gaussian", "c": 1.5}
    labels = rng.normal(size=(3, 300))
    lower_limits()
    together = learn("rbfn", train, labels, test, kept, **params).values
    assert_allclose(together, by_pinv(train, labels.T, test, kept, **params).T, rtol=0, atol=1e-6)
    assert_array_equal(together[1], learn("rbfn", train, labels[1], test, kept, **params).values[0])


def predicted(train, y, test, **table):
    content = {"datasets": {"name": "sklearn-wine"}, "algorithms": {"learner": "rbfn", "selector": "random"} | table}
    # Linked as for a large split, for which the chain brings no matrix.
    last = stages.chain(load_spec(content).algorithms[0], CLEAN_LABELS, 20 / 10**6, 10**6)
    return cache_of(Space(train, test), y)[last].scores


@pytest.mark.parametrize(
    "table",
    [
        {"selector": "kmeans"},
        {"filter": "enn"},
        {"space": {"hubness_reduction": "local_scaling"}},
        {"space": {"hubness_reduction": "mp_gaussian"}},
        {"space": {"hubness_reduction": "mp"}},
    ],
)
def test_bands_follow_generated_centres_filters_and_reductions(table, lower_limits):
    train, test, _ = sample()
    y = (train[:, 0] > 0).astype(np.int64)
    whole = predicted(train, y, test, **table)
    lower_limits()
    assert_allclose(predicted(train, y, test, **table), whole, rtol=0, atol=1e-9)


def test_infinite_reduced_distances_are_named_with_or_without_bands(lower_limits):
    train, test, rng = sample()
    train[100:120], y = train[100], rng.integers(0, 2, 300)
    for _ in range(2):
        with pytest.raises(Unsuited, match="reduced distances are infinite"):
            predicted(train, y, test, space={"hubness_reduction": "nicdm"})
        with pytest.raises(InputError, match="reduced distances are infinite"):
            RBFNClassifier(selector="random", ratio=0.1, hubness_reduction="nicdm").fit(train, y)
        lower_limits()


def test_the_estimator_gives_the_same_in_bands(lower_limits):
    train, test, rng = sample()
    network, y = RBFNRegressor(selector="random", ratio=0.1, random_state=0), rng.normal(size=300)
    whole = network.fit(train, y).predict(test)
    lower_limits()
    assert_allclose(network.fit(train, y).predict(test), whole, rtol=0, atol=1e-9)


@pytest.mark.parametrize(("params", "n_passes"), [({}, 3), ({"kernel": "gaussian", "c": 3.0}, 2)])
def test_all_label_sets_share_a_few_passes_and_no_pass_holds_the_design(params, n_passes, lower_limits, monkeypatch):
    (train, test, rng), n_centres, n_pairs = sample(6400, 3200), 100, []
    labels, measure = rng.normal(size=(4, 6400)), kernels.pairwise
    lower_limits(held=32 * n_centres)
    learn("rbfn", train[:300], labels[:, :300], test[:5], np.arange(n_centres), **params)  # imports
    monkeypatch.setattr(kernels, "pairwise", lambda kind, a, b: n_pairs.append(len(a) * len(b)) or measure(kind, a, b))
    tracemalloc.start()
    learn("rbfn", train, labels, test, np.arange(n_centres), **params)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sum(n_pairs) == (32 + n_passes * (6400 - 32) + 3200) * n_centres
    assert peak < 8 * 6400 * n_centres / 3
