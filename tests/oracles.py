"""Slow, literal versions of the formulas, sharing no code with the package."""

from collections import Counter
from fractions import Fraction

import numpy as np
from hypothesis import strategies as st
from scipy.spatial.distance import cdist


def owners(distances, medoids):
    return [
        row if row in medoids else min(medoids, key=lambda medoid: (distances[row, medoid], medoid))
        for row in range(len(distances))
    ]


def loss(distances, medoids):
    return distances[:, list(medoids)].min(axis=1).sum()


def impurity(distances, y, medoids):
    """Exact, as a fraction."""
    owner = np.array(owners(distances, medoids))
    clusters = [y[owner == medoid] for medoid in medoids]
    if y.dtype.kind != "f":
        return Fraction(sum(len(c) - max(Counter(c).values()) for c in clusters), len(y))

    def squares(values):
        exact = [Fraction(value) for value in values]
        return sum((value - sum(exact) / len(exact)) ** 2 for value in exact)

    return sum(map(squares, clusters)) / (squares(y) or 1)


def swaps(n, medoids):
    for candidate in set(range(n)) - set(medoids):
        for leaving in medoids:
            yield sorted({*medoids, candidate} - {leaving})


def eager_search(n, start, objective):
    medoids, candidate, idle = sorted(start), 0, 0
    while idle < n:
        idle += 1
        if candidate not in medoids:
            best = min((sorted({*medoids, candidate} - {leaving}) for leaving in medoids), key=objective)
            if objective(best) < objective(medoids):
                medoids, idle = best, 0
        candidate = (candidate + 1) % n
    return medoids


def neighbours(distances, k, leave_out=None, places=None):
    """Ties go by the rows' places, and for a training row, which leaves itself out, from its own place on."""
    n = len(distances)
    places = range(n) if places is None else places
    start = 0 if leave_out is None else places[leave_out]
    return [j for j in sorted(range(n), key=lambda j: (distances[j], (places[j] - start) % n)) if j != leave_out][:k]


@st.composite
def problems(draw, whole=None, most=18):
    """Distances, labels and a start. Whole-number points abound in ties and duplicates."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n, width = draw(st.integers(1, most)), draw(st.integers(1, 3))
    whole = draw(st.booleans()) if whole is None else whole
    if whole:
        points = rng.integers(0, draw(st.integers(1, 6)), (n, width))
        distances = cdist(points, points, "cityblock")
    else:
        points = rng.normal(size=(n, width))[rng.integers(0, n, n)]
        distances = cdist(points, points)
    y = draw(st.sampled_from([rng.integers(0, 3, n), rng.integers(0, 3, n) * 1.0, rng.normal(size=n)]))
    n_medoids = draw(st.sampled_from([1, n, *rng.integers(1, n + 1, 6)]))
    return distances, y, rng.permutation(n)[:n_medoids]


def occurrences(distances, k):
    lists = [neighbours(row, k, leave_out=i) for i, row in enumerate(distances)]
    return [sum(j in found for found in lists) for j in range(len(distances))]


def knn(distances, y, k, by_distance):
    """One row's prediction, in exact arithmetic."""
    near = neighbours(distances, k)
    if by_distance and distances[near[0]] == 0:
        weights = {j: Fraction(1) for j in near if distances[j] == 0}
    else:
        weights = {j: 1 / Fraction(distances[j] if by_distance else 1) for j in near}
    if y.dtype.kind == "f":
        return float(sum(weight * Fraction(y[j]) for j, weight in weights.items()) / sum(weights.values()))
    return max(y[near], key=lambda label: sum(weight for j, weight in weights.items() if y[j] == label))


def radial_basis(rows, centres, kernel="multiquadric", c=0.0, bias=False):
    squares = cdist(rows, centres, "sqeuclidean")
    values = np.exp(-squares / (2 * c**2)) if kernel == "gaussian" else np.sqrt(squares + c**2)
    return np.hstack([values, np.ones((len(rows), int(bias)))])


def pinv(matrix):
    """With the usual cut-off, max(n, K) · eps: NumPy's default of 1e-15 can keep values that are only rounding."""
    return np.linalg.pinv(matrix, rtol=None)


def weighted_draws(weights, count, rng):
    left, drawn = dict(enumerate(weights)), []
    for _ in range(count):
        ticket = rng.random() * sum(left.values())
        for row, weight in left.items():
            ticket -= weight
            if ticket < 0:
                drawn.append(row)
                break
        del left[drawn[-1]]
    return drawn


@st.composite
def splits(draw, whole=None, widest=4, least=1):
    """Training inputs, test inputs, prototypes and a generator. Rows repeat within and across the two sets."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n, width = draw(st.integers(least, 24)), draw(st.integers(1, widest))
    whole = draw(st.booleans()) if whole is None else whole
    points = rng.integers(0, 5, (n + 6, width)) * 1.0 if whole else rng.normal(size=(n + 6, width))
    if draw(st.booleans()):
        points = points[rng.integers(0, n + 6, n + 6)]
    n_prototypes = draw(st.sampled_from([*rng.integers(1, n + 1, 4), 1, n]))
    return points[:n], points[n:], np.sort(rng.permutation(n)[:n_prototypes]), rng
