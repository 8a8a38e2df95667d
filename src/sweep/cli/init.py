"""`sweep init`."""

import sys
from typing import Annotated

import typer

import sweep


def init(
    data: Annotated[
        str | None, typer.Argument(metavar="[DATA]", help="A file, a pattern in quotes, or a name in the catalogue.")
    ] = None,
    target: Annotated[str | None, typer.Option(metavar="COLUMN", help="The column to predict.")] = None,
    task: Annotated[str | None, typer.Option(help="classification or regression.")] = None,
    drop: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="Ignore it. May be repeated.")] = None,
    categorical: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Take its values as categories. May be repeated.")
    ] = None,
    group: Annotated[str | None, typer.Option(metavar="COLUMN", help="Keep its rows on one side of a split.")] = None,
    missing_values: Annotated[
        list[str] | None,
        typer.Option(metavar="TEXT", help="Marks a gap, in place of NA and the like. May be repeated."),
    ] = None,
    format: Annotated[str | None, typer.Option(help="The file's format, if its name does not tell.")] = None,
    sheet: Annotated[str | None, typer.Option(help="The sheet of a workbook.")] = None,
    sep: Annotated[str | None, typer.Option(help=r"What separates values; \t for a tab.")] = None,
    decimal: Annotated[str | None, typer.Option(help="The decimal mark.")] = None,
    encoding: Annotated[str | None, typer.Option(help="Such as cp1252 or utf-16.")] = None,
    no_header: Annotated[bool, typer.Option("--no-header", help="The first row holds values.")] = False,
) -> None:
    """Print a commented spec for a dataset, to save and run."""
    try:
        text = sweep.init(
            data,
            target,
            task=task,
            drop=drop or (),
            categorical=categorical or (),
            group=group,
            missing_values=missing_values or None,
            format=format,
            sheet=sheet,
            sep="\t" if sep == r"\t" else sep,
            decimal=decimal,
            encoding=encoding,
            header=not no_header,
        )
    except sweep.InputError as error:
        hint = (
            "Here, keys are options, such as --sep ';' or --drop id."
            if "`" in str(error) or " = " in str(error)
            else ""
        )
        raise sweep.InputError(f"{error}\n{hint}".strip()) from error
    sys.stdout.buffer.write(text.encode())  # TOML is UTF-8, whatever the terminal is
