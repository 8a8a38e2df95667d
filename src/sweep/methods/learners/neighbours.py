"""What all nearest-neighbour learners share: the search, inverse weights and the vote."""

from typing import NamedTuple

import numpy as np

from sweep.arrays import Floats, Ints
from sweep.methods.learners.base import Predictions, Problem


class Neighbours(NamedTuple):
    rows: Ints  # (test rows, k) training rows, nearest first
    distances: Floats


def search(problem: Problem) -> Neighbours:
    positions, distances = problem.space.test_neighbours(problem.prototypes, problem.largest_k)
    return Neighbours(problem.prototypes[positions], distances)


def inverse_weights(distances: Floats) -> Floats:
    """Weights in proportion to 1/d, at most 1. Where some d is 0, only the exact matches count."""
    least = distances.min(axis=1, keepdims=True)
    return np.asarray(np.divide(least, distances, out=np.ones_like(distances), where=distances > 0))


def vote(classes: Ints, weights: Floats, n_classes: int) -> Predictions:
    """Weighted vote among `classes` (label sets, test rows, k); a tie goes to the nearest tied class."""
    n_votes = classes.shape[0] * classes.shape[1]
    bins = classes.reshape(n_votes, -1) + n_classes * np.arange(n_votes)[:, None]
    scores = np.bincount(bins.ravel(), np.broadcast_to(weights, classes.shape).ravel(), n_votes * n_classes)
    scores = scores.reshape(*classes.shape[:2], n_classes)
    support = np.take_along_axis(scores, classes, axis=2)
    winner = (support >= support.max(axis=2, keepdims=True) * (1 - 1e-10)).argmax(axis=2, keepdims=True)
    shares = np.asarray(scores / scores.sum(axis=2, keepdims=True), np.float64)
    return Predictions(np.take_along_axis(classes, winner, axis=2)[..., 0], shares)
