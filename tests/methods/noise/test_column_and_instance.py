"""Noise from a second column of labels, and noise that depends on the inputs."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from scipy.stats import truncnorm

import sweep
from sweep.methods.space import Space
from sweep.seeds import Seed, exponential, normal
from tests.methods.learning import corrupt

N = 60
RNG = np.random.default_rng(0)
TRUE = np.array(["ash", "elm", "oak"])[np.arange(N) % 3]
WEAK = np.where(np.arange(N) % 4 == 0, np.roll(TRUE, 1), TRUE).astype(object)
DATA = pd.DataFrame({"a": RNG.normal(size=N) + np.arange(N) % 3, "b": RNG.normal(size=N), "kind": TRUE, "weak": WEAK})
SIZE = DATA["a"] + RNG.normal(size=N)
COLUMN = {"model": "column", "column": "weak"}


def spec(noise=COLUMN, data=DATA, **keys):
    dataset = {"name": "d", "data": data, "target": "kind", **keys}
    return {"datasets": [dataset], "splits": {"repeats": 1}, "noise": noise, "algorithms": {"learner": "knn", "k": 1}}


def test_training_rows_take_the_column_and_a_gap_leaves_the_label():
    spelt = [None if row % 8 == 0 else f" {name.upper()}" for row, name in enumerate(WEAK)]
    cell = sweep.cell(spec(data=DATA.assign(weak=spelt)))
    train = cell.split.train_rows
    assert cell.noise.labels.tolist() == np.where(train % 8 == 0, TRUE[train], WEAK[train]).tolist()
    assert cell.noise.corrupted_rows.tolist() == train[train % 8 == 4].tolist()
    assert cell.split.test_labels.tolist() == TRUE[cell.split.test_rows].tolist()
    assert cell.space.train_inputs.shape[1] == 2


def test_numbers_follow_their_rows_through_dropped_rows_and_sorting():
    y = np.where(np.arange(N) == 3, np.nan, SIZE)
    data = DATA.assign(kind=y, weak=y + np.arange(N) % 2, t=RNG.permutation(N))
    forward = spec(data=data, time="t") | {"splits": {"kind": "forward", "folds": 2}}
    with pytest.warns(sweep.SweepWarning, match="without a target"):
        cell = sweep.cell(forward, {"split": "r0-f1"})
    np.testing.assert_array_equal(cell.noise.labels, data["weak"][cell.split.train_rows])


def test_a_rate_draws_nested_rows_among_those_that_differ():
    few, more, every = (sweep.cell(spec(COLUMN | keys)).noise for keys in ({"rate": 0.1}, {"rate": 0.2}, {}))
    assert (len(few.corrupted_rows), len(more.corrupted_rows)) == (5, 11)
    assert {*few.corrupted_rows} < {*more.corrupted_rows} < {*every.corrupted_rows}
    with pytest.raises(sweep.InputError, match="too few rows to reach the rate"):
        sweep.cell(spec(COLUMN | {"rate": 0.5}))


def test_a_value_that_is_no_class_has_two_readings():
    data = DATA.assign(weak=np.where(np.arange(N) < 30, "unsure", TRUE))
    with pytest.raises(sweep.InputError, match=r'(?s)rename_classes.*missing_values = \[\{ "weak" = "unsure" \}\]'):
        sweep.cell(spec(data=data))
    assert not len(sweep.cell(spec(data=data, missing_values=[{"weak": ["unsure"]}])).noise.corrupted_rows)
    cell = sweep.cell(spec(data=data, rename_classes={"unsure": "elm"}))
    assert set(cell.noise.labels[cell.split.train_rows < 30]) == {"elm"}


@pytest.mark.parametrize(
    ("noise", "message"),
    [
        ({"model": "column"}, "needs the column"),
        (COLUMN | {"column": "kind"}, "names the target"),
        (COLUMN | {"column": "waek"}, "no dataset has this column.*weak"),
    ],
)
def test_a_mistake_is_refused(project, noise, message):
    with pytest.raises(sweep.InputError, match=message):
        sweep.plan(spec(noise, drop=["weak"]), "cube.zarr")


def test_the_column_is_data_of_the_cube_and_never_both_labels_and_an_input(project, client):
    clean = {"model": "none"}
    sweep.run(spec(clean, keep=["weak"]), "leaked.zarr", client)
    with pytest.raises(sweep.InputError, match="'weak' is no input, since the noise takes labels from it"):
        sweep.run(spec(), "leaked.zarr", client, keep_results=True)

    sweep.run(spec(clean, drop=["weak"]), "cube.zarr", client)
    cube = sweep.run(spec(), "cube.zarr", client)
    np.testing.assert_array_equal(cube["noise_rate"], [0, np.nan])
    assert (cube["status"] == 1).all()
    sweep.run(spec({"model": "uniform", "rate": 0.1}, drop=["weak"]), "cube.zarr", client)
    with pytest.raises(sweep.InputError, match="the labels in the column 'weak' have changed"):
        sweep.run(spec(data=DATA.assign(weak=TRUE)), "cube.zarr", client, keep_results=True)


CODES = np.arange(N) % 3, np.searchsorted(["ash", "elm", "oak"], WEAK)


@pytest.mark.parametrize(
    ("name", "values", "target"),
    [
        ("second", WEAK, TRUE),
        ("second", np.where(np.arange(N) % 5, WEAK, "abstain"), TRUE),
        ("second", CODES[1] + 1, CODES[0] + 1),
        ("annotator_b", CODES[1] // 2, CODES[0] // 2),
        ("crowd", SIZE + RNG.normal(size=N) / 2, SIZE),
    ],
)
def test_a_second_labelling_is_no_input_unasked(project, name, values, target):
    data = DATA.drop(columns="weak").assign(kind=target, **{name: values})
    task = "regression" if name == "crowd" else "classification"
    with pytest.raises(sweep.InputError, match=f"'{name}' looks like a second labelling"):
        sweep.cell(spec({"model": "none"}, data, task=task))
    data.to_csv("d.csv", index=False)
    Path("s.toml").write_text(sweep.init("d.csv", target="kind", task=task))
    where = {"split": "r0-f0", "algorithm": "knn-k1"}
    assert sweep.cell("s.toml", where).space.train_inputs.shape[1] == 2


def test_an_input_with_the_same_codes_by_chance_is_left_alone():
    data = DATA.assign(kind=CODES[0], weak=RNG.integers(0, 3, N))
    assert sweep.cell(spec({"model": "none"}, data, task="classification")).space.train_inputs.shape[1] == 3


def test_instance_noise_equals_its_literal_definition():
    inputs, y, seed = DATA[["a", "b"]].to_numpy() * [1, 50] + 7, CODES[0], Seed((0,))
    found = corrupt("instance", Space(inputs, inputs[:0]), y, 0.15)
    model = seed.child("noise", "instance")
    weights = truncnorm.ppf(model.child("weights").rng().random(N), -1.5, 8.5, 0.15, 0.1)
    expected, scored = y.copy(), (inputs - inputs.mean(axis=0)) / inputs.std(axis=0)
    for row in np.argsort(exponential(N, model.rng()) / weights)[:9]:
        rng, others = seed.child("perturbation", "instance", int(y[row])).rng(), np.delete(np.arange(3), y[row])
        chances = softmax((scored[row] @ normal(6, rng).reshape(2, 3))[others])
        clocks = exponential(N, rng).reshape(-1, 3)[row // 3, others] / chances  # the first to ring is a draw
        expected[row] = others[clocks.argmin()]
    assert found.tolist() == expected.tolist() and (found != y).sum() == 9
