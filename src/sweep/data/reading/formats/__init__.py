"""One reader for each format, from a file to a table."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from sweep.data.dataset import Source
from sweep.data.reading import files
from sweep.data.reading.formats import arff, columnar, delimited, svmlight, workbook
from sweep.data.reading.table import Table, joined
from sweep.errors import InputError, listing, warn


class UnknownFormat(InputError):
    """The file's name does not tell its format."""


class FileFormat(NamedTuple):
    read: Callable[[Path, Source], Table]
    suffixes: tuple[str, ...]
    keys: tuple[str, ...] = ()  # those of LAYOUT_KEYS that apply; formats with `encoding` are text


LAYOUT_KEYS = ("sep", "decimal", "encoding", "header", "sheet")
_TEXT = ("encoding", "decimal")
FORMATS = {
    "csv": FileFormat(delimited.read, (".csv", ".tsv", ".tab", ".txt", ".data"), (*_TEXT, "sep", "header")),
    "keel": FileFormat(arff.read_keel, (".dat",), _TEXT),
    "arff": FileFormat(arff.read, (".arff",), _TEXT),
    "xlsx": FileFormat(workbook.read, (".xlsx", ".xlsm", ".xls", ".ods"), ("decimal", "header", "sheet")),
    "parquet": FileFormat(columnar.read_parquet, (".parquet", ".pq")),
    "npz": FileFormat(columnar.read_npz, (".npz",)),
    "svmlight": FileFormat(svmlight.read, (".svm", ".svmlight", ".libsvm"), ("encoding",)),
    "ucr": FileFormat(delimited.read_ucr, (), _TEXT),
}


def read_table(path: Path, source: Source) -> Table:
    """The rows of all files that a path or a pattern names."""
    found = files_at(path, source)
    table = joined(FORMATS[format_of(file, source)].read(file, source) for file in found)
    return checked(replace(table, where=str(path)) if len(found) > 1 else table, source)


def files_at(path: Path, source: Source) -> list[Path]:
    if found := files.matches(path):
        return found
    if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on an overlong name)
        raise InputError(
            f"Dataset {source.name!r}: {path} is a folder. Name its files, as in {path / '*.csv'}. "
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
        found = [file for path in (source.path, source.test_path) if path for file in files.matches(path)]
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
