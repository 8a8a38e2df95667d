import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import load_wine
from sklearn.preprocessing import scale
from typer.testing import CliRunner

import sweep
from sweep.cli.commands import app
from tests.methods import hub_oracles

POINTS = np.random.default_rng(0).normal(size=(60, 12)).round(3)
FRAME = pd.DataFrame(POINTS).add_prefix("x").assign(y=np.random.default_rng(1).normal(size=60))


@pytest.fixture(autouse=True)
def data_file(tmp_path, monkeypatch):
    """Rows 0 and 1 have no label, so that the file's row numbers are not the dataset's."""
    monkeypatch.chdir(tmp_path)
    pd.concat([FRAME[:2].assign(y=np.nan), FRAME]).assign(id=range(62)).to_csv("own.csv", index=False)


pytestmark = pytest.mark.filterwarnings("ignore:.*without a target")
KEYS = {"target": "y", "drop": ["id"], "k": 3}
OPTIONS = ["hubness", "own.csv", "--target", "y", "--drop", "id", "-k", "3"]


def invoke(*words):
    return CliRunner().invoke(app, words, catch_exceptions=False)


def test_a_files_diagnostics_and_rows_are_the_literal_ones():
    distances, y = cdist(POINTS, POINTS, "cityblock"), FRAME["y"].to_numpy()
    keys = KEYS | {"distance": "manhattan", "scale": "none"}
    expected = {"dataset": "own", "n_rows": 60, "hubness_k": 3} | hub_oracles.diagnostics(distances, y, 3)
    assert sweep.hubness("own.csv", **keys).to_dict("records") == [pytest.approx(expected)]
    rows, reverse = sweep.hubness("own.csv", rows=True, **keys), hub_oracles.reverse_neighbours(distances, 3)
    errors = hub_oracles.errors(reverse, y)
    worst = sorted(hub_oracles.bad_hubs(distances, y, 3), key=errors.get, reverse=True)
    assert len(worst) == rows["bad_hub"].sum() > 1 and (rows["row"][: len(worst)] - 2).tolist() == worst
    rows = rows.set_index(rows["row"] - 2).sort_index()
    assert rows["occurrences"].tolist() == list(map(len, reverse)) and rows["label"].tolist() == pytest.approx(y)
    assert rows["error"].dropna().to_dict() == pytest.approx({x: float(error) for x, error in errors.items()})
    assert rows["badness"].dropna().to_dict() == pytest.approx(hub_oracles.standardised(errors))


def test_a_catalogue_name_is_z_scored_with_k_10():
    x, y = load_wine(return_X_y=True)
    expected = hub_oracles.diagnostics(cdist(scale(x), scale(x)), y, 10)
    assert sweep.hubness("sklearn-wine").loc[0, list(expected)].to_dict() == pytest.approx(expected)


def test_a_frame_of_texts_under_edit_distance():
    frame = pd.DataFrame({"word": ["cat", "bat", "cut", "cab", "cats"], "kind": list("abbbb")})
    worst = sweep.hubness(frame, target="kind", distance="levenshtein", k=1, rows=True).iloc[0]
    assert worst[["row", "label", "occurrences", "error", "bad_hub"]].tolist() == [0, "a", 4, 4, True]


@pytest.mark.parametrize("repeats", [1, 20], ids=["narrow bars", "wide bars on a log scale"])
def test_the_figure_counts_all_rows_and_the_high_error_ones(repeats):
    points = np.random.default_rng(0).normal(size=(30 * repeats, 60))
    frame = pd.DataFrame(points).add_prefix("x").assign(y=points[:, 0])
    keys = {"target": "y", "k": 5, "keep": "x0"}
    rows, figure = sweep.hubness(frame, rows=True, **keys), sweep.hubness_figure(frame, **keys)
    for axes, shown in zip(figure.axes, (rows, rows[rows["high_error"]]), strict=True):
        assert axes.get_yscale() == ("linear" if repeats == 1 else "log")
        kinds = shown["bad_hub"], shown["hub"] & ~shown["bad_hub"], ~shown["hub"]
        for bars, kind in zip(axes.containers, kinds, strict=True):
            centres, half = [bar.get_center()[0] for bar in bars], bars[0].get_width() / 0.9 / 2
            counts = [(abs(shown["occurrences"][kind] - centre) < half).sum() for centre in centres]
            assert bars.datavalues.tolist() == counts and sum(counts) == kind.sum()


@pytest.mark.slow
def test_the_command_prints_both_tables_and_draws():
    summary, worst, notes = invoke(*OPTIONS, "--top", "1", "--plot", "n.png").stdout.split("\n\n")
    assert f"{sweep.hubness('own.csv', **KEYS)['robin_hood'].item():.4g}" in summary.split()
    assert worst.splitlines()[2].split()[0] == str(sweep.hubness("own.csv", rows=True, **KEYS)["row"][0])
    assert len(worst.splitlines()) == 3 and notes.startswith("The worst 1 of")
    assert Path("n.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("rows", [False, True])
def test_a_program_gets_one_table_at_full_precision(rows):
    np.save("d.npy", cdist(*[np.vstack([POINTS[:2], POINTS])] * 2))
    given = "--distance", "precomputed", "--set", "matrix=d.npy", "--set", "header=true"
    done = invoke(*OPTIONS, *given, "--format", "csv", *["--rows"] * rows)
    expected = sweep.hubness("own.csv", rows=rows, scale="none", **KEYS)
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(done.stdout)), expected, rtol=1e-12)
    assert ("The worst, by row from 0: " in done.stderr) != rows


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["hubness", "sklearn-wnie"], "neither a file nor in the catalogue. Did you mean 'sklearn-wine'"),
        (["hubness", "own.csv"], "On this command line: --target VALUE"),
        ([*OPTIONS, "-k", "60"], "own has 60 rows, so k is a whole number from 1 to 59"),
        ([*OPTIONS, "-k", "0"], "k = 0: not allowed"),
        ([*OPTIONS, "--scale", "zscor"], "^scale = \"zscor\": not allowed. Did you mean 'zscore'"),
        ([*OPTIONS, "--distance", "precomputed"], "--set matrix=VALUE"),
        ([*OPTIONS, "--distance", "jaccard"], "all 0 or 1"),
        ([*OPTIONS, "--set", "window"], "KEY=VALUE"),
        ([*OPTIONS, "--set", "windw=3"], "Did you mean 'window'"),
        ([*OPTIONS, "--set", "hubness_k=3"], "does not apply"),
        ([*OPTIONS, "--plot", "n"], "should end in one of .png"),
        ([*OPTIONS, "--plot", "absent/n.svg"], "cannot write it: No such file"),
    ],
)
def test_a_mistake_is_explained(words, message):
    with pytest.raises(sweep.InputError, match=message):
        invoke(*words)
