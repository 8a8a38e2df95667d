"""Noise that depends on the class: a transition matrix (Patrini et al., 2017), and pair flips (Han et al., 2018)."""

from collections.abc import Sequence

import numpy as np

from sweep.arrays import Floats, Ints
from sweep.errors import listing
from sweep.methods.classes import find_class
from sweep.methods.method import Params, TooFewRows
from sweep.methods.noise.base import NoiseModel, NoiseRequest, TrainingClasses, rows_hit
from sweep.methods.noise.named_classes import ClassCycle, ClassWeights, Weights, classes_in


def _cycle(order: Sequence[str]) -> Weights:
    return {old: {new: 1.0} for old, new in zip(order, [*order[1:], order[0]], strict=True)}


def _matrix(weights: Weights, names: Sequence[str]) -> Floats:
    """(classes, classes), in the dataset's order."""
    codes = {name: find_class(names, name) for name in classes_in(weights)}
    matrix = np.zeros((len(names), len(names)))
    for old, row in weights.items():
        for new, weight in row.items():
            matrix[codes[old], codes[new]] = weight
    return matrix


def _objection(training: TrainingClasses, rate: float, weights: Weights) -> str | None:
    names, counts = training
    spellings: dict[int, str] = {}
    for name in classes_in(weights):
        code = find_class(names, name)
        if code is None:
            return f"it names the class {name!r}, which the dataset does not have"
        if spellings.setdefault(code, name) != name:
            return f"it names one class both as {spellings[code]!r} and as {name!r}"
    matrix, n_hit = _matrix(weights, names), round(rate * int(counts.sum()))
    changing = matrix.any(axis=1)
    if counts[changing].sum() < n_hit:
        changed = listing((repr(names[code]) for code in np.flatnonzero(changing)), 5)
        return f"it changes only rows of {changed}, and they are too few to reach the rate"
    # A learner knows only the classes of the clean training rows, and any other class would be another noise.
    absent = matrix[counts > 0].any(axis=0) & (counts == 0)
    if n_hit and absent.any():
        return f"it moves rows to the class {names[absent.argmax()]!r}, which no training row has"
    return None


def corrupt(request: NoiseRequest, weights: Weights) -> Ints:
    y, classes = request.y, request.classes
    training = TrainingClasses.of(classes.names, classes.to_dataset(y))
    if objection := _objection(training, request.rate, weights):
        raise TooFewRows(objection)
    matrix = _matrix(weights, classes.names)[np.ix_(classes.dataset_codes, classes.dataset_codes)]
    hit, draws, labels = rows_hit(request, matrix.sum(axis=1)[y]), request.split_seed.rng().random(len(y)), y.copy()
    for old in np.unique(y[hit]):
        # Counted on from the old class, so that equal weights give a row the class that `uniform` gives it.
        candidates = np.roll(np.arange(len(matrix)), -old - 1)
        candidates = candidates[matrix[old, candidates] > 0]
        bounds, rows = np.cumsum(matrix[old, candidates]), hit[y[hit] == old]
        labels[rows] = candidates[np.searchsorted(bounds[:-1], draws[rows] * bounds[-1], side="right")]
    return labels


def corrupt_pairs(request: NoiseRequest, order: list[str]) -> Ints:
    return corrupt(request, _cycle(order or request.classes.names))


def _require_weights(params: Params) -> None:
    if not params["weights"]:
        raise ValueError("it needs `weights`, such as weights = { cat = { dog = 2, fox = 1 }, dog = { cat = 1 } }.")


PAIR = NoiseModel(
    description="The next class in an order, by default the sorted one, on uniformly drawn rows",
    revision=1,
    parameters={"order": ClassCycle()},
    corrupt=corrupt_pairs,
    objection=lambda training, rate, params: _objection(training, rate, _cycle(params["order"] or training.names)),
    tasks=("classification",),
    control={"classification": "uniform"},
)
TRANSITION = NoiseModel(
    description="Rows and their new classes drawn by a table of weights from class to class",
    revision=1,
    parameters={"weights": ClassWeights()},
    check=_require_weights,
    corrupt=corrupt,
    objection=lambda training, rate, params: _objection(training, rate, params["weights"]),
    tasks=("classification",),
    control={"classification": "uniform"},
)
