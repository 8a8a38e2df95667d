from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import metrics as peer

from sweep.metrics import METRICS

PEERS = {
    "accuracy": peer.accuracy_score,
    "balanced_accuracy": peer.balanced_accuracy_score,
    "f1_macro": partial(peer.f1_score, average="macro", zero_division=0),
    "mse": peer.mean_squared_error,
    "rmse": peer.root_mean_squared_error,
    "mae": peer.mean_absolute_error,
    "r2": peer.r2_score,
}


@pytest.mark.filterwarnings("ignore::UserWarning:sklearn")
@pytest.mark.parametrize("name", METRICS)
@settings(max_examples=40)
@given(st.integers(1, 30), st.integers(1, 6), st.integers(0, 2**32))
def test_each_cell_agrees_with_scikit_learn(name, n, n_classes, seed):
    rng = np.random.default_rng(seed)
    if METRICS[name].task == "regression":
        truth, *guesses = rng.normal(1e6, 3, (3, n + 1))
    else:  # with classes that are only true, only predicted or neither, and differently so in each cell
        truth, *guesses = (rng.choice(rng.permutation(7)[:n_classes], n) for _ in range(3))
    predicted = np.array([*guesses, truth, np.full_like(truth, truth[0])])
    expected = [PEERS[name](truth, cell) for cell in predicted]
    assert_allclose(METRICS[name].score(truth, predicted), expected, rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize("metric", METRICS.values(), ids=METRICS)
def test_the_declared_direction_favours_the_truth(metric):
    truth = np.array([0, 1, 2, 2], float if metric.task == "regression" else int)
    right, wrong = metric.score(truth, np.array([truth, truth[::-1]]))
    assert right > wrong if metric.higher_is_better else right < wrong


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n", [1, 7])
def test_r2_of_equal_labels_is_nan(n):
    truth = np.full(n, 0.1)
    assert np.isnan(METRICS["r2"].score(truth, np.array([truth, truth + 1]))).tolist() == [True, True]


@pytest.mark.parametrize("unit", [1e-200, 1e160])
@pytest.mark.parametrize(("name", "degree"), [("rmse", 1), ("mae", 1), ("r2", 0)])
def test_scores_survive_where_squares_under_or_overflow(name, degree, unit):
    values, score = np.random.default_rng(0).normal(size=(3, 20)), METRICS[name].score
    assert_allclose(score(values[0] * unit, values * unit), score(values[0], values) * unit**degree)
