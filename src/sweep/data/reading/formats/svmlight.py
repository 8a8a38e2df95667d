"""The svmlight or LIBSVM format: on each line a label, then index:value for the inputs that are not 0.

scikit-learn's reader names no line, and takes longer to import than most files take to read.
"""

import re
from array import array
from bisect import bisect_left
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from sweep.arrays import Floats
from sweep.data.dataset import Source
from sweep.data.limits import check_sparse_shape
from sweep.data.reading import files
from sweep.data.reading.segments import Numbers
from sweep.data.reading.table import NumberedLine, Table
from sweep.data.text import EXCERPT
from sweep.errors import InputError, counted

_LINES_AT_ONCE = 1_000
_LINE = re.compile(r"[-+.0-9a-zA-Z_]++(?:[ \t\f\v]++\+?+[0-9]{1,10}+:[-+.0-9a-zA-Z_]++)*+")
_QUERY = re.compile(r"^(\S+)\s+qid:\S*")  # of ranking tasks


def read(path: Path, source: Source) -> Table:
    lines = _content(path, source.encoding)
    if source.has_labels_apart:  # then the lines need none
        lines = ((number, f"0 {line}" if ":" in line.split(maxsplit=1)[0] else line) for number, line in lines)
    lines = ((number, _QUERY.sub(r"\1", line) if "qid:" in line else line) for number, line in lines)
    return _table(path, lines, range(2**31))


def read_with_labels(path: Path, labels_path: Path, target: str, width: int) -> Table:
    """The NIPS 2003 challenge's two files, read dense. They do not tell the width, as the last columns may be all 0."""
    rows, labels = list(_content(path)), dict(_content(labels_path))
    if len(rows) != len(labels):
        raise InputError(f"{path} has {counted(len(rows), 'row')}, and {labels_path} {counted(len(labels), 'label')}.")
    for number, label in labels.items():
        if label not in ("1", "-1"):
            raise InputError(f"{labels_path}, line {number}: expected 1 or -1, not {label[:EXCERPT]!r}.")
    lines = ((number, f"{label} {line}") for (number, line), label in zip(rows, labels.values(), strict=True))
    table = _table(path, lines, range(1, width + 1))
    table.widen([f"x{i + 1}" for i in range(width)])
    table.names[0], table.numeric, table.n_stored = target, set(range(1, width + 1)), None
    return table


def _content(path: Path, encoding: str | None = None) -> Iterator[NumberedLine]:
    uncommented = (line.partition("#")[0].strip() for line in files.lines(path, encoding))
    return ((number, line) for number, line in enumerate(uncommented, 1) if line)


def _table(path: Path, lines: Iterator[NumberedLine], indices: range) -> Table:
    from scipy.sparse import vstack

    table, pieces, width = Table(str(path), ["label"], [[]], target=0, fill_value=0.0), [], 1
    line_numbers, n_stored = array("q"), 0
    while batch := dict(islice(lines, _LINES_AT_ONCE)):
        if not (parsed := _parsed(list(batch.values()), indices)):
            raise _first_fault(path, batch, indices)
        pieces.append(inputs := parsed[0])
        table.segments[0].append(Numbers(parsed[1]))
        line_numbers.extend(batch)
        width, n_stored = max(width, inputs.shape[1]), n_stored + inputs.nnz
        check_sparse_shape(path, len(line_numbers), width - 1, n_stored)
    for inputs in pieces:
        inputs.resize(inputs.shape[0], width)
    matrix = vstack(pieces).tocsc() if pieces else None
    first = 0 if any((inputs.indices == 0).any() for inputs in pieces) else 1  # unless the file uses the index 0
    table.names += (f"x{i}" for i in range(first, width))
    table.segments += ([Numbers(matrix, i)] for i in range(first, width))
    table.n_stored = n_stored
    return table.numbered(line_numbers, "line")


def _parsed(lines: list[str], allowed: range) -> tuple[Any, Floats] | None:
    """The inputs and the labels. None if any line has a fault."""
    from scipy.sparse import csr_matrix

    if not all(map(_LINE.fullmatch, lines)):
        return None
    try:
        numbers = np.array(" ".join(lines).replace(":", " ").split(), np.float64)
        starts = np.cumsum([0, *(line.count(":") for line in lines)])
        places_of_labels = 2 * starts[:-1] + np.arange(len(lines))
        indices, values = np.delete(numbers, places_of_labels).reshape(starts[-1], 2).T
    except ValueError:
        return None
    if ((indices < allowed.start) | (indices >= allowed.stop)).any():
        return None
    shape = len(lines), int(indices.max(initial=0)) + 1
    inputs = csr_matrix((values.copy(), indices.astype(np.int32), starts), shape)
    return (inputs, numbers[places_of_labels]) if inputs.has_canonical_format else None


def _first_fault(path: Path, lines: dict[int, str], indices: range) -> InputError:
    number = next(number for number, line in lines.items() if not _parsed([line], indices))
    words = lines[number].split(" ")
    n_sound = bisect_left(
        range(len(words)), True, key=lambda i: not _parsed([" ".join(words[: i + 1]).strip()], indices)
    )
    return InputError(
        f"{path}, line {number}: cannot read {words[n_sound][:EXCERPT]!r}. Expected one numeric label, "
        f"then index:value, with indices that ascend from {indices.start} to at most {indices[-1]:,}."
    )
