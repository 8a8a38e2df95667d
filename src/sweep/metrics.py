"""Scores of many cells at once: `truth` has shape (n_test,), `predicted` (n_cells, n_test)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sweep.arrays import Floats, Ints, Labels, Task

REVISION = 1


@dataclass(frozen=True)
class Metric:
    task: Task
    higher_is_better: bool
    description: str
    score: Callable[[Labels, Labels], Floats]


def class_counts(truth: Ints, predicted: Ints) -> tuple[Floats, Ints, Ints]:
    """Per cell and class the hits and the predictions; per class the true rows."""
    n_cells, n_classes = len(predicted), max(truth.max(), predicted.max()) + 1
    bins = (predicted + n_classes * np.arange(n_cells)[:, None]).ravel()
    hits = np.bincount(bins, (predicted == truth).ravel(), n_cells * n_classes).astype(np.float64)
    claimed = np.bincount(bins, minlength=n_cells * n_classes)
    return hits.reshape(n_cells, -1), claimed.reshape(n_cells, -1), np.bincount(truth, minlength=n_classes)


def accuracy(truth: Ints, predicted: Ints) -> Floats:
    return np.asarray((predicted == truth).mean(axis=1))


def balanced_accuracy(truth: Ints, predicted: Ints) -> Floats:
    hits, _, present = class_counts(truth, predicted)
    return np.asarray((hits[:, present > 0] / present[present > 0]).mean(axis=1))


def f1_macro(truth: Ints, predicted: Ints) -> Floats:
    hits, claimed, present = class_counts(truth, predicted)
    involved = claimed + present
    return np.asarray((2 * hits / np.maximum(involved, 1)).sum(axis=1) / (involved > 0).sum(axis=1))


def mse(truth: Floats, predicted: Floats) -> Floats:
    return np.asarray(np.square(predicted - truth).mean(axis=1))


def rmse(truth: Floats, predicted: Floats) -> Floats:
    errors = predicted - truth
    # A power of two changes no digit, and keeps the squares from under- or overflowing.
    power = np.frexp(np.abs(errors).max(axis=1))[1]
    return np.asarray(np.ldexp(np.sqrt(np.square(np.ldexp(errors, -power[:, None])).mean(axis=1)), power))


def mae(truth: Floats, predicted: Floats) -> Floats:
    return np.asarray(np.abs(predicted - truth).mean(axis=1))


def r2(truth: Floats, predicted: Floats) -> Floats:
    if truth.min() == truth.max():
        return np.full(len(predicted), np.nan)
    power = np.frexp(truth.max() - truth.min())[1]  # as in `rmse`
    truth, predicted = np.ldexp(truth, -power), np.ldexp(predicted, -power)
    return 1 - mse(truth, predicted) / float(truth.var())


METRICS = {
    "accuracy": Metric("classification", True, "Share of test rows classified right, 0 to 1", accuracy),
    "balanced_accuracy": Metric(
        "classification", True, "Mean recall of the classes among the test rows", balanced_accuracy
    ),
    "f1_macro": Metric("classification", True, "Mean F1 of the classes that are true or predicted", f1_macro),
    "mse": Metric("regression", False, "Mean squared error", mse),
    "rmse": Metric("regression", False, "Root of the mean squared error", rmse),
    "mae": Metric("regression", False, "Mean absolute error", mae),
    "r2": Metric("regression", True, "1 − MSE / variance of the test labels; NaN if they are all equal", r2),
}
DEFAULT_METRIC: dict[str, str] = {"classification": "accuracy", "regression": "mse"}
