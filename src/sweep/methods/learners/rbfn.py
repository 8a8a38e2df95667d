"""The radial basis function network of Maia et al.: prototypes as centres, W = Φ⁺Y on all training rows."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sweep import kernels
from sweep.arrays import Floats, Labels
from sweep.methods.learners.base import Learner, Predictions, Problem, one_hot
from sweep.methods.parameters import Parameter

if TYPE_CHECKING:
    from sweep.kernels.least_squares import Factorisation

# Outputs this close are tied. Duplicate rows of different classes give ties that rounding would decide.
_TIE = 1e-7


class Network(NamedTuple):
    factorisation: "Factorisation"
    test_activations: Floats


def activations(distances: Floats, kernel: str, c: float, bias: bool) -> Floats:
    if kernel == "gaussian":
        values = np.exp(-0.5 * np.square(distances / c))
    else:
        values = np.hypot(distances, c) if c else distances
    return np.column_stack([values, np.ones(len(values))]) if bias else values


def automatic_width(distances: Floats) -> float:
    """Twice the mean distance from a training row to the nearest centre that lies elsewhere."""
    nearest = distances.min(axis=1, where=distances > 0, initial=np.inf)
    finite = nearest[np.isfinite(nearest)]
    return 2 * float(finite.mean()) if len(finite) else 1.0


def prepare(problem: Problem, kernel: str, c: float, bias: bool) -> Network:
    train, test = problem.space.train, problem.space.test
    if len(problem.prototypes) < len(train):
        train, test = train.take(problem.prototypes, axis=1), test.take(problem.prototypes, axis=1)
    if kernel == "gaussian" and c == 0:
        c = automatic_width(train)
    return Network(kernels.factorise(activations(train, kernel, c, bias)), activations(test, kernel, c, bias))


def _outputs(network: Network, targets: Floats) -> Floats:
    """From targets (label sets, n, outputs) to (label sets, test rows, outputs)."""
    n_sets, n, n_outputs = targets.shape
    weights = network.factorisation.solve(targets.transpose(1, 0, 2).reshape(n, -1))
    return (network.test_activations @ weights).reshape(-1, n_sets, n_outputs).transpose(1, 0, 2)


def predict(network: Network, problem: Problem, labels: Labels) -> Predictions:
    targets = one_hot(labels, problem.n_classes) if problem.n_classes else labels[..., None]
    if network.factorisation.well_conditioned:
        outputs = _outputs(network, targets)
    else:  # huge weights would magnify the rounding that differs from one batch to another
        outputs = np.concatenate([_outputs(network, one[None]) for one in targets])
    if not problem.n_classes:
        return Predictions(outputs[..., 0])
    return Predictions((outputs >= outputs.max(axis=2, keepdims=True) - _TIE).argmax(axis=2), outputs)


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
    needs_matrix=True,
)
