"""`sweep init`."""

import sys
from typing import Annotated

import typer

import sweep


def init(
    data: Annotated[
        str | None,
        typer.Argument(
            metavar="[DATA]",
            help="A file, a folder, a pattern in quotes, a suite, or a name such as iris or openml:61.",
        ),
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
    sep: Annotated[str | None, typer.Option(help=r"What separates values; \t for a tab, or whitespace.")] = None,
    decimal: Annotated[str | None, typer.Option(help="The decimal mark.")] = None,
    thousands: Annotated[str | None, typer.Option(help="The mark between thousands.")] = None,
    encoding: Annotated[str | None, typer.Option(help="Such as cp1252 or utf-16.")] = None,
    no_header: Annotated[bool, typer.Option("--no-header", help="The first row holds values.")] = False,
    skip_lines: Annotated[int | None, typer.Option(metavar="N", help="Ignore the file's first lines.")] = None,
    labels_path: Annotated[str | None, typer.Option(metavar="FILE", help="The file that has the target.")] = None,
    labels_sheet: Annotated[str | None, typer.Option(metavar="SHEET", help="The sheet that has the target.")] = None,
    transpose: Annotated[bool, typer.Option("--transpose", help="The samples are in columns.")] = False,
    each: Annotated[bool, typer.Option("--each", help="Make a dataset of each file that the pattern fits.")] = False,
) -> None:
    """Print a commented spec for one dataset or many, to save and run."""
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
            thousands=thousands,
            encoding=encoding,
            header=not no_header,
            skip_lines=skip_lines,
            labels_path=labels_path,
            labels_sheet=labels_sheet,
            transpose=transpose,
            each=each,
        )
    except sweep.InputError as error:
        hint = (
            "Here, keys are options, such as --sep ';' or --drop id."
            if "`" in str(error).replace("`sweep plan`", "") or " = " in str(error)
            else ""
        )
        raise sweep.InputError(f"{error}\n{hint}".strip()) from error
    sys.stdout.buffer.write(text.encode())  # TOML is UTF-8, whatever the terminal is
