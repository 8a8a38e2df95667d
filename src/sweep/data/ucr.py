"""The UCR archive's time series: on each line a label, then the values."""

import re
from pathlib import Path

from sweep.data.dataset import Source
from sweep.data.table import Table, read_text

_SEPARATOR = re.compile(r" *[,\t] *| +")


def read(path: Path, source: Source) -> Table:
    lines = {i: line.strip() for i, line in enumerate(read_text(path, source.encoding).split("\n"), 1) if line.strip()}
    rows = [_SEPARATOR.split(line) for line in lines.values()]
    table = Table(path, ["label"], rows, list(lines), target=0)
    widen(table, max(map(len, rows), default=1))
    return table


def widen(table: Table, width: int) -> None:
    table.names += [f"t{i}" for i in range(len(table.names), width)]
    for row in table.rows:
        row += [""] * (width - len(row))
