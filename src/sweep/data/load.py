"""Reading a dataset, whatever its format."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from sweep.data import limits
from sweep.data.advice.evidence import Evidence
from sweep.data.advice.rules import checked
from sweep.data.catalogue.cache import Unreachable
from sweep.data.catalogue.fetch import named_table, with_own_defaults
from sweep.data.dataset import Dataset, Fold, Source
from sweep.data.findings import Undecided, collected
from sweep.data.reading import duplicates, formats
from sweep.data.reading.columns import with_number_marks
from sweep.data.reading.extra_rows import without_extra_rows
from sweep.data.reading.folds import read_folds
from sweep.data.reading.formats import columnar, read_table
from sweep.data.reading.interpret import interpret
from sweep.data.reading.roles import assign_roles
from sweep.data.reading.table import Table, joined
from sweep.errors import InputError, quoted
from sweep.methods.distances import MATRIX_DISTANCES

_MOST_FAULTS_SHOWN = 10


def load_all(sources: Iterable[Source], check: Callable[[Dataset], None] = lambda data: None) -> list[Dataset]:
    """One error lists the questions of all datasets, and the members of suites and folders that cannot be used."""
    datasets: list[Dataset] = []
    questions: list[str] = []
    faults: dict[str, InputError] = {}
    for source in sources:
        try:
            datasets.append(load(source, check))
        except Undecided as error:
            place = f", whose own keys go in override.{quoted(source.member)}" if source.member else ""
            questions.append(f"Dataset {source.name!r}{place}:\n{error}")
        except InputError as error:
            if source.member is not None and not isinstance(error, Unreachable):
                faults[source.member] = error
            elif questions:
                raise InputError("\n".join([*questions, str(error)])) from error
            else:
                raise
    if questions or faults:
        raise InputError("\n".join([*questions, *_unusable(faults)])) from next(iter(faults.values()), None)
    return datasets


def _unusable(faults: dict[str, InputError]) -> list[str]:
    lines = [f"{member}: {error}" for member, error in faults.items()][:_MOST_FAULTS_SHOWN]
    if len(faults) > len(lines):
        lines.append(f"{len(faults) - len(lines):,} more cannot be used.")
    if names := list(map(quoted, faults)):
        lines += [
            f"To go on without {'it' if len(names) == 1 else 'them'}, set or extend exclude = [{', '.join(names)}]",
            f"A key for one member alone goes in override.{names[0]}.KEY",
        ]
    return lines


def load(source: Source, check: Callable[[Dataset], None] = lambda data: None) -> Dataset:
    """Raises `Undecided` with all that the readers, the rules and `check` ask."""
    with collected(source) as found:
        data = _dataset(source)
        check(data)
    return replace(data, remarks=tuple(found.remarks), corrections=tuple(found.corrections))


def _dataset(source: Source) -> Dataset:
    source = with_own_defaults(formats.without_unused_keys(source))
    table, n_test, folds = _read(source)
    if source.distance in MATRIX_DISTANCES and table.n_rows > limits.MAX_MATRIX_ROWS:
        raise InputError(
            f'{table.where} has {table.n_rows:,} rows; the limit under distance = "{source.distance}" '
            f"is {limits.MAX_MATRIX_ROWS:,}. Use a sample of its rows."
        )
    roles = assign_roles(source, table)
    table = with_number_marks(source, table, roles)
    data = interpret(source, table, roles, n_test, folds)
    data = checked(evidence := Evidence(source, table, roles, data))
    if source.time is not False:
        from sweep.data.reading import time_order  # which imports pandas

        data = time_order.in_order(source, table, roles, data)
    return duplicates.handled(data, source.duplicates, evidence.row_names)


def _read(source: Source) -> tuple[Table, int, dict[int, Fold]]:
    """All rows, how many of the last came from test files, and the ready-made folds."""
    if source.fold_files:
        table, folds = read_folds(source)
        return table, 0, folds
    if source.path is None:
        table = named_table(source) if source.data is None else columnar.from_memory(source)
        if hasattr(source.data, "iloc"):
            table = without_extra_rows(table, source)
        return formats.with_missing_values(table, source), 0, {}
    table = read_table(source.path, source)
    if source.test_path is None:
        return table, 0, {}
    training = {file.resolve() for file in formats.files_at(source.path, source)}
    for file in formats.files_at(source.test_path, source):
        if file.resolve() in training:
            raise InputError(f"Dataset {source.name!r}: {file} fits both `path` and `test_path`. Test on other rows.")
    n_skipped = source.skip_lines if source.test_skip_lines is None else source.test_skip_lines
    labels_path = source.test_labels_path or source.labels_path
    test = read_table(source.test_path, replace(source, skip_lines=n_skipped, labels_path=labels_path))
    return joined([table, test]), test.n_rows, {}
