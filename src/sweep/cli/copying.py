"""The command that backs up, trims and merges cubes."""

from typing import Annotated

import typer

import sweep
from sweep.cli.formats import Format, FormatOption, KeepResults
from sweep.cli.selection import SpecOption, WhereOption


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
