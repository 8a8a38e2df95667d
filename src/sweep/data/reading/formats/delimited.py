"""Delimited text: CSV and its relatives."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from sweep.data.dataset import Source
from sweep.data.findings import Reading, ask, remark
from sweep.data.reading import files
from sweep.data.reading.columns import GROUPED
from sweep.data.reading.formats import headers
from sweep.data.reading.formats.headers import FirstRows
from sweep.data.reading.segments import Lines, Segment
from sweep.data.reading.table import WHITESPACE, NumberedLine, NumberedRow, Table
from sweep.data.text import is_number
from sweep.errors import InputError

_SEPARATORS = (",", ";", "\t", "|")
_HEAD_CHARACTERS = 2**18
_COMMENT = re.compile(r"\s*(#|%|//|;;)")
_TAB_OR_QUOTED = re.compile(r'\t|"[^"]*"')
_QUOTED_NUMBER = re.compile(r'"\d+",')
_STRAY = Reading("If it is an ordinary character, so that each line is a row", {"multiline": False})


class _Span(NamedTuple):
    """Lines that quotation marks join into one row."""

    start: int
    n_lines: int
    n_full: int  # that look like rows by themselves


class _Layout(NamedTuple):
    sep: str
    multiline: bool | None = True
    width: int = 0  # of most rows
    header_line: int | None = None


def read(path: Path, source: Source) -> Table:
    lines = files.lines(path, source.encoding)
    first = _first_lines(lines, source.skip_lines)
    layout, numbered = _sniffed(path, first, source), enumerate(chain(first, lines), 1)
    has_quoted_numbers = all(map(_QUOTED_NUMBER.match, filter(str.strip, first[layout.header_line :])))
    spans: list[_Span] = []
    rows = partial(_rows, path, layout=layout, spans=spans)
    rest = partial(
        Table.filled_in_bulk, lines=numbered, split=partial(split_in_bulk, layout.sep), rows=rows, source=source
    )
    try:
        return headers.table_below(
            str(path), rows(numbered), layout.header_line, "line", layout.sep, has_quoted_numbers, rest
        )
    finally:  # also after an error, which may come of them
        if source.multiline is None:
            _ask_about_stray_quotes(path, spans)


def _sniffed(path: Path, first: list[str], source: Source) -> _Layout:
    """From the file's first lines."""
    if not any(map(str.strip, first)):
        raise InputError(f"{path} is empty{' below `skip_lines`' if source.skip_lines else ''}.")
    separators = [source.sep] if source.sep else _possible_separators(first)
    heads = {sep: _head(path, first, sep, source.multiline) for sep in separators}
    if not any(heads.values()):  # then the error is not a wrong separator's, so let it out
        next(_rows(path, enumerate(first, 1), _Layout(separators[0])), None)
        raise InputError(f"{path} is empty.")
    line: int | None = None
    if not source.header:
        sep = _without_header(path, heads)
    elif source.target is None:
        sep = _evenest(heads)
        line = headers.likeliest(heads[sep])[0]
    elif found := headers.naming_target(heads, source.target):
        sep, line = found
        headers.check_not_a_row(path, source.target, heads[sep], line)
    else:
        raise headers.not_named(path, source.target, heads[_evenest(heads)], "`sep`")
    if source.skip_lines and line is None:
        _remark_on_skipped_row(path, source, sep, heads[sep][0][1])
    return _Layout(sep, source.multiline, headers.usual_width(heads[sep])[0], line)


def _ask_about_stray_quotes(path: Path, spans: list[_Span]) -> None:
    """Among real texts of several lines, a few look like rows by chance."""
    if 2 * sum(span.n_full for span in spans) > sum(span.n_lines for span in spans):
        start, n_lines, _ = next(span for span in spans if 2 * span.n_full > span.n_lines)
        ask(
            f"{path}, line {start}: a quotation mark joins the lines up to {start + n_lines - 1} into one row, "
            "though they look like full rows",
            _STRAY,
            Reading("If it opens a text of several lines", {"multiline": True}),
        )


