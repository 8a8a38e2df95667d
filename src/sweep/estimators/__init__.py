"""The sweep's learners and selectors as scikit-learn estimators. They call the functions that a sweep calls."""

from sweep.estimators.hubness import (
    ECKNNRegressor,
    EWCKNNRegressor,
    EWKNNRegressor,
    HFNNClassifier,
    HIKNNClassifier,
    HWKNNClassifier,
    NHBNNClassifier,
)
from sweep.estimators.knn import EditedKNNClassifier, EditedKNNRegressor
from sweep.estimators.rbfn import RBFNClassifier, RBFNRegressor
from sweep.estimators.selectors import PAMSelector, RandomSelector, SPAMSelector

__all__ = [
    "ECKNNRegressor",
    "EWCKNNRegressor",
    "EWKNNRegressor",
    "EditedKNNClassifier",
    "EditedKNNRegressor",
    "HFNNClassifier",
    "HIKNNClassifier",
    "HWKNNClassifier",
    "NHBNNClassifier",
    "PAMSelector",
    "RBFNClassifier",
    "RBFNRegressor",
    "RandomSelector",
    "SPAMSelector",
]
