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
    test_activations: Floats  # each row divided by its scale
    test_scales: Floats | float = 1.0  # (test rows, 1)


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


def prepare(problem: Problem, kernel: str, c: float, bias: bool) -> Network:
    train, test = problem.space.train, problem.space.test
    if len(problem.prototypes) < len(train):
        train, test = train.take(problem.prototypes, axis=1), test.take(problem.prototypes, axis=1)
    if kernel == "gaussian" and c == 0:
        c = automatic_width(train)
    factorisation = kernels.factorise(activations(train, kernel, c, bias))
    if kernel == "gaussian" and not bias:
        return Network(factorisation, *_relative_gaussians(test, c))
    return Network(factorisation, activations(test, kernel, c, bias))


def _outputs(network: Network, targets: Floats) -> Floats:
    """From targets (label sets, n, outputs) to (label sets, test rows, outputs), before the test rows' scales."""
    n_sets, n, n_outputs = targets.shape
    weights = network.factorisation.solve(targets.transpose(1, 0, 2).reshape(n, -1))
    return (network.test_activations @ weights).reshape(-1, n_sets, n_outputs).transpose(1, 0, 2)


def predict(network: Network, problem: Problem, labels: Labels) -> Predictions:
    targets = one_hot(labels, problem.n_classes) if problem.n_classes else labels[..., None]
    if network.factorisation.well_conditioned:
        outputs = _outputs(network, targets)
    else:  # huge weights would magnify the rounding that differs from one batch to another
        outputs = np.concatenate([_outputs(network, one[None]) for one in targets])
    scaled = outputs * network.test_scales
    if not problem.n_classes:
        return Predictions(scaled[..., 0])
    return Predictions((outputs >= outputs.max(axis=2, keepdims=True) - _TIE).argmax(axis=2), scaled)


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
