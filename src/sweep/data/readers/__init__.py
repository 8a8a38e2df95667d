"""One reader for each format, from a file to a table."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from sweep.data import files
from sweep.data.dataset import Source
from sweep.data.readers import arff, arrays, delimited, keel, parquet, svmlight, ucr, workbook
from sweep.data.table import Table
from sweep.errors import InputError, listing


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
    keys = READERS[kind].keys
    if files.is_packed(path) and "encoding" not in keys:
        raise InputError(f"{path}: only text formats are read compressed. Unpack it first.")
    for key in LAYOUT_KEYS:
        # `encoding` also applies to a matrix.
        if (
            key not in keys
            and getattr(source, key) != getattr(Source, key)
            and (key != "encoding" or not source.matrix)
        ):
            raise InputError(f'{path}: `{key}` does not apply to the format "{kind}". Remove it, or set `format`.')
    return kind


def _by_name(path: Path, source: Source) -> str:
    name = files.unpacked_name(path)
    kind = next((kind for kind, reader in READERS.items() if name.suffix.lower() in reader.suffixes), None)
    if name.stem.endswith(("_TRAIN", "_TEST")) and source.target is None and kind in ("csv", None):
        return "ucr"
    if kind is None:
        raise InputError(f"{path}: the name does not tell the format. Set `format` to one of: {listing(READERS)}.")
    return kind
