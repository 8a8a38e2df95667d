"""What a cell used, warned and printed, from its stages to the commands that show it."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import sweep
from sweep.cli.commands import app
from sweep.clusters.resources import usable_cores
from sweep.grid import Grid
from sweep.spec.load import load_spec
from sweep.trial.block import Block, Design
from sweep.trial.isolation import run_block
from tests.conftest import needs

STUCK = "RuntimeWarning: did not converge <b>{0}</b> é"


@pytest.fixture(autouse=True)
def talkers(project):
    shutil.copy(Path(__file__).with_name("talkers.py"), project)


def spec(*algorithms, **keys):
    tables = [{"learner": f"talkers.{one}"} if isinstance(one, str) else one for one in algorithms]
    return {"datasets": {"path": "kinds.csv", "target": "kind"}, "splits": {"repeats": 1}, "algorithms": tables} | keys


def block(content, todo=None, run=""):
    """The values of one block's cells in the order of the spec, with what they printed."""
    grid = Grid.of(load_spec(content))
    cells = Block(0, 0, grid.spec.splits[0], grid.applies[0, 0] if todo is None else todo)
    results = run_block(grid.datasets[0], Design.of(grid.spec, run=run or str(Path.cwd())), cells)
    values = {name: column[np.lexsort(results.cells[::-1])] for name, column in results.values.items()}
    spans = zip(values["logs/log_start"], values["log_length"], strict=True)
    logs = [json.loads(results.entries["log"][i : i + n].tobytes()) if n > 0 else {} for i, n in spans]
    return values | {"printed": [log.get("printed") for log in logs]}


@pytest.mark.slow
def test_a_warning_counts_for_every_cell_that_depends_on_it_however_the_block_is_cut():
    Path("muted.py").write_text(
        "import talkers, warnings\nwarnings.filterwarnings('ignore', 'did not')\nclass Muted(talkers.Stuck): pass"
    )
    content = spec(
        {"learner": "muted.Muted"},
        "Deaf",
        "Stuck",
        {"learner": "talkers.Stuck", "tune": {"level": [1, 2]}},
        {"learner": ["knn", "talkers.Stuck"], "filter": "talkers:wary"},
        {"learner": "knn"},
    )
    expected = [0, 0, 3, 3 * (2 * 5 + 1), 1, 4, 0]
    assert block(content)["n_warnings"].tolist() == expected
    alone = [block(content, todo.reshape(1, -1, 1))["n_warnings"].item() for todo in np.eye(len(expected), dtype=bool)]
    assert alone == expected
    assert block(content | {"timed": True}, run="timed")["n_warnings"].tolist() == expected


def test_prints_of_every_kind_are_kept_as_plain_text_within_a_bound():
    loud, quiet, flood = block(spec("Loud", "Quiet", "Flood"))["printed"]
    assert loud == "from Python red\n100%\nfrom C \ufffd\nfrom a subprocess\n" and quiet is None
    assert len(flood) <= 4000 and flood.startswith("first\nx") and flood.endswith("x\nlast\n") and "[...]" in flood


def test_a_cell_is_charged_for_its_own_time_and_memory():
    data = {"path": "kinds.csv", "target": "kind", "hubness_k": 0}  # the diagnostics load libraries
    values = block(spec("Deaf", "Busy", "Quiet", "Delegating", datasets=data))
    _, busy, quiet, delegating = values["cpu_seconds"]
    assert quiet < 0.2 and 0.3 <= busy < 1 and 0.25 <= delegating < 1
    assert (values["n_warnings"][3], values["printed"][3]) == (1, "back\n")
    needs(Path("/proc/self/clear_refs").exists(), "only Linux tells the peak")
    assert 1.8e8 < values["peak_memory"][1] - values["peak_memory"][2] < 2.4e8


@pytest.mark.slow
def test_a_fit_gets_its_threads_and_the_next_does_not():
    needs(usable_cores() > 1, "needs two cores")
    tables = [{"learner": "talkers.Counting", "level": level, "threads": 1 + level % 2} for level in range(1, 5)]
    assert block(spec(*tables))["printed"] == ["2 2 1\n", "1 1 1\n"] * 2


@pytest.mark.slow
def test_cells_that_fail_crash_or_hang_keep_their_own_logs(client):
    tables = [{"learner": f"talkers.{name}", "level": [1, 2]} for name in ("Raising", "Crashing", "Hanging")]
    with pytest.warns(sweep.SweepWarning, match="failed"):
        cube = sweep.run(spec(*tables, timeout=1), "cube.zarr", client)
    for logs in (sweep.log("cube.zarr"), sweep.log(cube)):
        assert logs["printed"].tolist() == ["about to end 1", "about to end 2"] * 3
        assert set(logs["warnings"]) == {"1 × UserWarning: near the end"}


def test_the_run_status_and_log_show_them_also_in_a_copy_without_predictions(client, capsys):
    cube = sweep.run(spec("Stuck", "Flood", "Quiet", splits={"repeats": 8}, predictions=False), "cube.zarr", client)
    shown = capsys.readouterr().err
    assert f'warnings in 8 cells. The commonest: "{STUCK}"' in shown
    assert "/1/Flood/none: first\n" in shown and shown.count("\n") < 50
    sweep.copy("cube.zarr", "copy.zarr", "algorithm=Stuck,Quiet")
    for store, n_cells in (("cube.zarr", 24), (cube, 24), ("copy.zarr", 16)):
        (note,) = (note for note in sweep.status(store).attrs["notes"] if "warnings" in note)
        assert f"8 of {n_cells} computed cells (Stuck)" in note and STUCK in note
    assert "warnings" not in str(sweep.status("cube.zarr", "algorithm=Quiet").attrs["notes"])
    assert sweep.log("copy.zarr", "algorithm=Quiet").empty
    assert CliRunner().invoke(app, ["log", "copy.zarr", "--most", "1"]).stdout.splitlines() == [
        "dataset=kinds split=r0-f0 ratio=1 algorithm=Stuck noise=none",
        f"  3 × {STUCK}",
        "Not shown: 7 more logs. Choose cells with --where, or raise --most.",
    ]
    assert sweep.query("cube.zarr", "n_warnings", by="algorithm")["mean"].tolist() == [3, 0, 0]
    assert (sweep.query("cube.zarr", "cpu_seconds")["mean"] > 0).all()
