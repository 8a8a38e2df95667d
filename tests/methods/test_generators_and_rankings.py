"""kmeans, lvq, rsp3, insight and ols against literal versions of their definitions."""

from collections import Counter
from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from sweep.arrays import by_first_appearance
from sweep.chain import stages
from sweep.chain.settings import CLEAN_LABELS, Algorithm, ConfiguredLearner, ConfiguredSelector
from sweep.methods.method import TooFewRows
from sweep.methods.selectors import bins, kmeans
from sweep.methods.space import Space
from sweep.seeds import Seed
from tests import oracles
from tests.methods.learning import cache_of

DISTANCES = {"euclidean": "euclidean", "manhattan": "cityblock"}
quick = settings(max_examples=60)


def stage_of(name, count, n, **params):
    algorithm = Algorithm(name, ConfiguredLearner("dummy", {}), ConfiguredSelector(name, params))
    return stages.selection(algorithm, CLEAN_LABELS, count / n, n)


def select(name, inputs, y, count=None, distance="euclidean", **params):
    """The prototypes' inputs, labels and rows."""
    prototypes = cache_of(Space(inputs, inputs[:0], distance), y)[stage_of(name, count or len(y), len(y), **params)]
    return prototypes.inputs, prototypes.labels(y[None])[0], prototypes.rows.tolist()


@st.composite
def labelled(draw, whole=None, least=1):
    """Inputs, classes, a number of prototypes and a generator."""
    inputs, _, rows, rng = draw(oracles.splits(whole, least=least))
    return inputs, by_first_appearance(rng.integers(0, draw(st.integers(1, 3)), len(inputs)))[0], len(rows), rng


@quick
@given(labelled(), st.sampled_from([1, 2, 30]), st.sampled_from(["good", "relative", "xi"]))
def test_insight_keeps_the_highest_scores_and_the_drawn_order_breaks_ties(case, k, score):
    inputs, y, count, _ = case
    distances, n = cdist(inputs, inputs), len(y)
    lists = [oracles.neighbours(distances[i], k, leave_out=i) for i in range(n)]
    good, bad = (
        [sum(j in lists[i] and (y[i] == y[j]) == agrees for i in range(n)) for j in range(n)]
        for agrees in (True, False)
    )
    merit = [
        {"good": g, "relative": Fraction(g, g + b + 1), "xi": g - 2 * b}[score] for g, b in zip(good, bad, strict=True)
    ]
    draws = Seed((0, "selection", "insight")).rng().random(n)
    expected = sorted(range(n), key=lambda j: (-merit[j], draws[j]))[:count]
    assert select("insight", inputs, y, count, k=k, merit=score)[2] == sorted(expected)


def greedy_least_squares(design, targets, count):
    """Refits for every candidate. Stops where rounding would decide."""
    picked = []

    def error(columns):
        basis = np.column_stack([np.ones(len(design)), design[:, columns]])
        return np.square(targets - basis @ np.linalg.lstsq(basis, targets)[0]).sum(), np.linalg.cond(basis)

    while len(picked) < count and error(picked)[0] > 1e-6:
        errors = {j: error([*picked, j]) for j in range(len(design)) if j not in picked}
        usable = {j: value for j, (value, condition) in errors.items() if condition < 1e4}
        if not usable or any(1e4 <= condition < 1e12 for _, condition in errors.values()):
            break
        picked.append(min(j for j, value in usable.items() if value <= min(usable.values()) + 1e-11))
    return picked


@quick
@given(labelled(least=3), st.booleans(), st.sampled_from([{}, {"c": 0.3}, {"kernel": "gaussian", "c": 0.5}]))
def test_ols_picks_what_refitting_for_every_candidate_picks(case, numbers, params):
    inputs, y, count, rng = case
    y = rng.normal(size=len(y)) if numbers else y
    targets = y if numbers else np.eye(y.max() + 1)[y]
    expected = greedy_least_squares(oracles.radial_basis(inputs, inputs, **params), targets, min(count, len(y) - 2))
    for length in range(1, len(expected) + 1):
        assert select("ols", inputs, y, length, **params)[2] == sorted(expected[:length])


