"""Parquet files, with the types that they declare."""

from pathlib import Path
from typing import Any

from sweep.data import files
from sweep.data.cells import Part, packed
from sweep.data.dataset import Source
from sweep.data.limits import check_bytes, check_shape
from sweep.data.table import Table, counted_rows
from sweep.errors import InputError


def read(path: Path, source: Source) -> Table:
    try:
        from pyarrow import parquet, types
    except ImportError:
        raise InputError(
            f"{path}: reading Parquet needs the package pyarrow. Install it with: pip install 'sweep-cube[parquet]'"
        ) from None

    with files.library_errors(path, "Parquet"), parquet.ParquetFile(path) as file:
        about, schema = file.metadata, file.schema_arrow
        check_shape(path, about.num_rows, about.num_columns)
        check_bytes(path, sum(about.row_group(i).total_byte_size for i in range(about.num_row_groups)))
        table = Table(str(path), [name.strip() for name in schema.names], [[] for _ in schema])
        n_rows = 0
        for batch in filter(len, file.iter_batches()):
            n_rows += len(batch)
            for parts, column in zip(table.cells, batch.columns, strict=True):
                parts.append(_part(column))
        table.origins = counted_rows(path, n_rows)
        # As in a DataFrame, the index is no input, and categories are categories even if they are numbers.
        pandas = schema.pandas_metadata or {}
        declared = [own["field_name"] for own in pandas.get("columns", ()) if own["pandas_type"] == "categorical"]
        table.unused = {i for i, name in enumerate(schema.names) if name in pandas.get("index_columns", ())}
        table.nominal = {
            i: None for i, own in enumerate(schema) if types.is_dictionary(own.type) or own.name in declared
        }
    return table


def _part(column: Any) -> Part:
    from pyarrow import types

    if types.is_floating(column.type) or (types.is_integer(column.type) and not column.null_count):
        return column.to_numpy(zero_copy_only=False)  # type: ignore[no-any-return]
    return packed(column.to_pylist())
