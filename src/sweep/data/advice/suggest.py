"""Working out the keys that a file needs, for `sweep init`."""

import re
import warnings
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from sweep.data import limits
from sweep.data.advice import checks
from sweep.data.advice.checks import ColumnIssue
from sweep.data.catalogue.fetch import catalogue_name, named_table
from sweep.data.dataset import Source
from sweep.data.reading import columns, files
from sweep.data.reading.columns import Column
from sweep.data.reading.formats import checked, is_spreadsheet, read_table
from sweep.data.reading.interpret import could_be_classes
from sweep.data.reading.roles import assign_roles, with_decimal_mark
from sweep.data.reading.table import Table
from sweep.data.splits import ready_made
from sweep.data.text import caseless, is_number
from sweep.errors import InputError, SweepWarning, counted, listing, warn
from sweep.methods.sequences import PACKAGES

_USUAL_TARGETS = ("target", "class", "label", "y")
# A column with this many different words, in this share of its rows, has more than typing errors.
_MANY_WORDS, _WORDY_SHARE = 5, 0.1
_SAMPLED_ROWS = 1_000


@dataclass
class Suggestion:
    """A source with the keys that were worked out, and the reason for each."""

    source: Source
    reasons: dict[str, str] = field(default_factory=dict)  # by key
    dropped: dict[str, str] = field(default_factory=dict)  # by column, why
    has_guesses: bool = False

    def set(self, key: str, value: Any, reason: str) -> None:
        self.source, self.reasons[key] = replace(self.source, **{key: value}), reason

    def guess(self, key: str, value: Any, reason: str) -> None:
        self.set(key, value, f"a guess: {reason}")
        self.has_guesses = True
        warn(f"{key} = {str(value).lower() if value is False else repr(value)} is a guess: {reason}.")


def suggest(source: Source) -> Suggestion:
    """Keys that are set stay as they are."""
    found = Suggestion(source)
    if source.path is not None:
        table = _table(found, _find_related_files(found, source.path))
    elif not catalogue_name(source):
        with warnings.catch_warnings(action="ignore", category=SweepWarning):  # reading the finished spec gives them
            table = checked(named_table(source), source)
    else:
        return found
    if found.source.target is None and table.target is None:
        names = [name for i, name in enumerate(table.names) if any(table.texts(i))] or table.names
        usual = [name for wanted in _USUAL_TARGETS for name in names if caseless(name) == wanted]
        found.guess("target", (usual or names)[0 if usual else -1], "choose another column with --target")
    for i in table.unnamed:
        if table.names[i] not in (found.source.target, source.group):
            _drop(found, table.names[i], "has no name")
    roles = assign_roles(found.source, table)
    with warnings.catch_warnings(action="ignore", category=SweepWarning):
        marked = with_decimal_mark(found.source, table, roles)
    _guess_task(found, Column(marked, roles.target), roles.target in roles.categorical)
    issues = {i: _column_issue(found, Column(marked, i), i in roles.categorical) for i in roles.inputs}
    certain = {i: issue for i, issue in issues.items() if issue and issue.certain}
    if len(certain) == len(issues) == 1 and not columns.holds_numbers(Column(table, roles.inputs[0])):
        _use_distance(found, "levenshtein", "the one input is text", table)
    elif len(certain) < len(issues):
        for i, issue in certain.items():
            _drop(found, table.names[i], issue.finding)
    if table.task == "classification" and not source.remote:
        _use_distance(found, "dtw", "the rows are time series", table)
    return found


def _drop(found: Suggestion, name: str, reason: str) -> None:
    if name not in found.source.drop:
        found.source = replace(found.source, drop=(*found.source.drop, name))
        found.dropped[name] = reason


def _use_distance(found: Suggestion, distance: str, reason: str, table: Table) -> None:
    if find_spec(PACKAGES[distance]) and table.n_rows <= limits.MAX_MATRIX_ROWS // 2:  # test rows may follow
        found.set("distance", distance, reason)


