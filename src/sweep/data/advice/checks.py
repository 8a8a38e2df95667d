"""Columns and rows that can be read, but are probably not meant as data."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sweep.arrays import Floats, Labels, Mask, SparseRows, columns_with_gaps
from sweep.data.dataset import Dataset
from sweep.data.reading.columns import PROGRAMS_MARK, TOTAL, Column, categories, is_money, marks_in_use
from sweep.data.reading.interpret import NUMERIC_TARGET_ADVICE
from sweep.data.reading.roles import ColumnRoles
from sweep.data.reading.table import Table
from sweep.data.text import caseless, is_number, meaning, renaming
from sweep.errors import listing, quoted, warn

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_]|^(index|row|no\.?|nr\.?|#|unnamed: 0)$)|[a-z]I[Dd]$")
_SUBJECT_NAME = re.compile(
    r"(?i)(patient|subj(ect)?|participant|person|user|customer|speaker|animal)[\W_]?(id|no|nr)?$"
)
_DATE = re.compile(r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ](\d\d?|[^\W\d]{3,9})[-/. ]\d\d(\d\d)?)([ T]\d.*)?")
_WITH_UNIT = re.compile(r"[-+−]?\d[\d.,]*\s?(?P<unit>[^\d\s.,:-]\S{0,7})")
_TIME_OF_DAY = re.compile(r"(?i)([01]?\d|2[0-4])(:[0-5]\d){1,2}(\.\d+)?\s?([ap]\.?m\.?)?")
_MOST_UNITS = 3
# Numbers that often stand for a gap.
_GAP_CODES = [-9, -99.9, -99.99, -999.9, -999.25, -999.99, -9999.9, 999.9, 9999.9]
_GAP_CODES += [sign * (10**digits - 1) for digits in range(2, 10) for sign in (-1, 1)]
_MANY = 10  # distinct values; fewer say little about a column
_COMPARED_ROWS = 2_000
_MOST_WARNINGS = 10
_WORDS_IN_FREE_TEXT = 3  # on average
_COPY_CORRELATION = 0.99999
_SUM_TOLERANCE = 1e-6


class ColumnIssue(NamedTuple):
    finding: str  # follows the column's name
    certain: bool  # enough for `sweep init` to drop the column
    could_group: bool = False  # whether it would serve as `group`
    is_text: bool = False  # whether an edit distance could make use of it


COPY = ColumnIssue("looks like a copy of the target", certain=False)
EMPTY = ColumnIssue("has no values", certain=True)
CONSTANT = ColumnIssue("has one value and gaps, so imputing makes it constant", certain=False)


def categorical_issue(name: str, values: tuple[str, ...], n_present: int) -> ColumnIssue | None:
    count = f"has {len(values):,} categories in {n_present:,} rows"
    if are_dates(values):
        return ColumnIssue(f"{count} and looks like dates", certain=True)
    if _has_unit(values) or are_amounts(values):
        return ColumnIssue(f"{count} and looks like numbers with a unit, such as {values[0]!r}, which should go", False)
    if len(values) > max(_MANY, n_present / 2) or (_ID_NAME.search(name) and len(values) == n_present > 2):
        if all(map(_TIME_OF_DAY.fullmatch, values)):
            return ColumnIssue(f"{count} and looks like times of day or durations", certain=True)
        is_prose = np.mean([len(value.split()) for value in values]) >= _WORDS_IN_FREE_TEXT
        return ColumnIssue(f"{count} and looks like {'free text' if is_prose else 'an identifier'}", True, is_text=True)
    return _shared_identifier_issue(name, len(values))


def are_dates(values: tuple[str, ...]) -> bool:
    return len(values) > 2 and all(map(_DATE.fullmatch, values))


def newest_first(table: Table, roles: ColumnRoles, data: Dataset) -> str | None:
    """A column of dates that descend, unless some column ascends. Day and month may come in either order."""
    sample, found = np.arange(0, table.n_rows, 1 + table.n_rows // _COMPARED_ROWS), None
    for position in _text_columns(roles, data):
        texts = filter(_DATE.fullmatch, table.texts(position, sample))
        dates = [re.findall(r"\d{1,9}", text) for text in texts if not re.search(r"[^\W\d]{3}", text[:10])]
        if len(dates) < max(3, len(sample) / 2):
            continue
        for order in [(0, 1, 2)] if len(dates[0][0]) == 4 else [(2, 1, 0), (2, 0, 1)]:
            times = [list(map(int, [*(date[i] for i in order), *date[3:]])) for date in dates]
            if times[0] < times[-1] and times == sorted(times):
                return None
            if times[0] > times[-1] and times == sorted(times, reverse=True):
                found = found or table.names[position]
    return found


def _text_columns(roles: ColumnRoles, data: Dataset) -> list[int]:
    """The positions of the columns that were left out, and of the categorical inputs."""
    return [*roles.left_out, *(roles.inputs[i] for i in data.categories)]


def _has_unit(values: tuple[str, ...]) -> bool:
    units = {match["unit"] if (match := _WITH_UNIT.fullmatch(value)) else None for value in values}
    return len(values) > _MANY and len(units) <= _MOST_UNITS and None not in units


def are_amounts(values: tuple[str, ...]) -> bool:
    return len(values) > 1 and all(map(is_money, values))


def is_named_like_an_identifier(name: str) -> bool:
    return bool(_ID_NAME.search(name) or _SUBJECT_NAME.match(name))


def numeric_issue(name: str, values: Floats) -> ColumnIssue | None:
    named = _ID_NAME.search(name)
    consecutive = np.ptp(values) == len(values) - 1 >= 2 * _MANY
    if not (named or consecutive or _SUBJECT_NAME.match(name)) or (values % 1 != 0).any():
        return None
    n_distinct = len(np.unique(values))
    if n_distinct == len(values) > 2:
        # Without the name, it may be a year or a step of an experiment.
        return ColumnIssue("has a different whole number in each row and looks like an identifier", bool(named))
    return _shared_identifier_issue(name, n_distinct)


def counts_rows(values: Floats) -> bool:
    return len(values) >= _MANY and values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def has_one_value_and_gaps(values: Floats) -> bool:
    return bool(np.isnan(values).any() and np.fmin.reduce(values) == np.fmax.reduce(values))


def _shared_identifier_issue(name: str, n_distinct: int) -> ColumnIssue | None:
    if is_named_like_an_identifier(name) and n_distinct > _MANY:
        finding = f"looks like an identifier that rows share (group = {quoted(name)} keeps those together)"
        return ColumnIssue(finding, certain=False, could_group=True)
    return None


def _copy_issue(values: Floats, categorical: bool, y: Labels, are_classes: bool) -> ColumnIssue | None:
    """The same classes under other names, one class's indicator, or the same numbers on another scale."""
    step = 1 + len(y) // _COMPARED_ROWS
    known = ~np.isnan(values[::step] + y[::step])
    x, y = values[::step][known], y[::step][known]
    n_x, n_y = len(np.unique(x)), len(np.unique(y))
    if len(y) < 2 * _MANY or min(n_x, n_y) < 2:
        return None
    if are_classes or categorical:
        same = 2 * n_x <= len(y) and n_x == n_y == len(np.unique(x + 1j * y))
        if are_classes and n_x == 2:  # a rare class may coincide with a rare value
            sides = [side for side in (x == x[0], x != x[0]) if side.sum() >= _MANY / 2]
            same = same or any(np.array_equal(side, y == y[side][0]) for side in sides)
    else:
        signs = np.sign(np.diff(x[np.argsort(y)])) * (np.diff(np.sort(y)) > 0)
        monotonic = n_x == n_y and abs(signs.sum()) == n_y - 1
        same = monotonic or abs(np.corrcoef(x / np.abs(x).max(), y / np.abs(y).max())[0, 1]) > _COPY_CORRELATION
    return COPY if same else None


