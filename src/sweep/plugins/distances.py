"""A user's function as the distance of a space. Test rows reach it one at a time, so none sees another."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

import numpy as np

from sweep.arrays import Floats
from sweep.errors import InputError
from sweep.methods.method import Cost, Method, Needs, Params, Size
from sweep.methods.space import Space
from sweep.plugins.code import Code, asking_for, describe
from sweep.seeds import Seed

_ROUNDING = 1e-6  # of the largest distance, as for a dataset's matrix
_GUESSED_SECONDS_PER_PAIR, _GUESSED_SECONDS_PER_CALL = 2e-8, 3e-6
_COPIES_OF_MATRIX = 3
_FORMS = "Name its two arguments `a, b` to get two rows, or `A, B` to get two matrices of rows"


@dataclass(frozen=True, kw_only=True)
class Distance(Method):
    measure: Callable[..., tuple[Floats, Floats]] | None = None  # of outside code: (space, seed, **params) to matrices


def describe_distance(code: Code) -> Code:
    """The two sides are its first arguments without a value. A distance is symmetric, so only their case counts."""
    code = describe(code, gets_data=False)
    with code.imported() as function:
        arguments = inspect.signature(function).parameters.values()
    named = [one for one in arguments if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)]
    sides = [one for one in named if one.default is one.empty or one.default is None][:2]
    cases = {side.name[0].isupper() for side in sides}
    if len(sides) < 2 or len(cases) > 1:
        raise InputError(f"a distance function takes two arguments of one kind. {_FORMS}.")
    sides_lead = sides == named[:2] and sides[1].kind != sides[1].KEYWORD_ONLY
    return replace(asking_for(code, [side.name for side in sides]), takes_matrices=cases.pop(), sides_lead=sides_lead)


def _measure(code: Code, space: Space, seed: Seed, /, **params: Any) -> tuple[Floats, Floats]:
    with code.called(seed.rng()) as function:
        return _matrices(code, partial(function, **code.arguments(params)), space)


def _matrices(code: Code, function: Callable[..., Any], space: Space) -> tuple[Floats, Floats]:
    of_sides = function if code.sides_lead else partial(_with_keywords, function, code.asks_for)
    between = partial(_by_matrices if code.takes_matrices else _by_pairs, of_sides)
    train_inputs, test_inputs = space.train_inputs.view(), space.test_inputs.view()
    train_inputs.flags.writeable = test_inputs.flags.writeable = False  # cheaper than a copy for each call
    if code.takes_matrices:
        train = between(train_inputs, train_inputs)
    else:  # one triangle, and the first column to check it by
        train = np.zeros((space.n_train, space.n_train))
        for i in range(space.n_train):
            train[i, i:] = train[i:, i] = between(train_inputs[i : i + 1], train_inputs[i:])[0]
        train[:, :1] = between(train_inputs, train_inputs[:1])
    test = np.array([between(row[None], train_inputs)[0] for row in test_inputs]).reshape(-1, space.n_train)
    return _checked(train, test)


def _with_keywords(function: Callable[..., Any], names: tuple[str, ...], *sides: Floats) -> Any:
    return function(**dict(zip(names, sides, strict=True)))


def _by_matrices(function: Callable[..., Any], rows: Floats, columns: Floats) -> Floats:
    distances = np.array(function(rows, columns), np.float64)
    if distances.shape != (len(rows), len(columns)):
        raise ValueError(f"returned no matrix with a distance for each pair of rows. {_FORMS}")
    return distances


def _by_pairs(function: Callable[..., Any], rows: Floats, columns: Floats) -> Floats:
    distances = np.array([[function(row, column) for column in columns] for row in rows], np.float64)
    if distances.ndim != 2:
        raise ValueError(f"returned no single number for a pair of rows. {_FORMS}")
    return distances


def _checked(train: Floats, test: Floats) -> tuple[Floats, Floats]:
    """Rid of the rounding that makes them asymmetric, negative, or not 0 from a row to itself."""
    if not (np.isfinite(train).all() and np.isfinite(test).all()):
        raise ValueError("returned NaN or infinity")
    slack = _ROUNDING * np.abs(train).max()
    if np.abs(train.diagonal()).max() > slack:
        raise ValueError("puts a row at a distance from itself. Is it a similarity?")
    if min(train.min(), test.min(initial=0)) < -slack:
        raise ValueError("returned a negative distance")
    if (train - train.T).max() > slack:
        raise ValueError("is not symmetric: the distance from a to b differs from that from b to a")
    train = np.maximum(train / 2 + train.T / 2, 0)
    np.fill_diagonal(train, 0)
    return train, np.maximum(test, 0)


def _distance_cost(code: Code, size: Size, params: Params) -> Cost:
    n_pairs = size.n_train * (size.n_train + size.n_test)
    per_pair = _GUESSED_SECONDS_PER_PAIR if code.takes_matrices else _GUESSED_SECONDS_PER_CALL
    return Cost(per_pair * n_pairs, _COPIES_OF_MATRIX * n_pairs)


@lru_cache(256)
def as_distance(code: Code) -> Distance:
    return Distance(
        **code.method_fields,
        needs=Needs(inputs=True),
        cost=partial(_distance_cost, code),
        measure=partial(_measure, code),
    )
