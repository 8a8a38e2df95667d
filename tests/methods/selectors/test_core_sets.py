"""`kcenter`, `herding` and `per_class`, against their definitions."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from sweep.estimators import HerdingSampler, KCenterSampler, PAMSampler, RandomSampler
from sweep.methods.selectors import herding, kcenter
from sweep.methods.selectors.base import SelectorRequest
from sweep.methods.selectors.per_class import budgets
from sweep.methods.space import Space
from sweep.seeds import Seed
from tests.methods.selectors.selecting import select, space_of


def ranked(module, X, k, distance="euclidean"):
    space = Space(X, X[:0], distance, Seed((3,)))
    return module.rank(SelectorRequest(space, np.empty(0), k, Seed((0,)).rng())).tolist(), space.tie_order.tolist()


@pytest.mark.parametrize(("n", "distance"), [(9, "euclidean"), (700, "euclidean"), (700, "cityblock")])
@pytest.mark.parametrize("n_values", [4, 1000])
def test_kcenter_adds_the_farthest_row_and_ties_go_by_the_seeded_order(n, distance, n_values):
    X = np.random.default_rng(0).integers(n_values, size=(n, 3)).astype(float)
    found, left = ranked(kcenter, X, n, distance)
    distances, reach = cdist(X, X, distance), np.full(n, np.inf)
    for place, row in enumerate(found):
        assert place == 0 or row == left[reach[left].argmax()]
        left.remove(row)
        reach = np.minimum(reach, distances[row])
    assert not left


@pytest.mark.parametrize("n_values", [3, 1000])
def test_herding_brings_the_mean_nearest_and_ties_go_by_the_seeded_order(n_values):
    X = np.random.default_rng(0).integers(n_values, size=(60, 3))
    (found, left), chosen = ranked(herding, X.astype(float), 60), []
    while left:
        chosen.append(
            min(left, key=lambda row: np.square(60 * X[[*chosen, row]].sum(0) - (len(chosen) + 1) * X.sum(0)).sum())
        )
        left.remove(chosen[-1])
    assert found == chosen


@pytest.mark.parametrize("name", ["kcenter", "herding"])
def test_a_smaller_ratio_keeps_some_of_a_larger_ones_rows(name):
    space = space_of(np.random.default_rng(0).normal(size=(50, 2)))
    few, many = (select(name, space, np.zeros(50, int), ratio=ratio) for ratio in (0.2, 0.5))
    assert len(few) == 10 and set(few) < set(many)


@pytest.mark.parametrize(
    ("sizes", "total", "equal", "expected"),
    [
        ([47, 36, 17], 10, False, [5, 3, 2]),
        ([96, 2, 2], 10, False, [8, 1, 1]),
        ([60, 30, 10], 2, False, [1, 1, 0]),
        ([60, 30, 10], 3, False, [1, 1, 1]),
        ([50, 30, 20], 10, True, [4, 3, 3]),
        ([90, 8, 2], 21, True, [11, 8, 2]),
        ([5, 5, 5], 2, True, [1, 1, 0]),
        ([1, 1], 2, True, [1, 1]),
    ],
)
def test_budgets(sizes, total, equal, expected):
    assert budgets(np.array(sizes), total, equal).tolist() == expected


@pytest.mark.parametrize("sampler", [RandomSampler, PAMSampler, KCenterSampler, HerdingSampler])
def test_each_class_gets_its_budget(sampler):
    X, y = np.random.default_rng(0).normal(size=(100, 2)), np.repeat(["a", "b", "c"], [68, 30, 2])
    for per_class, expected in (("proportional", [13, 6, 1]), ("equal", [9, 9, 2])):
        fitted = sampler(per_class=per_class, random_state=0).fit(X, y)
        assert (np.diff(fitted.prototype_indices_) > 0).all()
        assert np.unique(y[fitted.prototype_indices_], return_counts=True)[1].tolist() == expected
    with pytest.raises(ValueError, match="is for classes"):
        sampler(per_class="equal").fit(X, X[:, 0])


@pytest.mark.parametrize(("name", "power"), [("pam", 1), ("herding", 2)])
def test_one_row_for_each_class_is_its_most_central(name, power):
    X, y = np.random.default_rng(0).normal(size=(60, 2)), np.arange(60) % 3
    sums = (cdist(X, X) ** power * (y[:, None] == y)).sum(axis=1)
    central = sorted(np.where(y == label, sums, np.inf).argmin() for label in range(3))
    assert select(name, space_of(X), y, ratio=0.05, per_class="equal") == central
