"""The distances between rows of inputs. Each is symmetric, and exactly 0 between duplicates."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweep import kernels
from sweep.arrays import Floats, Inputs, Ints, Labels, SparseRows, dense, in_bands, is_only_sparse, stored_values
from sweep.kernels import kinds
from sweep.methods.method import Unsuited
from sweep.methods.mixed_distances import MIXED_DISTANCES, MixedDistance

Between = Callable[[Any, Any], Floats]
Embed = Callable[[Floats], Floats]
_LOOKED_UP_AT_ONCE = 2**20


class Points(NamedTuple):
    """Training and test rows, in the form that `between(rows, columns)` takes."""

    train: NDArray[Any] | SparseRows
    test: NDArray[Any] | SparseRows
    between: Between
    embed: Embed | None = None  # brings further inputs into that form
    magnitude: Callable[[Floats], Floats] | None = None  # the distances, if `between` only ranks as they do
    is_square: bool = False  # of a Euclidean distance


@dataclass(frozen=True)
class ByColumn:
    """One of the kernels' `kinds`. Only these have searches that measure few of the pairs."""

    kind: int

    def __call__(self, rows: Inputs, columns: Inputs) -> Floats:
        if isinstance(rows, SparseRows) or isinstance(columns, SparseRows):
            return kernels.sparse_pairwise(self.kind, SparseRows.of(rows), SparseRows.of(columns))
        return kernels.pairwise(self.kind, rows, columns)


euclidean, manhattan, _half_square = map(ByColumn, (kinds.EUCLIDEAN, kinds.MANHATTAN, kinds.HALF_SQUARE))


def _bray_curtis(rows: Floats, columns: Floats) -> Floats:
    return manhattan(rows, columns) / manhattan(rows, -columns)


def _of_bits(formula: Callable[..., Floats], rows: Floats, columns: Floats) -> Floats:
    """From the counts of the bits that both have, that the row has, that the column has, and of all.

    They are small whole numbers, so neither single precision nor the order of adding rounds them.
    """
    ones, others = (rows != 0).astype(np.float32), (columns != 0).astype(np.float32)
    return formula(ones @ others.T, ones.sum(axis=1)[:, None], others.sum(axis=1), rows.shape[1])


def _unshared(weight: float, both: Floats, one: Floats, other: Floats, width: int) -> Floats:
    unshared = one + other - 2 * both
    return np.divide(unshared, weight * both + unshared, dtype=np.float64)


def _rogers_tanimoto(both: Floats, one: Floats, other: Floats, width: int) -> Floats:
    unshared = one + other - 2 * both
    return np.divide(2 * unshared, width + unshared, dtype=np.float64)


def _yule(both: Floats, one: Floats, other: Floats, width: int) -> Floats:
    crossed = np.multiply(one - both, other - both, dtype=np.float64)
    agreeing = np.multiply(both, width - one - other + both, dtype=np.float64)
    return np.asarray(2 * crossed / np.maximum(agreeing + crossed, 1))


def _jensen_shannon(rows: Floats, columns: Floats) -> Floats:
    return kernels.jensen_shannon(rows, columns)


def _zeros_marked(inputs: Floats) -> Floats:
    """A column that is 1 in rows of zeros: they then equal each other and share nothing with the rest."""
    return np.column_stack([inputs, ~inputs.any(axis=1)])


def _amounts(inputs: Floats) -> Floats:
    """Under `minmax` a test row can fall below 0."""
    return _zeros_marked(np.maximum(inputs, 0.0))


def _directions(inputs: Floats) -> Floats:
    """Unit vectors, between which half the squared distance is 1 − cosine without its cancellation."""
    marked = _zeros_marked(inputs)
    marked /= np.abs(marked).max(axis=1, keepdims=True)
    return np.asarray(marked / np.sqrt(np.square(marked).sum(axis=1, keepdims=True)))


def _sparse_directions(inputs: SparseRows) -> SparseRows:
    """As `_directions` of prepared inputs, whose squares NumPy adds in the order of the columns."""
    from scipy.sparse import csr_array, hstack

    marked = hstack([inputs.matrix, csr_array(np.diff(inputs.matrix.indptr)[:, None] == 0)], format="csr")
    rows = np.repeat(np.arange(len(inputs)), np.diff(marked.indptr))
    marked.data /= np.maximum.reduceat(np.abs(marked.data), marked.indptr[:-1])[rows]
    marked.data /= np.sqrt(np.bincount(rows, np.square(marked.data)))[rows]
    return replace(inputs, matrix=marked)


