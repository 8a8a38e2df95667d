"""The commands that show how far a cube is, and that copy it."""

import warnings
from typing import Annotated

import typer

import sweep
from sweep.cli.options import Format, FormatOption, KeepResults, SpecOption, StoreArgument, WhereOption


def status(
    store: StoreArgument,
    failures: Annotated[bool, typer.Option("--failures", help="Print only the failures, with tracebacks.")] = False,
    format: FormatOption = Format.table,
    where: WhereOption = None,
    spec: SpecOption = None,
) -> None:
    """Show progress, failures grouped by cause, and the cells and jobs that run now."""
    from sweep.analysis.failures import describe_failures
    from sweep.cell_table.selecting import within_spec
    from sweep.cli.tables import show

    chosen = within_spec(where, spec)
    with warnings.catch_warnings(action=None if failures else "ignore"):  # the table's notes say the same
        causes = sweep.failures(store, chosen)
    if failures and format != Format.table:
        show(causes, format)
    elif failures:
        print("\n".join(describe_failures(causes, tracebacks=True)) or "No cell has failed.")
    else:
        show(sweep.status(store, chosen), format, describe_failures(causes))


def log(
    store: StoreArgument,
    most: Annotated[int, typer.Option(min=1, help="Print at most so many logs. The other formats have all.")] = 20,
    format: FormatOption = Format.table,
    where: WhereOption = None,
    spec: SpecOption = None,
) -> None:
    """Show what the cells' methods printed and warned. Works during a run."""
    from sweep.analysis.method_logs import describe_logs
    from sweep.cli.tables import show

    logs = sweep.log(store, where, spec=spec)
    if format == Format.table:
        print("\n".join(describe_logs(logs, most)))
    else:
        show(logs, format)


def copy(
    stores: Annotated[list[str], typer.Argument(metavar="STORE...", help="One cube, or several to merge.")],
    to: Annotated[str, typer.Option("--to", metavar="NEW", help="The new cube: a folder, or s3://bucket/prefix.")],
    where: WhereOption = None,
    spec: SpecOption = None,
    keep_results: KeepResults = False,
    format: FormatOption = Format.table,
) -> None:
    """Write a new cube from others: a backup, a trimmed cube or a merger. Works during a run."""
    from sweep.cli.tables import show

    show(sweep.copy(stores, to, where, spec, keep_results=keep_results), format)
