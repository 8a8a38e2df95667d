"""Printing a table, or saving it, in each format; and saving its figure."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
from rich.cells import cell_len

from sweep.analysis.notes import Note, texts
from sweep.analysis.results import Ranking, TableResult
from sweep.errors import InputError, RunError, listing
from sweep.reporting.tables.display import DisplayTable, TableCell, source_of
from sweep.reporting.tables.export import FOR_PROGRAMS, exported, in_format, layout
from sweep.streams import best_effort

if TYPE_CHECKING:
    from sweep.reporting.figures.drawing import NotebookFigure

_PLOT_SUFFIXES = (".png", ".svg", ".pdf")


def show(table: pd.DataFrame, format: str, notes: Iterable[str] = ()) -> None:
    """A table from a public function as it stands, with its notes and then these."""
    remarks = [Note(text) for text in (*table.attrs.get("notes", ()), *notes)]
    show_result(TableResult(table, notes=remarks), format)


def show_result(result: TableResult, format: str, out: Path | None = None, effects: bool = False) -> None:
    """A reader gets the layout with its notes. A program gets the table itself, and the notes go to stderr."""
    remarks = []
    if format == "table":
        table = layout(in_format(result, format, effects), effects)
        if not out:
            table.warnings, table.source = [], []  # both are on the screen already
        text = _plain(table)
    else:
        text = exported(result, format, effects, saved=bool(out))
    if format in FOR_PROGRAMS:
        remarks = [*texts(result.notes), *([] if out else source_of(in_format(result, format, effects)))]
    if isinstance(result, Ranking) and result.is_tested:
        remarks.append("To test one algorithm against each other one, add --reference ALGORITHM.")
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


def _lines(rows: list[list[TableCell]]) -> Iterator[list[str]]:
    for row in rows:
        yield [f"*{cell.text}" if cell.bold else cell.text for cell in row]
        if any(cell.detail for cell in row):
            yield [cell.detail for cell in row]


def _plain(table: DisplayTable) -> str:
    body, footer = list(_lines(table.rows)), list(_lines(table.footer))
    widths = [max(map(cell_len, column)) for column in zip(table.header, *body, *footer, strict=True)]

    def padded(text: str, width: int, to_right: bool) -> str:
        space = " " * (width - cell_len(text))
        return space + text if to_right else text + space

    rule = ["-" * width for width in widths]
    rows = [table.header, rule, *body, *([rule, *footer] if footer else [])]
    aligned = "\n".join("  ".join(map(padded, row, widths, table.right)).rstrip() for row in rows)
    remarks = "\n".join(filter(None, [*table.all_notes("has a *"), *table.warnings, table.key, *table.source]))
    return "\n\n".join(filter(None, [table.title, aligned, remarks]))


def check_plot(plot: Path | None) -> None:
    if plot and plot.suffix.lower() not in _PLOT_SUFFIXES:
        raise InputError(f"--plot {plot}: the name should end in one of {listing(_PLOT_SUFFIXES)}.")


def save_plot(figure: "NotebookFigure", plot: Path) -> None:
    from sweep.reporting.figures.drawing import picture

    try:
        plot.write_bytes(picture(figure, plot.suffix.lower()[1:]))
    except OSError as error:
        raise InputError(f"--plot {plot}: cannot write it: {error.strerror}.") from None
    print(f"Caption for {plot}: {figure.caption}", file=sys.stderr)
