"""The svmlight or LIBSVM format: on each line a label, then index:value for the inputs that are not 0.

scikit-learn's reader names no line, and takes longer to import than most files take to read.
"""

import re
from array import array
from bisect import bisect_left
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from sweep.arrays import Floats
from sweep.data.dataset import Source
from sweep.data.limits import check_sparse_shape
from sweep.data.reading import files
from sweep.data.reading.segments import Numbers, Segment
from sweep.data.reading.table import Table
from sweep.data.text import EXCERPT
from sweep.errors import InputError

_LINES_AT_ONCE = 1_000
_LARGEST_INDEX = 2**31 - 1
_LINE = re.compile(r"[-+.0-9a-zA-Z_]++(?:[ \t\f\v]++\+?+[0-9]{1,10}+:[-+.0-9a-zA-Z_]++)*+")
_QUERY = re.compile(r"^(\S+)\s+qid:\S*")  # of ranking tasks


def read(path: Path, source: Source) -> Table:
    from scipy.sparse import vstack

    lines = ((number, _bare(line, source)) for number, line in files.content(path, source.encoding, "#"))
    labels: list[Segment] = []
    pieces, line_numbers, width, n_stored = [], array("q"), 1, 0
    while batch := dict(islice(lines, _LINES_AT_ONCE)):
        if not (parsed := _parsed(list(batch.values()))):
            raise _first_fault(path, batch)
        pieces.append(inputs := parsed[0])
        labels.append(Numbers(parsed[1]))
        line_numbers.extend(batch)
        width, n_stored = max(width, inputs.shape[1]), n_stored + inputs.nnz
        check_sparse_shape(path, len(line_numbers), width - 1, n_stored)
    table = Table(str(path), [], fill_value=0.0, n_stored=n_stored).numbered(line_numbers)
    if not source.has_labels_apart:
        table.target = table.add_column("label", labels)
    for inputs in pieces:
        inputs.resize(inputs.shape[0], width)
    matrix = vstack(pieces).tocsc() if pieces else None
    first = 0 if any((inputs.indices == 0).any() for inputs in pieces) else 1  # unless the file uses the index 0
    table.names += (f"x{i}" for i in range(first, width))
    table.segments += ([Numbers(matrix, i)] for i in range(first, width))
    return table


def _bare(line: str, source: Source) -> str:
    """Without a comment or a query, and with a label even where the file needs none."""
    line = line.partition("#")[0].rstrip()
    if source.has_labels_apart and ":" in line.split(maxsplit=1)[0]:
        line = f"0 {line}"
    return _QUERY.sub(r"\1", line) if "qid:" in line else line


def _parsed(lines: list[str]) -> tuple[Any, Floats] | None:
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
    if (indices > _LARGEST_INDEX).any():
        return None
    shape = len(lines), int(indices.max(initial=0)) + 1
    inputs = csr_matrix((values.copy(), indices.astype(np.int32), starts), shape)
    return (inputs, numbers[places_of_labels]) if inputs.has_canonical_format else None


def _first_fault(path: Path, lines: dict[int, str]) -> InputError:
    number = next(number for number, line in lines.items() if not _parsed([line]))
    words = lines[number].split(" ")
    n_sound = bisect_left(range(len(words)), True, key=lambda i: not _parsed([" ".join(words[: i + 1]).strip()]))
    return InputError(
        f"{path}, line {number}: cannot read {words[n_sound][:EXCERPT]!r}. Expected one numeric label, "
        f"then index:value, with indices that ascend to at most {_LARGEST_INDEX:,}."
    )