def _suspects(data: Dataset) -> Mask:
    """The inputs whose values could be an issue. Of sparse ones they are few, and the others are never made dense."""
    if not isinstance(data.inputs, SparseRows):
        return np.ones(data.inputs.shape[1], bool)
    step = 1 + data.n_rows // _COMPARED_ROWS
    filled, groups = data.inputs[::step].by_column, np.unique(data.target[::step], return_inverse=True)[1]
    filled.data = groups[filled.indices] + 1.0
    counts, is_minority = np.diff(filled.indptr), groups != np.bincount(groups).argmax()
    # In a copy of the target, the rows of 0 have one label, or the others have.
    suspects = (2 * counts >= len(groups)) | (np.diff(filled[is_minority].indptr) == is_minority.sum())
    one_label = filled.sum(axis=0) == counts * filled.max(axis=0).toarray().ravel()
    suspects |= one_label & (counts >= _MANY / 2)
    suspects[[*data.categories, *columns_with_gaps(data.inputs)]] = True
    return np.asarray(suspects)


def input_issues(data: Dataset) -> Iterator[tuple[str, ColumnIssue | None]]:
    """Each input's name and issue. The values of a series are not judged one by one."""
    suspects = _suspects(data)
    for i, name in enumerate(data.reading.inputs if data.distance != "dtw" else ()):
        if not (suspects[i] or is_named_like_an_identifier(name)):
            yield name, None
            continue
        values, names = data.column(i), data.categories.get(i)
        if n_present := int((~np.isnan(values)).sum()):
            issue = numeric_issue(name, values) if names is None else categorical_issue(name, names, n_present)
            if n_present < len(values) and has_one_value_and_gaps(values):
                issue = CONSTANT
            yield name, issue or _copy_issue(values, names is not None, data.target, bool(data.classes))
        else:
            yield name, EMPTY


