"""Whether PAM and SPAM work from the matrix or from neighbour lists. The medoids are the same either way."""

import math
from typing import TYPE_CHECKING

import numpy as np

from sweep import kernels
from sweep.arrays import Floats, Ints
from sweep.methods.method import Cost, Needs, Size
from sweep.methods.selectors.base import SelectorRequest
from sweep.methods.space import Neighbours, Space, matrix_cost

if TYPE_CHECKING:
    from sweep.kernels.medoids import Distances

# A row's second-nearest medoid is about its 2 n / K-th neighbour. Few rows need more than this many times n / K.
_CLUSTERS_IN_A_LIST = 8
_LEAST_DEPTH, _MOST_DEPTH = 12, 320
_FEWEST_ROWS_FOR_LISTS, _FEWEST_MEDOIDS_FOR_LISTS = 4_000, 400  # below either, the matrix is faster
MOST_ROWS_FOR_A_MATRIX = 20_000
_FLOATS_PER_ENTRY = 5  # the graph, the lists and their reverse
_FLOATS_PER_ROW = 80  # the search's state, and a band of distances
_LEAST_SPARE_ENTRIES = 2**22


def list_depth(n_train: int, n_medoids: int) -> int:
    if n_train > _MOST_DEPTH * n_medoids:  # most rows would outrun even the deepest lists
        return _LEAST_DEPTH
    return min(_LEAST_DEPTH + math.ceil(_CLUSTERS_IN_A_LIST * n_train / n_medoids), _MOST_DEPTH)


def _takes_matrix(n_train: int, n_medoids: int) -> bool:
    lists_are_faster = n_train >= _FEWEST_ROWS_FOR_LISTS and n_medoids >= _FEWEST_MEDOIDS_FOR_LISTS
    return not lists_are_faster and n_train <= MOST_ROWS_FOR_A_MATRIX


def _spare_entries(n_entries: int) -> int:
    return max(_LEAST_SPARE_ENTRIES, n_entries // 2)


def sized_needs(needs: Needs, n_train: int, n_medoids: int) -> Needs:
    if needs.matrix or _takes_matrix(n_train, n_medoids):
        return needs._replace(matrix=True)
    return needs._replace(graph=list_depth(n_train, n_medoids))


def cost(size: Size, per_pair: float, per_entry: float, passes: int) -> Cost:
    """Given the seconds for a pair of the matrix and for an entry of the lists, and the passes over the candidates."""
    n, k = size.n_train, size.n_prototypes
    if _takes_matrix(n, k):
        return Cost(per_pair * n * n)
    depth = list_depth(n, k)
    clusters = depth * k / n
    outrunning = (1 + clusters) * math.exp(-clusters)  # the share of lists with fewer than two random medoids
    measuring = matrix_cost(round(passes * outrunning * n * n), size.width, size.distance).seconds
    floats = _FLOATS_PER_ENTRY * (n * depth + outrunning * _spare_entries(n * depth)) + _FLOATS_PER_ROW * n
    return Cost(per_entry * n * depth + measuring, floats)


def of_request(request: SelectorRequest) -> "Distances":
    space, graph = request.space, request.graph
    if graph is None:
        return space.train
    return listed(space, graph.nearest(list_depth(space.n_train, request.n_prototypes)))


def listed(space: Space, graph: Neighbours, spare: int | None = None, row_of: Ints | None = None) -> "Distances":
    def between(rows: Ints, columns: Ints) -> Floats:
        return space.magnitudes(space.distances(rows, columns))

    distances = space.magnitudes(graph.distances)
    spare = _spare_entries(distances.size) if spare is None else spare
    return kernels.ListedDistances(graph.positions, distances, distances[:, -1], between, spare, row_of)


def of_three_rows() -> "Distances":
    """For warming up: lists that their rows outrun, so that a search calls every kernel."""
    space = Space(np.eye(3), np.eye(3))
    return listed(space, space.graph(space.rows, 1))
