"""`sweep init`."""

import sys
from typing import Any

import sweep
from sweep.cli.options import Option, argument, flag, repeated, takes


@takes(
    "data target task drop",
    data=argument("[DATA]", "A file, a folder, a pattern in quotes, a suite, or a name such as iris or openml:61."),
    categorical=repeated("Take its values as categories. May be repeated.", "COLUMN"),
    group=Option("Keep its rows on one side of a split.", "COLUMN"),
    missing_values=repeated("Marks a gap, in place of NA and the like. May be repeated.", "TEXT"),
    format=Option("The file's format, if its name does not tell."),
    sheet=Option("The sheet of a workbook."),
    sep=Option(r"What separates values; \t for a tab, or whitespace."),
    decimal=Option("The decimal mark."),
    thousands=Option("The mark between thousands."),
    encoding=Option("Such as cp1252 or utf-16."),
    no_header=flag("The first row holds values."),
    skip_lines=Option("Ignore the file's first lines.", "N", int),
    labels_path=Option("The file that has the target.", "FILE"),
    labels_sheet=Option("The sheet that has the target.", "SHEET"),
    transpose=flag("The samples are in columns."),
    each=flag("Make a dataset of each file that the pattern fits."),
)
def init(no_header: bool, data: str | None = None, sep: str | None = None, **options: Any) -> None:
    """Print a commented spec for one dataset or many, to save and run."""
    try:
        text = sweep.init(data, sep="\t" if sep == r"\t" else sep, header=not no_header, **options)
    except sweep.InputError as error:
        if "`" in str(error).replace("`sweep plan`", "") or " = " in str(error):
            raise sweep.InputError(f"{error}\nHere, keys are options, such as --sep ';' or --drop id.") from error
        raise
    sys.stdout.buffer.write(text.encode())  # TOML is UTF-8, whatever the terminal is
