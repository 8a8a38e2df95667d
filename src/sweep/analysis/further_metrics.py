"""Built-in metrics that the cube has no variable for. They take the arguments of those in `sweep.metrics`."""

import numpy as np

from sweep.arrays import Floats, Ints
from sweep.metrics import Metric, accuracy, class_counts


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


FURTHER_METRICS = {
    "error_rate": Metric("classification", False, "1 − accuracy", error_rate),
    "precision_macro": Metric(
        "classification", True, "Mean precision of the classes that are true or predicted", precision_macro
    ),
    "f1_weighted": Metric("classification", True, "F1 of the classes, weighted by their test rows", f1_weighted),
    "kappa": Metric("classification", True, "Cohen's kappa; NaN if one class is all that is true or predicted", kappa),
    "mcc": Metric("classification", True, "Matthews correlation; 0 if either side is all one class", mcc),
    "roc_auc": Metric(
        "classification", True, "Mean area under the ROC curve of each true class against the rest", roc_auc
    ),
    "median_ae": Metric("regression", False, "Median absolute error", median_ae),
    "max_error": Metric("regression", False, "Largest absolute error", max_error),
    "mape": Metric("regression", False, "Mean of |error / true label|; NaN if a true label is 0", mape),
}
FROM_CLASS_SCORES = {"roc_auc"}
