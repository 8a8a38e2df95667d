"""Working out the keys that a file needs, for `sweep init`."""

import glob
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from sweep.data import limits
from sweep.data.advice.evidence import LEAST_ROWS
from sweep.data.advice.rules import TEXTS, kind_of_text
from sweep.data.catalogue.fetch import catalogue_name, named_table
from sweep.data.dataset import Source
from sweep.data.findings import Question, answered
from sweep.data.reading import columns, files, folds
from sweep.data.reading.columns import Column, with_number_marks
from sweep.data.reading.formats import (
    delimited,
    format_of,
    is_spreadsheet,
    labels_source,
    read_files,
    read_table,
    with_missing_values,
)
from sweep.data.reading.interpret import could_be_classes
from sweep.data.reading.roles import ColumnRoles, assign_roles
from sweep.data.reading.table import WHITESPACE, Table
from sweep.data.text import ID_NAME, caseless, is_number
from sweep.errors import InputError, counted, listing
from sweep.methods.sequences import lacks_package

_USUAL_TARGETS = ("target", "class", "label", "y")
# A column with this many different words, in this share of its rows, has more than typing errors.
_MANY_WORDS, _WORDY_SHARE = 5, 0.1
_SAMPLED_ROWS = 1_000
_FEW_CODES = 30


@dataclass
class Suggestion:
    """A source with the keys that were worked out, and the reason for each."""

    source: Source
    reasons: dict[str, str] = field(default_factory=dict)  # by key
    dropped: dict[str, str] = field(default_factory=dict)  # by column, why
    guesses: list[str] = field(default_factory=list)  # to warn of

    def set(self, key: str, value: Any, reason: str) -> None:
        self.source, self.reasons[key] = replace(self.source, **{key: value}), reason

    def guess(self, key: str, value: Any, reason: str) -> None:
        self.set(key, value, f"a guess: {reason}")
        self.guesses.append(f"{key} = {str(value).lower() if value is False else repr(value)} is a guess: {reason}.")

    def answer(self, questions: Iterable[Question]) -> bool:
        """Each with its first reading. False if that changes no key."""
        before = self.source
        for cause, (reading, *_) in questions:
            is_second_group = "group" in reading.keys and self.source.group is not None  # which is asked about again
            if not is_second_group and reading.keys.get("skip_lines", np.inf) > self.source.skip_lines:
                self.source = answered(self.source, reading.keys)
                self.reasons |= dict.fromkeys(reading.keys, cause)
                self.dropped |= dict.fromkeys(reading.keys.get("drop", ()), cause)
        if self.source == before:
            return False
        dropped = tuple(name for name in self.source.drop if name != self.source.group)
        categorical = tuple(name for name in self.source.categorical if name not in dropped)
        self.source = replace(self.source, drop=dropped, categorical=categorical)
        return True


def suggest(source: Source) -> Suggestion:
    """Keys that are set stay as they are."""
    found = Suggestion(source)
    if source.path is not None:
        table = _laid_out(found, _find_related_files(found, source.path))
    elif not catalogue_name(source):
        table = with_missing_values(named_table(source), source)
    else:
        return found
    if found.source.target is None and table.target is None:
        _guess_target(found, table)
    elif found.source.target is None and table.is_spreadsheet and not found.source.has_labels_apart:
        found.set("target", table.names[table.target or 0], "the file marks it as the class")
    for i in table.unnamed:
        if table.names[i] not in (found.source.target, source.group):
            _drop(found, table.names[i], "has no name")
    roles = assign_roles(found.source, table)
    table = with_number_marks(found.source, table, roles)
    _guess_task(found, Column(table, roles.target), roles.target in roles.categorical)
    if table.is_series or _is_ucr_arff(found.source, table, roles):
        _use_distance(found, "dtw", "the rows are time series", table)
    else:
        _choose_inputs(found, table, roles)
    return found


