"""An MkDocs hook that writes the reference pages: the commands from their help, and the API from its docstrings."""

from mkdocs.structure.files import File
from typer.main import get_command

import sweep
import sweep.estimators
from sweep.cli.commands import app

# These two are not in `__all__`, where they would hide Python's own.
PUBLIC = (*sweep.__all__, "list", "open")


def on_files(files, config):
    pages = {
        "commands.md": _commands(),
        "api.md": _docstrings("Python API", "sweep", PUBLIC),
        "estimators.md": _docstrings("scikit-learn classes", "sweep.estimators", sweep.estimators.__all__),
    }
    for path, parts in pages.items():
        files.append(File.generated(config, path, content="\n\n".join(parts)))


def _commands():
    program = get_command(app)
    parent = program.context_class(program, info_name="sweep", terminal_width=110, max_content_width=110)
    yield "# Commands"
    yield "[Running](running.md) has the exit codes, and [Reading results](results.md) the formats and columns."
    for name, command in program.commands.items():
        yield f"## `sweep {name}`"
        yield f"```text\n{command.get_help(command.context_class(command, parent, name))}\n```"


def _docstrings(title, module, names):
    yield f"# {title}"
    for name in sorted(names, key=lambda name: (name[0].isupper(), name)):
        yield f"::: {module}.{name}"