def _remark_on_skipped_row(path: Path, source: Source, sep: str, first_row: list[str]) -> None:
    """The key applies to every file, and some may have fewer lines above their rows."""
    last = list(islice(files.lines(path, source.encoding), source.skip_lines - 1, source.skip_lines))
    are_numbers = list(map(is_number, first_row))
    if any(are_numbers) and any(list(map(is_number, row)) == are_numbers for _, row in _head(path, last, sep)):
        remark(f"`skip_lines` leaves out line {source.skip_lines} of {path.name}, which looks like a row of data")


def split_in_bulk(sep: str, lines: list[str], are_numeric: list[bool]) -> list[Segment] | None:
    """None also where NumPy would split the lines in another way than `_rows` does."""
    text = "".join(lines)
    if sep in (" ", WHITESPACE):  # NumPy splits at any white space
        is_plain = text.replace("\n", "").replace("\t", " " if sep == WHITESPACE else "\t").isprintable()
        return Lines.split(lines, None, '"', are_numeric) if is_plain else None
    return Lines.split(lines, sep, '"', are_numeric)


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


def headerless_separator(path: Path, encoding: str | None) -> str:
    """Of a file of numbers, by its first line. Commas come last, as they may be decimal marks."""
    line = next(filter(None, map(str.strip, files.lines(path, encoding))), "")
    return next((sep for sep in "\t;," if sep in line), " ")


def headerless_rows(path: Path, sep: str, lines: Iterable[NumberedLine]) -> Iterator[NumberedRow]:
    return _rows(path, lines, _Layout(sep))


def _rows(
    path: Path, lines: Iterable[NumberedLine], layout: _Layout, spans: list[_Span] | None = None
) -> Iterator[NumberedRow]:
    """The rows that hold anything, each with the line on which it starts. Values keep their trailing spaces."""
    row_lines: list[str] = []
    start, sep = 1, layout.sep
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
        for row in (_one_line(line, sep) for line in remembered()) if layout.multiline is False else reader:
            if len(row_lines) > 1:
                # A stray quote takes in the rows after it. Strictness on every row would refuse `"a" ,b` too.
                next(csv.reader(row_lines, reader.dialect, strict=True))
                if spans is not None:
                    n_full = sum(_is_like(line.split(sep), row, layout.width) for line in row_lines)
                    spans.append(_Span(start, len(row_lines), n_full))
            if any(map(str.strip, row)):
                yield start, row
            row_lines.clear()
    except csv.Error as error:
        if len(row_lines) > 1 and spans is not None and layout.multiline is None:
            ask(f"{path}, line {start} has a stray quotation mark", _STRAY, Reading("Otherwise, close it"))
        raise InputError(f"{path}, line {start}: {error}. Is a quotation mark left open?") from error


def _one_line(line: str, sep: str) -> list[str]:
    """A quotation mark that the line does not close is an ordinary character."""
    row = next(csv.reader([line.removesuffix("\n") + "\n"], delimiter=sep, skipinitialspace=True), [])
    return [*row[:-1], *f'"{row[-1][:-1]}'.split(sep)] if row and row[-1].endswith("\n") else row


def _is_like(values: list[str], row: list[str], width: int) -> bool:
    """Whether a line's values are a full row, with no word where the joined row has a number."""
    beside_numbers = [
        value for value, other in zip(values, row, strict=False) if is_number(other) and len(row) == width
    ]
    return len(values) == width > 1 and all(is_number(value) or not value.strip() for value in beside_numbers)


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


def _head(path: Path, lines: list[str], sep: str, multiline: bool | None = None) -> list[NumberedRow]:
    """The first rows, as far as they can be read: a wrong separator makes errors of its own."""
    rows: list[NumberedRow] = []
    with suppress(InputError):
        rows.extend(headers.head(_rows(path, enumerate(lines, 1), _Layout(sep, multiline))))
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
