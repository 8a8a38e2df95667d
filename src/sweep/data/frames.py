"""A DataFrame, as if it had been read from a file."""

from pathlib import Path

from sweep.data.dataset import Source
from sweep.data.table import Table
from sweep.errors import InputError


def read(source: Source) -> Table:
    import pandas as pd

    frame = source.data
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"Dataset {source.name!r}: `data` should be a pandas DataFrame, not a {type(frame).__name__}.")
    if source.target is None:
        raise InputError(f"Dataset {source.name!r}: say which column to predict, with `target`.")
    values = frame.astype(object).where(frame.notna(), "").to_numpy().tolist()
    rows = [[str(value).strip() for value in row] for row in values]
    table = Table(Path(source.name), list(map(str, frame.columns)), rows, list(range(1, len(rows) + 1)))
    for i, dtype in enumerate(frame.dtypes):
        if isinstance(dtype, pd.CategoricalDtype):
            table.nominal[i] = [str(name).strip() for name in dtype.categories]
    return table
