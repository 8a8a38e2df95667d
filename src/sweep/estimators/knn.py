"""Edited kNN (Maia et al.)."""

from sweep.estimators.base import with_fields
from sweep.estimators.learner import Learning, Regressor, VotingClassifier


@with_fields
class _EditedKNN(Learning):
    _learner = "knn"
    k: int = 5
    weights: str = "uniform"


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
