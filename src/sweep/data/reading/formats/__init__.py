"""One reader for each format, from a file to a table."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from sweep.data.dataset import Source
from sweep.data.reading import files, partitions
from sweep.data.reading.formats import arff, columnar, delimited, series, svmlight, workbook
from sweep.data.reading.table import Table, joined
from sweep.data.text import caseless
from sweep.errors import InputError, listing, warn


class UnknownFormat(InputError):
    """The file's name does not tell its format."""


class FileFormat(NamedTuple):
    read: Callable[[Path, Source], Table]
    suffixes: tuple[str, ...]
    keys: tuple[str, ...] = ()  # those of LAYOUT_KEYS that apply; formats with `encoding` are text


LAYOUT_KEYS = ("sep", "decimal", "thousands", "encoding", "header", "skip_lines", "sheet")
_NUMBERS = ("decimal", "thousands")
_TEXT = ("encoding", *_NUMBERS)
FORMATS = {
    "csv": FileFormat(
        delimited.read, (".csv", ".tsv", ".tab", ".txt", ".data"), (*_TEXT, "sep", "header", "skip_lines")
    ),
    "keel": FileFormat(arff.read_keel, (".dat",), _TEXT),
    "arff": FileFormat(arff.read, (".arff",), _TEXT),
    "xlsx": FileFormat(workbook.read, (".xlsx", ".xlsm", ".xls", ".ods"), (*_NUMBERS, "header", "sheet")),
    "parquet": FileFormat(columnar.read_parquet, (".parquet", ".pq")),
    "npz": FileFormat(columnar.read_npz, (".npz",)),
    "svmlight": FileFormat(svmlight.read, (".svm", ".svmlight", ".libsvm"), ("encoding",)),
    "ucr": FileFormat(series.read_ucr, (), _TEXT),
    "ts": FileFormat(series.read_ts, (".ts",), ("encoding",)),
}


def read_table(path: Path, source: Source) -> Table:
    """The rows of all files that a path, a pattern or a folder of parts names."""
    found, left_out = files_at(path, source), {}
    with_partitions = partitions.is_one_table(path) if source.partitions is None else source.partitions

    def read(file: Path) -> Table:
        values = partitions.values_of(file, path)
        lacks_target = with_partitions and caseless(source.target or "") in map(caseless, values)
        table = FORMATS[format_of(file, source)].read(file, replace(source, target=None) if lacks_target else source)
        if values:
            values = partitions.lacking(table, values)
            if with_partitions:
                partitions.add_columns(table, values)
            elif source.partitions is None:
                left_out.update(values)
        return table

    table = joined(map(read, found))
    if left_out:
        warn(
            f"{path}: the folders' names hold the columns {listing(map(repr, left_out))}, which are left out. "
            "Set partitions = true to read them, or false."
        )
    return checked(replace(table, where=str(path)) if len(found) > 1 else table, source)


def data_files(path: Path) -> list[Path]:
    return partitions.parts(path) if partitions.is_one_table(path) else files.matches(path)


def files_at(path: Path, source: Source) -> list[Path]:
    if found := data_files(path):
        return found
    if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on an overlong name)
        pattern = f"{path / '*.csv'}"
        if parts := files.matches(path / "*=*" / "**" / "*"):
            pattern = f"{path / '*=*' / '**' / '*'}{parts[0].suffix}, with partitions = true"
        raise InputError(
            f"Dataset {source.name!r}: {path} is a folder. Name its files, as in {pattern}. "
            "For one dataset from each file, write `each` in place of `path`."
        )
    raise files.not_found(f"Dataset {source.name!r}", path)


def checked(table: Table, source: Source) -> Table:
    """Refuse an empty table, and give any other the spec's `missing_values`."""
    if not table.n_rows:
        raise InputError(f"{table.where} has no rows of data.")
    return replace(table, missing_values=source.missing_values)


def is_spreadsheet(path: Path, source: Source) -> bool:
    """Whether the format declares neither a target nor where its header is."""
    return "header" in FORMATS[format_of(path, source)].keys


def format_of(path: Path, source: Source) -> str:
    kind = source.format or _by_name(path, source)
    if files.is_compressed(path) and "encoding" not in FORMATS[kind].keys:
        raise InputError(f"{path}: only text formats are read compressed. Unpack it first.")
    return kind


def without_unused_keys(source: Source) -> Source:
    """The source without the layout keys that none of its files' formats takes."""
    for key in LAYOUT_KEYS:
        default = getattr(Source, key)
        if getattr(source, key) == default or (key == "encoding" and source.matrix):  # a matrix may be text
            continue
        found = [file for path in (source.path, source.test_path) if path for file in data_files(path)]
        kinds = [format_of(file, source) for file in found]
        if kinds and not any(key in FORMATS[kind].keys for kind in kinds):
            warn(
                f'{source.path}: `{key}` does not apply to the format "{kinds[0]}" and is ignored. '
                "Remove it, or set `format`."
            )
            source = replace(source, **{key: default})
    return source


def _by_name(path: Path, source: Source) -> str:
    name = files.unpacked_name(path)
    kind = next((kind for kind, known in FORMATS.items() if name.suffix.lower() in known.suffixes), None)
    if name.stem.endswith(("_TRAIN", "_TEST")) and source.target is None and kind in ("csv", None):
        return "ucr"
    if kind is None:
        raise UnknownFormat(f"{path}: the name does not tell the format. Set `format` to one of: {listing(FORMATS)}.")
    return kind
