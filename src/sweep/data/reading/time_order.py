"""The key `time`. Forward splits take the rows in their order, so that must be the order of time."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from sweep.arrays import Floats, Ints
from sweep.data.dataset import Dataset, Source
from sweep.data.findings import Reading, ask
from sweep.data.reading import columns
from sweep.data.reading.columns import Column
from sweep.data.reading.roles import ColumnRoles
from sweep.data.reading.table import Table
from sweep.errors import InputError

_DAY = r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d{4}-\d\d|\d\d?[-/. ](?:\d\d?|[A-Za-z]{3,9})[-/. ]\d\d(?:\d\d)?"
_DATE = re.compile(rf"({_DAY}|[A-Za-z]{{3,9}}\.? \d\d?,? \d{{4}})(?:,?[ T](\d\d?:.*))?")
_NAME_OF_DATES = re.compile(r"(?i)(.*[\W_])?(date|date[\W_]?time|time[\W_]?stamp)")
_NAME_OF_TIMES = re.compile(r"(?i)year|time")  # such as a year of building, unless they descend
_SAMPLED_ROWS = 50


def in_order(source: Source, table: Table, roles: ColumnRoles, data: Dataset) -> Dataset:
    if source.time is None:
        _ask_of_dates(table, roles, data)
    if not source.time:
        return data
    column, rows = Column(table, table.position(source.time, "time")), data.source_rows
    readings = _times(column, rows)
    if (is_unknown := np.isnan(readings[0])).any():
        raise column.error(int(rows[is_unknown.argmax()]), "is neither a date nor a number, which `time` needs.")
    if any(map(_ascend, readings)):
        return data
    readings = [times for times in readings if _ascend(-times)][:1] or readings
    order, *others = (np.argsort(times, kind="stable") for times in readings)
    if any((order != other).any() for other in others):
        raise InputError(f"{column.where} does not tell its days from its months. Write the dates as in 2024-03-01.")
    return data.only(order)


def _ask_of_dates(table: Table, roles: ColumnRoles, data: Dataset) -> None:
    """If some column of dates ascends, the others may be of birth or of delivery."""
    textual = {*roles.left_out, roles.group, *(roles.inputs[i] for i in data.categories)}
    sample, unordered = data.source_rows[:: 1 + data.n_rows // _SAMPLED_ROWS], []
    for i, name in enumerate(table.names):
        is_named = bool(_NAME_OF_DATES.fullmatch(name)) and i != roles.target
        if _NAME_OF_TIMES.fullmatch(name) and i != roles.target:
            is_named = _ascend(-Column(table, i).values[data.source_rows])
        if is_named or (i in textual and not table.is_sparse(i) and _are_mostly_dates(table.texts(i, sample))):
            readings = [times[~np.isnan(times)] for times in _times(Column(table, i), data.source_rows)]
            if len(np.unique(readings[0])) > 1:
                if any(map(_ascend, readings)):
                    return
                unordered.append((not any(_ascend(-times) for times in readings), i))
    if unordered:
        column = Column(table, min(unordered)[1])
        ask(
            f'{column.where} holds dates that do not ascend, so kind = "forward" may train on the future',
            Reading("If they give the order of time", {"time": column.name}),
            Reading("If the rows are in the order of time as they stand", {"time": False}),
        )


def _are_mostly_dates(texts: Iterable[str]) -> bool:
    found = [bool(_DATE.fullmatch(text)) for text in texts if text]
    return 2 * sum(found) > len(found)


def _ascend(times: Floats) -> bool:
    return bool((np.diff(times) >= 0).all())


def _times(column: Column, rows: Ints) -> list[Floats]:
    """With NaN for what is no time. There are two readings where days and months could be either way round."""
    if columns.holds_numbers(column) and not _are_mostly_dates(column.texts(rows[:_SAMPLED_ROWS])):
        return [column.values[rows]]
    texts = pd.Series(list(column.texts(rows)), dtype=object)
    if texts.str.match(r"\d{4}-\d\d").any():
        return [_seconds(texts, "ISO8601")]
    days, clock = (part for _, part in texts.str.extract(rf"^{_DATE.pattern}$").items())
    in_day, days = _seconds("1970-01-01 " + clock.fillna("0:00"), "mixed"), days.str.replace(r"\W+", "-", regex=True)
    forms = [
        f"{start}-{year}" for start in ("%d-%m", "%m-%d", "%d-%b", "%d-%B", "%b-%d", "%B-%d") for year in ("%Y", "%y")
    ]
    readings = [_seconds(days, form) + in_day for form in (*forms, "%Y-%m-%d")]
    fewest_gaps = min(np.isnan(times).sum() for times in readings)
    return [times for times in readings if np.isnan(times).sum() == fewest_gaps]


def _seconds(texts: "pd.Series[str]", form: str) -> Floats:
    codes, distinct = texts.factorize(use_na_sentinel=False)
    times = pd.to_datetime(distinct, format=form, errors="coerce", utc=True)
    return np.asarray((times - pd.Timestamp(0, tz="UTC")).total_seconds()[codes], np.float64)
