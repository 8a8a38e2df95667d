"""Instance-dependent noise (after Xia et al., 2020): a row's new class depends on its inputs."""

from statistics import NormalDist

import numpy as np

from sweep.arrays import Floats, Ints
from sweep.methods.method import Cost, Needs
from sweep.methods.noise.base import NoiseModel, NoiseRequest, rows_hit
from sweep.seeds import exponential, normal

_SD_OF_WEIGHTS = 0.1
_SECONDS_PER_ROW, _SECONDS_PER_VALUE = 1e-6, 2e-8


def _weights(request: NoiseRequest) -> Floats:
    """Normal around the rate, and truncated to [0, 1]."""
    distribution = NormalDist(request.rate, _SD_OF_WEIGHTS)
    low, high = distribution.cdf(0), distribution.cdf(1)
    shares = low + (high - low) * request.model_seed.child("weights").rng().random(len(request.y))
    return np.array([distribution.inv_cdf(share) for share in shares.tolist()])


def corrupt(request: NoiseRequest) -> Ints:
    y, inputs, labels = request.y, request.space.train_inputs, request.y.copy()
    n_classes, spread = int(y.max()) + 1, inputs.std(axis=0)
    scored = (inputs - inputs.mean(axis=0)) / np.where(spread > 0, spread, 1)
    hit = rows_hit(request, _weights(request))
    for old in np.unique(y[hit]).tolist():
        rows, rng = np.flatnonzero(y == old), request.split_seed.child("instance", old).rng()
        logits = scored[rows] @ normal(inputs.shape[1] * n_classes, rng).reshape(-1, n_classes)
        logits[:, old] = -np.inf
        # The largest after adding Gumbel draws is a draw from the softmax.
        drawn = (logits - np.log(exponential(logits.size, rng)).reshape(logits.shape)).argmax(axis=1)
        labels[rows] = np.where(np.isin(rows, hit), drawn, old)
    return labels


INSTANCE = NoiseModel(
    description="Another class, by a random linear function of the inputs, on rows of unequal chances",
    revision=1,
    corrupt=corrupt,
    needs=Needs(inputs=True),
    cost=lambda size, params: Cost(
        size.n_train * (_SECONDS_PER_ROW + _SECONDS_PER_VALUE * size.width), 2 * size.n_train * size.width
    ),
    tasks=("classification",),
    control={"classification": "uniform"},
)
