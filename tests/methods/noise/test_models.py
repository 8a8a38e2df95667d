"""The noise models beside literal versions of their definitions, on splits of small datasets."""

import math
from collections import Counter
from fractions import Fraction
from itertools import pairwise, permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from sweep.chain import stages
from sweep.chain.cache import StageCache
from sweep.chain.settings import ConfiguredNoise, Noise
from sweep.data.dataset import Dataset
from sweep.methods.method import TooFewRows
from sweep.methods.noise import NOISE_MODELS
from sweep.seeds import Seed, tie_places
from sweep.trial.block import SplitRows
from tests import oracles

RATES = [0, 0.1, 0.25, 0.5, 0.7, 1]
LEVEL = 1e-3
quick = settings(max_examples=30, derandomize=True)
words = st.text("abcd", min_size=1, max_size=14)  # a training set, with a letter for each row's class


def dataset(labels, inputs=None, classes="", categories=None, distance="euclidean"):
    """Text stands for classes, a letter for each row. `classes` adds some that no row has."""
    classes = tuple(sorted({*labels, *classes})) if isinstance(labels, str) else ()
    return Dataset(
        name="d",
        inputs=np.array(np.arange(len(labels)) if inputs is None else inputs, float).reshape(len(labels), -1),
        categories=categories or {},
        target=np.array([classes.index(label) for label in labels]) if classes else np.array(labels, float),
        classes=classes,
        source_rows=np.arange(len(labels)),
        scale="none",
        distance=distance,
    )


def noisy(data, name, rate, seed=0, **params):
    """All rows are training rows."""
    split = SplitRows(data, np.arange(data.n_rows), np.arange(1), Seed((seed,))).split_data()
    found = StageCache(split)[stages.diagnostics(Noise(name, ConfiguredNoise(name, params), rate), 1).noise]
    return found._replace(y=split.classes.to_dataset(found.y))


def letters(data, name, rate, seed=0, **params):
    return "".join(data.classes[code] for code in noisy(data, name, rate, seed, **params).y)


def assert_exact_and_nested(clean, by_rate):
    assert [(values != clean).sum() for values in by_rate] == [round(rate * len(clean)) for rate in RATES]
    for lower, higher in pairwise(by_rate):
        assert_array_equal(higher[lower != clean], lower[lower != clean])


def test_each_control_is_a_model_of_that_task_which_has_no_control_itself():
    controls = {name: dict(model.control) for name, model in NOISE_MODELS.items() if model.control}
    assert NOISE_MODELS.keys() - controls.keys() == {"none", "uniform", "gaussian"}
    for name, by_task in controls.items():
        assert set(by_task) == set(NOISE_MODELS[name].tasks)
        for task, control in by_task.items():
            assert task in NOISE_MODELS[control].tasks and control not in controls
            assert (control == "none") == NOISE_MODELS[name].changes_inputs


@quick
@given(words, st.integers(0, 999), st.sampled_from(["pair", "transition", "boundary", "uniform rows", "outlier"]))
def test_the_count_is_exact_and_a_higher_rate_only_adds_changes(labels, seed, form):
    labels = labels + "abcd"
    weights = {"a": {"b": 1e-15}, "b": {"a": 1e15, "d": 1.0}, "c": {"a": 2.0}, "d": {"c": 1.0, "b": 3.0}}
    forms = {"transition": ("transition", {"weights": weights}), "uniform rows": ("boundary", {"rows": "uniform"})}
    name, params = forms.get(form, (form, {}))
    inputs = np.random.default_rng(seed).integers(0, 4, len(labels))
    data = dataset(list(map(ord, labels)) if name == "outlier" else labels, inputs)
    assert_exact_and_nested(data.target, [noisy(data, name, rate, seed, **params).y for rate in RATES])


@pytest.mark.parametrize("first_rows", ["".join(order) for order in permutations("abc")])
def test_classes_are_the_files_in_whatever_order_they_appear(first_rows):
    labels = first_rows + "cabbac"
    data = dataset(labels)
    assert letters(data, "pair", 1) == labels.translate(str.maketrans("abc", "bca"))
    assert letters(data, "pair", 1, order=["a", "c", "b"]) == labels.translate(str.maketrans("acb", "cba"))
    assert letters(data, "pair", 2 / 3, order=["b", "c"]) == labels.translate(str.maketrans("bc", "cb"))
    assert letters(data, "transition", 1 / 3, weights={"c": {"a": 5.0}}) == labels.replace("c", "a")


@pytest.mark.parametrize("names", ["".join(order) for order in permutations("abc")])
def test_renaming_the_classes_renames_the_noise(names):
    def outcome(a, b, c):
        weights = {a: {b: 1.0, c: 2.0}, b: {a: 1.0, c: 1.0}}
        return letters(dataset((a + c + b + b) * 10), "transition", 0.6, weights=weights)

    assert outcome(*names) == outcome(*"abc").translate(str.maketrans("abc", names))


