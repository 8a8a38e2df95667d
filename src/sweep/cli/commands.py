"""The list of commands."""

from typing import Annotated

import typer

import sweep
from sweep.cli import analysing, running
from sweep.cli.cell import cell
from sweep.cli.copying import copy
from sweep.cli.formats import Format, FormatOption
from sweep.cli.hubness import hubness
from sweep.cli.init import init
from sweep.cli.report import report
from sweep.cli.status import status

app = typer.Typer(
    help="Run a grid of dataset × split × ratio × algorithm × noise on Dask, and query its cube.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _version(wanted: bool) -> None:
    if wanted:
        print(f"sweep {sweep.__version__}")
        raise typer.Exit


@app.callback()
def _common(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


for command in (running.run, running.resume, running.plan, status, cell, copy):
    app.command()(command)
for analysis in (
    analysing.query,
    analysing.table,
    analysing.compare,
    analysing.rank,
    analysing.robustness,
    analysing.tradeoff,
):
    app.command()(analysis)
app.command()(report)
app.command()(hubness)
app.command()(init)


@app.command("list")
def list_(
    kind: Annotated[
        str | None,
        typer.Argument(
            help="Only presets, datasets, suites, learners, selectors, filters, reductions, noise or metrics."
        ),
    ] = None,
    format: FormatOption = Format.table,
) -> None:
    """List what is built in."""
    from sweep.cli.tables import show

    show(sweep.list(kind), format)
