"""The radial basis function network of Maia et al.: prototypes as centres, W = Φ⁺Y on all training rows."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sweep import kernels
from sweep.arrays import Floats, Labels
from sweep.methods import radial
from sweep.methods.learners import centre_distances
from sweep.methods.learners.base import BATCHED_COST, Fitted, Learner, Predictions, Problem, joined, one_hot
from sweep.methods.learners.centre_distances import Bands, fits_whole, shares_matrix, to_centres
from sweep.methods.method import TIES, Correction, Cost, Needs, Parameter, Params, Size, always
from sweep.methods.radial import activations
from sweep.methods.space import matrix_cost

if TYPE_CHECKING:
    from sweep.kernels.least_squares import Solver

# Outputs this close are tied. Duplicate rows of different classes give ties that rounding would decide.
_TIE = 1e-7
_SECONDS_PER_ACTIVATION = 1e-8
# To factorise Φ, for each n · K².
_CHOLESKY_SECONDS, _SVD_SECONDS, _BANDED_QR_SECONDS = 2.5e-11, 4e-10, 7e-11
_TYPICAL_PASSES = 3  # over the bands of Φ
_COPIES_FOR_SVD, _COPIES_OF_A_BAND, _COPIES_OF_TARGETS = 4, 4, 3
# Where only the data can tell whether it comes to the SVD, a plan lies between the two needs.
_COPIES_IN_DOUBT, _SQUARES_IN_DOUBT = 2, 3
_ALL = slice(None)


class Responses(NamedTuple):
    activations: Floats  # of the test rows, each divided by its scale
    scales: Floats | float = 1.0  # (test rows, 1)


ResponsePasses = Callable[[], Iterable[tuple[slice, Responses]]]


class Network(NamedTuple):
    solver: "Solver"
    responses: ResponsePasses
    bias: bool


def _relative_gaussians(distances: Floats, c: float) -> tuple[Floats, Floats]:
    """Each row's activations over its largest, divided in logarithms, and that largest.

    Far from all centres the outputs themselves vanish, and every class would tie.
    """
    least = distances.min(axis=1, keepdims=True)
    with np.errstate(over="ignore"):
        relative = np.exp(-0.5 * ((distances - least) / c * (distances + least)) / c)
    return relative, activations(least, "gaussian", c, bias=False)


def automatic_width(bands: Iterable[Floats]) -> float:
    """Twice the mean distance from a training row to the nearest centre that lies elsewhere."""
    nearest = np.concatenate([band.min(axis=1, where=band > 0, initial=np.inf) for band in bands])
    finite = nearest[np.isfinite(nearest)]
    return 2 * float(finite.mean()) if len(finite) else 1.0


def _goes_in_bands(n_train: int, n_centres: int, n_classes: int) -> bool:
    """Near a square Φ, bands would save nothing beside ΦᵀΦ."""
    return not fits_whole(n_train, max(n_centres, n_classes)) and n_train >= 2 * n_centres


def _weighted(values: Floats, problem: Problem, rows: slice) -> Floats:
    """Rows of Φ or Y, scaled so that each squared error counts with its training row's weight."""
    return values if problem.space.weights is None else values * np.sqrt(problem.space.weights[rows, None])


def _factorised(problem: Problem, kernel: str, c: float, bias: bool, ridge: float) -> tuple["Solver", float]:
    """With the width that it used."""
    distances = partial(to_centres, problem.space, problem.prototypes, "train")
    n_train, n_centres = problem.space.n_train, len(problem.prototypes.rows)
    needs_width = kernel == "gaussian" and c == 0
    if _goes_in_bands(n_train, n_centres, problem.n_classes):
        if needs_width:
            c = automatic_width(band for _, band in Bands(distances, n_train, n_centres)())
        bands = Bands(
            lambda rows: _weighted(activations(distances(rows), kernel, c, bias), problem, rows), n_train, n_centres
        )
        return kernels.factorise_in_bands(bands, n_centres + bias, ridge, n_centres), c
    whole = distances(_ALL)
    if needs_width:
        c = automatic_width([whole])
    # Where the centres can fit any target alone, a column for the bias would only leave the weights undetermined.
    design = _weighted(activations(whole, kernel, c, bias and (n_centres < n_train or ridge > 0)), problem, _ALL)
    if ridge:
        return kernels.factorise_ridge(design, ridge, n_centres), c
    are_distances = design is whole and problem.prototypes.space is problem.space
    return kernels.factorise(design, problem.prototypes.rows if are_distances else None), c


