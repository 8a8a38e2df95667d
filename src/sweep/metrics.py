"""The built-in metrics, of predictions and of the choice of prototypes.

Each scores many cells at once: `truth` has shape (n_test,), `predicted` (n_cells, n_test), and class scores
(n_cells, n_test, n_classes), with a column for each class of the dataset.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from sweep.arrays import TASKS, Floats, Ints, Labels, Mask, Task

REVISION = 1
_SUM_TOLERANCE = 1e-4  # some libraries compute probabilities in single precision
_SCORES_AT_ONCE = 2**20
_LEAST_PROBABILITY = float(np.finfo(np.float64).eps)  # as in scikit-learn


@dataclass(frozen=True)
class Metric:
    task: Task
    higher_is_better: bool
    description: str
    score: Callable[[Labels, Labels], Floats]
    needs: Literal["predictions", "class scores", "probabilities"] = "predictions"  # the second argument of `score`
    stored: bool = False  # by runs; a cell without a stored value is scored from its stored predictions
    has_unit: bool = False  # its size depends on the scale of the target
    lowest: float = 0
    title: str = ""  # in sentences and on axes, if not the name with spaces
    note: str = ""  # for the reader of any table of it

    @property
    def tasks(self) -> tuple[Task, ...]:
        return (self.task,)

    @property
    def bounds(self) -> tuple[float, float]:
        return self.lowest, 1 if self.higher_is_better else np.inf

    @property
    def counts_rows(self) -> bool:
        """Whether a row is either right or wrong, so that the score moves in steps."""
        return self.task == "classification" and self.needs == "predictions"


class RowCounts(NamedTuple):
    """For each cell. A training row counts as removed if it is no prototype, whichever stage dropped it."""

    train: Floats
    prototypes: Floats
    corrupted: Floats
    corrupted_kept: Floats  # NaN where it is not known
    wrong_kept: Floats  # the same, once labels are corrected
    suspicions: Floats

    @property
    def removed(self) -> Floats:
        return self.train - self.prototypes

    @property
    def corrupted_removed(self) -> Floats:
        return self.corrupted - self.corrupted_kept


@dataclass(frozen=True)
class SelectionMetric:
    """A quotient of numbers of training rows, for both tasks."""

    higher_is_better: bool
    description: str
    quotient: Callable[[RowCounts], tuple[Floats, Floats]]
    # By a clause that can follow "where", the cells in which it has nothing to measure.
    undefined: Callable[[RowCounts], dict[str, Mask]] = lambda n: {}
    needs_rows: bool = True  # it asks which rows were kept, and generated points are none
    bounds: tuple[float, float] = (0, 1)
    title: str = ""
    tasks = TASKS
    has_unit = False
    counts_rows = True
    note = ""


@dataclass(frozen=True)
class DetectionMetric:
    """How well the suspicions of the training rows tell the corrupted ones. Runs store it."""

    description: str
    score: Callable[[Floats, Mask], float]  # if some rows are corrupted
    counts_rows: bool
    title: str = ""
    tasks = TASKS
    higher_is_better = True
    bounds = (0, 1)
    has_unit = False
    note = ""

    def undefined(self, n: RowCounts) -> dict[str, Mask]:
        return {"no method gave suspicions": n.suspicions == 0, "no row was corrupted": n.corrupted == 0}


def detection_auc(suspicion: Floats, corrupted: Mask) -> float:
    clean, hit = np.sort(suspicion[~corrupted]), suspicion[corrupted]
    below_twice = sum(np.searchsorted(clean, hit, side).sum() for side in ("left", "right"))
    return float(below_twice / (2 * len(clean) * len(hit))) if len(clean) else np.nan


def detection_precision(suspicion: Floats, corrupted: Mask) -> float:
    m = np.count_nonzero(corrupted)
    cut = np.partition(suspicion, -m)[-m]
    above = corrupted[suspicion > cut]
    return float((above.sum() + (m - len(above)) * corrupted[suspicion == cut].mean()) / m)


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


def g_mean(truth: Ints, predicted: Ints) -> Floats:
    hits, _, present = class_counts(truth, predicted)
    with np.errstate(divide="ignore"):
        return np.asarray(np.exp(np.log(hits[:, present > 0] / present[present > 0]).mean(axis=1)))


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


def _slices(length: int, scores_each: int) -> list[slice]:
    """Along one axis of the class scores, so that the work takes little memory beside them."""
    step = max(1, _SCORES_AT_ONCE // scores_each)
    return [slice(first, first + step) for first in range(0, length, step)]


def roc_auc(truth: Ints, scores: Floats) -> Floats:
    from scipy.stats import rankdata  # takes most of a second

    classes, sizes = np.unique(truth, return_counts=True)
    rank_sums = np.empty((len(scores), len(classes)))
    for some in _slices(len(classes), len(scores) * len(truth)):
        ranks = rankdata(scores[..., classes[some]], axis=1)
        rank_sums[:, some] = (ranks * (truth[:, None] == classes[some])).sum(axis=1)
    return np.asarray(((rank_sums - sizes * (sizes + 1) / 2) / (sizes * (len(truth) - sizes))).mean(axis=1))


def log_loss(truth: Ints, probabilities: Floats) -> Floats:
    of_truth = probabilities[:, np.arange(len(truth)), truth]
    return np.asarray(-np.log(of_truth.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)).mean(axis=1))


def brier(truth: Ints, probabilities: Floats) -> Floats:
    n_classes = probabilities.shape[2]
    by_row = np.empty(probabilities.shape[:2])
    for rows in _slices(len(truth), len(probabilities) * n_classes):
        by_row[:, rows] = np.square(probabilities[:, rows] - (truth[rows, None] == np.arange(n_classes))).sum(axis=2)
    summed = by_row.mean(axis=1)
    return np.asarray(summed / 2 if n_classes == 2 else summed)


def median_ae(truth: Floats, predicted: Floats) -> Floats:
    return np.asarray(np.median(np.abs(predicted - truth), axis=1))


def max_error(truth: Floats, predicted: Floats) -> Floats:
    return np.asarray(np.abs(predicted - truth).max(axis=1))


def mape(truth: Floats, predicted: Floats) -> Floats:
    return np.asarray(np.abs((predicted - truth) / np.where(truth == 0, np.nan, truth)).mean(axis=1))


_for_classes = partial(Metric, "classification")
_error = partial(Metric, "regression", False, has_unit=True)
PREDICTION_METRICS = {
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
    "g_mean": _for_classes(
        True, "Geometric mean of the recalls of the classes among the test rows", g_mean, title="G-mean"
    ),
    "precision_macro": _for_classes(True, "Mean precision of the classes that are true or predicted", precision_macro),
    "f1_weighted": _for_classes(True, "F1 of the classes, weighted by their test rows", f1_weighted),
    "kappa": _for_classes(
        True, "Cohen's kappa; NaN if one class is all that is true or predicted", kappa, lowest=-np.inf
    ),
    "mcc": _for_classes(True, "Matthews correlation; 0 if either side is all one class", mcc, lowest=-np.inf),
    "roc_auc": _for_classes(
        True, "Mean area under the ROC curve of each true class against the rest", roc_auc, needs="class scores"
    ),
    "log_loss": _for_classes(
        False,
        "Mean of −ln(the probability of the true class); for learners that give probabilities",
        log_loss,
        needs="probabilities",
        note=f"log_loss clips probabilities at {_LEAST_PROBABILITY:.1e} from 0 and 1, as scikit-learn does: "
        f"a test row whose class gets none costs {-np.log(_LEAST_PROBABILITY):.2f}.",
    ),
    "brier": _for_classes(
        False,
        "Mean squared error of the probabilities, summed over the classes and halved if there are two",
        brier,
        needs="probabilities",
        title="Brier score",
    ),
    "median_ae": _error("Median absolute error", median_ae),
    "max_error": _error("Largest absolute error", max_error),
    "mape": _error("Mean of |error / true label|; NaN if a true label is 0", mape, has_unit=False),
}
SELECTION_METRICS = {
    "kept": SelectionMetric(
        False,
        "Prototypes over training rows",
        lambda n: (n.prototypes, n.train),
        needs_rows=False,
        bounds=(0, np.inf),  # a sampler can add points
        title="share kept",
    ),
    "reduction_rate": SelectionMetric(
        True, "1 − kept", lambda n: (n.removed, n.train), needs_rows=False, bounds=(-np.inf, 1)
    ),
    "filter_precision": SelectionMetric(
        True,
        "Share of the removed rows that were corrupted",
        lambda n: (n.corrupted_removed, n.removed),
        lambda n: {"no row was corrupted": n.corrupted == 0, "no row was removed": n.removed == 0},
    ),
    "filter_recall": SelectionMetric(
        True,
        "Share of the corrupted rows that were removed",
        lambda n: (n.corrupted_removed, n.corrupted),
        lambda n: {"no row was corrupted": n.corrupted == 0},
    ),
    "filter_f1": SelectionMetric(
        True,
        "Harmonic mean of filter_precision and filter_recall",
        lambda n: (2 * n.corrupted_removed, n.removed + n.corrupted),
        lambda n: {"no row was corrupted": n.corrupted == 0},
        title="filter F1",
    ),
    "clean_lost": SelectionMetric(
        False,
        "Share of the uncorrupted rows that were removed",
        lambda n: (n.removed - n.corrupted_removed, n.train - n.corrupted),
        lambda n: {"every row was corrupted": n.corrupted == n.train},
        title="share of clean rows lost",
    ),
    "residual_noise": SelectionMetric(
        False,
        "Share of the prototypes that are corrupted, after any correction of labels",
        lambda n: (n.wrong_kept, n.prototypes),
        lambda n: {"no row was kept": n.prototypes == 0},
    ),
}
DETECTION_METRICS = {
    "detection_auc": DetectionMetric(
        "Chance that a corrupted row is more suspect than a clean one", detection_auc, False, "detection AUC"
    ),
    "detection_precision": DetectionMetric(
        "Share of corrupted rows among the m most suspect, where m is their number", detection_precision, True
    ),
}
AnyMetric = Metric | SelectionMetric | DetectionMetric
ALL_METRICS: dict[str, AnyMetric] = {**PREDICTION_METRICS, **SELECTION_METRICS, **DETECTION_METRICS}
METRICS = {name: metric for name, metric in PREDICTION_METRICS.items() if metric.stored}
DEFAULT_METRIC: dict[str, str] = {"classification": "accuracy", "regression": "mse"}


def are_probabilities(scores: Floats) -> Mask:
    """For each cell."""
    return np.asarray(((scores.min(axis=2) >= 0) & (np.abs(scores.sum(axis=2) - 1) <= _SUM_TOLERANCE)).all(axis=1))


def metric_title(name: str) -> str:
    """As a sentence or an axis names it. A user's metric keeps its name."""
    return (ALL_METRICS[name].title or name.replace("_", " ")) if name in ALL_METRICS else name
