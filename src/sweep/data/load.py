"""Reading a dataset, whatever its format."""

from collections.abc import Callable
from pathlib import Path

from sweep.data import delimited, keel
from sweep.data.dataset import Dataset, Source
from sweep.data.fetch import catalogue_table
from sweep.data.interpret import interpret
from sweep.data.table import Table
from sweep.errors import InputError, listing

READERS: dict[str, Callable[[Path, Source], Table]] = {"csv": delimited.read, "keel": keel.read}
_SUFFIXES = {".csv": "csv", ".tsv": "csv", ".txt": "csv", ".dat": "keel"}


def load(source: Source) -> Dataset:
    if source.path is None:
        return interpret(source, catalogue_table(source.name))
    return interpret(source, _read(source.path, source), _read(source.test_path, source) if source.test_path else None)


def _read(path: Path, source: Source) -> Table:
    if not path.exists():
        raise InputError(f"Dataset {source.name!r}: there is no file {path}. Paths are relative to the spec.")
    kind = source.format or _SUFFIXES.get(path.suffix.lower())
    if kind is None:
        raise InputError(f"{path}: the name does not tell the format. Set `format` to one of: {listing(READERS)}.")
    return READERS[kind](path, source)
