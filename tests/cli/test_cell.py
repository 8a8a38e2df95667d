"""From a failure in a run to the debugger, on a terminal."""

import shlex
from pathlib import Path

import pexpect
import pytest

import sweep
from tests.support import COMMAND, cli, files, toml

pytestmark = pytest.mark.slow

KINDS = '[{ path = "kinds.csv", target = "kind" }]'
MODEL = """\
class Model:
    def fit(self, X, y):
        n_rows = len(X)
        try:
            breakpoint()
        except Exception:
            pass
        self.width = X.shape[1]

    def predict(self, X):
        n_tested = len(X)
        return 1 / 0
"""


def terminal(words):
    return pexpect.spawn(COMMAND[0], [*COMMAND[1:], *words], timeout=120, encoding="utf-8", dimensions=(24, 300))


def answer(process, command):
    process.sendline(command)
    process.expect_exact("(Pdb) ")
    return process.before


def test_the_command_of_a_failure_stops_at_breakpoints_and_after_the_exception(project):
    Path("mine.py").write_text(MODEL)
    Path("mine.toml").write_text(toml(algorithms='[{ learner = "mine.Model" }]', datasets=KINDS))
    cli("run", "mine.toml", "--store", "cube.zarr", "--workers", "1", code=1)
    (cause,) = sweep.failures("cube.zarr").to_dict("records")
    assert "Use `sweep cell`" in cause["error"]
    assert cause["traceback"] == f"{project}/mine.py:5 in fit\n    breakpoint()"
    before = files(project)
    with terminal([*shlex.split(cause["command"])[1:], "--pdb"]) as process:
        process.expect_exact("(Pdb) ")
        assert "30 training rows" in process.before and f"> {project}/mine.py(" in process.before
        assert answer(process, "p n_rows").split()[-1] == "30"
        assert f"at {project}/mine.py:11" in answer(process, "break mine.py:11")
        assert "-> n_tested = len(X)" in answer(process, "continue")
        after = answer(process, "continue")
        assert "ZeroDivisionError" in after and f"> {project}/mine.py(12)predict()" in after
        assert "(15, 3)" in answer(process, "p n_tested, self.width")
        process.sendline("quit")
        process.expect(pexpect.EOF)
        assert "BdbQuit" not in process.before
    assert process.exitstatus == 1
    assert files(project) == before


def test_a_module_that_fails_on_import_can_be_examined(project):
    Path("mine.py").write_text("size = 7\nsize / 0\n")
    Path("mine.toml").write_text(
        'datasets = { path = "kinds.csv", target = "kind" }\nalgorithms.learner = "mine.Model"'
    )
    with terminal(["cell", "mine.toml", "--pdb"]) as process:
        process.expect_exact("(Pdb) ")
        assert f"> {project}/mine.py(2)" in process.before
        assert answer(process, "p size").split()[-1] == "7"
        process.sendline("quit")
        process.expect(pexpect.EOF)
    assert process.exitstatus == 2


def test_the_example_for_open_axes_prints_each_stage_and_the_cubes_score(project, reference):
    example = cli("cell", "small.toml", "--where", "k=3", code=2).stderr.splitlines()[-1]
    words = shlex.split(example)[1:]
    printed = cli(*words).stdout
    accuracy = sweep.cells(reference, "accuracy", words[3::2])["value"].item()
    assert f"accuracy={accuracy:.6g} " in printed and "random kept 9 of 30 rows" in printed
    assert not Path("store").exists()
