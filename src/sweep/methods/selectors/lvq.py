"""Learning vector quantisation, LVQ1 (Kohonen, 1990), from the centres of k-means."""

import numpy as np

from sweep import kernels
from sweep.arrays import Floats, Ints
from sweep.methods.distances import euclidean
from sweep.methods.method import Cost, Needs, Parameter, Params, Size
from sweep.methods.selectors import kmeans
from sweep.methods.selectors.base import GeneratedPoints, Selector, SelectorRequest
from sweep.methods.selectors.bins import for_classes
from sweep.methods.space import Space, matrix_cost
from sweep.seeds import shuffled, tie_places

_SECONDS_PER_UNCOMPILED_STEP = 3e-5


def generate(request: SelectorRequest, passes: int, learning_rate: float) -> GeneratedPoints:
    space, y = request.space, request.y
    prototypes, labels, _ = kmeans.generate(request)
    is_euclidean = space.points.between == euclidean and space.points.embed is np.ascontiguousarray
    places = tie_places(len(labels), space.seed)
    by_place = np.argsort(places)  # the passes let the lower prototype win a tie
    transposed = np.array(prototypes[by_place].T, order="C")
    for number in range(passes):
        order = shuffled(len(y), request.rng)
        rates = learning_rate * (1 - (number * len(y) + np.arange(len(y))) / (passes * len(y)))
        if is_euclidean:
            kernels.lvq_pass(np.ascontiguousarray(space.train_inputs), y, order, rates, transposed, labels[by_place])
        else:
            _pass_under_any_distance(space, y, order, rates, transposed.T, labels[by_place])
    return GeneratedPoints(np.array(transposed.T[places], order="C"), labels)


def _pass_under_any_distance(
    space: Space, y: Ints, order: Ints, rates: Floats, prototypes: Floats, labels: Ints
) -> None:
    embedded, everyone, no_one = space.embedded(prototypes).copy(), np.arange(len(prototypes)), np.full(1, -1)
    for row, rate in zip(order, rates, strict=True):
        distances = space.points.between(space.points.train[[row]], embedded)
        nearest = kernels.nearest(distances, everyone, 1, no_one, everyone[:1])[0].item()
        step = rate if labels[nearest] == y[row] else -rate
        prototypes[nearest] += step * (space.train_inputs[row] - prototypes[nearest])
        embedded[nearest] = space.embedded(prototypes[[nearest]])[0]


def cost(size: Size, params: Params) -> Cost:
    per_pass = matrix_cost(size.n_train * size.n_prototypes, size.width, size.distance).seconds
    if size.distance != "euclidean":
        per_pass += _SECONDS_PER_UNCOMPILED_STEP * size.n_train
    return Cost(kmeans.cost(size, params).seconds + params["passes"] * per_pass)


LVQ = for_classes(
    Selector(
        description="k-means centres, moved toward rows of their class and away from others (LVQ1)",
        revision=1,
        parameters={"passes": Parameter(30), "learning_rate": Parameter(0.03, most=1)},
        select=generate,
        generates=True,
        needs=Needs(labels=True, inputs=True),
        cost=cost,
        warm_up=lambda: kernels.lvq_pass(np.eye(2), np.arange(2), np.arange(2), np.ones(2), np.eye(2), np.arange(2)),
    )
)
