"""Calling one method on plain arrays, through the chain's stages."""

import numpy as np

from sweep.chain import stages
from sweep.chain.cache import StageCache
from sweep.chain.settings import ConfiguredLearner, ConfiguredNoise, Noise
from sweep.chain.stages import SplitData
from sweep.methods import hubness
from sweep.methods.classes import Classes
from sweep.methods.learners.base import Problem
from sweep.methods.selectors.base import Prototypes
from sweep.methods.space import Space
from sweep.seeds import Seed


def classes_of(labels):
    return Classes.numbered(0 if labels.dtype.kind == "f" else labels.max() + 1)


def cache_of(space, y, seed=0):
    return StageCache(SplitData(y, classes_of(y), Seed((seed,)), space.train_inputs.copy, lambda *_: space))


def learn(name, train, labels, test, prototypes=None, largest_k=None, **given):
    """A learner's predictions for one set of labels, or several stacked. Flat inputs are one column."""
    learner, labels = ConfiguredLearner(name, given), np.atleast_2d(labels)
    space = Space(*(np.array(inputs, float).reshape(len(inputs), -1) for inputs in (train, test)))
    rows, needs = np.arange(len(train)) if prototypes is None else np.array(prototypes), learner.needs
    neighbours = space.test_neighbours(rows, largest_k or needs.neighbours) if needs.neighbours else None
    graph = space.graph(rows, needs.graph) if needs.graph else None
    problem = Problem(space, Prototypes(space, rows), neighbours, graph, classes_of(labels))
    return learner.method.predicted(learner.method.prepared(problem, learner.params), problem, labels, learner.params)


def corrupt(name, space, y, rate, seed=0, **params):
    stage = stages.diagnostics(Noise(name, ConfiguredNoise(name, params), rate), 1).noise
    return cache_of(space, y, seed)[stage].y


def occurrences(space, k):
    return hubness.occurrences(space.graph(np.arange(space.n_train), k).positions)