def test_ols_stays_exact_where_the_columns_are_nearly_dependent():
    rng = np.random.default_rng(0)
    inputs, y = rng.random((60, 1)), rng.normal(size=60)
    rests = oracles.radial_basis(inputs, inputs, "gaussian", 0.3).astype(np.longdouble)
    floors, picked = 1e-12 * np.square(rests).sum(axis=0), []
    rests -= rests.mean(axis=0)
    while (usable := (norms := np.square(rests).sum(axis=0)) > floors).any():
        picked.append(max(np.flatnonzero(usable), key=lambda j: (y @ rests[:, j]) ** 2 / norms[j]))
        rests -= np.outer(rests[:, picked[-1]], rests[:, picked[-1]] @ rests) / norms[picked[-1]]
    assert 6 < len(picked) < 15
    assert select("ols", inputs, y, len(picked), kernel="gaussian", c=0.3)[2] == sorted(picked)


def test_ols_fills_in_row_order_once_only_duplicates_are_left():
    inputs, y = np.array([[0.0], [0], [0], [5], [5]]), np.array([0, 0, 0, 1, 1])
    assert select("ols", inputs, y, 3)[2] == [0, 1, 2]


@pytest.mark.parametrize("name", ["ols", "insight"])
def test_one_ranking_serves_every_ratio_in_any_order(name, monkeypatch):
    rng = np.random.default_rng(0)
    inputs, y, calls = rng.normal(size=(40, 3)), rng.integers(0, 2, 40), []
    alone = [select(name, inputs, y, count)[2] for count in (4, 30, 12)]
    wanted = [stage_of(name, count, 40) for count in (4, 30, 12)]
    unannounced, cache = (cache_of(Space(inputs, inputs[:0]), y) for _ in range(2))
    assert [unannounced[stage].rows.tolist() for stage in wanted] == alone
    compute = stages.RankingStage.compute
    monkeypatch.setattr(stages.RankingStage, "compute", lambda *args: calls.append(1) or compute(*args))
    cache.expect(wanted)
    assert [cache[stage].rows.tolist() for stage in wanted] == alone and len(calls) == 1


@pytest.mark.parametrize(
    ("total", "sizes", "most", "expected"),
    [
        (3, [90, 9, 1], [90, 9, 1], [1, 1, 1]),
        (13, [55, 27, 18], [55, 27, 18], [6, 4, 3]),  # the quotas of 10 are 5.5, 2.7 and 1.8
        (3, [5, 5], [5, 5], [2, 1]),
        (10, [80, 10, 10], [2, 10, 10], [2, 4, 4]),
        (9, [5, 4], [2, 3], [2, 3]),
    ],
)
def test_centres_are_shared_by_largest_remainders(total, sizes, most, expected):
    assert kmeans.apportioned(total, np.array(sizes), np.array(most)).tolist() == expected


@quick
@given(labelled(whole=False), st.booleans())
def test_kmeans_ends_where_each_centre_is_the_mean_of_its_nearest_rows(case, numbers):
    inputs, classes, count, rng = case
    y, groups = (rng.normal(size=len(classes)), classes * 0) if numbers else (classes, classes)
    assume(count < len(y))  # else all rows are kept as they are
    if count <= groups.max():
        with pytest.raises(TooFewRows, match="below the number of classes"):
            select("kmeans", inputs, y, count)
        return
    centres, labels, _ = select("kmeans", inputs, y, count)
    assert len(centres) == min(count, len(np.unique(np.column_stack([inputs, groups]), axis=0)))
    for group in set(groups):
        rows, of_group = np.flatnonzero(groups == group), np.flatnonzero(numbers | (labels == group))
        nearest = of_group[cdist(inputs[rows], centres[of_group]).argmin(axis=1)]
        for centre in of_group:
            assert_allclose(centres[centre], inputs[rows[nearest == centre]].mean(axis=0), atol=1e-12)
            assert_allclose(labels[centre], y[rows[nearest == centre]].mean(), atol=1e-12)


@pytest.mark.parametrize("distance", ["euclidean", "cosine", "manhattan"])
@pytest.mark.parametrize("levels", [5, 10**6])  # few give ties and duplicates
def test_searching_only_the_centres_that_moved_changes_nothing(distance, levels, monkeypatch):
    inputs = np.random.default_rng(0).integers(levels, size=(600, 4)).astype(float)
    space, results, n_pairs, search = Space(inputs, inputs[:0], distance), [], [], Space.nearest_point

    def counted(self, rows, centres):
        n_pairs[-1] += len(rows) * len(centres)
        return search(self, rows, centres)

    monkeypatch.setattr(Space, "nearest_point", counted)
    for few_pairs in (np.inf, 0):
        monkeypatch.setattr(kmeans, "_FEW_PAIRS", few_pairs)
        n_pairs.append(0)
        found = [kmeans.lloyd(space, np.arange(600), 100, np.random.default_rng(seed)) for seed in range(4)]
        results.append(np.concatenate([part.ravel() for pair in found for part in pair]))
    assert_array_equal(*results)
    assert n_pairs[1] < 0.7 * n_pairs[0]


