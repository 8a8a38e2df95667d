"""The commands and their options."""

from typing import Annotated

import typer

import sweep
from sweep.cli import analysing
from sweep.cli.formats import Format, FormatOption, StoreArgument
from sweep.cli.hubness import hubness
from sweep.cli.init import init
from sweep.cli.report import report

app = typer.Typer(
    help="Run a grid of dataset × split × ratio × algorithm × noise on Dask, and query its cube.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

SpecArgument = Annotated[str, typer.Argument(metavar="SPEC", help="A TOML file, or a preset such as demo.")]
StoreOption = Annotated[str | None, typer.Option("--store", help="The cube. Default: store/<spec name>.zarr.")]
Workers = Annotated[int | None, typer.Option(min=1, help="Worker processes. Default: one for each core.")]
Recompute = Annotated[bool, typer.Option("--recompute", help="Discard and redo outdated or damaged cells.")]
RetryFailed = Annotated[bool, typer.Option("--retry-failed", help="Try failed cells again.")]
ClusterOption = Annotated[
    str | None,
    typer.Option("--cluster", help="tcp://… or tls://…, a scheduler file, or a TOML file that starts a cluster."),
]
FailFast = Annotated[bool, typer.Option("--fail-fast", help="Stop at the first failed cell.")]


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


@app.command()
def run(
    spec: SpecArgument,
    store: StoreOption = None,
    workers: Workers = None,
    cluster: ClusterOption = None,
    recompute: Recompute = False,
    retry_failed: RetryFailed = False,
    fail_fast: FailFast = False,
) -> None:
    """Compute the cells that the store lacks, and print a summary."""
    from sweep.cli.launch import launch
    from sweep.spec.load import load_spec

    launch(
        load_spec(spec),
        store,
        workers=workers,
        cluster=cluster,
        recompute=recompute,
        retry_failed=retry_failed,
        fail_fast=fail_fast,
    )


@app.command()
def resume(
    store: StoreArgument,
    workers: Workers = None,
    cluster: ClusterOption = None,
    recompute: Recompute = False,
    retry_failed: RetryFailed = False,
    fail_fast: FailFast = False,
) -> None:
    """Run again, from the spec kept in the store."""
    from sweep.api.running import stored_spec
    from sweep.cli.launch import launch

    launch(
        stored_spec(store),
        store,
        workers=workers,
        cluster=cluster,
        recompute=recompute,
        retry_failed=retry_failed,
        fail_fast=fail_fast,
    )


@app.command()
def plan(
    spec: SpecArgument,
    store: StoreOption = None,
    workers: Workers = None,
    recompute: Recompute = False,
    retry_failed: RetryFailed = False,
    format: FormatOption = Format.table,
) -> None:
    """Show what a run would do, and compute nothing."""
    from sweep.cli.tables import show

    show(sweep.plan(spec, store, workers=workers, recompute=recompute, retry_failed=retry_failed), format)


@app.command()
def status(
    store: StoreArgument,
    failures: Annotated[bool, typer.Option("--failures", help="Print only the failures, with tracebacks.")] = False,
    format: FormatOption = Format.table,
) -> None:
    """Show progress, and failures grouped by cause. Works during a run."""
    from sweep.cli.tables import describe_failures, show

    causes = sweep.failures(store)
    if failures and format != Format.table:
        show(causes, format)
    elif failures:
        print("\n".join(describe_failures(causes, tracebacks=True)) or "No cell has failed.")
    else:
        show(sweep.status(store), format, describe_failures(causes))


for command in (analysing.query, analysing.compare, analysing.rank, analysing.robustness, analysing.tradeoff):
    app.command()(command)
app.command()(report)
app.command()(hubness)
app.command()(init)


@app.command("list")
def list_(
    kind: Annotated[
        str | None,
        typer.Argument(help="Only presets, datasets, learners, selectors, filters, reductions, noise or metrics."),
    ] = None,
    format: FormatOption = Format.table,
) -> None:
    """List what is built in."""
    from sweep.cli.tables import show

    show(sweep.list(kind), format)