def warn_of_issues(table: Table, roles: ColumnRoles, data: Dataset) -> None:
    kinds = _copies, _totals, _repeated_header, _marks_read_as_values, _columns
    messages = [message for kind in kinds for message in kind(table, roles, data)]
    for message in messages[:_MOST_WARNINGS]:
        warn(message)
    if messages[_MOST_WARNINGS:]:
        warn(f"{table.where}: {len(messages) - _MOST_WARNINGS:,} more warnings of these kinds are left out.")


def _copies(table: Table, roles: ColumnRoles, data: Dataset) -> Iterator[str]:
    if data.n_duplicated and data.reading.duplicates is None:
        yield (
            f"{table.where}: {data.n_duplicated:,} of {data.n_rows:,} rows have a copy, with the same inputs and "
            "target. If those are one case recorded twice, scores will be too good: "
            'duplicates = "group" keeps copies on one side of each split, "drop" removes them, and "keep" accepts them.'
        )


def _marks_read_as_values(table: Table, roles: ColumnRoles, data: Dataset) -> Iterator[str]:
    found = [(name, f"{code:.10g}") for name, code in _gap_codes(data)]
    named = [(data.reading.inputs[i], names) for i, names in data.categories.items()]
    for name, names in [*named, (data.reading.target, data.classes)] if table.missing_values is None else []:
        found += [(name, text) for text in names if PROGRAMS_MARK.fullmatch(text)]
    if found:
        places, marks = (list(dict.fromkeys(part)) for part in zip(*found, strict=True))
        in_use = marks_in_use(table, [roles.target, *(roles.inputs[i] for i in columns_with_gaps(data.inputs))])
        yield (
            f"{table.where}: {listing(marks, 5)} in column {listing(map(repr, places), 5)} is read as data. "
            f"If it marks a missing value, set missing_values = [{', '.join(map(quoted, in_use + marks))}]."
        )


def _gap_codes(data: Dataset) -> Iterator[tuple[str, float]]:
    """Columns with a number such as -999 that lies further from their other values than those span."""
    if isinstance(data.inputs, SparseRows):
        matrix = data.inputs.matrix  # a count may well be 99
        suspects = np.unique(matrix.indices[np.isin(matrix.data, _GAP_CODES) & (matrix.data != 99)])
    else:
        extremes = np.array([np.fmin.reduce(data.inputs), np.fmax.reduce(data.inputs)])
        suspects = np.flatnonzero(np.isin(extremes, _GAP_CODES).any(axis=0))
    for i in [*(i for i in suspects.tolist() if i not in data.categories), *([] if data.classes else [None])]:
        name, values = (data.reading.target, data.target) if i is None else (data.reading.inputs[i], data.column(i))
        codes = [code for code in (np.fmin.reduce(values), np.fmax.reduce(values)) if code in _GAP_CODES]
        others = values[~np.isin(values, codes) & ~np.isnan(values)] if codes else values[:0]
        if len(others) >= _MANY and (low := others.min()) < (high := others.max()):
            yield from ((name, code) for code in codes if max(low - code, code - high) > high - low)


