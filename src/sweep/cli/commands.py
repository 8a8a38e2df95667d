"""The list of commands."""

from typing import Annotated

import typer

import sweep
from sweep.cli import analysing, running, stores
from sweep.cli.cell import cell
from sweep.cli.hubness import hubness
from sweep.cli.init import init
from sweep.cli.options import argument, takes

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


@takes(
    "kind format",
    kind=argument(
        "[KIND]", "Only presets, datasets, suites, learners, selectors, filters, reductions, noise or metrics."
    ),
)
def list_(format: str, kind: str | None = None) -> None:
    """List what is built in."""
    from sweep.cli.tables import show

    show(sweep.list(kind), format)


for command in (
    *(running.run, running.resume, running.plan, running.submit, running.stop),
    *(stores.status, stores.log, cell, stores.copy, stores.verify, stores.unpack),
    *(analysing.query, analysing.table, analysing.compare, analysing.rank, analysing.robustness, analysing.tradeoff),
    *(analysing.effects, analysing.report, hubness, init, list_),
):
    app.command()(command)
