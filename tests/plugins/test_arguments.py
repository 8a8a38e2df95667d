"""Every argument of a user's function is passed by its name, and has one meaning."""

import math
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.preprocessing import StandardScaler

import sweep
from sweep.grid import Grid
from sweep.spec.load import load_spec
from sweep.trial.block import Design, SplitRows
from sweep.trial.compute import block_outcomes
from sweep.trial.outcomes import Predicted, Skipped
from tests.support import frames

KINDS = frames(60)[0]
INPUTS, CODES = KINDS.iloc[:, :3].to_numpy(), np.unique(KINDS["kind"], return_inverse=True)[1]
CALLS = []  # this module is sent by its name, so its functions reach this very list


def spec(table=(), data=KINDS, dataset=(), **keys):
    datasets = {"name": "d", "data": data, "target": data.columns[-1], **dict(dataset)}
    return {"datasets": datasets, "splits": {"repeats": 1}, "algorithms": {"learner": "knn", **dict(table)}} | keys


def computed(content):
    """The training rows of the one split, and what became of its cells."""
    CALLS.clear()
    grid = Grid.of(load_spec(content))
    design = Design.of(grid.spec)
    rows = SplitRows.of(grid.datasets[0], design.splitter, grid.spec.splits[0])
    return rows.train, list(block_outcomes(rows, design, grid.applies[0, 0]))


def inputs_first(X, y):
    CALLS.append({"X": X, "y": y})
    return X[:, 0] > 0


def in_any_order(k=3, rng=None, y=None, classes=None, *, n_prototypes, X, distances):
    CALLS.append(locals())
    return np.arange(n_prototypes)


def corrupting(rate, X, rng, y, classes):
    CALLS.append(locals())
    return y


@pytest.mark.parametrize(
    "content",
    [
        spec({"selector": inputs_first}),
        spec({"filter": inputs_first}),
        spec({"selector": in_any_order}, ratios=0.5),
        spec(noise={"model": corrupting, "rate": 0.25}),
    ],
)
def test_each_name_gets_its_one_meaning(content):
    train, (outcome,) = computed(content)
    assert isinstance(outcome, Predicted)
    scaled = StandardScaler().fit_transform(INPUTS[train])
    expected = {"X": scaled, "y": CODES[train], "distances": cdist(scaled, scaled), "k": 3, "n_prototypes": 27}
    assert CALLS
    for call in CALLS:  # a call may be made twice, to see that it repeats itself
        for name in call.keys() & {*expected, "rate"}:
            np.testing.assert_allclose(call[name], expected.get(name, 0.25), atol=1e-7)
        assert call.get("classes", ["ash", "elm", "oak"]) == ["ash", "elm", "oak"]
        assert "rng" not in call or isinstance(call["rng"], np.random.Generator)


def looking_up(X, rows, groups):
    CALLS.append({"X": X.copy(), "rows": rows.copy(), "groups": groups.copy()})
    rows[:] = groups[:] = 0  # which no other call may notice
    return X[:, 1] > 0.2


def corrupting_by_row(X, y, rows, groups):
    looking_up(X, rows, groups)
    return y


@pytest.mark.parametrize(
    "table",
    [
        {"filter": looking_up, "selector": looking_up},
        {"filter": "enn", "selector": looking_up, "tune": {"k": [1, 3]}},
        {"filter": "sample", "filter_params": {"share": 0.6}, "selector": looking_up, "tune": {"k": [1, 3]}},
    ],
)
def test_rows_and_groups_follow_the_inputs_through_filters_and_folds(table):
    frame = KINDS.assign(kind=KINDS["kind"].mask(KINDS.index % 7 == 0))  # which drops rows
    frame.insert(0, "patient", [f"p{row % 20}" for row in frame.index])
    noise = {"model": corrupting_by_row}
    _, (outcome,) = computed(spec(table, frame, {"group": "patient", "scale": "none"}, noise=noise))
    assert isinstance(outcome, Predicted) and len(CALLS) >= 3
    for call in CALLS:
        np.testing.assert_array_equal(call["X"], INPUTS[call["rows"]])
        np.testing.assert_array_equal(pd.factorize(call["groups"])[0], pd.factorize(call["rows"] % 20)[0])


