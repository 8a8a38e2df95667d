"""Tables that Spark, Hive, Arrow or DuckDB saved as a folder, with columns in names such as year=2024."""

import math
import os
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from sweep.data.findings import corrected
from sweep.data.reading import files
from sweep.data.reading.segments import Numbers, Segment, Texts
from sweep.data.reading.table import Table
from sweep.data.text import caseless, is_number, parse_number
from sweep.errors import InputError

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
# In such a folder, only a log tells the table's files from those that were replaced.
_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}


def is_one_table(path: Path) -> bool:
    """Whether it is a folder of parts: named like a Parquet file, marked by Spark, or with only partitions in it."""
    if not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on an overlong name)
        return False
    shown = [entry for entry in files.matches(path / "*", os.path.lexists) if not entry.name.startswith("_")]
    is_partitioned = bool(shown) and all("=" in entry.name and entry.is_dir() for entry in shown)
    return is_partitioned or path.suffix.lower() == ".parquet" or bool(files.matches(path / "_SUCCESS"))


def check_no_log(found: list[Path]) -> None:
    """Of the files of a folder or a pattern."""
    for folder in {file.absolute().parent for file in found}:
        table = next(above for above in (folder, *folder.parents) if "=" not in above.name)
        for log, kind in _LOGS.items():
            if (table / log).is_dir():
                raise InputError(f"{table} is a {kind} table, which may hold outdated files. Export it as Parquet.")


def parts(folder: Path) -> list[Path]:
    """Without the writers' own files, whose names start with a point or an underscore."""
    return [
        file
        for file in files.matches(folder / "**" / "*")
        if not any(name.startswith("_") and "=" not in name for name in file.relative_to(folder).parts)
    ]


def values_of(file: Path, path: Path) -> dict[str, str]:
    """By column. Only the folders count that lie below `path`, or from its first wildcard on."""
    root = path if path in file.parents else files.below_existing(path)[0]
    pairs = (name.partition("=") for name in file.parent.relative_to(root).parts)
    return {
        unquote(key): "" if value == _NO_VALUE else unquote(value) for key, equals, value in pairs if key and equals
    }


def lacking(table: Table, values: dict[str, str]) -> dict[str, str]:
    """Some writers keep the columns in the files too."""
    known = set(map(caseless, table.names))
    return {name: value for name, value in values.items() if caseless(name) not in known}


def add_columns(table: Table, values: dict[str, str]) -> None:
    for name, value in values.items():
        segment: Segment = Texts.of(Texts.of_objects([value]).texts() * table.n_rows)
        if "." in value and math.isfinite(number := parse_number(value)):  # whatever marks the files' numbers have
            segment = Numbers(np.full(table.n_rows, number))
        position = table.add_column(name, [segment] if table.n_rows else [])
        if name in table.absent_categories:
            if is_number(value):
                corrected(f"the partitions of {name!r} are categories")
            table.nominal[position] = None
        if not table.is_spreadsheet:  # a writer pads no number
            table.keep_leading_zeros(position)
