"""The svmlight or LIBSVM format: on each line a label, then index:value for the inputs that are not 0."""

import io
import re
from array import array
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from sweep.data.dataset import Source
from sweep.data.limits import check_sparse_shape
from sweep.data.reading import files
from sweep.data.reading.sparse import SparseSegment
from sweep.data.reading.table import Origin, Segment, Table
from sweep.data.text import EXCERPT
from sweep.errors import InputError

_LINES_AT_ONCE = 1_000
_PLAIN_LINE = re.compile(r"[-+.0-9eE]++(?:[ \t]++[0-9]{1,9}:[-+.0-9eE]++)*+")


def read(path: Path, source: Source) -> Table:
    from scipy.sparse import vstack

    uncommented = (line.partition("#")[0].strip() for line in files.lines(path, source.encoding))
    lines = ((number, line) for number, line in enumerate(uncommented, 1) if line)
    if source.has_labels_apart:  # then the lines need none
        lines = ((number, f"0 {line}" if ":" in line.split(maxsplit=1)[0] else line) for number, line in lines)
    pieces, numbers, width, n_stored = [], array("q"), 1, 0
    while batch := list(islice(lines, _LINES_AT_ONCE)):
        pieces.append(_plainly_parsed([line for _, line in batch]) or _parsed(path, batch))
        numbers.extend(number for number, _ in batch)
        width, n_stored = max(width, pieces[-1][0].shape[1]), n_stored + pieces[-1][0].nnz
        check_sparse_shape(path, len(numbers), width - 1, n_stored)
    # Indices start at 1, unless the file uses 0.
    first = 0 if any((inputs.indices == 0).any() for inputs, _ in pieces) else 1
    for inputs, _ in pieces:
        inputs.resize(inputs.shape[0], width)
    matrix = vstack([inputs for inputs, _ in pieces]).tocsc() if pieces else None
    cells: list[list[Segment]] = [[labels for _, labels in pieces]]
    cells += ([SparseSegment(matrix, i)] for i in range(first, width))
    return Table(
        str(path),
        ["label", *(f"x{i}" for i in range(first, width))],
        cells,
        [Origin(f"{path}, line", np.array(numbers, np.int64))],
        target=0,
        fill_value=0.0,
        n_stored=n_stored,
    )


def _plainly_parsed(lines: list[str]) -> tuple[Any, Any] | None:
    """The usual lines, in less time than scikit-learn takes to import. None if any has more, or a fault."""
    from scipy.sparse import csr_matrix

    if not all(map(_PLAIN_LINE.fullmatch, lines)):
        return None
    try:
        numbers = np.array(" ".join(lines).replace(":", " ").split(), np.float64)
    except ValueError:
        return None
    starts = np.cumsum([0, *(line.count(":") for line in lines)])
    places_of_labels = 2 * starts[:-1] + np.arange(len(lines))
    indices, values = np.delete(numbers, places_of_labels).reshape(-1, 2).T
    inputs = csr_matrix(
        (values.copy(), indices.astype(np.int32), starts), (len(lines), int(indices.max(initial=0)) + 1)
    )
    return (inputs, numbers[places_of_labels]) if inputs.has_canonical_format else None


def _parsed(path: Path, batch: list[tuple[int, str]]) -> tuple[Any, Any]:
    from sklearn.datasets import load_svmlight_file

    try:
        inputs, labels = load_svmlight_file(io.BytesIO("\n".join(line for _, line in batch).encode()), zero_based=True)
    except (ValueError, OverflowError) as error:
        if len(batch) > 1:  # the library names no line
            _parsed(path, batch[: len(batch) // 2])
            _parsed(path, batch[len(batch) // 2 :])
        number, line = batch[0]
        raise InputError(
            f"{path}, line {number}: cannot read {line[:EXCERPT]!r} ({str(error)[:100].rstrip('.')}). "
            "Expected one numeric label, then index:value with ascending indices."
        ) from error
    return inputs, labels
