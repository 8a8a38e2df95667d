"""Delimited text: CSV and its relatives, and the UCR archive's time series."""

import csv
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from statistics import fmean

import numpy as np

from sweep.data.dataset import Source
from sweep.data.limits import check_shape
from sweep.data.reading import files
from sweep.data.reading.formats import headers
from sweep.data.reading.formats.headers import FirstRows
from sweep.data.reading.table import NumberedRow, Table
from sweep.data.text import EXCERPT, is_number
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
    if not any(heads.values()):  # then the error is not a wrong separator's, so let it out
        next(_rows(path, first, separators[0]), None)
        raise InputError(f"{path} is empty.")
    line: int | None = None
    if not source.header:
        sep = _without_header(path, heads)
    elif source.target is None:
        sep = _evenest(heads)
        line = headers.likeliest(heads[sep])[0]
    elif found := headers.naming_target(heads, source.target):
        sep, line = found
    else:
        raise headers.not_named(path, source.target, heads[_evenest(heads)], "`sep`")
    return headers.table_below(str(path), _rows(path, chain(first, lines), sep), line, "line", sep)


def read_ucr(path: Path, source: Source) -> Table:
    """On each line a label, then the values."""
    widths = [len(row) for _, row in _ucr_rows(path, source)]
    width = max(widths, default=1)
    check_shape(path, len(widths), width)
    names = ["label", *(f"t{i}" for i in range(1, width))]
    table = Table(str(path), names, target=0, task="classification", fill_value=np.nan)
    table.numeric = set(range(1, width))
    return table.filled((number, row + [""] * (width - len(row))) for number, row in _ucr_rows(path, source))


def _ucr_rows(path: Path, source: Source) -> Iterator[NumberedRow]:
    for number, row in headerless_rows(path, source.encoding):
        while not row[-1].strip():
            row.pop()
        if len(row) == 1:
            found = row[0][:EXCERPT]
            raise InputError(f"{path}, line {number}: expected a label and then values, found only {found!r}.")
        yield number, row


def headerless_rows(path: Path, encoding: str | None) -> Iterator[NumberedRow]:
    """Of a file of numbers. Its first line tells the separator; commas come last, as they may be decimal marks."""
    lines = files.lines(path, encoding)
    first = _first_lines(lines)
    line = next(filter(None, map(str.strip, first)), "")
    return _rows(path, chain(first, lines), next((sep for sep in "\t;," if sep in line), " "))


def _rows(path: Path, lines: Iterable[str], sep: str) -> Iterator[NumberedRow]:
    """The rows that hold anything, each with the line on which it starts. Values keep their trailing spaces."""
    row_lines: list[str] = []

    def remembered() -> Iterator[str]:
        for line in map(str.strip, lines) if sep == " " else lines:
            row_lines.append(line)
            yield line

    reader, start = csv.reader(remembered(), delimiter=sep, skipinitialspace=True), 1
    try:
        for row in reader:
            if len(row_lines) > 1:
                # A stray quote takes in the rows after it. Strictness on every row would refuse `"a" ,b` too.
                next(csv.reader(row_lines, reader.dialect, strict=True))
                n_full = sum(line.count(sep) == len(row) - 1 for line in row_lines)
                if len(row) > 1 and n_full > len(row_lines) / 2:
                    warn(
                        f"{path}, line {start}: a quotation mark joins the lines up to {start + len(row_lines) - 1} "
                        "into one row, though they look like full rows. If it is a stray one, remove it."
                    )
            if any(map(str.strip, row)):
                yield start, row
            start += len(row_lines)
            row_lines.clear()
    except csv.Error as error:
        raise InputError(f"{path}, line {start}: {error}. Is a quotation mark left open?") from error


def _first_lines(lines: Iterator[str]) -> list[str]:
    first, size = [], 0
    for line in lines:
        first.append(line)
        size += len(line)
        if size > _HEAD_CHARACTERS and len(first) > headers.SEARCHED_ROWS:
            break
    return first


def _head(path: Path, lines: list[str], sep: str) -> list[NumberedRow]:
    """The first rows, as far as they can be read: a wrong separator makes errors of its own."""
    rows: list[NumberedRow] = []
    with suppress(InputError), warnings.catch_warnings(action="ignore", category=SweepWarning):
        rows.extend(headers.head(_rows(path, lines, sep)))
    return rows


def _evenest(heads: FirstRows) -> str:
    def evenness(sep: str) -> tuple[bool, int, float, int]:
        width, count = headers.usual_width(heads[sep])
        numeric_share = fmean(is_number(text) for _, row in heads[sep] for text in row)
        return width > 1, count, numeric_share, width

    return max((sep for sep in heads if heads[sep]), key=evenness)


def _without_header(path: Path, heads: FirstRows) -> str:
    widths = {sep: {len(row) for _, row in rows} for sep, rows in heads.items() if rows}
    even = [sep for sep in widths if len(widths[sep]) == 1 and widths[sep] != {1}]

    def explains_others(sep: str) -> bool:
        """In `1,5;a`, the semicolon leaves the comma inside a number."""
        others = [other for other in even if other != sep]
        return all(is_number(text) for other in others for _, row in heads[sep] for text in row if other in text)

    fitting = list(filter(explains_others, even)) or even
    fitting = fitting or [sep for sep in widths if sep != " " or len(widths) == 1]
    if len(fitting) != 1:
        raise InputError(f"{path}: cannot tell what separates the values. Set `sep`.")
    return fitting[0]
