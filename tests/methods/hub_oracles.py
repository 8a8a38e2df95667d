"""The hubness formulas, row by row as the papers state them, sharing no code with the package."""

import math
from fractions import Fraction
from statistics import mean, pvariance

from scipy import stats

from tests.oracles import neighbours

REGRESSORS = ["ecknn", "ewknn", "ewcknn"]
CLASSIFIERS = ["hwknn", "hfnn", "nhbnn", "hiknn"]


def reverse_neighbours(distances, k):
    lists = [neighbours(row, k, leave_out=z) for z, row in enumerate(distances)]
    return [[z for z, found in enumerate(lists) if x in found] for x in range(len(lists))]


def errors(reverse, y):
    """By row: for numbers only the rows that occur, for classes BN_k of all."""
    if y.dtype.kind != "f":
        return {x: Fraction(sum(int(y[z] != y[x]) for z in own)) for x, own in enumerate(reverse)}
    return {x: mean(abs(Fraction(y[z]) - Fraction(y[x])) for z in own) for x, own in enumerate(reverse) if own}


def standardised(values):
    centre, sd = mean(values.values()), math.sqrt(pvariance(values.values()))
    return {x: float(value - centre) / sd if sd else 0.0 for x, value in values.items()}


def regress(name, distances, to_train, y, k):
    """A prediction for each row of `to_train`."""
    reverse = reverse_neighbours(distances, k)
    corrected = [mean(y[own].tolist()) if own else y[x] for x, own in enumerate(reverse)]
    if name == "ecknn":
        return [mean(corrected[x] for x in neighbours(row, k)) for row in to_train]
    h, labels = standardised(errors(reverse, y)), y if name == "ewknn" else corrected
    nearest = [[x for x in neighbours(row, len(y)) if reverse[x]][:k] for row in to_train]
    return [sum(math.exp(-h[x]) * labels[x] for x in near) / sum(math.exp(-h[x]) for x in near) for near in nearest]


def classify(name, distances, to_train, y, k, n_classes):
    """For each row of `to_train`, the class and every class's share of the scores."""
    n, reverse = len(y), reverse_neighbours(distances, k)
    z = standardised(errors(reverse, y))
    total = [len(own) + 1 for own in reverse]
    information = [math.log2(n / count) for count in total]

    def of_class(x, c):
        return sum(int(y[member] == c) for member in [*reverse[x], x])

    def score(row, c):
        near = neighbours(row, k)
        if name == "hwknn":
            return sum(math.exp(-z[x]) for x in near if y[x] == c)
        if name == "hfnn":
            return sum((of_class(x, c) + 0.001) / (total[x] + n_classes * 0.001) for x in near)
        if name == "nhbnn":
            size, smoothing = int((y == c).sum()), Fraction(1, 2 * n_classes)
            return Fraction(size, n) * math.prod(
                (of_class(x, c) + smoothing) / (k * size + n * smoothing) for x in near
            )
        result = 0.0
        for x in [x for x in near if row[x] == 0] or near:
            alpha = (information[x] - min(information)) / (math.log2(n) - min(information))
            vote = alpha * (y[x] == c) + (1 - alpha) * of_class(x, c) / total[x]
            result += information[x] * vote / (row[x] ** 2 or 1)
        return result

    classes, shares = [], []
    for row in to_train:
        scores = [score(row, c) for c in range(n_classes)]
        best = [c for c in range(n_classes) if math.isclose(scores[c], max(scores), rel_tol=1e-12)]
        classes.append(next((y[x] for x in neighbours(row, k) if y[x] in best), best[0]))
        shares.append([float(own / sum(scores)) if any(scores) else 1 / n_classes for own in scores])
    return classes, shares


def bad_hubs(distances, y, k):
    reverse = reverse_neighbours(distances, k)
    return [x for x, h in standardised(errors(reverse, y)).items() if h > 0 and len(reverse[x]) > 2 * k]


def diagnostics(distances, y, k):
    n, counts = len(y), [len(own) for own in reverse_neighbours(distances, k)]
    return {
        "hubness_skewness": stats.skew(counts) if len(set(counts)) > 1 else 0,
        "robin_hood": sum(abs(count - k) for count in counts) / 2 / sum(counts),
        "hub_share": sum(count > 2 * k for count in counts) / n,
        "antihub_share": counts.count(0) / n,
        "bad_hub_share": len(bad_hubs(distances, y, k)) / n,
        "duplicate_share": sum(0 in distances[x, :x] for x in range(n)) / n,
    }
