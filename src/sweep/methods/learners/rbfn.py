"""The radial basis function network of Maia et al.: prototypes as centres, W = Φ⁺Y on all training rows."""

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sweep import kernels
from sweep.arrays import Floats, Labels
from sweep.methods.learners.base import Fitted, Learner, Predictions, Problem, one_hot
from sweep.methods.parameters import Parameter

if TYPE_CHECKING:
    from sweep.kernels.least_squares import Factorisation

# Outputs this close are tied. Duplicate rows of different classes give ties that rounding would decide.
_TIE = 1e-7


class Responses(NamedTuple):
    activations: Floats  # of the test rows, each divided by its scale
    scales: Floats | float = 1.0  # (test rows, 1)


class Network(NamedTuple):
    factorisation: "Factorisation"
    responses: Responses


def activations(distances: Floats, kernel: str, c: float, bias: bool) -> Floats:
    if kernel == "gaussian":
        with np.errstate(over="ignore"):
            values = np.exp(-0.5 * np.square(distances / c))
    else:
        values = np.hypot(distances, c) if c else distances
    return np.column_stack([values, np.ones(len(values))]) if bias else values


def _relative_gaussians(distances: Floats, c: float) -> tuple[Floats, Floats]:
    """Each row's activations over its largest, divided in logarithms, and that largest.

    Far from all centres the outputs themselves vanish, and every class would tie.
    """
    least = distances.min(axis=1, keepdims=True)
    with np.errstate(over="ignore"):
        relative = np.exp(-0.5 * ((distances - least) / c * (distances + least)) / c)
    return relative, activations(least, "gaussian", c, bias=False)


def automatic_width(distances: Floats) -> float:
    """Twice the mean distance from a training row to the nearest centre that lies elsewhere."""
    nearest = distances.min(axis=1, where=distances > 0, initial=np.inf)
    finite = nearest[np.isfinite(nearest)]
    return 2 * float(finite.mean()) if len(finite) else 1.0


def _to_centres(distances: Floats, problem: Problem) -> Floats:
    return distances.take(problem.prototypes, axis=1) if len(problem.prototypes) < distances.shape[1] else distances


def _factorised(problem: Problem, kernel: str, c: float, bias: bool) -> tuple["Factorisation", float]:
    """With the width that it used."""
    train = _to_centres(problem.space.train, problem)
    if kernel == "gaussian" and c == 0:
        c = automatic_width(train)
    return kernels.factorise(activations(train, kernel, c, bias)), c


def _responses(problem: Problem, kernel: str, c: float, bias: bool) -> Responses:
    test = _to_centres(problem.space.test, problem)
    if kernel == "gaussian" and not bias:
        return Responses(*_relative_gaussians(test, c))
    return Responses(activations(test, kernel, c, bias))


def _weights(factorisation: "Factorisation", labels: Labels, n_classes: int) -> Floats:
    """Shape (columns of Φ, label sets × outputs)."""
    targets = one_hot(labels, n_classes) if n_classes else labels[..., None]
    return factorisation.solve(targets.transpose(1, 0, 2).reshape(labels.shape[1], -1))


def _answers(responses: Responses, weights: Floats, n_classes: int) -> Predictions:
    outputs = responses.activations @ weights
    outputs = outputs.reshape(len(outputs), -1, n_classes or 1).transpose(1, 0, 2)
    scaled = outputs * responses.scales
    if not n_classes:
        return Predictions(scaled[..., 0])
    return Predictions((outputs >= outputs.max(axis=2, keepdims=True) - _TIE).argmax(axis=2), scaled)


def prepare(problem: Problem, kernel: str, c: float, bias: bool) -> Network:
    factorisation, c = _factorised(problem, kernel, c, bias)
    return Network(factorisation, _responses(problem, kernel, c, bias))


def predict(network: Network, problem: Problem, labels: Labels) -> Predictions:
    (factorisation, responses), n_classes = network, problem.n_classes
    if factorisation.well_conditioned:
        return _answers(responses, _weights(factorisation, labels, n_classes), n_classes)
    # Huge weights would magnify the rounding that differs from one batch to another.
    apart = [_answers(responses, _weights(factorisation, y[None], n_classes), n_classes) for y in labels]
    values, scores = zip(*apart, strict=True)
    return Predictions(np.concatenate(values), np.concatenate(scores) if n_classes else None)


def _fitted(weights: Floats, kernel: str, c: float, bias: bool, problem: Problem) -> Predictions:
    return _answers(_responses(problem, kernel, c, bias), weights, problem.n_classes)


def fit(problem: Problem, labels: Labels, kernel: str, c: float, bias: bool) -> Fitted:
    factorisation, c = _factorised(problem, kernel, c, bias)
    return partial(_fitted, _weights(factorisation, labels, problem.n_classes), kernel, c, bias)


RBFN = Learner(
    description="Radial basis function network with the prototypes as centres",
    revision=1,
    parameters={
        "kernel": Parameter("multiquadric", options=("multiquadric", "gaussian")),
        "c": Parameter(0.0),
        "bias": Parameter(False),
    },
    prepare=prepare,
    prepared_by=("kernel", "c", "bias"),
    predict=predict,
    fit=fit,
    needs_matrix=True,
)
