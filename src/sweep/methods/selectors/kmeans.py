"""k-means within each class, whose centres are the prototypes."""

import numpy as np

from sweep import kernels
from sweep.arrays import Floats, Ints, Mask, by_first_appearance, task_of
from sweep.methods.method import Cost, Needs, Params, Size, TooFewRows
from sweep.methods.selectors.base import GeneratedPoints, Selector, SelectorRequest
from sweep.methods.space import Space, matrix_cost

_MOST_ROUNDS = 300
_TYPICAL_ROUNDS = 4  # counted as if each met all centres, not only those of the row's class
# A search among the centres that have moved saves too little below these pairs, or above this share.
_FEW_PAIRS, _MOST_SHARE_MOVED = 2**18, 0.7
_SECONDS_PER_SEED = 4e-5


def generate(request: SelectorRequest) -> GeneratedPoints:
    space, y = request.space, request.y
    if task_of(y) == "regression":
        count = min(request.n_prototypes, _n_distinct(space.train_inputs))
        centres, clusters = lloyd(space, np.arange(len(y)), count, request.rng)
        return GeneratedPoints(centres, cluster_means(y[:, None], clusters)[:, 0])
    codes, classes = by_first_appearance(y)
    if request.n_prototypes < len(classes):
        raise TooFewRows("K is below the number of classes, each of which needs a centre")
    members = [np.flatnonzero(codes == code) for code in range(len(classes))]
    most = np.array([_n_distinct(space.train_inputs[rows]) for rows in members])
    counts = apportioned(request.n_prototypes, np.bincount(codes), most)
    by_class = [lloyd(space, rows, count, request.rng)[0] for rows, count in zip(members, counts, strict=True)]
    return GeneratedPoints(np.concatenate(by_class), np.repeat(classes, counts))


def _n_distinct(inputs: Floats) -> int:
    return len(np.unique(inputs + 0.0, axis=0))


def apportioned(total: int, sizes: Ints, most: Ints) -> Ints:
    """One for each class, and the rest by size with largest remainders. What a class cannot take is shared again."""
    counts = np.ones(len(sizes), np.int64)
    while rest := min(total, most.sum()) - counts.sum():
        weights = np.where(counts < most, sizes, 0)
        shares, remainders = np.divmod(rest * weights, weights.sum())
        shares[np.argsort(-remainders, kind="stable")[: rest - shares.sum()]] += 1
        counts = np.minimum(counts + shares, most)
    return counts


def lloyd(space: Space, rows: Ints, count: int, rng: np.random.Generator) -> tuple[Floats, Ints]:
    """The centres, and each row's cluster. None is empty, and each centre is its cluster's mean."""
    inputs = space.train_inputs[rows]
    centres, clusters = inputs[_seeds(space, rows, count, rng)], np.full(len(rows), -1)
    nearest, distances = space.nearest_point(rows, centres)
    for _ in range(_MOST_ROUNDS):
        before, clusters = clusters, _without_empty(nearest.copy(), distances, count)
        if (clusters == before).all():
            break
        old_centres, centres = centres, cluster_means(inputs, clusters)
        _follow(space, rows, centres, (centres != old_centres).any(axis=1), nearest, distances)
    return centres, clusters


def _follow(space: Space, rows: Ints, centres: Floats, has_moved: Mask, nearest: Ints, distances: Floats) -> None:
    """Update each row's nearest centre and the distance to it. After the first rounds, few centres move."""
    moved = np.flatnonzero(has_moved)
    if len(rows) * len(centres) < _FEW_PAIRS or len(moved) > _MOST_SHARE_MOVED * len(centres):
        nearest[:], distances[:] = space.nearest_point(rows, centres)
    elif len(moved):
        positions, to_moved = space.nearest_point(rows, centres[moved])
        new, old = kernels.snapped(to_moved), kernels.snapped(distances)
        # What beats the row's old centre, where that stood, also beats every centre that has stayed.
        wins = (new < old) | ((new == old) & (moved[positions] <= nearest))
        lost = np.flatnonzero(~wins & has_moved[nearest])
        nearest[wins], distances[wins] = moved[positions[wins]], to_moved[wins]
        if len(lost):
            nearest[lost], distances[lost] = space.nearest_point(rows[lost], centres)


def _seeds(space: Space, rows: Ints, count: int, rng: np.random.Generator) -> list[int]:
    """k-means++: each is drawn with the weight of its squared distance to those drawn so far."""
    points, seeds = space.points.train[rows], []
    # Column by column, the distances from one row to many take the least time.
    columns = np.asfortranarray(points) if isinstance(points, np.ndarray) else points
    nearest, weights = np.full(len(rows), np.inf), np.ones(len(rows))
    for draw in rng.random(count):
        totals = np.cumsum(weights)
        seeds.append(int(np.searchsorted(totals, draw * totals[-1], side="right")))
        np.minimum(nearest, space.points.between(points[seeds[-1:]], columns)[0], out=nearest)
        farthest = nearest.max()
        weights = np.square(nearest / farthest) if farthest else np.ones(len(rows))
    return seeds


def _without_empty(clusters: Ints, distances: Floats, count: int) -> Ints:
    """An empty cluster takes the row that is farthest from its centre, unless that row is alone."""
    sizes = np.bincount(clusters, minlength=count)
    for empty in np.flatnonzero(sizes == 0):
        farthest = np.where(sizes[clusters] > 1, distances, -1).argmax()
        sizes[clusters[farthest]] -= 1
        clusters[farthest], sizes[empty] = empty, 1
    return clusters


def cluster_means(values: Floats, clusters: Ints) -> Floats:
    """Summed as differences from each cluster's first row, so that the mean of duplicates equals them."""
    firsts = values[np.unique(clusters, return_index=True)[1]]
    sums = np.zeros(firsts.shape)
    np.add.at(sums, clusters, values - firsts[clusters])
    return np.asarray(firsts + sums / np.bincount(clusters)[:, None])


def cost(size: Size, params: Params) -> Cost:
    seconds = matrix_cost(size.n_train * size.n_prototypes, size.width, size.distance).seconds
    return Cost(_TYPICAL_ROUNDS * seconds + _SECONDS_PER_SEED * size.n_prototypes)


KMEANS = Selector(
    description="The centres of k-means, within each class",
    revision=1,
    select=generate,
    generates=True,
    needs=Needs(labels=True, inputs=True),
    cost=cost,
    warm_up=lambda: kernels.snapped(np.ones(1)),
)
