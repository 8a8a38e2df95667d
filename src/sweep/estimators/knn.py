"""Edited kNN (Maia et al.)."""

from collections.abc import Mapping
from typing import Any

from sweep.estimators.arguments import RandomState
from sweep.estimators.learner import Learning, Regressor, VotingClassifier


class _EditedKNN(Learning):
    _learner = "knn"

    def __init__(
        self,
        k: int = 5,
        weights: str = "uniform",
        *,
        selector: str = "pam",
        selector_params: Mapping[str, Any] | None = None,
        ratio: float = 1.0,
        metric: str = "euclidean",
        hubness_reduction: str | None = None,
        reduction_k: int = 10,
        random_state: RandomState = None,
    ) -> None:
        self.k, self.weights = k, weights
        self._keep(selector, selector_params, ratio, metric, hubness_reduction, reduction_k, random_state)


class EditedKNNClassifier(VotingClassifier, _EditedKNN):
    """The vote of the k nearest prototypes.

    Parameters
    ----------
    k : int, default=5
        The number of neighbours, at most K.
    weights : {"uniform", "distance", "auto"}, default="uniform"
        Equal, or 1/d, under which exact matches alone count if there are any. "auto" means "uniform".
    $selector
    $metric

    Notes
    -----
    Predicting m rows takes m · K distances. Equally near prototypes come in an order that `random_state` draws.
    A tied vote goes to the tied class with the nearest neighbour.
    """


class EditedKNNRegressor(Regressor, _EditedKNN):
    """The mean label of the k nearest prototypes.

    Parameters
    ----------
    k : int, default=5
        The number of neighbours, at most K.
    weights : {"uniform", "distance", "auto"}, default="uniform"
        Equal, or 1/d, under which exact matches alone count if there are any. "auto" means "distance".
    $selector
    $metric

    Notes
    -----
    Predicting m rows takes m · K distances. Equally near prototypes come in an order that `random_state` draws.
    """