def _find_related_files(found: Suggestion, path: Path) -> Path:
    """Look for the other files of KEEL's folds, and UCR's test file. Returns the path of the first training rows."""
    pattern = ready_made.all_folds(path)
    if pairs := ready_made.fold_files(pattern, None):
        found.set("path", pattern, counted(len(pairs), "ready-made fold"))
        found.source = replace(found.source, fold_files=pairs)
        return pairs[min(pairs)][0]
    if "_TRAIN" in pattern.name and files.matches(test := pattern.with_name(pattern.name.replace("_TRAIN", "_TEST"))):
        found.set("test_path", test, "found beside the training file")
    return path


def _table(found: Suggestion, path: Path) -> Table:
    """The training rows, read with a header unless the first row looks like values."""
    source = found.source
    first = files.matches(path)[:1]
    may_lack_header = source.header and first and is_spreadsheet(first[0], source)
    with warnings.catch_warnings(action="ignore", category=SweepWarning):  # reading the finished spec gives them
        if not may_lack_header or (source.target is not None and not re.fullmatch(r"column\d+", source.target)):
            return read_table(path, source)
        try:
            table = read_table(first[0], replace(source, target=None))
        except InputError:
            if source.target is None:
                raise
            return read_table(path, source)
        header = not _names_look_like_values(table)
        table = table if header and first == [path] else read_table(path, replace(source, header=header))
    if not header:
        found.guess("header", False, "the first row looks like values, not names")
    return table


def _names_look_like_values(table: Table) -> bool:
    if table.names == [str(i) for i in range(len(table.names))]:  # pandas' default names
        return False
    alike = False
    for i, name in enumerate(table.names):
        if i in table.unnamed or i in table.unused or Column(table, i).is_missing(name):
            continue
        sample = list(table.texts(i, np.arange(min(table.n_rows, _SAMPLED_ROWS))))
        if name in sample or (is_number(name) and any(map(is_number, sample))):
            alike = True
        elif any(map(is_number, sample)) or len(set(sample)) <= len(sample) / 10:
            return False
    return alike


def _guess_task(found: Suggestion, target: Column, categorical: bool) -> None:
    if found.source.task or categorical or (target.table.task and target.position == target.table.target):
        return
    if (distinct := could_be_classes(target)) is not None:
        codes = len(distinct) == 2 or (distinct[0] in (-1, 0, 1) and np.ptp(distinct) == len(distinct) - 1)
        values = listing((f"{value:g}" for value in distinct), 10)
        task = "classification" if codes else "regression"
        other = "amounts, set regression" if codes else "classes, set classification"
        found.guess("task", task, f"the target holds {values}; if those are {other}")


def _column_issue(found: Suggestion, column: Column, categorical: bool) -> ColumnIssue | None:
    has_zeros = not categorical and column.table.stored_in(column.position) < column.table.n_rows - 1
    if has_zeros and not checks.is_named_like_an_identifier(column.name):
        return None
    if column.position in column.table.numeric or (not categorical and not np.isnan(column.values).any()):
        return checks.numeric_issue(column.name, column.values) if np.isfinite(column.values).all() else None
    unparsed = np.flatnonzero(np.isnan(column.values))
    words = [text for text in column.texts(unparsed) if not column.is_missing(text)]
    n_present = column.table.n_rows - len(unparsed) + len(words)
    if not n_present and column.table.fill_value is None and not found.source.fold_files:
        return checks.EMPTY
    if not categorical and not words:
        return None
    values = tuple(sorted(column.distinct))
    issue = checks.categorical_issue(column.name, values, n_present)
    if not categorical and columns.holds_numbers(column):
        lettered = {word for word in words if re.search(r"[^\W\d]", word)}
        if len(lettered) < _MANY_WORDS or len(words) < _WORDY_SHARE * n_present:
            return issue if checks.are_dates(values) else None  # else reading names the line
        if not (issue and issue.certain) and len(values) <= limits.MAX_CATEGORIES:
            found.set("categorical", (*found.source.categorical, column.name), "these mix words and numbers")
    if len(values) > limits.MAX_CATEGORIES and not (issue and issue.certain):
        return ColumnIssue(f"has {len(values):,} categories, and the limit is {limits.MAX_CATEGORIES:,}", certain=True)
    return issue
