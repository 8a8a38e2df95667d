import io
import json
import shlex
import subprocess
from pathlib import Path

import pandas as pd
import pytest

import sweep
from sweep.cli.tables import show
from tests.support import COMMAND, cli, toml


def test_the_demo_runs_and_its_next_command_works(project):
    done = cli("run", "demo")
    assert "cells  0:00:00 left" in done.stderr and "0 failed" in done.stdout
    assert min(sweep.open("store/demo.zarr").sizes.values()) > 1
    table = cli(*shlex.split(done.stdout.splitlines()[-1])[1:]).stdout
    assert "sklearn-diabetes" in table and "rbfn-pam" in table
    again = cli("run", "demo")
    assert "nothing computed" in again.stdout and not again.stderr


@pytest.mark.slow
def test_plan_counts_cells_and_touches_nothing(project, cube):
    fresh = pd.read_csv(io.StringIO(cli("plan", "small.toml", "--format", "csv").stdout))
    assert fresh[["to_do", "done", "skipped"]].sum().tolist() == [120, 0, 24]
    assert not Path("store").exists()
    assert sweep.plan("small.toml", cube)[["to_do", "done", "tasks"]].sum().tolist() == [0, 120, 0]


@pytest.mark.slow
def test_status_and_list(reference):
    assert "120 of 120 cells done" in cli("status", reference).stdout
    listed = {(row["kind"], row["name"]) for row in json.loads(cli("list", "--format", "json").stdout)}
    assert {("preset", "demo"), ("dataset", "yeast"), ("selector", "spam"), ("metric", "r2")} <= listed


@pytest.mark.slow
@pytest.mark.parametrize(("form", "read"), [("csv", pd.read_csv), ("json", pd.read_json)])
def test_query_prints_full_precision_for_programs(reference, form, read):
    printed = cli("query", reference, "--metric", "r2", "--where", "k=1,3", "--by", "k", "--format", form).stdout
    expected = sweep.query(reference, "r2", {"k": [1, 3]}, "k")
    pd.testing.assert_frame_equal(read(io.StringIO(printed)), expected, rtol=1e-14)


@pytest.mark.parametrize(
    ("form", "expected"),
    [("csv", "'=1|a_b&<c>"), ("markdown", r"=1\|a_b\&\<c\>"), ("latex", r"=1\textbar{}a\_b\&\textless{}c")],
)
def test_text_stays_text(capsys, form, expected):
    show(pd.DataFrame({"name": ["=1|a_b&<c>"]}), form)
    assert expected in capsys.readouterr().out


@pytest.mark.slow
@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"algorithms": '{ learner = "knn", selecter = "pam" }'}, "algorithms[0].selecter"),
        ({"ratios": "[0.2,"}, "is not valid TOML"),
        ({"datasets": '{ path = "gone.csv", target = "y" }'}, "there is no readable file"),
        ({"datasets": '{ path = "stray.csv", target = "y" }'}, "line 3: 'two' in column 'x' is not a number"),
        ({"datasets": '{ name = "yeast" }'}, "keel/yeast.dat"),
    ],
)
def test_bad_input_exits_2_with_one_message_and_no_store(project, monkeypatch, keys, message):
    monkeypatch.setenv("SWEEP_CACHE", str(project / "cache"))
    Path("stray.csv").write_text("x,y\n1,0.5\ntwo,1.5\n3,2.5\n")
    Path("bad.toml").write_text(toml(**keys))
    done = cli("run", "bad.toml", code=2)
    assert message in done.stderr and done.stderr.count("\n") == 1 and not done.stdout
    assert not Path("store").exists()


@pytest.mark.slow
def test_a_table_that_cannot_be_printed_is_an_error_without_a_traceback(reference):
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([*COMMAND, "query", reference], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (1, "error: Cannot print the table: No space left on device.\n")
