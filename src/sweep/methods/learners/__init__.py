"""Learners predict. A new one is a file here and a line in the table."""

from sweep.methods.learners import baselines, hub_classification, hub_regression, knn, rbfn
from sweep.methods.learners.base import Learner

LEARNERS: dict[str, Learner] = {
    "knn": knn.KNN,
    "rbfn": rbfn.RBFN,
    "ecknn": hub_regression.ECKNN,
    "ewknn": hub_regression.EWKNN,
    "ewcknn": hub_regression.EWCKNN,
    "hwknn": hub_classification.HWKNN,
    "hfnn": hub_classification.HFNN,
    "nhbnn": hub_classification.NHBNN,
    "hiknn": hub_classification.HIKNN,
    "tree": baselines.TREE,
    "mlp": baselines.MLP,
    "linear": baselines.LINEAR,
    "dummy": baselines.DUMMY,
}
