"""Learners' parameters that are named like a column of a table, or like a metric."""

import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import sweep
from sweep.cli.commands import app
from tests.support import frames

NAMES = ["mean", "sd", "n", "p", "value", "command", "runs", "kappa"]
LEARNER = f"""
import numpy as np

class Nearest:
    def __init__(self, metric="euclidean", {", ".join(f"{name}=0" for name in NAMES)}):
        self.order = {{"cityblock": 1, "chebyshev": np.inf}}[metric]

    def fit(self, inputs, y):
        self.inputs, self.y = inputs, y

    def predict(self, inputs):
        return self.y[np.linalg.norm(inputs[:, None] - self.inputs, self.order, axis=2).argmin(axis=1)]
"""
DISTANCES, VALUES = ["cityblock", "chebyshev"], [1.00001, 1.00002]


@pytest.fixture(scope="module")
def store(tmp_path_factory, client):
    folder = tmp_path_factory.mktemp("parameters")
    frames()[0].to_csv(folder / "kinds.csv", index=False)
    (folder / "nearest.py").write_text(LEARNER)
    algorithms = [
        f'[[algorithms]]\nlearner = "nearest:Nearest"\nname = "{distance}"\n'
        f'metric = "{distance}"\n' + "".join(f"{name} = {value}\n" for name in NAMES)
        for distance, value in zip(DISTANCES, VALUES, strict=True)
    ]
    (folder / "grid.toml").write_text(
        'datasets = [{ path = "kinds.csv", target = "kind" }]\nsplits = { kind = "kfold", folds = 3 }\n'
        + "".join(algorithms)
    )
    sweep.run(folder / "grid.toml", folder / "grid.zarr", client)
    return folder / "grid.zarr"


@pytest.fixture(scope="module")
def means(store):
    means = sweep.open(store)["accuracy"].mean("split").to_numpy().ravel()
    assert means[0] != means[1]
    return means


@pytest.mark.parametrize("name", ["metric", *NAMES])
def test_by_and_pivot_keep_the_parameter_and_the_statistics(store, means, name):
    column = f"learner_param_{name}" if name in ("metric", "mean", "sd", "n") else name
    values = DISTANCES if name == "metric" else VALUES
    for key in {name, column}:
        table = sweep.query(store, by=key)
        assert list(table) == [column, "metric", "mean", "sd", "n"] and table[column].tolist() == values
        assert set(table["metric"]) == {"accuracy"} and set(table["n"]) == {3}
        np.testing.assert_allclose(table["mean"], means)
        pivoted = sweep.query(store, by="dataset", pivot=column if key == "metric" else key)
        np.testing.assert_allclose(pivoted[list(map(str, values))], [means])
        assert sweep.query(store, where={key: values[1]})["mean"].item() == pytest.approx(means[1])


def test_pivot_metric_always_spreads_the_scores(store, means):
    table = sweep.query(store, "accuracy,kappa", by="metric", pivot="metric")
    assert table["learner_param_metric"].tolist() == DISTANCES and table.attrs["spread"] == ["accuracy", "kappa"]
    assert sweep.query(store, by="dataset", pivot="metric").attrs["spread"] == ["accuracy"]
    table = sweep.query(store, pivot="metric")
    np.testing.assert_allclose(table["accuracy"], means)
    assert "--pivot learner_param_metric spreads the parameter" in table.attrs["notes"][0]


def test_exports_lose_no_parameter(store, tmp_path):
    def saved(by, name):
        words = ["query", str(store), "--by", by, "--out", str(tmp_path / name)]
        CliRunner().invoke(app, words, catch_exceptions=False)
        return tmp_path / name

    table = pd.read_csv(saved("metric,runs,command", "a.csv"))
    assert table["learner_param_runs"].tolist() == table["learner_param_command"].tolist() == VALUES
    assert table["command"][0].startswith("sweep query") and table["learner_param_metric"].tolist() == DISTANCES
    assert [row["learner_param_n"] for row in json.loads(saved("n", "a.json").read_text())] == VALUES
    for name in ("a.tex", "a.md", "a.txt"):
        assert "1.00002" in saved("value", name).read_text()


def test_a_pivots_values_do_not_take_each_others_columns(store, means):
    cube = sweep.open(store).assign_coords(metric=("algorithm", np.array(["a", "a n"], object)))
    table = sweep.query(cube, by="dataset", pivot="learner_param_metric")
    np.testing.assert_allclose(table[table.attrs["spread"]], [means])
    assert table["a n"].item() == 3


def test_a_figure_of_a_metric_keeps_the_parameter_of_its_name(store):
    where = {"kappa": VALUES[1], "learner_param_metric": DISTANCES}
    (axes,) = sweep.ratio_figure(store, "kappa", where).axes
    (line,) = axes.lines
    assert line.get_ydata() == pytest.approx([sweep.query(store, "kappa", where)["mean"].item()])
