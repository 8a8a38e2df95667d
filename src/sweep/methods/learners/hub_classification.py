"""Hubness-aware classifiers (after Radovanović, Tomašev and others), with N′ = N_k + 1 for rare neighbours."""

from dataclasses import replace

import numpy as np

from sweep.arrays import Floats, Ints
from sweep.methods.hubness import badness, class_occurrences
from sweep.methods.learners.base import Predictions, one_hot
from sweep.methods.learners.hub_graph import HubGraph, hub_learner, relative_exp
from sweep.methods.learners.voting import decide, inverse_weights
from sweep.methods.method import always

_FUZZY_SMOOTHING = 0.001


def hwknn(hubs: HubGraph, y: Ints, n_classes: int) -> Predictions:
    weights = relative_exp(-badness(hubs.graph, y)[hubs.nearest])
    return _summed(weights, one_hot(y, n_classes), hubs, y)


def hfnn(hubs: HubGraph, y: Ints, n_classes: int) -> Predictions:
    counts = class_occurrences(hubs.graph, y, n_classes) + _FUZZY_SMOOTHING
    return _summed(np.ones(hubs.nearest.shape), counts / counts.sum(axis=1, keepdims=True), hubs, y)


def nhbnn(hubs: HubGraph, y: Ints, n_classes: int) -> Predictions:
    smoothing, sizes = 1 / (2 * n_classes), np.bincount(y, minlength=n_classes)
    likelihood = (class_occurrences(hubs.graph, y, n_classes) + smoothing) / (hubs.k * sizes + len(y) * smoothing)
    with np.errstate(divide="ignore"):  # a class without prototypes cannot win
        logarithms = np.log(sizes / len(y)) + np.log(likelihood)[hubs.nearest].sum(axis=1)
    return decide(relative_exp(logarithms), y[hubs.nearest])


def hiknn(hubs: HubGraph, y: Ints, n_classes: int) -> Predictions:
    counts = class_occurrences(hubs.graph, y, n_classes)
    totals = counts.sum(axis=1, keepdims=True)
    information = np.log2(len(y) / totals)
    label_weight = (information - information.min()) / (np.log2(len(y)) - information.min())
    votes = information * (label_weight * one_hot(y, n_classes) + (1 - label_weight) * counts / totals)
    return _summed(np.square(inverse_weights(hubs.distances)), votes, hubs, y)


def _summed(weights: Floats, votes: Floats, hubs: HubGraph, y: Ints) -> Predictions:
    """From each neighbour's weight (m, k) and each prototype's votes (n, C)."""
    return decide(np.einsum("mk,mkc->mc", weights, votes[hubs.nearest]), y[hubs.nearest])


HWKNN = hub_learner("kNN votes weighted down by bad occurrences", "classification", hwknn)
HFNN = hub_learner("Fuzzy kNN votes from the classes of reverse neighbours", "classification", hfnn)
NHBNN = hub_learner("Naive Bayes on the occurrences of the neighbours", "classification", nhbnn)
HIKNN = replace(
    hub_learner("kNN votes weighted by the information in each occurrence", "classification", hiknn),
    weighs_distances=always,
)
