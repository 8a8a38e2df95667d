"""The examples of docs/data.md, up to those of many datasets, which test_members.py has."""

import re
import shlex
from functools import partial
from pathlib import Path

import pytest
from typer.testing import CliRunner

import sweep
from sweep.cli.commands import app
from tests.data.splits.test_ready_made import write as write_fold

PAGE = (Path(__file__).parents[2] / "docs/data.md").read_text().partition("## Many datasets at once")[0]
pytestmark = pytest.mark.filterwarnings("ignore::sweep.errors.SweepWarning")


def examples(language):
    found = re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)
    assert found
    return pytest.mark.parametrize("example", found, ids=range(len(found)))


@pytest.fixture(autouse=True)
def files(here, client, monkeypatch):
    for name, text in re.findall(r"`([\w.]+)`[^`\n]*:\n\n```csv\n(.*?)```", PAGE, re.DOTALL):
        Path(name).write_text(text)
    for fold in (1, 2):
        write_fold(fold, "toy-2-")
    monkeypatch.setattr(sweep, "run", partial(sweep.run, client=client))  # spares starting a cluster for each


def assert_all_done(cube):
    assert (cube["status"] == 1).all()


@pytest.mark.slow
@examples("console")
def test_commands_print_what_the_page_shows(example):
    for line, shown in re.findall(r"\$ (.*)\n((?:(?!\$ ).*\n)*)", example):
        command, _, file = line.partition(" > ")
        program, *words = shlex.split(command)
        if program == "head":
            assert Path(words[1]).read_text().splitlines()[: -int(words[0])] == shown.splitlines()
        elif words[0] == "run":
            assert_all_done(sweep.run(*words[1:]))
        elif file:
            Path(file).write_text(CliRunner().invoke(app, words, catch_exceptions=False).stdout)
        else:
            assert f"error: {CliRunner().invoke(app, words).exception}\n" == shown


@examples("toml")
def test_specs_run(example):
    Path("spec.toml").write_text(example)
    assert_all_done(sweep.run("spec.toml"))


@examples("python")
def test_scripts_run(example):
    exec(example, scope := {"__name__": "__main__"})
    assert_all_done(scope["cube"])
