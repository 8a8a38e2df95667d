"""A table as CSV or JSON for programs, at full precision, or as Markdown for readers."""

import json
import math
import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from sweep.analysis.results import Summary, TableResult
from sweep.cell_table.selecting import PARAMETER_PREFIX
from sweep.reporting.tables.display import DisplayTable, TableCell, runs_of

# An underscore inside a word is no markup.
_SPECIAL = re.compile(r"[\\|*`<>\[\]&~$]|(?<![^\W_])_|_(?![^\W_])")
_FORMULA, _NEEDS_QUOTES = re.compile(r"\s*[=+@]|[\t\r]|\s*-."), re.compile('[,"\r\n]')


def with_source(result: TableResult) -> pd.DataFrame:
    """With the `command` and the `runs` as last columns: neither CSV nor JSON has comments."""
    if not result.command:
        return result.frame
    source = {"command": result.command, "runs": runs_of(result)}
    # A parameter or a pivot's value may have one of these names.
    spread = result.spread if isinstance(result, Summary) and result.spread else []
    renamed = {name: f"{name} mean" if name in spread else PARAMETER_PREFIX + name for name in source}
    return result.frame.rename(columns=renamed).assign(**source)


def _rows(table: pd.DataFrame, convert: Callable[[Any], Any]) -> Iterator[tuple[Any, ...]]:
    """With None for what is missing. Each distinct value of a column is converted once."""
    columns = (pd.factorize(table[name]) for name in table)
    converted = (np.array([*map(convert, distinct.tolist()), None], object)[at].tolist() for at, distinct in columns)
    return zip(*converted, strict=True)


def _csv_field(value: Any) -> str:
    """A spreadsheet would run text that starts like a formula, so that gets an apostrophe."""
    if isinstance(value, float):  # most of a report's fields
        return str(value)
    if not isinstance(value, str):
        return _quoted(str(value))
    return _quoted(f"'{value}" if _FORMULA.match(value) else value)


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def as_csv(table: pd.DataFrame) -> str:
    return "\n".join(csv_lines(table))


def csv_lines(table: pd.DataFrame) -> list[str]:
    lines = [",".join(map(_csv_field, table))]
    lines += [",".join([field or "" for field in row]) for row in _rows(table, _csv_field)]
    return [line or '""' for line in lines]  # a reader would pass over an empty line


def as_json(table: pd.DataFrame) -> str:
    """One record to a line, with null for NaN and infinity."""
    names, encode = list(map(str, table)), json.JSONEncoder(ensure_ascii=False, default=np.generic.item).encode
    rows = _rows(table, lambda value: None if isinstance(value, float) and math.isinf(value) else value)
    return "[\n" + ",\n".join(encode(dict(zip(names, row, strict=True))) for row in rows) + "\n]"


def _escape(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", text)


def _cell(cell: TableCell) -> str:
    return " ".join(
        filter(None, [f"**{_escape(cell.text)}**" if cell.bold else _escape(cell.text), _escape(cell.detail)])
    )


def markdown(table: DisplayTable) -> str:
    """The table, then the notes and the source as paragraphs."""
    header, *rows = [list(map(_cell, row)) for row in (map(TableCell, table.header), *table.rows, *table.footer)]
    widths = [max(3, *map(len, column)) for column in zip(header, *rows, strict=True)]
    rule = ["-" * (width - 1) + (":" if right else "-") for width, right in zip(widths, table.right, strict=True)]

    def line(row: list[str]) -> str:
        cells = zip(row, widths, table.right, strict=True)
        return f"| {' | '.join(text.rjust(width) if right else text.ljust(width) for text, width, right in cells)} |"

    remarks = (table.caption(), table.key, *table.source)
    paragraphs = [_escape(" ".join(text.split())) for text in remarks if text]
    return "\n\n".join(["\n".join(map(line, (header, rule, *rows))), *paragraphs])