def test_equal_weights_give_a_row_the_class_that_uniform_gives_it():
    data, weights = dataset("cadb" * 20), {old: {new: 2.0 for new in "abcd" if new != old} for old in "abcd"}
    assert letters(data, "transition", 1, weights=weights) == letters(data, "uniform", 1)


def test_transitions_are_as_frequent_as_in_successive_weighted_draws():
    labels, weights = "abacb", {"a": {"b": 1.0, "c": 3.0}, "b": {"c": 1.0}}
    chances, sums = Counter(), [sum(weights.get(label, {}).values()) for label in labels]
    for i, j in permutations([0, 1, 2, 4], 2):
        for first, first_weight in weights[labels[i]].items():
            for second, second_weight in weights[labels[j]].items():
                outcome = "".join({i: first, j: second}.get(row, label) for row, label in enumerate(labels))
                chances[outcome] += first_weight / sum(sums) * second_weight / (sum(sums) - sums[i])
    data = dataset(labels)
    found = Counter(letters(data, "transition", 0.4, seed, weights=weights) for seed in range(800))
    assert found.keys() <= chances.keys()
    assert stats.chisquare([found[key] for key in chances], [800 * p for p in chances.values()]).pvalue > LEVEL


@pytest.mark.parametrize(("name", "params"), [("pair", {}), ("boundary", {"rows": "uniform"}), ("outlier", {})])
def test_every_row_is_hit_equally_often(name, params):
    data = dataset([0, 1, 1, 2, 50, 3] if name == "outlier" else "aaabca", [0, 1, 2, 3, 9, 30])
    counts = np.bincount([noisy(data, name, 1 / 6, seed, **params).hit.item() for seed in range(240)], minlength=6)
    assert stats.chisquare(counts).pvalue > LEVEL


def test_a_class_without_training_rows_is_never_replaced_by_another():
    data = dataset("acac", classes="b")
    for name, params in [("pair", {}), ("transition", {"weights": {"a": {"b": 1.0, "c": 9.0}}})]:
        with pytest.raises(TooFewRows, match="to the class 'b', which no training row has"):
            noisy(data, name, 0.25, **params)
        assert letters(data, name, 0, **params) == "acac"
    assert letters(data, "transition", 0.5, weights={"b": {"a": 1.0}, "a": {"c": 1.0}}) == "cccc"
    with pytest.raises(TooFewRows, match="too few to reach the rate"):
        noisy(data, "transition", 0.75, weights={"b": {"a": 1.0}, "a": {"c": 1.0}})


def literal_boundary(points, labels, n_hit, seed=0):
    """In exact arithmetic. Squared ratios rank as the ratios do."""
    ratios, enemy_class, places = [], [], tie_places(len(points), Seed((seed,)))
    for i, point in enumerate(points):
        squares = [(sum((Fraction(a) - Fraction(b)) ** 2 for a, b in zip(point, other, strict=True)), j)
                   for j, other in enumerate(points) if j != i]  # fmt: skip
        friends = [square for square, j in squares if labels[j] == labels[i]]
        turns = (places - places[i]) % len(points)
        to_enemy, _, enemy = min((square, turns[j], j) for square, j in squares if labels[j] != labels[i])
        if friends and min(friends) == to_enemy:
            ratios.append(1)
        else:
            ratios.append(min(friends) / to_enemy if friends and to_enemy else math.inf)
        enemy_class.append(labels[enemy])
    hit = sorted(range(len(points)), key=lambda i: (-ratios[i], places[i]))[:n_hit]
    return "".join(enemy_class[i] if i in hit else labels[i] for i in range(len(points)))


@quick
@given(oracles.splits(least=2), st.integers(2, 4))
def test_boundary_equals_its_literal_version(split, n_classes):
    points, _, _, rng = split
    labels = "".join("abcd"[row % n_classes] for row in rng.permutation(len(points)))
    data, rate = dataset(labels, points), rng.random()
    assert letters(data, "boundary", rate, seed=1) == literal_boundary(points, labels, round(rate * len(points)), 1)
    assert letters(data, "boundary", 1, rows="uniform") == literal_boundary(points, labels, len(points))


def test_rounding_does_not_order_equal_ratios_at_the_boundary():
    # Rows 0, 3, 6 and 9 each have a friend at one step and an enemy at three.
    points = [start + step * n for start, step in [(0, 0.1), (10, 0.7), (20, 0.3), (30, 0.9)] for n in (0, -1, 3)]
    hit = [set(noisy(dataset("aab" * 4, points), "boundary", n / 12).hit) for n in range(4, 9)]
    by_place = sorted([0, 3, 6, 9], key=tie_places(12, Seed((0,))).__getitem__)
    assert [larger - smaller for smaller, larger in pairwise(hit)] == [{row} for row in by_place]


