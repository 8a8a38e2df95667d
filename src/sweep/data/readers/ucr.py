"""The UCR archive's time series: on each line a label, then the values."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from sweep.data.dataset import Source
from sweep.data.limits import check_shape
from sweep.data.readers.delimited import plain_records
from sweep.data.table import Record, Table
from sweep.errors import InputError


def read(path: Path, source: Source) -> Table:
    widths = [len(row) for _, row in _records(path, source)]
    width = max(widths, default=1)
    check_shape(path, len(widths), width)
    names = ["label", *(f"t{i}" for i in range(1, width))]
    table = Table(str(path), names, target=0, task="classification", filler=np.nan)
    table.numeric = set(range(1, width))
    return table.filled((number, row + [""] * (width - len(row))) for number, row in _records(path, source))


def _records(path: Path, source: Source) -> Iterator[Record]:
    for number, row in plain_records(path, source.encoding):
        while not row[-1].strip():
            row.pop()
        if len(row) == 1:
            raise InputError(f"{path}, line {number}: expected a label and then values, found only {row[0][:40]!r}.")
        yield number, row