def _guess_target(found: Suggestion, table: Table) -> None:
    names = [name for i, name in enumerate(table.names) if any(table.texts(i))] or table.names
    usual = [name for wanted in _USUAL_TARGETS for name in names if caseless(name) == wanted]
    advice = "choose another column with --target"
    if not usual and not found.source.has_labels_apart:
        advice += ", or see --labels-path and --transpose"
    found.guess("target", (usual or names)[0 if usual else -1], advice)


def _is_ucr_arff(source: Source, table: Table, roles: ColumnRoles) -> bool:
    """The archive's copies are called NAME_TRAIN.arff, and their numeric attributes att1, att2 and so on."""
    if source.path is None or not files.stem(source.path).endswith(("_TRAIN", "_TEST")):
        return False
    are_numbered = all(table.names[i] == f"att{step}" for step, i in enumerate(roles.inputs, 1))
    return are_numbered and table.numeric.issuperset(roles.inputs)


def _choose_inputs(found: Suggestion, table: Table, roles: ColumnRoles) -> None:
    """The keys without which the inputs cannot be read. If none is of use, one column of texts still can be."""
    kinds = {i: _kind_of(found, Column(table, i), i in roles.categorical) for i in roles.inputs}
    texts = [i for i, kind in kinds.items() if kind in TEXTS and not ID_NAME.search(table.names[i])]
    if not all(kinds.values()):
        return
    if len(texts) != 1:
        findings = listing((f"{table.names[i]!r} looks like {kind}" for i, kind in kinds.items()), 5)
        advice = "To compare the texts of one column, `drop` the others." if texts else "Add a column of numbers."
        raise InputError(f"{table.where}: no input is left, as {findings}. {advice}")
    _use_distance(found, "levenshtein", "the one input is text", table)
    found.source = replace(
        found.source, drop=tuple(name for name in found.source.drop if name != table.names[texts[0]])
    )
    for i in sorted(kinds.keys() - texts):
        _drop(found, table.names[i], f"looks like {kinds[i]}")


def _drop(found: Suggestion, name: str, reason: str) -> None:
    if name not in found.source.drop:
        found.source = replace(found.source, drop=(*found.source.drop, name))
        found.dropped[name] = f"{name!r} {reason}"


def _use_distance(found: Suggestion, distance: str, reason: str, table: Table) -> None:
    if not lacks_package(distance) and table.n_rows <= limits.MAX_MATRIX_ROWS // 2:  # test rows may follow
        found.set("distance", distance, reason)


def _find_related_files(found: Suggestion, path: Path) -> Path:
    """Look for the other files of KEEL's folds, and UCR's test file. Returns the path of the first training rows."""
    pattern = folds.all_folds(path)
    if pairs := folds.fold_files(pattern, None):
        found.set("path", pattern, counted(len(pairs), "ready-made fold"))
        found.source = replace(found.source, fold_files=pairs)
        return pairs[min(pairs)][0]
    if "_TRAIN" in pattern.name and files.matches(test := pattern.with_name(pattern.name.replace("_TRAIN", "_TEST"))):
        found.set("test_path", test, "found beside the training file")
    elif path.name.startswith(("X.", "X_")) and path.is_file() and not found.source.has_labels_apart:
        _find_labels(found, path)
    return path


def _find_labels(found: Suggestion, path: Path) -> None:
    """y.csv goes with X.csv, and X_test.csv and y_test.csv with X_train.csv."""
    source, rest = found.source, path.name[1:]
    labels = next(iter(files.matches(path.with_name(f"[yY]{glob.escape(rest)}"))), None)
    if labels is None or format_of(path, source) not in ("csv", "npy", "parquet"):
        return
    if caseless(source.target or "") in map(caseless, read_files(path, replace(source, target=None)).names):
        return
    found.set("labels_path", labels, "found beside the inputs")
    tests = [file.with_name(file.name.replace("_train", "_test")) for file in (path, labels)]
    if "_train" in rest and all(map(Path.is_file, tests)):
        found.set("test_path", tests[0], "found beside the training file")
        found.set("test_labels_path", tests[1], "likewise")


