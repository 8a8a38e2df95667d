"""A file's rows as text, with the line each came from."""

import csv
import io
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from sweep.errors import InputError, choices, counted


@dataclass
class Table:
    path: Path
    names: list[str]
    rows: list[list[str]]
    lines: list[int]
    # What the format itself declares, by column.
    nominal: dict[int, list[str]] = field(default_factory=dict)
    numeric: set[int] = field(default_factory=set)
    unused: set[int] = field(default_factory=set)
    target: int | None = None
    commas_may_be_decimal: bool = False

    def column(self, name: str, key: str) -> int:
        found = [i for i, own in enumerate(self.names) if own == name]
        found = found or [i for i, own in enumerate(self.names) if fold(own) == fold(name)]
        if len(found) > 1:
            raise InputError(f"{self.path}: {key} = {name!r} fits {len(found)} columns. Give them distinct names.")
        if not found:
            raise InputError(f"{self.path}: {key} = {name!r} is not a column. {choices(name, self.names)}")
        return found[0]

    def add(self, line: int, row: list[str]) -> None:
        if len(row) != len(self.names):
            found = f"{counted(len(row), 'value')} for {counted(len(self.names), 'column')}"
            raise InputError(f"{self.path}, line {line}: {found}, starting with {row[0][:40]!r}.")
        self.rows.append(row)
        self.lines.append(line)


def fold(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def read_text(path: Path, encoding: str | None) -> str:
    advice = 'Save it as UTF-8, or set `encoding` (such as "cp1252" or "utf-16").'
    try:
        text = path.read_text(encoding=encoding or "utf-8").removeprefix("\ufeff")
    except UnicodeError as error:
        raise InputError(f"{path} is not {encoding or 'UTF-8'} text. {advice}") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if "\0" in text:
        raise InputError(f"{path} is not {encoding or 'UTF-8'} text. {advice}")
    return text


def records(path: Path, text: str, sep: str, first_line: int = 1) -> Iterator[tuple[int, list[str]]]:
    """The rows that hold anything, each with the line on which it starts."""
    lines = io.StringIO(text).readlines()
    reader = csv.reader(lines, delimiter=sep, skipinitialspace=True)
    start = 0
    try:
        for raw in reader:
            if reader.line_num > start + 1:
                # A stray quote swallows the rows after it. Strictness on every row would refuse `"a" ,b` too.
                next(csv.reader(lines[start : reader.line_num], reader.dialect, strict=True))
            row = [value.strip() for value in raw]
            if any(row):
                yield first_line + start, row
            start = reader.line_num
    except csv.Error as error:
        raise InputError(f"{path}, line {first_line + start}: {error}. Is a quotation mark left open?") from error
