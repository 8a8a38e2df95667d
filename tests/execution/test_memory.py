"""What every built-in method is planned to hold on large data, and what a refusal blames."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import sweep
from sweep.clusters.resources import Pool
from sweep.execution.blocks import JobPlanner
from sweep.execution.memory import refuse_oversized
from sweep.grid import Grid
from sweep.methods.learners import LEARNERS
from sweep.methods.reductions import REDUCTIONS
from sweep.methods.selectors import SELECTORS
from sweep.spec.load import load_spec

TWO_GB = [Pool(None, n_threads=1, limit=2e9, room=2e9)]


@cache
def datasets():
    x, numbers = np.random.default_rng(0).random((2, 100_000))
    targets = {"regression": numbers, "classification": np.arange(len(x)) % 2}
    return [
        {"name": task, "data": pd.DataFrame({"x": x, "y": y}), "target": "y", "task": task}
        for task, y in targets.items()
    ]


def causes(algorithms, ratios=1.0, **keys):
    """By dataset, what the refusal of each that does not fit into 2 GB names."""
    content = {"datasets": datasets(), "splits": {"repeats": 1}, "ratios": ratios, "algorithms": algorithms}
    grid, found = Grid.of(load_spec(content | keys)), {}
    jobs = JobPlanner(grid).jobs(grid.applies, 1)
    for dataset in {job.dataset for job in jobs}:
        try:
            refuse_oversized(grid, [job for job in jobs if job.dataset == dataset], TWO_GB)
        except sweep.InputError as error:
            named = str(error).partition("The cause: ")[2].partition(". Ways out")[0]
            found[grid.datasets[dataset].name] = set(named.split(", "))
    return found


def test_only_the_selectors_that_hold_all_distances_are_refused():
    filters = [name for name, selector in SELECTORS.items() if selector.only_as_filter]
    others = [name for name in SELECTORS if name not in filters]
    found = causes([{"learner": "knn", "selector": others}, {"learner": "knn", "filter": filters}], [0.1, 1.0])
    assert found == {"regression": {"selector ols"}, "classification": {"selector ols", "selector rsp3"}}


def test_every_learner_fits_with_2000_prototypes():
    networks = {"learner": "rbfn", "selector": "random", "kernel": ["multiquadric", "gaussian"], "ridge": [0, 0.1]}
    others = {"learner": [name for name in LEARNERS if name != "rbfn"], "selector": "random"}
    assert causes([networks, others], 2_000 / 90_000) == {}


def test_only_mutual_proximity_is_refused_among_the_reductions():
    found = causes({"learner": "knn", "space": {"hubness_reduction": list(REDUCTIONS)}})
    assert {name.split()[-1] for name in found["regression"]} == {"mp", "mp_gaussian"}


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"algorithms": {"learner": ["knn", "rbfn"]}}, "learner rbfn"),
        (
            {
                "algorithms": {"learner": "knn", "selector": "spam", "selector_params": {"start": ["pam", "build"]}},
                "ratios": 0.05,
            },
            'selector spam (start = "build")',
        ),
        ({"algorithms": {"learner": ["tree", "knn"], "k": [1, 20_000]}}, "learner knn (k = 20000)"),
        ({"algorithms": {"learner": "ewknn", "tune": {"k": [1, 2_000]}}}, "learner ewknn (k = 2000)"),
        ({"algorithms": {"learner": "mlp", "hidden": 100_000}}, "learner mlp (hidden = 100000)"),
        (
            {"algorithms": {"learner": "knn", "filter": "regenn", "filter_params": {"k": 2_000}}},
            "selector regenn (k = 2000)",
        ),
        (
            {"algorithms": {"learner": "knn"}, "noise": {"model": "hubness", "rate": 0.1, "k": 2_000}},
            "noise hubness (k = 2000)",
        ),
    ],
)
def test_a_refusal_names_the_method_whose_parameter_is_too_large(keys, expected):
    assert causes(**keys)["regression"] == {expected}
