"""The `--format` option and the STORE argument, which commands in several files take."""

from enum import StrEnum
from typing import Annotated

import typer


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"
    markdown = "markdown"
    latex = "latex"


FormatOption = Annotated[Format, typer.Option("--format", help="How to print the table.")]
KeepResults = Annotated[
    bool, typer.Option("--keep-results", help="Accept a change of code, library or revision as harmless.")
]
StoreArgument = Annotated[str, typer.Argument(metavar="STORE", help="A cube, such as store/demo.zarr.")]
