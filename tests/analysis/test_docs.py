"""The examples of docs/results.md, on the demo's cube."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import sweep
from sweep.cli.commands import app

PAGE, STORE = (Path(__file__).parents[2] / "docs/results.md").read_text(), "store/demo.zarr"
EXAMPLES = re.findall(r"\$ sweep ((?:query|table|compare|rank|effects|robustness|tradeoff) .*?)\n(.*?)```", PAGE, re.S)
BEYOND_BLAS = re.compile(r"(?<=\.\d{8})\d+")  # the last digits of full precision differ between machines
WINE = {"dataset": "sklearn-wine", "ratio": 0.2, "noise": "none"}


@pytest.fixture(scope="module")
def demo(tmp_path_factory, client):
    folder = tmp_path_factory.mktemp("demo")
    sweep.run("demo", folder / STORE, client)
    return folder


def test_the_examples_print_what_the_page_shows(demo, monkeypatch):
    monkeypatch.chdir(demo)
    assert {line.split()[0] for line, _ in EXAMPLES} >= {"query", "table", "compare", "rank", "robustness", "tradeoff"}
    for line, shown in EXAMPLES:
        printed = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False).stdout
        assert BEYOND_BLAS.sub("", printed) == BEYOND_BLAS.sub("", shown)


@pytest.mark.slow
def test_the_recipes_in_xarray_agree_with_the_commands(demo, monkeypatch):
    monkeypatch.chdir(demo)
    made = {}
    for recipe in re.findall(r"```python\n(.*?)```", PAGE, re.S):
        exec(recipe, made)

    def agrees(own, table, keys, column="mean"):
        own, expected = own.dropna(), table.set_index(keys)[column]
        assert len(own) == len(expected) > 1
        np.testing.assert_allclose(own[expected.index], expected)

    for column in ("mean", "sd"):
        agrees(made[column].to_series(), sweep.query(STORE, where=WINE), "algorithm", column)
    assert made["missing"].shape == (3, 8) and not made["missing"].any(axis=None)
    by_selector = sweep.query(STORE, where=WINE | {"learner": "knn", "k": 5}, by="selector")
    agrees(made["by_selector"].to_series(), by_selector, "selector")
    agrees(made["curves"].stack(), sweep.query(STORE, "mse", "noise=none"), ["ratio", "algorithm"])
    means = sweep.query(STORE, where={"ratio": 0.2, "noise": "none"}).set_index("algorithm")
    for dataset, own in means.groupby("dataset"):
        assert made["best"][dataset] == (own["mean"].idxmin() if "diabetes" in dataset else own["mean"].idxmax())
    table = sweep.compare(STORE, "rbfn-pam", where=WINE).set_index("algorithm")
    assert made["t"] == pytest.approx(table.loc["knn-spam-k1", "statistic"])
    losses = sweep.robustness(STORE, where={"dataset": "sklearn-wine", "ratio": 0.2, "noise_model": "hubness"})
    agrees(made["loss"].transpose("algorithm", "noise_rate").to_series(), losses, ["algorithm", "noise_rate"], "loss")
    np.testing.assert_array_equal(made["long"]["accuracy"], sweep.cells(STORE, "accuracy")["value"])
    rows = sweep.predictions(STORE, made["cell"])
    np.testing.assert_array_equal(made["confusion"], pd.crosstab(rows["true"], rows["predicted"]))
