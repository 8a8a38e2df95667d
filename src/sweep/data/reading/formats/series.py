"""Time series, one on each line: the UCR archive's text files, and the .ts files of aeon and sktime."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from sweep.arrays import Task
from sweep.data.dataset import Source
from sweep.data.limits import check_shape
from sweep.data.reading import files
from sweep.data.reading.formats.delimited import headerless_rows, headerless_separator, split_in_bulk
from sweep.data.reading.table import NumberedLine, NumberedRow, Table
from sweep.data.text import EXCERPT
from sweep.errors import InputError

ONE_CHANNEL = (
    "Only series of one channel are read. Save one channel, or all side by side as the columns of a table; "
    'or compute the distances among the series yourself, and give them as `matrix` with distance = "precomputed".'
)


def read_ucr(path: Path, source: Source) -> Table:
    """On each line a label, then the values."""
    sep = headerless_separator(path, source.encoding)
    rows, width, n_rows = partial(_ucr_rows, path, sep), 1, 0
    for number, line in enumerate(files.lines(path, source.encoding), 1):
        n_rows += not line.isspace()
        if line.count(sep) >= width:  # else it is no longer, and need not be split
            width = max([width, *(len(row) for _, row in rows([(number, line)]))])
    table, lines = _empty_table(path, n_rows, width, "classification"), enumerate(files.lines(path, source.encoding), 1)
    split = partial(split_in_bulk, sep) if width > 1 else lambda *_: None
    source = replace(source, categorical=(*source.categorical, "label"))  # which keeps its spelling
    return table.filled_in_bulk(lines, split, lambda some: _padded(rows(some), width), source)


def read_ts(path: Path, source: Source) -> Table:
    """Below a header, on each line the values, a colon and the label."""
    is_true = _ts_header(path, files.content(path, source.encoding, "#%"))
    if is_true.get("@timestamps"):
        raise InputError(f"{path} has time stamps, which are not read. Save the values alone, at even steps.")
    if not (is_true.get("@classlabel") or is_true.get("@targetlabel")):
        raise InputError(f"{path} has nothing to predict: its header lacks `@classLabel true` or `@targetLabel true`.")
    widths = [len(row) for _, row in _ts_rows(path, source)]
    task: Task = "regression" if is_true.get("@targetlabel") else "classification"
    table = _empty_table(path, len(widths), max(widths, default=1), task)
    return table.filled(_padded(_ts_rows(path, source), len(table.names)))


def _empty_table(path: Path, n_rows: int, width: int, task: Task) -> Table:
    check_shape(path, n_rows, width)
    names = ["label", *(f"t{i}" for i in range(1, width))]
    return Table(str(path), names, numeric=set(range(1, width)), target=0, task=task, is_series=True, fill_value=np.nan)


def _padded(rows: Iterable[NumberedRow], width: int) -> Iterator[NumberedRow]:
    return ((number, row + [""] * (width - len(row))) for number, row in rows)


def _ucr_rows(path: Path, sep: str, lines: Iterable[NumberedLine]) -> Iterator[NumberedRow]:
    for number, row in headerless_rows(path, sep, lines):
        while not row[-1].strip():
            row.pop()
        if len(row) == 1:
            found = row[0][:EXCERPT]
            raise InputError(f"{path}, line {number}: expected a label and then values, found only {found!r}.")
        yield number, row


def _ts_header(path: Path, lines: Iterator[tuple[int, str]]) -> dict[str, bool]:
    """Takes the lines up to @data, and gives for each keyword whether `true` follows it."""
    is_true: dict[str, bool] = {}
    for number, line in lines:
        keyword, *words = line.lower().split()
        if keyword == "@data":
            return is_true
        if not keyword.startswith("@"):
            raise InputError(f"{path}, line {number}: expected a .ts header line or @data, found {line[:EXCERPT]!r}.")
        is_true[keyword] = words[:1] == ["true"]
    raise InputError(f"{path} has no @data line, so it is not a .ts file, or not a whole one.")


def _ts_rows(path: Path, source: Source) -> Iterator[NumberedRow]:
    _ts_header(path, lines := files.content(path, source.encoding, "#%"))
    for number, line in lines:
        *channels, label = line.split(":")
        if not channels:
            raise InputError(f"{path}, line {number}: expected values, a colon and a label, found {line[:EXCERPT]!r}.")
        if len(channels) > 1:
            raise InputError(f"{path}, line {number} has {len(channels)} channels. {ONE_CHANNEL}")
        yield number, [label, *channels[0].split(",")]
