"""A table as a reader sees it, free of any format: plain text in cells, some of them bold."""

import math
from collections.abc import Container
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal, NamedTuple, Self

import pandas as pd

from sweep.analysis.notes import filled
from sweep.analysis.results import Summary, TableResult

_MEASURED = {"mean", "sd", "value", "statistic", "difference", "loss", "relative_loss", "ci_low", "ci_high"}
_OF_LABELS = {"dataset", "algorithm", "noise", "reference", "other"}


class TableCell(NamedTuple):
    text: str
    bold: bool = False
    detail: str = ""  # a second line, such as a mark and a p-value


@dataclass
class Names:
    """Gives a table the titles of labels, and remembers for which, so that it can list them."""

    result: TableResult
    shown: dict[str, str] = field(default_factory=dict)

    def __call__(self, label: str) -> str:
        if label not in self.shown:
            self.shown[label] = text_of(self.result.titles(label))
        return self.shown[label]

    def in_column(self, column: object, value: Any) -> str:
        """Only some columns hold labels: the selector `none` is not the noise setting of that name."""
        if column not in _OF_LABELS or not isinstance(value, str):
            return text_of(value)
        return self.shown.get(value) or filled(self.result.marked(value), self)

    def key(self) -> str:
        return text_of(self.result.titles.key(self.shown))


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
    source: list[str] = field(default_factory=list)  # a line for the command, and one for the runs
    # If bold cells are the best means: of each "row" or "column", and whether some means are over fewer splits.
    best_of: Literal["row", "column"] | None = None
    uneven: bool = False
    key: str = ""  # a sentence with the label behind each title. It is for the user, so no caption has it.

    @classmethod
    def of_columns(cls, columns: dict[str, list[str]], left: Container[str], title: str, notes: list[str]) -> Self:
        """By heading. All are aligned to the right but the `left` ones."""
        rows = [list(map(TableCell, row)) for row in zip(*columns.values(), strict=True)]
        return cls(list(columns), rows, [heading not in left for heading in columns], title, notes=notes)

    def annotated(self, result: TableResult, names: Names | None = None) -> "DisplayTable":
        """Add the notes, warnings and source of the result that this shows, and the key to its `names`."""
        names = names or Names(result)
        self.notes += (filled(note.template, names) for note in result.notes)
        self.warnings += (filled(warning.template, names) for warning in result.warnings)
        self.source, self.key = source_of(result), names.key()
        return self

    def all_notes(self, best_is_marked: str = "is in bold") -> list[str]:
        if self.best_of is None:
            return self.notes
        among = " among those with the most splits" if self.uneven else ""
        return [f"Mean ± sd; the best mean of each {self.best_of}{among} {best_is_marked}.", *self.notes]

    def caption(self) -> str:
        """The title, notes and warnings as one paragraph."""
        return " ".join(filter(None, [self.title, *self.all_notes(), *self.warnings]))


def runs_of(result: TableResult) -> str:
    runs = [f"{run['run']} ({run['name']}, {run['started']}, sweep {run['sweep']})" for run in result.runs]
    return "; ".join(runs) or "none"


def source_of(result: TableResult) -> list[str]:
    """The command and the runs behind a table from a cube. Each has a line, so that the command can be pasted."""
    return [f"Command: {printable(result.command)}", text_of(f"Runs: {runs_of(result)}")] if result.command else []


def number(value: float, like: float | None = None) -> str:
    """To four significant digits, or to as many decimals as `like` would get."""
    if math.isnan(value):
        return "-"
    size = abs(value if like is None or not like or not math.isfinite(like) else like)
    if size and not 1e-4 <= size < 1e9:
        return f"{value:.3e}"
    return format(value, _fixed_point(size))


@lru_cache(16)  # the numbers of one cell have the same size
def _fixed_point(size: float) -> str:
    return f"z.{max(0, 3 - int(f'{size:.3e}'.partition('e')[2]))}f"


def mean_and_sd(mean: float, sd: float, n: int, most: int) -> str:
    """With n, if that is less than the table's `most`."""
    like = max(abs(mean), sd)
    text = number(mean) if math.isnan(sd) else f"{number(mean, like)} ± {number(sd, like)}"
    return text + (f" (n={n})" if n < most else "")


def percent(share: float) -> str:
    return "-" if math.isnan(share) else f"{share:.1%}" if share >= 0.01 else f"{100 * share:.2g}%"


def probability(p: float) -> str:
    return "-" if math.isnan(p) else f"{p:.3f}" if p >= 0.001 else f"{p:.0e}" if p else "0"


def text_of(value: Any, column: object = None) -> str:
    if isinstance(value, float):
        return number(value) if column in _MEASURED or math.isnan(value) else f"{value:.12g}"
    return printable(" ".join(str(value).split()))


def printable(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else "\N{REPLACEMENT CHARACTER}" for char in text)


def records_of(table: pd.DataFrame) -> list[dict[Any, Any]]:
    """As `to_dict("records")`, in a third of the time."""
    names = table.columns.tolist()
    return [dict(zip(names, row, strict=True)) for row in table.to_numpy(object).tolist()]


def common_settings(table: pd.DataFrame, keys: list[str], names: Names) -> str:
    """A table's title, from the columns that never vary."""
    text = ", ".join(f"{key} = {names.in_column(key, table[key].array[0])}" for key in keys)
    return text and f"For {text}."


def display_as_is(result: TableResult) -> DisplayTable:
    names = Names(result)
    return as_is(result, names).annotated(result, names)


def as_is(result: TableResult, names: Names) -> DisplayTable:
    """Without notes."""
    table = result.frame
    # Settings are never rounded, even if a parameter is named like a statistic.
    settings = result.by if isinstance(result, Summary) else []

    def text(column: object, value: Any) -> str:
        if result.titles and column in _OF_LABELS:
            return names.in_column(column, value)
        return text_of(value, None if column in settings else column)

    columns = [[TableCell(text(name, value)) for value in table[name].tolist()] for name in table]
    right = [pd.api.types.is_numeric_dtype(table[name]) for name in table]
    rows = list(map(list, zip(*columns, strict=True)))
    return DisplayTable([text_of(name) for name in table], rows, right)