def _responses(problem: Problem, kernel: str, c: float, bias: bool, may_be_infinite: bool = False) -> ResponsePasses:
    def of_rows(rows: slice) -> Responses:
        distances = to_centres(problem.space, problem.prototypes, "test", rows, may_be_infinite)
        if kernel == "gaussian" and not bias:
            return Responses(*_relative_gaussians(distances, c))
        return Responses(activations(distances, kernel, c, bias))

    shape = problem.space.n_test, len(problem.prototypes.rows)
    if not fits_whole(*shape):
        return Bands(of_rows, *shape)
    whole = of_rows(_ALL)
    return lambda: [(_ALL, whole)]


def _targets(labels: Labels, problem: Problem, origin: Floats | float, rows: slice) -> Floats:
    """Shape (rows, label sets × outputs)."""
    targets = one_hot(labels[:, rows], problem.n_classes) if problem.n_classes else labels[:, rows, None]
    return _weighted(targets.transpose(1, 0, 2).reshape(targets.shape[1], -1) - origin, problem, rows)


def _mean_targets(labels: Labels, n_classes: int) -> Floats:
    sums = [np.bincount(codes, minlength=n_classes) for codes in labels] if n_classes else labels.sum(axis=1)
    return np.asarray(np.ravel(sums) / labels.shape[1])


def _weights(solver: "Solver", problem: Problem, labels: Labels, bias: bool) -> list[Floats]:
    """Of shape (centres and bias, label sets × outputs): for all label sets together, or for each."""
    n_classes, n_centres = problem.n_classes, len(problem.prototypes.rows)
    # Huge weights would magnify the rounding that differs from one batch to another.
    together = solver.well_conditioned and fits_whole(labels.size, n_classes)
    batches = [labels] if together else np.split(labels, len(labels))
    if not bias:
        return solver.solve_each([partial(_targets, batch, problem, 0.0) for batch in batches])
    # The pseudo-inverse keeps the bias small too, so it is asked only for the bias beyond the mean.
    means = [_mean_targets(batch, n_classes) for batch in batches]
    centred = [partial(_targets, batch, problem, mean) for batch, mean in zip(batches, means, strict=True)]
    return [
        np.vstack([weights[:n_centres], mean + weights[n_centres:].sum(axis=0)])  # Φ may have no column for it
        for weights, mean in zip(solver.solve_each(centred), means, strict=True)
    ]


def _answers(responses: Responses, weights: Floats, problem: Problem) -> Predictions:
    n_classes, outputs = problem.n_classes, responses.activations @ weights
    outputs = outputs.reshape(len(outputs), -1, n_classes or 1).transpose(1, 0, 2)
    scaled = outputs * responses.scales
    if not n_classes:
        return Predictions(scaled[..., 0])
    return Predictions(problem.winners(outputs >= outputs.max(axis=2, keepdims=True) - _TIE), scaled)


def _predictions(responses: ResponsePasses, weights: list[Floats], problem: Problem) -> Predictions:
    by_band = [joined([_answers(band, batch, problem) for batch in weights], axis=0) for _, band in responses()]
    return joined(by_band, axis=1)


def prepare(problem: Problem, kernel: str, c: float, bias: bool, ridge: float) -> Network:
    solver, c = _factorised(problem, kernel, c, bias, ridge)
    return Network(solver, _responses(problem, kernel, c, bias), bias)


def predict(network: Network, problem: Problem, labels: Labels) -> Predictions:
    return _predictions(network.responses, _weights(network.solver, problem, labels, network.bias), problem)


def _fitted(weights: Floats, kernel: str, c: float, bias: bool, problem: Problem) -> Predictions:
    # One row that is infinitely far must not cost an estimator's caller the answers for the others.
    return _predictions(_responses(problem, kernel, c, bias, may_be_infinite=True), [weights], problem)