def _laid_out(found: Suggestion, path: Path) -> Table:
    """The training rows, with the keys that it takes to find their columns."""
    first = files.data_files(path)[:1]
    is_csv = first and format_of(first[0], found.source) == "csv"
    if is_csv and not found.source.sep and delimited.has_mixed_whitespace(first[0], found.source):
        found.set("sep", WHITESPACE, "both spaces and tabs separate values")
    return _table_with_labels(found, path) if found.source.has_labels_apart else _table(found, path)


def _table_with_labels(found: Suggestion, path: Path) -> Table:
    """Each of the two has a header, unless its first row looks like values."""
    source = replace(found.source, target=None)
    place, layout = labels_source(path, source)
    inputs, labels = read_files(path, source), read_files(place, replace(layout, header=True))
    if source.header and inputs.is_spreadsheet and _names_look_like_values(inputs):
        found.guess("header", False, "the first row looks like values, not names")
    is_one_column = len(labels.names) == 1 and (not labels.is_spreadsheet or _names_look_like_values(labels))
    if found.source.target is None and labels.target is None and not is_one_column:
        _guess_target(found, labels)
    return read_table(path, found.source)


def _table(found: Suggestion, path: Path) -> Table:
    """With a header, unless the first row looks like values."""
    source, first = found.source, files.data_files(path)[:1]
    may_lack_header = source.header and first and is_spreadsheet(first[0], source)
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
    if not columns.holds_numbers(target):
        return
    if _are_codes(target):
        found.guess("task", "classification", "the target mixes a few words and whole numbers")
    elif (distinct := could_be_classes(target)) is not None:
        codes = len(distinct) == 2 or (distinct[0] in (-1, 0, 1) and np.ptp(distinct) == len(distinct) - 1)
        values = listing((f"{value:g}" for value in distinct), 10)
        task = "classification" if codes else "regression"
        other = "amounts, set regression" if codes else "classes, set classification"
        found.guess("task", task, f"the target holds {values}; if those are {other}")


def _are_codes(column: Column) -> bool:
    """A few whole numbers, and words such as 3+ that recur, as typing errors do not."""
    is_word = np.isnan(column.values)
    words = Counter(text for text in column.texts(np.flatnonzero(is_word)) if not column.is_missing(text))
    if not words or min(words.values()) < 2 or column.position in column.table.numeric:
        return False
    numbers = np.unique(column.values[~is_word])
    if not len(numbers) or len(numbers) + len(words) > _FEW_CODES or not np.array_equal(numbers, numbers.round()):
        return False
    return not any(
        word == column.name or columns.could_mark_a_gap(word) or columns.is_formatted(word) for word in words
    )


def _kind_of(found: Suggestion, column: Column, categorical: bool) -> str | None:
    """What it looks like, if like no input. Sets `drop` or `categorical` where reading would refuse it."""
    if not categorical and (column.table.is_sparse(column.position) or column.position in column.table.numeric):
        return None
    unparsed = np.flatnonzero(np.isnan(column.values))
    words = [text for text in column.texts(unparsed) if not column.is_missing(text)]
    if not categorical and not words:
        is_counter = len(column.values) >= LEAST_ROWS and (np.diff(column.values) == 1).all()
        return "a row's number" if ID_NAME.search(column.name) or (is_counter and column.values[0] <= 1) else None
    n_present, n_values = column.table.n_rows - len(unparsed) + len(words), len(column.distinct)
    kind = kind_of_text(column.distinct, n_present)
    if not categorical and columns.holds_numbers(column):
        lettered = {word for word in words if re.search(r"[^\W\d]", word) and not columns.is_money(word)}
        is_wordy = len(lettered) >= _MANY_WORDS and len(words) >= _WORDY_SHARE * n_present
        if not (is_wordy or kind == "dates" or _are_codes(column)):
            return None  # reading names the line
        found.set("categorical", (*found.source.categorical, column.name), "these mix words and numbers")
    if n_values > limits.MAX_CATEGORIES:
        _drop(found, column.name, f"has {n_values:,} categories, and the limit is {limits.MAX_CATEGORIES:,}")
        return kind or TEXTS[1]
    return kind
