"""Reading a dataset, whatever its format."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from sweep.data import delimited, frames, keel, ucr
from sweep.data.catalogue import CATALOGUE
from sweep.data.dataset import Dataset, Source
from sweep.data.fetch import catalogue_table
from sweep.data.interpret import interpret
from sweep.data.table import Table
from sweep.errors import InputError, listing

READERS: dict[str, Callable[[Path, Source], Table]] = {"csv": delimited.read, "keel": keel.read, "ucr": ucr.read}
_SUFFIXES = {".csv": "csv", ".tsv": "csv", ".txt": "csv", ".dat": "keel"}


def load(source: Source) -> Dataset:
    if source.data is not None:
        return interpret(source, frames.read(source))
    if source.path is None:
        if source.task is None and source.target is None:  # a copy may declare its classes as integers
            source = replace(source, task=CATALOGUE[source.name].task)
        return interpret(source, catalogue_table(source.name))
    table, test = _read(source.path, source), _read(source.test_path, source) if source.test_path else None
    if source.format == "ucr":
        source = replace(source, task=source.task or "classification")
        for part in filter(None, (table, test)):
            ucr.widen(part, max(len(table.names), len((test or table).names)))
    return interpret(source, table, test)


def _read(path: Path, source: Source) -> Table:
    if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises on a closed folder or an overlong name)
        raise InputError(f"Dataset {source.name!r}: there is no readable file {path}. Paths are relative to the spec.")
    kind = source.format or _SUFFIXES.get(path.suffix.lower())
    if kind is None:
        raise InputError(f"{path}: the name does not tell the format. Set `format` to one of: {listing(READERS)}.")
    return READERS[kind](path, source)
