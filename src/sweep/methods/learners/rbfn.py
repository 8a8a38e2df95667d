"""The radial basis function network of Maia et al.: prototypes as centres, W = Φ⁺Y on all training rows."""

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sweep import kernels
from sweep.arrays import Floats, Labels, Task
from sweep.methods import radial
from sweep.methods.learners.base import BATCHED_COST, Fitted, Learner, Predictions, Problem, one_hot
from sweep.methods.method import Cost, Needs, Parameter, Params, Size, always
from sweep.methods.radial import activations

if TYPE_CHECKING:
    from sweep.kernels.least_squares import Factorisation

# Outputs this close are tied. Duplicate rows of different classes give ties that rounding would decide.
_TIE = 1e-7
_SECONDS_PER_ACTIVATION = 1e-8
# To factorise Φ, for each n · K².
_CHOLESKY_SECONDS, _SVD_SECONDS = 2.5e-11, 4e-10


class Responses(NamedTuple):
    activations: Floats  # of the test rows, each divided by its scale
    scales: Floats | float = 1.0  # (test rows, 1)


class Network(NamedTuple):
    factorisation: "Factorisation"
    responses: Responses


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


def _factorised(problem: Problem, kernel: str, c: float, bias: bool, ridge: float) -> tuple["Factorisation", float]:
    """With the width that it used."""
    train = problem.prototypes.distances_from_train(problem.space)
    if kernel == "gaussian" and c == 0:
        c = automatic_width(train)
    design = activations(train, kernel, c, bias)
    return (kernels.factorise_ridge(design, ridge, train.shape[1]) if ridge else kernels.factorise(design)), c


def _responses(problem: Problem, kernel: str, c: float, bias: bool) -> Responses:
    test = problem.prototypes.distances_from_test()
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


def prepare(problem: Problem, kernel: str, c: float, bias: bool, ridge: float) -> Network:
    factorisation, c = _factorised(problem, kernel, c, bias, ridge)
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


def fit(problem: Problem, labels: Labels, kernel: str, c: float, bias: bool, ridge: float) -> Fitted:
    factorisation, c = _factorised(problem, kernel, c, bias, ridge)
    return partial(_fitted, _weights(factorisation, labels, problem.n_classes), kernel, c, bias)


def _has_more_weights_than_rows(size: Size, params: Params) -> bool:
    return bool(params["bias"]) and not params["ridge"] and size.n_prototypes == size.n_train


def preparing_cost(size: Size, params: Params) -> Cost:
    n_activations, n_centres = size.n_train * size.n_prototypes, size.n_prototypes
    seconds = _SECONDS_PER_ACTIVATION * n_activations
    if params["ridge"]:  # Φ, with a row more for each centre, and ΦᵀΦ
        n_values = n_activations + n_centres**2
        return Cost(seconds + _CHOLESKY_SECONDS * n_values * n_centres, n_activations + 2 * n_values)
    likely_singular = params["kernel"] == "gaussian" or _has_more_weights_than_rows(size, params)
    if likely_singular:
        return Cost(seconds + _SVD_SECONDS * n_activations * n_centres, 4 * (n_activations + n_centres**2))
    floats = n_activations + size.n_test * n_centres
    if n_centres < size.n_train:
        floats += n_centres**2  # ΦᵀΦ
    return Cost(seconds + _CHOLESKY_SECONDS * n_activations * n_centres, floats)


def caution(size: Size, params: Params, task: Task) -> str | None:
    if task != "regression" or not _has_more_weights_than_rows(size, params):
        return None
    return (
        "with a bias and every training row as a centre, the network has more weights than rows. "
        "The pseudo-inverse then keeps the bias small, so the error can grow with the target's distance from 0. "
        "Use a ratio below 1, or centre the target."
    )


RBFN = Learner(
    raw_outputs=True,
    description="Radial basis function network with the prototypes as centres",
    revision=1,
    parameters={**radial.PARAMETERS, "bias": Parameter(False), "ridge": Parameter(0.0)},
    prepare=prepare,
    prepared_by=("kernel", "c", "bias", "ridge"),
    predict=predict,
    fit=fit,
    needs=Needs(matrix=True),
    weighs_distances=always,
    preparing_cost=preparing_cost,
    cost=BATCHED_COST,
    caution=caution,
    warm_up=lambda: kernels.factorise(1 - np.eye(2)),
)