def _columns(table: Table, roles: ColumnRoles, data: Dataset) -> Iterator[str]:
    target = Column(table, roles.target).where
    if len(data.classes) > max(_MANY, data.n_rows / 2) or _has_unit(data.classes) or are_amounts(data.classes):
        yield f"{target} has {len(data.classes):,} classes in {data.n_rows:,} rows. {NUMERIC_TARGET_ADVICE}"
    yield from _spellings(target, data.classes, are_classes=True)
    for name, count in Counter(data.reading.inputs).items():
        if count > 1:
            yield f"{table.where}: {count} columns are called {name!r}, and all are inputs. Give them distinct names."
    for i, (name, issue) in enumerate(input_issues(data)):
        if not issue and i not in data.categories:
            continue
        column = Column(table, roles.inputs[i]).where
        if issue == CONSTANT:
            yield f"{column} {CONSTANT.finding}. If a gap says something, list the column in `missing_as_category`."
        elif issue:
            yield f"{column} {issue.finding}. If it is no input, set drop = [{quoted(name)}]."
        yield from _spellings(column, data.categories.get(i, ()))
    if roles.group is not None:
        group = Column(table, roles.group)
        yield from _spellings(group.where, categories(group)[1])


def _spellings(column: str, names: tuple[str, ...], are_classes: bool = False) -> Iterator[str]:
    spellings: dict[str | float, str] = {}
    for name in names:
        if (other := spellings.setdefault(meaning(name), name)) != name:
            otherwise = f", or set {renaming(names, names)}" if are_classes else ""
            yield f"{column} has both {other!r} and {name!r}. If they mean the same, spell them alike{otherwise}."
            return


def _repeated_header(table: Table, roles: ColumnRoles, data: Dataset) -> Iterator[str]:
    """Where no column holds numbers; elsewhere it is an error."""
    name = data.reading.target
    if table.is_spreadsheet and roles.inputs and name in data.classes and not is_number(name):
        rows = data.source_rows[data.target == data.classes.index(name)]
        for i in roles.inputs:
            alike = [caseless(text.lstrip("\ufeff")) == caseless(table.names[i]) for text in table.texts(i, rows)]
            rows = rows[np.array(alike, bool)]
        if len(rows):
            yield f"{table.place(int(rows[0]))} repeats the header, and is read as data. Remove it."


def _totals(table: Table, roles: ColumnRoles, data: Dataset) -> Iterator[str]:
    """The last row of each file, if it has a label such as Total or holds the sums of the rows above."""
    if not table.is_spreadsheet:
        return
    numeric = [data.column(i) for i in range(len(roles.inputs)) if i not in data.categories]
    textual = _text_columns(roles, data)
    if data.classes:
        textual.append(roles.target)
    else:
        numeric.append(data.target)
    if roles.group is not None:
        textual.append(roles.group)
    start = 0
    for end in np.searchsorted(data.source_rows, np.cumsum([len(file.numbers) for file in table.origins])).tolist():
        if end - start > 2:
            row = int(data.source_rows[end - 1])
            labelled = any(_is_lone_total(Column(table, i), row, len(table.origins)) for i in textual)
            filled = [values[start:end] for values in numeric if not np.isnan(values[end - 1])]
            if labelled or 2 * sum(map(_ends_in_sum, filled)) > len(filled):
                yield f"{table.place(row)} looks like a total of the rows above, and is read as data. Remove it."
        start = end


def _is_lone_total(column: Column, row: int, n_files: int) -> bool:
    text = column.text(row)
    return bool(TOTAL.match(text)) and sum(other == text for other in column.texts()) <= n_files


def _ends_in_sum(values: Floats) -> bool:
    above, last = values[:-1], values[-1]
    return bool(
        np.count_nonzero(above) > 3 and last != 0 and abs(np.nansum(above) - last) <= _SUM_TOLERANCE * abs(last)
    )