@pytest.mark.parametrize(
    ("name", "labels"), [("boundary", "a"), ("boundary", "aaa"), ("outlier", [0.1]), ("outlier", [0.1] * 3)]
)
def test_labels_that_cannot_change_stay(name, labels):
    assert not len(noisy(dataset(labels), name, 1).hit)


def test_outliers_are_uniform_over_the_range_of_the_training_labels():
    found = noisy(dataset([-3, 7, *[0] * 998]), "outlier", 1).y
    assert found.min() >= -3 and found.max() <= 7
    assert stats.kstest(found, "uniform", (-3, 10)).pvalue > LEVEL


@quick
@given(st.integers(1, 20), st.integers(0, 999), st.sampled_from(["uniform", "normal"]))
def test_each_input_is_hit_exactly_and_gaps_stay(n, seed, draw):
    rng = np.random.default_rng(seed)
    inputs = np.column_stack([rng.normal(size=n), rng.choice([0, 2, 3], n), np.full(n, 0.1), np.full(n, np.nan)])
    inputs[rng.random(inputs.shape) < 0.2] = np.nan
    data = dataset(rng.random(n), inputs, categories={1: tuple("wxyz")})
    found = [noisy(data, "attribute", rate, seed, draw=draw) for rate in RATES]
    assert_array_equal(data.inputs, inputs)
    for i, column in enumerate(inputs.T):
        known = ~np.isnan(column)
        if len(set(column[known])) > 1:
            assert_exact_and_nested(column[known], [result.inputs[known, i] for result in found])
        else:
            assert_array_equal(found[-1].inputs[:, i], column)
    for result in found:
        assert_array_equal(result.y, data.target)
        assert_array_equal(np.isnan(result.inputs), np.isnan(inputs))
        assert set(np.nan_to_num(result.inputs[:, 1], nan=-1)) <= set(np.nan_to_num(inputs[:, 1], nan=-1))
        assert_array_equal(result.hit, np.flatnonzero((abs(result.inputs - inputs) > 0).any(axis=1)))


def test_inputs_are_redrawn_as_defined_and_each_by_itself():
    numbers, codes = np.array([-3, 7, *[0] * 998]), np.repeat([3, 0, 1], [900, 90, 10])
    data = dataset(numbers, np.column_stack([numbers, numbers, codes]), categories={2: tuple("wxyz")})
    redrawn = noisy(data, "attribute", 1).inputs
    errors = noisy(data, "attribute", 1, draw="normal").inputs - data.inputs
    assert stats.kstest(redrawn[:, :2].ravel(), "uniform", (-3, 10)).pvalue > LEVEL
    assert stats.kstest(errors[:, :2].ravel(), stats.norm(0, 0.2 * 10).cdf).pvalue > LEVEL
    assert abs(np.corrcoef(redrawn[:, 0], redrawn[:, 1])[0, 1]) < 0.1
    assert_allclose((noisy(data, "attribute", 1, draw="normal", c=0.6).inputs - data.inputs)[:, :2], 3 * errors[:, :2])
    assert set(redrawn[:900, 2]) == {0, 1} and stats.binomtest(int(redrawn[:900, 2].sum()), 900).pvalue > LEVEL
    assert len(noisy(data, "attribute", 0.2).hit) / 1000 == pytest.approx(1 - 0.8**3, abs=0.04)


@pytest.mark.parametrize("distance", ["jaccard", "yule", "hamming"])
@pytest.mark.parametrize("draw", ["uniform", "normal"])
def test_bits_are_flipped(distance, draw):
    bits = np.array([[0, 1], [1, 1], [1, 0], [0, 0]])
    assert_array_equal(noisy(dataset("abab", bits, distance=distance), "attribute", 1, draw=draw).inputs, 1 - bits)


def test_test_rows_are_untouched_and_sway_no_draw():
    def space(test_rows):
        data = dataset("ababab", [[0, 0], [1, 1], [2, 0], [3, 1], *test_rows], categories={1: tuple("xyz")})
        split = SplitRows(data, np.arange(4), np.arange(4, 6), Seed((0,))).split_data()
        noise = Noise("attribute", ConfiguredNoise("attribute", {}), 1)
        return StageCache(split)[stages.diagnostics(noise, 1).graph.selection.space]

    near, far = space([[1, 0], [2, 1]]), space([[-50, 2], [90, 2]])
    assert_array_equal(near.train_inputs, far.train_inputs)
    assert (near.train_inputs[:, 0] % 1 > 0).all()
    assert far.test_inputs.tolist() == [[-50, 0, 0], [90, 0, 0]]