def fit(problem: Problem, labels: Labels, kernel: str, c: float, bias: bool, ridge: float) -> Fitted:
    solver, c = _factorised(problem, kernel, c, bias, ridge)
    (weights,) = _weights(solver, problem, labels, bias)
    return partial(_fitted, weights, kernel, c, bias)


def preparing_cost(size: Size, params: Params) -> Cost:
    """With the passes over bands that wait for the labels, since all label sets share them."""
    n_train, n_test, n_centres = size.n_train, size.n_test, size.n_prototypes
    in_bands = _goes_in_bands(n_train, n_centres, size.n_classes)
    seconds, floats = (_banded_cost if in_bands else _whole_cost)(size, params)
    n_pairs = n_test * n_centres
    if not shares_matrix(n_train, n_train):
        n_pairs += (_TYPICAL_PASSES if in_bands else 1) * n_train * n_centres
    floats += min(n_test * n_centres, centre_distances.HELD_FLOATS)
    if not in_bands:
        floats += _COPIES_OF_TARGETS * n_train * size.n_classes
    if shares_matrix(n_train, n_test):
        floats += n_test * n_train
    return Cost(seconds + matrix_cost(n_pairs, size.width, size.distance).seconds, floats)


def _whole_cost(size: Size, params: Params) -> Cost:
    n_activations, n_centres = size.n_train * size.n_prototypes, size.n_prototypes
    seconds = _SECONDS_PER_ACTIVATION * n_activations
    if params["ridge"]:  # Φ, with a row more for each centre, and ΦᵀΦ
        n_values = n_activations + n_centres**2
        return Cost(seconds + _CHOLESKY_SECONDS * n_values * n_centres, n_activations + 2 * n_values)
    if params["kernel"] == "gaussian":  # likely to be singular
        seconds += _SVD_SECONDS * n_activations * n_centres
        return Cost(seconds, _COPIES_FOR_SVD * (n_activations + n_centres**2))
    floats = n_activations + n_centres**2  # Φ, and its LU factors or ΦᵀΦ
    if params["c"]:
        floats *= _COPIES_IN_DOUBT
    elif n_centres == size.n_train and shares_matrix(size.n_train, size.n_train):
        floats -= n_activations  # Φ is that matrix
    return Cost(seconds + _CHOLESKY_SECONDS * n_activations * n_centres, floats)


def _banded_cost(size: Size, params: Params) -> Cost:
    n_activations, n_centres = size.n_train * size.n_prototypes, size.n_prototypes
    seconds = n_activations * (_SECONDS_PER_ACTIVATION + _CHOLESKY_SECONDS * n_centres)
    floats = centre_distances.HELD_FLOATS + _COPIES_OF_A_BAND * centre_distances.BAND_ROWS * n_centres
    if params["ridge"] or not (params["kernel"] == "gaussian" or params["c"]):
        return Cost(seconds, floats + n_centres**2)
    seconds += _BANDED_QR_SECONDS * n_activations * n_centres + _SVD_SECONDS * n_centres**3
    return Cost(seconds, floats + _SQUARES_IN_DOUBT * n_centres**2)


def _has_bias_without_ridge(params: Params) -> bool:
    return bool(params["bias"]) and not params["ridge"]


RBFN = Learner(
    raw_outputs=True,
    takes_weights=True,
    description="Radial basis function network with the prototypes as centres",
    revision=1,
    corrections=(
        Correction(None, 2, "the bias of `rbfn` is no longer drawn to 0", applies=_has_bias_without_ridge),
        TIES._replace(task="classification"),
    ),
    parameters={**radial.PARAMETERS, "bias": Parameter(False), "ridge": Parameter(0.0)},
    prepare=prepare,
    prepared_by=("kernel", "c", "bias", "ridge"),
    predict=predict,
    fit=fit,
    needs=Needs(matrix_up_to=centre_distances.MATRIX_ROWS),
    weighs_distances=always,
    preparing_cost=preparing_cost,
    cost=BATCHED_COST,
    warm_up=lambda: kernels.factorise(1 - np.eye(2)),
)
