"""CSV and its relatives."""

import csv
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

from sweep.data import files
from sweep.data.columns import is_number
from sweep.data.dataset import Source
from sweep.data.readers import headers
from sweep.data.readers.headers import Heads
from sweep.data.table import Record, Table
from sweep.errors import InputError, SweepWarning, warn

_SEPARATORS = (",", ";", "\t", "|")
_HEAD_CHARACTERS = 2**18


def read(path: Path, source: Source) -> Table:
    lines = files.lines(path, source.encoding)
    first = _first_lines(lines)
    text = "".join(first)
    if not text.strip():
        raise InputError(f"{path} is empty.")
    separators = [source.sep] if source.sep else [sep for sep in _SEPARATORS if sep in text] or [",", " "]
    heads = {sep: _head(path, first, sep) for sep in separators}
    if not any(heads.values()):  # then no separator is to blame, so let the error out
        next(records(path, first, separators[0]), None)
        raise InputError(f"{path} is empty.")
    line: int | None = None
    if not source.header:
        sep = _without_header(path, heads)
    elif source.target is None:
        sep = _evenest(heads)
        line = headers.likeliest(heads[sep])[0]
    elif found := headers.naming(heads, source.target):
        sep, line = found
    else:
        raise headers.not_named(path, source.target, heads[_evenest(heads)], "`sep`")
    return headers.table_below(str(path), records(path, chain(first, lines), sep), line, "line", sep)


def plain_records(path: Path, encoding: str | None) -> Iterator[Record]:
    """Of a file of numbers. Its first line tells the separator; commas come last, as they may be decimal marks."""
    lines = files.lines(path, encoding)
    first = _first_lines(lines)
    line = next(filter(None, map(str.strip, first)), "")
    return records(path, chain(first, lines), next((sep for sep in "\t;," if sep in line), " "))


def records(path: Path, lines: Iterable[str], sep: str) -> Iterator[Record]:
    """The rows that hold anything, each with the line on which it starts. Values keep their trailing spaces."""
    own: list[str] = []  # the lines of the present row

    def noted() -> Iterator[str]:
        for line in map(str.strip, lines) if sep == " " else lines:
            own.append(line)
            yield line

    reader, start = csv.reader(noted(), delimiter=sep, skipinitialspace=True), 1
    try:
        for row in reader:
            if len(own) > 1:
                # A stray quote swallows the rows after it. Strictness on every row would refuse `"a" ,b` too.
                next(csv.reader(own, reader.dialect, strict=True))
                if len(row) > 1 and 2 * sum(line.count(sep) == len(row) - 1 for line in own) > len(own):
                    warn(
                        f"{path}, line {start}: a quotation mark joins the lines up to {start + len(own) - 1} into one "
                        "row, though they look like full rows. If it is a stray one, remove it."
                    )
            if any(map(str.strip, row)):
                yield start, row
            start += len(own)
            own.clear()
    except csv.Error as error:
        raise InputError(f"{path}, line {start}: {error}. Is a quotation mark left open?") from error


def _first_lines(lines: Iterator[str]) -> list[str]:
    first, size = [], 0
    for line in lines:
        first.append(line)
        size += len(line)
        if size > _HEAD_CHARACTERS and len(first) > headers.WITHIN:
            break
    return first


def _head(path: Path, lines: list[str], sep: str) -> list[Record]:
    """The first rows, as far as they can be read: a wrong separator makes errors of its own."""
    rows: list[Record] = []
    with suppress(InputError), warnings.catch_warnings(action="ignore", category=SweepWarning):
        rows.extend(headers.head(records(path, lines, sep)))
    return rows


def _numeric_share(rows: list[Record]) -> float:
    return sum(is_number(text) for _, row in rows for text in row) / sum(len(row) for _, row in rows)


def _evenest(heads: Heads) -> str:
    def merit(sep: str) -> tuple[bool, int, float, int]:
        width, count = headers.usual_width(heads[sep])
        return width > 1, count, _numeric_share(heads[sep]), width

    return max((sep for sep in heads if heads[sep]), key=merit)


def _without_header(path: Path, heads: Heads) -> str:
    widths = {sep: {len(row) for _, row in rows} for sep, rows in heads.items() if rows}
    even = [sep for sep in widths if len(widths[sep]) == 1 and widths[sep] != {1}]

    def accounts_for_rivals(sep: str) -> bool:
        """In `1,5;a`, the semicolon leaves the comma inside a number."""
        rivals = [rival for rival in even if rival != sep]
        return all(is_number(text) for rival in rivals for _, row in heads[sep] for text in row if rival in text)

    fitting = list(filter(accounts_for_rivals, even)) or even
    fitting = fitting or [sep for sep in widths if sep != " " or len(widths) == 1]
    if len(fitting) != 1:
        raise InputError(f"{path}: cannot tell what separates the values. Set `sep`.")
    return fitting[0]
