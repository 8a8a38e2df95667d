"""What was read, in words."""

from collections.abc import Iterable

import numpy as np

from sweep.arrays import SparseRows, columns_with_gaps
from sweep.data.dataset import Dataset
from sweep.errors import counted, listing, quoted

_MOST_NAMES = 8


def _names(names: Iterable[str]) -> str:
    return listing(map(quoted, names), _MOST_NAMES)


def described(data: Dataset) -> list[str]:
    """Phrases of one line each, whatever the columns are called."""
    reading = data.reading
    if data.classes:
        sizes = (f"{quoted(name)} {size:,}" for name, size in zip(data.classes, np.bincount(data.target), strict=True))
        values = f"with {len(data.classes):,} classes ({listing(sizes, _MOST_NAMES)})"
    else:
        values = f"from {data.target.min():.6g} to {data.target.max():.6g}"
    phrases = [f"target {quoted(reading.target)} {values}", _inputs(data)]
    if data.groups is not None:
        phrases.append(counted(data.n_groups, "group"))
    if data.folds:
        phrases.append(counted(len(data.folds), "ready-made fold"))
    if data.n_given_test:
        phrases.append(f"{counted(data.n_given_test, 'row')} from the test file")
    if reading.left_out:
        phrases.append(f"columns left out: {_names(reading.left_out)}")
    dropped = {"lack of a target": reading.without_target, "missing inputs": reading.incomplete_dropped}
    phrases += [f"{counted(n_rows, 'row')} dropped for {reason}" for reason, n_rows in dropped.items() if n_rows]
    if reading.copies_dropped:
        phrases.append(f"{counted(reading.copies_dropped, 'row')} dropped for repeating an earlier one")
    if reading.n_grouped:
        phrases.append(f"{reading.n_grouped:,} rows stay on one side of each split with those of the same inputs")
    if reading.imputed:
        names = _names(reading.inputs[i] for i in columns_with_gaps(data.inputs))
        phrases.append(f"missing values imputed in {counted(reading.imputed, 'row')}, of {names}")
    if reading.credit:
        phrases.append("from " + "".join(filter(str.isprintable, reading.credit)).rstrip("."))
    return phrases


def _inputs(data: Dataset) -> str:
    if data.texts:
        return f"texts of up to {counted(max(map(len, data.texts)), 'character')}"
    if data.distance == "dtw":
        return f"series of up to {counted(data.inputs.shape[1], 'value')}"
    text = counted(data.inputs.shape[1] - len(data.categories), "numeric input")
    if data.categories:
        names = _names(data.reading.inputs[i] for i in data.categories)
        encoded = counted(data.encoded_width, "column")
        text += f" and {len(data.categories):,} categorical ({names}), {encoded} once encoded"
    if isinstance(data.inputs, SparseRows):
        text += f", held sparse with {counted(data.inputs.matrix.nnz, 'value')}"
    return text if data.distance != "precomputed" else f"a matrix of distances, and {text}"
