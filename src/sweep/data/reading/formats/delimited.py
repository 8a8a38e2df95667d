"""Delimited text: CSV and its relatives."""

import csv
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path
from statistics import fmean

import numpy as np

from sweep.data.dataset import Source
from sweep.data.reading import files, plain_lines
from sweep.data.reading.columns import GROUPED
from sweep.data.reading.formats import headers
from sweep.data.reading.formats.headers import FirstRows
from sweep.data.reading.table import WHITESPACE, Batch, NumberedRow, Table
from sweep.data.text import is_number
from sweep.errors import InputError, SweepWarning, warn

NumberedLine = tuple[int, str]

_SEPARATORS = (",", ";", "\t", "|")
_HEAD_CHARACTERS = 2**18
_VALUES_IN_BULK = 2**16
_COMMENT = re.compile(r"\s*(#|%|//|;;)")
_TAB_OR_QUOTED = re.compile(r'\t|"[^"]*"')
_QUOTED_NUMBER = re.compile(r'"\d+",')


def read(path: Path, source: Source) -> Table:
    lines = files.lines(path, source.encoding)
    first = _first_lines(lines, source.skip_lines)
    if not any(map(str.strip, first)):
        raise InputError(f"{path} is empty{' below `skip_lines`' if source.skip_lines else ''}.")
    separators = [source.sep] if source.sep else _possible_separators(first)
    heads = {sep: _head(path, first, sep) for sep in separators}
    if not any(heads.values()):  # then the error is not a wrong separator's, so let it out
        next(_rows(path, enumerate(first, 1), separators[0]), None)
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
    if source.skip_lines and line is None:
        _warn_of_skipped_row(path, source, sep, heads[sep][0][1])
    has_quoted_numbers = all(map(_QUOTED_NUMBER.match, filter(str.strip, first[line:])))
    numbered = enumerate(chain(first, lines), 1)
    rest = partial(_batches, path, numbered, sep)
    return headers.table_below(str(path), _rows(path, numbered, sep), line, "line", sep, has_quoted_numbers, rest)


def _warn_of_skipped_row(path: Path, source: Source, sep: str, first_row: list[str]) -> None:
    """The key applies to every file, and some may have fewer lines above their rows."""
    last = list(islice(files.lines(path, source.encoding), source.skip_lines - 1, source.skip_lines))
    are_numbers = list(map(is_number, first_row))
    if any(are_numbers) and any(list(map(is_number, row)) == are_numbers for _, row in _head(path, last, sep)):
        warn(f"{path}: `skip_lines` leaves out line {source.skip_lines}, which looks like a row of data.")


def _batches(path: Path, lines: Iterator[NumberedLine], sep: str, table: Table) -> Iterator[Batch]:
    """Lines are read in bulk where they are plain. Those read row by row tell which columns hold only numbers."""
    is_numeric, n_lines = [True] * len(table.names), max(1, _VALUES_IN_BULK // len(table.names))
    is_first = True
    while some := list(islice(lines, n_lines)):
        if not is_first and (segments := plain_lines.segments([line for _, line in some], sep, is_numeric)):
            yield Batch(np.arange(some[0][0], some[-1][0] + 1), segments)
            continue
        is_first = False
        # As many rows as lines take up at least those lines, and end where a row does.
        for batch in table.batches(islice(_rows(path, chain(some, lines), sep), len(some))):
            is_numeric = [
                numeric and plain_lines.are_numbers(str(segment))
                for numeric, segment in zip(is_numeric, batch.segments, strict=True)
            ]
            yield batch


def has_mixed_whitespace(path: Path, source: Source) -> bool:
    """Whether the first rows are a table if spaces separate values as tabs do, and otherwise hardly."""
    first = _first_lines(files.lines(path, source.encoding), source.skip_lines)
    first = [line for line in first if not _COMMENT.match(line)]
    if "\t" not in (separators := _possible_separators(first)):
        return False
    heads = {sep: _head(path, first, sep) for sep in (*separators, WHITESPACE)}
    rows = heads.pop(WHITESPACE)
    if len({len(row) for _, row in rows}) != 1 or not heads["\t"] or _evenest(heads) != "\t":
        return False
    is_uneven = len({len(row) for _, row in heads["\t"]}) > 1 and len(rows[0][1]) > 1
    return is_uneven or any(_holds_several_numbers(text) for _, row in heads["\t"] for text in row)


def _holds_several_numbers(text: str) -> bool:
    return sum(map(is_number, text.split())) > 1 and not GROUPED[" "].fullmatch(text)


def _possible_separators(lines: list[str]) -> list[str]:
    """Spaces are one only if no other is found outside comments."""
    text, plain = "".join(lines), "".join(line for line in lines if not _COMMENT.match(line))
    found = [sep for sep in _SEPARATORS if sep in text]
    if any(sep in (plain.strip("\n") or text) for sep in found):
        return found
    return [*(found or [","]), " "]


def headerless_rows(path: Path, encoding: str | None) -> Iterator[NumberedRow]:
    """Of a file of numbers. Its first line tells the separator; commas come last, as they may be decimal marks."""
    lines = files.lines(path, encoding)
    first = _first_lines(lines)
    line = next(filter(None, map(str.strip, first)), "")
    return _rows(path, enumerate(chain(first, lines), 1), next((sep for sep in "\t;," if sep in line), " "))


def _rows(path: Path, lines: Iterable[NumberedLine], sep: str) -> Iterator[NumberedRow]:
    """The rows that hold anything, each with the line on which it starts. Values keep their trailing spaces."""
    row_lines: list[str] = []
    start = 1
    if sep == WHITESPACE:
        lines, sep = ((number, _tabs_as_spaces(line)) for number, line in lines), " "

    def remembered() -> Iterator[str]:
        nonlocal start
        for number, line in lines:
            start = start if row_lines else number
            row_lines.append(line.strip() if sep == " " else line)
            yield row_lines[-1]

    reader = csv.reader(remembered(), delimiter=sep, skipinitialspace=True)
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
            row_lines.clear()
    except csv.Error as error:
        raise InputError(f"{path}, line {start}: {error}. Is a quotation mark left open?") from error


def _tabs_as_spaces(line: str) -> str:
    return _TAB_OR_QUOTED.sub(lambda match: " " if match[0] == "\t" else match[0], line)


def _first_lines(lines: Iterator[str], n_skipped: int = 0) -> list[str]:
    """Skipped lines are given as empty ones, so that the others keep their numbers."""
    first, size = ["\n" for _ in islice(lines, n_skipped)], 0
    for line in lines:
        first.append(line)
        size += len(line)
        if size > _HEAD_CHARACTERS and len(first) > n_skipped + headers.SEARCHED_ROWS:
            break
    return first


def _head(path: Path, lines: list[str], sep: str) -> list[NumberedRow]:
    """The first rows, as far as they can be read: a wrong separator makes errors of its own."""
    rows: list[NumberedRow] = []
    with suppress(InputError), warnings.catch_warnings(action="ignore", category=SweepWarning):
        rows.extend(headers.head(_rows(path, enumerate(lines, 1), sep)))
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
    if not fitting:  # reading then names the line
        return _evenest(heads)
    if len(fitting) != 1:
        raise InputError(f"{path}: cannot tell what separates the values. Set `sep`.")
    return fitting[0]
