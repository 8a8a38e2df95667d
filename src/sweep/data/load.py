"""Reading a dataset, whatever its format."""

from dataclasses import replace

from sweep.data import limits
from sweep.data.advice import checks
from sweep.data.catalogue.fetch import catalogue_table
from sweep.data.dataset import Dataset, Fold, Source
from sweep.data.reading import files, formats
from sweep.data.reading.formats import columnar, read_table
from sweep.data.reading.interpret import interpret
from sweep.data.reading.roles import assign_roles, with_decimal_mark
from sweep.data.reading.table import Table, joined
from sweep.data.splits.ready_made import read_folds
from sweep.errors import InputError
from sweep.methods.distances import MATRIX_DISTANCES


def load(source: Source) -> Dataset:
    source = formats.without_unused_keys(source)
    table, n_test, folds = _read(source)
    if source.distance in MATRIX_DISTANCES and table.n_rows > limits.MAX_MATRIX_ROWS:
        raise InputError(
            f'{table.where} has {table.n_rows:,} rows; the limit under distance = "{source.distance}" '
            f"is {limits.MAX_MATRIX_ROWS:,}. Use a sample of its rows."
        )
    roles = assign_roles(source, table)
    table = with_decimal_mark(source, table, roles)
    data = interpret(source, table, roles, n_test, folds)
    if source.path is not None or source.data is not None:  # the catalogue's sets are known
        checks.warn_of_issues(table, roles, data)
    return replace(data, reading=data.reading._replace(newest_first=checks.newest_first(table, roles, data)))


def _read(source: Source) -> tuple[Table, int, dict[int, Fold]]:
    """All rows, how many of the last came from test files, and the ready-made folds."""
    if source.fold_files:
        table, folds = read_folds(source)
        return table, 0, folds
    if source.path is None:
        table = catalogue_table(source.name) if source.data is None else columnar.from_memory(source)
        return formats.checked(table, source), 0, {}
    if source.target is None and formats.is_spreadsheet(first := formats.files_at(source.path, source)[0], source):
        raise InputError(f"{first}: say which column to predict, with `target`. `sweep init` lists the columns.")
    table = read_table(source.path, source)
    if source.test_path is None:
        return table, 0, {}
    training = {file.resolve() for file in files.matches(source.path)}
    for file in files.matches(source.test_path):
        if file.resolve() in training:
            raise InputError(f"Dataset {source.name!r}: {file} fits both `path` and `test_path`. Test on other rows.")
    test = read_table(source.test_path, source)
    return joined([table, test]), test.n_rows, {}
