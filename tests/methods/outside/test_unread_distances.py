"""A function pays for the matrix of distances only if it can read it."""

from functools import partial, wraps
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sweep
from sweep.methods.outside.arguments import never_reads


def ignores(distances, y):
    """It needs no distances."""
    return y


def deletes(distances, y):
    del distances
    return y


def reads_in_a_branch(distances, y):
    if y is None:
        return y, distances
    return y


def reads_in_an_inner_function(distances, y):
    return lambda: distances


def reads_in_a_comprehension(distances, y):
    return [distances[row] for row in y]


def passes_its_variables_on(distances, y):
    return dict(locals())


def names_them_in_a_formula(distances, y, compute):
    return compute("2 * distances")


def gets_the_formula_from_outside(distances, y, formula):
    return pd.eval(formula)


@wraps(ignores)
def decorated(*arguments):
    return arguments


class Rule:
    def ignoring(self, distances, y):
        return y

    def __call__(self, distances, y):
        return distances


@pytest.mark.parametrize("function", [ignores, deletes, partial(ignores, y=1), Rule().ignoring])
def test_an_unread_argument_is_found(function):
    assert never_reads(function, "distances")
    assert not never_reads(function, "y")


@pytest.mark.parametrize(
    "function",
    [
        reads_in_a_branch,
        reads_in_an_inner_function,
        reads_in_a_comprehension,
        passes_its_variables_on,
        names_them_in_a_formula,
        gets_the_formula_from_outside,
        decorated,
        partial(reads_in_a_branch, y=1),
        Rule(),
        Rule,
        np.add,
    ],
)
def test_an_argument_that_may_be_read_counts_as_read(function):
    assert not never_reads(function, "distances")


CODE = """
import numpy as np

def flip(distances, y, rate, rng): return np.where(rng.random(len(y)) < rate, 1 - y, y)
def flip_by_name(*, y, rate, rng): return np.where(rng.random(len(y)) < rate, 1 - y, y)
def flip_far(distances, y, rate): return np.where(distances.mean(axis=1) > rate, 1 - y, y)
def first(_, y, n_prototypes): return np.arange(n_prototypes)
def few(*, distances, X): return np.arange(100)
"""


def spec(n, model):
    table = pd.DataFrame({"x": np.random.default_rng(0).random(n), "y": np.arange(n) % 2})
    return {
        "datasets": {"name": "d", "data": table, "target": "y", "task": "classification", "hubness_k": 0},
        "splits": {"repeats": 1},
        "ratios": 0.0002,
        "algorithms": {"learner": "sklearn.naive_bayes.GaussianNB", "filter": "mine:few", "selector": "mine:first"},
        "noise": {"model": model, "rate": 0.2},
    }


def test_the_plan_counts_a_matrix_only_for_a_function_that_reads_it(project):
    Path("mine.py").write_text(CODE)
    assert sweep.plan(spec(300_000, ["mine:flip", "mine:flip_by_name"]), "cube.zarr")["memory_mb"].item() < 300
    with pytest.warns(sweep.SweepWarning, match=r"The cause: noise mine:flip_far\. .*def f\(\*, X, y\)"):
        sweep.plan(spec(300_000, ["mine:flip", "mine:flip_far"]), "cube.zarr")


@pytest.mark.slow
def test_functions_run_on_rows_whose_matrix_no_machine_could_hold(project, client):
    Path("mine.py").write_text(CODE)
    cube = sweep.run(spec(300_000, "mine:flip"), "cube.zarr", client)
    assert cube["status"].item() == 1
    assert cube["n_prototypes"].item() == 54
