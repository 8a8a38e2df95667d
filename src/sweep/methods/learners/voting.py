"""What all nearest-neighbour learners share: inverse weights and the vote."""

import numpy as np

from sweep.arrays import Floats, Ints
from sweep.methods.learners.base import Predictions


def inverse_weights(distances: Floats) -> Floats:
    """Weights in proportion to 1/d, at most 1. Where some d is 0, only the exact matches count."""
    least = distances.min(axis=1, keepdims=True)
    return np.asarray(np.divide(least, distances, out=np.ones_like(distances), where=distances > 0))


def vote(classes: Ints, weights: Floats, n_classes: int) -> Predictions:
    """Weighted vote among `classes` (label sets, test rows, k); a tie goes to the nearest tied class."""
    n_votes = classes.shape[0] * classes.shape[1]
    bins = classes.reshape(n_votes, -1) + n_classes * np.arange(n_votes)[:, None]
    scores = np.bincount(bins.ravel(), np.broadcast_to(weights, classes.shape).ravel(), n_votes * n_classes)
    return decide(np.asarray(scores, np.float64).reshape(*classes.shape[:2], n_classes), classes)


def decide(scores: Floats, classes: Ints) -> Predictions:
    """The class with the highest of `scores` (…, C), and their shares.

    A tie goes to the tied class that comes first in `classes` (…, k), the neighbours', and else to the lowest code.
    """
    tied = scores >= scores.max(axis=-1, keepdims=True) * (1 - 1e-10)
    near = np.take_along_axis(tied, classes, axis=-1)
    nearest = np.take_along_axis(classes, near.argmax(axis=-1, keepdims=True), axis=-1)[..., 0]
    totals = scores.sum(axis=-1, keepdims=True)
    shares = np.divide(scores, totals, out=np.full_like(scores, 1 / scores.shape[-1]), where=totals > 0)
    return Predictions(np.where(near.any(axis=-1), nearest, tied.argmax(axis=-1)), shares)
