"""The manual names every command and option."""

import re
from pathlib import Path

import pytest
from typer.main import get_command

from sweep.cli.commands import app

DOCS = Path(__file__).parents[2] / "docs"
COMMANDS = get_command(app).commands
FURTHER_PAGE = {"init": "own-data.md", "report": "report.md"}


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_and_its_options_are_in_the_manual(name):
    text = "".join((DOCS / page).read_text() for page in {"commands.md", FURTHER_PAGE.get(name, "commands.md")})
    assert f"| `sweep {name} " in text
    documented = set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", text))
    for option in COMMANDS[name].params:
        if option.param_type_name == "option" and not option.hidden:
            assert documented & {*option.opts, *option.secondary_opts}, option.opts