def _as_they_are(inputs: SparseRows) -> SparseRows:
    return inputs


def _shapes(inputs: Floats) -> Floats:
    varies = np.ptp(inputs, axis=1, keepdims=True) > 0
    return _directions((inputs - inputs.mean(axis=1, keepdims=True)) * varies)


def _standardiser(train: Floats) -> Embed:
    spans, means = np.ptp(train, axis=0), train.mean(axis=0)
    if not spans.any():
        return lambda inputs: np.zeros((len(inputs), 1))

    def centred(inputs: Floats) -> Floats:
        return np.asarray((inputs - means)[:, spans > 0] / spans[spans > 0])

    spreads = centred(train).std(axis=0, ddof=1)
    return lambda inputs: centred(inputs) / spreads


def _whitener(train: Floats) -> Embed:
    """Directions in which the training rows do not vary count for nothing, as under the pseudo-inverse."""
    standardised = _standardiser(train)
    _, spreads, axes = np.linalg.svd(standardised(train), full_matrices=False)
    kept = spreads > 1e-7 * spreads[0]
    if not kept.any():
        return standardised
    scaled_axes = axes[kept] * (np.sqrt(len(train) - 1) / spreads[kept, None])
    # Not a BLAS product, whose rounding can differ between equal rows.
    return lambda inputs: np.einsum("ij,kj->ik", standardised(inputs), scaled_axes)


class VectorDistance(NamedTuple):
    between: Between
    embed: Embed = np.ascontiguousarray  # applied to each row first
    takes: Literal["any", "amounts", "bits"] = "any"
    learn: Callable[[Floats], Embed] | None = None  # from the training rows to an `embed` that replaces the above
    measures_means: bool = True  # else it only asks which values are equal, or are 0
    is_square: bool = False  # of a Euclidean distance
    embed_sparse: Callable[[SparseRows], SparseRows] | None = None  # if `between` takes sparse rows
    revision: int = 1


VECTOR_DISTANCES = {
    "euclidean": VectorDistance(euclidean, embed_sparse=_as_they_are),
    "manhattan": VectorDistance(manhattan, embed_sparse=_as_they_are),
    "cosine": VectorDistance(_half_square, _directions, is_square=True, embed_sparse=_sparse_directions),
    "mahalanobis": VectorDistance(euclidean, learn=_whitener),
    "seuclidean": VectorDistance(euclidean, learn=_standardiser),
    "correlation": VectorDistance(_half_square, _shapes, is_square=True),
    "cityblock": VectorDistance(manhattan, embed_sparse=_as_they_are),
    "chebyshev": VectorDistance(ByColumn(kinds.CHEBYSHEV)),
    "sqeuclidean": VectorDistance(ByColumn(kinds.SQUARES), is_square=True),
    "minkowski": VectorDistance(ByColumn(kinds.ROOT_OF_SQUARES)),
    "canberra": VectorDistance(ByColumn(kinds.CANBERRA)),
    "hamming": VectorDistance(ByColumn(kinds.HAMMING), measures_means=False),
    "braycurtis": VectorDistance(_bray_curtis, _amounts, "amounts"),
    "jensenshannon": VectorDistance(_jensen_shannon, _amounts, "amounts"),
    **{
        name: VectorDistance(partial(_of_bits, partial(_unshared, weight)), _zeros_marked, "bits", measures_means=False)
        for name, weight in (("jaccard", 1), ("dice", 2), ("sokalsneath", 0.5))
    },
    "rogerstanimoto": VectorDistance(partial(_of_bits, _rogers_tanimoto), takes="bits", measures_means=False),
    "yule": VectorDistance(partial(_of_bits, _yule), takes="bits", measures_means=False),
}
SPARSE_DISTANCES = tuple(name for name, distance in VECTOR_DISTANCES.items() if distance.embed_sparse)
SPARSE_DISTANCE_ADVICE = 'Set distance = "euclidean" or "cosine" or "manhattan"'
# These depend on no split, so a dataset has one matrix of them.
MATRIX_DISTANCES = {"dtw": 1, "levenshtein": 1, "precomputed": 1}  # with their revisions


