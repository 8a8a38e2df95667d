"""The built-in metrics. Each scores many cells at once: `truth` has shape (n_test,), `predicted` (n_cells, n_test)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from sweep.arrays import Floats, Ints, Labels, Task

REVISION = 1


@dataclass(frozen=True)
class Metric:
    task: Task
    higher_is_better: bool
    description: str
    score: Callable[[Labels, Labels], Floats]
    needs: Literal["predictions", "class scores"] = "predictions"  # the second argument of `score`
    stored: bool = False  # by runs; a cell without a stored value is scored from its stored predictions
    has_unit: bool = False  # its size depends on the scale of the target
    lowest: float = 0
    title: str = ""  # in sentences and on axes, if not the name with spaces

    @property
    def bounds(self) -> tuple[float, float]:
        return self.lowest, 1 if self.higher_is_better else np.inf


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


def error_rate(truth: Ints, predicted: Ints) -> Floats:
    return 1 - accuracy(truth, predicted)


def precision_macro(truth: Ints, predicted: Ints) -> Floats:
    hits, claimed, present = class_counts(truth, predicted)
    return np.asarray((hits / np.maximum(claimed, 1)).sum(axis=1) / (claimed + present > 0).sum(axis=1))


def f1_weighted(truth: Ints, predicted: Ints) -> Floats:
    hits, claimed, present = class_counts(truth, predicted)
    return np.asarray(2 * hits / np.maximum(claimed + present, 1) @ present / len(truth))


def kappa(truth: Ints, predicted: Ints) -> Floats:
    hits, claimed, present = class_counts(truth, predicted)
    by_chance = claimed @ present / len(truth)
    return np.asarray((hits.sum(axis=1) - by_chance) / (len(truth) - by_chance))


def mcc(truth: Ints, predicted: Ints) -> Floats:
    hits, claimed, present = class_counts(truth, predicted)
    n = float(len(truth))
    spread = (n**2 - np.square(claimed).sum(axis=1)) * (n**2 - present @ present)
    return np.asarray((n * hits.sum(axis=1) - claimed @ present) / np.sqrt(np.maximum(spread, 1)))


def roc_auc(truth: Ints, scores: Floats) -> Floats:
    """`scores` has shape (n_cells, n_test, n_classes)."""
    from scipy.stats import rankdata  # takes most of a second

    classes, sizes = np.unique(truth, return_counts=True)
    rank_sums = (rankdata(scores[..., classes], axis=1) * (truth[:, None] == classes)).sum(axis=1)
    return np.asarray(((rank_sums - sizes * (sizes + 1) / 2) / (sizes * (len(truth) - sizes))).mean(axis=1))


def median_ae(truth: Floats, predicted: Floats) -> Floats:
    return np.asarray(np.median(np.abs(predicted - truth), axis=1))


def max_error(truth: Floats, predicted: Floats) -> Floats:
    return np.asarray(np.abs(predicted - truth).max(axis=1))


def mape(truth: Floats, predicted: Floats) -> Floats:
    return np.asarray(np.abs((predicted - truth) / np.where(truth == 0, np.nan, truth)).mean(axis=1))


_for_classes = partial(Metric, "classification")
_error = partial(Metric, "regression", False, has_unit=True)
ALL_METRICS = {
    "accuracy": _for_classes(True, "Share of test rows classified right, 0 to 1", accuracy, stored=True),
    "balanced_accuracy": _for_classes(
        True, "Mean recall of the classes among the test rows", balanced_accuracy, stored=True
    ),
    "f1_macro": _for_classes(
        True, "Mean F1 of the classes that are true or predicted", f1_macro, stored=True, title="macro F1"
    ),
    "mse": _error("Mean squared error", mse, stored=True, title="MSE"),
    "rmse": _error("Root of the mean squared error", rmse, stored=True, title="RMSE"),
    "mae": _error("Mean absolute error", mae, stored=True, title="MAE"),
    "r2": Metric(
        "regression",
        True,
        "1 − MSE / variance of the test labels; NaN if they are all equal",
        r2,
        stored=True,
        lowest=-np.inf,
        title="R²",
    ),
    "error_rate": _for_classes(False, "1 − accuracy", error_rate),
    "precision_macro": _for_classes(True, "Mean precision of the classes that are true or predicted", precision_macro),
    "f1_weighted": _for_classes(True, "F1 of the classes, weighted by their test rows", f1_weighted),
    "kappa": _for_classes(
        True, "Cohen's kappa; NaN if one class is all that is true or predicted", kappa, lowest=-np.inf
    ),
    "mcc": _for_classes(True, "Matthews correlation; 0 if either side is all one class", mcc, lowest=-np.inf),
    "roc_auc": _for_classes(
        True, "Mean area under the ROC curve of each true class against the rest", roc_auc, needs="class scores"
    ),
    "median_ae": _error("Median absolute error", median_ae),
    "max_error": _error("Largest absolute error", max_error),
    "mape": _error("Mean of |error / true label|; NaN if a true label is 0", mape, has_unit=False),
}
METRICS = {name: metric for name, metric in ALL_METRICS.items() if metric.stored}
DEFAULT_METRIC: dict[str, str] = {"classification": "accuracy", "regression": "mse"}


def metric_title(name: str) -> str:
    """As a sentence or an axis names it. A user's metric keeps its name."""
    return (ALL_METRICS[name].title or name.replace("_", " ")) if name in ALL_METRICS else name
