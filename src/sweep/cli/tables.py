"""Printing a table, or saving it, in each format."""

import sys
from collections.abc import Callable
from pathlib import Path

import pandas as pd
from rich.cells import cell_len

from sweep.errors import InputError, RunError, counted
from sweep.reporting.tables.display import BOLD, DisplayTable, TableCell, display_as_is, source, stacked
from sweep.reporting.tables.latex import latex
from sweep.reporting.tables.text_formats import as_csv, as_json, markdown, with_source
from sweep.streams import best_effort

Layout = Callable[[pd.DataFrame], DisplayTable]
_FOR_PROGRAMS = {"csv": as_csv, "json": as_json}


def show(table: pd.DataFrame, format: str, layout: Layout = display_as_is, out: Path | None = None) -> None:
    """A reader gets the layout with its notes. A program gets the table itself, and the notes go to stderr."""
    if format in _FOR_PROGRAMS:
        text = _FOR_PROGRAMS[format](with_source(table) if out else table)
        remarks = [*table.attrs.get("notes", []), "" if out else source(table)]
    else:
        sheet = layout(table)
        if format == "table" and not out:
            sheet.warnings, sheet.source = [], ""  # both are on the screen already
        text, remarks = {"table": _plain, "markdown": markdown, "latex": latex}[format](sheet), []
    if out:
        try:
            out.write_text(text + "\n", encoding="utf-8")
        except OSError as error:
            raise InputError(f"--out {out}: cannot write it: {error.strerror}.") from None
    else:
        try:
            print(text, flush=True)
        except BrokenPipeError:
            raise  # the reader has had enough, as `head` does
        except OSError as error:
            sys.stdout = best_effort(None)  # or Python would try again at exit
            raise RunError(f"Cannot print the table: {error.strerror}.") from None
    for remark in filter(None, remarks):
        print(remark, file=sys.stderr)


def describe_failures(causes: pd.DataFrame, tracebacks: bool = False) -> list[str]:
    lines = []
    for cause in causes.to_dict("records"):
        lines += [
            f"{counted(cause['cells'], 'cell')} failed in {cause['step']}: {cause['error']}",
            f"  datasets: {cause['datasets']}; algorithms: {cause['algorithms']}",
            *(f"    {line}" for line in cause["traceback"].splitlines() if tracebacks),
        ]
    return lines


def _plain(sheet: DisplayTable) -> str:
    def texts(rows: list[list[TableCell]]) -> list[list[str]]:
        return [["*" * own.bold + own.text for own in line] for row in rows for line in stacked(row)]

    body, footer = texts(sheet.rows), texts(sheet.footer)
    widths = [max(map(cell_len, column)) for column in zip(sheet.header, *body, *footer, strict=True)]

    def padded(text: str, width: int, to_right: bool) -> str:
        space = " " * (width - cell_len(text))
        return space + text if to_right else text + space

    rule = ["-" * width for width in widths]
    rows = [sheet.header, rule, *body, *[rule] * bool(footer), *footer]
    table = "\n".join("  ".join(map(padded, row, widths, sheet.right)).rstrip() for row in rows)
    notes = [note.replace(f"is {BOLD}.", "has a *.") for note in sheet.notes]
    remarks = "\n".join(filter(None, [*notes, *sheet.warnings, sheet.source]))
    return "\n\n".join(filter(None, [sheet.title, table, remarks]))
