"""The algorithms' rank sums under chance: each dataset's ranks, ties included, go to the algorithms in any order."""

import math
from functools import lru_cache
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv

from sweep.arrays import Floats, Ints
from sweep.seeds import Seed, shuffled

N_TABLES = 20_000
_CONFIDENCE = 0.99
_MOST_ALGORITHMS_COUNTED = 6
_MOST_SUMS_COUNTED = 200_000  # a few hundredths of a second

# For each dataset, its doubled ranks in rising order. Doubling makes the ranks of ties whole.
_Rows = tuple[tuple[int, ...], ...]


class Tail(NamedTuple):
    """How often a statistic reaches each of its values."""

    values: Ints  # rising
    shares: Floats  # with a last 0, for anything larger
    exact: bool

    def p(self, value: int, asymptotic: float) -> float:
        """From random tables, it is an upper confidence bound, so that the luck of the draws decides no verdict.

        Beyond their reach, the `asymptotic` p tells how far.
        """
        share = float(self.shares[np.searchsorted(self.values, value)])
        if self.exact or share == 1:
            return share
        count = round(share * N_TABLES)
        bound = float(betaincinv(count + 1, N_TABLES - count, _CONFIDENCE))
        return bound if count else min(bound, asymptotic)


class Tails(NamedTuple):
    """Of two statistics of the doubled rank sums."""

    squares: Tail  # the sum of their squares, with which χ² and F rise
    range: Tail


def doubled(ranks: Floats) -> Ints:
    return (2 * ranks).astype(np.int64)


def tails(ranks: Floats) -> Tails:
    """For ranks of shape (datasets, algorithms). The order of neither changes the result."""
    return _tails(tuple(sorted(map(tuple, np.sort(doubled(ranks)).tolist()))))


@lru_cache(32)
def _tails(rows: _Rows) -> Tails:
    sums, weights = _all_tables(rows) or (_random_tables(rows), None)
    return Tails(_tail(np.square(sums).sum(axis=1), weights), _tail(np.ptp(sums, axis=1), weights))


def _tail(statistic: Ints, weights: Floats | None) -> Tail:
    values, places = np.unique(statistic, return_inverse=True)
    reaching = np.cumsum(np.bincount(places, weights)[::-1])[::-1]
    return Tail(values, np.append(reaching / reaching[0], 0), weights is not None)


def _all_tables(rows: _Rows) -> tuple[Ints, Floats] | None:
    """Each set of sums that can arise, and its chance. None if there are too many."""
    k, budget = len(rows[0]), _MOST_SUMS_COUNTED
    if k > _MOST_ALGORITHMS_COUNTED:
        return None
    sums: Ints = np.zeros((1, k), np.int64)
    chances: NDArray[Any] = np.ones(1)
    for done, row in enumerate(rows):
        orders = np.array(sorted(set(permutations(row))))
        if len(sums) * len(orders) * (len(rows) - done) > budget:
            return None
        budget -= len(sums) * len(orders)
        # Neither statistic asks which algorithm has which sum.
        reached = np.sort((sums[:, None] + orders).reshape(-1, k))
        above_least = reached[:, 1:] - reached[:, :1]
        keys = np.ravel_multi_index(tuple(above_least.T), above_least.max(axis=0) + 1)
        _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
        sums, chances = reached[firsts], np.bincount(places, np.repeat(chances / len(orders), len(orders)))
    return sums, chances


def _random_tables(rows: _Rows) -> Ints:
    """The sums of each. To draw an order for every row of every table would take a report minutes.

    So the datasets share one stock of orders, and each enters it at a random place, with its ranks shuffled.
    """
    k, rng = len(rows[0]), Seed(("rank sums",)).rng()
    orders, sums = _orders(k), np.zeros((N_TABLES, k), np.int32)
    for row in rows:
        drawn, start = np.array(row, np.int32)[shuffled(k, rng)].take(orders), math.floor(rng.random() * N_TABLES)
        sums[start:] += drawn[: N_TABLES - start]
        sums[:start] += drawn[N_TABLES - start :]
    return sums.astype(np.int64)


@lru_cache(4)
def _orders(k: int) -> NDArray[np.intp]:
    return np.argsort(Seed(("orders",)).rng().random((N_TABLES, k)))