def needs_dense(what: str, advice: str) -> str:
    return f"{what} needs dense inputs, and these are too large for that. {advice}"


def distance_revisions() -> dict[str, int]:
    return {name: distance.revision for name, distance in VECTOR_DISTANCES.items()} | MIXED_DISTANCES | MATRIX_DISTANCES


def objection(name: str, inputs: Inputs) -> str | None:
    """What a distance needs that these scaled inputs do not offer."""
    takes, values = VECTOR_DISTANCES[name].takes if name in VECTOR_DISTANCES else "any", stored_values(inputs)
    if takes == "amounts" and (values < 0).any():
        return "inputs that are not negative"
    if takes == "bits" and ((values != 0) & (values != 1)).any():
        return "inputs that are all 0 or 1"
    return None


def has_coordinates(name: str) -> bool:
    """Whether the distance to a new point, such as a mean of rows, has a meaning."""
    return name in VECTOR_DISTANCES and VECTOR_DISTANCES[name].measures_means


def mixed_points(name: str, train: Floats, test: Floats, categorical: Collection[int] = ()) -> Points:
    """Of columns as they were read. Those of `hvdm` must then be `taught`."""
    distance = MixedDistance.of(name, train, categorical)
    return Points(distance.points(train, True), distance.points(test), distance)


def taught(points: Points, y: Labels) -> Points:
    """With what their distance learns from the training rows' labels."""
    assert isinstance(points.between, MixedDistance)
    return points._replace(between=points.between.taught(dense(points.train), y))


def vector_points(name: str, train: Inputs, test: Inputs) -> Points:
    distance = VECTOR_DISTANCES[name]
    if isinstance(train, SparseRows) or isinstance(test, SparseRows):
        if distance.embed_sparse:
            train, test = (distance.embed_sparse(SparseRows.of(rows)) for rows in (train, test))
            return Points(train, test, distance.between, distance.embed, None, distance.is_square)
        if is_only_sparse(train) or is_only_sparse(test):
            raise Unsuited(needs_dense(f'distance = "{name}"', SPARSE_DISTANCE_ADVICE))
    # As prepared inputs are, on which the last digit of a sum depends.
    train, test = dense(train, "F"), dense(test, "F")
    embed = distance.learn(train) if distance.learn else distance.embed
    if embed is not np.ascontiguousarray:
        train, test = _embedded(embed, train, test)
    return Points(train, test, distance.between, embed if distance.measures_means else None, None, distance.is_square)


def _embedded(embed: Embed, train: Floats, test: Floats) -> list[Floats]:
    """Together, since NumPy adds up a lone row in another order."""
    n = len(train)
    points = np.empty((n + len(test), embed(train[:1]).shape[1]))
    for band in in_bands(points):
        points[band] = embed(np.concatenate([train[band], test[max(0, band.start - n) : max(0, band.stop - n)]]))
    return np.split(points, [n])


def further_points(name: str, train: Inputs, known: Points, test: Inputs) -> NDArray[Any] | SparseRows:
    """As `vector_points(name, train, test).test`, given the points of `train`."""
    distance = VECTOR_DISTANCES[name]
    if distance.learn and known.embed:
        return _embedded(known.embed, dense(train[:1], "F"), dense(test, "F"))[1]
    return vector_points(name, train[:1], test).test


@dataclass(frozen=True)
class Lookup:
    """Distances between points that are row numbers of a matrix."""

    matrix: Floats

    def __call__(self, rows: Any, columns: Any) -> Floats:
        return np.asarray(self.matrix[np.ix_(rows, columns)])

    def nearest(self, rows: Ints | None, columns: Ints, k: int, starts: Ints) -> tuple[Ints, Floats]:
        """Without `rows`, of each column among the others. Whole rows of the matrix are the fastest to read."""
        excluded, rows = (columns, columns) if rows is None else (np.full(len(rows), -1), rows)
        bands = np.array_split(np.arange(len(rows)), 1 + len(rows) * self.matrix.shape[1] // _LOOKED_UP_AT_ONCE)
        found = [kernels.nearest(self.matrix[rows[band]], columns, k, excluded[band], starts[band]) for band in bands]
        return np.concatenate([band[0] for band in found]), np.concatenate([band[1] for band in found])
