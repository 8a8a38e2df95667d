"""The sparse files of the NIPS 2003 challenge: index:count pairs on each line, and the labels in a second file.

svmlight's reader would do, but importing scikit-learn for it takes longer than all the reading.
"""

import re
from pathlib import Path

import numpy as np

from sweep.data.limits import check_shape
from sweep.data.reading import files
from sweep.data.reading.table import NUL, Origin, Segment, Table
from sweep.data.text import EXCERPT
from sweep.errors import InputError, counted

_PAIR = re.compile(r"([0-9]{1,9}):([0-9]{1,15})")


def read(path: Path, labels_path: Path, target: str, width: int) -> Table:
    """Indices run from 1 to `width`, which the file does not tell, as its last columns may be all 0."""
    rows, labels = _filled_lines(path), _filled_lines(labels_path)
    if len(rows) != len(labels):
        raise InputError(f"{path} has {counted(len(rows), 'row')}, and {labels_path} {counted(len(labels), 'label')}.")
    for number, label in labels.items():
        if label not in ("1", "-1"):
            raise InputError(f"{labels_path}, line {number}: expected 1 or -1, not {label[:EXCERPT]!r}.")
    check_shape(path, len(rows), width)
    counts = np.zeros((len(rows), width), order="F")
    for row, (number, line) in enumerate(rows.items()):
        previous = 0
        for text in line.split():
            pair = _PAIR.fullmatch(text)
            if not pair or not previous < int(pair[1]) <= width:
                raise InputError(
                    f"{path}, line {number}: cannot read {text[:EXCERPT]!r}. "
                    f"Expected index:count, with indices that ascend from 1 to {width:,}."
                )
            previous = int(pair[1])
            counts[row, previous - 1] = int(pair[2])
    columns: list[Segment] = [NUL.join(labels.values()), *counts.T]
    return Table(
        str(path),
        [target, *(f"x{i + 1}" for i in range(width))],
        [[column] for column in columns],
        [Origin(f"{path}, line", np.array(list(rows), np.int64))],
        numeric=set(range(1, width + 1)),
        target=0,
    )


def _filled_lines(path: Path) -> dict[int, str]:
    """By their numbers."""
    return {number: line.strip() for number, line in enumerate(files.lines(path, None), 1) if line.strip()}
