"""The command that shows how far a cube is."""

import warnings
from typing import Annotated

import typer

import sweep
from sweep.cli.formats import Format, FormatOption, StoreArgument
from sweep.cli.selection import SpecOption, WhereOption


def status(
    store: StoreArgument,
    failures: Annotated[bool, typer.Option("--failures", help="Print only the failures, with tracebacks.")] = False,
    format: FormatOption = Format.table,
    where: WhereOption = None,
    spec: SpecOption = None,
) -> None:
    """Show progress, and failures grouped by cause. Works during a run."""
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