def test_kmeans_seeds_are_drawn_by_squared_distance():
    space, rng = Space(np.array([[0.0], [1], [3]]), np.empty((0, 1))), np.random.default_rng(0)
    pairs = Counter(tuple(kmeans._seeds(space, np.arange(3), 2, rng)) for _ in range(3000))
    expected = {(0, 1): 1 / 10, (0, 2): 9 / 10, (1, 0): 1 / 5, (1, 2): 4 / 5, (2, 0): 9 / 13, (2, 1): 4 / 13}
    assert {pair: n / 1000 for pair, n in pairs.items()} == pytest.approx(expected, abs=0.07)


def test_an_empty_cluster_takes_the_farthest_row_that_is_not_alone():
    assert kmeans._without_empty(np.array([0, 0, 0, 2]), np.array([1.0, 3, 2, 9]), 3).tolist() == [0, 1, 0, 2]


@settings(max_examples=40)
@given(labelled(whole=False, least=4), st.sampled_from(["euclidean", "manhattan", "seuclidean"]))
def test_lvq_moves_the_nearest_prototype_for_each_row_in_turn(case, distance):
    inputs, y, count, _ = case
    count, n = max(min(count, len(y) - 1), y.max() + 1), len(y)
    points, labels, _ = select("lvq", inputs, y, count, distance, passes=0)
    rng = Seed((0, "selection", "lvq", int(count))).rng()
    rng.random(len(points))  # the draws of k-means
    options = {"V": inputs.var(axis=0) + 1e-300} if distance == "seuclidean" else {}
    for step, row in enumerate(np.concatenate([np.argsort(rng.random(n)) for _ in range(3)])):
        nearest = cdist(inputs[[row]], points, DISTANCES.get(distance, distance), **options).round(11).argmin()
        sign = 1 if labels[nearest] == y[row] else -1
        points[nearest] += sign * 0.2 * (1 - step / (3 * n)) * (inputs[row] - points[nearest])
    assert_allclose(select("lvq", inputs, y, count, distance, passes=3, learning_rate=0.2)[0], points, atol=1e-12)


def rsp3_groups(distances, y, rows):
    if len(set(y[rows])) == 1 or not distances[np.ix_(rows, rows)].any():
        return [rows]
    first, second = max(combinations(rows, 2), key=lambda pair: distances[pair])
    near_first = [row for row in rows if distances[row, first] <= distances[row, second]]
    others = [row for row in rows if row not in near_first]
    return sorted(rsp3_groups(distances, y, near_first) + rsp3_groups(distances, y, others))


@quick
@given(labelled(), st.sampled_from(list(DISTANCES)))
def test_rsp3_gives_the_mean_and_majority_of_each_group(case, distance):
    inputs, y, *_ = case
    groups = rsp3_groups(cdist(inputs, inputs, DISTANCES[distance]).round(11), y, list(range(len(y))))
    points, labels, _ = select("rsp3", inputs, y, distance=distance)
    assert_allclose(points, [inputs[rows].mean(axis=0) for rows in groups], atol=1e-12)
    assert labels.tolist() == [Counter(y[rows]).most_common(1)[0][0] for rows in groups]


@pytest.mark.parametrize("unit", [1, 0.1, 1e-8, 3e7])
def test_bins_are_equally_wide_in_any_unit(unit):
    assert bins.binned((np.arange(11) + 3.0) * unit, 5).tolist() == [0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 4]
    assert bins.binned(np.full(2, unit * 1.0), 5).tolist() == [0, 0]


def test_with_bins_a_selector_keeps_numbers_as_labels():
    inputs, y = np.array([[0.0], [1], [10], [12]]), np.array([1.0, 2, 8, 11])
    points, labels, _ = select("rsp3", inputs, y, bins=2)
    assert (points.ravel().tolist(), labels.tolist()) == ([0.5, 11], [1.5, 9.5])
    assert_array_equal(select("insight", inputs, y, 2, bins=2)[2], select("insight", inputs, (y > 6) * 1, 2)[2])
