"""Calling a selector of its own size through the chain's stages, and its literal version on the same problem."""

from fractions import Fraction

import numpy as np

from sweep.chain import stages
from sweep.chain.settings import CLEAN_LABELS, Algorithm, ConfiguredLearner, ConfiguredSelector
from sweep.methods.method import TooFewRows
from sweep.methods.space import Space
from sweep.seeds import Seed, shuffled
from tests.methods.learning import cache_of
from tests.methods.selectors import literal

FOR_CLASSES = ["enn", "renn", "allknn", "tomek", "lssm", "cnn", "fcnn", "drop3", "icf", "lsbo"]
FOR_NUMBERS = ["regenn", "regcnn", "drop3re"]


def space_of(inputs, distance="euclidean"):
    """Flat inputs are one column."""
    inputs = np.array(inputs, float).reshape(len(inputs), -1)
    return Space(inputs, inputs[:1], distance)


def select(name, space, y, seed=0, graph_depth=None, ratio=1.0, **given):
    """The rows that it keeps, as a list. `graph_depth` is that of another method, whose graph it shares."""
    algorithm = Algorithm(name, ConfiguredLearner("knn", {}), ConfiguredSelector(name, given))
    cache = cache_of(space, np.asarray(y), seed)
    if graph_depth:
        cache[stages.diagnostics(CLEAN_LABELS, graph_depth).graph]
    try:
        return cache[stages.selection(algorithm, CLEAN_LABELS, ratio, len(y))].rows.tolist()
    except TooFewRows:
        return []


def expected(name, distances, y, to_mean=None, seed=0, **given):
    """`to_mean(row, rows)` orders the rows of a class by their distance to its mean, if they have coordinates."""
    d, y = np.asarray(distances).tolist(), np.asarray(y).tolist()
    if name in FOR_NUMBERS:
        y = [Fraction(repr(label)) for label in y]  # 0.1 is a tenth
    if name in ("cnn", "regcnn"):
        given["order"] = shuffled(len(y), Seed((seed, "selection", name, len(y))).rng()).tolist()
    if name == "fcnn":
        given["remoteness"] = to_mean or (lambda row, rows: round(sum(d[row][other] for other in rows), 9))
    return getattr(literal, name)(d, y, **given)


def to_mean_of(points):
    """Exact, for whole numbers under the Euclidean distance."""
    return lambda row, rows: np.square(len(rows) * points[row] - points[rows].sum(axis=0)).sum()
