"""A file's rows as text, with the line each came from."""

import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from sweep.errors import InputError, choices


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
            raise InputError(f"{self.path}, line {line}: {len(row)} values for {len(self.names)} columns.")
        self.rows.append(row)
        self.lines.append(line)


def fold(name: str) -> str:
    return " ".join(name.casefold().split())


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
    reader = csv.reader(io.StringIO(text), delimiter=sep, skipinitialspace=True)
    line = first_line
    try:
        for raw in reader:
            row = [value.strip() for value in raw]
            if any(row):
                yield line, row
            line = first_line + reader.line_num
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: {error}. Is a quotation mark left open?") from error
