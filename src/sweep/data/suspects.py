"""Columns and rows that can be read, but are probably not meant as data."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sweep.arrays import Floats, Labels
from sweep.data.columns import TOTAL, Column, categories, is_number, number
from sweep.data.dataset import Dataset, Source
from sweep.data.roles import Roles
from sweep.data.table import Table, fold
from sweep.errors import quoted, warn

NUMERIC_TARGET = 'If it is a number, write it without units and set task = "regression".'
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_]|^(index|row|no\.?|nr\.?|#|unnamed: 0)$)|[a-z]I[Dd]$")
_SUBJECT_NAME = re.compile(
    r"(?i)(patient|subj(ect)?|participant|person|user|customer|speaker|animal)[\W_]?(id|no|nr)?$"
)
_DATE = re.compile(r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ](\d\d?|[^\W\d]{3,9})[-/. ]\d\d(\d\d)?)([ T]\d.*)?")
_WITH_UNIT = re.compile(r"[-+−]?\d[\d.,]*\s?(?P<unit>[^\d\s.,-]\S{0,7})")
_MANY = 10  # distinct values; fewer say little about a column
_COMPARED_ROWS = 2_000
_MOST_WARNINGS = 10


class Doubt(NamedTuple):
    finding: str  # follows the column's name
    certain: bool  # enough for `sweep init` to drop the column
    groups: bool = False  # whether it would serve as `group`


COPY = Doubt("looks like a copy of the target", False)
EMPTY = Doubt("has no values", True)


def about_categories(name: str, values: tuple[str, ...], n_present: int) -> Doubt | None:
    count = f"has {len(values):,} categories in {n_present:,} rows"
    if are_dates(values):
        return Doubt(f"{count} and looks like dates", True)
    if _has_unit(values):
        return Doubt(f"{count} and looks like numbers with a unit, such as {values[0]!r}, which should go", False)
    if len(values) > max(_MANY, n_present / 2) or (_ID_NAME.search(name) and len(values) == n_present > 2):
        wordy = np.mean([len(value.split()) for value in values]) >= 3
        return Doubt(f"{count} and looks like {'free text' if wordy else 'an identifier'}", True)
    return _about_repeated_identifier(name, len(values))


def are_dates(values: tuple[str, ...]) -> bool:
    return len(values) > 2 and all(map(_DATE.fullmatch, values))


def newest_first(table: Table, positions: list[int]) -> str | None:
    """A column of dates that descend, unless some column ascends. Day and month may come in either order."""
    sample, found = np.arange(0, table.n_rows, 1 + table.n_rows // _COMPARED_ROWS), None
    for column in (Column(table, i) for i in positions):
        texts = filter(_DATE.fullmatch, column.texts(sample))
        dates = [re.findall(r"\d{1,9}", text) for text in texts if not re.search(r"[^\W\d]{3}", text[:10])]
        if len(dates) < max(3, len(sample) / 2):
            continue
        for order in [(0, 1, 2)] if len(dates[0][0]) == 4 else [(2, 1, 0), (2, 0, 1)]:
            times = [list(map(int, [*(own[i] for i in order), *own[3:]])) for own in dates]
            if times[0] < times[-1] and times == sorted(times):
                return None
            if times[0] > times[-1] and times == sorted(times, reverse=True):
                found = found or column.name
    return found


def _has_unit(values: tuple[str, ...]) -> bool:
    units = {match["unit"] if (match := _WITH_UNIT.fullmatch(value)) else None for value in values}
    return len(values) > _MANY and len(units) == 1 and None not in units


def about_numbers(name: str, values: Floats) -> Doubt | None:
    named = _ID_NAME.search(name)
    if (
        not (named or _SUBJECT_NAME.match(name) or np.ptp(values) == len(values) - 1 >= 2 * _MANY)
        or (values % 1 != 0).any()
    ):
        return None
    n_distinct = len(np.unique(values))
    if n_distinct == len(values) > 2:
        # Without the name, it may be a year or a step of an experiment.
        return Doubt("has a different whole number in each row and looks like an identifier", bool(named))
    return _about_repeated_identifier(name, n_distinct)


def _about_repeated_identifier(name: str, n_distinct: int) -> Doubt | None:
    if (_ID_NAME.search(name) or _SUBJECT_NAME.match(name)) and n_distinct > _MANY:
        finding = f"looks like an identifier that rows share (group = {quoted(name)} keeps those together)"
        return Doubt(finding, False, groups=True)
    return None


def about_copy(values: Floats, categorical: bool, y: Labels, are_classes: bool) -> Doubt | None:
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
        in_step = n_x == n_y and abs(signs.sum()) == n_y - 1
        same = in_step or abs(np.corrcoef(x / np.abs(x).max(), y / np.abs(y).max())[0, 1]) > 0.99999
    return COPY if same else None


def about_input(name: str, values: Floats, names: tuple[str, ...] | None, data: Dataset) -> Doubt | None:
    if np.isnan(values).all():
        return EMPTY
    if names is None:
        own = about_numbers(name, values)
    else:
        own = about_categories(name, names, int((~np.isnan(values)).sum()))
    return own or about_copy(values, names is not None, data.target, bool(data.classes))


def warn_of(source: Source, table: Table, role: Roles, data: Dataset, decimal: str) -> None:
    messages = [
        *_totals(table, role, data, decimal),
        *_repeated_header(table, role, data),
        *_columns(source, table, data),
    ]
    if role.group is not None:
        group = Column(table, role.group, decimal)
        messages += _spellings(f"{table.where}: column {group.name!r}", categories(group)[1])
    for message in messages[:_MOST_WARNINGS]:
        warn(message)
    if messages[_MOST_WARNINGS:]:
        warn(f"{table.where}: {len(messages) - _MOST_WARNINGS:,} more warnings of these kinds are left out.")


def _columns(source: Source, table: Table, data: Dataset) -> Iterator[str]:
    target = f"{table.where}: column {data.reading.target!r}"
    if len(data.classes) > max(_MANY, data.n_rows / 2) or _has_unit(data.classes):
        yield f"{target} has {len(data.classes):,} classes in {data.n_rows:,} rows. {NUMERIC_TARGET}"
    yield from _spellings(target, data.classes)
    for name, count in Counter(data.reading.inputs).items():
        if count > 1:
            yield f"{table.where}: {count} columns are called {name!r}, and all are inputs. Give them distinct names."
    for i, name in enumerate(data.reading.inputs if source.distance != "dtw" else ()):
        column = f"{table.where}: column {name!r}"
        if doubt := about_input(name, data.inputs[:, i], data.categories.get(i), data):
            yield f"{column} {doubt.finding}. If it is no input, set drop = [{quoted(name)}]."
        yield from _spellings(column, data.categories.get(i, ()))


def _spellings(column: str, names: tuple[str, ...]) -> Iterator[str]:
    spellings: dict[str | float, str] = {}
    for name in names:
        value = number(name, ".")
        if (other := spellings.setdefault(value if abs(value) < 1e15 else fold(name), name)) != name:
            yield f"{column} has both {other!r} and {name!r}. If they mean the same, spell them alike."
            return


def _repeated_header(table: Table, role: Roles, data: Dataset) -> Iterator[str]:
    """Where no column holds numbers; elsewhere it is an error."""
    name = data.reading.target
    if table.typed_by_hand and role.inputs and name in data.classes and not is_number(name):
        rows = data.source_rows[data.target == data.classes.index(name)]
        for i in role.inputs:
            alike = [fold(text.lstrip("\ufeff")) == fold(table.names[i]) for text in Column(table, i).texts(rows)]
            rows = rows[np.array(alike, bool)]
        if len(rows):
            yield f"{table.place(int(rows[0]))} repeats the header, and is read as data. Remove it."


def _totals(table: Table, role: Roles, data: Dataset, decimal: str) -> Iterator[str]:
    """The last row of each file, if it has a label such as Total or holds the sums of the rows above."""
    if not table.typed_by_hand:
        return
    numeric = [data.inputs[:, i] for i in range(len(role.inputs)) if i not in data.categories]
    numeric += [] if data.classes else [data.target]
    worded = [*role.left_out, *(role.inputs[i] for i in data.categories), *[role.target] * bool(data.classes)]
    worded += [] if role.group is None else [role.group]
    start = 0
    for end in np.searchsorted(data.source_rows, np.cumsum([len(own.numbers) for own in table.origins])).tolist():
        if end - start > 2:
            row = int(data.source_rows[end - 1])
            labelled = any(_is_lone_total(Column(table, i, decimal), row, len(table.origins)) for i in worded)
            filled = [values[start:end] for values in numeric if not np.isnan(values[end - 1])]
            if labelled or 2 * sum(map(_ends_in_sum, filled)) > len(filled):
                yield f"{table.place(row)} looks like a total of the rows above, and is read as data. Remove it."
        start = end


def _is_lone_total(column: Column, row: int, n_files: int) -> bool:
    text = column.text(row)
    return bool(TOTAL.match(text)) and sum(own == text for own in column.texts()) <= n_files


def _ends_in_sum(values: Floats) -> bool:
    above, last = values[:-1], values[-1]
    return bool(np.count_nonzero(above) > 3 and last != 0 and abs(np.nansum(above) - last) <= 1e-6 * abs(last))
