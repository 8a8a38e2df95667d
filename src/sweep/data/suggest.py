"""Working out the keys that a file needs, for `sweep init`."""

import os
import re
import warnings
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from typing import Any

import numpy as np

from sweep.data import columns, files, folds, limits, roles, suspects
from sweep.data.columns import Column, is_number
from sweep.data.dataset import Source
from sweep.data.interpret import could_be_classes, decimal_of
from sweep.data.load import table_of
from sweep.data.readers import READERS, format_of
from sweep.data.suspects import Doubt
from sweep.data.table import Table, fold
from sweep.errors import InputError, SweepWarning, counted, listing, warn
from sweep.methods.sequences import PACKAGES

_USUAL_TARGETS = ("target", "class", "label", "y")
# A column with this many different words, in this share of its rows, has more than typing errors.
_MANY_WORDS, _WORDY_SHARE = 5, 0.1


@dataclass
class Suggestion:
    source: Source
    reasons: dict[str, str] = field(default_factory=dict)  # by key
    dropped: dict[str, str] = field(default_factory=dict)  # by column, why

    def set(self, key: str, value: Any, reason: str) -> None:
        self.source, self.reasons[key] = replace(self.source, **{key: value}), reason

    def guess(self, key: str, value: Any, reason: str) -> None:
        self.set(key, value, f"a guess: {reason}")
        warn(f"{key} = {str(value).lower() if value is False else repr(value)} is a guess: {reason}.")


def suggest(source: Source) -> Suggestion:
    """Keys that are set stay as they are."""
    found = Suggestion(source)
    if source.path is None:
        return found
    _find_partners(found)
    table = _table(found)
    if found.source.target is None and table.target is None:
        names = [name for i, name in enumerate(table.names) if any(Column(table, i).texts())] or table.names
        usual = [name for wanted in _USUAL_TARGETS for name in names if fold(name) == wanted]
        found.guess("target", (usual or names)[0 if usual else -1], "choose another column with --target")
    for i in table.unnamed:
        if table.names[i] not in (found.source.target, source.group):
            _drop(found, table.names[i], "has no name")
    role = roles.assign(found.source, table)
    with warnings.catch_warnings(action="ignore", category=SweepWarning):
        decimal = decimal_of(found.source, table, role)
    _settle_task(found, Column(table, role.target, decimal), role.target in role.categorical)
    doubts = {i: _doubt(found, Column(table, i, decimal), i in role.categorical) for i in role.inputs}
    certain = {i: doubt for i, doubt in doubts.items() if doubt and doubt.certain}
    if len(certain) == len(doubts) == 1 and not columns.holds_numbers(Column(table, role.inputs[0])):
        _use_distance(found, "levenshtein", "the one input is text", table)
    elif len(certain) < len(doubts):
        for i, doubt in certain.items():
            _drop(found, table.names[i], doubt.finding)
    if table.task == "classification":
        _use_distance(found, "dtw", "the rows are time series", table)
    return found


def _drop(found: Suggestion, name: str, reason: str) -> None:
    if name not in found.source.drop:
        found.source = replace(found.source, drop=(*found.source.drop, name))
        found.dropped[name] = reason


def _use_distance(found: Suggestion, distance: str, reason: str, table: Table) -> None:
    if find_spec(PACKAGES[distance]) and table.n_rows <= limits.MAX_MATRIX_ROWS // 2:  # test rows may follow
        found.set("distance", distance, reason)


def _find_partners(found: Suggestion) -> None:
    """The other files of KEEL's folds, and UCR's test file."""
    path = found.source.path
    assert path is not None
    partner = folds.test_file(path)
    if partner and os.path.isfile(partner) and not files.WILDCARD.search(path.name):  # noqa: PTH113
        path = folds.pattern_of(path) or path
    if pairs := folds.fold_files(path, None):
        found.set("path", path, counted(len(pairs), "ready-made fold"))
        found.source = replace(found.source, fold_files=pairs)
    elif "_TRAIN" in path.name and files.matches(test := path.with_name(path.name.replace("_TRAIN", "_TEST"))):
        found.set("test_path", test, "found beside the training file")


def _table(found: Suggestion) -> Table:
    source = found.source
    if source.fold_files:
        source = replace(source, path=source.fold_files[min(source.fold_files)][0])
    first = files.matches(source.path)[:1] if source.path else []
    may_lack_header = source.header and first and "header" in READERS[format_of(first[0], source)].keys
    with warnings.catch_warnings(action="ignore", category=SweepWarning):  # reading the finished spec gives them
        if not may_lack_header or (source.target is not None and not re.fullmatch(r"column\d+", source.target)):
            return table_of(source)
        try:
            table = table_of(replace(source, target=None, path=first[0]))
        except InputError:
            if source.target is None:
                raise
            return table_of(source)
        header = not _names_look_like_values(table)
        table = table if header and first == [source.path] else table_of(replace(source, header=header))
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
        sample = list(Column(table, i).texts(np.arange(min(table.n_rows, 1000))))
        if name in sample or (is_number(name) and any(map(is_number, sample))):
            alike = True
        elif any(map(is_number, sample)) or len(set(sample)) <= len(sample) / 10:
            return False
    return alike


def _settle_task(found: Suggestion, target: Column, categorical: bool) -> None:
    if found.source.task or categorical or (target.table.task and target.position == target.table.target):
        return
    if (distinct := could_be_classes(target)) is not None:
        codes = len(distinct) == 2 or (distinct[0] in (-1, 0, 1) and np.ptp(distinct) == len(distinct) - 1)
        values = listing((f"{value:g}" for value in distinct), 10)
        other = "amounts, set regression" if codes else "classes, set classification"
        found.guess(
            "task", "classification" if codes else "regression", f"the target holds {values}; if those are {other}"
        )


def _doubt(found: Suggestion, column: Column, categorical: bool) -> Doubt | None:
    if column.position in column.table.numeric or (not categorical and not np.isnan(column.values).any()):
        return suspects.about_numbers(column.name, column.values) if np.isfinite(column.values).all() else None
    odd = np.flatnonzero(np.isnan(column.values))
    words = [text for text in column.texts(odd) if not column.is_missing(text)]
    n_present = column.table.n_rows - len(odd) + len(words)
    if not n_present and column.table.filler is None and not found.source.fold_files:
        return suspects.EMPTY
    if not categorical and not words:
        return None
    values = tuple(sorted(column.distinct))
    doubt = suspects.about_categories(column.name, values, n_present)
    if not categorical and columns.holds_numbers(column):
        lettered = {word for word in words if re.search(r"[^\W\d]", word)}
        if len(lettered) < _MANY_WORDS or len(words) < _WORDY_SHARE * n_present:
            return doubt if suspects.are_dates(values) else None  # else reading names the line
        if not (doubt and doubt.certain) and len(values) <= limits.MAX_CATEGORIES:
            found.set("categorical", (*found.source.categorical, column.name), "these mix words and numbers")
    if len(values) > limits.MAX_CATEGORIES and not (doubt and doubt.certain):
        return Doubt(f"has {len(values):,} categories, and the limit is {limits.MAX_CATEGORIES:,}", True)
    return doubt
