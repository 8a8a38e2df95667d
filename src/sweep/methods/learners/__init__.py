"""Learners predict. A new one is a file here and a line in the table."""

from sweep.methods.learners import knn, rbfn
from sweep.methods.learners.base import Learner

LEARNERS: dict[str, Learner] = {"knn": knn.KNN, "rbfn": rbfn.RBFN}
