"""One reader for each format, from a file to a table."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from sweep.data import files
from sweep.data.dataset import Source
from sweep.data.readers import arff, arrays, delimited, keel, parquet, svmlight, ucr, workbook
from sweep.data.table import Table
from sweep.errors import InputError, listing, warn


class Reader(NamedTuple):
    read: Callable[[Path, Source], Table]
    suffixes: tuple[str, ...]
    keys: tuple[str, ...] = ()  # those of LAYOUT_KEYS that apply; formats with `encoding` are text
    needs_target: bool = False


LAYOUT_KEYS = ("sep", "decimal", "encoding", "header", "sheet")
_TEXT = ("encoding", "decimal")
READERS = {
    "csv": Reader(delimited.read, (".csv", ".tsv", ".tab", ".txt", ".data"), (*_TEXT, "sep", "header"), True),
    "keel": Reader(keel.read, (".dat",), _TEXT),
    "arff": Reader(arff.read, (".arff",), _TEXT),
    "xlsx": Reader(workbook.read, (".xlsx", ".xlsm", ".xls", ".ods"), ("decimal", "header", "sheet"), True),
    "parquet": Reader(parquet.read, (".parquet", ".pq")),
    "npz": Reader(arrays.read_npz, (".npz",)),
    "svmlight": Reader(svmlight.read, (".svm", ".svmlight", ".libsvm"), ("encoding",)),
    "ucr": Reader(ucr.read, (), _TEXT),
}


def format_of(path: Path, source: Source) -> str:
    kind = source.format or _by_name(path, source)
    if files.is_packed(path) and "encoding" not in READERS[kind].keys:
        raise InputError(f"{path}: only text formats are read compressed. Unpack it first.")
    return kind


def fitted(source: Source) -> Source:
    """Without the layout keys that none of its files takes."""
    for key in LAYOUT_KEYS:
        default = getattr(Source, key)
        if getattr(source, key) == default or (key == "encoding" and source.matrix):  # a matrix may be text
            continue
        found = [file for path in (source.path, source.test_path) if path for file in files.matches(path)]
        kinds = [format_of(file, source) for file in found]
        if kinds and not any(key in READERS[kind].keys for kind in kinds):
            warn(
                f'{source.path}: `{key}` does not apply to the format "{kinds[0]}" and is ignored. '
                "Remove it, or set `format`."
            )
            source = replace(source, **{key: default})
    return source


def _by_name(path: Path, source: Source) -> str:
    name = files.unpacked_name(path)
    kind = next((kind for kind, reader in READERS.items() if name.suffix.lower() in reader.suffixes), None)
    if name.stem.endswith(("_TRAIN", "_TEST")) and source.target is None and kind in ("csv", None):
        return "ucr"
    if kind is None:
        raise InputError(f"{path}: the name does not tell the format. Set `format` to one of: {listing(READERS)}.")
    return kind
