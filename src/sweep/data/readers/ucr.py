"""The UCR archive's time series: on each line a label, then the values."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from sweep.data import files
from sweep.data.dataset import Source
from sweep.data.limits import check_shape
from sweep.data.table import Record, Table


def read(path: Path, source: Source) -> Table:
    widths = [len(row) for _, row in _records(path, source)]
    width = max(widths, default=1)
    check_shape(path, len(widths), width)
    names = ["label", *(f"t{i}" for i in range(1, width))]
    table = Table(str(path), names, target=0, task="classification", filler=np.nan)
    table.numeric = set(range(1, width))
    return table.filled((number, row + [""] * (width - len(row))) for number, row in _records(path, source))


def _records(path: Path, source: Source) -> Iterator[Record]:
    for number, line in enumerate(files.lines(path, source.encoding), 1):
        if line.strip(", \t\n"):
            # Tabs first: a decimal comma must be an error, not two values.
            row = line.rstrip().rstrip(",").split(next((sep for sep in "\t," if sep in line.strip()), None))
            if row:
                yield number, row
