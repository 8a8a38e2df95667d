"""The command that shows how far a cube is."""

from typing import Annotated

import typer

import sweep
from sweep.cli.formats import Format, FormatOption, StoreArgument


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