def means(X, y):
    return np.array([X[y == code].mean(axis=0) for code in range(3)]), np.arange(3)


def test_generated_points_have_no_rows_and_a_plain_table_no_groups():
    _, (outcome,) = computed(spec({"k": 1, "filter": means, "selector": lambda rows: rows > 0}))
    assert isinstance(outcome, Skipped) and "asks for `rows`" in outcome.reason
    _, (outcome,) = computed(spec({"selector": lambda y, groups: np.full(len(y), groups is None)}))
    assert isinstance(outcome, Predicted)


@pytest.mark.parametrize(
    ("function", "is_outdated"),
    [
        (lambda X, y: y, True),
        (lambda distances, k=3: k, True),
        (lambda distances, y, groups=None: y, True),
        (lambda distances, y, X, classes, rng=None: y, False),
        (lambda *, X, y: y, False),
        (lambda y, X: y, False),
    ],
)
def test_only_a_function_that_now_gets_other_data_outdates_its_cells(function, is_outdated):
    (algorithm,) = load_spec(spec({"selector": function})).algorithms
    assert ("arguments for all tasks" in algorithm.revisions) == is_outdated


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"selector": lambda D, y: y}, r"nothing gives it `D`.*`distances` \(the n × n.*selector_params.D"),
        ({"filter": lambda features, labels: labels}, r"`features`.*`X` \(the inputs\).*filter_params.features"),
        ({"selector": lambda X, y, /: y}, "take the `/` out"),
        (
            {"selector": lambda y, classes=2: y},
            "always gets the names of the classes.*remove the default.*another name",
        ),
        ({"selector": lambda y, rows=100: y}, "`rows` always gets"),
        ({"selector": partial(inputs_first, X=INPUTS)}, "`X` always gets the inputs"),
        ({"selector": inputs_first, "selector_params": {"X": 4}}, "always gets the inputs.*remove this key.*another"),
        ({"selector": inputs_first, "tune": {"selector_params": {"y": [1, 2]}}}, "always gets the labels"),
        ({"space": {"transform": lambda X: X}}, "gets no data: it should return a transformer"),
        ({"space": {"distance": lambda X, y: 0}}, "two arguments of one kind"),
        ({"space": {"distance": lambda a, p=2: 0}}, "two arguments of one kind"),
    ],
)
def test_what_could_be_misread_is_refused_with_the_way_out(keys, message):
    with pytest.raises(sweep.InputError, match=message):
        load_spec(spec(keys))


@pytest.mark.parametrize(
    ("model", "message"),
    [(lambda D, labels, rate: labels, "nothing gives it `D`.*`rate`"), (lambda share=0.1: 0, "asks for no data.*`y`")],
)
def test_a_noise_function_is_told_the_names_too(model, message):
    with pytest.raises(sweep.InputError, match=message):
        load_spec(spec(noise={"model": model, "rate": 0.1}))


@pytest.mark.parametrize("distance", [math.dist, lambda p=2, *, A, B: cdist(A, B, "minkowski", p=p)])
def test_a_distance_gets_its_sides_wherever_it_names_them(distance):
    _, (own,) = computed(spec({"space": {"distance": distance}}))
    _, (built_in,) = computed(spec())
    np.testing.assert_array_equal(own.predictions.scores, built_in.predictions.scores)


def test_only_a_function_that_names_the_distances_costs_their_matrix(project):
    table = pd.DataFrame({"x": np.random.default_rng(0).random(300_000), "y": np.arange(300_000) % 2})

    def plan(model):
        algorithm, dataset = {"learner": "dummy"}, {"task": "classification"}
        return sweep.plan(spec(algorithm, table, dataset, noise={"model": model}), "cube.zarr")

    assert plan(lambda X, y: y)["memory_mb"].item() < 300
    with pytest.warns(sweep.SweepWarning, match="remove the argument `distances` from your function"):
        plan(lambda distances, y: y)
