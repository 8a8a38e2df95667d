"""Reading a dataset, whatever its format."""

import os
from dataclasses import replace
from pathlib import Path

from sweep.data import files, folds
from sweep.data.dataset import Dataset, Source
from sweep.data.fetch import catalogue_table
from sweep.data.interpret import interpret
from sweep.data.joining import joined
from sweep.data.readers import READERS, arrays, fitted, format_of
from sweep.data.table import Table
from sweep.errors import InputError


def load(source: Source) -> Dataset:
    source = fitted(source)
    if source.fold_files:
        sides = {number: [table_at(file, source) for file in pair] for number, pair in source.fold_files.items()}
        sizes = {number: (train.n_rows, test.n_rows) for number, (train, test) in sides.items()}
        table, rows = folds.without_repeats(joined(side for pair in sides.values() for side in pair), sizes)
        return interpret(source, replace(table, where=str(source.path)), folds=rows)
    if source.path is not None and source.target is None:
        first = _files(source.path, source)[0]
        if READERS[format_of(first, source)].needs_target:  # which also finds the header
            raise InputError(f"{first}: say which column to predict, with `target`. `sweep init` lists the columns.")
    table = table_of(source)
    if source.path is None or source.test_path is None:
        return interpret(source, table)
    training = {file.resolve() for file in files.matches(source.path)}
    for file in files.matches(source.test_path):
        if file.resolve() in training:
            raise InputError(f"Dataset {source.name!r}: {file} fits both `path` and `test_path`. Test on other rows.")
    test = table_at(source.test_path, source)
    return interpret(source, joined([table, test]), test.n_rows)


def table_of(source: Source) -> Table:
    """All but the test files."""
    if source.data is not None:
        return _ready(arrays.from_memory(source), source)
    return _ready(catalogue_table(source.name), source) if source.path is None else table_at(source.path, source)


def table_at(path: Path, source: Source) -> Table:
    found = _files(path, source)
    table = joined(READERS[format_of(file, source)].read(file, source) for file in found)
    return _ready(replace(table, where=str(path)) if len(found) > 1 else table, source)


def _files(path: Path, source: Source) -> list[Path]:
    if found := files.matches(path):
        return found
    if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on an overlong name)
        raise InputError(f"Dataset {source.name!r}: {path} is a folder. Name its files, as in {path / '*.csv'}.")
    raise InputError(f"Dataset {source.name!r}: there is no readable file {path}. Paths are relative to the spec.")


def _ready(table: Table, source: Source) -> Table:
    if not table.n_rows:
        raise InputError(f"{table.where} has no rows of data.")
    return replace(table, missing_values=source.missing_values)
