"""A table as a reader sees it, free of any format: plain text in cells, some of them bold."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd

BOLD = "in bold"  # how a note speaks of bold cells; a format without bold type rewords it
_MEASURED = {"mean", "sd", "value", "statistic", "difference", "loss", "relative_loss", "ci_low", "ci_high"}


class TableCell(NamedTuple):
    text: str
    bold: bool = False
    detail: str = ""  # a second line, such as a mark and a p-value


@dataclass
class DisplayTable:
    """All text is unescaped."""

    header: list[str]
    rows: list[list[TableCell]]
    right: list[bool]  # the columns that are aligned to the right
    title: str = ""  # what all rows have in common
    footer: list[list[TableCell]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    source: str = ""

    def about(self, table: pd.DataFrame) -> "DisplayTable":
        """Add the remarks and the provenance of the table that this shows."""
        self.notes += table.attrs.get("notes", [])
        self.warnings += table.attrs.get("warnings", [])
        self.source = source(table)
        return self


def stacked(row: list[TableCell]) -> list[list[TableCell]]:
    """The row, and its details as a row of their own if it has any."""
    return [row, [TableCell(cell.detail) for cell in row]] if any(cell.detail for cell in row) else [row]


def runs_of(table: pd.DataFrame) -> str:
    runs = [f"{run['run']} ({run['name']}, {run['started']}, sweep {run['sweep']})" for run in table.attrs["runs"]]
    return "; ".join(runs) or "none"


def source(table: pd.DataFrame) -> str:
    """The command and the runs behind a table from a cube, on one line."""
    if "command" not in table.attrs:
        return ""
    return text_of(f"Command: {table.attrs['command']} | Runs: {runs_of(table)}")


def number(value: float, like: float | None = None) -> str:
    """To four significant digits, or to as many decimals as `like` would get."""
    if math.isnan(value):
        return "-"
    size = abs(value if like is None or not like or not math.isfinite(like) else like)
    if size and not 1e-4 <= size < 1e9:
        return f"{value:.3e}"
    return f"{value:z.{max(0, 3 - int(f'{size:.3e}'.partition('e')[2]))}f}"


def mean_and_sd(mean: float, sd: float, n: int, most: int) -> str:
    """With n, if that is less than the table's `most`."""
    like = max(abs(mean), sd)
    text = number(mean) if math.isnan(sd) else f"{number(mean, like)} ± {number(sd, like)}"
    return text + (f" (n={n})" if n < most else "")


def probability(p: float) -> str:
    return "-" if math.isnan(p) else f"{p:.3f}" if p >= 0.001 else f"{p:.0e}" if p else "0"


def text_of(value: Any, column: object = None) -> str:
    if isinstance(value, float):
        return number(value) if column in _MEASURED or math.isnan(value) else f"{value:.12g}"
    return "".join(own if own.isprintable() else "\N{REPLACEMENT CHARACTER}" for own in " ".join(str(value).split()))


def display_as_is(table: pd.DataFrame) -> DisplayTable:
    """The table as it stands."""
    settings = table.attrs.get("by", [])  # never rounded, even if a parameter is named like a statistic
    columns = [
        [TableCell(text_of(value, None if name in settings else name)) for value in table[name].tolist()]
        for name in table
    ]
    right = [pd.api.types.is_numeric_dtype(table[name]) for name in table]
    return DisplayTable([text_of(name) for name in table], list(map(list, zip(*columns, strict=True))), right).about(
        table
    )
